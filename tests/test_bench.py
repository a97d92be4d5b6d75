import json
import types

import jax
import pytest

from jaxgo import kernels, nets
from jaxgo.bench import peers, report, suite, timing, workloads
from tests.processes import JAXGO, run


def test_the_sweep_stops_when_a_larger_batch_gains_little(monkeypatch):
    rates = {1: 10.0, 4: 30.0, 16: 31.0, 64: 99.0}
    monkeypatch.setattr(timing, "measure", lambda _, n, __: timing.Timing(n, rates[n], 1, 0, 0, 0))
    for climb, tried in ((True, [1, 4, 16]), (False, [1, 4, 16, 64])):
        assert [row.batch for row in timing.sweep(str, list(rates), 0, climb)] == tried


def test_each_library_is_compared_at_its_best_batch_and_on_equal_work():
    rates = [("observe", "jaxgo", 64, 500), ("observe", "jaxgo", 256, 900), ("steps", "pgx", 4, 30)]
    rates += [("steps", "pgx", 16, 20), ("steps", "jaxgo", 8, 3000), ("playouts", "jaxgo", 9, 9000)]
    table = suite.compare([suite.Row(*job, 9, n, rate, 2, 0, 1, 9999) for *job, n, rate in rates])
    best = [(row["batch"], row["times_pgx"]) for row in table if row["best"]]
    assert best == [(256, 30), (4, 1), (8, None), (9, None)]
    assert suite.markdown(table).count("1 to 9,999") == 4


@pytest.mark.slow
def test_only_moves_that_are_played_are_counted():
    job, moves = workloads.steps(2, 64), workloads.recorded_moves(2, 64)
    counted, (states, _) = job.function(*job.arguments)
    assert counted == states.move_number.sum() <= moves.size


@pytest.mark.slow
@pytest.mark.usefixtures("unoptimised")
@pytest.mark.parametrize("job", [workloads.self_play, peers.pgx_self_play])
def test_self_play_is_the_same_work_for_the_network_in_each_library(job, monkeypatch):
    pytest.importorskip("pgx")
    calls, masked = [], nets.Network.masked

    def counted(network, planes, on_board):
        shape = (len(network.blocks), network.stem.out_features, planes.shape)
        jax.debug.callback(lambda: calls.append(shape))
        return masked(network, planes, on_board)

    monkeypatch.setattr(nets.Network, "masked", counted)
    with jax.numpy_rank_promotion("allow"):  # Pgx needs it
        moves, games = timing.compiled(job(3, 2, workloads.SelfPlay(1, 4, 5)))()
    jax.block_until_ready(games)
    jax.effects_barrier()
    assert calls == [(1, 4, (2, 3, 3, 17))] * (int(moves) // 2 * (1 + 5))


@pytest.mark.slow
def test_the_command_runs_every_workload_and_peer():
    pytest.importorskip("pgx")
    flags = ["--sizes", 3, "--batches", 4, "--seconds", 0, "--json"]
    done = run([*JAXGO, "bench", *flags], JAX_DISABLE_MOST_OPTIMIZATIONS="1")
    assert done.returncode == 0, done.stderr
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(row["workload"], row["peer"]) for row in rows] == list(suite._JOBS)
    assert all(row["device"] and row["moves_per_second"] > 0 for row in rows)


@pytest.mark.slow
def test_the_report_checks_the_kernels_and_times_every_workload(tmp_path):
    flags = ["--sizes", 3, "--batches", 4, "--seconds", 0, "--report", tmp_path / "page.md"]
    done = run([*JAXGO, "bench", *flags, "--peers"], JAX_DISABLE_MOST_OPTIMIZATIONS="1")
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "page.md").read_text()
    assert (page.count("| equal, from"), page.count("| 3x3 | 4 | jaxgo"), "**" in page) == (
        4,
        5,
        False,
    )


def test_a_kernel_that_differs_fails_the_report(monkeypatch):
    monkeypatch.setattr(report, "_positions", lambda size: types.SimpleNamespace(end=[0]))
    monkeypatch.setattr(report.jax, "jit", lambda function: function)
    monkeypatch.setattr(report, "_KERNELS", {"broken": lambda _: kernels.are_on()})
    page = report.Report("a card", [3], [], with_pgx=False)
    next(page.run(0))
    assert page.has_failed and "| broken | 3x3 | **differ**" in page.page()
