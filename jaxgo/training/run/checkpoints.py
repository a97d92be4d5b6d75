"""Checkpoints: the whole `TrainState`, written with no lock, append or rename.

    checkpoints/ITERATION/shared.npz      what every device has
                          shard-N.npz     device N's rows of the rest
                          notes.json      last, once those have been read back

A zip file has its own checksums. Format 1 was Orbax's, and is still read. docs/training.md says why
Orbax does not write them.
"""

import concurrent.futures
import contextlib
import functools
import io
import re
import shutil
import uuid
import zipfile
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo._buckets import in_bucket
from jaxgo._files import (
    Place,
    make_folder,
    names_in,
    read_bytes,
    remove,
    streamed,
    write_atomically,
)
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


class Restored(NamedTuple):
    state: TrainState
    owes_callback: bool  # The run stopped between this iteration and the end of its callback.


class Saving:
    """A checkpoint that a thread is writing, an array at a time. Every process makes one.

    Older checkpoints go only once this one has been read back.

    Args:
        run: The run's folder.
        state: What to save.
        is_lasting: Whether its arrays stay on the devices. If not, they are fetched at once.
        owes_callback: See `Restored`.
    """

    def __init__(
        self, run: Place, state: TrainState, is_lasting: bool, owes_callback: bool = False
    ) -> None:
        self.iteration, self._run = int(state.iteration), run
        self._folder = run / CHECKPOINTS / str(self.iteration)
        self._notes = {"format": FORMAT, "shards": jax.device_count()}
        self._notes |= {"owes_callback": True} if owes_callback else {}
        self._is_alone = jax.process_count() == 1
        own = TrainState(None, None, None, None, state.sharded)  # type: ignore[arg-type]
        files = {
            f"shard-{jax.devices().index(device)}.npz": _on_device(own, local)
            for local, device in enumerate(jax.local_devices())
        }
        if hosts.leads():
            files["shared.npz"] = _on_device(state._replace(sharded=None), 0)
        if not is_lasting:
            files = _fetched(files)
        thread = concurrent.futures.ThreadPoolExecutor(1, "checkpoint")
        self._written = thread.submit(self._write, files)
        thread.shutdown(wait=False)

    def is_written(self) -> bool:
        return not hosts.any_of(not self._written.done())[0]

    def finish(self) -> None:
        """Wait until the checkpoint counts, or raise why it never will."""
        try:
            with hosts.together():
                self._written.result()
            with hosts.together():
                if hosts.leads() and not self._is_alone:  # Only the main threads confer.
                    self._commit()
        except OSError as error:
            cause = error.strerror or error
            raise OSError(
                f"cannot save checkpoint {self.iteration}; older ones are kept: {cause}"
            ) from error

    def _write(self, files: dict[str, dict[str, Any]]) -> None:
        make_folder(self._folder)
        for name, arrays in files.items():
            try:
                _write(self._folder / name, arrays)
            except OSError:
                with contextlib.suppress(OSError):  # On a full disk, leave room for the weights.
                    remove(self._folder / name)
                raise
        if self._is_alone:
            self._commit()

    def _commit(self) -> None:
        write_json(self._folder / NOTES[0], self._notes)
        with contextlib.suppress(OSError):  # The next save tries again.
            _prune(self._run, self.iteration)


def restore(run: Place, like: TrainState, warn: Callable[[str], None]) -> Restored:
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


def _on_device(part: TrainState, device: int) -> dict[str, Array]:
    named = _by_name(_names(part, FORMAT), part)
    return {name: _raw(x).addressable_data(device) for name, x in named.items()}


def _raw(array: Array) -> Array:
    return jax.random.key_data(array) if _is_key(array) else array


def _is_key(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jax.dtypes.prng_key)


def _impl_of(like: Any) -> Any:
    """A key's generator, from only its shape and type."""
    found = []
    jax.eval_shape(lambda key: found.append(jax.random.key_impl(key)), like)
    return found[0]


def _fetched(arrays: Any) -> Any:
    """On a CPU, a view would keep the next step from working in place."""
    found = jax.device_get(arrays)
    return jax.tree.map(np.copy, found) if jax.default_backend() == "cpu" else found


