"""Writing a network as KataGo's binary model file. `reader` has the layout."""

import dataclasses
import gzip
import os
from typing import Any

import jax
import numpy as np
from flax import nnx

from jaxgo._files import write_atomically
from jaxgo.features.katago import GLOBAL, SPATIAL
from jaxgo.nets.katago.architecture import Block, KataGoArchitecture
from jaxgo.nets.katago.network import KataGoNetwork
from jaxgo.nets.katago.reader import VERSIONS, Weights

SUFFIXES = (".bin", ".bin.gz")
_TRANSFORMER = {"attention": "transformer_attention", "feedforward": "transformer_ffn"}
_NEVER = -30.0  # the logit of a game with no result


def write(network: KataGoNetwork, path: str | os.PathLike[str]) -> None:
    """Write the file atomically, with gzip if its name says so.

    Raises:
        ValueError: KataGo cannot run this network.
    """
    try:
        weights = jax.device_get(nnx.to_pure_dict(nnx.state(network)))
        content = _Writer(_with_version(network.architecture)).network(weights)
    except ValueError as error:
        raise ValueError(f"cannot write {path} in KataGo's format: {error}") from None
    is_packed = os.fspath(path).lower().endswith(".gz")
    write_atomically(path, gzip.compress(content, 6, mtime=0) if is_packed else content)


def _with_version(shape: KataGoArchitecture) -> KataGoArchitecture:
    """The network's own version, or the first that has all of its parts."""
    blocks = list(shape.blocks)
    for block in blocks:
        blocks += block.blocks
    needs = {
        9: shape.scores == 6,
        11: shape.activation != "relu",
        13: shape.multipliers != KataGoArchitecture.multipliers,
        15: shape.pass_width or shape.encoder or shape.strict_life,
        17: shape.activation == "silu"
        or shape.tip != "affine"
        or any(block.kind in _TRANSFORMER for block in blocks),
    }
    version = max([shape.version, *(first for first, is_used in needs.items() if is_used)])
    if version not in VERSIONS:
        raise ValueError(f"jaxgo knows no model version {version}")
    if version >= 15 and not shape.pass_width:
        raise ValueError(f"version {version} needs a hidden layer for the pass")
    return dataclasses.replace(shape, version=version)


def _widened(weights: Any, width: int, axis: int = -1) -> Any:
    """With more channels, which are zero."""

    def widen(array: np.ndarray) -> np.ndarray:
        room = [(0, 0)] * array.ndim
        room[axis] = (0, width - array.shape[axis])
        return np.pad(array, room)

    return jax.tree.map(widen, weights)


