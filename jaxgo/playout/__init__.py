"""Playouts: games played to the end by a fast random policy."""

import functools
import operator
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo.go.batching import batch_first, per_game
from jaxgo.go.bitboard import count
from jaxgo.go.scoring import white_bonus
from jaxgo.go.state import State, grid_of, require_one_game
from jaxgo.playout import engine
from jaxgo.playout.light import light_policy


class Playouts(NamedTuple):
    """The results of n playouts from one position.

    Attributes:
        score: float32[n], Black's lead at the end of each, after komi.
        length: int32[n], the moves that each played, passes included.
        ownership: float32[rows, cols], the mean owner of each point, from -1 (White) to +1.
        capped: bool[n], set where a playout was cut off in a cycle, and counted as it stood.
    """

    score: Array
    length: Array
    ownership: Array
    capped: Array


def playouts(key: Array, state: State, games: int) -> Playouts:
    """Play light playouts from a position.

    Each move is a uniform choice among the legal points that are not the mover's own eyes; a player
    passes only when there is none. The first move obeys the game's ko rule, and later ones simple
    ko. There is no suicide.

    Args:
        key: A JAX random key.
        state: One game. Under `vmap`, all the games' playouts run as one batch.
        games: How many playouts; static under `jit`.
    """
    require_one_game(state)
    if operator.index(games) < 1:
        raise ValueError(f"the number of playouts must be at least 1, not {games}")
    return _runner(operator.index(games))(state, jax.random.bits(key, (2,), jnp.uint32))


@functools.cache
def _runner(each: int) -> Callable[[State, Array], Playouts]:
    return per_game(functools.partial(_playouts, each=each))


def _playouts(states: State, seeds: Array, each: int) -> Playouts:
    rules, grid, games = states.rules, grid_of(states), len(seeds)

    def collect(results: tuple[Array, Array], done: engine.Finished) -> tuple[Array, Array]:
        table, owned = results
        area = count(done.areas)
        row = jnp.stack([area[0] - area[1], done.length, done.capped.astype(jnp.int32)], 1)
        sides = grid.unpack(batch_first(done.areas)).astype(jnp.int32)
        owner = sides[:, 0] - sides[:, 1]
        return table.at[done.job].set(row, mode="drop"), owned.at[done.job // each].add(
            owner, mode="drop"
        )

    blank = (jnp.zeros((games * each, 3), jnp.int32), jnp.zeros((games, *rules.size), jnp.int32))
    table, owned = engine.run(states, seeds, each, light_policy, collect, blank, 512)
    lead, length, capped = jnp.moveaxis(table.reshape(games, each, 3), -1, 0)
    bonus = white_bonus(rules, states.komi, states.handicap)[:, None]
    return Playouts(
        lead.astype(jnp.float32) - bonus, length, owned.astype(jnp.float32) / each, capped != 0
    )
