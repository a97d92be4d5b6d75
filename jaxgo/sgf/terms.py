"""The handicap, komi and rules of a game, where its record shows them without saying so."""

import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxgo.go.handicap import handicap_shown
from jaxgo.go.rule_names import rule_options
from jaxgo.go.rules import BLACK, WHITE
from jaxgo.go.scoring import compensation

_AREA = "Tromp-Taylor"  # by area, with nothing for a handicap
_CALLED = {"GOE": "Ing's rules", _AREA: "area scoring"}
_BY_KOMI = {
    4.5: "Japanese",
    5.5: "Japanese",
    6.5: "Japanese",
    7: "Chinese",
    7.5: "Chinese",
    8: "GOE",
}
_USUAL_KOMI = (0, 0.5, *_BY_KOMI)
_AREA_SOURCE = re.compile(r"cgos|computer go server|katago|leela|little ?golem|go ?quest")
_IN_CHINA = re.compile("china|beijing|shanghai|hangzhou")
_YEAR = re.compile(r"(?<![0-9])(?:1[0-9]|20)[0-9]{2}")

options_of = functools.lru_cache(maxsize=64)(rule_options)


class Clues(NamedTuple):
    """What a record says. `info` has the text of its game-info properties."""

    info: Mapping[str, str]
    stones: np.ndarray
    moves: list[int]
    colours: list[int]
    to_play: int | None
    marks: np.ndarray | None
    margin: float | None
    in_stones: bool  # the komi or the result is given in stones, as in China

    @property
    def is_ours(self) -> bool:
        return self.info.get("AP", "").startswith("jaxgo")

    @property
    def is_fox(self) -> bool:
        # Its clock's properties remain when another program saves the game again.
        return "fox" in self.info.get("AP", "").lower() or {"TC", "TT"} <= self.info.keys()


def handicap(clues: Clues, stated: int | None, notes: list[str]) -> int:
    """The number of handicap stones. `stated` is the record's HA."""
    stones, colours = clues.stones, clues.colours
    if clues.is_ours and (stated is not None or stones.any()):
        return stated or 0
    moves = list(zip(colours, clues.moves, strict=True))
    most = handicap_shown(stones, moves)
    is_literal = clues.is_ours or stated is not None
    shown = handicap_shown(stones, moves, is_literal=True) if is_literal else most
    if not stated or stated == 1:
        if not shown or _any_touch(stones) or (not colours and clues.to_play == BLACK):
            return stated or 0
        notes.append(f"Black's first {shown} stones were taken as a handicap")
    elif (
        shown <= stated <= max(shown, most) or WHITE not in colours or (not shown and stones.any())
    ):
        return stated
    elif shown or colours[:2] != [BLACK, BLACK]:
        notes.append(f"HA[{stated}] is stated, but Black gets {shown or 'no'} handicap stones")
    else:
        return stated
    return shown


def _any_touch(stones: np.ndarray) -> bool:
    """Set-up stones side by side are a position, where no HA says otherwise."""
    return bool((stones[1:] * stones[:-1]).any() or (stones[:, 1:] * stones[:, :-1]).any())


def named_rules(clues: Clues) -> str | None:
    """The record's RU, if it names known rules."""
    text = clues.info.get("RU", "")
    if clues.info.get("AP") == "jaxgo:1":  # It wrote taxNONE, but never counted a seki's eyes.
        text = text.replace("TERRITORYtaxNONE", "TERRITORYtaxSEKI")
    return text if options_of(text) else None


def rules(clues: Clues, handicap: int, komi: float | None, notes: list[str]) -> str:
    """The likeliest rules of a record that names none that are known."""
    source = " ".join(clues.info.get(name, "") for name in ("AP", "PC", "SO")).lower()
    given = clues.info.get("RU", "")
    if clues.in_stones:
        name, reason = "Chinese", "it counts in stones"
    elif _AREA_SOURCE.search(source) or re.search("chinese|area", given.lower()):
        name, reason = "Chinese", "of its source"
    elif komi in (5, 5.5) and _IN_CHINA.search(source):
        name, reason = "Chinese", "it was played in China"
    elif komi in _BY_KOMI:
        name, reason = _BY_KOMI[komi], f"komi is {komi:g}"
    elif min(clues.stones.shape) < 9 or (clues.stones == WHITE).any():
        name, reason = _AREA, "it looks like a problem"
    else:
        name, reason = "Japanese", "most records need them"
    if (leads := _leads(clues, handicap)) is not None:
        for other in (name, "Japanese", "Chinese", "AGA", _AREA):
            implied = _komi_implied(leads, options_of(other))
            if implied in (_USUAL_KOMI if komi is None else (komi,)):
                name, reason = other, "its marks then give its result"
                break
    lack = f"the rules {given[:40]!r} are not known" if given else "no rules are named"
    notes.append(f"{lack}; assumed {_CALLED.get(name, f'{name} rules')}, because {reason}")
    return name


