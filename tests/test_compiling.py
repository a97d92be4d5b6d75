"""A second plain call compiles nothing, unless what it would compute has changed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgo
from jaxgo import _compiling, arena, search, training
from tests.processes import python

RULES, KEY = jaxgo.Rules(3, "simple"), jax.random.key(0)


@pytest.fixture
def compilations():
    seen = []

    def listen(event, seconds, **_):
        seen.extend([event] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


def first_move(how, evaluate, params):
    start = jax.device_get(jaxgo.new_game(RULES))
    states = jax.tree.map(lambda x: x[None], start)
    if how == "duel":
        return arena.duel(KEY, (evaluate, params), (arena.random_policy, None), states).moves[0, 0]
    if how == "playouts":
        return np.argmax(jaxgo.playouts(KEY, start, 2, policy=evaluate).ownership == 1)
    if how == "selfplay":
        return training.selfplay(evaluate, params, KEY, states, 1, 2).moves[0, 0]
    return getattr(search, how)(evaluate, params, KEY, states, 2).action[0]


@pytest.mark.parametrize(
    "how",
    [
        "duel",
        "playouts",
        *(pytest.param(x, marks=pytest.mark.slow) for x in ("gumbel", "puct", "selfplay")),
    ],
)
def test_only_a_changed_closure_compiles_again(how, compilations):
    wish = np.where(np.arange(10) == 0, 0, -np.inf).astype(np.float32)

    def policy(key, states):
        return jnp.where(states.move_number[:, None] == 0, wish[None], -jnp.inf)

    def evaluate(params, key, states):
        return policy(key, states) + params, states.komi * 0

    own = policy if how == "playouts" else evaluate
    assert first_move(how, own, np.zeros((), np.float32)) == 0
    compilations.clear()
    assert first_move(how, own, np.ones((), np.float32)) == 0
    assert not compilations
    wish = np.roll(wish, 1)
    result = first_move(how, own, np.ones((), np.float32))
    assert compilations
    assert how == "playouts" or result == 1


def test_the_programs_kept_are_bounded(monkeypatch):
    monkeypatch.setattr(_compiling, "_MOST_PROGRAMS", 2)
    monkeypatch.setattr(_compiling, "_programs", type(_compiling._programs)())
    traced = []

    @_compiling.compiled_once(lambda *_: [])
    def times(x, factor):
        traced.append(factor)
        return x * factor

    results = [times(np.ones((), np.int32), factor) for factor in (1, 2, 1, 3, 1, 2, 2.0)]
    assert results == [1, 2, 1, 3, 1, 2, 2]
    assert traced == [1, 2, 3, 2, 2.0]


def test_an_array_may_stand_for_a_static_number():
    ones = _compiling.compiled_once(lambda *_: [])(lambda count: jnp.ones(int(count)))
    assert ones(np.array(3)).shape == (3,)


def test_a_long_wait_is_announced_once():
    script = """
import time, jax
from jaxgo import _compiling
_compiling._PATIENCE = 0.3
_compiling.announce_waits(lambda: print("said"))
time.sleep(0.6)
print("idle")
jax.jit(lambda: time.sleep(2)).trace()
"""
    assert python(script).split() == ["idle", "said"]
