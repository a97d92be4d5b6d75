"""The kinds of player that need neither a search nor a network."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo.go.rules import Rules
from jaxgo.go.state import State
from jaxgo.players import programs
from jaxgo.players.base import Player, Ranking
from jaxgo.players.spec import kind

kind("gnugo")(programs.gnugo)


@kind("random")
class Random(Player):
    """A uniform choice among the legal points. Like every player, it spares its own eyes."""

    def __init__(self, rules: Rules) -> None:
        pass

    def rank(self, key: Array, states: State) -> Ranking:
        return _shuffle(key, states)


@jax.jit
def _shuffle(key: Array, states: State) -> Ranking:
    games = len(states.end)
    scores = jax.random.uniform(key, (games, states.rules.num_moves), jnp.float32)
    return Ranking(scores.at[:, -1].set(-1), jnp.full(games, jnp.nan, jnp.float32))
