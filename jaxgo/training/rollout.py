"""Teaching AlphaGo's rollout policy the moves of game records."""

import dataclasses
import functools
import math
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxgo.playout import patterns
from jaxgo.training import learning, positions
from jaxgo.training.network_trainer import Game
from jaxgo.training.recipe import Recipe, setting
from jaxgo.training.records import Records, RecordTrainer
from jaxgo.training.trainer import TrainState


@dataclasses.dataclass(frozen=True)
class Tables:
    """The `[patterns]` section. A table has 2 ** bits weights."""

    shape_bits: int = setting(18, 1, 26)
    diamond_bits: int = setting(20, 1, 26)


@dataclasses.dataclass(frozen=True)
class Adagrad:
    """The `[learning]` section. A pattern learns slowly until it is played `damping` times."""

    batch: int = setting(1024, 1)
    updates: int = setting(64, 1)
    rate: float = setting(0.3, 0)
    final_rate: float = setting(0.1, 0)
    damping: float = setting(4.0, 0.001)


@dataclasses.dataclass(frozen=True)
class RolloutRecipe(Recipe):
    game: Game = dataclasses.field(default_factory=Game)
    records: Records = dataclasses.field(default_factory=Records)
    patterns: Tables = dataclasses.field(default_factory=Tables)
    learning: Adagrad = dataclasses.field(default_factory=Adagrad)


class Rollout(RecordTrainer):
    Recipe = RolloutRecipe
    recipe: RolloutRecipe
    large_weights = 3.0  # They are log odds, and soon pass 1 in a small table.

    def __init__(self, recipe: RolloutRecipe) -> None:
        super().__init__(recipe)
        self.rules, settings = recipe.game.rules, recipe.learning
        steps = recipe.iterations * settings.updates
        rate = optax.linear_schedule(settings.rate, settings.final_rate, steps)
        # Adam would move a pattern seen once as far as one seen in every batch.
        self.optimiser = optax.adagrad(rate, settings.damping / settings.batch**2, eps=0)

    def blind_losses(self) -> dict[str, float]:
        return {"loss": math.log(self.rules.num_moves)}

    def init(self, key: Array, params: Any) -> TrainState:
        weights = patterns.blank(**dataclasses.asdict(self.recipe.patterns))
        return TrainState(jnp.int32(0), weights, self.optimiser.init(weights), None)

    def step(self, key: Array, state: TrainState, data: Any) -> tuple[TrainState, dict[str, Array]]:
        batches = self.batches(key, positions.replay(data))
        weights, sums, metrics = learning.descend(
            state.params, state.shared, self.optimiser, _mean_loss, batches
        )
        return state._replace(params=weights, shared=sums), metrics

    def evaluate(self, key: Array, params: Any, data: Any) -> dict[str, float]:
        return {f"validation_{name}": float(x) for name, x in _validate(params, data).items()}

    def export(self, params: Any, folder: Path, description: str) -> None:
        patterns.save(params, folder / "weights.safetensors", description)


def _measure(batch: positions.Positions, weights: patterns.Weights) -> dict[str, Array]:
    """For each position. A move that no playout would make is a miss, with nothing to teach."""
    logits = patterns.logits(weights, batch.states)
    played = jnp.take_along_axis(logits, batch.move[:, None], 1)[:, 0]
    loss = jnp.where(jnp.isfinite(played), jax.nn.logsumexp(logits, 1) - played, 0)
    is_first = logits.argmax(1) == batch.move
    return {"loss": loss, "policy_accuracy": is_first.astype(jnp.float32)}


def _mean_loss(batch: positions.Positions, weights: patterns.Weights) -> tuple[Array, Any]:
    means = jax.tree.map(jnp.mean, _measure(batch, weights))
    return means["loss"], means


@jax.jit
def _validate(weights: patterns.Weights, draw: positions.Draw) -> dict[str, Array]:
    measure = functools.partial(_measure, weights=weights)
    return jax.tree.map(jnp.mean, lax.map(measure, positions.replay(draw)))
