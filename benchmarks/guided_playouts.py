"""Playouts a second by a user's policy, in CPU time and under `jit`.

Usage: python benchmarks/guided_playouts.py [SIZE] [GAMES]
"""

import functools
import sys
import time

import jax
import jax.numpy as jnp

import jaxgo

size, games = (*map(int, sys.argv[1:]), *(9, 4096)[len(sys.argv) - 1 :])


def central(key: jax.Array, states: jaxgo.State) -> jax.Array:
    """It fills its own eyes, so nearly every game runs to the limit."""
    rows, cols = jnp.divmod(jnp.arange(size * size + 1), size)
    logits = -0.5 * (abs(rows - size // 2) + abs(cols - size // 2))
    return jnp.broadcast_to(logits, jaxgo.legal_moves(states).shape)


def passing(key: jax.Array, states: jaxgo.State) -> jax.Array:
    """The longer the game, the likelier a pass."""
    return central(key, states).at[:, -1].set(6 * states.move_number / size**2 - 10)


start = jaxgo.new_game(jaxgo.Rules(size))
for policy in (central, passing):
    run = jax.jit(functools.partial(jaxgo.playouts, games=games, policy=policy))
    moves, seconds = int(run(jax.random.key(0), start).length.sum()), []
    for _ in range(3):
        began = time.process_time()
        jax.block_until_ready(run(jax.random.key(0), start))
        seconds.append(time.process_time() - began)
    middle = sorted(seconds)[1]
    print(f"{policy.__name__}: {games / middle:,.0f} playouts, {moves / middle:,.0f} moves")
