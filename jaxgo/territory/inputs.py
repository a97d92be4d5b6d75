"""The ownership network's input: the common fate graph, with features for each node.

No feature changes when the board is turned or the colours are swapped.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxgo.territory import regions

FEATURES = 46
UNIT = 16  # features are stored in bytes, as multiples of 1 / UNIT


class Inputs(NamedTuple):
    """Any number of positions, of any sizes, as one graph.

    Attributes:
        features: int8[nodes, FEATURES].
        side: int8[nodes], the colour of the nearest stone; 0 on a tie.
        pools: int32[nodes, 2], the first node of the node's block or empty area, and of its group.
        edges: int32[edges, 2].
    """

    features: Any
    side: Any
    pools: Any
    edges: Any


def inputs(boards: np.ndarray) -> tuple[Inputs, np.ndarray]:
    """The graph of int8[games, rows, cols], and each point's node. It runs on the host."""
    graph = regions.common_fate_graph(boards)
    side, stone = regions.nearest_colour(boards), boards != 0
    blocks, groups = regions.components(boards), regions.components(side)
    liberties, sizes = regions.liberties(boards, blocks)[blocks], regions.total(blocks)[blocks]
    enclosed = ~stone & (regions.owners(boards) != 0)
    rows, cols = np.indices(boards.shape[1:])
    line = np.minimum(*(np.minimum(i, i.max() - i) for i in (rows, cols)))

    def in_group(values: np.ndarray) -> np.ndarray:
        return _log(regions.total(groups, values)[groups])

    planes = [stone, side == 0, enclosed, line == 0, line == 1]
    planes += [(regions.neighbours(boards, 2) == 2).sum(0) >= 2]
    planes += [liberties == count for count in (1, 2, 3)] + [_log(liberties)]
    planes += [_log(sizes * stone), _log(sizes * ~stone), sizes == 1, sizes == 2, sizes == 3]
    planes += [_log(np.minimum(regions.distances(stone), 9))]
    planes += [in_group(stone), in_group(enclosed), in_group(enclosed / sizes)]
    for black, white in zip(
        *(_for_black(boards * colour, blocks, liberties, sizes) for colour in (1, -1)), strict=True
    ):
        planes += [np.maximum(black, white), np.minimum(black, white)]
        planes += [side * (black.astype(np.float32) - white)]

    nodes, counts = graph.regions, regions.total(graph.regions)
    features = np.empty((graph.nodes, FEATURES), np.int8)
    for column, plane in zip(features.T, planes, strict=True):
        column[:] = np.rint(regions.total(nodes, plane + np.zeros(boards.shape)) * UNIT / counts)
    first = _first_points(nodes)
    pools = [nodes.ravel()[_first_points(each)][each.ravel()[first]] for each in (blocks, groups)]
    edges = graph.edges.astype(np.int32)
    return Inputs(features, side.ravel()[first], np.stack(pools, 1, dtype=np.int32), edges), nodes


def _first_points(numbers: np.ndarray) -> np.ndarray:
    # Regions are numbered in row order, so each first shows as a new maximum.
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers.ravel()), prepend=-1))


def _for_black(
    boards: np.ndarray, blocks: np.ndarray, liberties: np.ndarray, sizes: np.ndarray
) -> list[np.ndarray]:
    empty, black, white = boards == 0, boards > 0, boards < 0
    # All that Black can reach without crossing White: a dead group's is the territory round it.
    room = regions.components(white)
    space, stones = (_log(regions.total(room, kind)[room] * ~white) for kind in (empty, black))

    wide = np.pad(white, [(0, 0), (1, 1), (1, 1)]).astype(np.int8)
    corners = wide[:, :-2, :-2] + wide[:, :-2, 2:] + wide[:, 2:, :-2] + wide[:, 2:, 2:]
    spoilt = corners + (regions.neighbours(boards, 2) == 2).any(0) >= 2

    after = _liberties_after(boards, blocks)
    takes = empty & regions.neighbours(white & (liberties == 1), 0).any(0)
    self_atari = empty & ~takes & (after <= 1)
    joined = regions.neighbours(np.where(black, blocks, -1))
    stake = (regions.first_of_each(joined) * regions.neighbours(sizes * black, 0)).sum(0)
    return [
        space,
        stones,
        corners / 2,
        spoilt,
        takes,
        self_atari,
        self_atari * _log(stake),
        self_atari & (after == 0),
        empty * _log(np.minimum(after, 6)),
    ]


def _liberties_after(boards: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The liberties of a black stone on each empty point, before captures.

    Sets of points are words of 64 bits, so two points 8 lines apart count as one.
    """
    rows, cols = np.indices(boards.shape[1:], np.uint64) % np.uint64(8)
    itself = (np.uint64(1) << (8 * rows + cols)) * (boards == 0)
    beside = np.bitwise_or.reduce(regions.neighbours(itself, 0))
    of_block = np.zeros(blocks.max() + 1, np.uint64)
    np.bitwise_or.at(of_block, blocks[boards > 0], beside[boards > 0])
    inherited = np.bitwise_or.reduce(regions.neighbours(of_block[blocks], 0))
    return np.bitwise_count((beside | inherited) & ~itself)


def _log(counts: np.ndarray) -> np.ndarray:
    return np.log1p(counts.astype(np.float32)) / 2
