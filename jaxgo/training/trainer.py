"""What a training method gives the loop."""

import abc
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from jaxgo.training import divergence
from jaxgo.training.recipe import Recipe

DEVICES = "devices"  # the mesh's one axis


class TrainState(NamedTuple):
    """All that a run needs to go on. A checkpoint is this, whole."""

    iteration: Array
    params: Any
    shared: Any  # the same on every device, such as the optimiser's state
    sharded: Any  # split over the devices along the first axis, such as games and buffers


class Trainer(abc.ABC):
    """A method of training. Its constructor takes its recipe, checks it, and does no work."""

    Recipe: type[Recipe]
    large_weights = divergence.LARGE  # a root mean square beyond which weights are suspect

    def __init__(self, recipe: Any) -> None:
        self.recipe = recipe

    def splits(self) -> dict[str, int]:
        """The settings that are shared out among the devices, and must divide evenly."""
        return {}

    def load_data(self) -> Any:
        """Arrays that every step reads and none changes. Each device gets a copy."""
        return None

    def caveats(self) -> list[str]:
        """What the user should know about the data. Asked after `load_data`."""
        return []

    def first_params(self) -> Any:
        """Weights to start from, or None for random ones."""
        return None

    def blind_losses(self) -> dict[str, float]:
        """What guessing would score, for those metrics that have no upper bound."""
        return {}

    def game_keys(self) -> np.ndarray:
        """The records that it learns from, as `provenance` knows them. Asked after `load_data`."""
        return np.zeros(0, np.uint32)

    @abc.abstractmethod
    def init(self, key: Array, params: Any) -> TrainState:
        """The first state, for all devices together. Pure."""

    @abc.abstractmethod
    def step(self, key: Array, state: TrainState, data: Any) -> tuple[TrainState, dict[str, Array]]:
        """One iteration on one device's shard, under `shard_map` over `DEVICES`. Pure.

        The key differs by device. The loop counts the iteration and averages the metrics.
        """

    @abc.abstractmethod
    def evaluate(self, key: Array, params: Any, data: Any) -> dict[str, float]:
        """Measure the weights, on one device."""

    @abc.abstractmethod
    def export(self, params: Any, folder: Path, description: str) -> None:
        """Write the weights, and anything else that a user would want, into the run's folder."""


class StreamingTrainer(Trainer):
    """A method whose data does not fit on a device. `load_data` then serves `evaluate` alone."""

    @abc.abstractmethod
    def chunk(self, iteration: int) -> Any:
        """The `data` of one step: NumPy arrays, shared out among the devices along the first axis.

        It must follow from the recipe and the iteration, or a resumed run would differ.
        """
