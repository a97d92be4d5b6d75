"""The methods that say who owns each point, behind one interface."""

import jax
import numpy as np
from scipy import ndimage

import jaxgo


def dead_stones(state: jaxgo.State, method: str = "default") -> np.ndarray:
    """bool[rows, cols]: the stones to take off before counting. Not for use under `jit`."""
    if method not in ("default", "playouts"):
        raise ValueError(f"no method {method!r}; choose from default, playouts")
    stones = np.asarray(jaxgo.board(state))
    start = jaxgo.from_board(jaxgo.Rules(stones.shape, ko="simple"), stones)
    owner = np.asarray(jaxgo.playouts(jax.random.key(0), start, 128).ownership)
    dead = np.zeros(stones.shape, bool)
    for colour in (jaxgo.BLACK, jaxgo.WHITE):
        blocks, _ = ndimage.label(stones == colour)
        dead |= (blocks > 0) & (np.bincount(blocks.ravel(), owner.ravel() * colour) < 0)[blocks]
    return dead
