"""Self-play: an actor chooses each move in a batch of games, and finished games start again."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from pydantic import Field

from jaxgo import search
from jaxgo._compiling import compiled_once
from jaxgo.go.benson import unconditional_life
from jaxgo.go.evaluation import Evaluation, expected_komi
from jaxgo.go.moves import play
from jaxgo.go.restarts import swap_if
from jaxgo.go.scoring import outcome_of, ownership, score
from jaxgo.go.setup import new_game
from jaxgo.go.sharding import on_any_mesh, varying
from jaxgo.go.state import State, is_over, mixed_size, on_board, point_count, to_play
from jaxgo.playout.light import random_moves
from jaxgo.training.data import actors
from jaxgo.training.data.trajectory import Counters, Trajectory
from jaxgo.training.recipe import build

_JUDGE_EVERY = 5  # moves; odd, so that both colours are judged on their turn
_SURE = 0.8  # a value


class Play(actors.Searching):
    """How moves are chosen, and how games begin and end."""

    moves: int = Field(default=32, ge=1)
    random_opening: int = Field(default=0, ge=0)
    komi_spread: float = Field(default=0.0, ge=0)
    pass_after: int = Field(default=0, ge=0)
    end_settled: bool = False
    end_doubt: float = Field(default=0.0, ge=0, le=0.5)
    play_out_every: int = Field(default=0, ge=0)


def _calls(evaluate: Any, params: Any, key: Array, states: State, *_: Any, **given: Any) -> Any:
    if actor := given.get("actor"):
        return [(actor, evaluate, params, key, states, given.get("memory"))]
    return [(evaluate, params, key, states)]


@compiled_once(_calls)
@functools.partial(on_any_mesh, time_major=Trajectory._fields[:-3])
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
    actor: actors.Actor | None = None,
    memory: Any = None,
    **settings: Any,
) -> Trajectory:
    """Play some moves in a batch of games, with a search or an actor. Pure and jittable.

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
        actor: `actor(evaluate, params, key, states, memory)` gives `(Choice, memory)`, in place of
            the search. Random openings, `pass_after`, restarts and results apply to it too.
        memory: Any pytree for the actor's first call, such as the last `Trajectory`'s `memory`.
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
    if actor is None and memory is not None:
        raise ValueError("memory is for an actor, and none is given")
    memory, is_new = actors.as_arrays(memory), False
    if actor is not None and memory is None:
        shapes = memory_after(how, actor, evaluate, params, states, None)
        if is_new := bool(jax.tree.leaves(shapes)):
            room = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes)
            actor, memory = actors.from_nothing(actors.checked(actor)), (jnp.bool(True), room)
    states, opening, ended = varying((states, *counters[1:]))
    start = states, Counters(counters.time, opening, ended), varying((states, memory))[1]
    move = functools.partial(_move, how, actor, evaluate, params, starts)
    (last, counters, memory), (played, results) = lax.scan(
        move, start, jax.random.split(key, moves)
    )

    def back(later: Any, here: Any) -> tuple[Any, Any]:
        result = jax.tree.map(functools.partial(jax.vmap(jnp.where), here[0]), here, later)
        return result, result

    unknown = jax.tree.map(lambda x: jnp.zeros_like(x[0]), results)
    finished, outcomes, scores, owners = lax.scan(back, unknown, results, reverse=True)[1]
    mover = to_play(played[0])
    theirs = outcomes * mover, scores * mover, owners * mover[..., None, None]
    after = last, counters, memory[1] if is_new else memory
    return Trajectory._make([*played[:4], *theirs, finished, played[4], results[0], *after])


def memory_after(
    how: Play, actor: actors.Actor, evaluate: Any, params: Any, states: State, memory: Any
) -> Any:
    """The shapes of what an actor remembers of a move."""
    act = functools.partial(_guarded(how, actor), evaluate)
    return jax.eval_shape(act, params, jax.random.key(0), states, memory)[1]


def _guarded(how: Play, actor: actors.Actor) -> actors.Actor:
    return actors.without_early_passes(actors.checked(actor), how.pass_after)


