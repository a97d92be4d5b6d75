"""Which workloads run for which peers, and the table of their best rates."""

import contextlib
import functools
import importlib.metadata
import importlib.util
import platform
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax

from jaxgo.bench import peers, workloads
from jaxgo.bench.timing import Job, sweep

RULES = (
    "jaxgo's steps obey positional superko, and its playouts simple ko after the first move; "
    "neither has suicide. Peers play the same recorded games. A ratio is given only for equal work."
)

_MODULES = {"pgx": "pgx", "openspiel": "pyspiel"}
_OPENSPIEL_SIZES = range(2, 20)

# (workload, peer) -> its job, and the batch size from which a CPU starts to look for the best
_JOBS: dict[tuple[str, str], tuple[Callable[..., Job], int]] = {
    ("playouts", "jaxgo"): (workloads.playouts, 4096),
    ("steps", "jaxgo"): (workloads.steps, 64),
    ("steps", "pgx"): (peers.pgx_steps, 4),
    ("steps", "openspiel"): (peers.openspiel_steps, 16),
    ("observe", "jaxgo"): (functools.partial(workloads.steps, observe=True), 64),
    ("observe", "openspiel"): (functools.partial(peers.openspiel_steps, observe=True), 16),
    ("drop-in", "jaxgo"): (functools.partial(peers.pgx_steps, drop_in=True), 64),
    ("selfplay", "jaxgo"): (workloads.self_play, 16),
    ("selfplay", "pgx"): (peers.pgx_self_play, 16),
}
# The same work in Pgx. It has no playouts, and its step always makes the observation.
_IN_PGX = {
    ("observe", "jaxgo"): ("steps", "pgx"),
    ("drop-in", "jaxgo"): ("steps", "pgx"),
    ("steps", "pgx"): ("steps", "pgx"),
    ("selfplay", "jaxgo"): ("selfplay", "pgx"),
    ("selfplay", "pgx"): ("selfplay", "pgx"),
}


class Row(NamedTuple):
    workload: str
    peer: str
    size: int
    batch: int
    moves_per_second: float
    runs: int
    compile_seconds: float
    slowest: float
    fastest: float


def versions() -> dict[str, str]:
    """Of Python, and of the packages that are timed."""
    found = {"python": platform.python_version()}
    for name in ("jaxgo", "jax", "jaxlib", "flax", "mctx", "pgx", "open_spiel"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found


def describe_versions() -> str:
    return ", ".join(f"{name} {number}" for name, number in versions().items())


def is_installed(peer: str) -> bool:
    return importlib.util.find_spec(_MODULES[peer]) is not None


def rows(
    chosen: Sequence[str],
    rivals: Sequence[str],
    size: int,
    batches: Sequence[int],
    seconds: float,
    work: workloads.SelfPlay,
) -> Iterator[Row]:
    """A row for every batch size tried. With no `batches`, they grow until the rate does not."""
    wanted = {(workload, peer) for workload in chosen for peer in ("jaxgo", *rivals)}
    if "pgx" in rivals:
        wanted |= {_IN_PGX[job] for job in wanted if job in _IN_PGX}
    for (workload, peer), (job, least) in _JOBS.items():
        on_host = peer == "openspiel"
        if (workload, peer) not in wanted or (on_host and size not in _OPENSPIEL_SIZES):
            continue
        job = functools.partial(job, work=work) if workload == "selfplay" else job
        first = least if jax.default_backend() == "cpu" else 16 * least
        ladder = [least] if on_host else batches or [first * 4**rung for rung in range(6)]
        for timing in sweep(functools.partial(job, size), ladder, seconds, climb=not batches):
            yield Row(workload, peer, size, *timing)


def compare(measured: Sequence[Row]) -> list[dict[str, Any]]:
    """One board's rows: each kind's best is marked, and set beside Pgx's best on equal work."""
    by_rate = sorted(measured, key=lambda row: row.moves_per_second)
    best = {(row.workload, row.peer): row for row in by_rate}
    table = []
    for row in measured:
        pgx = best.get(_IN_PGX.get((row.workload, row.peer), ("", "")))
        times = None if pgx is None else row.moves_per_second / pgx.moves_per_second
        table.append({**row._asdict(), "best": row in best.values(), "times_pgx": times})
    return table


def markdown(table: Sequence[dict[str, Any]]) -> str:
    heads = ("Batch", "Moves a second", "Range", "Runs", "Times Pgx", "Compile")
    lines = [("Board", "Workload", "Library", *heads)]
    for row in (row for row in table if row["best"]):
        times = row["times_pgx"]
        lines.append(
            (
                f"{row['size']}x{row['size']}",
                row["workload"],
                row["peer"],
                f"{row['batch']:,}",
                f"{row['moves_per_second']:,.0f}",
                f"{row['slowest']:,.0f} to {row['fastest']:,.0f}",
                str(row["runs"]),
                "" if times is None else f"{times:,.{int(times < 100)}f}",
                f"{row['compile_seconds']:.1f} s",
            )
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    cells = [
        [(cell.ljust if i < 3 else cell.rjust)(widths[i]) for i, cell in enumerate(line)]
        for line in lines
    ]
    cells.insert(1, ["-" * (width - 1) + "-:"[i >= 3] for i, width in enumerate(widths)])
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
