"""Trained parameters: safetensors files, with their kind and a format version in the metadata."""

import errno
import functools
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from jaxgo._files import write_atomically

FORMAT = 1


def save(
    path: str | os.PathLike[str], kind: str, arrays: Mapping[str, Any], description: str
) -> None:
    """Write arrays to a file, atomically. `description` says what they were learned from."""
    tensors = {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
    header = json.dumps({"format": FORMAT, "kind": kind, "description": description})
    write_atomically(path, safetensors.numpy.save(tensors, {"jaxgo": header}))


def load(path: str | os.PathLike[str], kind: str) -> dict[str, np.ndarray]:
    """The arrays in a file of this kind. No code in it is run."""
    if not os.path.isfile(path):
        raise FileNotFoundError(errno.ENOENT, "No such file of parameters", os.fspath(path))
    try:
        with safetensors.safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {}).get("jaxgo", "null"))
            if not isinstance(header, dict) or header.get("kind") != kind:
                raise ValueError(f"they are not of the kind {kind!r}")
            if header.get("format") != FORMAT:
                raise ValueError(f"their format is {header.get('format')!r}, not {FORMAT}")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("they hold a NaN or an infinity")
    except (safetensors.SafetensorError, ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"cannot load the parameters in {path}: {error}") from error
    return arrays


@functools.cache
def shipped(kind: str) -> dict[str, np.ndarray]:
    """The parameters that come with jaxgo: "ownership" or "fields"."""
    return load(Path(__file__).with_name(f"{kind}.safetensors"), kind)
