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


# fmt: off
LADDERS = (
    Ladder(7, 1, 9.0, "jaxgo-9x9", (
        Rung(-276, 0.9, 1), Rung(-92, 0.9, 0.7), Rung(28, 0.9, 0.45), Rung(126, 0.9, 0.25),
        Rung(268, 0.9), Rung(439, 0.85), Rung(550, 0.8), Rung(733, 0.73), Rung(918, 0.66),
        Rung(1097, 0.6), Rung(1260, 0.54), Rung(1421, 0.48), Rung(1560, 0.42), Rung(1652, 0.35),
        Rung(1804, 0.25), Rung(1936, 0),
    )),
    Ladder(9, 1, 7.0, "jaxgo-9x9", (
        Rung(-1382, 0.9, 1), Rung(-1179, 0.9, 0.7), Rung(-1017, 0.9, 0.45), Rung(-887, 0.9, 0.3),
        Rung(-774, 0.9, 0.15), Rung(-660, 0.9), Rung(-523, 0.86), Rung(-380, 0.82),
        Rung(-230, 0.78), Rung(-61, 0.74), Rung(124, 0.7), Rung(323, 0.66), Rung(524, 0.62),
        Rung(721, 0.575), Rung(910, 0.53), Rung(1088, 0.48), Rung(1256, 0.43), Rung(1430, 0.38),
        Rung(1605, 0.31), Rung(1744, 0.23), Rung(1852, 0.13), Rung(1927, 0),
    )),
    Ladder(13, 1, 7.5, "jaxgo-19x19", (
        Rung(-1664, 0.9, 1), Rung(-1438, 0.9, 0.8), Rung(-1235, 0.9, 0.65), Rung(-1044, 0.9, 0.5),
        Rung(-892, 0.9, 0.37), Rung(-734, 0.9, 0.25), Rung(-513, 0.9, 0.12), Rung(-298, 0.9),
        Rung(-154, 0.86), Rung(-38, 0.83), Rung(94, 0.8), Rung(251, 0.77), Rung(428, 0.74),
        Rung(595, 0.71), Rung(728, 0.68), Rung(850, 0.65), Rung(985, 0.62), Rung(1133, 0.56),
        Rung(1302, 0.5), Rung(1481, 0.39), Rung(1628, 0),
    )),
    Ladder(19, 1, 7.5, "jaxgo-19x19", (
        Rung(-4363, 0.9, 1), Rung(-4110, 0.9, 0.85), Rung(-3878, 0.9, 0.62), Rung(-3715, 0.9, 0.53),
        Rung(-3565, 0.9, 0.45), Rung(-3392, 0.9, 0.4), Rung(-3266, 0.9, 0.35),
        Rung(-3169, 0.9, 0.27), Rung(-3005, 0.9, 0.2), Rung(-2798, 0.9, 0.135),
        Rung(-2619, 0.9, 0.07), Rung(-2440, 0.9), Rung(-2251, 0.875), Rung(-2056, 0.855),
        Rung(-1798, 0.835), Rung(-1560, 0.815), Rung(-1422, 0.806), Rung(-1298, 0.797),
        Rung(-1177, 0.788), Rung(-1039, 0.78), Rung(-816, 0.771), Rung(-617, 0.762),
        Rung(-513, 0.753), Rung(-416, 0.745), Rung(-281, 0.727), Rung(-152, 0.71), Rung(-42, 0.685),
        Rung(114, 0.66), Rung(323, 0.63), Rung(485, 0.6), Rung(612, 0.56), Rung(811, 0.5),
        Rung(1064, 0.42), Rung(1250, 0.3), Rung(1334, 0),
    )),
)
# fmt: on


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
