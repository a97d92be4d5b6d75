"""The one trainer. A method composes it of a model, a source of batches, a loss and an optimiser.

An iteration, on each device:

    source.collect  ->  (draw a batch, take its gradient, update) x updates  ->  source.finish
"""

import abc
import dataclasses
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jaxtyping import Float

DEVICES = "devices"  # the mesh's one axis

Metrics = dict[str, Any]  # arrays, and `Mean`s
# (key, the update's number, params) -> this device's share of a batch
Draw = Callable[[Array, Array, Any], Any]
# (key, params, batch, step) -> the weights' gradient; the params with new batch statistics; metrics
Gradient = Callable[[Array, Any, Any, Array], tuple[Any, Any, Metrics]]
_RESERVED = {
    "iteration",
    "seconds",
    "evaluations",
    "flops",
    "elo",
    "gradient_norm",
    "learning_rate",
    "finite",
    "exploded",
    "large",
}


class Mean(NamedTuple):
    """A metric of only some positions: `total / weight`. With no weight, a run leaves it out."""

    total: Float[Array, ""]
    weight: Float[Array, ""]

    def __float__(self) -> float:
        return float(self.total / self.weight)


class Given(NamedTuple):
    """What a caller brings to a run, beside its recipe."""

    network: Any = None
    loss: Callable[[Any, Any], Array] | None = None
    starts: Any = None
    optimiser: Any = None
    objective: Any = None
    actor: Any = None
    memory: Any = None
    callback: Any = None
    name: str | None = None


class TrainState(NamedTuple):
    """All that a run needs to go on. A checkpoint is this, whole."""

    iteration: Array
    params: Any
    opt_state: optax.OptState
    shared: Any  # the source's, and the same on every device, such as a target network
    sharded: Any  # the source's, and split along the first axis, such as games and buffers
    average: Any = None  # the params, with a moving average of the weights, if the run keeps one

    @property
    def playing(self) -> Any:
        """The params that play, are rated, and are written as the run's weights."""
        return self.params if self.average is None else self.average


class Optimiser(NamedTuple):
    """Optax's transformation, and the schedule of its rate for the metrics, if that is known."""

    rule: optax.GradientTransformation
    rate: optax.Schedule | None = None

    def rate_at(self, state: optax.OptState) -> Array | None:
        """By the optimiser's own count, which stands still while updates are dropped."""
        if self.rate is not None:
            return jnp.asarray(self.rate(optax.tree.get_all_with_path(state, "count")[0][1]))
        injected = (x for _, x in optax.tree.get_all_with_path(state, "learning_rate"))
        return next((x for x in injected if isinstance(x, jax.Array) and not x.ndim), None)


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

    def module(self, params: Any) -> Any:
        """What a user wants of these params, as `load` would give it."""
        return params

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

    def memory(self, state: TrainState) -> Any:
        """The actor's, for all devices together."""
        return None

    def with_memory(self, state: TrainState, memory: Any) -> TrainState:
        raise ValueError("run.memory is for an actor, and this run has none")

    def records(self, state: TrainState) -> list[Any]:
        """Some of the latest games, from one device's state."""
        return []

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
        cost: Gives an iteration's "evaluations" and "flops", if they are known.
        credit: Who made its labels, for the weights' description.
        opponents: The params of those that it is rated against, which a resumed run needs again.
        replaced: The settings whose place something that was given has taken.
    """

    recipe: Any
    model: Model
    source: Source
    gradient: Gradient
    optimiser: Optimiser
    evaluate: Callable[[Array, Any, Any], dict[str, float]]
    blind_losses: Mapping[str, float] = dataclasses.field(default_factory=dict)
    illustrate: Callable[[Any, Path], None] = lambda params, folder: None
    cost: Callable[[], dict[str, float]] = dict
    given: Given = Given()  # noqa: RUF009
    credit: str = ""
    opponents: Any = None
    replaced: Collection[str] = ()

    @property
    def unused(self) -> set[str]:
        """The settings whose place something else has taken, which the run does not record."""
        table = self.recipe.table()
        unused = {*self.replaced, *(["game.size"] if table.get("game.sizes") else [])}
        if not self.model.follows_recipe:
            unused |= {name for name in table if name.startswith("network.")}
        return unused - {"network.dtype", "network.start_from"}

    def init(self, key: Array, params: Any, data: Any) -> TrainState:
        source_key, model_key = jax.random.split(key)
        params = self.model.init(model_key) if params is None else params
        opt_state = self.optimiser.rule.init(self.model.weights(params))
        average = params if self._decay else None
        parts = self.source.init(source_key, params, data)
        return TrainState(jnp.int32(0), params, opt_state, *parts, average)

    def step(self, key: Array, state: TrainState, data: Any) -> tuple[TrainState, Metrics]:
        """One iteration on one device's shard, under `shard_map` over `DEVICES`."""
        collect_key, learn_key = jax.random.split(key)
        state, draw, collected, is_ready = self.source.collect(collect_key, state, data)
        before, updates = (
            (state.params, state.opt_state, state.average),
            self.recipe.learning.updates,
        )

        def update(carry: Any, turn: tuple[Array, Array]) -> tuple[Any, Any]:
            (params, *rest), (draw_key, loss_key) = carry, jax.random.split(turn[0])
            batch, step = draw(draw_key, turn[1], params), state.iteration * updates + turn[1]
            gradient, params, metrics = self.gradient(loss_key, params, batch, step)
            gradient = lax.pmean(gradient, DEVICES)
            after = self._descend(gradient, metrics["loss"], params, *rest)
            return after, (metrics, optax.tree.norm(gradient))

        turns = jax.random.split(learn_key, updates), jnp.arange(updates, dtype=jnp.int32)
        after, (measured, norms) = lax.scan(update, before, turns)
        if is_ready is not None:
            after = lax.cond(is_ready, lambda new, _: new, lambda _, old: old, after, before)
        state = state._replace(params=after[0], opt_state=after[1], average=after[2])
        state, learned = self.source.finish(state, measured)
        if taken := learned.keys() & {*_RESERVED, *collected}:
            raise ValueError(f"the run has a metric {min(taken)!r} of its own: choose another name")
        norm: Any = norms.mean()
        if isinstance(loss := learned["loss"], Mean):
            norm = Mean(norm * loss.weight, loss.weight)
        metrics = {**learned, **collected, "gradient_norm": norm}
        if (rate := self.optimiser.rate_at(before[1])) is not None:
            metrics["learning_rate"] = rate * (1 if is_ready is None else is_ready)
        return state, metrics

    @property
    def _decay(self) -> float:
        return getattr(self.recipe.learning, "average", 0.0)

    def _descend(self, gradient: Any, loss: Any, params: Any, opt_state: Any, average: Any) -> Any:
        model, rule = self.model, optax.with_extra_args_support(self.optimiser.rule)
        # Some transformations, such as `reduce_on_plateau`, ask for the loss.
        value = lax.pmean(loss.total if isinstance(loss, Mean) else loss, DEVICES)
        changes, opt_state = rule.update(gradient, opt_state, model.weights(params), value=value)
        weights = optax.apply_updates(model.weights(params), changes)
        params = model.with_weights(params, weights)
        if average is not None:
            mean = optax.incremental_update(weights, model.weights(average), 1 - self._decay)
            average = model.with_weights(params, mean)
        return params, opt_state, average


def gradient_of(loss: Callable[[Any, Any], tuple[Array, Metrics]]) -> Gradient:
    """For a model with only weights, from `loss(params, batch)` and its metrics."""

    def gradient(key: Array, params: Any, batch: Any, step: Array) -> tuple[Any, Any, Metrics]:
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
