"""What a network is, and the one way in which one is run.

A network is any Flax NNX module that maps planes `[batch, rows, cols, n]` to `Outputs`, or to just
`(policy, value)`. It may also have:

| Member | Is | Without it |
|---|---|---|
| `features(state)` | one game's planes | `features.go_planes` |
| `outputs(planes)` | called in place of a `__call__` that returns something else | |
| `masked(planes, on_board)` | called in place of both for games of mixed sizes | |
| `knows_rules` | true if its planes and results follow any game's rules and komi | see `counting` |
| `largest_komi` | the largest komi that it learned from | no limit |
| `search` | the search that its player takes by default | `"puct"` |

Under mixed rules the planes are 0 off each game's board, and outputs there are ignored.
"""

import dataclasses
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array, export
from jax.typing import DTypeLike
from jaxtyping import Float, Int, Shaped

from jaxgo import symmetry
from jaxgo.features import go_planes
from jaxgo.features.masking import masked
from jaxgo.go.orientation import orient, orient_size
from jaxgo.go.planes import within
from jaxgo.go.rules import Rules
from jaxgo.go.state import State

Graph = nnx.GraphDef[Any]  # a network without its arrays

Sizes: TypeAlias = Int[Array, "batch 2"] | None  # each game's own, under mixed rules

_NEVER = -1e9  # the logit of a point off the board


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Outputs:
    """What a network says of a batch, all for the player to move.

    A head that the network lacks is None.

    Attributes:
        policy: [batch, moves] logits, not masked.
        value: [batch]; its tanh is the expected outcome.
        ownership: [batch, rows, cols]; its tanh is each point's expected owner.
        score: [batch], the expected lead after komi, divided by the number of points.
        reply: [batch, moves] logits for the opponent's next move.
        lead: [batch], the expected lead in points, if the network has a better one than the sum
            of its ownership.
        extra: Any arrays, for a loss of your own.
    """

    policy: Float[Array, "batch moves"]
    value: Float[Array, " batch"]
    ownership: Float[Array, "batch rows cols"] | None = None
    score: Float[Array, " batch"] | None = None
    reply: Float[Array, "batch moves"] | None = None
    lead: Float[Array, " batch"] | None = None
    extra: Any = None


export.register_pytree_node_serialization(
    Outputs,
    serialized_name="jaxgo.nets.Outputs",
    serialize_auxdata=lambda _: b"",
    deserialize_auxdata=lambda _: (),
)


def lead_of(outputs: Outputs, points: Any, komi: Array | None = None) -> Array | None:
    """The mover's lead in points: the `lead` head's, or else the `score` head's.

    Given the komi that counts against the mover, ownership comes before the score. It has a
    target on every point, so its sum is learned sooner.
    """
    if outputs.lead is not None:
        return outputs.lead
    if komi is not None and outputs.ownership is not None:
        return jnp.tanh(outputs.ownership).sum((1, 2)) - komi
    return None if outputs.score is None else outputs.score * points


def split(network: nnx.Module, training: bool = False) -> tuple[Graph, Any]:
    """A network's graph, in one mode, and all its arrays as nested dictionaries."""
    if not isinstance(network, nnx.Module):
        raise TypeError(f"a network must be a Flax NNX module, not {network!r:.80}")
    network = nnx.clone(network)
    network.train() if training else network.eval()
    graph, state = nnx.split(network)
    return graph, nnx.to_pure_dict(state)


def merge(graph: Graph, params: Any, dtype: DTypeLike = jnp.float32) -> Any:
    """A network of its own, with its weights in `dtype`. Batch statistics keep their precision."""
    network = nnx.merge(graph, params, copy=True)
    weights = nnx.state(network, nnx.Param)
    nnx.update(network, jax.tree.map(lambda x: _floats_as(x, dtype), weights))
    return network


def planes_of(network: nnx.Module, states: State) -> Shaped[Array, "batch rows cols n"]:
    """A network's input."""
    if states.end.ndim != 1:
        raise ValueError(f"a network takes a batch of games, not shape {states.end.shape}")
    planes = jax.vmap(getattr(network, "features", go_planes))(states)
    if getattr(planes, "ndim", 0) != 4 or planes.shape[1:3] != states.rules.size:
        found = jax.tree.map(lambda x: x.shape[1:], planes)
        raise ValueError(
            "{}.features must return planes of shape ({}, {}, n), not {}".format(
                type(network).__name__, *states.rules.size, found
            )
        )
    return masked(states, planes)


