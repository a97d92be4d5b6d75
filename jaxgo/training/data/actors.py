"""Actors: what chooses the moves of self-play. The recipe's search is one.

actor(evaluate, params, key, states, memory) -> (Choice, memory)
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Bool, Integer, Real
from pydantic import Field

from jaxgo import search
from jaxgo.go.evaluation import Evaluation
from jaxgo.go.state import State, board, legal_moves, point_count
from jaxgo.search import utility
from jaxgo.training.recipe import Section, build


class Choice(NamedTuple):
    """What an actor makes of a batch of games, for the players to move.

    Attributes:
        move: The move to play. An illegal one forfeits.
        policy: The chances to learn; all 0 for none.
        value: What the position is worth, from -1 to +1.
        learn: False keeps a position from being drawn, as for an opponent's turn.
    """

    move: Integer[ArrayLike, " batch"]
    policy: Real[ArrayLike, "batch moves"]
    value: Real[ArrayLike, " batch"]
    learn: Bool[ArrayLike, "*#batch"] = True


Actor = Callable[[search.Evaluate, Any, Array, State, Any], tuple[Choice, Any]]


class Searching(Section):
    """The settings of the recipe's search."""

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
    score_utility: float = Field(default=0.0, ge=0, le=0.9)


def search_actor(**settings: Any) -> Actor:
    """The built-in search as an actor, for another to call.

    Args:
        **settings: The keys of `[selfplay]` that choose moves, such as `simulations=8`. With a
            `cheap_share`, its memory counts the moves; otherwise it leaves the memory alone.
    """
    return functools.partial(by_search, build(Searching, settings))


def by_search(
    settings: Searching,
    evaluate: search.Evaluate,
    params: Any,
    key: Array,
    states: State,
    time: Any,
) -> tuple[Choice, Any]:
    """With playout cap randomisation (Wu, 2019), for which the memory is a clock."""
    think = functools.partial(_searched, settings, evaluate, params, key, states)
    if not settings.cheap_share:
        return think(True), time
    time = jnp.int32(0) if time is None else time
    is_full = gets_full_search(settings.cheap_share, time)
    return lax.cond(is_full, lambda: think(True), lambda: think(False)), time + 1


def gets_full_search(cheap_share: float, time: Array) -> Array:
    """Whether a move gets a full search. Devices agree, or each would wait for the slowest."""
    return jax.random.uniform(jax.random.key(time)) >= cheap_share


def _searched(
    how: Searching, evaluate: search.Evaluate, params: Any, key: Array, states: State, is_full: bool
) -> Choice:
    """A cheap search has no noise, and is not learned from."""
    simulations = how.simulations if is_full else how.cheap_simulations
    # The setting is the margin's share of the largest utility, and the scales are for that utility.
    rest = 1 - how.score_utility
    weight = how.score_utility / rest / (utility.LARGEST - 1)
    evaluate = evaluate if weight else _WithoutLead(evaluate)
    options: dict[str, Any]
    if how.search == "gumbel":
        options = {
            "noise": float(is_full),
            "considered": how.considered,
            "by_rounds": how.by_rounds,
        }
        options["qtransform"] = functools.partial(
            mctx.qtransform_completed_by_mix_value,
            value_scale=how.value_scale * rest,
            maxvisit_init=how.visit_offset,
            rescale_values=how.rescale_values,
        )
    else:
        options = {"noise": how.noise * is_full, "concentration": how.concentration}
        options["exploration"] = how.exploration / rest
        options["temperature"] = (states.move_number < how.temperature_moves).astype(jnp.float32)
    options["score_utility"] = weight
    found = getattr(search, how.search)(evaluate, params, key, states, simulations, **options)
    if weight and not utility.has_leads(found.search_tree):
        raise ValueError("score_utility needs a network with ownership, a score or a lead")
    values = found.search_tree.qvalues(jnp.zeros_like(found.action))
    value = jnp.take_along_axis(values, found.action[:, None], 1)[:, 0]
    spoilt = jnp.where(found.search_tree.extra_data.has_nan, jnp.nan, np.float32(0))
    weights = found.action_weights + spoilt[:, None]
    return Choice(found.action, weights, jnp.clip(value, -1, 1) + spoilt, is_full)


@dataclasses.dataclass(frozen=True)
class _WithoutLead:
    """Spares a search the leads that it would keep, and never read."""

    evaluate: search.Evaluate

    def __call__(self, params: Any, key: Array, states: State) -> Evaluation:
        return dataclasses.replace(Evaluation.of(self.evaluate(params, key, states)), lead=None)


