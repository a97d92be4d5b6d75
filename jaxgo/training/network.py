"""Any network as a trainer's model: the recipe's own, a stored one, or the caller's."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
from flax import nnx
from flax.traverse_util import flatten_dict, unflatten_dict
from jax import Array, lax
from pydantic import Field

from jaxgo import nets, symmetry
from jaxgo._files import local_copy
from jaxgo.go.evaluation import Evaluation
from jaxgo.go.orientation import orient_size
from jaxgo.go.setup import new_game
from jaxgo.go.state import State, mixed_size
from jaxgo.nets import protocol
from jaxgo.nets.evaluation import evaluate_network
from jaxgo.nets.resnet import Activation, Planes
from jaxgo.nets.weights import blank, load_alphago
from jaxgo.training.data.batch import Batch, transformed
from jaxgo.training.losses import Objective
from jaxgo.training.optimiser import optimiser
from jaxgo.training.recipe import SHAPE, Dtype, Section, Table
from jaxgo.training.run.divergence import root_mean_square
from jaxgo.training.trainer import DEVICES, Given, Mean, Metrics, Model, Source, Trainer


class Stored(Section):
    """The `[network]` section where a file fixes the architecture."""

    dtype: Dtype = "float32"
    start_from: str = ""


class Residual(Stored):
    """The `[network]` section for `nets.Network`, or for KataGo's class with nested blocks."""

    kind: Literal["resnet", "katago"] = "resnet"
    blocks: int = Field(default=6, ge=1)
    channels: int = Field(default=32, ge=1)
    planes: Planes = "go"
    pooling: bool = True
    isotropic: bool = False
    activation: Activation = "relu"
    normalised: bool = False

    def derived(self) -> Table:
        """Trained weights bring their shape."""
        found = None
        with contextlib.suppress(OSError, ValueError):  # A resumed run needs no such file.
            if self.start_from and self.kind == "resnet":
                found = nets.load(local_copy(self.start_from)).architecture
        shape = found if isinstance(found, nets.Architecture) else type(self)()
        return {f"network.{key}": getattr(shape, key) for key in SHAPE}

    def architecture(self, size: tuple[int, int]) -> Any:
        if self.kind == "katago":
            return nets.KataGoArchitecture.nested(self.blocks, self.channels, self.normalised)
        return nets.Architecture(size, **{key: getattr(self, key) for key in SHAPE})


class Stack(Stored):
    """The `[network]` section for `nets.AlphaGoNetwork`."""

    layers: int = 13
    filters: int = 192

    def architecture(self, size: tuple[int, int], head: Any) -> nets.AlphaGoArchitecture:
        return nets.AlphaGoArchitecture(size, self.layers, self.filters, head)


