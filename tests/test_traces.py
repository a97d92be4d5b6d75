import jax
import numpy as np
import pytest

import jaxgo
from jaxgo import _traces
from jaxgo.players import Ranking


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Calls a function as a new process would, and says whether it had to be traced."""
    monkeypatch.setattr(_traces, "_folder", tmp_path)

    def run(value, name="double"):
        traced = []

        def double(x):
            traced.append(True)
            return {"rules": jaxgo.Rules((2, 3)), "ranking": Ranking(2 * x, None)}

        result = jax.jit(_traces.kept(double, name))(value)
        assert result["rules"] == jaxgo.Rules((2, 3))
        assert np.array_equal(result["ranking"].scores, 2 * value)
        return bool(traced)

    return run


def test_a_trace_is_kept_until_something_changes(run, monkeypatch):
    assert run(np.arange(3))
    assert not run(np.arange(3) + 1)
    assert run(np.arange(4))
    assert run(np.arange(3), "another")
    monkeypatch.setattr(_traces, "_sources", lambda: ["edited"])
    assert run(np.arange(3))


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
