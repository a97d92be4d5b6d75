"""What `jaxgo score` tells of a record: facts, a diagram, a picture, and a marked copy."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np

from jaxgo import render, sgf
from jaxgo._files import FreeNames, check_output, harmless_stem, write_atomically
from jaxgo.go.coordinates import lead_name, move_name
from jaxgo.go.rule_names import rules_text
from jaxgo.go.rules import BLACK, WHITE
from jaxgo.go.scoring import compensation, territory
from jaxgo.go.state import board, button_holder
from jaxgo.sgf import values
from jaxgo.sgf.survey import Ending
from jaxgo.sgf.terms import is_on_komi, is_on_rules
from jaxgo.territory import cooperative, counting, methods, regions
from jaxgo.territory.counting import Count

_OPEN = (
    "the game looks unfinished, so this is an estimate",
    "the game looks unfinished, but it has ended, so it is counted as it stands",
)
_COLOURS = {"black": BLACK, "white": WHITE}


@dataclasses.dataclass(frozen=True, eq=False)
class Scored:
    """A game and its count, which is None if the cooperative scorer kept no label."""

    ending: Ending
    count: Count | None
    support: str | None = None


class Scorer:
    """Counts games by a method, or by "cooperative". With none named, their marks come first."""

    def __init__(self, method: str | None, weights: methods.Weights) -> None:
        self._takes_marks, method = method is None and weights is None, method or "best"
        self._method, self._weights = method, weights
        if method not in (choices := (*methods.METHODS, "cooperative")):
            raise ValueError(f"no method {method!r}: choose from {', '.join(choices)}")
        if method != "cooperative":
            methods.predictor(method, weights)  # so that a bad file is met before any game
        elif weights is not None:
            raise ValueError("the method cooperative takes no weights")

    def __call__(self, ending: Ending) -> Scored:
        """Raises `SgfError` if the method cannot take this game."""
        record, state = ending.record, ending.state
        if self._method == "cooperative":
            label = cooperative.label(record, state=state)
            return Scored(ending, label.count, label.support) if label else Scored(ending, None)
        marks = record.territory if self._takes_marks else None
        try:
            count = counting.count(
                state, self._method, weights=self._weights, marks=marks, result=record.result
            )
        except (ValueError, TimeoutError) as error:
            raise sgf.SgfError(str(error), file=record.file) from error
        return Scored(ending, count)


def row(scored: Scored, rules: str | None, komi: float | None) -> dict[str, Any]:
    """The facts, as JSON holds them. `rules` and `komi` are those put in the record's place."""
    (record, state, stones, illegal, reason), count = scored.ending, scored.count
    method = count.source if count else "cooperative"
    head = {"file": record.file, "game": record.index + 1, "method": method}
    recorded = {"recorded": record.result, "recorded_score": record.margin}
    notes = [
        *(
            note
            for note in record.warnings
            if not (rules and is_on_rules(note)) and not (komi is not None and is_on_komi(note))
        ),
        illegal and f"move {illegal} is illegal ({reason})",
        komi is None and record.komi is None and "no komi is given, so it is counted as 0",
        count and not count.settled and _OPEN[count.ended],
        not count and "it is unfinished, or the methods differ and none gives the recorded margin",
    ]
    warnings = {"warnings": list(filter(None, notes))}
    if count is None:
        return head | recorded | {"dead": None, "score": None} | warnings

    def names(points: np.ndarray) -> list[str]:
        return [move_name(state.rules, point) for point in np.flatnonzero(points).tolist()]

    dissent = {}
    if judged := _dissent(count):
        differ = judged.dead != count.dead
        dissent = {"judged": {"result": _headline(judged), "dead": names(judged.dead)}}
        fates = {"dead": differ & judged.dead, "alive": differ & count.dead}
        calls = [f"{' '.join(names(at))} {fate}" for fate, at in fates.items() if at.any()]
        warnings["warnings"].append(
            f"counted by its marks; the scorer takes {' and '.join(calls)}: {_headline(judged)}"
        )
    blocks = regions.components(stones[None])[0]
    doubtful = [
        {
            "stones": names(block),
            "dead": bool(count.dead[block].any()),
            "chance_alive": round((1 + float((count.ownership * stones)[block].mean())) / 2, 3),
        }
        for block in (blocks == number for number in np.unique(blocks[count.doubtful]))
    ]
    closing = [move_name(state.rules, move) for move in count.closing]
    end = counting.after_moves(state, count.closing)
    tax = territory(end, count.dead & (np.asarray(board(end)) == stones))[1]
    taken = dict(zip(_COLOURS, np.asarray(state.prisoners).tolist(), strict=True))
    return {
        **head,
        "score": round(count.score, 3),
        "result": _headline(count),
        "uncertain": count.uncertain,
        **dissent,
        **recorded,
        "rules": rules_text(state.rules, record.handicap),
        "scoring": state.rules.scoring,
        "komi": round(float(state.komi), 3),
        "compensation": compensation(state.rules.compensation, int(state.handicap)),
        "tax": dict(zip(_COLOURS, tax.tolist(), strict=True)),
        "button": {BLACK: "black", WHITE: "white"}.get(int(button_holder(end))),
        "dead": names(count.dead),
        "doubtful": doubtful,
        "territory": {name: names(count.territory == colour) for name, colour in _COLOURS.items()},
        "prisoners": {
            name: taken[name] + int((stones[count.dead] == -colour).sum())
            for name, colour in _COLOURS.items()
        },
        "settled": count.settled,
        "estimate": round(count.estimate, 1),
        **({"support": scored.support} if scored.support else {}),
        **({"closing": closing} if closing else {}),
        **warnings,
    }


