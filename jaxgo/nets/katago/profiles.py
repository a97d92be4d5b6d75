"""What a human-style network is told about the players whom it is to imitate."""

import datetime
import math
import re

import numpy as np

VALUES, AREA = 192, 86  # how many there are, and where the network puts the board's size
DEFAULT = "rank_9d"

_RANK = "[1-9]d|[1-9]k|1[0-9]k|20k"
_MOVER, _OPPONENT = 6, 40  # where their ranks start
_RATED, _CLOCK, _TIMES, _DATE, _SOURCE = 74, 75, 82, 87, 151
_UNKNOWN_CLOCK, _BYO_YOMI = 0, 4
_KGS, _GOGOD, _GO4GO = 2, 5, 6
# The order of the values with White to move: the ranks change places.
FOR_WHITE = np.r_[:_MOVER, _OPPONENT:_RATED, _MOVER:_OPPONENT, _RATED:VALUES]


def metadata(profile: str) -> np.ndarray:
    """float32[192] with Black to move, for a profile such as "rank_3d_5k": Black's rank first."""
    amateur = re.fullmatch(rf"(rank|preaz)_({_RANK})(?:_({_RANK}))?", profile)
    year = int(profile[8:]) if re.fullmatch(r"proyear_[0-9]{4}", profile) else 0
    values = np.zeros(VALUES, np.float32)
    if amateur:
        black, white = _steps(amateur[2]), _steps(amateur[3] or amateur[2])
        date = datetime.date(2020, 3, 1) if amateur[1] == "rank" else datetime.date(2016, 9, 1)
        clock, (main, period, periods), source = _BYO_YOMI, (1200, 30, 5), _KGS
        values[_RATED] = 0.5
    elif 1800 <= year <= 2023:
        black, white, date = 1, 1, datetime.date(year, 6, 1)
        clock, (main, period, periods) = _UNKNOWN_CLOCK, (0, 0, 0)
        source = _GOGOD if year <= 2020 else _GO4GO
    else:
        raise ValueError(
            f"a profile is rank_20k to rank_9d, preaz_20k to preaz_9d, either with Black's and "
            f"White's ranks as in rank_3d_5k, or proyear_1800 to proyear_2023; not {profile!r:.40}"
        )
    values[[0, 1, _CLOCK + clock, _SOURCE + source]] = 1
    values[_MOVER : _MOVER + black] = values[_OPPONENT : _OPPONENT + white] = 1
    values[_TIMES:AREA] = [
        0.4 * (math.log(main + 60) - 6.5),
        0.3 * (math.log(period + 1) - 3),
        0.5 * (math.log(periods + 2) - 1.5),
        0.25 * (math.log(2) - 1.5),
    ]
    days = (date - datetime.date(1970, 1, 1)).days
    angles = 2 * np.pi * days / (7 * 80000 ** (np.arange(32) / 31))
    values[_DATE:_SOURCE] = np.stack([np.cos(angles), np.sin(angles)], 1).ravel()
    return values


def _steps(rank: str) -> int:
    """1 for 9 dan, and one more for each rank below."""
    return 10 - int(rank[:-1]) if rank[-1] == "d" else 9 + int(rank[:-1])