def checked(actor: Actor) -> Actor:
    """The actor, with a choice of full arrays, or one line on what it should have returned."""

    def act(evaluate: Any, params: Any, key: Array, states: State, memory: Any) -> Any:
        result = actor(evaluate, params, key, states, memory)
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        if not (is_pair and isinstance(result[0], Choice)):
            found = _described(result)
            raise ValueError(f"the actor must return (training.Choice, memory), not {found}")
        choice: Any = result[0]
        after, one = result[1], states.end.shape
        if np.shape(choice.learn) == ():
            choice = choice._replace(learn=jnp.full(one, choice.learn))
        shapes = one, (*one, states.rules.num_moves), one, one
        for name, given, shape in zip(Choice._fields, choice, shapes, strict=True):
            if getattr(given, "shape", None) != shape:
                found = _described(given)
                raise ValueError(f"the actor's {name} must have shape {shape}, not {found}")
        if not jnp.issubdtype(choice.move.dtype, jnp.integer):
            raise ValueError(f"the actor's move must be an integer, not {choice.move.dtype}")
        after = as_arrays(after)
        if memory is not None:
            require_like(memory, after, "the actor must return memory like what it was given")
        types = jnp.int32, jnp.float32, jnp.float32, bool
        return Choice(*map(jnp.asarray, choice, types)), after

    return act


def as_arrays(memory: Any) -> Any:
    def convert(leaf: Any) -> Array:
        if not isinstance(leaf, jax.Array | np.ndarray | np.generic | int | float):
            raise TypeError(f"an actor's memory must be a pytree of arrays, not hold {leaf!r:.80}")
        # Plain numbers are weakly typed, which a loop's carry must not be.
        return leaf if isinstance(leaf, jax.Array) else jnp.asarray(leaf, jnp.result_type(leaf))

    return jax.tree.map(convert, memory)


def require_like(wanted: Any, memory: Any, demand: str) -> None:
    layouts: Any = jax.tree.structure(wanted), jax.tree.structure(memory)
    if layouts[0] != layouts[1]:
        raise ValueError(f"{demand}: {_described(wanted)}, not {_described(memory)}")
    for (place, old), new in zip(  # noqa: B905
        jax.tree.leaves_with_path(wanted), jax.tree.leaves(memory)
    ):
        if (old.shape, old.dtype) != (new.shape, new.dtype):
            name = f"memory{jax.tree_util.keystr(place)}"
            raise ValueError(f"{demand}: {name} as {_described(old)}, not {_described(new)}")


def _described(tree: Any) -> str:
    def of(leaf: Any) -> str:
        return f"{leaf.dtype}{list(leaf.shape)}" if hasattr(leaf, "shape") else repr(leaf)

    return " ".join(str(jax.tree.map(of, tree)).replace("'", "").split())[:200]


def from_nothing(actor: Actor) -> Actor:
    """For a memory that is None at first. A loop carries `(is_first, room for it)` instead."""

    def act(evaluate: Any, params: Any, key: Array, states: State, memory: Any) -> Any:
        (is_first, kept), call = memory, functools.partial(actor, evaluate, params, key, states)
        choice, kept = lax.cond(is_first, lambda _: call(None), call, kept)
        return choice, (is_first & False, kept)

    return act


def without_early_passes(actor: Actor, pass_after: int) -> Actor:
    """The actor, kept from passing before a move while it has a point to play.

    Short games end first, and White wins them on komi, so a new network would learn only to pass.
    Its evaluator rules such a pass out. If it passes even so, its policy's best point is played.
    """

    def act(evaluate: Any, params: Any, key: Array, states: State, memory: Any) -> Any:
        choice, memory = actor(_Patient(evaluate, pass_after), params, key, states, memory)
        points, policy = legal_moves(states)[:, :-1], jnp.asarray(choice.policy)
        is_early = _is_early(states, pass_after) & points.any(1)
        ties = 1e-6 * jax.random.uniform(jax.random.fold_in(key, 1), points.shape, jnp.float32)
        best = jnp.where(points, policy[:, :-1] + ties, -1).argmax(1).astype(jnp.int32)
        move = jnp.where(is_early & (choice.move == states.rules.pass_move), best, choice.move)
        passing = jnp.where(is_early, policy[:, -1], 0)
        policy = policy.at[:, -1].add(-passing) / jnp.maximum(1 - passing, 1e-6)[:, None]
        return choice._replace(move=move, policy=policy), memory

    return act if pass_after else actor


@dataclasses.dataclass(frozen=True)
class _Patient:
    evaluate: search.Evaluate
    pass_after: int

    def __call__(self, params: Any, key: Array, states: State) -> Evaluation:
        found = Evaluation.of(self.evaluate(params, key, states))
        logits = jnp.asarray(found.logits)
        passing = jnp.where(_is_early(states, self.pass_after), -jnp.inf, logits[:, -1])
        return dataclasses.replace(found, logits=logits.at[:, -1].set(passing))


def _is_early(states: State, pass_after: int) -> Array:
    # Set-up stones count as moves, or a late position could not be finished.
    moves = jnp.maximum(states.move_number, (board(states) != 0).sum((1, 2)))
    # Under mixed rules, a smaller board waits less.
    return moves < pass_after * point_count(states) // states.rules.pass_move
