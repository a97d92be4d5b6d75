"""The last moves, which records leave out: the dame, and the connections that they force."""

from collections.abc import Iterator

import numpy as np

from jaxgo.territory import regions
from jaxgo.territory.judge import Judge, Sight
from jaxgo.territory.tactics import Position

_MOST_MOVES = 60
_NOISE = 3.0  # points, in a small network's lead
_REACH = 4  # steps from an attack to its answer


def closing_moves(judge: Judge, sight: Sight, dead: np.ndarray) -> list[int]:
    """The moves in turn. The network orders them, and reading says which ones are needed."""
    moves, passed = list[int](), sight.stones.size
    while len(moves) < _MOST_MOVES and moves[-2:] != [passed] * 2:
        moves.append(move := _next_move(judge, sight, dead))
        sight = judge.after(sight, move)
        dead = dead & (sight.stones != 0)
    return moves


def _next_move(judge: Judge, sight: Sight, dead: np.ndarray) -> int:
    mover, passed, position = sight.mover, sight.stones.size, Position.of(sight.stones, dead)
    side = np.append(regions.owners((sight.stones * ~dead)[None]) * mover, 0)
    # Nobody plays in the opponent's territory: a small network answers such tries badly.
    is_allowed = np.isfinite(sight.logits) & (side >= 0)
    ranked = [move for move in np.argsort(-sight.logits).tolist() if is_allowed[move]]
    points = [move for move in ranked if move != passed]
    if (defence := next(_defences(position, sight, points), None)) is not None:
        return defence
    # By area a dame is worth a point, though to the network it is worth none.
    dame = (move for move in points if side[move] == 0 and position.is_safe(move, mover))
    best, free = ranked[0], next(dame, passed)
    if side[best] == 0:
        return free
    # A stone at home must save more than it costs, and plainly so if no attack is in sight.
    needed = _NOISE if position.attack(mover, 2, best) is None else 0
    gain = mover * (judge.after(sight, best).lead - judge.after(sight, free).lead)
    return best if gain > needed else free


def _defences(position: Position, sight: Sight, points: list[int]) -> Iterator[int]:
    """The points that meet an attack on the mover's stones, if there is one."""
    mover, cols = sight.mover, sight.stones.shape[1]
    if (attack := position.attack(mover)) is None:
        return
    for move in points:
        is_near = abs(move // cols - attack // cols) + abs(move % cols - attack % cols) <= _REACH
        is_met = is_near and position.after(move, mover).attack(mover, near=attack) is None
        if is_met and position.is_safe(move, mover):
            yield move
