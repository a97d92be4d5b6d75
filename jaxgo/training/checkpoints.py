"""Checkpoints: the whole `TrainState`, through Orbax."""

import contextlib
import glob
import logging
import shutil
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp
from etils import epath
from jax import Array, lax
from jax.experimental.multihost_utils import sync_global_devices

from jaxgo.go.mixing import mix
from jaxgo.training.folder import CHECKPOINTS, saved_iterations
from jaxgo.training.trainer import TrainState

FORMAT = 1
KEPT = 3


class Checkpoints:
    """A run's checkpoints, named by iteration. Every process of the run calls every method."""

    def __init__(self, run: Path) -> None:
        self._run = run.absolute()
        self._folder = self._run / CHECKPOINTS

    def iterations(self) -> list[int]:
        """Those saved, newest first."""
        return saved_iterations(self._run)

    def save(self, state: TrainState) -> None:
        """Older checkpoints go only once the new one has been read back."""
        iteration = int(state.iteration)
        try:
            with _without_tracebacks():
                self._write(iteration, state)
                self._verify(iteration, state)
        except (OSError, ValueError) as error:
            # TensorStore appends its own internals in brackets.
            cause = getattr(error, "strerror", None) or str(error).partition(" [")[0]
            raise OSError(
                f"cannot save checkpoint {iteration}; older ones are kept: {cause}"
            ) from error
        sync_global_devices("verified")
        for old in self.iterations()[KEPT:] if jax.process_index() == 0 else []:
            shutil.rmtree(self._folder / str(old))
        sync_global_devices("pruned")

    def _write(self, iteration: int, state: TrainState) -> None:
        # To merge its OCDBT stores, Orbax takes the folder's path as a glob pattern.
        is_pattern = glob.escape(str(self._folder)) != str(self._folder)
        handlers = ocp.handlers.DefaultCheckpointHandlerRegistry()
        arrays = ocp.StandardCheckpointHandler(use_ocdbt=not is_pattern)
        handlers.add("state", ocp.args.StandardSave, arrays)
        handlers.add("notes", ocp.args.JsonSave, ocp.JsonCheckpointHandler())
        options = ocp.CheckpointManagerOptions(
            enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        notes = {"format": FORMAT, "checksum": int(_checksum(state))}
        parts = {"state": ocp.args.StandardSave(_named(state)), "notes": ocp.args.JsonSave(notes)}
        with ocp.CheckpointManager(
            self._folder, options=options, handler_registry=handlers
        ) as manager:
            if iteration not in manager.all_steps():
                manager.save(iteration, args=ocp.args.Composite(**parts), force=True)

    def _verify(self, iteration: int, state: TrainState) -> None:
        try:
            self._read(iteration, state)
        except Exception as error:  # Orbax and TensorStore raise all kinds
            if jax.process_index() == 0:
                shutil.rmtree(self._folder / str(iteration), ignore_errors=True)
            raise ValueError(f"it cannot be read back: {error}") from error

    def restore(self, like: TrainState, warn: Callable[[str], None]) -> TrainState | None:
        """The newest sound checkpoint, sharded as `like` is; None if there are no checkpoints."""
        damaged: list[int] = []
        for iteration in self.iterations():
            try:
                with _without_tracebacks():
                    state = self._read(iteration, like)
            except _OtherFormat:
                raise
            except Exception as error:  # Orbax and TensorStore raise all kinds
                warn(f"checkpoint {iteration} is damaged: {str(error)[:200]}")
                damaged.append(iteration)
                continue
            sync_global_devices("restored")
            for spoilt in damaged if jax.process_index() == 0 else []:
                aside = self._run / f"damaged-checkpoint-{spoilt}-{uuid.uuid4().hex[:6]}"
                (self._folder / str(spoilt)).rename(aside)
            return state
        if damaged:
            raise ValueError(
                f"no checkpoint in {self._folder} can be read. To go on from the run's weights, "
                "name them as network.start_from, and choose another folder with --out"
            )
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


@contextlib.contextmanager
def _without_tracebacks() -> Iterator[None]:
    """Orbax logs each failure with a traceback, and then raises it too. Other news still shows."""

    def is_news(record: logging.LogRecord) -> bool:
        # It also tries to merge OCDBT stores where it was told to write none.
        return not record.exc_info and "Skipping merge of OCDBT" not in str(record.msg)

    logging.getLogger("absl").addFilter(is_news)
    try:
        yield
    finally:
        logging.getLogger("absl").removeFilter(is_news)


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
