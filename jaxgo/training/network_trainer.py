"""What the methods that train the residual network have in common."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxgo import nets, symmetry
from jaxgo.go.rules import Ko, Rules
from jaxgo.nets.evaluation import evaluate_fn, network_with, params_of
from jaxgo.training import learning, strength
from jaxgo.training.learning import Examples, Learning
from jaxgo.training.recipe import Recipe, setting
from jaxgo.training.trainer import Trainer, TrainState


@dataclasses.dataclass(frozen=True)
class Game:
    """The `[game]` section. Training counts by area."""

    size: tuple[int, ...] = (9,)
    komi: float = 7.5
    ko: Ko = "positional"
    suicide: bool = False
    max_moves: int = setting(0, 0)

    @property
    def rules(self) -> Rules:
        size: Any = self.size[0] if len(self.size) == 1 else self.size
        return Rules(size, self.ko, self.suicide, max_moves=self.max_moves or None)


@dataclasses.dataclass(frozen=True)
class Net:
    """The `[network]` section."""

    blocks: int = 6
    channels: int = 32
    planes: Literal["go", "zero"] = "go"
    pooling: bool = True
    dtype: Literal["float32", "bfloat16"] = "float32"
    start_from: str = ""


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The `[evaluation]` section."""

    games: int = setting(200, 2)
    opponents: tuple[str, ...] = ("random",)


@dataclasses.dataclass(frozen=True)
class NetworkRecipe(Recipe):
    game: Game = dataclasses.field(default_factory=Game)
    network: Net = dataclasses.field(default_factory=Net)
    learning: Learning = dataclasses.field(default_factory=Learning)
    evaluation: Evaluation = dataclasses.field(default_factory=Evaluation)


class NetworkTrainer(Trainer):
    recipe: NetworkRecipe

    def __init__(self, recipe: NetworkRecipe) -> None:
        super().__init__(recipe)
        net, self.rules = recipe.network, recipe.game.rules
        self.architecture = nets.Architecture(
            self.rules.size, net.blocks, net.channels, net.planes, net.pooling
        )
        self.judge = evaluate_fn(self.architecture, recipe.learning.symmetries, net.dtype)
        self.optimiser = learning.optimiser(recipe.learning, recipe.iterations)
        self.opponents = {
            label: strength.opponent(name)
            for label, name in _labelled(recipe.evaluation.opponents).items()
        }

    def splits(self) -> dict[str, int]:
        return {"learning.batch": self.recipe.learning.batch}

    def first_params(self) -> Any:
        if not (source := self.recipe.network.start_from):
            return None
        network = nets.load(source)
        if dataclasses.replace(network.architecture, size=self.rules.size) != self.architecture:
            raise ValueError(f"{source} is an {network.architecture}, not an {self.architecture}")
        return params_of(network)

    def first_state(self, key: Array, params: Any, sharded: Any) -> TrainState:
        if params is None:
            params = params_of(nets.Network(self.architecture, rngs=nnx.Rngs(key)))
        return TrainState(jnp.int32(0), params, self.optimiser.init(params), sharded)

    def learn(
        self, key: Array, state: TrainState, draw: Callable[[Array, int], Examples]
    ) -> tuple[TrainState, dict[str, Array]]:
        """An iteration's updates, on this device's share of batches from `draw(key, size)`."""

        def objective(key: Array, _: None, params: Any) -> tuple[Array, dict[str, Array]]:
            draw_key, turn_key = jax.random.split(key)
            return self.loss(params, draw(draw_key, self.share), self.turns(turn_key))

        return self.descend(key, state, objective)

    def learn_from(
        self, key: Array, state: TrainState, batches: Any
    ) -> tuple[TrainState, dict[str, Array]]:
        """An iteration's updates, on arrays `[updates, share, ...]`."""

        def objective(key: Array, batch: Any, params: Any) -> tuple[Array, dict[str, Array]]:
            return self.loss(params, batch, self.turns(key))

        return self.descend(key, state, objective, batches)

    def descend(
        self, key: Array, state: TrainState, objective: Callable[..., Any], batches: Any = None
    ) -> tuple[TrainState, dict[str, Array]]:
        params, moments, metrics = learning.descend(
            state.params,
            state.shared,
            self.optimiser,
            lambda turn, params: objective(*turn, params),
            (jax.random.split(key, self.recipe.learning.updates), batches),
        )
        return state._replace(params=params, shared=moments), metrics

    @property
    def share(self) -> int:
        """This device's part of a batch."""
        return self.recipe.learning.batch // jax.device_count()

    def turns(self, key: Array) -> Array:
        """A symmetry for each position of a share."""
        count = symmetry.count(self.rules) if self.recipe.learning.symmetries else 1
        return jax.random.randint(key, (self.share,), 0, count)

    def loss(self, params: Any, examples: Examples, turns: Array) -> tuple[Array, dict[str, Array]]:
        recipe = self.recipe
        return learning.loss(
            params, examples, turns, self.architecture, recipe.learning, recipe.network.dtype
        )

    @functools.cached_property
    def player(self) -> strength.Mover:
        return strength.raw_policy(self.judge)

    def evaluate(self, key: Array, params: Any, data: Any) -> dict[str, float]:
        metrics, komi, games = {}, self.recipe.game.komi, self.recipe.evaluation.games
        for name, (mover, its_params) in self.opponents.items():
            points = strength.duel(
                self.player, mover, self.rules, games, key, komi, params, its_params
            )
            metrics[f"win_rate_vs_{name}"] = float(points) / games
            metrics[f"elo_vs_{name}"] = strength.elo(float(points), games)
        return metrics

    def export(self, params: Any, folder: Path, description: str) -> None:
        nets.save(
            network_with(self.architecture, params), folder / "weights.safetensors", description
        )
        strength.write_sample_game(
            folder / "sample.sgf", self.player, params, self.rules, self.recipe.game.komi
        )


def _labelled(opponents: tuple[str, ...]) -> dict[str, str]:
    """By their short names, unless two share one, as the weights files of two runs do."""
    stems = [Path(name).stem for name in opponents]
    pairs = zip(stems, opponents, strict=True)
    return {stem if stems.count(stem) == 1 else name: name for stem, name in pairs}
