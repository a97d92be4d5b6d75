"""`jaxgo bench --report`: one page that checks the kernels, and times everything on this device."""

import functools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxgo
from jaxgo import kernels, search
from jaxgo.bench import peers, suite, workloads
from jaxgo.bench.timing import Job, compiled, in_turns
from jaxgo.go.bitboard import Grid
from jaxgo.go.restarts import swap_if
from jaxgo.kernels import cuda, self_test
from jaxgo.playout.light import random_moves

_ROUNDS = 3
_SECONDS = 8 * 60  # Nothing starts after this, so that the page is there within ten minutes.


class Contest(NamedTuple):
    """Contenders that do the same work. The last is the yardstick."""

    workload: str
    size: int
    batch: int
    jobs: dict[str, Callable[[int, int], Job]]


class Report:
    """Checks first, then contests from the smallest batches up, for as long as time lasts."""

    def __init__(
        self, device: str, sizes: Sequence[int], batches: Sequence[int], with_pgx: bool
    ) -> None:
        self._device, self._sizes, self._batches = device, sizes, batches
        self._with_pgx = with_pgx
        self._checks: list[str] = []
        self._rates: dict[tuple[str, int, int], list[str]] = {}
        self.has_failed = False

    def run(self, seconds: float) -> Iterator[str]:
        """Do the work. After each row, which is given, `page` has all so far."""
        deadline = time.monotonic() + _SECONDS
        sizes = [size for size in self._sizes if kernels.hold(Grid(size, size).words)]
        if cuda.cards():
            self.has_failed = bool(fault := self_test.fault())
            self._checks.append(f"| self-test | | {_failure(fault) if fault else 'passed'} |")
            yield self._checks[-1]
        # After a failed self-test, both settings would take XLA's path.
        for size in [] if self.has_failed else sizes:
            for name, function in _KERNELS.items():
                self._checks.append(f"| {name} | {size}x{size} | {self._check(function, size)} |")
                yield self._checks[-1]
        for contest in self._contests():
            is_late = time.monotonic() > deadline
            rows = [("", "not reached in time", "", "")] if is_late else _timed(contest, seconds)
            head = f"| {contest.workload} | {contest.size}x{contest.size} | {contest.batch:,} | "
            self._rates[contest[:3]] = [head + " | ".join(row) + " |" for row in rows]
            yield "\n".join(self._rates[contest[:3]])

    def page(self) -> str:
        lines = [f"# jaxgo on {self._device}", "", suite.describe_versions() + ".", ""]
        lines += [
            "## Kernels against XLA's path",
            "",
            "| Kernel | Board | Results |",
            "|---|---|---|",
        ]
        lines += [*self._checks, "", "## Speed", "", _METHOD, ""]
        lines += ["| Workload | Board | Batch | Contender | Moves a second | Range | Ratio |"]
        lines += ["|---|---|--:|---|--:|--:|--:|"]
        return (
            "\n".join(lines + [row for key in sorted(self._rates) for row in self._rates[key]])
            + "\n"
        )

    def _check(self, function: Callable[..., Any], size: int) -> str:
        states, results = _positions(size), []
        try:
            for setting in ("off", "on"):
                with kernels.using(setting):
                    results.append(jax.device_get(jax.jit(function)(states)))
        except Exception as error:  # Whatever a new card or release does belongs on the page.
            self.has_failed = True
            return _failure(error)
        is_equal = jax.tree.all(jax.tree.map(np.array_equal, *results))
        self.has_failed |= not is_equal
        return f"{'equal' if is_equal else '**differ**'}, from {len(states.end):,} positions"

    def _contests(self) -> Iterator[Contest]:
        on_cpu = jax.default_backend() == "cpu"
        paths = (_XLA,) if on_cpu or self.has_failed else (_KERNEL, _XLA)

        def contenders(ours: Callable[..., Job], pgx: Any = None) -> dict[str, Any]:
            return dict.fromkeys(paths, ours) | ({"Pgx": pgx} if pgx and self._with_pgx else {})

        steps = contenders(functools.partial(workloads.steps, observe=True), peers.pgx_steps)
        # Each workload's contenders, and its batches on a CPU and on an accelerator.
        plan: dict[str, tuple[dict[str, Any], tuple[int, ...], tuple[int, ...]]] = {
            "playouts": (contenders(workloads.playouts), (4096,), (1 << 21,)),
            "steps with the planes": (steps, (8, 64), (1024, 16384)),
            "steps": (contenders(workloads.steps), (256, 4096), (1024, 1 << 17)),
            "search": (contenders(workloads.self_play, peers.pgx_self_play), (16,), (1024, 4096)),
            "training": (contenders(workloads.training), (16,), (4096,)),
        }
        for rung in range(len(self._batches) or 2):
            for workload, (jobs, *ladders) in plan.items():
                for size in self._sizes[:1] if workload == "training" else self._sizes:
                    for batch in (self._batches or ladders[not on_cpu])[rung : rung + 1]:
                        yield Contest(workload, size, batch, jobs)


