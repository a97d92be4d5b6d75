"""How often a policy predicts the moves of game records. Passes are left out, as by AlphaGo."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo import nets, symmetry
from jaxgo.go.evaluation import refuse_nan
from jaxgo.go.state import State, legal_moves, mixed_size
from jaxgo.nets.protocol import turn_policy
from jaxgo.players.network import kind_of
from jaxgo.playout import patterns
from jaxgo.search import Evaluate
from jaxgo.training.data import positions

_BATCH = 64


class Accuracy(NamedTuple):
    """The shares of the moves that were the policy's first choice, and among its first five."""

    top1: float
    top5: float
    positions: int


class Predictor(NamedTuple):
    """A policy, and the board that it learned on if its file tells."""

    evaluate: Evaluate
    params: Any
    size: tuple[int, int] | None


def predictor(source: str) -> Predictor:
    """A network or rollout weights, by path or by shipped name."""
    if source == patterns.SHIPPED or kind_of(source) == "rollout":
        return Predictor(_by_patterns, patterns.load(source), None)
    network = nets.load(source)
    if getattr(network.architecture, "head", "") == "value":
        raise ValueError(f"{source} is a value network, which predicts no moves")
    return Predictor(*nets.evaluator(network, symmetries=False), network.architecture.size)


def measure(
    evaluate: Evaluate, params: Any, draws: Iterable[positions.Draw], symmetries: bool = False
) -> Accuracy:
    """With `symmetries`, the policy is averaged over every turn of the board."""
    total = np.zeros(3, np.int64)
    for states, moves, count in _batches(draws):
        ranks = np.asarray(_ranks(evaluate, symmetries, params, states, moves))[:count]
        refuse_nan(ranks < 0, "the policy")
        total += [(ranks < 1).sum(), (ranks < 5).sum(), count]
    first, five, count = total.tolist()
    return Accuracy(first / max(count, 1), five / max(count, 1), count)


def _by_patterns(weights: patterns.Weights, key: Array, states: State) -> tuple[Array, Array]:
    return patterns.logits(weights, states), jnp.zeros_like(states.komi)


def _batches(draws: Iterable[positions.Draw]) -> Iterator[tuple[State, np.ndarray, int]]:
    """States and moves, with how many of them come before the padding."""
    for draw in draws:
        found = positions.flattened(jax.device_get(positions.replay(draw)))
        wanted = np.flatnonzero((found.move >= 0) & (found.move < found.states.rules.pass_move))
        for start in range(0, len(wanted), _BATCH):
            chosen = wanted[start : start + _BATCH]
            take = functools.partial(np.take, indices=np.resize(chosen, _BATCH), axis=0)
            yield jax.tree.map(take, found.states), take(found.move), len(chosen)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _ranks(evaluate: Evaluate, symmetries: bool, params: Any, states: State, moves: Array) -> Array:
    """Each move's place among the policy's choices, from 0; or -1 where it gave a NaN."""

    def policy(states: State) -> Array:
        logits = evaluate(params, jax.random.key(0), states)[0]
        logits = jnp.where(legal_moves(states), logits, -jnp.inf)
        # With every move ruled out, the softmax would make a NaN of its own.
        return jnp.where(logits == -jnp.inf, logits, jax.nn.log_softmax(logits))

    scores = (_averaged(policy, states) if symmetries else policy(states))[:, :-1]
    played = jnp.take_along_axis(scores, moves[:, None], 1)
    is_earlier = jnp.arange(scores.shape[1])[None] < moves[:, None]
    ahead = ((scores > played) | ((scores == played) & is_earlier)).sum(1)
    # A move that the policy rules out is a miss, however few the others are.
    ahead = jnp.where(jnp.isfinite(played[:, 0]), ahead, jnp.iinfo(jnp.int32).max)
    return jnp.where(jnp.isnan(played[:, 0]), -1, ahead)


def _averaged(policy: Callable[[State], Array], states: State) -> Array:
    def turned(turn: Array) -> Array:
        seen = jax.vmap(symmetry.transform_state, (0, None))(states, turn)
        back = jnp.broadcast_to(symmetry.inverse(turn), states.end.shape)
        return turn_policy(states.rules, policy(seen), back, mixed_size(seen))

    return jax.nn.logsumexp(lax.map(turned, jnp.arange(symmetry.count(states.rules))), 0)
