"""Self-play: a search chooses each move in a batch of games, and finished games start again."""

import functools
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float32, Int8, Int32
from pydantic import Field

from jaxgo import search
from jaxgo.go.benson import unconditional_life
from jaxgo.go.evaluation import expected_komi
from jaxgo.go.moves import play
from jaxgo.go.restarts import swap_if
from jaxgo.go.scoring import outcome_of, ownership, score
from jaxgo.go.setup import new_game
from jaxgo.go.sharding import on_any_mesh, varying
from jaxgo.go.state import State, is_over, mixed_size, on_board, to_play
from jaxgo.playout.light import random_moves
from jaxgo.training.data.utility import Utility
from jaxgo.training.recipe import Section, build


class Play(Section):
    """How moves are chosen, and how games begin and end."""

    moves: int = Field(default=32, ge=1)
    search: Literal["gumbel", "puct"] = "gumbel"
    simulations: int = Field(default=32, ge=1)
    cheap_simulations: int = Field(default=4, ge=1)
    cheap_share: float = Field(default=0.0, ge=0, le=0.99)
    considered: int = Field(default=16, ge=1)
    by_rounds: bool = False
    value_scale: float = Field(default=0.5, ge=0)
    visit_offset: float = Field(default=50.0, ge=0)
    rescale_values: bool = False
    exploration: float = Field(default=1.25, ge=0)
    concentration: float = Field(default=10.83, ge=0.01)
    noise: float = Field(default=0.25, ge=0, le=1)
    temperature_moves: int = Field(default=8, ge=0)
    random_opening: int = Field(default=0, ge=0)
    komi_spread: float = Field(default=0.0, ge=0)
    pass_after: int = Field(default=0, ge=0)
    end_settled: bool = False
    play_out_every: int = Field(default=0, ge=0)
    score_utility: float = Field(default=0.0, ge=0, le=0.9)


class Counters(NamedTuple):
    """What self-play remembers from one call to the next."""

    time: Array  # numbers the moves from a random start, and so says which get a full search
    opening: Array  # [batch]: the move at which a game's random opening is over
    finished: Array  # [batch]: how many games have ended in its place


class Trajectory(NamedTuple):
    """What `selfplay` played: arrays `[moves, batch, ...]`, all for the player to move.

    Attributes:
        states: The whole game before each move, to play on from or to start from. For a buffer,
            `jaxgo.with_simple_ko` drops most of their bytes.
        moves: The move played.
        policy: [moves, batch, num_moves], the search's chances, to learn from.
        values: What the search made of the position, from -1 to +1. It and the policy are NaN
            where the evaluator gave a NaN.
        outcomes: How the position's game ended: +1, -1, or 0 for a tie.
        scores: Its final lead.
        ownership: int8[moves, batch, rows, cols], each point's final owner.
        finished: Whether the game ended within these moves. If not, the three above are 0.
        searched: Whether a full search chose the move, and not a cheap one or chance.
        ends: Whether the move was its game's last.
        last: [batch], the games after the last move, to go on from.
        counters: To go on with, too.
    """

    states: State
    moves: Int32[Array, "time batch"]
    policy: Float32[Array, "time batch moves"]
    values: Float32[Array, "time batch"]
    outcomes: Float32[Array, "time batch"]
    scores: Float32[Array, "time batch"]
    ownership: Int8[Array, "time batch rows cols"]
    finished: Bool[Array, "time batch"]
    searched: Bool[Array, "time batch"]
    ends: Bool[Array, "time batch"]
    last: State
    counters: Counters


@functools.partial(on_any_mesh, time_major=set(Trajectory._fields) - {"last", "counters"})
def selfplay(
    evaluate: search.Evaluate,
    params: Any,
    key: Array,
    states: State,
    moves: int = 64,
    simulations: int = 32,
    *,
    starts: State | None = None,
    counters: Counters | None = None,
    **settings: Any,
) -> Trajectory:
    """Play some moves in a batch of games, with a search for each. Pure and jittable.

    Args:
        evaluate: Gives logits and values, as `nets.evaluator`'s does.
        params: Passed to `evaluate`.
        key: A JAX random key.
        states: A batch of games.
        moves: How many moves to play in each place of the batch; static.
        simulations: For each search; static.
        starts: One position, or a batch of any shape. A game that ends starts again from one of
            them, at random; by default, from its own empty board and komi.
        counters: Those of the call that this one goes on from, if it has `random_opening` or
            `play_out_every`.
        **settings: Static keys of a recipe's `[selfplay]` section, such as `search="puct"` or
            `pass_after=12`. The economies and guards are off unless they are named.
    """
    how = build(Play, {"moves": moves, "simulations": simulations, **settings})
    if states.end.ndim != 1:
        raise ValueError(f"self-play takes a batch of games, not shape {states.end.shape}")
    if how.komi_spread and starts is None:
        raise ValueError("komi_spread needs starts, about whose komi it spreads")
    if counters is None:
        time_key, opening_key = jax.random.split(jax.random.fold_in(key, moves))
        opening = _openings(how, opening_key, len(states.end))
        counters = Counters(first_time(time_key), opening, jnp.zeros_like(opening))
    states, opening, ended = varying((states, *counters[1:]))
    counters = Counters(counters.time, opening, ended)
    move = functools.partial(_move, how, evaluate, params, starts)
    carry, (played, results) = lax.scan(move, (states, counters), jax.random.split(key, moves))

    def back(later: Any, here: Any) -> tuple[Any, Any]:
        result = jax.tree.map(functools.partial(jax.vmap(jnp.where), here[0]), here, later)
        return result, result

    unknown = jax.tree.map(lambda x: jnp.zeros_like(x[0]), results)
    finished, outcomes, scores, owners = lax.scan(back, unknown, results, reverse=True)[1]
    mover = to_play(played[0])
    theirs = outcomes * mover, scores * mover, owners * mover[..., None, None]
    return Trajectory._make([*played[:4], *theirs, finished, played[4], results[0], *carry])


