"""jaxgo's stored arrays: safetensors, with a kind and a format version in the metadata."""

import contextlib
import errno
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from jaxgo import _downloads
from jaxgo._files import write_atomically

SHIPPED = Path(__file__).parent / "nets"
FOR_ALL = "jaxgo-19x19"  # the shipped network that knows many boards
_KATAGO_SUFFIXES = (".gz", ".bin", ".txt")
# gzip's mark; or a model's name, its version and its two numbers of inputs
_KATAGO_START = re.compile(rb"\x1f\x8b|\s*[!-~]+(?:\s+[0-9]+){3}\s")
_OTHER_FORMATS = re.compile(
    r"\.(bin|txt|gz|bz2|xz|zst|zip|tar|tgz|onnx|pt|pth|h5|hdf5|keras|pb|tflite|gguf|msgpack"
    r"|npy|npz|pkl|pickle|json|jsonl|csv|parquet|sgf)$",
    re.IGNORECASE,
)
_FAULTS = (safetensors.SafetensorError, ValueError, TypeError, KeyError, RecursionError)


def write(path: str | os.PathLike[str], tensors: Mapping[str, Any], **header: Any) -> None:
    """Write arrays atomically. The header has at least `format` and `kind`."""
    check_name(path)
    # safetensors takes an array's bytes as they lie in memory.
    arrays = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    write_atomically(path, safetensors.numpy.save(arrays, {"jaxgo": json.dumps(header)}))


def check_name(path: str | os.PathLike[str]) -> None:
    """Refuse a name that would promise another format than safetensors."""
    if other := _OTHER_FORMATS.search(name := os.fspath(path)):
        raise ValueError(f"{name}: this is not written as .{other[1]}, so name it .safetensors")


@contextlib.contextmanager
def reading(
    path: str | os.PathLike[str], what: str, kinds: tuple[str, ...], *versions: int
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """An open file and its header. Any fault, in the caller's block too, names the file."""
    if not os.path.isfile(path):
        raise FileNotFoundError(errno.ENOENT, f"No such {what} file", os.fspath(path))
    try:
        with safetensors.safe_open(path, "np") as file:
            header = _header(file)
            if "kind" not in header:
                raise ValueError("jaxgo did not write it")
            if (kind := header["kind"]) not in kinds:
                raise ValueError(f"its kind is {kind!r}, not {' or '.join(map(repr, kinds))}")
            if (found := header.get("format")) not in versions:
                known = " and ".join(map(str, versions))
                raise ValueError(f"its format is {found!r}, and this jaxgo reads {known}")
            yield file, header
    except _FAULTS as error:
        raise ValueError(f"cannot load the {what} in {path}: {error}") from error


def kind_of(path: str | os.PathLike[str]) -> str | None:
    """What a file says that it holds. Its loader will name any fault."""
    return header_of(path).get("kind")


def is_katago(source: str | os.PathLike[str]) -> bool:
    """Whether a file is in KataGo's own format. If its content does not tell, its name does."""
    name = os.fspath(source)
    if os.path.isfile(name):
        with open(name, "rb") as file:
            if _KATAGO_START.match(file.read(1024)):
                return True
    is_named_so = name.startswith(_downloads.PREFIX) or name.endswith(_KATAGO_SUFFIXES)
    return is_named_so and not kind_of(name)


def header_of(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A file's header; empty if it has none that can be read."""
    try:
        with safetensors.safe_open(path, "np") as file:
            return _header(file)
    except (*_FAULTS, OSError):
        return {}


def with_header(path: str | os.PathLike[str], **more: Any) -> bytes:
    """The content of a file, with more in its header."""
    header = json.dumps(header_of(path) | more)
    return safetensors.numpy.save(safetensors.numpy.load_file(path), {"jaxgo": header})


def shipped() -> dict[str, Path]:
    """The networks that come with jaxgo, by name. Each name ends in its board's size."""
    return {path.stem: path for path in sorted(SHIPPED.glob("*-*x*.safetensors"))}


def is_for_all(size: tuple[int, ...]) -> bool:
    """Whether a board is among those that `FOR_ALL` knows."""
    return min(size) >= 5 and max(size) <= 19


def locate(source: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """The file of a shipped or a downloaded network's name. Anything else is a file already."""
    if not isinstance(source, str):
        return source
    if source.startswith(_downloads.PREFIX):
        return _downloads.fetch(source)
    return shipped().get(source, source)


def _header(file: Any) -> dict[str, Any]:
    header = json.loads((file.metadata() or {}).get("jaxgo", "null"))
    return header if isinstance(header, dict) else {}
