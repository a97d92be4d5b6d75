"""Life and death of a small, enclosed group, by reading out every local position.

    O O O . X O     Black has one eye, and White can fill it with a bent four. Networks take such
    . X X X X O     shapes for seki. Reading shows that White captures, even if Black starts.
    X X O O O O

Play stays inside the enclosure, so there are no ko threats, as under Japanese rules.
"""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from scipy import ndimage

from jaxgo._traces import unoptimised_jit
from jaxgo.go.moves import give_turn, play
from jaxgo.go.rules import Rules
from jaxgo.go.setup import from_board
from jaxgo.go.state import State, board, legal_moves, to_play
from jaxgo.territory import regions

_SURE = 0.8  # of a block's mean ownership
_CERTAIN = 0.99  # likewise
_LEAST_ROOM = 6  # empty points behind a wall that has no two eyes, for it to count as safe
_MOST_POINTS, _MOST_POSITIONS = 9, 20_000  # that are played on, and read
_SMALL = 3  # stones of the defender's, whose points may be played on after a capture
_BATCH = 256


class Enclosure(NamedTuple):
    """A group with all that lies inside the opponent's wall. Each mask is [rows, cols]."""

    colour: int
    inside: np.ndarray
    target: np.ndarray  # its largest block
    playable: np.ndarray