class _Writer:
    """A method for each kind of layer. A layer begins with a name, which means nothing."""

    def __init__(self, shape: KataGoArchitecture) -> None:
        self.shape, self.version = shape, shape.version
        self.parts: list[bytes] = []

    def network(self, weights: Weights) -> bytes:
        shape = self.shape
        self.words("jaxgo", self.version, SPATIAL, GLOBAL)
        self.since(13, 20.0, *shape.multipliers)
        self.since(15, int(bool(shape.encoder)), int(shape.strict_life), *[0] * 6)
        # KataGo takes the inner widths from the blocks, but these must be positive.
        self.words("trunk", len(shape.blocks), *[shape.channels] * 5)
        self.since(15, int(shape.tip != "affine"), *[0] * 5)
        self.conv(weights["stem"])
        self.matrix(weights["globals"])
        if shape.encoder:
            self.encoder(weights["encoder"])
        self.blocks(shape.blocks, weights)
        (self.norm if shape.tip == "affine" else self.rms_tip)(weights["tip"])
        self.policy(weights["policy"])
        self.value(weights["value"])
        return b"".join(self.parts)

    def encoder(self, weights: Weights) -> None:
        self.words("encoder", len(weights["metadata"]))
        self.hidden(weights["first"])
        self.hidden(weights["second"])
        self.matrix(weights["last"])

    def policy(self, weights: Weights) -> None:
        shape = self.shape
        has_four = self.version == 16 or (self.version > 16 and shape.policies > 2)
        count = 4 if has_four else 2 if self.version >= 12 else 1
        # The plain policy stands in for any that is lacking.
        chosen = [at if at < shape.policies else 0 for at in range(count)]
        # KataGo takes the pass's hidden layer to be as wide as the points'.
        width = max(shape.policy_width, shape.pass_width)
        points, passing = (
            {"kernel": weights[x]["kernel"][:, chosen]} for x in ("points", "passing")
        )
        self.words("policy")
        self.since(17, count, 0, 0, 0)
        self.conv(_widened(weights["local"], width))
        self.conv(weights["pooled"])
        self.norm(weights["pooled_norm"])
        self.matrix(_widened(weights["bias"], width))
        self.norm(_widened(weights["norm"], width))
        self.conv(_widened(points, width, 0))
        if shape.pass_width:
            self.hidden(_widened(weights["pass_hidden"], width))
            passing = _widened(passing, width, 0)
        self.matrix(passing)

    def value(self, weights: Weights) -> None:
        outcomes, scores = weights["outcomes"], weights["scores"]
        if self.shape.scores == 1:  # A value gives a win and a loss, and a lead the mean score too.
            outcomes = jax.tree.map(lambda x: x * np.array([1, -1, 0]), outcomes)
            outcomes["bias"][2] = _NEVER
            mean, _, lead, *_ = self.shape.multipliers
            scores = jax.tree.map(lambda x: x * np.array([lead / mean, 0, 1]), scores)
        self.words("value")
        self.since(17, 0, 0, 0)
        self.conv(weights["local"])
        self.norm(weights["norm"])
        self.hidden(weights["hidden"])
        self.affine(outcomes)
        self.affine(_widened(scores, 4 if self.version == 8 else 6))
        self.conv(weights["ownership"])

    def blocks(self, shapes: tuple[Block, ...], owner: Weights) -> None:
        for number, shape in enumerate(shapes):
            kinds = {"nested": "nested_bottleneck", **_TRANSFORMER}
            self.words(f"{kinds.get(shape.kind, shape.kind)}_block", "block")
            write = {"attention": self.attention, "feedforward": self.feedforward}
            write.get(shape.kind, self.convolutional)(shape, owner["blocks"][number])

    def convolutional(self, shape: Block, weights: Weights) -> None:
        if (shape.kind == "gpool") != bool(shape.pooled) or (
            shape.blocks and shape.kind != "nested"
        ):
            raise ValueError(f"a block of the kind {shape.kind} has the parts of another")
        if shape.kind == "nested":
            self.words(len(shape.blocks))
        self.norm(weights["before"])
        self.conv(weights["first"])
        if shape.pooled:
            self.conv(weights["pooling"]["conv"])
            self.norm(weights["pooling"]["norm"])
            self.matrix(weights["pooling"]["bias"])
        self.blocks(shape.blocks, weights)
        self.norm(weights["between"])
        self.conv(weights["last"])

    def attention(self, shape: Block, weights: Weights) -> None:
        self.words(shape.heads, shape.key_heads, shape.width, shape.value_width)
        self.words(int(shape.rope != "none"), int(shape.rope == "learned"))
        self.after_rms(shape, weights, "query", "key", "value", "last")
        if shape.rope == "learned":
            self.words("rope", *weights["frequencies"].shape)
            self.array(weights["frequencies"])
        elif shape.rope == "fixed":
            self.words("rope", shape.theta)

    def feedforward(self, shape: Block, weights: Weights) -> None:
        self.words(len(weights["scale"]), shape.width, 1)
        self.after_rms(shape, weights, "first", "gate", "last")

    def after_rms(self, shape: Block, weights: Weights, *matrices: str) -> None:
        self.words("rms", len(weights["scale"]), shape.epsilon)
        self.array(weights["scale"])
        for name in matrices:
            self.matrix(weights[name])

    def conv(self, weights: Weights) -> None:
        kernel = weights["kernel"]
        self.words("conv", *(1, 1, *kernel.shape)[-4:], 1, 1)
        self.array(kernel)

    def matrix(self, weights: Weights) -> None:
        self.words("matrix", *weights["kernel"].shape)
        self.array(weights["kernel"])

    def affine(self, weights: Weights) -> None:
        self.matrix(weights)
        self.words("bias", len(weights["bias"]))
        self.array(weights["bias"])

    def hidden(self, weights: Weights) -> None:
        self.affine(weights)
        self.activation()

    def norm(self, weights: Weights) -> None:
        """A batch norm whose statistics change nothing."""
        count = len(weights["scale"])
        self.words("norm", count, 1e-20, 1, 1)
        for values in (np.zeros(count), np.ones(count), weights["scale"], weights["offset"]):
            self.array(values)
        self.activation()

    def rms_tip(self, weights: Weights) -> None:
        shape = self.shape
        self.words("tip", shape.channels, shape.epsilon, int(shape.tip == "board-rms"), 0)
        self.array(weights["scale"])
        self.array(weights["offset"])
        self.activation()

    def activation(self) -> None:
        self.words("activation")
        self.since(11, f"ACTIVATION_{self.shape.activation.upper()}")

    def since(self, version: int, *words: object) -> None:
        if self.version >= version:
            self.words(*words)

    def words(self, *words: object) -> None:
        self.parts += (f"{word}\n".encode() for word in words)

    def array(self, values: np.ndarray) -> None:
        if not np.isfinite(values).all():
            raise ValueError("the network holds a NaN or an infinity")
        self.parts.append(b"@BIN@" + values.astype("<f4").tobytes() + b"\n")
