"""KataGo's model files, versions 8 to 17: text or binary, with or without gzip."""

import gzip
import os
import zlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxgo.features.katago import GLOBAL, SPATIAL
from jaxgo.nets.katago import profiles
from jaxgo.nets.katago.architecture import MOST_BLOCKS, Block, KataGoArchitecture
from jaxgo.nets.katago.layers import ACTIVATIONS
from jaxgo.nets.katago.network import KataGoNetwork
from jaxgo.nets.katago.tokens import Tokens

VERSIONS = range(8, 18)
_DEEPEST = 4  # nested blocks within each other

Weights = dict[Any, Any]  # nested as the module's attributes are


def read(path: str | os.PathLike[str]) -> KataGoNetwork:
    """The network in a file.

    Raises:
        ValueError: The file is cut short, damaged, too large, or of another kind.
    """
    with open(path, "rb") as raw:
        try:
            file: Any = gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # noqa: SIM115
            return _filled(*_Reader(Tokens(file)).network())
        except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
            cause = "it ends too soon" if isinstance(error, EOFError) else error
            raise ValueError(f"cannot load the KataGo network in {path}: {cause}") from error


def _filled(architecture: KataGoArchitecture, weights: Weights) -> KataGoNetwork:
    network = nnx.eval_shape(lambda: KataGoNetwork(architecture, rngs=nnx.Rngs(0)))

    def checked(place: jax.tree_util.KeyPath, like: Any, array: np.ndarray) -> jax.Array:
        if array.shape != like.shape:
            name = jax.tree_util.keystr(place, simple=True, separator=".")
            raise ValueError(
                f"{name} has shape {array.shape}, and its neighbours need {like.shape}"
            )
        return jnp.asarray(array)

    nnx.update(
        network, jax.tree.map_with_path(checked, nnx.to_pure_dict(nnx.state(network)), weights)
    )
    return network


def _width(layer: Weights) -> int:
    return layer["kernel"].shape[-1]


def _sides(*layers: Weights) -> tuple[int, ...]:
    return tuple(len(each["kernel"]) if each["kernel"].ndim == 4 else 1 for each in layers)


