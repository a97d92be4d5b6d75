"""A batch spread over four devices gives what one device gives."""

import pytest

from tests.processes import python

SCRIPT = """
import contextlib, re, jax, jaxgo, numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
from jaxgo import arena, features, search, training

key, moves = jax.random.key(0), np.arange(8, dtype=np.int32)
states = jax.device_get(jax.vmap(jaxgo.play, (None, 0))(jaxgo.new_game(jaxgo.Rules(3)), moves))

def evaluate(params, key, states):
    planes = jax.vmap(jaxgo.observe)(states)
    stones = planes[..., 1].reshape(len(planes), -1) * 1.0
    return jax.numpy.concatenate([stones[:, ::-1], stones[:, :1]], 1), stones[:, 4] - 0.5

def step(states):
    states = jax.vmap(jaxgo.play)(states, (states.last_move + 1) % 9)
    played = jax.vmap(lambda state: jaxgo.playouts(key, state, 4))(states)
    return states, jax.vmap(jaxgo.observe)(states), played

def searched(states):
    return search.gumbel(evaluate, None, key, states, 6, noise=0.0).action_weights

def started(states):
    def start(number):
        return jaxgo.new_game(jaxgo.Rules(7, mixed=True), handicap=number // 3, size=number)
    return jax.vmap(start)(states.last_move)

def seen(states):
    turned = jax.vmap(jaxgo.symmetry.transform_state)(states, states.last_move)
    return jaxgo.board(turned), jax.vmap(features.go_planes)(turned)

def played(states):
    games = training.selfplay(evaluate, None, key, states, 3, 2)
    duel = arena.duel(key, (evaluate, None), (arena.random_policy, None), games.last)
    return games.moves.T, duel.score

for function in (started, step, seen, searched, played):
    alone = jax.jit(function)(states)
    for kind, size in (("Auto", 4), ("Explicit", 4), ("Manual", 4), ("Explicit", 1)):
        if function is played and (kind, size) != ("Explicit", 4):
            continue  # Under shard_map each device would draw the same numbers.
        axis = getattr(AxisType, kind.replace("Manual", "Auto"))
        mesh = jax.make_mesh((size,), ("games",), (axis,))
        spread, split = function, P("games")
        if kind == "Manual":
            spread = jax.shard_map(function, mesh=mesh, in_specs=split, out_specs=split)
        given = jax.device_put(states, NamedSharding(mesh, split))
        with jax.set_mesh(mesh) if function in (seen, played) else contextlib.nullcontext():
            program = jax.jit(spread).lower(given).compile()
        assert jax.tree.all(jax.tree.map(np.allclose, program(given), alone)), (kind, function)
        talk = re.findall(r" (all-\\w+|collective-permute)(?:-start)?\\(", program.as_text())
        assert not talk or (function in (searched, played) and kind != "Manual"), (kind, talk)
print(jax.device_count())
"""


@pytest.mark.slow
def test_steps_and_a_search_on_every_kind_of_mesh():
    assert python(SCRIPT, JAX_NUM_CPU_DEVICES="4", JAX_DISABLE_MOST_OPTIMIZATIONS="1") == "4"
