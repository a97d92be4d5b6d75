"""Questions about the chains at a few stones. Each loops over those chains, one to a turn."""

from collections.abc import Callable

from jax import Array, lax

from jaxgo.go.batching import keep_stages, stage
from jaxgo.go.bitboard import Grid, Point, Points, count, keep_if, one_of
from jaxgo.go.chains import Position, chain_at, empty_points


def whole_chains(grid: Grid, position: Position, stones: Points) -> Points:
    """The chains that hold any of these stones."""
    return _each_chain(grid, position, stones, lambda found, chain: found | chain, stones)


def recount(grid: Grid, position: Position, two: Points, stale: Points) -> Points:
    """Correct `two`, the stones whose chain has two liberties, for the chains at stale stones."""
    empty = stage(empty_points)(grid, position)

    def visit(two: Points, chain: Points) -> Points:
        return (two & ~chain) | keep_if(_liberties(grid, chain, empty) == 2, chain)

    return _each_chain(grid, position, stale, visit, two)


@stage
def _liberties(grid: Grid, chain: Points, empty: Points) -> Array:
    return count(grid.beside(chain) & empty)


def _each_chain(
    grid: Grid,
    position: Position,
    stones: Points,
    visit: Callable[[Points, Points], Points],
    result: Points,
) -> Points:
    def one(carry: tuple[Points, Points, Point]) -> tuple[Points, Points, Point]:
        result, stones, point = carry
        chain = chain_at(grid, position, point)
        stones &= ~chain
        return visit(result, chain), stones, _one_of(stones)

    start = (result, stones, _one_of(stones))
    return lax.while_loop(lambda carry: keep_stages(carry[2].max()) >= 0, one, start)[0]


_one_of = stage(one_of)
