"""Input planes that spare a small network its counting."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float32

from jaxgo.features.alphago import after_each_move
from jaxgo.features.go import go_planes
from jaxgo.features.masking import masked
from jaxgo.go.batching import on_own_device
from jaxgo.go.state import State, grid_of, position_of


@jax.jit
@on_own_device
def tactical_planes(state: State) -> Float32[Array, "rows cols 36"]:
    """float32[rows, cols, 36]: `go_planes`, and what a stone on each point would do.

    | Planes | Hold |
    |---|---|
    | 0 to 15 | `go_planes` |
    | 16 to 20 | on empty points, five facts of a stone of the mover's there, legal or not |
    | 21 to 25 | on the mover's stones, the same |
    | 26 to 35 | those ten for the opponent |

    The facts are the stones of the opposing chains in atari that it touches, its chain's stones and
    liberties once those are taken, and whether it then has one liberty, and two. A count n is given
    as 2n / (n + 3).
    """
    known = go_planes(state)
    grid, position = grid_of(state), jax.tree.map(lambda x: x[..., None], position_of(state))
    turned = position._replace(mine=position.theirs, theirs=position.mine)
    mine, theirs = known[..., 1], known[..., 2]
    planes = []
    for side, own in ((position, mine), (turned, theirs)):
        counts = [count.astype(jnp.float32) for count in after_each_move(grid, side)]
        facts = [*(2 * n / (n + 3) for n in counts), counts[2] == 1, counts[2] == 2]
        planes += [fact * where for where in (1 - mine - theirs, own) for fact in facts]
    return masked(state, jnp.concatenate([known, jnp.stack(planes, -1)], -1))
