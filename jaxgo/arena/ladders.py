"""The fixed scales of strength, one for each board.

Each rung is the raw policy of one frozen network, with noise in its weights. The lowest also play
at random. Nothing here may change: other rungs or terms make a new version.
"""

import dataclasses
from typing import NamedTuple

from jaxgo.go.rules import Rules


class Rung(NamedTuple):
    """An opponent.

    Attributes:
        elo: Where the raw policy of KataGo's b6c96 has 2000.
        noise: Its share of the network's kernels.
        random: The share of moves that are made at random.
    """

    elo: int
    noise: float
    random: float = 0.0


@dataclasses.dataclass(frozen=True)
class Ladder:
    """Opponents of known strength on one board.

    Attributes:
        size: The board's side.
        version: Ratings compare only within one.
        komi: Under area scoring and positional superko.
        network: The shipped network that plays every rung, and names the dead stones.
        rungs: From the weakest.
    """

    size: int
    version: int
    komi: float
    network: str
    rungs: tuple[Rung, ...]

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
    Ladder(7, 1, 9.0, "jaxgo-9x9", ()),
    Ladder(9, 1, 7.0, "jaxgo-9x9", ()),
    Ladder(13, 1, 7.5, "jaxgo-19x19", ()),
    Ladder(19, 1, 7.5, "jaxgo-19x19", ()),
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
