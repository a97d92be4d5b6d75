"""KataGo's training data: `.npz` files whose rows are input planes with targets and weights."""

import functools
import math
import os
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgo._files import local_copy
from jaxgo.features.katago import GLOBAL, SPATIAL
from jaxgo.training.data.batch import Batch
from jaxgo.training.data.collecting import SHARE
from jaxgo.training.trainer import Collected, Source, TrainState

# Columns of globalTargetsNC.
_WIN, _LOSS, _SCORE, _LEAD, _WEIGHT, _LESS_VALUE, _HASH = 0, 1, 20, 21, 25, 35, 41
_WEIGHTS = {"policy": 26, "ownership": 27, "score": 27, "reply": 28, "lead": 29}
_HASH_BITS = 22
_BARRED = [1, 2, 6]  # the planes of the stones, and of ko


class Rows(NamedTuple):
    """Arrays `[rows, ...]`, packed as the files have them: 3 kB for each row."""

    bits: Any
    globals: Any
    visits: Any  # for the move, and for the reply
    targets: Any
    owners: Any

    def take(self, places: np.ndarray) -> "Rows":
        return Rows(*(column[places] for column in self))

    def part(self, name: str, validation: float = SHARE) -> np.ndarray:
        """The places of a part's rows. A game's hash decides, so no game is in two."""
        where = self.targets[:, _HASH] / 2**_HASH_BITS
        parts = np.select(
            [where < validation, where >= 1 - SHARE], ["validation", "test"], "training"
        )
        if not len(found := np.flatnonzero((parts == name) | (name == "all"))):
            raise ValueError(f"of {len(where)} rows, none falls in the {name} part")
        return found


def files_among(paths: Sequence[Any]) -> list[Any]:
    """The files of rows that these paths name, or hold as folders; none if they are records."""
    each = [
        sorted(Path(path).rglob("*.npz"))
        if os.path.isdir(path)
        else [path] * os.fspath(path).lower().endswith(".npz")
        for path in paths
    ]
    if any(each) and not all(each):
        raise ValueError(f"{paths[each.index([])]} holds no .npz: give KataGo's rows, or records")
    return [file for files in each for file in files]


def read(files: Sequence[Any], size: tuple[int, int] | None) -> tuple[Rows, int]:
    """The rows whose boards fit in `size`, and how many others there were."""
    parts = [_read(file) for file in files]
    if len(sides := {part.owners.shape[1] for part in parts}) > 1:
        raise ValueError(f"the files of rows are padded to different sides: {sorted(sides)}")
    rows, side = Rows(*map(np.concatenate, zip(*parts, strict=True))), sides.pop()
    if size is None:
        return rows, 0
    if max(size) > side:
        raise ValueError("the rows are for boards up to {0}x{0}, not {1}x{2}".format(side, *size))
    outside = np.ones((side, side), bool)
    outside[: size[0], : size[1]] = False
    fits = ~(rows.bits[:, 0] & np.packbits(outside)).any(1)
    if not fits.any():
        raise ValueError("of {} rows, none has a board that fits in {}x{}".format(len(fits), *size))
    return (rows if fits.all() else rows.take(fits)), int((~fits).sum())


def _read(file: Any) -> Rows:
    names = (
        "binaryInputNCHWPacked globalInputNC policyTargetsNCMove globalTargetsNC valueTargetsNCHW"
    )
    with open(local_copy(file), "rb") as stream:
        try:
            stored = np.lib.npyio.NpzFile(stream, allow_pickle=False)
            if missing := set(names.split()) - set(stored):
                raise ValueError(f"it has no {min(missing)}")
            arrays = [np.asarray(stored[name]) for name in names.split()]
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{file} is not KataGo's training data: {error}") from None
    count, side = [*arrays[0].shape, 0][0], [0, *arrays[4].shape][-1]
    shapes = (SPATIAL, math.ceil(side**2 / 8)), (GLOBAL,), (2, side**2 + 1), (64,), (1, side, side)
    # Newer files have more targets.
    arrays[3], arrays[4] = (
        x[:, :width] if x.ndim > 1 else x for x, width in ((arrays[3], 64), (arrays[4], 1))
    )
    for name, array, shape in zip(names.split(), arrays, shapes, strict=True):
        if array.shape != (count, *shape) or array.dtype.kind not in "uif":
            raise ValueError(
                f"{file}: {name} is {array.dtype}{list(array.shape)}, not {[count, *shape]}"
            )
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{file}: {name} holds a NaN or an infinity")
    kinds = (
        np.uint8,
        np.float32,
        np.float32 if arrays[2].dtype.kind == "f" else np.int16,
        np.float32,
    )
    return Rows._make([*map(np.asarray, arrays[:4], kinds), np.array(arrays[4][:, 0], np.int8)])


