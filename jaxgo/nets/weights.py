"""Weights files: safetensors, with the architecture and a format version in the metadata."""

import dataclasses
import errno
import json
import os
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import safetensors
import safetensors.numpy

from jaxgo._files import write_atomically
from jaxgo.nets.alphago import AlphaGoArchitecture
from jaxgo.nets.evaluation import AnyArchitecture, AnyNetwork, blank_params, network_with, params_of
from jaxgo.nets.resnet import Architecture

FORMAT = 1
_KINDS: dict[str, type[AnyArchitecture]] = {"resnet": Architecture, "alphago": AlphaGoArchitecture}


def save(network: AnyNetwork, path: str | os.PathLike[str], description: str = "") -> None:
    """Write a network to a file, atomically. `description` says what it learned from."""
    leaves = jax.tree.leaves_with_path(params_of(network))
    # safetensors takes an array's bytes as they lie in memory.
    tensors = {_name(place): np.ascontiguousarray(leaf, np.float32) for place, leaf in leaves}
    header = {
        "format": FORMAT,
        "kind": next(name for name, kind in _KINDS.items() if type(network.architecture) is kind),
        "architecture": dataclasses.asdict(network.architecture),
        "description": description,
    }
    write_atomically(path, safetensors.numpy.save(tensors, {"jaxgo": json.dumps(header)}))


def load(source: str | os.PathLike[str]) -> AnyNetwork:
    """Read a weights file, or one of the `shipped` networks by name. No code in it is run."""
    path = shipped().get(source, Path(source)) if isinstance(source, str) else Path(source)
    if not path.is_file():
        raise FileNotFoundError(errno.ENOENT, "No such weights file", str(source))
    try:
        with safetensors.safe_open(path, "np") as file:
            architecture = _architecture(file.metadata())
            blank = blank_params(architecture)
            params = jax.tree.map_with_path(lambda at, like: _tensor(file, _name(at), like), blank)
            if len(file.keys()) != len(jax.tree.leaves(blank)):
                raise ValueError("it holds more tensors than its architecture has")
    except (safetensors.SafetensorError, ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"cannot load the weights in {source}: {error}") from error
    return network_with(architecture, params)


def load_alphago(source: str, head: str, size: tuple[int, int]) -> tuple[AlphaGoArchitecture, Any]:
    """The architecture and the weights of AlphaGo's policy or value network for a board."""
    network = load(source)
    found = network.architecture
    if not isinstance(found, AlphaGoArchitecture) or found.head != head:
        raise ValueError(f"{source} is not an AlphaGo {head} network")
    if found.size != size:
        raise ValueError("{} is for {}x{}, not {}x{}".format(source, *found.size, *size))
    return found, params_of(network)


def shipped() -> dict[str, Path]:
    """The networks that come with jaxgo, by name. Each name ends in its board's size."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*-*x*.safetensors"))}


def _architecture(metadata: dict[str, str] | None) -> AnyArchitecture:
    header = json.loads((metadata or {}).get("jaxgo", "null"))
    if not isinstance(header, dict) or header.get("kind") not in tuple(_KINDS):
        raise ValueError("it is not a jaxgo network")
    if header.get("format") != FORMAT:
        raise ValueError(f"its format is {header.get('format')!r}, and this jaxgo reads {FORMAT}")
    return _KINDS[header["kind"]](**header.get("architecture", {}))


def _tensor(file: Any, name: str, like: jax.ShapeDtypeStruct) -> jax.Array:
    tensor = file.get_tensor(name)
    if tensor.shape != like.shape:
        raise ValueError(f"{name} has shape {tensor.shape}, not {like.shape}")
    if not np.isfinite(tensor).all():
        raise ValueError(f"{name} holds a NaN or an infinity")
    return jnp.asarray(tensor, like.dtype)


def _name(place: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(place, simple=True, separator=".")
