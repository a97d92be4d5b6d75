"""Checkpoints: the whole `TrainState`, written with no lock, append or rename.

    checkpoints/ITERATION/shared.npz      what every device has
                          shard-N.npz     device N's rows of the rest
                          notes.json      last, once those have been read back

A zip file has its own checksums. Format 1 was Orbax's, and is still read.
"""

import contextlib
import functools
import io
import re
import shutil
import uuid
import zipfile
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo._buckets import in_bucket
from jaxgo._files import Place, make_folder, names_in, read_bytes, remove, write_atomically
from jaxgo.go.mixing import mix
from jaxgo.go.state import State
from jaxgo.go.stored import stored_names
from jaxgo.training.run import hosts
from jaxgo.training.run.folder import (
    CHECKPOINTS,
    NOTES,
    read_json,
    saved_iterations,
    write_json,
)
from jaxgo.training.trainer import TrainState

FORMAT = 2
KEPT = 3


class _Damaged(ValueError):
    """Storage answered, and a file is missing or fails its checksum. No other fault is this."""


def save(run: Place, state: TrainState) -> None:
    """Older checkpoints go only once the new one has been read back. Every process calls this."""
    iteration = int(state.iteration)
    folder = run / CHECKPOINTS / str(iteration)
    try:
        with hosts.together():
            make_folder(folder)
            if hosts.leads():
                _write(folder / "shared.npz", state._replace(sharded=None), 0)
            for local, device in enumerate(jax.local_devices()):
                shard = TrainState(None, None, None, None, state.sharded)  # type: ignore[arg-type]
                _write(folder / f"shard-{jax.devices().index(device)}.npz", shard, local)
        with hosts.together():
            if hosts.leads():
                write_json(folder / NOTES[0], {"format": FORMAT, "shards": jax.device_count()})
                with contextlib.suppress(OSError):  # The next save tries again.
                    _prune(run, iteration)
    except OSError as error:
        cause = error.strerror or error
        raise OSError(
            f"cannot save checkpoint {iteration}; older ones are kept: {cause}"
        ) from error


def restore(run: Place, like: TrainState, warn: Callable[[str], None]) -> TrainState:
    """The newest sound checkpoint, sharded as `like` is. Damaged ones after it are moved aside."""
    with hosts.together():
        folders = [run / CHECKPOINTS / str(iteration) for iteration in saved_iterations(run)]
    for place, folder in enumerate(folders):
        state = None
        with hosts.together():
            try:
                state = _read(folder, like)
            except _Damaged as error:
                warn(f"checkpoint {folder.name} is damaged: {str(error)[:200]}")
        # Each process reads only its own shards.
        if not hosts.any_of(state is None)[0] and state is not None:
            with hosts.together():
                for bad in folders[:place] if hosts.leads() else ():
                    _move(bad, run / f"damaged-checkpoint-{bad.name}-{uuid.uuid4().hex[:6]}")
            return state
    raise ValueError(
        f"no checkpoint in {run / CHECKPOINTS} can be read. To go on from the run's weights, "
        "name them as network.start_from, and choose another folder"
    )


def _prune(run: Place, newest: int) -> None:
    """Whatever storage says, only what is older than the one just read back can go."""
    kept = [str(number) for number in saved_iterations(run) if number < newest][: KEPT - 1]
    for name in names_in(run / CHECKPOINTS):
        found = re.fullmatch(r"(\d+)(\.orbax-checkpoint-tmp.*)?", name)
        if found and int(found[1]) < newest and name not in kept:
            _remove(run / CHECKPOINTS / name)