def first_time(key: Array) -> Array:
    """Where `Counters.time` begins."""
    return jax.random.randint(key, (), 0, 2**30, jnp.int32)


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
    how: Play, actor: Any, evaluate: Any, params: Any, starts: Any, carry: Any, key: Array
) -> tuple[tuple[State, Counters, Any], Any]:
    states, (time, opening, finished), memory = carry
    actor_key, opening_key, start_key = jax.random.split(key, 3)
    given = evaluate, params, actor_key, states
    if actor is None:  # The search remembers only the time.
        choice, _ = _guarded(how, functools.partial(actors.by_search, how))(*given, time)
    else:
        choice, memory = _guarded(how, actor)(*given, memory)
    moves, policy, value, learn = choice
    # A random move would make the result a wrong target for the positions before it.
    is_random = states.move_number < opening
    if how.random_opening:
        moves = jnp.where(is_random, random_moves(opening_key, states), moves)
    played = states, moves, policy, value, learn & ~is_random & ~is_over(states)

    states = jax.vmap(play)(states, moves)
    ended, lead, owner = results(how, states, finished)
    if how.end_doubt:
        judge = functools.partial(_judged, how, evaluate, params, actor_key, states)
        nothing = jnp.zeros_like(ended), lead, owner
        is_sure, *verdict = lax.cond(time % _JUDGE_EVERY == 0, judge, lambda: nothing)
        is_sure &= ~ended & _may_end_early(how, finished)
        lead, owner = jax.tree.map(
            functools.partial(jax.vmap(jnp.where), is_sure), verdict, [lead, owner]
        )
        ended |= is_sure
    if starts is None:
        fresh = jax.vmap(functools.partial(new_game, states.rules))(
            states.komi, size=mixed_size(states)
        )
        its_opening = _openings(how, start_key, len(opening))
    else:
        fresh, its_opening = new_games(how, start_key, starts, len(opening))
    counters = Counters(time + 1, jnp.where(ended, its_opening, opening), finished + ended)
    result = ended, outcome_of(states, lead), lead, owner
    carry = jax.vmap(swap_if)(ended, fresh, states), counters, varying((states, memory))[1]
    return carry, (played, result)


def results(how: Play, states: State, finished: Array) -> tuple[Array, Array, Array]:
    """Which games have ended, with Black's lead and the owner of each point."""
    ended, lead, owner = is_over(states), jax.vmap(score)(states), jax.vmap(ownership)(states)
    if not how.end_settled:
        return ended, lead, owner
    safe = jax.vmap(unconditional_life)(states)
    is_settled = (safe != 0).all((1, 2), where=on_board(states)) & ~ended
    is_settled &= _may_end_early(how, finished)
    lead = jnp.where(is_settled, safe.sum((1, 2), dtype=jnp.float32) - expected_komi(states), lead)
    return ended | is_settled, lead, jnp.where(is_settled[:, None, None], safe, owner)


def _may_end_early(how: Play, finished: Array) -> Array | bool:
    """A network that never sees a settled board never learns to pass on one."""
    every = how.play_out_every
    return not every or (finished + jnp.arange(len(finished), dtype=jnp.int32)) % every != 0


def _judged(
    how: Play, evaluate: Any, params: Any, key: Array, states: State
) -> tuple[Array, Array, Array]:
    """As `results`, for the games whose winner and territories the network is sure of."""
    found, mover = Evaluation.of(evaluate(params, key, states)), to_play(states)
    if found.ownership is None:
        raise ValueError("end_doubt needs a network with ownership")
    owned = jnp.where(on_board(states), found.ownership * mover[:, None, None], 0)
    owner = jnp.sign(owned).astype(jnp.int8)
    lead = owner.sum((1, 2), dtype=jnp.float32) - expected_komi(states)
    is_clear = jnp.abs(owned).sum((1, 2)) >= (1 - how.end_doubt) * point_count(states)
    return is_clear & (found.value * mover * jnp.sign(lead) > _SURE), lead, owner
