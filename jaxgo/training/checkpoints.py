"""Checkpoints: the whole `TrainState`, through Orbax."""

import logging
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp
from etils import epath
from jax import Array, lax
from jax.experimental.multihost_utils import sync_global_devices

from jaxgo.go.mixing import mix
from jaxgo.training.trainer import TrainState

FORMAT = 1
KEPT = 3


class Checkpoints:
    """A folder of checkpoints, named by iteration. Every process of a run calls every method."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        # Orbax logs each failure with a traceback, and then raises it too.
        logging.getLogger("absl").setLevel(logging.CRITICAL)
        options = ocp.CheckpointManagerOptions(
            max_to_keep=KEPT, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self._open = lambda: ocp.CheckpointManager(self._folder, options=options)

    def iterations(self) -> list[int]:
        """Those saved, newest first."""
        names = [path.name for path in self._folder.glob("*")]
        return sorted((int(name) for name in names if name.isdecimal()), reverse=True)

    def save(self, state: TrainState) -> None:
        """Older checkpoints go only once the new one is whole."""
        iteration = int(state.iteration)
        notes = {"format": FORMAT, "checksum": int(_checksum(state))}
        parts = {"state": ocp.args.StandardSave(_named(state)), "notes": ocp.args.JsonSave(notes)}
        try:
            with self._open() as manager:
                if iteration not in manager.all_steps():
                    manager.save(iteration, args=ocp.args.Composite(**parts), force=True)
        except (OSError, ValueError) as error:
            # TensorStore appends its own internals in brackets.
            cause = getattr(error, "strerror", None) or str(error).partition(" [")[0]
            raise OSError(
                f"cannot save checkpoint {iteration}; older ones are kept: {cause}"
            ) from error

    def restore(self, like: TrainState, warn: Callable[[str], None]) -> TrainState | None:
        """The newest sound checkpoint, sharded as `like` is; None if there are no checkpoints."""
        damaged: list[int] = []
        for iteration in self.iterations():
            try:
                state = self._read(iteration, like)
            except _OtherFormat:
                raise
            except Exception as error:  # Orbax and TensorStore raise all kinds
                warn(f"checkpoint {iteration} is damaged: {str(error)[:200]}")
                damaged.append(iteration)
                continue
            sync_global_devices("restored")
            for spoilt in damaged if jax.process_index() == 0 else []:
                aside = self._folder.parent / f"damaged-checkpoint-{spoilt}-{uuid.uuid4().hex[:6]}"
                (self._folder / str(spoilt)).rename(aside)
            return state
        if damaged:
            raise ValueError(f"no checkpoint in {self._folder} can be read")
        return None

    def _read(self, iteration: int, like: TrainState) -> TrainState:
        folder = self._folder / str(iteration)
        notes = ocp.JsonCheckpointHandler().restore(epath.Path(folder / "notes"))
        if notes["format"] != FORMAT:
            raise _OtherFormat(
                f"{folder} has format {notes['format']!r}; this jaxgo reads {FORMAT}"
            )
        with ocp.StandardCheckpointer() as reader:
            named = reader.restore(folder / "state", _named(like))
        state = jax.tree.map_with_path(lambda place, _: named[_name(place)], like)
        if int(_checksum(state)) != notes["checksum"]:
            raise ValueError("its checksum is wrong")
        return state


class _OtherFormat(ValueError):
    pass


def _named(state: TrainState) -> dict[str, Any]:
    return {_name(place): leaf for place, leaf in jax.tree.leaves_with_path(state)}


def _name(place: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(place, simple=True, separator="-")


@jax.jit
def _checksum(state: TrainState) -> Array:
    def of(leaf: Array) -> Array:
        if jnp.issubdtype(leaf.dtype, jnp.floating):
            leaf = lax.bitcast_convert_type(leaf.astype(jnp.float32), jnp.uint32)
        return mix(leaf.astype(jnp.uint32)).sum(dtype=jnp.uint32)

    return jnp.stack([of(leaf) for leaf in jax.tree.leaves(state)]).sum(dtype=jnp.uint32)