def corrected(stones: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """One board's ownership, overruled where an enclosed group's fate can be read out."""
    owner = owner.copy()
    for each in list(enclosures(stones, owner)):
        if (graph := _Graph.read(stones, each)) is None:
            continue
        falls = graph.forced(graph.without(each.target), -each.colour)
        first, second = _by_turn(falls, -each.colour)
        if second:
            owner[each.inside] = -each.colour
        elif not first:
            owner[each.target] = each.colour
            # The stones inside share a seki, unless it can take them and still live.
            blocks, count = ndimage.label(each.inside & (stones == -each.colour))
            for block in (blocks == number for number in range(1, count + 1)):
                takes = graph.forced(graph.without(block) & ~falls, each.colour)
                first, second = _by_turn(takes, each.colour)
                if second or not first:
                    owner[block] = each.colour if second else -each.colour
    return owner


def enclosures(stones: np.ndarray, owner: np.ndarray) -> Iterator[Enclosure]:
    """The groups that are small enough to read, and are in doubt or hold the opponent's stones."""
    blocks = regions.components(stones[None])[0]
    life, sizes = regions.mean(blocks, owner) * stones, regions.total(blocks)[blocks]
    for colour in (1, -1):
        areas, count = ndimage.label(stones != -colour)
        seen = np.zeros(stones.shape, bool)
        is_small = np.bincount(areas[stones == 0], minlength=count + 1) <= _MOST_POINTS
        for number in np.unique(areas[(stones == colour) & (life > -_SURE) & is_small[areas]]):
            if seen[areas == number].any():
                continue
            inside = _up_to_the_wall(stones, blocks, life, colour, areas == number)
            if inside is None:
                continue
            seen |= inside
            own = inside & (stones == colour)
            target = blocks == blocks.flat[np.argmax(sizes * own)]
            playable = inside & ~target & ~(own & (sizes > _SMALL))
            is_plain = life[target][0] > _SURE and not (stones[inside] == -colour).any()
            if playable.sum() <= _MOST_POINTS and not is_plain:
                yield Enclosure(colour, inside, target, playable)


def _up_to_the_wall(
    stones: np.ndarray, blocks: np.ndarray, life: np.ndarray, colour: int, inside: np.ndarray
) -> np.ndarray | None:
    """Take in the opponent's blocks until all that border it are safe; None if that is too much."""
    while (inside & (stones != colour)).sum() <= _MOST_POINTS:
        border = ndimage.binary_dilation(inside) & ~inside
        room, eyes = _behind(~inside & ((stones != colour) | (life < -_SURE)), stones != -colour)
        outer = regions.liberties(np.where(inside, colour, stones)[None], blocks[None])[blocks]
        is_cramped = (room < _LEAST_ROOM) & ((eyes < 2) | (life < _CERTAIN))
        if not (weak := border & (is_cramped | (outer < 2) | (life < _SURE))).any():
            return inside if border.any() else None
        inside = inside | np.isin(blocks, blocks[weak])
        inside = ndimage.binary_propagation(inside, mask=inside | (stones != -colour))
    return None


def _behind(held: np.ndarray, vacant: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point: the vacant points in its part of what a side holds, and their areas."""
    parts, count = ndimage.label(held)
    _, firsts = np.unique(ndimage.label(held & vacant)[0], return_index=True)
    room = np.bincount(parts[vacant], minlength=count + 1)
    return room[parts], np.bincount(parts.flat[firsts[1:]], minlength=count + 1)[parts]


class _Graph(NamedTuple):
    """The positions that local play can reach. The first has Black to move, the second White."""

    stones: np.ndarray  # [positions, rows, cols]
    movers: np.ndarray
    parents: np.ndarray  # of each move
    children: np.ndarray

    @classmethod
    def read(cls, stones: np.ndarray, enclosure: Enclosure) -> "_Graph | None":
        """Breadth first. Play stops where the target has been captured."""
        moves = np.append(np.flatnonzero(enclosure.playable), stones.size).astype(np.int32)
        layer = jax.device_get(_starts(Rules(stones.shape, "simple"), stones))
        numbers: dict[bytes, int] = {}
        boards, movers, parents, children = (list[np.ndarray]() for _ in range(4))
        while True:
            states, now, legal, mover = layer
            # The legal moves tell of a ko.
            keys = np.column_stack([now[:, enclosure.inside], legal[:, moves], mover])
            known = len(numbers)
            found = np.array([numbers.setdefault(key.tobytes(), len(numbers)) for key in keys])
            children.append(found)
            fresh, rows = np.unique(found, return_index=True)
            rows = rows[fresh >= known]
            boards.append(now[rows])
            movers.append(mover[rows])
            if len(numbers) > _MOST_POSITIONS:
                return None
            rows = rows[now[rows][:, enclosure.target].all(1)]
            if not len(rows):
                return cls(*map(np.concatenate, (boards, movers, parents, children[1:])))
            row, move = np.nonzero(legal[rows][:, moves])
            parents.append(found[rows[row]])
            layer = _in_batches(states, rows[row], moves[move])

    def without(self, block: np.ndarray) -> np.ndarray:
        """The positions in which a block of the first has been captured."""
        return (self.stones[:, block] != self.stones[0, block]).any(1)

    def forced(self, goals: np.ndarray, player: int) -> np.ndarray:
        """The positions from which a player can force one of the goals."""
        count = len(self.movers)
        choices = np.bincount(self.parents, minlength=count)
        needed = np.where(self.movers == player, 1, np.maximum(choices, 1))
        while True:
            more = goals | (np.bincount(self.parents, goals[self.children], count) >= needed)
            if (more == goals).all():
                return goals
            goals = more


def _by_turn(wins: np.ndarray, player: int) -> tuple[bool, bool]:
    """Whether a player wins from the start of a `_Graph`: moving first, and moving second."""
    return bool(wins[int(player < 0)]), bool(wins[int(player > 0)])


def _in_batches(states: State, rows: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, ...]:
    places = np.resize(np.arange(len(rows)), (-(-len(rows) // _BATCH), _BATCH))
    parts = [_after(jax.tree.map(lambda x, at=at: x[rows[at]], states), moves[at]) for at in places]
    return jax.tree.map(lambda *each: np.concatenate(each)[: len(rows)], *parts)


def _described(state: State) -> tuple[State, Array, Array, Array]:
    return state, board(state), legal_moves(state), to_play(state)


@unoptimised_jit
def _starts(rules: Rules, stones: Array) -> tuple[State, Array, Array, Array]:
    movers = np.array([1, -1], np.int8)
    return jax.vmap(lambda mover: _described(from_board(rules, stones, mover)))(movers)


@jax.jit
@jax.vmap
def _after(state: State, move: Array) -> tuple[State, Array, Array, Array]:
    state = play(state, move)
    # Passes end nothing here.
    return _described(give_turn(state, to_play(state)))
