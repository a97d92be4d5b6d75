"""Weights files: safetensors, with the architecture and a format version in the metadata."""

import dataclasses
import errno
import hashlib
import math
import os
import re
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from jaxgo import _tensors
from jaxgo.nets.alphago import AlphaGoArchitecture, AlphaGoNetwork
from jaxgo.nets.katago import KataGoArchitecture, KataGoNetwork, writer
from jaxgo.nets.katago import reader as katago
from jaxgo.nets.protocol import split
from jaxgo.nets.resnet import Architecture, Network

FORMAT = 1
# A file's kind -> its network, and the dataclass from which that is built.
KINDS: dict[str, tuple[Any, Any]] = {
    "resnet": (Network, Architecture),
    "alphago": (AlphaGoNetwork, AlphaGoArchitecture),
    "katago": (KataGoNetwork, KataGoArchitecture),
}
_OWN = "module"  # the kind of any other network, which only its owner can build
_SETTINGS = ("largest_komi", "komi")  # attributes that are saved with the weights


def save(
    network: nnx.Module,
    path: str | os.PathLike[str],
    description: str = "",
    *,
    dtype: DTypeLike | None = None,
) -> None:
    """Write any network to a file, atomically.

    Args:
        network: Its weights, batch statistics and random keys are saved.
        path: The file, which is safetensors. For a `KataGoNetwork`, ".bin.gz" or ".bin" asks
            for KataGo's format, with no description. The name of any other format is refused.
        description: What it learned from.
        dtype: What to store the weights in, such as "float16"; by default, their own type.
    """
    tensors, header = contents(network, dtype)
    if header["kind"] == "katago" and os.fspath(path).lower().endswith(writer.SUFFIXES):
        if dtype is not None and jnp.dtype(dtype) != jnp.float32:
            raise ValueError(f"{path}: KataGo's format holds float32, not {jnp.dtype(dtype)}")
        return writer.write(cast(KataGoNetwork, network), path)
    _tensors.write(path, tensors, **header, description=description)


def load(source: str | os.PathLike[str], *, into: nnx.Module | None = None) -> Any:
    """Read a weights file, a KataGo network, or a `shipped` one by name. No code in it is run.

    Args:
        source: The file or the name. "katago:b6" and "katago:b10" are downloaded on first use.
        into: A network of the same shape, which is filled and returned. It is needed for a class
            of your own.
    """
    path = _tensors.locate(source)
    if isinstance(path, str) and re.fullmatch(r"[\w-]+", path) and not os.path.exists(path):
        fault = f"No such weights file or shipped network ({', '.join(_tensors.shipped())})"
        raise FileNotFoundError(errno.ENOENT, fault, path)
    if _tensors.is_katago(path):
        if into is not None:
            raise ValueError(f"{path} is a KataGo network, which is built whole: leave out `into`")
        return katago.read(path)
    with _tensors.reading(path, "weights", (*KINDS, _OWN), FORMAT) as (file, header):
        network = _blank(header) if into is None else into
        if header["kind"] in KINDS:
            _require_alike(_architecture(header), getattr(into, "architecture", None))
        params = _params(file, split(network)[1], type(network).__name__)
        settings = _shipped_settings(path) | {k: float(header[k]) for k in _SETTINGS if k in header}
        if not settings.get("largest_komi", 0) >= 0 or not math.isfinite(settings.get("komi", 0)):
            raise ValueError("its komi is out of range")
    nnx.update(network, params)
    for name, value in settings.items():
        setattr(network, name, value)
    return network


def fingerprint(network: nnx.Module) -> str:
    """A hash of any network's arrays, classes and plain settings, to tell it from another."""
    digest = hashlib.sha256()
    for place, node in nnx.iter_graph(network):
        if isinstance(node, nnx.Module):
            digest.update(repr((place, type(node).__qualname__)).encode())
            # Flax's own layers gain settings from one release to the next.
            own = {} if type(node).__module__.startswith("flax.") else vars(node)
            plain = {k: v for k, v in own.items() if isinstance(v, bool | int | float | str)}
            digest.update(repr(sorted(plain.items())).encode())
    for name, leaf in _named(nnx.to_pure_dict(nnx.state(network, nnx.Not(nnx.RngState)))).items():
        digest.update(repr((name, np.shape(leaf))).encode() + _stored(leaf).tobytes())
    return digest.hexdigest()


