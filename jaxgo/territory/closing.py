"""The last moves, which records leave out: the dame, and the connections that they force."""

import numpy as np

from jaxgo.territory import regions
from jaxgo.territory.judge import Judge, Sight

_MOST_MOVES = 60
_NOISE = 4.0  # points, in a small network's lead


def closing_moves(judge: Judge, sight: Sight, owner: np.ndarray) -> list[int]:
    """The moves in turn, as the network would play them.

    Nobody may play in the opponent's territory: a small network answers such tries badly.
    """
    stones, moves, passed = sight.stones, list[int](), sight.stones.size
    area = regions.owners(stones * (regions.life(stones[None], owner[None]) >= 0)).ravel()
    owners = np.append(area, np.int8(0))
    while len(moves) < _MOST_MOVES and moves[-2:] != [passed] * 2:
        allowed = np.append((area != -sight.mover) | (stones.ravel() == -sight.mover), True)
        move, free = _best(sight, allowed), _best(sight, allowed & (owners != sight.mover))
        dame = np.isfinite(sight.logits) & np.append(area == 0, False)
        # By area a dame is worth a point, though to the network it is worth none.
        if free == passed and dame.any() and _is_safe(judge, sight, _best(sight, dame)):
            free = _best(sight, dame)
        # A stone at home must save more than it costs.
        if owners[move] != sight.mover or _gain(judge, sight, move, free) <= 0:
            move = free
        moves.append(move)
        sight = judge.after(sight, move)
    return moves


def _is_safe(judge: Judge, sight: Sight, move: int) -> bool:
    """Whether a move neither puts itself in atari nor ruins a seki."""
    stones = judge.after(sight, move).stones[None]
    blocks = regions.components(stones)
    has_room = regions.liberties(stones, blocks)[blocks.flat[move]] > 1
    return bool(has_room) and _gain(judge, sight, move, stones.size) > -_NOISE


def _gain(judge: Judge, sight: Sight, move: int, other: int) -> float:
    """How many points better one move is than another."""
    return sight.mover * (judge.after(sight, move).lead - judge.after(sight, other).lead)


def _best(sight: Sight, allowed: np.ndarray) -> int:
    return int(np.argmax(np.where(allowed, sight.logits, -np.inf)))
