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
from jaxgo.go.coordinates import lead_name, parse_size

if TYPE_CHECKING:
    from jaxgo.search.exact import Solution


@dataclasses.dataclass
class Options:
    """Find the result of best play on a small board, and prove it.

    The value is Black's margin by area. Ctrl-C ends the search and shows what is known.

    Example: jaxgo solve --size 3x3
    """

    file: Annotated[tyro.conf.Positional[str | None], tyro.conf.arg(metavar="FILE")] = None
    """An SGF file, whose first game is used. Without one, the board is empty."""
    size: str | None = None
    """The empty board: a number, or ROWSxCOLS; 3 by default."""
    komi: float | None = None
    """By default the file's, or none."""
    move: int | None = None
    """Start after this many moves of the game; by default after all."""
    ko: Literal["positional", "situational"] = "positional"
    """The superko rule."""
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
    if options.file is None:
        if options.move is not None:
            raise ValueError("--move needs an SGF file")
        rules = jaxgo.Rules(parse_size(options.size or "3"), options.ko, options.suicide)
        return [jaxgo.new_game(rules, options.komi or 0.0)]
    from jaxgo.cli._records import first_game

    record = first_game(options.file, options.size)
    if record.komi is None and options.komi is None:
        err.print(printable(f"{options.file} gives no komi, so there is none; see --komi"))
    rules = record.rules(ko=options.ko, suicide=options.suicide, scoring="area")
    last = record.state(options.move, rules=rules)
    if jaxgo.is_over(last):
        err.print(
            printable(f"{options.file}: the game is over here, so it is only counted; see --move")
        )
    if options.komi is not None:
        last = last.replace(komi=np.float32(options.komi))
    return [*(record.state(move, rules=rules) for move in range(int(last.move_number))), last]


def _row(state: jaxgo.State, found: "Solution", seconds: float) -> dict[str, Any]:
    return {
        "rows": state.rules.rows,
        "cols": state.rules.cols,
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