def load_alphago(source: str, head: str, size: tuple[int, int]) -> AlphaGoNetwork:
    """AlphaGo's policy or value network for a board."""
    network = load(source)
    if getattr(network.architecture, "head", None) != head:
        raise ValueError(f"{source} is not an AlphaGo {head} network")
    if (found := network.architecture.size) != size:
        raise ValueError("{} is for {}x{}, not {}x{}".format(source, *found, *size))
    return network


def contents(
    network: nnx.Module, dtype: DTypeLike | None = None
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The tensors and the header of a network's file."""
    tensors = {name: _stored(leaf) for name, leaf in _named(split(network)[1]).items()}
    for name in _named(nnx.to_pure_dict(nnx.state(network, nnx.Param))) if dtype else ():
        with np.errstate(over="ignore"):
            tensors[name] = tensors[name].astype(jnp.dtype(dtype))
        if not np.isfinite(tensors[name]).all():
            raise ValueError(f"{name} does not fit in {jnp.dtype(dtype)}")
    kind = {built: kind for kind, (built, _) in KINDS.items()}.get(type(network), _OWN)
    header = {"format": FORMAT, "kind": kind, "class": type(network).__name__}
    if kind in KINDS:
        header["architecture"] = dataclasses.asdict(network.architecture)  # type: ignore[attr-defined]
    for name in _SETTINGS:
        if isinstance(value := getattr(network, name, None), int | float) and math.isfinite(value):
            header[name] = value
    return tensors, header


def blank(architecture: Any) -> Any:
    """One of our networks, with only the shapes of its weights."""
    built = {shape: built for built, shape in KINDS.values()}[type(architecture)]
    return nnx.eval_shape(lambda: built(architecture, rngs=nnx.Rngs(0)))


def _blank(header: dict[str, Any]) -> nnx.Module:
    if header["kind"] == _OWN:
        raise ValueError(
            f"it holds a {header.get('class')!s:.80}, whose code is not jaxgo's: "
            "use nets.load(FILE, into=NETWORK), or the player python:MODULE.FUNCTION"
        )
    return blank(_architecture(header))


def _architecture(header: dict[str, Any]) -> Any:
    return KINDS[header["kind"]][1](**header.get("architecture", {}))


def _require_alike(stored: Any, given: Any) -> None:
    """Arrays of the same shapes may be for another activation or norm."""
    for name in ("activation", "tip"):
        if (found := getattr(stored, name, None)) != getattr(given, name, found):
            raise ValueError(f"its {name} is {found}, not {getattr(given, name)}: leave out `into`")


def _params(file: Any, like: Any, owner: str) -> Any:
    stored, wanted = set(file.keys()), _named(like).keys()
    if missing := wanted - stored:
        raise ValueError(f"it lacks {len(missing)} of {owner}'s tensors, such as {min(missing)}")
    if spare := stored - wanted:
        raise ValueError(f"it holds more tensors than {owner} has, such as {min(spare)}")

    def read(place: jax.tree_util.KeyPath, like: Any) -> jax.Array:
        tensor = file.get_tensor(name := _name(place))
        if _is_key(like):
            tensor = jax.random.wrap_key_data(tensor, impl=jax.random.key_impl(like))
        if tensor.shape != np.shape(like):
            raise ValueError(f"{name} has shape {tensor.shape}, and {owner} needs {np.shape(like)}")
        if _is_key(like):
            return tensor
        # A mask may hold infinities, where the network was built with them.
        built = 0 if isinstance(like, jax.ShapeDtypeStruct) else np.asarray(like)
        if not (np.isfinite(tensor) | (tensor == built)).all():
            raise ValueError(f"{name} holds a NaN or an infinity")
        return jnp.asarray(tensor, jnp.result_type(like))

    return jax.tree.map_with_path(read, like)


def _shipped_settings(path: str | os.PathLike[str]) -> dict[str, float]:
    # Rewriting these files would change the fingerprints in stored matches.
    known, files = {"jaxgo-9x9": 11.5, "selfplay-9x9": 10.5, "records-9x9": 7.0}, _tensors.shipped()
    komis = [komi for name, komi in known.items() if files[name].samefile(path)]
    return {"largest_komi": komis[0]} if komis else {}


def _is_key(leaf: Any) -> bool:
    return jnp.issubdtype(getattr(leaf, "dtype", bool), jax.dtypes.prng_key)


def _stored(leaf: Any) -> np.ndarray:
    return np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)


def _named(params: Any) -> dict[str, Any]:
    return {_name(place): leaf for place, leaf in jax.tree.leaves_with_path(params)}


def _name(place: jax.tree_util.KeyPath) -> str:
    return jax.tree_util.keystr(place, simple=True, separator=".")
