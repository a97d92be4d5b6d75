"""The last moves, which records leave out: the dame, and the connections that they force."""

from collections.abc import Iterator

import numpy as np

from jaxgo.territory import regions
from jaxgo.territory.playing_network import Evaluated, PlayingNetwork
from jaxgo.territory.tactics import Position

_MOST_MOVES = 60
_NOISE = 3.0  # points, in a small network's lead
_REACH = 4  # steps from an attack to its answer


def closing_moves(player: PlayingNetwork, now: Evaluated, dead: np.ndarray) -> list[int]:
    """The moves in turn. The network orders them, and reading says which ones are needed."""
    moves, passed = list[int](), now.stones.size
    while len(moves) < _MOST_MOVES and moves[-2:] != [passed] * 2:
        moves.append(move := _next_move(player, now, dead))
        now = player.after(now, move)
        dead = dead & (now.stones != 0)
    return moves


def _next_move(player: PlayingNetwork, now: Evaluated, dead: np.ndarray) -> int:
    mover, passed, position = now.mover, now.stones.size, Position.of(now.stones, dead)
    side = np.append(regions.owners((now.stones * ~dead)[None]) * mover, 0)
    # Nobody plays in the opponent's territory: a small network answers such tries badly.
    is_allowed = np.isfinite(now.logits) & (side >= 0)
    ranked = [move for move in np.argsort(-now.logits).tolist() if is_allowed[move]]
    points = [move for move in ranked if move != passed]
    if (defence := next(_defences(position, now, points), None)) is not None:
        return defence
    # By area a dame is worth a point, though to the network it is worth none.
    dame = (move for move in points if side[move] == 0 and position.is_safe(move, mover))
    best, free = ranked[0], next(dame, passed)
    if side[best] == 0:
        return free
    # A stone at home must save more than it costs, and plainly so if no attack is in sight.
    needed = _NOISE if position.attack(mover, 2, best) is None else 0
    gain = mover * (player.after(now, best).lead - player.after(now, free).lead)
    return best if gain > needed else free


def _defences(position: Position, now: Evaluated, points: list[int]) -> Iterator[int]:
    """The points that meet an attack on the mover's stones, if there is one."""
    mover, cols = now.mover, now.stones.shape[1]
    if (attack := position.attack(mover)) is None:
        return
    for move in points:
        is_near = abs(move // cols - attack // cols) + abs(move % cols - attack % cols) <= _REACH
        is_met = is_near and position.after(move, mover).attack(mover, near=attack) is None
        if is_met and position.is_safe(move, mover):
            yield move