@functools.partial(jax.jit, static_argnums=1)
def as_batch(rows: Rows, size: tuple[int, int] | None) -> Batch:
    """With each board at the top left of arrays of this size. A target of no weight is 0."""
    (count, side, _), targets = rows.owners.shape, rows.targets
    height, width = size or (side, side)
    flags = jnp.unpackbits(rows.bits, 2, side**2).reshape(count, SPATIAL, side, side)
    flags = jnp.moveaxis(flags[..., :height, :width], 1, -1) != 0
    on_board = flags[..., 0]
    spread = jnp.where(on_board[..., None], rows.globals[:, None, None], 0)
    is_open = (on_board & ~flags[..., _BARRED].any(-1)).reshape(count, -1)

    points = rows.visits[..., :-1].reshape(count, 2, side, side)[..., :height, :width]
    visits = jnp.concatenate([points.reshape(count, 2, -1), rows.visits[..., -1:]], 2)
    visits = visits.astype(jnp.float32)
    chances = visits / jnp.maximum(visits.sum(2, keepdims=True), 1e-20)
    weights = {name: targets[:, column] for name, column in _WEIGHTS.items()}
    weights["value"] = 1 - targets[:, _LESS_VALUE]
    found = {
        "policy": chances[:, 0],
        "reply": chances[:, 1],
        "value": targets[:, _WIN] - targets[:, _LOSS],
        "ownership": rows.owners[:, :height, :width].astype(jnp.float32),
        "score": targets[:, _SCORE],
        "lead": targets[:, _LEAD],
    }
    return Batch(
        states=None,  # type: ignore[arg-type]
        **{k: jax.vmap(jnp.where, (0, 0, None))(weights[k] > 0, x, 0) for k, x in found.items()},
        weight=targets[:, _WEIGHT],
        has_result=(weights["value"] > 0) & (weights["ownership"] > 0),
        legal=jnp.pad(is_open, [(0, 0), (0, 1)], constant_values=True),
        planes=jnp.concatenate([flags.astype(jnp.float32), spread], -1),
        on_board=on_board,
        head_weights=weights,
    )


def sample(rows: Rows, part: np.ndarray, seed: list[int], count: int) -> Rows:
    return rows.take(np.random.default_rng(seed).choice(part, count))


class RowSource(Source):
    """Streams the rows of a recipe's `records.files`. `load` gives some for validation."""

    def __init__(self, recipe: Any, files: Sequence[Any]) -> None:
        self._recipe, self._files, self._size = recipe, files, recipe.game.rules.size
        self.splits = {"learning.batch": recipe.learning.batch}

    def load(self) -> Rows:
        settings = self._recipe.records
        self._rows, self._left_out = read(self._files, self._size)
        self._training = self._rows.part("training", settings.validation_share)
        held_out = self._rows.part("validation", settings.validation_share)
        return self._rows.take(held_out[: settings.validation_positions])

    def caveats(self) -> list[str]:
        note = f"{self._left_out:,} rows are left out: their boards are larger than game.size"
        return [note] if self._left_out else []

    def inputs(self) -> dict[str, Any]:
        return {"records.files": self._rows}

    def chunk(self, iteration: int) -> Rows:  # type: ignore[override]
        learning, seed = self._recipe.learning, [self._recipe.seed, iteration]
        return sample(self._rows, self._training, seed, learning.batch * learning.updates)

    def collect(self, key: Array, state: TrainState, data: Rows) -> Collected:
        updates = self._recipe.learning.updates
        parts = jax.tree.map(lambda x: x.reshape(updates, -1, *x.shape[1:]), data)
        return Collected(
            state, lambda key, n, _: as_batch(jax.tree.map(lambda x: x[n], parts), self._size)
        )

    def examples(self, data: Rows) -> Batch:
        return as_batch(data, self._size)
