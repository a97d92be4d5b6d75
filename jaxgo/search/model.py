"""Go as mctx sees it: the root and recurrent functions."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax

from jaxgo.go.moves import play
from jaxgo.go.scoring import outcome
from jaxgo.go.state import State, is_over, legal_moves, to_play

# (params, key, a batch of states) -> (logits[batch, moves], value[batch]). The value runs from
# -1 to +1, for the player to move. The logits of illegal moves are ignored.
Evaluate = Callable[[Any, Array, State], tuple[Array, Array]]
AnyEvaluate = Callable[[Any, Array, State], tuple[Array, ...]]  # `Search` allows a third result

ILLEGAL_LOGIT = -1e9
LEAST_LEGAL_LOGIT = -1e4


def root_output(evaluate: Evaluate, params: Any, key: Array, states: State) -> mctx.RootFnOutput:
    """The root for mctx's policies. Give them `invalid_actions=~legal_moves(states)` too."""
    return judge_root(evaluate, params, key, states)[0]


def recurrent_fn(evaluate: Evaluate) -> mctx.RecurrentFn:
    """The recurrent function for mctx's policies.

    The move that ends a game is rewarded with its outcome for the mover, and nothing counts after
    it. Any other move has a discount of -1, because the next value is the opponent's.
    """

    def step(
        params: Any, key: Array, moves: Array, states: State
    ) -> tuple[mctx.RecurrentFnOutput, State]:
        return judge_step(evaluate, params, key, moves, states)[:2]

    return step


def judge_root(
    evaluate: AnyEvaluate, params: Any, key: Array, states: State
) -> tuple[mctx.RootFnOutput, Array | None]:
    """`root_output`, and the evaluator's third result if it has one."""
    logits, value, played = _judge(evaluate, params, key, states)
    result = _worth(evaluate)(states) * to_play(states).astype(jnp.float32)
    value = jnp.where(is_over(states), result, value)
    return mctx.RootFnOutput(prior_logits=logits, value=value, embedding=states), played


def judge_step(
    evaluate: AnyEvaluate, params: Any, key: Array, moves: Array, states: State
) -> tuple[mctx.RecurrentFnOutput, State, Array | None]:
    """A step of `recurrent_fn`, and the evaluator's third result if it has one."""
    after = jax.vmap(play)(states, moves)
    logits, value, played = _judge(evaluate, params, key, after)
    over = is_over(after)
    ends = over & ~is_over(states)
    # Most steps end no game, and need no count.
    result = lax.cond(ends.any(), _worth(evaluate), lambda games: games.komi * 0, after)
    output = mctx.RecurrentFnOutput(
        reward=jnp.where(ends, result * to_play(states).astype(jnp.float32), 0),
        discount=over.astype(jnp.float32) - 1,
        prior_logits=logits,
        value=jnp.where(over, 0, value),
    )
    return output, after, played


def mask_logits(logits: Array, legal: Array) -> Array:
    """Float32 logits with a maximum of 0, under which an illegal move has probability 0."""
    logits = jnp.where(legal, logits.astype(jnp.float32), -jnp.inf)
    # fmax also floors the NaN of a row whose legal logits are all -inf.
    logits = jnp.fmax(logits - logits.max(-1, keepdims=True), LEAST_LEGAL_LOGIT)
    return jnp.where(legal, logits, ILLEGAL_LOGIT)


def _worth(evaluate: AnyEvaluate) -> Callable[[State], Array]:
    """What finished games are worth to Black."""
    return getattr(evaluate, "at_end", jax.vmap(outcome))


def _judge(
    evaluate: AnyEvaluate, params: Any, key: Array, states: State
) -> tuple[Array, Array, Array | None]:
    if states.end.ndim != 1:
        raise ValueError(f"a search takes a batch of games, not shape {states.end.shape}")
    legal = legal_moves(states)
    logits, value, *played = evaluate(params, key, states)
    if (logits.shape, value.shape) != (legal.shape, legal.shape[:1]):
        raise ValueError(
            f"evaluate must return logits {legal.shape} and values {legal.shape[:1]}, "
            f"not {logits.shape} and {value.shape}"
        )
    first = played[0].astype(jnp.int8) if played else None
    return mask_logits(logits, legal), value.astype(jnp.float32), first
