"""The fixed scales of strength, one for each board.

A ladder's rungs are the raw policy of one frozen network at falling temperatures, from random play
to its favourite move. Nothing here may change: other rungs or terms make a new version.
"""

import dataclasses
import math

import numpy as np

from jaxgo.go.rules import Rules


@dataclasses.dataclass(frozen=True)
class Ladder:
    """Opponents of known strength on one board.

    Attributes:
        size: The board's side.
        version: Ratings compare only within one.
        komi: Under area scoring and positional superko.
        network: The shipped network that plays every rung, and names the dead stones.
        temperatures: Each rung's, from infinity to 0.
        elos: Each rung's rating, where the raw policy of KataGo's b6c96 has 2000.
    """

    size: int
    version: int
    komi: float
    network: str
    temperatures: tuple[float, ...]
    elos: tuple[int, ...]

    @property
    def name(self) -> str:
        """Such as "9x9-v1"."""
        return f"{self.size}x{self.size}-v{self.version}"

    @property
    def rules(self) -> Rules:
        """Those of its games."""
        limit = 3 * self.size**2
        return Rules(self.size, ko="positional", scoring="area", suicide=False, max_moves=limit)


LADDERS = (
    Ladder(7, 1, 9.0, "jaxgo-9x9", (math.inf, 0), (0, 2000)),
    Ladder(9, 1, 7.0, "jaxgo-9x9", (math.inf, 0), (0, 2000)),
    Ladder(13, 1, 7.5, "jaxgo-19x19", (math.inf, 0), (0, 2000)),
    Ladder(19, 1, 7.5, "jaxgo-19x19", (math.inf, 0), (0, 2000)),
)


def ladder(which: int | str) -> Ladder:
    """The ladder of a name such as "9x9-v1", or the newest for a board such as 9 or "9x9".

    Raises:
        ValueError: There is none.
    """
    for each in reversed(LADDERS):
        if str(which) in (each.name, str(each.size), each.name.partition("-")[0]):
            return each
    names = ", ".join(each.name for each in LADDERS)
    raise ValueError(f"there is no ladder for {which}: choose from {names}")


def move_at(
    temperature: float, scores: np.ndarray, sensible: np.ndarray, random: np.random.Generator
) -> int:
    """A sensible point, drawn by its logit; or the pass, if that scores above them all."""
    points, passing = np.flatnonzero(sensible), len(sensible)
    logits = np.nan_to_num(scores[np.append(points, passing)].astype(float), neginf=-1e30)
    logits /= temperature or 1
    if not len(points) or logits[-1] > logits[:-1].max():
        return passing
    noise = random.gumbel(size=len(points)) if temperature else 0
    return int(points[np.argmax(logits[:-1] + noise)])
