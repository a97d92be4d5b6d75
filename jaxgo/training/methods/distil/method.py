"""The recipe, the source of batches, and the trainer."""

import math
import os
from pathlib import Path
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array, lax
from pydantic import Field

from jaxgo import nets
from jaxgo._files import local_copy
from jaxgo.features.katago import LADDER_LIMIT
from jaxgo.go.coordinates import parse_size
from jaxgo.go.setup import new_game
from jaxgo.nets import protocol
from jaxgo.training import losses, optimiser, recipe
from jaxgo.training.data import collecting, provenance
from jaxgo.training.data.batch import Batch
from jaxgo.training.data.dataset import DataSet, rules_for
from jaxgo.training.methods.distil.labelling import Labeller, takes_flags
from jaxgo.training.methods.distil.labels import Labels, as_batch
from jaxgo.training.methods.distil.pool import Board, Pool
from jaxgo.training.methods.distil.starts import starts_for
from jaxgo.training.network import (
    NetworkModel,
    Residual,
    blind_loss,
    model_for,
    network_trainer,
    objective_for,
)
from jaxgo.training.recipe import Game, Section
from jaxgo.training.trainer import (
    Collected,
    Given,
    Metrics,
    Source,
    Trainer,
    TrainState,
    measured_in,
)

Size = tuple[int, int]

_HELD_OUT = 32  # one lane in this many
_VALIDATION_BATCHES = 16
_SOFT = 2.0  # the temperature at which unlikely moves count too
_LEAD_DELTA = 4.0  # points of error, beyond which the loss is linear


class Teacher(Section):
    """The `[teacher]` section."""

    network: str = ""
    dtype: Literal["float32", "float16", "bfloat16"] = "float32"


class Student(Residual):
    """The `[network]` section. With `start_from`, that file gives the shape."""

    kind: Literal["resnet", "katago"] = "katago"
    blocks: int = Field(default=4, ge=1, le=64)
    channels: int = Field(default=64, ge=2, le=1024)
    normalised: bool = True  # in a stored run that does not say


class Positions(Section):
    """The `[positions]` section. A round labels `games` x `moves` positions on each board."""

    boards: tuple[str, ...] = ("9",)
    games: tuple[int, ...] = (64,)
    moves: tuple[int, ...] = (96,)
    records: tuple[str, ...] = ()  # each a data set, or SGF, of one of the boards
    rounds: int = Field(default=1, ge=1)
    largest_komi: float = Field(default=150.0, ge=0)
    ladder_limit: int = Field(default=LADDER_LIMIT, ge=1)

    @property
    def sizes(self) -> list[Size]:
        return [parse_size(board) for board in self.boards]


