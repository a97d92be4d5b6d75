"""Every public function of arrays is traced on each kind of mesh, with `test_shapes`' examples.

JAX checks how arrays are split while it traces, so no devices are needed. `test_sharding` compares
results.
"""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax.sharding import AbstractMesh, AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

from jaxgo.training.data.selfplay import selfplay
from jaxgo.training.data.trajectory import Counters
from tests.test_shapes import BATCH, ON_HOST, arguments, examples, label, public, states_shapes

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("unoptimised")]

BATCHES = ("states", "planes", "on_board", "tree", "legal_action_mask", "nodes", "avoid")
NOT_TRACED = (*ON_HOST, "training.data.records", "training.api", "search.exact", "arena.ratings")
NOT_TRACED += ("go.coordinates", "playout.patterns.load", "playout.patterns.save")
# JAX's own convolution refuses kernels that are mapped over an Explicit axis.
NOT_MAPPED = ("nets.conv.convolve",)
# These take arrays only inside states.
UNSTATED = ("transform_state", "with_simple_ko", "uct", "gumbel", "puct", "root_output", "step")


def cases():
    for function, owner in dict.fromkeys(public()):
        is_traced = not inspect.isclass(function) and not label(function).startswith(NOT_TRACED)
        if is_traced and (states_shapes(function) or function.__name__ in UNSTATED):
            yield pytest.param(function, owner, id=label(function))


def has_arrays(value):
    leaves = [] if isinstance(value, nnx.Module) else jax.tree.leaves(value)
    return any(isinstance(x, jax.Array | np.ndarray | np.generic) for x in leaves)


def trace(kind, function, *given):
    """Each argument is a tree of examples, its partition, and any axes to put in front."""
    mesh = AbstractMesh((BATCH,), ("games",), (kind,))

    def like(tree, spec, *more):
        sharding = NamedSharding(mesh, spec)
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct((*more, *x.shape), x.dtype, sharding=sharding), tree
        )

    with jax.sharding.use_abstract_mesh(mesh):
        return jax.jit(function).eval_shape(*(like(*each) for each in given))


@pytest.mark.parametrize(("function", "owner"), list(cases()))
def test_a_function_takes_any_mesh(function, owner):
    given = arguments(function, owner, None)
    arrays = {name: value for name, value in given.items() if has_arrays(value)}
    batch = {k: x for k, x in arrays.items() if k in BATCHES and jax.tree.leaves(x)[0].ndim}
    batch = {k: x for k, x in batch.items() if len(jax.tree.leaves(x)[0]) == BATCH}

    def call(*parts):
        return jax.tree.leaves(function(**given | {k: x for p in parts for k, x in p.items()}))

    def on_one_device(whole, rows):
        return [x[None] for x in call(whole, jax.tree.map(lambda x: x[0], rows))]

    plain = [x.shape for x in jax.eval_shape(call, arrays)]
    for kind in (AxisType.Auto, AxisType.Explicit):
        if batch:
            assert [x.shape for x in trace(kind, call, (arrays, P()), (batch, P("games")))] == plain
        if arrays and label(function) not in NOT_MAPPED:
            mapped = trace(kind, jax.vmap(call), (arrays, P("games"), BATCH))
            assert [x.shape[1:] for x in mapped] == plain
    # Under shard_map, with each argument in turn the only one that differs between the devices.
    spread = jax.shard_map(on_one_device, in_specs=(P(), P("games")), out_specs=P("games"))
    for name, value in arrays.items():
        found = trace(AxisType.Explicit, spread, (arrays, P()), ({name: value}, P("games"), BATCH))
        assert [x.shape[1:] for x in found] == plain


def test_self_plays_counters_go_round_under_shard_map():
    given, specs = examples(), (P("games"), Counters(P(), P("games"), P("games")))

    @jax.shard_map(in_specs=specs, out_specs=specs)
    def play(states, counters):
        def evaluate(params, key, states):
            return jnp.zeros((1, states.rules.num_moves)), jnp.zeros(1)

        games = selfplay(evaluate, None, given["key"], states, 2, 2, counters=counters)
        return games.last, games.counters

    def from_the_start(states):
        return play(states, Counters(jnp.int32(0), states.move_number, states.move_number))

    assert (
        trace(AxisType.Explicit, from_the_start, (given["states"], P("games")))[1].time.shape == ()
    )
