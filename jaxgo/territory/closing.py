"""The last moves, which records leave out: the dame, and the connections that they force."""

import numpy as np

from jaxgo.territory import regions
from jaxgo.territory.playing_network import Evaluated, PlayingNetwork
from jaxgo.territory.tactics import Position

_MOST_MOVES = 60


def closing_moves(player: PlayingNetwork, now: Evaluated, dead: np.ndarray) -> list[int]:
    """The moves in turn, up to the last stone. The network orders them."""
    moves, passed = list[int](), now.stones.size
    while len(moves) < _MOST_MOVES and moves[-2:] != [passed] * 2:
        moves.append(move := _next_move(player, now, dead))
        now = player.after(now, move)
        dead = dead & (now.stones != 0)
    while moves[-1:] == [passed]:
        moves.pop()
    return moves


def _next_move(player: PlayingNetwork, now: Evaluated, dead: np.ndarray) -> int:
    mover, passed = now.mover, now.stones.size
    side = np.append(regions.owners((now.stones * ~dead)[None]) * mover, 0)
    # Nobody plays in the opponent's territory: a small network answers such tries badly.
    is_allowed = np.isfinite(now.logits) & (side >= 0)
    ranked = [move for move in np.argsort(-now.logits).tolist() if is_allowed[move]]
    # By area a dame is worth a point, though to the network it is worth none.
    dame = (move for move in ranked if move != passed and side[move] == 0)
    position = Position.of(now.stones, dead)
    best, free = ranked[0], next((move for move in dame if position.is_safe(move, mover)), passed)
    if side[best] == 0:
        return free
    # A stone at home must save more than it costs.
    gain = mover * (player.after(now, best).lead - player.after(now, free).lead)
    return best if gain > 0 else free
