"""A trainer's pure functions, compiled for all the devices."""

import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxgo._compiling import quick_options
from jaxgo.training.run import divergence
from jaxgo.training.trainer import DEVICES, Trainer, TrainState

COMMAND_BUFFERS = "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,WHILE,CONDITIONAL"

_AMPLE = 16  # times a state's size; running ahead holds three
_EVERYWHERE, _SPLIT = PartitionSpec(), PartitionSpec(DEVICES)
_SPECS: Any = TrainState._make([*[_EVERYWHERE] * 4, _SPLIT, _EVERYWHERE])


class Program:
    """`init(params, data)` makes the first state, and `step(state, data)` is one iteration."""

    def __init__(self, trainer: Trainer) -> None:
        for name, total in trainer.source.splits.items():
            if total % jax.device_count():
                raise ValueError(
                    f"{name} = {total} does not divide among {jax.device_count()} devices"
                )
        self._trainer = trainer
        mesh = Mesh(np.array(jax.devices()), (DEVICES,))
        self._shardings = TrainState(*(NamedSharding(mesh, spec) for spec in _SPECS))  # type: ignore[arg-type]
        self.init = jax.jit(
            lambda params, data=None: trainer.init(self.key(0), params, data),
            out_shardings=self._shardings,
            compiler_options=quick_options(),
        )
        # mctx's loops start from constants, which the check of varying axes would refuse.
        data = _SPLIT if trainer.source.chunk else _EVERYWHERE
        specs: Any = {"in_specs": (_SPECS, data), "out_specs": (_SPECS, _EVERYWHERE)}
        sharded = jax.shard_map(self._step, mesh=mesh, check_vma=False, **specs)
        self.step = jax.jit(
            sharded,
            donate_argnums=0,
            out_shardings=(self._shardings, self._shardings.params),
            compiler_options=quick_options() | _compiler_options(),
        )
        self.copy = jax.jit(lambda tree: jax.tree.map(jnp.copy, tree))  # as `step` donates

    def key(self, purpose: int) -> Array:
        """All randomness follows from the seed and the iteration, so there is no key to save."""
        return jax.random.fold_in(jax.random.key(self._trainer.recipe.seed), purpose)

    def blank_state(self, data: Any = None) -> TrainState:
        """The state's shapes and shardings, with nothing allocated."""

        def placed(part: Any, sharding: Any) -> Any:
            return jax.tree.map(
                lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), part
            )

        return TrainState(*map(placed, jax.eval_shape(self.init, None, data), self._shardings))

    def everywhere(self, tree: Any) -> Any:
        """Copy arrays that every process has to all devices."""
        sharding: Any = self._shardings.params
        return jax.tree.map(
            lambda x: jax.make_array_from_process_local_data(sharding, np.asarray(x)), tree
        )

    def placed(self, state: TrainState, before: TrainState) -> TrainState:
        """With the arrays that are new since `before` copied to their devices."""
        known = {id(leaf) for leaf in jax.tree.leaves(before)}

        def place(part: Any, sharding: Any) -> Any:
            def put(x: Array) -> Array:
                return x if id(x) in known else self.copy(jax.device_put(x, sharding))

            return jax.tree.map(put, part)

        return TrainState(*map(place, state, self._shardings))

    def data_for(self, iteration: int, loaded: Any) -> Any:
        """What a step reads: the trainer's chunk if it streams, and else what it has loaded."""
        if not self._trainer.source.chunk:
            return loaded
        sharding: Any = self._shardings.sharded
        return jax.tree.map(
            lambda x: jax.make_array_from_callback(x.shape, sharding, x.__getitem__),
            self._trainer.source.chunk(iteration),
        )

    def _step(self, state: TrainState, data: Any) -> tuple[TrainState, dict[str, Array]]:
        key = jax.random.fold_in(
            jax.random.fold_in(self.key(1), state.iteration), lax.axis_index(DEVICES)
        )
        new, metrics = self._trainer.step(key, state, data)
        metrics = lax.pmean(jax.tree.map(jnp.float32, metrics), DEVICES)
        old, learned = ((each.params, each.opt_state) for each in (state, new))
        blank = jax.tree.map(jnp.zeros_like, metrics)
        finite = divergence.stays_finite((old, blank), (learned, metrics))
        model = self._trainer.model
        weights = model.weights(state.params), model.weights(new.params)
        health = divergence.signs(*weights, model.large_weights)
        return new._replace(iteration=state.iteration + 1), metrics | health | {"finite": finite}


def _compiler_options() -> dict[str, str]:
    """Have a GPU decide loops and branches itself, unless the user has chosen otherwise."""
    name = "xla_gpu_enable_command_buffer"
    is_nvidia = "cuda" in jax.devices()[0].client.platform_version
    if not is_nvidia or name in os.environ.get("XLA_FLAGS", ""):
        return {}
    return {name: COMMAND_BUFFERS}


def can_run_ahead(state: TrainState) -> bool:
    """Whether an accelerator has ample room to keep one state while it works out the next."""
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)
    return sum(x.nbytes for x in jax.tree.leaves(on_this_host(state))) < limit / _AMPLE


def on_this_host(tree: Any) -> Any:
    """One local device's copy of arrays that every device has, and its share of the others."""
    return jax.tree.map(lambda x: x.addressable_data(0), tree)