class Learning(optimiser.Learning):
    """The `[learning]` section."""

    rate: float = Field(default=0.002, ge=0)
    final_rate: float = Field(default=0.00002, ge=0)
    warm_up: int = Field(default=200, ge=0)
    weight_decay: float = Field(default=0.05, ge=0)
    soft_policy_weight: float = Field(default=1.0, ge=0)
    value_weight: float = Field(default=2.0, ge=0)
    lead_weight: float = Field(default=0.02, ge=0)
    ownership_weight: float = Field(default=8.0, ge=0)

    steady: ClassVar[float] = 0.2

    def usual_warm_up(self, updates: int) -> int:
        return min(200, updates // 10 + 1)

    def objective(self, outputs: nets.Outputs, batch: Batch, step: Array) -> tuple[Array, Metrics]:
        """All but the lead's loss are divergences from the teacher."""
        parts = {
            "soft_policy": losses.policy(outputs, batch, temperature=_SOFT, divergence=True),
            "value": losses.value(outputs, batch, divergence=True),
        }
        total = losses.policy(outputs, batch, divergence=True)
        hits = jnp.where(batch.legal, outputs.policy, -jnp.inf).argmax(1) == batch.policy.argmax(1)
        metrics = {"policy_loss": total, "policy_accuracy": hits.mean(dtype=jnp.float32)}
        if outputs.ownership is not None and self.ownership_weight:
            parts["ownership"] = losses.ownership(outputs, batch, divergence=True)
        lead = protocol.lead_of(outputs, batch.on_board.sum((1, 2)))
        if lead is not None and self.lead_weight:
            parts["lead"] = losses.score(outputs, batch, delta=_LEAD_DELTA)
            metrics["lead_error"] = jnp.abs(lead - batch.score).mean()
        total += sum(getattr(self, f"{name}_weight") * part for name, part in parts.items())
        return total, metrics | {f"{name}_loss": part for name, part in parts.items()}


class Recipe(recipe.Recipe):
    teacher: Teacher = Teacher()
    network: Student = Student()
    positions: Positions = Positions()
    learning: Learning = Learning()

    @property
    def game(self) -> Game:
        """The board in whose top left corner all the others fit."""
        return Game(size=tuple(map(max, zip(*self.positions.sizes, strict=True))))

    def derived(self) -> recipe.Table:
        return super().derived() | {"network.normalised": False}

    def check(self, is_new: bool) -> None:
        positions = self.positions
        if not self.teacher.network:
            raise ValueError("name the teacher, as with --set teacher.network=katago:b10")
        if not 0 < len(positions.sizes) == len(positions.games) == len(positions.moves):
            raise ValueError("positions.games and positions.moves need a number for each board")
        if min(positions.games) < 2 or min(positions.moves) < 1:
            raise ValueError("each board needs at least two games and one move")


class Labelled(Source):
    """The pool follows from the seed and the round, so a checkpoint holds none of it."""

    def __init__(self, recipe: Recipe, pupil: nnx.Module) -> None:
        self._recipe, self._pupil, self._round = recipe, pupil, -1
        self.splits = {"learning.batch": recipe.learning.batch}
        self.learning = recipe.learning
        self.pool: Pool | None = None

    def load(self) -> None:
        recipe, positions = self._recipe, self._recipe.positions
        teacher = nets.load(local_copy(recipe.teacher.network))
        graph, self._teacher = protocol.split(teacher)
        self.largest_komi = min(positions.largest_komi, getattr(teacher, "largest_komi", math.inf))
        self.learning = _without_missing_heads(recipe, teacher)
        self._records = _records(positions.records, positions.sizes)
        shared = graph, self._pupil, recipe.teacher.dtype, self.largest_komi, positions.ladder_limit
        self._boards = [
            Board(
                Labeller(rules_for(size), games, -(-games // _HELD_OUT), *shared),
                starts_for(rules_for(size), self._records.get(size)),
                moves,
            )
            for size, games, moves in zip(
                positions.sizes, positions.games, positions.moves, strict=True
            )
        ]

    def inputs(self) -> dict[str, Any]:
        records = [games.columns for games in self._records.values()]
        return {"teacher.network": self._teacher, "positions.records": records}

    def game_keys(self) -> np.ndarray:
        keys = [provenance.keys_of(each, each.part("training")) for each in self._records.values()]
        return np.concatenate([np.zeros(0, np.uint32), *keys])

    def chunk(self, iteration: int) -> Labels:  # type: ignore[override]
        recipe, learning = self._recipe, self._recipe.learning
        number = iteration * recipe.positions.rounds // recipe.iterations
        if self.pool is None or number != self._round:
            self.pool, self._round = None, number  # There may be no room for two.
            key = jax.random.fold_in(jax.random.key(recipe.seed), 3 + number)
            self.pool = Pool(key, self._teacher, self._boards)
        return self.pool.draw([recipe.seed, iteration], learning.updates * learning.batch)

    def collect(self, key: Array, state: TrainState, data: Labels) -> Collected:
        batches = _in_batches(data, self.learning.updates)
        return Collected(state, lambda key, n, _: as_batch(jax.tree.map(lambda x: x[n], batches)))


def trainer(recipe: Recipe, given: Given) -> Trainer:
    if given.network is None and (start := recipe.network.start_from):
        model = NetworkModel(recipe, nets.load(local_copy(start)))
    else:
        model = model_for(recipe, given, recipe.network.architecture(recipe.game.rules.size))
    pupil = model.network(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), model.params))
    if len(set(recipe.positions.sizes)) > 1 and not takes_flags(pupil):
        raise ValueError("only a student of the kind katago can learn several boards at once")
    source = Labelled(recipe, pupil)
    if not getattr(pupil, "knows_rules", False):
        model.komis = lambda: {"largest_komi": source.largest_komi}

    def objective(outputs: nets.Outputs, batch: Batch, step: Array) -> tuple[Array, Metrics]:
        return source.learning.objective(outputs, batch, step)  # as it is once loaded

    @jax.jit
    def validate(params: Any, labels: Labels) -> Metrics:
        def measure(part: Labels) -> Metrics:
            return model.validate(objective_for(given, objective), params, as_batch(part))

        return jax.tree.map(jnp.mean, lax.map(measure, _in_batches(labels, _VALIDATION_BATCHES)))

    def evaluate(key: Array, params: Any, data: None) -> dict[str, float]:
        assert source.pool is not None
        labels = source.pool.draw([0], _VALIDATION_BATCHES * recipe.learning.batch, held_out=True)
        means = measured_in(validate(params, labels))
        return {f"validation_{name}": mean for name, mean in means.items()}

    update = optimiser.optimiser(recipe.learning, recipe.iterations, stacked=True)
    credit = f"Its positions were model-labelled, by {Path(recipe.teacher.network).name}."
    more: Any = {"blind_losses": blind_loss(recipe), "optimiser": update, "credit": credit}
    return network_trainer(recipe, given, model, source, objective, evaluate=evaluate, **more)


def _in_batches(labels: Labels, count: int) -> Labels:
    return jax.tree.map(lambda x: x.reshape(count, -1, *x.shape[1:]), labels)


def _records(files: tuple[str, ...], sizes: list[Size]) -> dict[Size, DataSet]:
    found: dict[Size, DataSet] = {}
    for file in files:
        os.stat(path := local_copy(file))
        games = collecting.games_in([path], None, lambda *_: None)
        if games.columns.sizes is not None:
            raise ValueError(f"{file} holds games of mixed sizes: give a file for each size")
        if games.size not in sizes or games.size in found:
            is_twice = games.size in found
            fault = "as another file does" if is_twice else "which positions.boards lacks"
            raise ValueError("{} holds {}x{} games, {}".format(file, *games.size, fault))
        found[games.size] = games
    return found


def _without_missing_heads(recipe: Recipe, teacher: nnx.Module) -> Learning:
    if takes_flags(teacher):  # It has every head, and tracing it takes seconds.
        return recipe.learning
    states = jax.tree.map(lambda x: x[None], new_game(recipe.game.rules))
    seen = jax.eval_shape(lambda: nets.predict(teacher, states))
    missing = [name for name in ("lead", "ownership") if getattr(seen, name) is None]
    return recipe.learning.model_copy(update={f"{name}_weight": 0.0 for name in missing})
