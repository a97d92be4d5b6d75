"""The chains of a board that differs little from one whose chains are known."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, UInt32

from jaxgo import kernels
from jaxgo.go.batching import batch_first, batch_last, per_game, stage
from jaxgo.go.benson import fill
from jaxgo.go.bitboard import Grid, Points, has_one_liberty, is_empty, keep_if, one_of
from jaxgo.go.chains import Position, empty_points, label_of


@per_game
def with_stones(grid: Grid, like: Position, stones: UInt32[Array, "batch 2 words"]) -> Position:
    """The position with these stones, the mover's first. Its ko is still that of `like`."""
    given = grid, batch_last(like), batch_last(stones)
    is_kernel = kernels.fit(grid.words, given)
    return batch_first(kernels.as_kernel(_relabelled, *given) if is_kernel else _relabelled(*given))


def _relabelled(grid: Grid, like: Position, stones: Points) -> Position:
    """Only the chains on or beside a point that differs are found again."""
    position = like._replace(mine=stones[0], theirs=stones[1])
    empty, taken = empty_points(grid, position), stones[0] | stones[1]
    changed = (like.mine ^ position.mine) | (like.theirs ^ position.theirs)

    def one_chain(carry: tuple[Points, Points, Points]) -> tuple[Points, Points, Points]:
        atari, labels, waiting = carry
        point = stage(one_of)(waiting)
        seed = grid.only(point)
        chain = fill(grid, seed, jnp.where(is_empty(seed & stones[0])[None], stones[1], stones[0]))
        atari = (atari & ~chain) | keep_if(stage(has_one_liberty)(grid, chain, empty), chain)
        labels = (labels & ~chain[None]) | (label_of(grid, point) & chain[None])
        return atari, labels, waiting & ~chain

    start = like.atari & taken, like.labels, (changed | grid.beside(changed)) & taken
    atari, labels, _ = lax.while_loop(lambda carry: carry[2].any(), one_chain, start)
    return position._replace(atari=atari, labels=labels)