def _write(path: Place, part: TrainState, device: int) -> None:
    named = _by_name(_names(part, FORMAT), part)
    arrays = {name: np.asarray(x.addressable_data(device)) for name, x in named.items()}
    np.savez(content := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    write_atomically(path, written := content.getvalue())
    if read_bytes(path) != written:
        raise OSError(f"{path.name} cannot be read back")


def _remove(folder: Place) -> None:
    remove(folder / NOTES[0])  # What is half removed must not count as whole.
    if not in_bucket(folder):
        return shutil.rmtree(folder)
    for name in names_in(folder):
        remove(folder / name)


def _move(folder: Place, target: Place) -> None:
    if not in_bucket(folder):
        return folder.rename(target)
    for name in names_in(folder):
        write_atomically(target / name, read_bytes(folder / name) or b"")
    _remove(folder)


def _read(folder: Place, like: TrainState) -> TrainState:
    try:
        notes = read_json(folder / NOTES[0]) or read_json(folder / NOTES[1])
    except ValueError as error:
        raise _Damaged(error) from error
    if notes.get("format") == 1:
        return _read_format_1(folder, like, notes.get("checksum"))
    if (version := notes.get("format", FORMAT)) != FORMAT:
        raise ValueError(f"{folder} has format {version!r}; this jaxgo reads 1 and {FORMAT}")
    if type(count := notes.get("shards")) is not int or count < 1:
        raise _Damaged(f"{NOTES[0]} does not count its shards")

    @functools.cache
    def arrays_in(file: str) -> dict[str, np.ndarray]:
        if (content := read_bytes(folder / f"{file}.npz")) is None:
            raise _Damaged(f"{file}.npz is missing")
        if not _is_whole(content):
            raise _Damaged(f"{file}.npz is cut short, or fails its checksums")
        return dict(np.load(io.BytesIO(content), allow_pickle=False))

    def restored(name: str, like: Any) -> Array:
        def stored(file: str, shape: tuple[int, ...]) -> np.ndarray:
            if (found := getattr(arrays_in(file).get(name), "shape", "nothing")) != shape:
                raise ValueError(f"{folder} does not fit this run: {name} is {found}, not {shape}")
            return arrays_in(file)[name].view(like.dtype)  # NumPy's files have no bfloat16.

        def rows(index: Any) -> np.ndarray:
            if not name.startswith("sharded"):
                return stored("shared", like.shape)
            size, (start, stop, _) = -(-like.shape[0] // count), index[0].indices(like.shape[0])
            if stop - start == 1 == len(arrays_in(f"shard-{start % count}").get(name, ())):
                # An array may have a row for each device, however many there are.
                return stored(f"shard-{start % count}", (1, *like.shape[1:]))
            shards = range(start // size, -(-stop // size))
            joined = np.concatenate([stored(f"shard-{n}", (size, *like.shape[1:])) for n in shards])
            return joined[start % size :][: stop - start]

        return jax.make_array_from_callback(like.shape, like.sharding, rows)

    return jax.tree.map(restored, _names(like, FORMAT), like)


def _is_whole(archive: bytes) -> bool:
    try:
        return zipfile.ZipFile(io.BytesIO(archive)).testzip() is None
    except (zipfile.BadZipFile, EOFError, ValueError, RuntimeError):  # by where the damage lies
        return False


def _names(state: TrainState, version: int) -> TrainState:
    """Each array's name in a file: its path, but within a game the name that `go` gives it."""

    def named(path: jax.tree_util.KeyPath, part: Any) -> Any:
        name = jax.tree_util.keystr(path, simple=True, separator="-")
        if not isinstance(part, State):
            return name
        return jax.tree.map(lambda field: f"{name}-{field}", stored_names(part, version))

    return jax.tree.map_with_path(named, state, is_leaf=lambda part: isinstance(part, State))


def _by_name(names: TrainState, state: TrainState) -> dict[str, Any]:
    return dict(zip(jax.tree.leaves(names), jax.tree.leaves(state), strict=True))


def _read_format_1(folder: Place, like: TrainState, checksum: Any) -> TrainState:
    import orbax.checkpoint as ocp

    def old_name(name: str) -> str:
        """The optimiser's state was in `shared`, alone or as the first of a pair."""
        pair = {"opt_state": "shared-0", "shared": "shared-1"}
        fields = {"opt_state": "shared"} if like.shared is None else pair
        field, dash, rest = name.partition("-")
        return fields.get(field, field) + dash + rest

    if in_bucket(folder):
        raise ValueError(
            f"{folder} has format 1: resume it once on a disk, before it is moved here"
        )
    names = jax.tree.map(old_name, _names(like, 1))
    try:
        with ocp.StandardCheckpointer() as reader:
            named = reader.restore(folder.absolute() / "state", _by_name(names, like))
    except (TypeError, KeyError, MemoryError, PermissionError):
        raise
    except Exception as error:  # Orbax and TensorStore have no one class for damage.
        raise _Damaged(error) from error
    state = jax.tree.map(named.get, names)
    if int(_checksum(state)) != checksum:
        raise _Damaged("its checksum is wrong")
    return state


@jax.jit
def _checksum(state: TrainState) -> Array:
    def of(leaf: Array) -> Array:
        if jnp.issubdtype(leaf.dtype, jnp.floating):
            leaf = lax.bitcast_convert_type(leaf.astype(jnp.float32), jnp.uint32)
        return mix(leaf.astype(jnp.uint32)).sum(dtype=jnp.uint32)

    return jnp.stack([of(leaf) for leaf in jax.tree.leaves(state)]).sum(dtype=jnp.uint32)
