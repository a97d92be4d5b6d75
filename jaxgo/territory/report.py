"""What `jaxgo score` tells of a record: facts, a diagram, a picture, and a marked copy."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxgo import render, sgf
from jaxgo._files import write_atomically
from jaxgo.go.coordinates import lead_name, move_name
from jaxgo.go.rules import BLACK, WHITE
from jaxgo.go.scoring import white_bonus
from jaxgo.sgf import values
from jaxgo.sgf.survey import Ending
from jaxgo.territory import cooperative, methods, regions
from jaxgo.territory.counting import Count, count_with

_COLOURS = {"black": BLACK, "white": WHITE}


@dataclasses.dataclass(frozen=True, eq=False)
class Scored:
    """A game and its count, which is None if the cooperative scorer kept no label."""

    ending: Ending
    count: Count | None
    method: str
    support: str | None = None


class Scorer:
    """Counts games by one of the methods, or by "cooperative"."""

    def __init__(self, method: str, weights: methods.Weights) -> None:
        self._method, self._predict = method, None
        if method not in (choices := (*methods.METHODS, "cooperative")):
            raise ValueError(f"no method {method!r}: choose from {', '.join(choices)}")
        if method != "cooperative":
            self._predict = methods.predictor(method, weights)
        elif weights is not None:
            raise ValueError("the method cooperative takes no weights")

    def __call__(self, ending: Ending) -> Scored:
        """Raises `SgfError` if the method cannot take this game."""
        if self._predict is None:
            label = cooperative.label(ending.record, state=ending.state)
            if label is None:
                return Scored(ending, None, self._method)
            return Scored(ending, label.count, label.method, label.support)
        try:
            owner = self._predict(ending.stones[None])[0]
        except (ValueError, TimeoutError) as error:
            raise sgf.SgfError(str(error), file=ending.record.file) from error
        return Scored(ending, count_with(ending.state, owner), self._method)


def row(scored: Scored, rules: str | None, komi: float | None) -> dict[str, Any]:
    """The facts, as JSON holds them. `rules` and `komi` are those put in the record's place."""
    (record, state, stones, illegal, reason), count = scored.ending, scored.count
    head = {"file": record.file, "game": record.index + 1, "method": scored.method}
    recorded = {"recorded": record.result, "recorded_score": record.margin}
    is_unknown = values.rule_options(record.rules_name or "") == values.rule_options("")
    named = f"the rules {record.rules_name[:40]!r} are not known" if record.rules_name else None
    notes = [
        *record.warnings,
        illegal and f"move {illegal} is illegal ({reason})",
        not rules and is_unknown and f"{named or 'no rules are named'}, so the count is by area",
        komi is None and record.komi is None and "no komi is given, so it is 0",
        count and not count.settled and "the game looks unfinished, so this is an estimate by area",
        not count and "it is unfinished, or the methods differ and none gives the recorded margin",
    ]
    warnings = {"warnings": list(filter(None, notes))}
    if count is None:
        return head | recorded | {"dead": None, "score": None} | warnings

    def names(points: np.ndarray) -> list[str]:
        return [move_name(state.rules, point) for point in np.flatnonzero(points).tolist()]

    blocks = regions.components(stones[None])[0]
    doubtful = [
        {
            "stones": names(block),
            "dead": bool(count.dead[block].any()),
            "chance_alive": round((1 + float((count.ownership * stones)[block].mean())) / 2, 3),
        }
        for block in (blocks == number for number in np.unique(blocks[count.doubtful]))
    ]
    taken = dict(zip(_COLOURS, np.asarray(state.prisoners).tolist(), strict=True))
    return {
        **head,
        "score": round(count.score, 3),
        "result": _headline(count),
        **recorded,
        "scoring": state.rules.scoring,
        "komi": round(float(state.komi), 3),
        "compensation": round(
            float(white_bonus(state.rules, state.komi, state.handicap) - state.komi)
        ),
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
        **warnings,
    }


def diagram(scored: Scored) -> str:
    """The board, and beside it the territory."""
    return render.text(scored.ending.state, _shades(scored) if scored.count else None)


class Pictures:
    """Draws games into a folder, or into an SVG file and its numbered successors."""

    def __init__(self, target: Path) -> None:
        if target.suffix.lower() not in ("", ".svg") and not target.is_dir():
            raise ValueError(f"pictures are SVG: name a folder or an .svg file, not {target}")
        self._target, self._used = target, set[Path]()

    def draw(self, scored: Scored) -> Path:
        assert scored.count
        first = self._target
        if first.suffix.lower() != ".svg":
            first /= f"{_stem(scored)}.svg"
        path = next(path for path in _numbered(first) if path not in self._used)
        self._used.add(path)
        count, recorded = scored.count, scored.ending.record.result
        caption = _headline(count)
        caption += f" (recorded {recorded[:24]})" if recorded else ""
        caption += "; small squares mark doubt" if count.doubtful.any() else ""
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, render.svg(scored.ending.state, _shades(scored), caption=caption))
        return path


def save(scored: Scored, folder: Path, rules: str | None, komi: float | None) -> Path:
    """Write the record with its territory marked, under a name that is free.

    It names the `rules` and `komi` that were put in the record's place, which the marks follow.
    """
    assert scored.count
    folder.mkdir(parents=True, exist_ok=True)
    path = next(path for path in _numbered(folder / f"{_stem(scored)}.sgf") if not path.exists())
    record, state, stones, *_ = scored.ending
    terms = {"RU": (values.rules_text(state.rules, record.handicap),)} if rules else {}
    terms |= {} if komi is None else {"KM": (values.number_text(komi),)}
    sgf.write(path, cooperative.marked(record, scored.count, stones, scored.method, terms))
    return path


def _shades(scored: Scored) -> np.ndarray:
    count, stones = scored.count, scored.ending.stones
    assert count
    if not count.settled:
        return count.ownership
    return np.where(count.doubtful, -0.25 * stones, np.where(count.dead, -stones, count.territory))


def _headline(count: Count) -> str:
    return _result(count.score) if count.settled else f"about {_result(count.estimate, 0)}"


def _result(lead: float, digits: int = 3) -> str:
    return lead_name(round(lead, digits), "Draw")


def _stem(scored: Scored) -> str:
    # Names come from archives too, so only harmless letters are kept.
    stem = Path(scored.ending.record.file).stem
    return "".join(c if c.isalnum() or c in "-_." else "_" for c in stem).lstrip(".")[:60] or "game"


def _numbered(first: Path) -> Iterator[Path]:
    yield first
    yield from (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
