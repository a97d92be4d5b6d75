"""The programs lower for CUDA and TPU, and hold few of the operations that are slow there."""

import collections
import re

import jax
import pytest

import jaxgo
from jaxgo import kernels, nets, search
from jaxgo.bench.workloads import SMALL
from jaxgo.training import methods
from jaxgo.training.run.program import Program

pytestmark = pytest.mark.parametrize("platform", ["cuda", "tpu"])
KEY = jax.eval_shape(jax.random.key, 0)
KINDS = ("gather", "scatter", "sort", "while", "case", "custom_call")


@pytest.fixture(autouse=True)
def as_on_an_accelerator(platform, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: {"cuda": "gpu"}.get(platform, platform))
    with kernels.using("off"):
        yield


def games(size, ko="positional", batch=1024):
    start = jax.vmap(lambda _: jaxgo.new_game(jaxgo.Rules(size, ko)))
    return jax.eval_shape(start, jax.numpy.zeros(batch))


def lowered(platform, function, *arguments):
    jitted = function if hasattr(function, "trace") else jax.jit(function)
    return jitted.trace(*arguments).lower(lowering_platforms=(platform,)).as_text()


def census(program):
    """How often each kind of operation occurs, with every call to a function counted."""
    bodies = {re.search(r"@(\w+)", text)[1]: text for text in program.split("func.func ")[1:]}

    def count(name):
        found = collections.Counter(re.findall(r'= "?stablehlo\.(\w+)', bodies[name]))
        # A switch on the platform has a constant index, or that of another, and costs nothing.
        cases = dict(re.findall(r'(%\w+)\S* = "stablehlo.case"\((%\w+)', bodies[name]))
        found["case"] = sum(index[1] != "c" and index not in cases for index in cases.values())
        return sum(map(count, re.findall(r"\bcall @(\w+)", bodies[name])), found)

    total = count("main")
    return {kind: total[kind] for kind in KINDS if total[kind]}


def has_host_call(program):
    return bool(re.search(r"callback|stablehlo\.(send|recv|infeed|outfeed)", program))


def step(state, move):
    state = jaxgo.play(state, move)
    return state, jaxgo.legal_moves(state), jaxgo.observe(state)


@pytest.mark.parametrize(
    ("ko", "budget"),
    [("simple", {"while": 1}), ("positional", {"while": 4, "gather": 13, "scatter": 1})],
)
def test_the_step(platform, ko, budget):
    program = lowered(platform, jax.vmap(step), games(19, ko), games(19, ko).last_move)
    assert census(program) == budget
    assert not has_host_call(program)


def test_playouts(platform):
    start = jax.eval_shape(lambda: jaxgo.new_game(jaxgo.Rules(19)))
    program = lowered(platform, lambda *pair: jaxgo.playouts(*pair, 1 << 20), KEY, start)
    assert census(program) == {"while": 3, "scatter": 1}
    assert "x65536xui32" in program and not has_host_call(program)


def test_playouts_as_a_kernel(platform):
    start = jax.eval_shape(lambda: jaxgo.new_game(jaxgo.Rules(5)))
    with kernels.using("on"):
        program = lowered(platform, lambda *pair: jaxgo.playouts(*pair, 1 << 20), KEY, start)
    # The loop is over a fixed number of waves.
    assert census(program) == {"while": 1, "custom_call": 1, "scatter": 1}
    assert {"cuda": "__gpu$xla.gpu.ptx", "tpu": "tpu_custom_call"}[platform] in program
    assert not has_host_call(program)


def test_the_step_as_a_kernel(platform):
    states = games(5, "positional" if platform == "cuda" else "simple")
    with kernels.using("on"):
        program = lowered(platform, jax.vmap(step), states, states.last_move)
    assert census(program) == {"custom_call": 1} | ({"scatter": 1} if platform == "cuda" else {})
    assert not has_host_call(program)


@pytest.mark.slow
@pytest.mark.parametrize("policy", [search.gumbel, search.puct])
def test_search(platform, policy):
    evaluate, params = nets.evaluator(SMALL.network(9))
    program = lowered(platform, lambda *all: policy(evaluate, *all, 32), params, KEY, games(9))
    assert "stablehlo.convolution" in program and not has_host_call(program)


@pytest.mark.slow
def test_a_training_iteration(platform):
    training = Program(methods.trainer_for("9x9-gpu", ["network.blocks=2"]))
    program = lowered(platform, training.step, training.blank_state(), None)
    assert "xbf16" in program and not has_host_call(program)


def test_the_census_sees_what_it_looks_for(platform):
    def costly(x):
        return jax.lax.cond(x[0] > 0, jax.numpy.sort, lambda x: x.at[x].set(x[x]), x)

    program = lowered(platform, costly, jax.numpy.arange(4))
    assert {"gather", "scatter", "sort", "case"} <= census(program).keys()
    assert has_host_call(jax.jit(lambda x: jax.debug.print("{}", x)).lower(0).as_text())
