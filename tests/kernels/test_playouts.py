"""Playouts and rollouts are the same, bit for bit, with kernels on and off."""

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import jaxgo
from jaxgo import Rules, search
from jaxgo.kernels.program import Program
from jaxgo.playout import engine
from tests.diagrams import same
from tests.go.test_against_oracle import crowded

KEY = jax.random.key(0)
pytestmark = pytest.mark.usefixtures("unoptimised")


@pytest.fixture
def agree(monkeypatch):
    """Compare the two paths, and see that only one of them ran the kernel's program."""
    runs, run = [], Program.run
    monkeypatch.setattr(Program, "run", lambda *given: runs.append(1) or run(*given))

    def agree(function, *arguments, fits=True):
        results = []
        for setting in ("off", "on"):
            monkeypatch.setenv("JAXGO_KERNELS", setting)
            runs.clear()
            results.append(jax.device_get(jax.jit(lambda *given: function(*given))(*arguments)))
            assert bool(runs) == (setting == "on" and fits)
        assert same(*results)
        return results[0]

    return agree


def positions(rules):
    """The empty board, and a crowded one after no pass, one and two."""
    full = jaxgo.from_board(rules, crowded(rules.size, 0), jaxgo.WHITE, komi=0.0, handicap=2)
    passed = jaxgo.play(full, rules.pass_move)
    states = [jaxgo.new_game(rules), full, passed, jaxgo.play(passed, rules.pass_move)]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *states)


def playouts_of_each(states):
    return jax.vmap(lambda state: jaxgo.playouts(KEY, state, 25))(states)


def test_playouts_in_several_waves(agree, monkeypatch):
    monkeypatch.setattr(engine, "kernel_lanes", lambda grid: 64)
    result = agree(playouts_of_each, positions(Rules((5, 7), "simple")))
    assert len(np.unique(result.score)) > 10


def test_cycles_are_cut_off_alike(agree):
    state = jaxgo.new_game(Rules(2, "simple"))
    assert agree(lambda state: jaxgo.playouts(KEY, state, 500), state).capped.any()


@pytest.mark.parametrize("is_checked", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_under_a_users_shard_map_with_x64(agree, is_checked):
    mesh, split = Mesh(np.array(jax.devices()[:1]), ("games",)), PartitionSpec("games")
    states = positions(Rules((5, 7), "simple"))
    with jax.enable_x64():
        specs = {"in_specs": split, "out_specs": split, "check_vma": is_checked}
        agree(jax.shard_map(playouts_of_each, mesh=mesh, **specs), states, fits=not is_checked)


@pytest.mark.slow
@pytest.mark.parametrize("size", [(1, 1), (9, 9), (19, 19), (17, 2), (2, 47), (20, 20)])
def test_boards(agree, size):
    states = jax.vmap(lambda board: jaxgo.from_board(Rules(size, "simple"), board))(
        np.stack([np.zeros(size, np.int8), crowded(size, 0)])
    )
    agree(playouts_of_each, states, fits=size != (20, 20))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["chinese", "japanese", "new-zealand", "stone-scoring"])
def test_rule_sets(agree, name):
    agree(playouts_of_each, positions(Rules.named(name, 4)))


@pytest.mark.slow
@pytest.mark.parametrize(("heavy", "name"), [(False, "japanese"), (True, "chinese")])
def test_rollouts(agree, heavy, name):
    rollouts = search.Rollouts(heavy=heavy, amaf=True)
    agree(lambda states: rollouts(None, KEY, states), positions(Rules.named(name, 6)))
