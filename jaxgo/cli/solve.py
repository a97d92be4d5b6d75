"""`jaxgo solve`."""

import dataclasses
import math
import time
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import tyro

import jaxgo
from jaxgo import render
from jaxgo.cli._output import err, out, print_json, printable, progress_bar
from jaxgo.cli._records import first_game, rules_flag
from jaxgo.go.coordinates import lead_name, parse_size
from jaxgo.go.rule_names import rules_text
from jaxgo.sgf.terms import is_on_komi, is_on_rules

if TYPE_CHECKING:
    from jaxgo.search.exact import Solution
    from jaxgo.sgf import Record


@dataclasses.dataclass
class Options:
    """Find the result of best play on a small board, and prove it.

    The value is Black's margin by area. Ctrl-C ends the search and shows what is known.

    Example: jaxgo solve --size 3x3
    """

    file: Annotated[tyro.conf.Positional[str | None], tyro.conf.arg(metavar="FILE")] = None
    """A game record, whose first game is used. Without one, the board is empty."""
    size: str | None = None
    """The empty board: a number, or ROWSxCOLS; 3 by default."""
    komi: float | None = None
    """By default the file's, or none."""
    move: int | None = None
    """Start after this many moves of the game; by default after all."""
    rules: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """A rule set that counts by area, such as chinese; by default the file's."""
    ko: Literal["positional", "situational"] | None = None
    """The superko rule; by default that of the rule set, or positional."""
    suicide: bool = False
    """Allow the suicide of two stones or more."""
    seconds: float = 120.0
    """Stop searching after this long, with the bounds proved so far."""
    depth: int | None = None
    """Look at most this many moves ahead."""
    method: Literal["mtdf", "scout", "alpha-beta"] = "mtdf"
    """The search at each depth."""
    table: int = 500_000
    """How many nodes the transposition table holds. Each takes about 2 kB."""
    json: bool = False
    """Print the result as JSON."""


def run(options: Options) -> int:
    from jaxgo.search.exact import solve

    if options.komi is not None and not math.isfinite(options.komi):
        raise ValueError(f"--komi must be a finite number, not {options.komi}")
    states, began, status = _states(options), time.monotonic(), 0
    latest: list[Solution] = []
    with progress_bar() as bar:
        task = bar.add_task("Compiling", total=None)

        def show(found: "Solution") -> None:
            latest[:] = [found]
            bar.update(task, description=f"{_verdict(found)}; {_effort(found)}")

        try:
            found = solve(
                states,
                seconds=options.seconds,
                depth=options.depth,
                method=options.method,
                table=options.table,
                on_progress=show,
            )
        except KeyboardInterrupt:
            if not latest:
                raise
            found, status = latest[0], 130
    row = _row(states[-1], found, time.monotonic() - began)
    if options.json:
        print_json({"file": options.file, **row})
        return status
    out.print(f"{render.text(states[-1])}\n\n{_verdict(found)}, with komi {row['komi']:g}.")
    if options.file or options.rules:
        out.print(f"Rules: {row['rules']}, by area, with {states[-1].rules.ko} superko.")
    if found.best_moves:
        doubt = (
            ""
            if found.has_every_move
            else " (there may be others)"
            if found.proved
            else " (a guess)"
        )
        out.print(f"Best for {row['to_play'].title()}: {' '.join(row['best_moves'])}{doubt}")
        out.print(f"Line: {' '.join(row['line'])}")
    out.print(f"Searched {_effort(found)}, in {row['seconds']:.1f} s.")
    return status


def _states(options: Options) -> list[jaxgo.State]:
    """Every state of the game so far, since superko forbids them all."""
    changes = rules_flag(options.rules)
    changes |= {"ko": options.ko} if options.ko else {}
    changes |= {"suicide": True} if options.suicide else {}
    if options.file is None:
        if options.move is not None:
            raise ValueError("--move needs an SGF file")
        rules = jaxgo.Rules(parse_size(options.size or "3"), **changes)
        return [jaxgo.new_game(rules, options.komi or 0.0)]
    record = first_game(options.file, options.size)
    rules = record.rules(**changes) if options.rules else _files_rules(record, changes)
    for note in record.warnings:
        if not is_on_rules(note) and not (is_on_komi(note) and options.komi is not None):
            err.print(printable(f"{options.file}: {note}"))
    if record.komi is None and options.komi is None:
        err.print(printable(f"{options.file} gives no komi, so there is none; see --komi"))
    last = record.state(options.move, rules=rules)
    if jaxgo.is_over(last):
        err.print(
            printable(f"{options.file}: the game is over here, so it is only counted; see --move")
        )
    if options.komi is not None:
        last = last.replace(komi=np.float32(options.komi))
    return [*(record.state(move, rules=rules) for move in range(int(last.move_number))), last]


def _files_rules(record: "Record", changes: dict[str, Any]) -> jaxgo.Rules:
    from jaxgo.search.exact.go import unsolvable

    if not record.rules_name:
        err.print(printable(f"{record.file} names no rules, so it is solved by area; see --rules"))
        return record.rules(**{"ko": "positional", "scoring": "area", **changes})
    rules = record.rules(**changes)
    if lack := unsolvable(rules) if record.names_rules else "they are not known":
        named = f"{record.file} names the rules {record.rules_name[:60]!r}"
        raise ValueError(f"{named}, but {lack}; to solve it under others, give --rules chinese")
    return rules


def _row(state: jaxgo.State, found: "Solution", seconds: float) -> dict[str, Any]:
    return {
        "rows": state.rules.rows,
        "cols": state.rules.cols,
        "rules": rules_text(state.rules, int(state.handicap)),
        "komi": float(state.komi),
        "to_play": "black" if jaxgo.to_play(state) == jaxgo.BLACK else "white",
        "value": found.value,
        "proved": found.proved,
        "lower": found.lower,
        "upper": found.upper,
        "best_moves": [jaxgo.move_name(state.rules, move) for move in found.best_moves],
        "has_every_move": found.has_every_move,
        "line": [jaxgo.move_name(state.rules, move) for move in found.line],
        "nodes": found.nodes,
        "depth": found.depth,
        "seconds": round(seconds, 3),
    }


def _verdict(found: "Solution") -> str:
    if found.proved:
        return f"Proved: {lead_name(found.value)}"
    bounds = f"from {lead_name(found.lower)} to {lead_name(found.upper)}"
    return f"Not proved: {bounds}, and by estimate {lead_name(found.value)}"


def _effort(found: "Solution") -> str:
    return f"{found.nodes:,} node{'s' * (found.nodes != 1)} to depth {found.depth}"