class _Reader:
    """A method for each kind of layer. A layer begins with its name, which means nothing."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens, self.version, self.block_count = tokens, 0, 0
        self.activations: set[str] = set()
        self.shape: dict[str, Any] = {}  # the architecture, as far as it is known

    def network(self) -> tuple[KataGoArchitecture, Weights]:
        has_encoder = self.header()
        weights = self.trunk(has_encoder) | {"policy": self.policy(), "value": self.value()}
        self.tokens.end()
        if len(self.activations) > 1:
            raise ValueError(f"it mixes the activations {' and '.join(sorted(self.activations))}")
        self.shape |= {"version": self.version, "activation": self.activations.pop()}
        return KataGoArchitecture(**self.shape), weights

    def header(self) -> bool:
        tokens = self.tokens
        try:
            _, self.version, inputs = tokens.word(), tokens.integer(), tokens.integer()
        except ValueError as error:
            raise ValueError("it does not begin as a KataGo network does") from error
        if self.version not in VERSIONS:
            known = f"{VERSIONS[0]} to {VERSIONS[-1]}"
            raise ValueError(f"its model version is {self.version}, and jaxgo reads {known}")
        if (inputs, tokens.integer()) != (SPATIAL, GLOBAL):
            raise ValueError(f"it does not take {SPATIAL} planes and {GLOBAL} global inputs")
        if self.version >= 13:
            self.shape["multipliers"] = [tokens.number() for _ in range(7)][1:]
        if self.version < 15:
            return False
        has_encoder, self.shape["strict_life"] = tokens.flag(), tokens.flag()
        tokens.reserved(6)
        return has_encoder

    def trunk(self, has_encoder: bool) -> Weights:
        tokens, has_rms_tip = self.tokens, False
        _, count, *_ = tokens.word(), *(tokens.integer() for _ in range(6))
        if self.version >= 15:
            has_rms_tip = tokens.flag()
            tokens.reserved(5)
        weights = {"stem": self.conv(), "globals": self.matrix()}
        if has_encoder:
            weights["encoder"] = self.encoder()
        blocks, inner = self.blocks(count, 0)
        weights |= inner | {"tip": self.rms_tip() if has_rms_tip else self.norm()}
        stem = weights["stem"]
        self.shape |= {"channels": _width(stem), "kernels": _sides(stem), "blocks": blocks}
        return weights

    def encoder(self) -> Weights:
        _ = self.tokens.word(), self.tokens.integer()
        weights = {"first": self.hidden(), "second": self.hidden(), "last": self.matrix()}
        self.shape["encoder"] = (_width(weights["first"]), _width(weights["second"]))
        return weights | {"metadata": profiles.metadata(profiles.DEFAULT)}

    def policy(self) -> Weights:
        self.tokens.word()
        if self.version >= 17:
            self.tokens.integer()
            self.tokens.reserved(3)
        weights = {"local": self.conv(), "pooled": self.conv(), "pooled_norm": self.norm()}
        weights |= {"bias": self.matrix(), "norm": self.norm(), "points": self.conv()}
        if self.version >= 15:
            weights["pass_hidden"] = self.hidden()
        self.shape |= {
            "policy_width": _width(weights["local"]),
            "pooled_width": _width(weights["pooled"]),
            "pass_width": _width(weights["pass_hidden"]) if self.version >= 15 else 0,
            "policies": _width(weights["points"]),
        }
        return weights | {"passing": self.matrix()}

    def value(self) -> Weights:
        self.tokens.word()
        self.tokens.reserved(3 if self.version >= 17 else 0)
        weights = {"local": self.conv(), "norm": self.norm(), "hidden": self.hidden()}
        weights |= {"outcomes": self.affine(), "scores": self.affine(), "ownership": self.conv()}
        widths = {"value_width": "local", "value_hidden": "hidden", "scores": "scores"}
        self.shape |= {setting: _width(weights[name]) for setting, name in widths.items()}
        return weights

    def blocks(self, count: int, depth: int) -> tuple[tuple[Block, ...], Weights]:
        self.block_count += count
        if self.block_count > MOST_BLOCKS or depth > _DEEPEST:
            raise ValueError(
                f"it has over {MOST_BLOCKS} blocks, or nests them over {_DEEPEST} deep"
            )
        found = [self.block(depth) for _ in range(count)]
        weights = {number: block for number, (_, block) in enumerate(found)}
        return tuple(shape for shape, _ in found), {"blocks": weights} if found else {}

    def block(self, depth: int) -> tuple[Block, Weights]:
        kind, _ = self.tokens.word(), self.tokens.word()
        if kind == "transformer_attention_block":
            return self.attention()
        if kind == "transformer_ffn_block":
            return self.feedforward()
        if kind not in ("ordinary_block", "gpool_block", "nested_bottleneck_block"):
            raise ValueError(f"it has a block of the unknown kind {kind!r:.40}")
        name: Any = kind.partition("_")[0]
        count = self.tokens.integer() if name == "nested" else 0
        weights = {"before": self.norm(), "first": self.conv()}
        convs, pooled = [weights["first"]], 0
        if name == "gpool":
            weights["pooling"] = {"conv": self.conv(), "norm": self.norm(), "bias": self.matrix()}
            convs.append(weights["pooling"]["conv"])
            pooled = _width(convs[1])
        blocks, inner = self.blocks(count, depth + 1)
        weights |= inner | {"between": self.norm(), "last": self.conv()}
        sides = _sides(*convs, weights["last"])
        return Block(name, _width(convs[0]), sides, pooled, blocks), weights

    def attention(self) -> tuple[Block, Weights]:
        tokens = self.tokens
        heads, key_heads, width, value_width = (tokens.integer() for _ in range(4))
        has_rope, is_learned = tokens.flag(), tokens.flag()
        epsilon, weights = self.rms()
        weights |= {name: self.matrix() for name in ("query", "key", "value", "last")}
        shape: dict[str, Any] = {"heads": heads, "key_heads": key_heads, "epsilon": epsilon}
        if has_rope:
            tokens.word()
            shape["rope"] = "learned" if is_learned else "fixed"
            if is_learned:
                weights["frequencies"] = tokens.array(*(tokens.integer() for _ in range(3)))
            else:
                shape["theta"] = tokens.number()
        return Block("attention", width, (), value_width=value_width, **shape), weights

    def feedforward(self) -> tuple[Block, Weights]:
        _, width = self.tokens.integer(), self.tokens.integer()
        if not self.tokens.flag():
            raise ValueError("it has a feed-forward block with no gate")
        epsilon, weights = self.rms()
        weights |= {name: self.matrix() for name in ("first", "gate", "last")}
        return Block("feedforward", width, (), epsilon=epsilon), weights

    def conv(self) -> Weights:
        self.tokens.word()
        height, width, inputs, outputs, *dilations = (self.tokens.integer() for _ in range(6))
        if dilations != [1, 1] or height != width:
            raise ValueError("it has a convolution that is dilated, or not square")
        kernel = self.tokens.array(height, width, inputs, outputs)
        return {"kernel": kernel[0, 0] if height == 1 else kernel}

    def matrix(self) -> Weights:
        self.tokens.word()
        return {"kernel": self.tokens.array(self.tokens.integer(), self.tokens.integer())}

    def affine(self) -> Weights:
        weights, _ = self.matrix(), self.tokens.word()
        return weights | {"bias": self.tokens.array(self.tokens.integer())}

    def hidden(self) -> Weights:
        weights = self.affine()
        self.activation()
        return weights

    def norm(self) -> Weights:
        tokens = self.tokens
        _, channels, epsilon = tokens.word(), tokens.integer(), tokens.number()
        has_scale, has_offset = tokens.flag(), tokens.flag()
        mean, variance = tokens.array(channels), tokens.array(channels).astype(np.float64)
        if not (variance + epsilon > 0).all():
            raise ValueError("it has a batch norm with no variance")
        scale = (tokens.array(channels) if has_scale else 1) / np.sqrt(variance + epsilon)
        offset = (tokens.array(channels) if has_offset else 0) - scale * mean
        self.activation()
        return {"scale": scale.astype(np.float32), "offset": offset.astype(np.float32)}

    def rms(self) -> tuple[float, Weights]:
        _, channels, epsilon = self.tokens.word(), self.tokens.integer(), self.tokens.number()
        return epsilon, {"scale": self.tokens.array(channels)}

    def rms_tip(self) -> Weights:
        tokens = self.tokens
        _, channels, self.shape["epsilon"] = tokens.word(), tokens.integer(), tokens.number()
        self.shape["tip"] = "board-rms" if tokens.flag() else "rms"
        tokens.reserved(1)
        weights = {"scale": tokens.array(channels), "offset": tokens.array(channels)}
        self.activation()
        return weights

    def activation(self) -> None:
        self.tokens.word()
        kind = self.tokens.word() if self.version >= 11 else "relu"
        if (name := kind.removeprefix("ACTIVATION_").lower()) not in ACTIVATIONS:
            raise ValueError(f"it has the unknown activation {kind!r:.40}")
        self.activations.add(name)
