"""Weights files: safetensors, with the architecture and a format version in the metadata."""

import dataclasses
import errno
import math
import os
import re
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxgo import _tensors
from jaxgo.nets.alphago import AlphaGoArchitecture
from jaxgo.nets.evaluation import AnyArchitecture, AnyNetwork, blank_params, network_with, params_of
from jaxgo.nets.resnet import Architecture, Network

FORMAT = 1
_KINDS: dict[str, type[AnyArchitecture]] = {"resnet": Architecture, "alphago": AlphaGoArchitecture}


def save(network: AnyNetwork, path: str | os.PathLike[str], description: str = "") -> None:
    """Write a network to a file, atomically. `description` says what it learned from."""
    leaves = jax.tree.leaves_with_path(params_of(network))
    name = "largest_komi" if isinstance(network, Network) else "komi"
    komi = getattr(network, name)
    _tensors.write(
        path,
        {_name(place): np.asarray(leaf, np.float32) for place, leaf in leaves},
        format=FORMAT,
        kind=next(name for name, kind in _KINDS.items() if type(network.architecture) is kind),
        architecture=dataclasses.asdict(network.architecture),
        description=description,
        **({} if komi in (None, math.inf) else {name: komi}),
    )


def load(source: str | os.PathLike[str]) -> AnyNetwork:
    """Read a weights file, or one of the `shipped` networks by name. No code in it is run."""
    path = _tensors.shipped().get(source, source) if isinstance(source, str) else source
    if isinstance(path, str) and re.fullmatch(r"[\w-]+", path) and not os.path.exists(path):
        fault = f"No such weights file or shipped network ({', '.join(_tensors.shipped())})"
        raise FileNotFoundError(errno.ENOENT, fault, path)
    with _tensors.reading(path, "weights", tuple(_KINDS), FORMAT) as (file, header):
        architecture = _KINDS[header["kind"]](**header.get("architecture", {}))
        blank = blank_params(architecture)
        params = jax.tree.map_with_path(lambda at, like: _tensor(file, _name(at), like), blank)
        if len(file.keys()) != len(jax.tree.leaves(blank)):
            raise ValueError("it holds more tensors than its architecture has")
        komi = float(header.get("largest_komi", _shipped_komi(path)))
        only = float(header["komi"]) if "komi" in header else None
        if not komi >= 0 or not math.isfinite(only or 0):
            raise ValueError("its komi is out of range")
    network = network_with(architecture, params)
    if isinstance(network, Network):
        network.largest_komi = komi
    else:
        network.komi = only
    return network


def load_alphago(source: str, head: str, size: tuple[int, int]) -> tuple[AlphaGoArchitecture, Any]:
    """The architecture and the weights of AlphaGo's policy or value network for a board."""
    network = load(source)
    found = network.architecture
    if not isinstance(found, AlphaGoArchitecture) or found.head != head:
        raise ValueError(f"{source} is not an AlphaGo {head} network")
    if found.size != size:
        raise ValueError("{} is for {}x{}, not {}x{}".format(source, *found.size, *size))
    return found, params_of(network)


def _shipped_komi(path: str | os.PathLike[str]) -> float:
    # Rewriting these files would change the fingerprints in stored matches.
    known = {"jaxgo-9x9": 11.5, "selfplay-9x9": 10.5, "records-9x9": 7.0}
    files = _tensors.shipped()
    return next((komi for name, komi in known.items() if files[name].samefile(path)), math.inf)


def _tensor(file: Any, name: str, like: jax.ShapeDtypeStruct) -> jax.Array:
    tensor = file.get_tensor(name)
    if tensor.shape != like.shape:
        raise ValueError(f"{name} has shape {tensor.shape}, not {like.shape}")
    if not np.isfinite(tensor).all():
        raise ValueError(f"{name} holds a NaN or an infinity")
    return jnp.asarray(tensor, like.dtype)


def _name(place: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(place, simple=True, separator=".")
