"""Teaching the residual network from game records: the move played, and how the game ended."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgo.go.state import to_play
from jaxgo.playout import playouts
from jaxgo.training import positions
from jaxgo.training.dataset import NO_RESULT
from jaxgo.training.learning import Examples
from jaxgo.training.network_trainer import NetworkRecipe, NetworkTrainer
from jaxgo.training.records import Records, RecordTrainer
from jaxgo.training.trainer import TrainState

_FINAL_PLAYOUTS = 16
_VALIDATION_BATCH = 64


@dataclasses.dataclass(frozen=True)
class SupervisedRecipe(NetworkRecipe):
    records: Records = dataclasses.field(default_factory=Records)


class Supervised(RecordTrainer, NetworkTrainer):
    Recipe = SupervisedRecipe
    recipe: SupervisedRecipe

    def init(self, key: Array, params: Any) -> TrainState:
        return self.first_state(key, params, None)

    def step(self, key: Array, state: TrainState, data: Any) -> tuple[TrainState, dict[str, Array]]:
        playout_key, order_key, learn_key = jax.random.split(key, 3)
        batches = self.batches(order_key, examples_of(playout_key, data))
        return self.learn_from(learn_key, state, batches)

    def evaluate(self, key: Array, params: Any, data: Any) -> dict[str, float]:
        measured = self._validate(params, data)
        held_out = {f"validation_{name}": float(value) for name, value in measured.items()}
        return held_out | super().evaluate(key, params, data)

    @functools.partial(jax.jit, static_argnums=0)
    def _validate(self, params: Any, draw: positions.Draw) -> dict[str, Array]:
        def measure(chosen: Array) -> tuple[dict[str, Array], Array]:
            batch = jax.tree.map(lambda x: x[chosen], examples)
            return self.loss(params, batch, jnp.zeros_like(chosen))[1], batch.weight.mean()

        examples = positions.flattened(examples_of(jax.random.key(0), draw))
        shape = (-(-draw.numbers.size // _VALIDATION_BATCH), _VALIDATION_BATCH)
        parts, weights = lax.map(measure, jnp.resize(jnp.arange(draw.numbers.size), shape))
        return jax.tree.map(lambda x: x.sum() / jnp.maximum(weights.sum(), 1e-9), parts)


def examples_of(key: Array, draw: positions.Draw) -> Examples:
    """`[games, wanted]` examples. Ownership comes from playouts of each last position."""
    games, points = draw.games, draw.games.stones[0].size
    # Before the closing passes, because a finished game has no playouts.
    turns = lax.broadcasted_iota(jnp.int32, games.moves.shape, 1)
    last = jnp.where(games.moves != points, turns + 1, 0).max(1, keepdims=True)
    found = positions.replay(draw._replace(numbers=jnp.concatenate([last, draw.numbers], 1)))
    finals = jax.tree.map(lambda x: x[:, 0], found.states)
    states, move, reply = jax.tree.map(lambda x: x[:, 1:], found)
    keys = jax.random.split(key, len(last))
    owner = jax.vmap(functools.partial(playouts, games=_FINAL_PLAYOUTS))(keys, finals).ownership

    mover, winner = to_play(states).astype(jnp.float32), games.winner[:, None]
    return Examples(
        states=states,
        policy=jax.nn.one_hot(move, points + 1, dtype=jnp.float32),
        reply=jax.nn.one_hot(reply, points + 1, dtype=jnp.float32),
        value=winner * mover,
        score=(owner.sum((1, 2)) - games.komi)[:, None] * mover,
        ownership=owner[:, None] * mover[..., None, None],
        weight=(winner != NO_RESULT) * jnp.ones_like(mover),
    )