def komi(
    clues: Clues, handicap: int, stated: float | None, rule_set: str | None, notes: list[str]
) -> float | None:
    """The komi, if the record shows it. It differs from `stated` only where that is None or 0."""
    if stated or clues.is_ours:
        return stated
    options = options_of(rule_set or "")
    half_point = None if clues.margin is None else clues.margin % 1 == 0.5
    if options and (options["button"] or options["ties"] == "black"):
        half_point = None  # These rules have half points of their own.
    is_even = not handicap and not clues.stones.any()
    if stated == 0 and not (half_point or (clues.is_fox and is_even and half_point is None)):
        return stated
    found, reason = _komi_shown(clues, handicap, is_even, half_point, options)
    lack = "no komi is given" if stated is None else "KM[0] is given"
    if found is not None:
        notes.append(f"{lack}; assumed {found:g}, because {reason}")
    elif stated is not None:
        notes.append(f"{lack}, but the result has a half point, so komi is unknown")
    return found


def is_on_rules(note: str) -> bool:
    return note.startswith(("no rules are named", "the rules "))


def is_on_komi(note: str) -> bool:
    return note.startswith(("no komi is given", "KM["))


def _komi_shown(
    clues: Clues,
    handicap: int,
    is_even: bool,
    half_point: bool | None,
    options: dict[str, Any] | None,
) -> tuple[float | None, str]:
    if (leads := _leads(clues, handicap)) is not None:
        for each in [options] if options else map(options_of, ("Japanese", "Chinese")):
            if (implied := _komi_implied(leads, each)) in _USUAL_KOMI:
                return implied, "its marks then give its result"
        if not clues.is_fox:
            return None, ""  # The marks rule out every usual komi.
    by_area = options["scoring"] == "area" if options else clues.in_stones
    if clues.is_fox and is_even and half_point is not False:
        return 7.5 if by_area else 6.5, "that is Fox's komi in an even game"
    if not clues.is_fox and (clues.stones.shape != (19, 19) or not (is_even or handicap)):
        return None, ""  # Small boards and set-up positions have no one custom.
    date = _YEAR.search(clues.info.get("DT", ""))
    year = int(date[0]) if date else 9999
    if handicap and half_point is not None:
        return 0.5 * half_point, "that fits a handicap game with this result"
    if not half_point:
        is_older = year < (1930 if half_point is None else 1955)
        return (0.0, "games of its date had none") if is_older else (None, "")
    if 1955 <= year < 1975:
        return None, ""  # 4.5 and 5.5 were equally common.
    today, since = (7.5, 2001) if by_area else (6.5, 2003)
    usual = 4.5 if year < 1955 else 5.5 if year < since else today
    return usual, "the result has a half point, and that is the usual komi"


class _Leads(NamedTuple):
    """By how much the marks exceed the result, counted each way; and the handicap."""

    area: float
    territory: float
    handicap: int


def _leads(clues: Clues, handicap: int) -> _Leads | None:
    if clues.marks is None or clues.margin is None:
        return None
    moves, colours = np.array(clues.moves, int), np.array(clues.colours, np.int8)
    on_board = (moves >= 0) & (moves < clues.stones.size)
    # No replay is needed: an unmarked point holds the last stone played there, if any.
    last = clues.stones.flatten()
    last[moves[on_board]] = colours[on_board]
    area = int(np.where(clues.marks.ravel(), clues.marks.ravel(), last).sum()) - clues.margin
    # By territory, each stone played costs its player a point, alive or captured.
    return _Leads(area, area - int(clues.stones.sum() + colours[on_board].sum()), handicap)


def _komi_implied(leads: _Leads, options: dict[str, Any] | None) -> float:
    assert options
    lead = leads.area if options["scoring"] == "area" else leads.territory
    return lead - compensation(options["compensation"], leads.handicap)
