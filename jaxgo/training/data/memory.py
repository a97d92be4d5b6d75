"""An actor's memory in a run: what belongs to each game goes with it to its device."""

import contextlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgo.training.data.actors import require_like
from jaxgo.training.trainer import DEVICES

Arrays = list[Array | None]  # a memory's leaves, with gaps for those of the other part


class Layout:
    """The shapes of a memory, and which of its arrays have a row for each game.

    A first axis may be as long as the batch by chance, as that of a rival's 128 biases would be.
    So the actor is also traced with a game more.

    Args:
        after: (a number of games, memory) -> the shapes of the memory that the actor returns.
        given: The first memory, or None if the actor makes its own.
        games: The number of games, on all devices.
    """

    def __init__(self, after: Callable[[int, Any], Any], given: Any, games: int) -> None:
        self.shapes = after(games, given)
        leaves, self._tree = jax.tree.flatten(self.shapes)
        self._is_per_game = [leaf.shape[:1] == (games,) for leaf in leaves]
        if not any(self._is_per_game):
            return
        # If the actor cannot take this, it ties the memory to the games, or fixes their number.
        with contextlib.suppress(TypeError, ValueError):
            others = jax.tree.leaves(after(games + 1, given))
            self._is_per_game = [x.shape != y.shape for x, y in zip(leaves, others, strict=True)]

    def blank(self) -> Any:
        return jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), self.shapes)

    def split(self, memory: Any) -> tuple[Arrays, Arrays]:
        """What every device has, and what is divided among them."""
        pairs = list(zip(jax.tree.leaves(memory), self._is_per_game, strict=True))
        shared = [None if is_per_game else x for x, is_per_game in pairs]
        return shared, [x if is_per_game else None for x, is_per_game in pairs]

    def join(self, shared: Arrays, sharded: Arrays) -> Any:
        pairs = zip(shared, sharded, strict=True)
        return jax.tree.unflatten(self._tree, [y if x is None else x for x, y in pairs])

    def check(self, memory: Any) -> None:
        demand = "run.memory must keep its shapes, which `memory=` or the actor's first call fixes"
        require_like(self.shapes, memory, demand)


def of_first_device(shared: Any) -> Any:
    """A checkpoint holds one copy, so the devices must agree when an iteration ends."""

    def agreed(array: Array) -> Array:
        if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
            data = agreed(jax.random.key_data(array))
            return jax.random.wrap_key_data(data, impl=jax.random.key_impl(array))
        own = jnp.where(lax.axis_index(DEVICES) == 0, array, jnp.zeros_like(array))
        return lax.psum(own, DEVICES).astype(array.dtype)

    return jax.tree.map(agreed, shared)
