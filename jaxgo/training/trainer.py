"""The one trainer. A method composes it of a model, a source of batches, a loss and an optimiser.

An iteration, on each device:

    source.collect  ->  (draw a batch, take its gradient, update) x updates  ->  source.finish
"""

import abc
import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

DEVICES = "devices"  # the mesh's one axis

Metrics = dict[str, Any]  # arrays, and `Mean`s
# (key, the update's number, params) -> this device's share of a batch
Draw = Callable[[Array, Array, Any], Any]
# (key, params, batch) -> the weights' gradient; the params with new batch statistics; metrics
Gradient = Callable[[Array, Any, Any], tuple[Any, Any, Metrics]]


class Mean(NamedTuple):
    """A metric of only some positions, devices or updates. With none, a run leaves it out."""

    total: Array
    weight: Array


class Given(NamedTuple):
    """What a caller brings to a run, beside its recipe."""

    network: Any = None
    loss: Callable[[Any, Any], Array] | None = None
    starts: Any = None


class TrainState(NamedTuple):
    """All that a run needs to go on. A checkpoint is this, whole."""

    iteration: Array
    params: Any
    opt_state: optax.OptState
    shared: Any  # the source's, and the same on every device, such as a target network
    sharded: Any  # the source's, and split along the first axis, such as games and buffers


class Optimiser(NamedTuple):
    """Optax's transformation, and the schedule of its rate for the metrics."""

    rule: optax.GradientTransformation
    rate: optax.Schedule


class Model(abc.ABC):
    """What is trained. Its `params` are a pytree: the weights, and any batch statistics."""

    file = "weights.safetensors"
    follows_recipe = True  # whether the `[network]` section gives its shape
    large_weights = 1.0  # a root mean square beyond which weights are suspect

    @abc.abstractmethod
    def init(self, key: Array) -> Any:
        """Params from scratch. Pure."""

    @abc.abstractmethod
    def save(self, params: Any, path: Path, description: str) -> None: ...

    @abc.abstractmethod
    def load(self, path: str) -> Any:
        """What a user wants of a saved file."""

    def first_params(self) -> Any:
        """Params to start from, in place of `init`'s."""
        return None

    def weights(self, params: Any) -> Any:
        """The part that the optimiser changes."""
        return params

    def with_weights(self, params: Any, weights: Any) -> Any:
        return weights


class Collected(NamedTuple):
    """An iteration's batches."""

    state: TrainState
    draw: Draw
    metrics: Mapping[str, Any] = {}
    is_ready: Array | None = None  # if false, the updates are measured and then dropped


class Source(abc.ABC):
    """Where batches come from. `init`, `collect` and `finish` are pure."""

    splits: Mapping[str, int] = {}  # the settings that must divide among the devices
    # For data that does not fit on a device: (iteration) -> NumPy arrays, which are split along
    # their first axis as that step's `data`. They must follow from the recipe, for resuming.
    chunk: Callable[[int], Any] | None = None

    def load(self) -> Any:
        """The `data` that steps and evaluations read, and none changes. Each device has a copy."""
        return None

    def caveats(self) -> list[str]:
        """What the user should know about the data. Asked after `load`."""
        return []

    def inputs(self) -> dict[str, Any]:
        """The arrays that `load` read from each setting's files. A resumed run needs the same."""
        return {}

    def game_keys(self) -> np.ndarray:
        """The records that it draws on, as `provenance` knows them. Asked after `load`."""
        return np.zeros(0, np.uint32)

    def init(self, key: Array, params: Any, data: Any) -> tuple[Any, Any]:
        """The first `shared` and `sharded`, for all devices together."""
        return None, None

    @abc.abstractmethod
    def collect(self, key: Array, state: TrainState, data: Any) -> Collected:
        """Play or read, on one device's shard."""

    def finish(self, state: TrainState, measured: Metrics) -> tuple[TrainState, Metrics]:
        """After the updates, each of which has a row in `measured`."""
        return state, jax.tree.map(jnp.mean, measured)


