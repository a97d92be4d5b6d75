"""Learning from game records: the move that was played, and how the game ended."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgo.training import records
from jaxgo.training.network_trainer import NetworkRecipe, NetworkTrainer
from jaxgo.training.recipe import setting
from jaxgo.training.trainer import TrainState

_VALIDATION_BATCH = 64


@dataclasses.dataclass(frozen=True)
class Records:
    """The `[records]` section."""

    files: tuple[str, ...] = ()
    validation_share: float = setting(0.02, 0.001, 0.9)
    validation_positions: int = setting(4096, 1)


@dataclasses.dataclass(frozen=True)
class SupervisedRecipe(NetworkRecipe):
    records: Records = dataclasses.field(default_factory=Records)


class Split(NamedTuple):
    training: records.Games
    validation: records.Games


class Supervised(NetworkTrainer):
    Recipe = SupervisedRecipe
    recipe: SupervisedRecipe

    def __init__(self, recipe: SupervisedRecipe) -> None:
        super().__init__(recipe)
        if not recipe.records.files:
            raise ValueError("name the games to learn from, as with --set records.files=games.zip")

    def load_data(self) -> Split:
        settings, (rows, cols) = self.recipe.records, self.rules.size
        games = records.read(settings.files, self.rules.size)
        parts: tuple[list[Any], list[Any]] = ([], [])
        for game in games:
            parts[records.is_held_out(game, settings.validation_share)].append(game)
        if not all(parts):
            raise ValueError(
                f"found {len(games)} even {rows}x{cols} games with a result: too few to hold out "
                f"a share of {settings.validation_share} (records.validation_share)"
            )
        return Split(*(records.stack(part, self.rules) for part in parts))

    def init(self, key: Array, params: Any) -> TrainState:
        return self.first_state(key, params, None)

    def step(self, key: Array, state: TrainState, data: Any) -> tuple[TrainState, dict[str, Array]]:
        return self.learn(key, state, functools.partial(records.draw, data.training, self.rules))

    def evaluate(self, key: Array, params: Any, data: Any) -> dict[str, float]:
        measured = self._validate(params, data.validation)
        held_out = {f"validation_{name}": float(value) for name, value in measured.items()}
        return held_out | super().evaluate(key, params, data)

    @functools.partial(jax.jit, static_argnums=0)
    def _validate(self, params: Any, games: records.Games) -> dict[str, Array]:
        def measure(key: Array) -> dict[str, Array]:
            examples = records.draw(games, self.rules, key, _VALIDATION_BATCH)
            return self.loss(params, examples, jnp.zeros(_VALIDATION_BATCH, jnp.int32))[1]

        batches = -(-self.recipe.records.validation_positions // _VALIDATION_BATCH)
        return jax.tree.map(
            jnp.mean, lax.map(measure, jax.random.split(jax.random.key(0), batches))
        )