def apply(
    network: nnx.Module,
    planes: Shaped[Array, "batch rows cols n"],
    dtype: DTypeLike = jnp.float32,
    sizes: Sizes = None,
) -> Outputs:
    """Call a network. Whatever it returns becomes `Outputs` in float32, with checked shapes."""
    planes = planes.astype(dtype) if planes.dtype == bool else _floats_as(planes, dtype)
    name = type(network).__name__
    on_board = None if sizes is None else within(planes.shape[1:3], sizes)
    if on_board is not None and hasattr(network, "masked"):
        found = network.masked(planes, on_board)
    else:
        found = getattr(network, "outputs", network)(planes)
    if isinstance(found, tuple | list) and len(found) == 2:
        found = Outputs(*found)
    if not isinstance(found, Outputs):
        shapes = jax.tree.map(jnp.shape, found)
        raise ValueError(f"{name} must return nets.Outputs or (policy, value), not {shapes}")
    batch, rows, cols, _ = planes.shape
    moves, one = (batch, rows * cols + 1), (batch,)
    wanted = {"policy": moves, "value": one, "ownership": (batch, rows, cols)}
    for head, shape in (wanted | {"score": one, "reply": moves, "lead": one}).items():
        given = getattr(found, head)
        is_needed = given is not None or head in ("policy", "value")
        if is_needed and (given := getattr(given, "shape", given)) != shape:
            raise ValueError(
                f"{name} must return a {head} of shape {shape} for planes {planes.shape}, "
                f"not {given}"
            )
    found = jax.tree.map(lambda x: _floats_as(x, jnp.float32), found)
    return found if on_board is None else _on_board_only(found, on_board)


def _on_board_only(found: Outputs, on_board: Array) -> Outputs:
    moves = jnp.pad(on_board.reshape(on_board.shape[0], -1), [(0, 0), (0, 1)], constant_values=True)
    policy, reply = jax.tree.map(lambda x: jnp.where(moves, x, _NEVER), (found.policy, found.reply))
    owners = jax.tree.map(lambda x: jnp.where(on_board, x, 0), found.ownership)
    return dataclasses.replace(found, policy=policy, reply=reply, ownership=owners)


def forward(
    network: nnx.Module,
    planes: Shaped[Array, "batch rows cols n"],
    symmetries: Int[Array, " batch"] | None = None,
    dtype: DTypeLike = jnp.float32,
    sizes: Sizes = None,
) -> Outputs:
    """Show a network each position under its symmetry, and turn its answers back, but `extra`."""
    if symmetries is None:
        return apply(network, planes, dtype, sizes)
    turned = orient_size(sizes, symmetries)
    found = apply(network, turn_planes(planes, symmetries, sizes), dtype, turned)
    rules, back = Rules((planes.shape[1], planes.shape[2])), symmetry.inverse(symmetries)

    def moves(logits: Float[Array, "batch moves"]) -> Array:
        return turn_policy(rules, logits, back, turned)

    return dataclasses.replace(
        found,
        policy=moves(found.policy),
        reply=jax.tree.map(moves, found.reply),
        ownership=jax.tree.map(lambda owners: turn_planes(owners, back, turned), found.ownership),
    )


def turn_planes(planes: Array, symmetries: Array, sizes: Sizes = None) -> Array:
    """A batch's arrays `[batch, rows, cols, ...]`, each under its symmetry."""
    return jax.vmap(orient)(planes, symmetries, sizes)


def turn_policy(rules: Rules, policy: Array, symmetries: Array, sizes: Sizes = None) -> Array:
    """The same for `[batch, moves]`."""
    return jax.vmap(symmetry.transform_policy, (None, 0, 0, 0))(rules, policy, symmetries, sizes)


def random_symmetries(key: Array, states: State, wanted: bool = True) -> Int[Array, " batch"]:
    """One for each game; if they are not `wanted`, the one that changes nothing."""
    count = symmetry.count(states.rules) if wanted else 1
    return jax.random.randint(key, states.end.shape, 0, count).astype(jnp.int32)


def _floats_as(array: Any, dtype: DTypeLike) -> Any:
    is_float = jnp.issubdtype(getattr(array, "dtype", bool), jnp.floating)
    return array.astype(dtype) if is_float else array