@dataclasses.dataclass(frozen=True, eq=False)
class Trainer:
    """A method of training, ready for the loop. Making one does no work.

    Attributes:
        evaluate: (key, params, data) -> metrics, on one device.
        blind_losses: What guessing would score, for those metrics that have no upper bound.
        illustrate: (params, folder) writes what else a user would want beside the weights.
        credit: Who made its labels, for the weights' description.
        opponents: The params of those that it is rated against, which a resumed run needs again.
    """

    recipe: Any
    model: Model
    source: Source
    gradient: Gradient
    optimiser: Optimiser
    evaluate: Callable[[Array, Any, Any], dict[str, float]]
    blind_losses: Mapping[str, float] = dataclasses.field(default_factory=dict)
    illustrate: Callable[[Any, Path], None] = lambda params, folder: None
    given: Given = Given()  # noqa: RUF009
    credit: str = ""
    opponents: Any = None

    @property
    def unused(self) -> set[str]:
        """The settings whose place something else has taken, which the run does not record."""
        table = self.recipe.table()
        unused = {"game.size"} if table.get("game.sizes") else set()
        if not self.model.follows_recipe:
            unused |= {name for name in table if name.startswith("network.")}
        return unused - {"network.dtype", "network.start_from"}

    def init(self, key: Array, params: Any, data: Any) -> TrainState:
        source_key, model_key = jax.random.split(key)
        params = self.model.init(model_key) if params is None else params
        opt_state = self.optimiser.rule.init(self.model.weights(params))
        return TrainState(
            jnp.int32(0), params, opt_state, *self.source.init(source_key, params, data)
        )

    def step(self, key: Array, state: TrainState, data: Any) -> tuple[TrainState, Metrics]:
        """One iteration on one device's shard, under `shard_map` over `DEVICES`."""
        collect_key, learn_key = jax.random.split(key)
        state, draw, collected, is_ready = self.source.collect(collect_key, state, data)

        def update(carry: tuple[Any, Any], turn: tuple[Array, Array]) -> tuple[Any, Any]:
            (params, opt_state), (draw_key, loss_key) = carry, jax.random.split(turn[0])
            batch = draw(draw_key, turn[1], params)
            gradient, params, metrics = self.gradient(loss_key, params, batch)
            weights, gradient = self.model.weights(params), lax.pmean(gradient, DEVICES)
            changes, opt_state = self.optimiser.rule.update(gradient, opt_state, weights)
            params = self.model.with_weights(params, optax.apply_updates(weights, changes))
            return (params, opt_state), (metrics, optax.tree.norm(gradient))

        before, updates = (state.params, state.opt_state), self.recipe.learning.updates
        turns = jax.random.split(learn_key, updates), jnp.arange(updates, dtype=jnp.int32)
        after, (measured, norms) = lax.scan(update, before, turns)
        if is_ready is not None:
            after = jax.tree.map(lambda new, old: jnp.where(is_ready, new, old), after, before)
        state = state._replace(params=after[0], opt_state=after[1])
        state, learned = self.source.finish(state, measured)
        # The optimiser's own count, which stands still while updates are dropped.
        counts = optax.tree.get_all_with_path(before[1], "count")
        rate = self.optimiser.rate(counts[0][1]) * (1 if is_ready is None else is_ready)
        norm: Any = norms.mean()
        if isinstance(loss := learned.get("loss"), Mean):
            norm = Mean(norm * loss.weight, loss.weight)
        return state, {**learned, **collected, "gradient_norm": norm, "learning_rate": rate}


def gradient_of(loss: Callable[[Any, Any], tuple[Array, Metrics]]) -> Gradient:
    """For a model with only weights, from `loss(params, batch)` and its metrics."""

    def gradient(key: Array, params: Any, batch: Any) -> tuple[Any, Any, Metrics]:
        slopes, metrics = jax.grad(loss, has_aux=True)(params, batch)
        return slopes, params, metrics

    return gradient


def measured_in(metrics: Metrics) -> dict[str, float]:
    """As numbers on the host, less the means of nothing."""
    pairs = {k: x if isinstance(x, Mean) else (x, 1) for k, x in jax.device_get(metrics).items()}
    return {name: float(total / weight) for name, (total, weight) in pairs.items() if weight}


def share(total: int) -> int:
    """One device's part."""
    return total // jax.device_count()
