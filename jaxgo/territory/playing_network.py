"""What a network that plays makes of an ending. Boards up to 19x19 share one compilation."""

import functools
import hashlib
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgo import _tensors
from jaxgo._traces import cached_export, unoptimised_jit
from jaxgo.go.evaluation import refuse_nan
from jaxgo.go.framing import framed_moves, framed_points
from jaxgo.go.moves import give_turn, play
from jaxgo.go.rules import BLACK, WHITE, Rules
from jaxgo.go.setup import from_board
from jaxgo.go.state import State, board, legal_moves, to_play

_SIDE = 19


class Evaluated(NamedTuple):
    """A position as the network sees it. All is for Black, and on the game's own board."""

    state: State  # under mixed rules
    symmetry: int  # under which the network saw it
    mover: int
    stones: np.ndarray
    logits: np.ndarray  # minus infinity for an illegal move
    lead: float
    ownership: np.ndarray


class PlayingNetwork:
    """A network with an ownership head, by its name or file."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._evaluate = _evaluator(source, os.stat(_tensors.locate(source)).st_mtime_ns)

    def ownership(self, stones: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """The mean over the symmetries, with either side to move."""
        starts = [_even_game(stones, guess, mover) for mover in (BLACK, WHITE)]
        evaluations = [
            self._evaluated(start, stones.shape, symmetry)
            for start in starts
            for symmetry in range(8)
        ]
        return np.mean([now.ownership for now in evaluations], 0)

    def start(
        self, stones: np.ndarray, guess: np.ndarray, mover: int, symmetry: int = 0
    ) -> Evaluated:
        """A game from a position, under Japanese rules. `guess` is a rough ownership."""
        return self._evaluated(_even_game(stones, guess, mover), stones.shape, symmetry)

    def after(self, now: Evaluated, move: int) -> Evaluated:
        """A pass only hands over the turn: after a real one, a network takes the dead for alive."""
        size, frame = now.stones.shape, now.state.rules.size
        if move == now.stones.size:
            return self._evaluated(_handed_over(now.state, np.int8(-now.mover)), size, now.symmetry)
        state = _played(now.state, framed_moves(np.int32(move), size, frame))  # type: ignore[arg-type]
        return self._evaluated(state, size, now.symmetry)

    def _evaluated(self, state: State, size: tuple[int, ...], symmetry: int) -> Evaluated:
        mover, stones, logits, lead, owners = jax.device_get(
            self._evaluate(state, np.int32(symmetry))
        )
        own = np.s_[: size[0], : size[1]]
        logits = np.append(logits[:-1].reshape(stones.shape)[own], logits[-1])
        refuse_nan(np.isnan([*logits, lead, *owners[own].ravel()]), self._source)
        return Evaluated(state, symmetry, int(mover), stones[own], logits, float(lead), owners[own])


def _even_game(stones: np.ndarray, guess: np.ndarray, mover: int) -> State:
    """A network is careless once a game is decided, so komi makes this one close."""
    rules = Rules.named("japanese", max(_SIDE, *stones.shape), mixed=True)
    komi = np.round((guess - stones).sum(dtype=np.float32))
    size = np.array(stones.shape, np.int32)
    return _set_up(rules, framed_points(stones, rules.size), np.int8(mover), komi, size)


def _from_board(rules: Rules, stones: Array, mover: Array, komi: Array, size: Array) -> State:
    return from_board(rules, stones, mover, komi, size=size)


_set_up = jax.jit(cached_export(_from_board, f"{__name__}.set_up"))
_played, _handed_over = unoptimised_jit(play), unoptimised_jit(give_turn)


@functools.lru_cache(2)
def _evaluator(source: str, changed: int) -> Callable[[State, np.int32], Any]:
    def loaded() -> Any:
        from jaxgo import nets

        return nets.load(source)

    if path := _tensors.shipped().get(source):
        # With its trace at hand, neither the network nor Flax is loaded.
        name = f"{__name__} {hashlib.sha256(path.read_bytes()).hexdigest()}"
        return jax.jit(cached_export(lambda *given: _outputs(source, loaded(), *given), name))
    from jaxgo.nets.protocol import merge, split

    graph, params = split(loaded())
    evaluate = jax.jit(lambda params, *given: _outputs(source, merge(graph, params), *given))
    return functools.partial(evaluate, params)


def _outputs(name: str, network: Any, state: State, symmetry: Array) -> tuple[Array, ...]:
    from jaxgo.nets.evaluation import evaluate_network

    states, mover = jax.tree.map(lambda x: x[None], state), to_play(state)
    seen = evaluate_network(network, states, symmetry[None], jnp.float32)
    if seen.ownership is None or seen.lead is None:
        raise ValueError(f"{name} has no ownership head")
    logits = jnp.where(legal_moves(state), seen.logits[0], -jnp.inf)
    return mover, board(state), logits, mover * seen.lead[0], mover * seen.ownership[0]
