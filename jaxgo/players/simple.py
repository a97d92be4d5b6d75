"""The kinds of player that need neither a search nor a network."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo.go.rules import Rules
from jaxgo.go.state import State
from jaxgo.players import programs
from jaxgo.players.base import Player, Ranking
from jaxgo.players.spec import kind
from jaxgo.players.view import view_of

kind("gnugo")(programs.gnugo)


@kind("random")
class Random(Player):
    """A uniform choice among the legal points that are not its own eyes. With none, it passes."""

    def __init__(self, rules: Rules) -> None:
        pass

    def rank(self, key: Array, states: State) -> Ranking:
        return _shuffle(key, states)


@jax.jit
def _shuffle(key: Array, states: State) -> Ranking:
    games = len(states.end)
    scores = jax.random.uniform(key, (games, states.rules.num_moves), jnp.float32)
    points = jnp.where(view_of(states).sensible, scores[:, :-1], -2)
    return Ranking(
        jnp.pad(points, [(0, 0), (0, 1)], constant_values=-1), jnp.full(games, jnp.nan, jnp.float32)
    )
