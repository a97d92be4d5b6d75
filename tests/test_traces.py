import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxgo
from jaxgo import _traces
from jaxgo.players import Ranking, make
from jaxgo.players.searching import SearchPlayer
from jaxgo.players.view import look
from jaxgo.search import Puct, Search
from tests.processes import python

RULES = jaxgo.Rules((2, 3), "simple")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Calls a function as a new process would, and says whether it had to be traced."""
    monkeypatch.setattr(_traces, "_folder", tmp_path)

    def run(value, name="double"):
        traced = []

        def double(x):
            traced.append(True)
            return {"game": jaxgo.new_game(RULES), "ranking": Ranking(2 * x, None)}

        result = jax.jit(_traces.cached_export(double, name, Ranking))(value)
        assert result["game"].rules == RULES
        assert np.array_equal(result["ranking"].scores, 2 * value)
        return bool(traced)

    return run


def test_a_trace_is_kept_until_something_changes(run, monkeypatch):
    assert run(np.arange(3))
    assert not run(np.arange(3) + 1)
    assert run(np.arange(4))
    assert run(np.arange(3), "another")
    monkeypatch.setattr(_traces, "_digest", lambda: ["edited"])
    assert run(np.arange(3))


def test_an_open_engine_stores_nothing_under_the_name_of_newer_code(tmp_path):
    ignored = shutil.ignore_patterns("*.safetensors")
    shutil.copytree(Path(jaxgo.__file__).parent, tmp_path / "jaxgo", ignore=ignored)
    (tmp_path / "jaxgo" / "answer.py").write_text("def of(x): return x + 1")
    script = """
import pathlib, sys
sys.path.insert(0, ".")
import jax
from jaxgo import _traces, answer
_traces._folder = pathlib.Path("traces")
pathlib.Path(answer.__file__).write_text("def of(x): return x + 20")
print(jax.jit(_traces.cached_export(answer.of, "answer"))(0))
"""
    assert python(script, tmp_path) == "1"
    assert python(script.replace("pathlib.Path(answer", "# "), tmp_path) == "20"
    assert len(list((tmp_path / "traces").iterdir())) == 1


def test_a_damaged_trace_is_made_again(run, tmp_path):
    run(np.arange(3))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-10])
    assert run(np.arange(3))
    assert not run(np.arange(3))


def test_a_folder_that_cannot_be_written_costs_only_time(run, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(_traces, "_folder", tmp_path / "file" / "traces")
    assert run(np.arange(3))


def test_roots_and_leaves_share_a_kept_evaluator(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(_traces, "_folder", tmp_path)

    def evaluate(weights, key, states):
        return weights[None, :7] + states.komi[:, None], states.komi

    player = SearchPlayer(Search(evaluate, Puct()), np.zeros(1234, np.float32), 2, evaluator="a")
    with jax.log_compiles():
        list(player.think(jax.random.key(0), jaxgo.new_game(RULES)))
    assert (
        sum("Compiling jit(evaluate)" in line and "[1234]" in line for line in caplog.messages) == 1
    )
    assert len(list(tmp_path.iterdir())) == 8  # a step's five parts; planting, widening and reading


def test_what_the_commands_trace_can_be_kept(tmp_path, monkeypatch):
    """A result of a type that is not registered would cost its trace in silence."""
    monkeypatch.setattr(_traces, "_folder", tmp_path)
    state = jaxgo.new_game(rules := jaxgo.Rules((2, 3), max_moves=11))
    states = jax.tree.map(lambda x: x[None], state)
    jax.eval_shape(_traces.cached_export(jaxgo.play, "play"), state, 0)
    jaxgo.playouts(jax.random.key(0), state, 3)
    assert len(list(tmp_path.iterdir())) == 2
    next(make("rave:simulations=3", rules).think(jax.random.key(0), state))
    assert len(list(tmp_path.iterdir())) == 5  # the root, its widening, and the reading of it
    look(states)
    assert len(list(tmp_path.iterdir())) == 6