def _write(path: Place, arrays: dict[str, Any]) -> None:
    """As `np.savez`, but each array is let go once it is written."""
    members = [f"{name}.npy" for name in arrays]
    with streamed(path, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name in list(arrays):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.asarray(arrays.pop(name)), allow_pickle=False)
    with streamed(path, "rb") as file:
        try:
            with _as_damage(path.name), zipfile.ZipFile(file) as archive:
                is_whole = archive.namelist() == members and archive.testzip() is None
        except _Damaged:
            is_whole = False
    if not is_whole:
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


def _read(folder: Place, like: TrainState) -> Restored:
    try:
        notes = read_json(folder / NOTES[0]) or read_json(folder / NOTES[1])
    except ValueError as error:
        raise _Damaged(error) from error
    if notes.get("format") == 1:
        return Restored(_read_format_1(folder, like, notes.get("checksum")), False)
    if (version := notes.get("format", FORMAT)) != FORMAT:
        raise ValueError(f"{folder} has format {version!r}; this jaxgo reads 1 and {FORMAT}")
    if type(count := notes.get("shards")) is not int or count < 1:
        raise _Damaged(f"{NOTES[0]} does not count its shards")

    @functools.cache
    def archive(file: str) -> zipfile.ZipFile:
        # Whole, because zipfile would take a failed request for damage.
        if (content := read_bytes(folder / f"{file}.npz")) is None:
            raise _Damaged(f"{file}.npz is missing")
        with _as_damage(f"{file}.npz"):
            return zipfile.ZipFile(io.BytesIO(content))

    @functools.lru_cache(1)
    def array_in(file: str, name: str) -> Any:
        """None if there is none. Reading a member checks its CRC."""
        files = archive(file)
        with _as_damage(f"{file}.npz"):
            if f"{name}.npy" not in files.namelist():
                if files.testzip():  # The damage may be to the name.
                    raise zipfile.BadZipFile
                return None
            content = files.read(f"{name}.npy")
        return np.load(io.BytesIO(content), allow_pickle=False)

    def restored(name: str, like: Any) -> Array:
        if _is_key(like):
            raw = jax.eval_shape(jax.random.key_data, like)
            data = restored(
                name, jax.ShapeDtypeStruct(raw.shape, raw.dtype, sharding=like.sharding)
            )
            return jax.random.wrap_key_data(data, impl=_impl_of(like))

        def stored(file: str, shape: tuple[int, ...]) -> np.ndarray:
            array = array_in(file, name)
            if (found := getattr(array, "shape", "nothing")) != shape:
                raise ValueError(f"{folder} does not fit this run: {name} is {found}, not {shape}")
            # NumPy's files have no bfloat16, and hold it as bytes.
            if array.dtype not in (like.dtype, np.dtype(f"V{like.dtype.itemsize}")):
                found = f"{array.dtype}, not {like.dtype}"
                raise ValueError(f"{folder} does not fit this run: {name} is {found}")
            return array.view(like.dtype)

        def rows(index: Any) -> np.ndarray:
            if not name.startswith("sharded"):
                return stored("shared", like.shape)
            size, (start, stop, _) = -(-like.shape[0] // count), index[0].indices(like.shape[0])
            if stop - start == 1 and np.shape(array_in(f"shard-{start % count}", name))[:1] == (1,):
                # An array may have a row for each device, however many there are.
                return stored(f"shard-{start % count}", (1, *like.shape[1:]))
            shards = range(start // size, -(-stop // size))
            joined = np.concatenate([stored(f"shard-{n}", (size, *like.shape[1:])) for n in shards])
            return joined[start % size :][: stop - start]

        return jax.make_array_from_callback(like.shape, like.sharding, rows)

    state = jax.tree.map(restored, _names(like, FORMAT), like)
    return Restored(state, bool(notes.get("owes_callback")))


@contextlib.contextmanager
def _as_damage(file: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, EOFError, ValueError, RuntimeError):  # by where the damage lies
        raise _Damaged(f"{file} is cut short, or fails its checksums") from None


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
