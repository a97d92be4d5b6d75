"""Playouts by a user's own policy. It sees whole states, so they are played by `play` itself.

As in `engine`, every few moves the finished lanes hand in their results and begin new playouts.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo._compiling import compiled_once
from jaxgo.go.batching import stage
from jaxgo.go.mixing import mix
from jaxgo.go.moves import play_if
from jaxgo.go.restarts import swap_if
from jaxgo.go.rules import usual_limit
from jaxgo.go.scoring import area_komi, area_lead, areas_of, break_tie, ownership, score
from jaxgo.go.sharding import varying
from jaxgo.go.state import End, State, grid_of, is_over, legal_moves, point_count
from jaxgo.playout import engine

# (key, a batch of states) -> logits [batch, num_moves]
LogitsOf = Callable[[Array, State], Array]

_BATCH = 4096  # the most games that a policy is asked about at once


class _Results(NamedTuple):
    score: Array
    length: Array
    owned: Array
    capped: Array


def _first_batch(state: State, games: int) -> State:
    lanes = min(games, _BATCH, engine.width(grid_of(state)))
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (lanes, *jnp.shape(x))), state)


def _calls(key: Array, state: State, games: int, policy: LogitsOf) -> list[Any]:
    return [(policy, key, _first_batch(state, games))]


@compiled_once(_calls)
def play_out(key: Array, state: State, games: int, policy: LogitsOf) -> tuple[Array, ...]:
    """The fields of `Playouts`."""
    key, start = varying((key, _first_batch(state, games)))
    key, seed_key = jax.random.split(key)
    seeds, lanes = jax.random.bits(seed_key, (2,), jnp.uint32), len(start.end)
    last, turns = start.move_number + usual_limit(point_count(start)), engine.turns(grid_of(start))

    def stretch(carry: tuple[Array, State, Array, Array, _Results]) -> Any:
        number, states, job, next_job, results = carry
        seed = mix(mix(seeds[0] + job.astype(jnp.uint32)) ^ seeds[1])

        def move(turn: Array, states: State) -> State:
            logits = policy(jax.random.fold_in(key, number * turns + turn), states)
            moves = _drawn(seed, jnp.asarray(logits), states)
            return jax.vmap(play_if)(states, moves, states.move_number < last)

        states = lax.fori_loop(np.int32(0), np.int32(turns), move, states)
        done = is_over(states) | (states.move_number >= last)
        results = _entered(results, jnp.where(done, job, games), start, states)
        queue = jnp.cumsum(done, dtype=jnp.int32)
        job = jnp.where(done, jnp.minimum(next_job + queue - 1, games), job)
        states = jax.vmap(swap_if)(done, start, states)
        return number + 1, states, job, next_job + queue[-1], results

    shapes = (games, jnp.float32), (games, jnp.int32), (state.rules.size, jnp.int32), (games, bool)
    blank = _Results(*(jnp.zeros(*shape) for shape in shapes))
    first = jnp.int32(0), start, jnp.arange(lanes, dtype=jnp.int32), jnp.int32(lanes), blank
    results = lax.while_loop(lambda carry: carry[2].min() < games, stretch, varying(first))[-1]
    return results._replace(owned=results.owned.astype(jnp.float32) / games)


def _entered(results: _Results, job: Array, start: State, end: State) -> _Results:
    """With those lanes' playouts whose `job` is in range."""
    counts = (job < len(results.score))[:, None, None]
    owners = jnp.where(counts, jax.vmap(ownership)(end), 0).sum(0, dtype=jnp.int32)
    capped = ~is_over(end) | ((end.end == int(End.MOVE_LIMIT)) & ~is_over(start))
    return _Results(
        results.score.at[job].set(_score(start, end), mode="drop"),
        results.length.at[job].set(end.move_number - start.move_number, mode="drop"),
        results.owned + owners,
        results.capped.at[job].set(capped, mode="drop"),
    )


def _drawn(seed: Array, logits: Array, states: State) -> Array:
    """A legal move for each game, from two random numbers: for a run of moves, and within it."""
    legal = legal_moves(states)
    if logits.shape != legal.shape:
        raise ValueError(f"a policy must return logits of shape {legal.shape}, not {logits.shape}")
    chances = _chances(_allowed(logits, legal))
    first = mix(seed + states.move_number.astype(jnp.uint32) * np.uint32(0x9E3779B1))
    run = _pick(first, stage(lambda x: x.sum(1))(chances))
    move = run * chances.shape[1] + _pick(mix(first ^ seed), _of_run(chances, run))
    return jnp.where(run < 0, states.rules.pass_move, move)


@stage
def _allowed(logits: Array, legal: Array) -> Array:
    """`[runs, moves of a run, batch]`: a CPU's vectors then lie across the games."""
    logits, side = logits.astype(jnp.float32), math.isqrt(legal.shape[1] - 1) + 1
    logits = jnp.where(legal & (logits > -jnp.inf), jnp.minimum(logits, 1e30), -jnp.inf).T
    logits = jnp.pad(logits, [(0, -len(logits) % side), (0, 0)], constant_values=-jnp.inf)
    return logits.reshape(-1, side, len(legal))


@stage
def _chances(logits: Array) -> Array:
    return jnp.exp(logits - logits.max((0, 1), initial=-1e38, keepdims=True))


@stage
def _of_run(chances: Array, run: Array) -> Array:
    return sum(jnp.where(run[None] == number, part, 0) for number, part in enumerate(chances))  # type: ignore[return-value]


@stage
def _pick(bits: Array, weights: Array) -> Array:
    """A row for each column, by weight. Rounding never picks a weight of 0; -1 if all are."""
    left = (bits >> 8).astype(jnp.float32) * np.float32(2**-24) * sum(weights)
    chosen = jnp.full_like(bits, -1, jnp.int32)
    for row, weight in enumerate(weights):
        chosen, left = jnp.where((left >= 0) & (weight > 0), row, chosen), left - weight
    return chosen


def _score(start: State, end: State) -> Array:
    if start.rules.scoring == "area":
        return jax.vmap(score)(end)
    lead = area_lead(end.rules, areas_of(end)).astype(jnp.float32)
    return break_tie(end.rules, lead - area_komi(start))
