"""What the methods that learn from game records have in common: the stream of positions."""

import dataclasses
import os
import warnings
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxgo.go.rules import Rules
from jaxgo.sgf.errors import SgfError
from jaxgo.training import collecting, dataset, positions, provenance
from jaxgo.training.recipe import setting
from jaxgo.training.trainer import StreamingTrainer


@dataclasses.dataclass(frozen=True)
class Records:
    """The `[records]` section. `files` is one data set, or any SGF files, folders and archives."""

    files: tuple[str, ...] = ()
    per_game: int = setting(4, 1, 1024)
    validation_share: float = setting(collecting.SHARE, 0.001, 0.9)
    validation_positions: int = setting(4096, 1)

    def check(self) -> None:
        if not self.files:
            raise ValueError("name the games to learn from, as with --set records.files=games.zip")

    def open(self, size: tuple[int, int]) -> dataset.DataSet:
        """The data set. One that is made from SGF is held in memory."""
        for path in self.files:
            os.stat(path)
        games = collecting.games_in(self.files, size, _warn, validation=self.validation_share)
        if games.size != size:
            raise ValueError(
                "{} holds {}x{} games, and game.size is {}x{}".format(
                    *self.files, *games.size, *size
                )
            )
        for part in ("training", "validation"):
            if not games.part(part):
                raise ValueError(
                    f"of {sum(games.counts)} games, none falls in the {part} part: "
                    "give more games, or change the validation share"
                )
        return games


def _warn(reason: str, error: SgfError) -> None:
    if reason == "unreadable":
        warnings.warn(f"skipped {error}", stacklevel=2)


class RecordTrainer(StreamingTrainer):
    """Its recipe has `records`, `learning.batch` and `learning.updates`.

    `step` gets a `Draw` to pass through `positions.replay` and `batches`. `evaluate` gets a fixed
    `Draw` from the validation part.
    """

    rules: Rules

    def __init__(self, recipe: Any) -> None:
        super().__init__(recipe)
        recipe.records.check()

    def splits(self) -> dict[str, int]:
        return {"learning.batch": self.recipe.learning.batch}

    def load_data(self) -> positions.Draw:
        settings = self.recipe.records
        self._games = settings.open(self.rules.size)
        return self._sample("validation", [0], settings.validation_positions, 1)

    def game_keys(self) -> np.ndarray:
        return provenance.keys_of(self._games, self._games.part("training"))

    def chunk(self, iteration: int) -> positions.Draw:
        learning, seed = self.recipe.learning, [self.recipe.seed, iteration]
        return self._sample("training", seed, learning.batch * learning.updates, jax.device_count())

    def batches(self, key: Array, examples: Any) -> Any:
        """From arrays `[games, wanted, ...]`, this device's `[updates, batch, ...]`, shuffled."""
        learning, examples = self.recipe.learning, positions.flattened(examples)
        order = jax.random.permutation(key, len(jax.tree.leaves(examples)[0]))
        order = order[: learning.updates * learning.batch // jax.device_count()]
        return jax.tree.map(lambda x: x[order.reshape(learning.updates, -1)], examples)

    def _sample(self, part: str, seed: list[int], wanted: int, shares: int) -> positions.Draw:
        per_game = self.recipe.records.per_game
        count = -(-wanted // (shares * per_game)) * shares
        return positions.sample(self._games, self._games.part(part), seed, count, per_game)
