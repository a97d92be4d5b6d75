"""`jaxgo bench`."""

import dataclasses
import math
from pathlib import Path
from typing import Literal

import jax

from jaxgo._files import check_output, write_atomically
from jaxgo._machine import cores, processor
from jaxgo.cli._output import err, out, print_json
from jaxgo.go.rules import Rules

Workload = Literal["playouts", "steps", "observe", "drop-in", "selfplay"]


@dataclasses.dataclass
class Options:
    """Time playouts, steps and self-play on one device, beside Pgx and OpenSpiel.

    Example: jaxgo bench --sizes 9 --workloads playouts steps
    """

    sizes: tuple[int, ...] = (9, 19)
    """Board sizes."""
    workloads: tuple[Workload, ...] = ("playouts", "steps", "observe", "drop-in", "selfplay")
    """steps is play with the legal mask; observe adds the 17 planes; drop-in is envs.pgx."""
    network: tuple[int, int] = (6, 64)
    """Blocks and channels of the network that every library's self-play searches with."""
    simulations: int = 32
    """Of each move of self-play."""
    batches: tuple[int, ...] = ()
    """Batch sizes. By default they grow until the rate stops growing."""
    peers: tuple[Literal["pgx", "openspiel"], ...] | None = None
    """Libraries to compare with. By default those that are installed; no name means none."""
    seconds: float = 1.0
    """How long to repeat each measurement."""
    report: Path | None = None
    """Check each kernel against XLA's path, time playouts, steps, search and training beside Pgx,
    and write one Markdown page. It takes under ten minutes."""
    json: bool = False
    """Print a JSON object for each measurement; "best" marks the fastest batch size."""


def run(options: Options) -> int:
    from jaxgo.bench import suite, workloads

    for size in options.sizes:
        Rules(size)
    if min(options.batches, default=1) < 1:
        raise ValueError(f"--batches must be at least 1, not {min(options.batches)}")
    if not 0 <= options.seconds < math.inf:
        raise ValueError(f"--seconds must be a number from 0 up, not {options.seconds}")
    work = workloads.SelfPlay(*options.network, options.simulations)
    if min(work) < 1:
        raise ValueError(f"--network and --simulations must be at least 1, not {min(work)}")
    peers = ("pgx", "openspiel") if options.peers is None else options.peers
    if missing := [peer for peer in peers if not suite.is_installed(peer)]:
        advice = f"{' and '.join(missing)} not installed: they come with jaxgo's `bench` extra"
        if options.peers:
            raise ImportError(advice)
        err.print(advice)
    # A cached program would make compilation look free.
    jax.config.update("jax_enable_compilation_cache", False)

    device = jax.devices()[0]
    name = f"{processor()}, {cores()} core(s)" if device.platform == "cpu" else device.device_kind
    peers = tuple(peer for peer in peers if peer not in missing)
    if options.report:
        return _report(options, options.report, name, "pgx" in peers)
    measured = []
    for size in options.sizes:
        rows = []
        for row in suite.rows(
            options.workloads, peers, size, options.batches, options.seconds, work
        ):
            rows.append(row)
            rate = f"{row.moves_per_second:,.0f} moves a second"
            err.print(f"{size}x{size} {row.workload}, {row.peer}, batch {row.batch}: {rate}")
        measured += (compared := suite.compare(rows))
        for result in compared if options.json else []:
            about = {"device": name, "jax": jax.__version__, "versions": suite.versions()}
            if result["workload"] == "selfplay":
                about |= {**work._asdict(), "dtype": work.dtype}
            print_json({**about, "rules": suite.RULES, **result})
    if not options.json:
        out.print(f"{name}; {suite.describe_versions()}\n\n{suite.markdown(measured)}")
        out.print(f"\n{suite.RULES}")
        if "selfplay" in options.workloads:
            out.print(f"A move of selfplay is {work}; Pgx's is searched by mctx.")
    return 0


def _report(options: Options, path: Path, device: str, with_pgx: bool) -> int:
    from jaxgo.bench.report import Report

    check_output(path, kind="report")
    report = Report(device, options.sizes, options.batches, with_pgx)
    # Written as it grows, so that a bad path shows at once and an interruption loses nothing.
    write_atomically(path, report.page())
    for rows in report.run(options.seconds):
        err.print(rows)
        write_atomically(path, report.page())
    out.print(report.page())
    return int(report.has_failed)
