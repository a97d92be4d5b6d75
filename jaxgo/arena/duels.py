"""Two evaluators play a batch of games in one program on the device, by the rules alone."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxgo import search
from jaxgo._compiling import compiled_once
from jaxgo.go.evaluation import Evaluation, has_nan
from jaxgo.go.moves import play
from jaxgo.go.restarts import swap_if
from jaxgo.go.scoring import outcome, score
from jaxgo.go.sharding import on_any_mesh
from jaxgo.go.state import State, is_over, legal_moves, to_play
from jaxgo.playout.light import random_moves

Side = tuple[search.Evaluate, Any]  # an evaluator and its params


class Duel(NamedTuple):
    """How the games went for the first player.

    Attributes:
        score: [batch], its lead in points after komi.
        outcome: [batch]: +1, -1, or 0 for a tie. Both are NaN where an evaluator gave a NaN.
        moves: [max_moves + 1, batch], the players' moves in turn; -1 where none was made.
        states: The finished games.
    """

    score: Float[Array, " batch"]
    outcome: Float[Array, " batch"]
    moves: Int[Array, "turns batch"]
    states: State


def _calls(key: Array, first: Side, second: Side, states: State, *_: Any, **__: Any) -> list[Any]:
    return [(*side, key, states) for side in (first, second)]


@compiled_once(_calls)
@functools.partial(on_any_mesh, time_major=("moves",))
def duel(
    key: Array,
    first: Side,
    second: Side,
    states: State,
    simulations: int | tuple[int, int] = 0,
    *,
    colour: Int[ArrayLike, "*#batch"] | None = None,
    temperature_moves: int = 2,
) -> Duel:
    """Play a batch of games to their ends. Pure and jittable.

    Nobody resigns, and every stone on the last board counts as alive.

    Args:
        key: A JAX random key.
        first: `(evaluate, params)` of the first player.
        second: The other's.
        states: A batch of games.
        simulations: Of Gumbel search, for both players or for each; static. With 0, a player takes
            its policy's favourite move.
        colour: The first player's, in each game; by default, that of the player to move.
        temperature_moves: Before this move number, moves are drawn at random by the policy, so
            that games from one position differ.
    """
    if states.end.ndim != 1:
        raise ValueError(f"a duel takes a batch of games, not shape {states.end.shape}")
    if any(not isinstance(side, tuple | list) or len(side) != 2 for side in (first, second)):
        raise TypeError("each player of a duel is (evaluate, params), as nets.evaluator returns")
    efforts = simulations if isinstance(simulations, tuple | list) else (simulations, simulations)

    colour = to_play(states) if colour is None else jnp.asarray(colour, jnp.int8)
    sides = [
        functools.partial(choose, side=side, simulations=n, temperature_moves=temperature_moves)
        for side, n in zip((first, second), efforts, strict=True)
    ]

    def turn(carry: tuple[Array, State, Array, Array]) -> tuple[Array, State, Array, Array]:
        number, states, record, is_spoilt = carry
        moves, is_nan = lax.switch(number % 2, sides, jax.random.fold_in(key, number), states)
        # The first player has the even turns in all games, so that one network serves each turn.
        waits = (number == 0) & (to_play(states) != colour)
        record = record.at[number].set(jnp.where(waits | is_over(states), -1, moves))
        states = jax.vmap(swap_if)(waits, states, jax.vmap(play)(states, moves))
        return number + 1, states, record, is_spoilt | is_nan

    blank = jnp.broadcast_to(
        states.last_move * 0 - 1, (states.rules.max_moves + 1, len(states.end))
    )
    start = jnp.int32(0), states, blank, blank[0] > 0
    _, ended, moves, is_spoilt = lax.while_loop(lambda carry: ~is_over(carry[1]).all(), turn, start)
    sign = jnp.where(is_spoilt, jnp.nan, colour.astype(jnp.float32))
    return Duel(jax.vmap(score)(ended) * sign, jax.vmap(outcome)(ended) * sign, moves, ended)


def choose(
    key: Array, states: State, side: Side, simulations: int = 0, temperature_moves: int = 2
) -> tuple[Int[Array, " batch"], Bool[Array, " batch"]]:
    """A player's move in each game, and whether it met a NaN. Chance decides among equals."""
    (evaluate, params), is_drawn = side, states.move_number < temperature_moves
    if simulations:
        found = search.gumbel(evaluate, params, key, states, simulations, noise=is_drawn)
        return found.action, found.search_tree.extra_data.has_nan
    evaluation_key, draw_key = jax.random.split(key)
    said = Evaluation.of(evaluate(params, evaluation_key, states))
    logits = jnp.where(legal_moves(states), jnp.nan_to_num(said.logits), -jnp.inf)
    is_open = is_drawn[:, None] | (logits == logits.max(1, keepdims=True))
    moves = jax.random.categorical(draw_key, jnp.where(is_open, logits, -jnp.inf))
    return moves.astype(jnp.int32), has_nan(said, states)


@jax.jit
def random_policy(params: Any, key: Array, states: State) -> Evaluation:
    """The player `random` as an evaluator: any legal point but its own eyes. It needs no params."""
    chosen = jax.nn.one_hot(random_moves(key, states), states.rules.num_moves, dtype=jnp.float32)
    return Evaluation(jnp.log(chosen), jnp.zeros(len(chosen), jnp.float32))