_KERNEL, _XLA = "jaxgo, kernels", "jaxgo, XLA"
_METHOD = (
    f"Contenders do the same work, in turns. Each figure is the median of {_ROUNDS} rounds, and a "
    "ratio is to the last contender. Steps are under positional superko, with the legal mask. The "
    f"search is Gumbel's, with {workloads.SIMULATIONS} simulations of a 2x16 network. Training "
    "counts the moves of self-play, with the learning's time included."
)


def _steps(states: jaxgo.State) -> Any:
    def move(states: jaxgo.State, key: jax.Array) -> tuple[jaxgo.State, jax.Array]:
        states = jax.vmap(jaxgo.play)(states, random_moves(key, states))
        return states, jaxgo.legal_moves(states)

    return jax.lax.scan(move, states, jax.random.split(jax.random.key(0), 16))


def _search(states: jaxgo.State) -> Any:
    def guess(_: None, key: jax.Array, states: jaxgo.State) -> tuple[jax.Array, jax.Array]:
        numbers = jax.random.uniform(key, jaxgo.legal_moves(states).shape, minval=-1)
        return 4 * numbers, numbers[:, 0]

    found = search.gumbel(guess, None, jax.random.key(0), states, workloads.SIMULATIONS)
    return found.action, found.action_weights, found.search_tree.parents


_KERNELS: dict[str, Callable[[jaxgo.State], Any]] = {
    "playouts": jax.vmap(lambda state: jaxgo.playouts(jax.random.key(0), state, 5)),
    "heavy rollouts": lambda states: search.Rollouts(True, True)(None, jax.random.key(0), states),
    "steps": _steps,
    "Gumbel search": _search,
}


def _timed(contest: Contest, seconds: float) -> list[tuple[str, ...]]:
    ready, failed = {}, []
    for name, job in contest.jobs.items():
        try:
            with kernels.using("on" if name == _KERNEL else "off"):
                run = compiled(job(contest.size, contest.batch))
                jax.block_until_ready(run())
            ready[name] = run
        except Exception as error:  # such as a batch that does not fit
            failed.append((name, _failure(error), "", ""))
    rates = dict(
        zip(ready, in_turns(list(ready.values()), _ROUNDS, seconds / _ROUNDS), strict=True)
    )
    yardstick, rows = rates.get([*contest.jobs][-1]), []
    for name, own in rates.items():
        ratio = ""
        if yardstick and len(rates) > 1:
            ratio = f"{statistics.median(np.divide(own, yardstick)):,.1f}"
        rows.append(
            (name, f"{statistics.median(own):,.0f}", f"{min(own):,.0f} to {max(own):,.0f}", ratio)
        )
    return [*rows, *failed]


def _positions(size: int) -> jaxgo.State:
    """From the empty board to the end of a random game."""
    games = 32 if jax.default_backend() == "cpu" else 4096
    lengths = np.linspace(0, 5 * size * size // 4, games).astype(np.int32)

    def move(number: jax.Array, states: jaxgo.State) -> jaxgo.State:
        moves = random_moves(jax.random.fold_in(jax.random.key(0), number), states)
        after = jax.vmap(jaxgo.play)(states, moves)
        return jax.vmap(swap_if)(number < lengths, after, states)

    return jax.lax.fori_loop(0, int(lengths[-1]), move, workloads.new_games(size, games))


def _failure(error: Exception | str) -> str:
    text = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    cause = " ".join(text.replace("`", "'").replace("|", "/").split())[:200]
    return f"**failed**: `{cause}`"
