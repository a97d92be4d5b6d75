"""Teaching the residual network from game records: the move played, and how the game ended."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo.go.state import to_play
from jaxgo.playout import playouts
from jaxgo.training import positions
from jaxgo.training.dataset import NO_RESULT
from jaxgo.training.learning import OF_RESULT, Examples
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

    def export(self, params: Any, folder: Path, description: str) -> None:
        if self.recipe.learning.ownership_weight:
            # A few games of a large komi teach too little to go by.
            komis = np.abs(np.nan_to_num(self._games.columns.komi[: self._games.counts[0]]))
            self.largest_komi = float(np.quantile(komis, 0.95, method="higher"))
        super().export(params, folder, description)

    def caveats(self) -> list[str]:
        winners = self._games.columns.winner[: self._games.counts[0]]
        unknown = int((winners == NO_RESULT).sum())
        note = f"{unknown:,} of {len(winners):,} games lack a komi or a result, so teach no value"
        if doubted := self._games.doubted:
            note += (
                f". {doubted:,} of them have komi 0 in a data set of format 1, where that may "
                "mean unknown: rebuild it with `jaxgo dataset`"
            )
        return [note] if unknown else []

    def init(self, key: Array, params: Any) -> TrainState:
        return self.first_state(key, params, None)

    def step(self, key: Array, state: TrainState, data: Any) -> tuple[TrainState, dict[str, Array]]:
        playout_key, order_key, learn_key = jax.random.split(key, 3)
        batches = self.batches(order_key, examples_of(playout_key, data))
        return self.learn_from(learn_key, state, batches)

    def evaluate(self, key: Array, params: Any, data: Any) -> dict[str, float]:
        means, known = jax.device_get(self._validate(params, data))
        held_out = {
            f"validation_{name}": float(mean / known if name in OF_RESULT else mean)
            for name, mean in means.items()
            if known or name not in OF_RESULT
        }
        return held_out | super().evaluate(key, params, data)

    @functools.partial(jax.jit, static_argnums=0)
    def _validate(self, params: Any, draw: positions.Draw) -> tuple[dict[str, Array], Array]:
        """The mean of each metric, and the share of the positions whose result is known."""

        def measure(chosen: Array) -> tuple[dict[str, Array], Array]:
            batch = jax.tree.map(lambda x: x[chosen], examples)
            return self.loss(params, batch, jnp.zeros_like(chosen))[1], batch.has_result.mean()

        examples = positions.flattened(examples_of(jax.random.key(0), draw))
        shape = (-(-draw.numbers.size // _VALIDATION_BATCH), _VALIDATION_BATCH)
        measured = lax.map(measure, jnp.resize(jnp.arange(draw.numbers.size), shape))
        return jax.tree.map(jnp.mean, measured)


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
    has_result = jnp.broadcast_to(winner != NO_RESULT, mover.shape)
    return Examples(
        states=states,
        policy=jax.nn.one_hot(move, points + 1, dtype=jnp.float32),
        reply=jax.nn.one_hot(reply, points + 1, dtype=jnp.float32),
        value=jnp.where(has_result, winner * mover, 0),
        score=(owner.sum((1, 2)) - games.komi)[:, None] * mover,
        ownership=owner[:, None] * mover[..., None, None],
        weight=jnp.ones_like(mover),
        has_result=has_result,
    )