def first_time(key: Array) -> Array:
    """Where `Counters.time` begins."""
    return jax.random.randint(key, (), 0, 2**30, jnp.int32)


def gets_full_search(cheap_share: float, time: Array) -> Array:
    """Whether a move gets a full search. Devices agree, or each would wait for the slowest."""
    return jax.random.uniform(jax.random.key(time)) >= cheap_share


def new_games(how: Play, key: Array, starts: State, count: int) -> tuple[State, Array]:
    """Games drawn from `starts`, and the move at which the random opening of each is over."""
    komi_key, opening_key, start_key = jax.random.split(key, 3)
    if starts.end.ndim:
        places = jax.random.randint(start_key, (count,), 0, starts.end.size)
        chosen = jnp.unravel_index(places, starts.end.shape)
        states = jax.tree.map(lambda x: jnp.asarray(x)[chosen], starts)
    else:
        states = jax.vmap(lambda _: starts)(jnp.arange(count))
    halves = round(2 * how.komi_spread)
    shift = jax.random.randint(komi_key, (count,), -halves, halves + 1).astype(jnp.float32) / 2
    opening = states.move_number + _openings(how, opening_key, count)
    return states.replace(komi=states.komi + shift), opening


def _openings(how: Play, key: Array, count: int) -> Array:
    return jax.random.randint(key, (count,), 0, how.random_opening + 1, jnp.int32)


def _move(
    how: Play, evaluate: search.Evaluate, params: Any, starts: Any, carry: Any, key: Array
) -> tuple[tuple[State, Counters], Any]:
    states, (time, opening, finished) = carry
    search_key, opening_key, start_key = jax.random.split(key, 3)

    def think(is_full: bool) -> tuple[Array, Array, Array]:
        return choose(how, evaluate, params, search_key, states, is_full)

    is_full = gets_full_search(how.cheap_share, time)
    if how.cheap_share:
        moves, policy, value = lax.cond(is_full, lambda: think(True), lambda: think(False))
    else:
        moves, policy, value = think(True)
    # A random move would make the result a wrong target for the positions before it.
    is_random = states.move_number < opening
    if how.random_opening:
        moves = jnp.where(is_random, random_moves(opening_key, states), moves)
    played = states, moves, policy, value, is_full & ~is_random & ~is_over(states)

    states = jax.vmap(play)(states, moves)
    ended, lead, owner = results(how, states, finished)
    if starts is None:
        fresh = jax.vmap(functools.partial(new_game, states.rules))(
            states.komi, size=mixed_size(states)
        )
        its_opening = _openings(how, start_key, len(moves))
    else:
        fresh, its_opening = new_games(how, start_key, starts, len(moves))
    counters = Counters(time + 1, jnp.where(ended, its_opening, opening), finished + ended)
    result = ended, outcome_of(states, lead), lead, owner
    return (jax.vmap(swap_if)(ended, fresh, states), counters), (played, result)


def results(how: Play, states: State, finished: Array) -> tuple[Array, Array, Array]:
    """Which games have ended, with Black's lead and the owner of each point."""
    ended, lead, owner = is_over(states), jax.vmap(score)(states), jax.vmap(ownership)(states)
    if not how.end_settled:
        return ended, lead, owner
    safe = jax.vmap(unconditional_life)(states)
    is_settled = (safe != 0).all((1, 2), where=on_board(states)) & ~ended
    if every := how.play_out_every:
        # A network that never sees a settled board never learns to pass on one.
        is_settled &= (finished + jnp.arange(len(finished), dtype=jnp.int32)) % every != 0
    lead = jnp.where(is_settled, safe.sum((1, 2), dtype=jnp.float32) - expected_komi(states), lead)
    return ended | is_settled, lead, jnp.where(is_settled[:, None, None], safe, owner)


def choose(
    how: Play, evaluate: search.Evaluate, params: Any, key: Array, states: State, is_full: bool
) -> tuple[Array, Array, Array]:
    """A move, the policy to learn, and the position's value. A cheap search has no noise."""
    simulations = how.simulations if is_full else how.cheap_simulations
    root_key, key = jax.random.split(key)
    guide = Utility(evaluate, how.score_utility, how.pass_after, params, root_key, states)
    options: dict[str, Any]
    if how.search == "gumbel":
        options = {
            "noise": float(is_full),
            "considered": how.considered,
            "by_rounds": how.by_rounds,
        }
        options["qtransform"] = functools.partial(
            mctx.qtransform_completed_by_mix_value,
            value_scale=how.value_scale,
            maxvisit_init=how.visit_offset,
            rescale_values=how.rescale_values,
        )
    else:
        options = {"noise": how.noise * is_full, "concentration": how.concentration}
        options["exploration"] = how.exploration
        options["temperature"] = (states.move_number < how.temperature_moves).astype(jnp.float32)
    found = getattr(search, how.search)(guide, params, key, states, simulations, **options)
    values = found.search_tree.qvalues(jnp.zeros_like(found.action))
    value = jnp.take_along_axis(values, found.action[:, None], 1)[:, 0]
    spoilt = jnp.where(found.search_tree.extra_data.has_nan, jnp.nan, np.float32(0))
    weights = found.action_weights + spoilt[:, None]
    return found.action, weights, guide.without_margin(value) + spoilt
