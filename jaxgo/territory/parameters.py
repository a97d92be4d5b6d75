"""Trained parameters: safetensors files, with their kind and a format version in the metadata."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxgo import _tensors

FORMAT = 1


def save(
    path: str | os.PathLike[str], kind: str, arrays: Mapping[str, Any], description: str
) -> None:
    """Write arrays to a file, atomically. `description` says what they were learned from."""
    tensors = {name: np.asarray(array, np.float32) for name, array in arrays.items()}
    _tensors.write(path, tensors, format=FORMAT, kind=kind, description=description)


def load(path: str | os.PathLike[str], kind: str) -> dict[str, np.ndarray]:
    """The arrays in a file of this kind. No code in it is run."""
    with _tensors.reading(path, "parameters", (kind,), FORMAT) as (file, _):
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("they hold a NaN or an infinity")
    return arrays


@functools.cache
def shipped(kind: str) -> dict[str, np.ndarray]:
    """The parameters that come with jaxgo: "ownership" or "fields"."""
    return load(Path(__file__).with_name(f"{kind}.safetensors"), kind)
