"""A ladder's network, which plays its rungs and names the dead stones.

Noise in the weights gives steady mistakes, as a lack of training does. Rungs that draw their moves
at a temperature halve the gaps between weak networks.
"""

import functools
import math
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxgo._compiling import quick_options
from jaxgo.arena.ladders import Rung
from jaxgo.go.restarts import swap_if
from jaxgo.go.scoring import score
from jaxgo.go.state import State, is_over
from jaxgo.players import Player, Ranking
from jaxgo.search.model import Evaluate, dead_stones
from jaxgo.search.passing import ConservativePass

BATCH = 8  # games, which is the one shape that is compiled


class Rungs(Player):
    """All the rungs, which share one program. As a player it is the top one."""

    def __init__(self, network: str) -> None:
        from jaxgo import nets

        evaluate, params = nets.evaluator(nets.load(network))
        self._consult = jax.jit(
            functools.partial(_consult, evaluate), compiler_options=quick_options()
        )
        self._params = functools.cache(functools.partial(noisy, params))

    def rank(self, key: Array, states: State) -> Ranking:
        logits, leads = self._consult(self._params(0.0), key, states)
        return Ranking(logits, leads * np.nan)

    def scores(self, rung: Rung, random: np.random.Generator, states: State) -> np.ndarray:
        """For each move of each game. A random move is never a needless pass."""
        points = random.random((len(states.end), states.rules.pass_move))
        chance = np.pad(points, ((0, 0), (0, 1)), constant_values=-1)
        if (is_random := random.random((len(points), 1)) < rung.random).all():
            return chance
        key = jax.random.key(random.integers(2**31))
        return np.where(is_random, chance, self._consult(self._params(rung.noise), key, states)[0])

    def count(self, states: State) -> np.ndarray:
        """Black's lead in each finished game."""
        return np.asarray(self._consult(self._params(0.0), jax.random.key(0), states)[1])


rungs_of = functools.cache(Rungs)


def noisy(params: Any, share: float) -> Any:
    """With this share of noise in each kernel wider than a point, at the same variance."""
    random = np.random.RandomState(0)  # NumPy promises that only this one's numbers never change.

    def mixed(array: Array) -> Array:
        if array.ndim != 4 or array.shape[0] == 1:
            return array
        kernel = np.asarray(array)
        noise = kernel.std() * random.standard_normal(kernel.shape)
        return jax.device_put((math.sqrt(1 - share**2) * kernel + share * noise).astype(np.float32))

    return jax.tree.map(mixed, params)


def _consult(evaluate: Evaluate, params: Any, key: Array, states: State) -> tuple[Array, Array]:
    # Shown the passes, a network would take every stone of a finished game to be alive.
    shown = jax.vmap(swap_if)(is_over(states), ConservativePass(evaluate).shown(states), states)
    found: Any = evaluate(params, key, shown)
    return found.logits, jax.vmap(score)(states, dead_stones(states, found.ownership))