class NetworkModel(Model):
    """A network as functions of its `params`, which leave out its random keys.

    Attributes:
        komis: Gives what the weights' file should say of the komi that they learned.
    """

    follows_recipe = False
    komis: Callable[[], dict[str, float]] = dict

    def __init__(self, recipe: Any, network: nnx.Module) -> None:
        """The recipe has `game`, `network.dtype` and `learning`."""
        self.rules, self.dtype = recipe.game.rules, recipe.network.dtype
        self.symmetries = recipe.learning.symmetries and not _is_isotropic(network)
        self._steps = recipe.iterations * recipe.learning.updates
        network = nnx.merge(*protocol.split(network), copy=True)
        vars(network).pop("largest_komi", None)  # It is about to learn others.
        self._graphs = [protocol.split(network, training)[0] for training in (False, True)]
        self._keys, weights, rest = (
            flatten_dict(nnx.to_pure_dict(part))
            for part in nnx.state(network, nnx.RngState, nnx.Param, ...)
        )
        if not weights:
            raise ValueError(f"{type(network).__name__} has no nnx.Param to learn")
        self._statistics, self.params = tuple(rest), unflatten_dict(weights | rest)

    def init(self, key: Array) -> Any:
        return jax.tree.map(jnp.zeros_like, self.params)

    def first_params(self) -> Any:
        return self.params

    def weights(self, params: Any) -> Any:
        flat = flatten_dict(params)
        return unflatten_dict({at: x for at, x in flat.items() if at not in self._statistics})

    def with_weights(self, params: Any, weights: Any) -> Any:
        return unflatten_dict(flatten_dict(params) | flatten_dict(weights))

    def network(self, params: Any, key: Array | None = None, dtype: Any = None) -> Any:
        """The module, for judging; or with a key for its dropout, for training."""
        keys = dict(self._keys)
        for number, (at, old) in enumerate(keys.items() if key is not None else ()):
            if jnp.issubdtype(old.dtype, jax.dtypes.prng_key):
                keys[at] = jax.random.split(jax.random.fold_in(key, number), old.shape)  # type: ignore[arg-type]
        arrays = unflatten_dict(flatten_dict(params) | keys)
        return protocol.merge(self._graphs[key is not None], arrays, dtype or self.dtype)

    def forward(self, params: Any, states: State, symmetries: Array | None) -> nets.Outputs:
        network = self.network(params)
        planes = protocol.planes_of(network, states)
        return protocol.forward(network, planes, symmetries, self.dtype, mixed_size(states))

    def evaluate(self, params: Any, key: Array, states: State) -> Evaluation:
        """For a search."""
        symmetries = protocol.random_symmetries(key, states) if self.symmetries else None
        return evaluate_network(self.network(params), states, symmetries, self.dtype)

    def measure(
        self, objective: Objective, network: nnx.Module, batch: Batch, step: Array
    ) -> tuple[Array, Metrics]:
        """A batch's loss and metrics, with each position under its `symmetry`, if it has one."""
        if batch.planes is None:
            batch = batch._replace(planes=protocol.planes_of(network, batch.states))
        turns = (
            jnp.zeros(len(batch.planes), jnp.int32) if batch.symmetry is None else batch.symmetry
        )
        sizes = orient_size(mixed_size(batch.states), turns) if batch.states else None
        batch = transformed(batch, turns)
        total, metrics = objective(
            protocol.apply(network, batch.planes, self.dtype, sizes), batch, step
        )
        metrics = metrics | {"loss": total}
        if batch.weight is None:
            return total, metrics
        counts = batch.weight.any().astype(jnp.float32)  # An empty buffer gives blank positions.
        means = {k: x if isinstance(x, Mean) else Mean(x, counts) for k, x in metrics.items()}
        return total, jax.tree.map(lambda x: jnp.where(counts, x, 0), means)

    def validate(self, objective: Objective, params: Any, batch: Batch) -> Metrics:
        """With dropout off, no symmetry, and the objective as it is at the run's end."""
        return self.measure(objective, self.network(params), batch, jnp.int32(self._steps))[1]

    def gradient(
        self, objective: Objective, key: Array, params: Any, batch: Batch, step: Array
    ) -> tuple[Any, Any, Metrics]:
        """A `Gradient`, given an objective."""
        if batch.symmetry is None:
            count, size = symmetry.count(self.rules), len(jax.tree.leaves(batch)[0])
            turns = jax.random.randint(key, (size,), 0, count if self.symmetries else 1)
            batch = batch._replace(symmetry=turns.astype(jnp.int32))
        old = flatten_dict(params)

        def loss(weights: Any) -> tuple[Array, tuple[Metrics, Any]]:
            network = self.network(self.with_weights(params, weights), jax.random.fold_in(key, 1))
            total, metrics = self.measure(objective, network, batch, step)
            new = flatten_dict(nnx.to_pure_dict(nnx.state(network)))
            return total, (metrics, {at: new[at] for at in self._statistics})

        slopes, (metrics, statistics) = jax.grad(loss, has_aux=True)(self.weights(params))
        if batch.weight is not None:
            slopes = jax.tree.map(lambda x: jnp.where(batch.weight.any(), x, 0), slopes)
        means = {at: _across_devices(x).astype(old[at].dtype) for at, x in statistics.items()}
        return slopes, unflatten_dict(old | means), metrics

    @functools.cached_property
    def heads(self) -> Evaluation:
        """The shapes of what the network tells a search."""
        states = jax.eval_shape(jax.vmap(lambda _: new_game(self.rules)), jnp.arange(2))
        return jax.eval_shape(self.evaluate, self.params, jax.random.key(0), states)

    def flops(self) -> float:
        """The floating-point operations of one forward pass, as XLA counts them."""
        states = jax.eval_shape(jax.vmap(lambda _: new_game(self.rules)), jnp.arange(1))
        planes = jax.eval_shape(
            lambda params, x: protocol.planes_of(self.network(params), x), self.params, states
        )
        forward = jax.jit(lambda params, x: protocol.apply(self.network(params), x, self.dtype))
        return float((forward.lower(self.params, planes).cost_analysis() or {}).get("flops", 0))

    def module(self, params: Any) -> nnx.Module:
        network = self.network(params, dtype=jnp.float32)
        for name, komi in self.komis().items():
            # Beyond the largest komi, only ownership can judge a game.
            if name != "largest_komi" or self.heads.ownership is not None:
                setattr(network, name, komi)
        return network

    def save(self, params: Any, path: Path, description: str) -> None:
        nets.save(self.module(params), path, description)

    def load(self, path: str) -> nnx.Module:
        arrays = unflatten_dict(flatten_dict(self.params) | self._keys)
        return nets.load(path, into=nnx.merge(self._graphs[0], arrays, copy=True))


