"""The shape of a KataGo network."""

import dataclasses
import math
from typing import Any, Literal, get_args, get_origin

Activation = Literal["identity", "relu", "mish", "silu"]

MOST_CHANNELS, MOST_BLOCKS, LARGEST_KERNEL = 4096, 512, 9


def _check(record: Any) -> None:
    """Both records come from files, so every field is checked against its type."""
    for field in dataclasses.fields(record):
        name, kind, value = field.name, field.type, getattr(record, field.name)
        if name == "blocks":
            value = tuple(each if isinstance(each, Block) else Block(**each) for each in value)
            is_sound = len(value) + sum(len(each.blocks) for each in value) <= MOST_BLOCKS
        elif name == "kernels":
            value = tuple(value)
            is_sound = all(side in range(1, LARGEST_KERNEL + 1, 2) for side in value)
        elif name in ("multipliers", "encoder"):
            value = tuple(value)
            is_sound = all(0 < each <= MOST_CHANNELS for each in value)
        elif get_origin(kind) is Literal:
            is_sound = value in get_args(kind)
        elif kind is float:
            is_sound = isinstance(value, float) and 0 <= value < math.inf
        else:
            is_sound = type(value) is kind and 0 <= value <= 4 * MOST_CHANNELS
        if not is_sound:
            raise ValueError(f"{name} is out of range: {value!r:.80}")
        object.__setattr__(record, name, value)


@dataclasses.dataclass(frozen=True)
class Block:
    """A residual block.

    Attributes:
        kind: Two convolutions; the same with global pooling; a bottleneck round further blocks;
            or either half of a transformer layer.
        width: Its inner channels. For attention, those of one head's query.
        kernels: The sides of its convolutions, in the file's order.
        pooled: The channels that are pooled.
        blocks: Those inside a nested block.
        heads: Attention heads.
        key_heads: Heads of keys and values, which the others share.
        value_width: The channels of one head's value.
        rope: The rotary position embedding.
        theta: The base of a fixed one's frequencies.
        epsilon: That of a transformer block's norm.
    """

    kind: Literal["ordinary", "gpool", "nested", "attention", "feedforward"]
    width: int
    kernels: tuple[int, ...] = (3, 3)
    pooled: int = 0
    blocks: tuple["Block", ...] = ()
    heads: int = 0
    key_heads: int = 0
    value_width: int = 0
    rope: Literal["none", "learned", "fixed"] = "none"
    theta: float = 0.0
    epsilon: float = 0.0

    def __post_init__(self) -> None:
        _check(self)
        if self.kind == "attention":
            pairing = {"none": 1, "learned": 2, "fixed": 4}[self.rope]
            if not self.key_heads or self.heads % self.key_heads or self.width % pairing:
                raise ValueError("an attention block's heads do not divide evenly")


@dataclasses.dataclass(frozen=True)
class KataGoArchitecture:
    """The shape of a `KataGoNetwork`. `nested` gives one to train.

    Attributes:
        channels: The width of the trunk.
        blocks: The trunk.
        version: KataGo's model version, which says how to read the outputs.
        activation: That of every layer.
        kernels: The side of the first convolution.
        tip: The trunk's last norm: a fixed scale, or the root mean square of a point or the board.
        epsilon: That of such a root mean square.
        encoder: The two hidden widths of a human-style network's encoder; or none.
        policy_width: The policy head's channels for each point.
        pooled_width: The channels that it pools.
        pass_width: The hidden width of the pass's logit, or 0.
        policies: How many policies it gives. The first is the plain one.
        value_width: The value head's channels for each point.
        value_hidden: Its width after pooling.
        scores: How many score outputs it has. With 1, it gives only a value and a lead.
        multipliers: The scales of the six score outputs.
        strict_life: Whether its input judges pass-alive stones as if suicide were allowed.
    """

    channels: int
    blocks: tuple[Block, ...]
    version: int = 15
    activation: Activation = "relu"
    kernels: tuple[int, ...] = (3,)
    tip: Literal["affine", "rms", "board-rms"] = "affine"
    epsilon: float = 0.0
    encoder: tuple[int, ...] = ()
    policy_width: int = 32
    pooled_width: int = 32
    pass_width: int = 32
    policies: int = 1
    value_width: int = 32
    value_hidden: int = 96
    scores: int = 4
    multipliers: tuple[float, ...] = (20.0, 20.0, 20.0, 40.0, 0.25, 30.0)
    strict_life: bool = False

    def __post_init__(self) -> None:
        _check(self)
        if self.scores not in (1, 4, 6) or len(self.multipliers) != 6 or not self.policies:
            raise ValueError("its heads do not have KataGo's outputs")

    @classmethod
    def nested(cls, blocks: int, channels: int, normalised: bool = False) -> "KataGoArchitecture":
        """Nested bottleneck blocks, of half the trunk's width. Every second one pools the board.

        `normalised` has SiLU, and the root mean square at the trunk's end. Only KataGo 1.17 or
        later can run that.
        """
        width, head = max(channels // 2, 1), min(channels, 32)
        plain, pooling = Block("ordinary", width), Block("gpool", width, (3, 1, 3), head)
        trunk = (
            Block("nested", width, (1, 1), blocks=(pooling if number % 2 else plain, plain))
            for number in range(blocks)
        )
        heads: Any = dict.fromkeys(("policy_width", "pooled_width", "value_width"), head)
        heads |= {"activation": "silu", "tip": "rms", "epsilon": 1e-6} if normalised else {}
        return cls(channels, tuple(trunk), scores=1, **heads)