def diagram(scored: Scored) -> str:
    """The board, and beside it the territory."""
    return render.text(scored.ending.state, _shades(scored) if scored.count else None)


class Pictures:
    """Draws games into a folder, or into an SVG file and its numbered successors.

    Only a file that the user named is ever replaced.
    """

    def __init__(self, target: Path, inputs: list[str]) -> None:
        self._is_file = target.suffix.lower() == ".svg" and not target.is_dir()
        if self._is_file:
            check_output(target, inputs)
        elif target.suffix and not target.is_dir():
            raise ValueError(f"pictures are SVG: name a folder or an .svg file, not {target}")
        self._target, self._names = target, FreeNames()
        self._named = [target] if self._is_file else []

    def draw(self, scored: Scored) -> Path:
        assert scored.count
        count, recorded = scored.count, scored.ending.record.result
        caption = _headline(count) + ", uncertain" * count.uncertain
        caption += f" (recorded {recorded[:24]})" if recorded else ""
        caption += f"; the scorer has {_headline(judged)}" if (judged := _dissent(count)) else ""
        caption += "; small squares mark doubt" if count.doubtful.any() else ""
        first = (
            self._target
            if self._is_file
            else self._target / f"{harmless_stem(scored.ending.record.file)}.svg"
        )
        path = self._named.pop() if self._named else self._names.free(first)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, render.svg(scored.ending.state, _shades(scored), caption=caption))
        return path


class Copies:
    """Saves games into a folder with their territory marked, under names that are free.

    A copy names the `rules` and `komi` that were put in the record's place, which its marks follow.
    """

    def __init__(self, folder: Path, rules: str | None, komi: float | None) -> None:
        self._folder, self._rules, self._komi, self._names = folder, rules, komi, FreeNames()

    def save(self, scored: Scored) -> Path:
        assert scored.count
        record, state, stones, *_ = scored.ending
        komi = record.komi if self._komi is None else self._komi
        rules = {"RU": (rules_text(state.rules, record.handicap),)}
        points = {} if komi is None else {"KM": (values.number_text(komi),)}
        mark = functools.partial(cooperative.marked, record, scored.count, stones)
        copy = mark((rules if self._rules else {}) | ({} if self._komi is None else points))
        if copy.komi != komi or (not self._rules and copy.rules() != record.rules()):
            # The new marks would change what a reader assumes. Our own records are taken literally.
            copy = mark({"AP": (values.PROGRAM,), "HA": (str(record.handicap),), **rules, **points})
        self._folder.mkdir(parents=True, exist_ok=True)
        sgf.write(
            path := self._names.free(
                self._folder / f"{harmless_stem(scored.ending.record.file)}.sgf"
            ),
            copy,
        )
        return path


def _dissent(count: Count) -> Count | None:
    """The method's count, if it has other dead stones than the players marked."""
    return count.judged if count.judged and (count.judged.dead != count.dead).any() else None


def _shades(scored: Scored) -> np.ndarray:
    count, stones = scored.count, scored.ending.stones
    assert count
    if not count.settled:
        return count.ownership
    return np.where(count.doubtful, -0.25 * stones, np.where(count.dead, -stones, count.territory))


def _headline(count: Count) -> str:
    return "about " * (not (count.settled or count.ended)) + lead_name(round(count.lead, 3), "Draw")
