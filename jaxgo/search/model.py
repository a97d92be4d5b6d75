"""Go as mctx sees it: the root and recurrent functions."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax

from jaxgo import kernels
from jaxgo.go.evaluation import Evaluation, has_nan
from jaxgo.go.moves import play
from jaxgo.go.rules import Rules
from jaxgo.go.scoring import outcome_of, score
from jaxgo.go.sharding import on_any_mesh
from jaxgo.go.state import State, board, grid_of, is_over, legal_moves, to_play

# (params, key, a batch of states) -> an `Evaluation`, or just (logits[batch, moves], value[batch]).
Evaluate = Callable[[Any, Array, State], Evaluation | tuple[Array, ...]]

ILLEGAL_LOGIT = -1e9
LEAST_LEGAL_LOGIT = -1e4

_LARGEST_VALUE = 1e3  # Much more would outweigh an illegal move's logit.
_DEAD = -0.2  # a stone's ownership; a head that never learned stays above it


@on_any_mesh
def root_output(evaluate: Evaluate, params: Any, key: Array, states: State) -> mctx.RootFnOutput:
    """The root for mctx's policies. Give them `invalid_actions=~legal_moves(states)` too."""
    found = judged(evaluate, params, key, states)
    return mctx.RootFnOutput(prior_logits=found.logits, value=found.value, embedding=states)


def recurrent_fn(evaluate: Evaluate) -> mctx.RecurrentFn:
    """The recurrent function for mctx's policies.

    The move that ends a game is rewarded with its outcome for the mover, and nothing counts after
    it. Any other move has a discount of -1, because the next value is the opponent's.
    """

    @on_any_mesh
    def step(
        params: Any, key: Array, moves: Array, states: State
    ) -> tuple[mctx.RecurrentFnOutput, State]:
        output, after, said = evaluate_step(evaluate, params, key, moves, states)
        # mctx's trees have no flag for an evaluator's NaN, so there it shows in the values.
        return output.replace(value=jnp.where(jnp.isnan(said.value), jnp.nan, output.value)), after

    return step


def calls_evaluator(
    evaluate: Evaluate, params: Any, key: Array, states: State, *_: Any, **__: Any
) -> Any:
    """For `compiled_once`, of a function that takes these arguments."""
    return [(evaluate, params, key, states)]


def judged(evaluate: Evaluate, params: Any, key: Array, states: State) -> Evaluation:
    """What a search knows of positions: the evaluator's opinion, or a finished game's count."""
    return tamed(with_endings(evaluate, states, asked(evaluate, params, key, states)), states)


def asked(evaluate: Evaluate, params: Any, key: Array, states: State) -> Evaluation:
    """The evaluator's own results, with their shapes checked."""
    if states.end.ndim != 1:
        raise ValueError(f"a search takes a batch of games, not shape {states.end.shape}")
    found, one = Evaluation.of(evaluate(params, key, states)), states.end.shape
    moves = (*one, states.rules.num_moves)
    if (found.logits.shape, found.value.shape) != (moves, one):
        raise ValueError(
            f"evaluate must return logits {moves} and values {one}, "
            f"not {found.logits.shape} and {found.value.shape}"
        )
    for name, shape in (("lead", one), ("ownership", (*one, *states.rules.size))):
        if (given := getattr(found, name)) is not None and given.shape != shape:
            raise ValueError(f"evaluate must return {name} of shape {shape}, not {given.shape}")
    value, lead = jax.tree.map(lambda x: x.astype(jnp.float32), (found.value, found.lead))
    return dataclasses.replace(found, value=value, lead=lead)