class OwnModel(NetworkModel):
    """One of our networks, of the recipe's shape: from scratch, or from `network.start_from`."""

    follows_recipe = True

    def __init__(self, recipe: Any, architecture: Any) -> None:
        super().__init__(recipe, network := blank(architecture))
        self._kind, self.architecture = type(network), architecture
        self.source, self.seed = recipe.network.start_from, recipe.seed

    def init(self, key: Array) -> Any:
        return protocol.split(self._kind(self.architecture, rngs=nnx.Rngs(key)))[1]

    def first_params(self) -> Any:
        return params_in(self.source, self.architecture) if self.source else None


def model_for(
    recipe: Any, given: Given, architecture: Any, own: type[OwnModel] = OwnModel
) -> NetworkModel:
    """The caller's network, which is left as it is; or else one of this architecture."""
    source = recipe.network.start_from
    if given.network is None and source and isinstance(architecture, nets.KataGoArchitecture):
        return NetworkModel(recipe, nets.load(local_copy(source)))  # The file gives the shape.
    if given.network is None:
        return own(recipe, architecture)
    network = nnx.merge(*protocol.split(given.network), copy=True)
    if source:
        nets.load(local_copy(source), into=network)
    model = NetworkModel(recipe, network)
    model.large_weights = max(1.0, 2 * float(root_mean_square(model.weights(model.params))))
    return model


def stored_model(recipe: Any, source: str, head: str) -> NetworkModel:
    """One of AlphaGo's networks, of whatever shape its file has."""
    return NetworkModel(recipe, load_alphago(local_copy(source), head, recipe.game.rules.size))


def params_in(source: str, wanted: Any) -> Any:
    """The params of a file, which must have this architecture. A residual one fits any board."""
    head, file = getattr(wanted, "head", None), local_copy(source)
    network = load_alphago(file, head, wanted.size) if head else nets.load(file)
    found: Any = getattr(network, "architecture", None)
    if type(found) is not type(wanted):
        hint = ": add --set network.kind=katago" * isinstance(found, nets.KataGoArchitecture)
        raise ValueError(f"{source} is another kind of network, not a residual one{hint}")
    found, wanted = dataclasses.asdict(found), dataclasses.asdict(wanted)
    changes = [
        f"--set network.{key}={str(value).lower()}"
        for key, value in found.items()
        if key != "size" and value != wanted[key]
    ]
    if changes:
        raise ValueError(f"{source} has another shape than the recipe: add {' '.join(changes)}")
    return protocol.split(network)[1]


def network_trainer(
    recipe: Any, given: Given, model: NetworkModel, source: Source, own: Objective, **more: Any
) -> Trainer:
    """A trainer that descends the method's `own` objective, or the caller's."""
    gradient = functools.partial(model.gradient, objective_for(given, own))
    is_dense = given.network is not None or getattr(recipe.network, "kind", "") == "katago"
    usual: Any = {
        "gradient": gradient,
        "optimiser": optimiser(recipe.learning, recipe.iterations, is_dense),
    }
    return Trainer(recipe, model, source, **usual | more)


def objective_for(given: Given, own: Objective) -> Objective:
    """The caller's objective or else the method's, with the caller's `loss` added."""

    def objective(outputs: nets.Outputs, batch: Batch, step: Array) -> tuple[Array, Metrics]:
        result = (given.objective or own)(outputs, batch, step)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            found = jax.tree.map(jnp.shape, result)
            raise ValueError(f"the objective must return (loss, a dict of metrics), not {found}")
        total = _scalar("the objective's loss", result[0])
        metrics = {
            str(name): jax.tree.map(functools.partial(_scalar, f"the metric {name}"), x)
            if isinstance(x, Mean)
            else _scalar(f"the metric {name}", x)
            for name, x in result[1].items()
        }
        if given.loss is None:
            return total, metrics
        added = _scalar("the loss", given.loss(outputs, batch))
        return total + added, metrics | {"extra_loss": added}

    return objective


def _is_isotropic(network: nnx.Module) -> bool:
    return getattr(getattr(network, "architecture", None), "isotropic", False)


def _scalar(name: str, value: Any) -> Array:
    if getattr(value, "shape", () if isinstance(value, int | float) else None) != ():
        found = f"shape {value.shape}" if hasattr(value, "shape") else type(value).__name__
        raise ValueError(f"{name} must be a scalar, not {found}")
    return jnp.asarray(value, jnp.float32)


def blind_loss(recipe: Any, name: str = "policy_loss") -> dict[str, float]:
    return {name: math.log(recipe.game.rules.num_moves)}


def _across_devices(statistic: Array) -> Array:
    # A mean would round counts and hash keys to float32.
    is_float = jnp.issubdtype(jnp.result_type(statistic), jnp.floating)
    return (lax.pmean if is_float else lax.pmax)(jnp.asarray(statistic), DEVICES)