def with_endings(evaluate: Evaluate, states: State, found: Evaluation) -> Evaluation:
    """Finished games get their true values and leads."""
    over, count = is_over(states), functools.partial(_ending, evaluate)
    ended = states, found if judges_endings(evaluate, states.rules) else None
    is_cheap = ended[1] is None and states.rules.tax == "none"
    if is_cheap and kernels.fit(grid_of(states).words, states):
        result, lead = count(*ended)  # sooner done than asked about
    else:
        # Most steps end no game, and need no count.
        result, lead = lax.cond(over.any(), count, lambda games, _: (games.komi * 0,) * 2, *ended)
    return dataclasses.replace(
        found,
        value=jnp.where(over, result * _mover(states), found.value),
        lead=None if found.lead is None else jnp.where(over, lead * _mover(states), found.lead),
    )


def tamed(found: Evaluation, states: State) -> Evaluation:
    """Finite results, with illegal moves masked. The value is NaN where the evaluator gave one."""
    return Evaluation(
        mask_logits(found.logits, legal_moves(states)),
        jnp.where(has_nan(found, states), jnp.nan, _finite(found.value)),
        None if found.played is None else found.played.astype(jnp.int8),
        None if found.lead is None else _finite(found.lead, largest=1e5),
        found.ownership,
    )


def value_of(found: Evaluation) -> Array:
    """A `judged` position's, for a tree."""
    return jnp.nan_to_num(found.value)


def step_output(before: State, after: State, found: Evaluation) -> mctx.RecurrentFnOutput:
    """What mctx makes of moves that led to positions so `judged`."""
    over, value = is_over(after), value_of(found)
    return mctx.RecurrentFnOutput(
        reward=jnp.where(over & ~is_over(before), value * _mover(after) * _mover(before), 0),
        discount=over.astype(jnp.float32) - 1,
        prior_logits=found.logits,
        value=jnp.where(over, 0, value),
    )


def evaluate_step(
    evaluate: Evaluate, params: Any, key: Array, moves: Array, states: State
) -> tuple[mctx.RecurrentFnOutput, State, Evaluation]:
    """A step of `recurrent_fn`, and the positions as `judged`."""
    after = jax.vmap(play)(states, moves)
    found = judged(evaluate, params, key, after)
    return step_output(states, after, found), after, found


def mask_logits(logits: Array, legal: Array) -> Array:
    """Float32 logits with a maximum of 0, under which an illegal move has probability 0."""
    logits = jnp.clip(jnp.nan_to_num(logits.astype(jnp.float32), nan=-jnp.inf), -1e30, 1e30)
    logits = jnp.where(legal, logits, -jnp.inf)
    logits = jnp.fmax(logits - logits.max(-1, keepdims=True), LEAST_LEGAL_LOGIT)
    return jnp.where(legal, logits, ILLEGAL_LOGIT)


def judges_endings(evaluate: Evaluate, rules: Rules) -> bool:
    """Whether what a finished game is worth may depend on the evaluator's opinion of it."""
    return rules.scoring == "territory" or hasattr(evaluate, "settle")


def dead_stones(states: State, ownership: Array) -> Array:
    """By an evaluator's ownership, which is the mover's."""
    return board(states).astype(jnp.float32) * _mover(states)[:, None, None] * ownership < _DEAD


def _ending(evaluate: Evaluate, states: State, found: Evaluation | None) -> tuple[Array, Array]:
    """What finished games are worth to Black, and Black's lead."""
    if found is None or found.ownership is None or not judges_endings(evaluate, states.rules):
        lead = jax.vmap(score)(states)
    elif settle := getattr(evaluate, "settle", None):
        return settle(states, dataclasses.replace(found, value=_finite(found.value)))
    else:
        # Capturing dead stones would cost points, so they come off as they would at the count.
        lead = jax.vmap(score)(states, dead_stones(states, found.ownership))
    at_end = getattr(evaluate, "at_end", None)
    return _finite(at_end(states)) if at_end else outcome_of(states, lead), lead


def _finite(values: Array, largest: float = _LARGEST_VALUE) -> Array:
    """One infinity or NaN in a tree would spread to the root, and let it choose any move at all."""
    values = jnp.nan_to_num(values.astype(jnp.float32), posinf=1, neginf=-1)
    return jnp.clip(values, -largest, largest)


def _mover(states: State) -> Array:
    return to_play(states).astype(jnp.float32)
