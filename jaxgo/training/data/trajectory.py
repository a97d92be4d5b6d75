"""Stretches of play as arrays, and as game records."""

import operator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jaxtyping import Bool, Float32, Int8, Int32

from jaxgo import sgf
from jaxgo.go.state import State, board, board_size, legal_moves, to_play


class Counters(NamedTuple):
    """What self-play remembers from one call to the next."""

    time: Array  # numbers the moves from a random start, and so says which get a full search
    opening: Array  # [batch]: the move at which a game's random opening is over
    finished: Array  # [batch]: how many games have ended in its place


class Trajectory(NamedTuple):
    """What `selfplay` played: arrays `[moves, batch, ...]`, all for the player to move.

    Attributes:
        states: The whole game before each move, to play on from or to start from.
        moves: The move played.
        policy: [moves, batch, num_moves], the search's chances, to learn from.
        values: What the search made of the position, from -1 to +1. It and the policy are NaN
            where the evaluator gave a NaN.
        outcomes: How the position's game ended: +1, -1, or 0 for a tie.
        scores: Its final lead.
        ownership: int8[moves, batch, rows, cols], each point's final owner.
        finished: Whether the game ended within these moves. If not, the three above are 0, as
            they are for most openings: a `Replay` fills them in later.
        searched: Whether to learn from the position. It is false after a cheap search, in a
            random opening, and where an actor says so.
        ends: Whether the move was its game's last.
        last: [batch], the games after the last move, to go on from.
        counters: To go on with, too.
        memory: The actor's, after the last move.
    """

    states: State
    moves: Int32[Array, "time batch"]
    policy: Float32[Array, "time batch moves"]
    values: Float32[Array, "time batch"]
    outcomes: Float32[Array, "time batch"]
    scores: Float32[Array, "time batch"]
    ownership: Int8[Array, "time batch rows cols"]
    finished: Bool[Array, "time batch"]
    searched: Bool[Array, "time batch"]
    ends: Bool[Array, "time batch"]
    last: State = None  # type: ignore[assignment]
    counters: Counters = None  # type: ignore[assignment]
    memory: Any = None

    def per_move(self) -> "Trajectory":
        """Only the arrays `[moves, batch, ...]`, for `jax.tree.map` to index."""
        return self._replace(last=None, counters=None, memory=None)  # type: ignore[arg-type]

    def records(self) -> list[sgf.Record]:
        """Every game, for `sgf.write`: those of the batch's first place, then of its second.

        A game that began earlier starts from set-up stones, and an unfinished one has no result.
        """
        return records_of(self, only_first=False)


def records_of(games: Trajectory, only_first: bool) -> list[sgf.Record]:
    """Every game, or else the first in each place, if it is finished."""
    games, seen = jax.device_get((games.per_move(), _seen(games.states)))
    places = [
        (span, lane)
        for lane, ends in enumerate(games.ends.T)
        for span in np.split(np.arange(len(ends)), np.flatnonzero(ends) + 1)
        if len(span) and (not only_first or (span[0] == 0 and games.finished[0, lane]))
    ]
    return [_record(*jax.tree.map(operator.itemgetter(at), (games, seen))) for at in places]


@jax.jit
def _seen(states: State) -> tuple[Array, ...]:
    return board(states), legal_moves(states), board_size(states)


def _record(game: Trajectory, seen: tuple[np.ndarray, ...]) -> sgf.Record:
    """Of one game's arrays."""
    (boards, legal, sizes), states = seen, game.states
    colours, moves = to_play(states).tolist(), game.moves.tolist()
    result = float(game.scores[-1] * colours[-1]) if game.ends[-1] else None
    if moves[-1] not in np.flatnonzero(legal[-1]):
        moves, result = moves[:-1], "W+F" if colours[-1] > 0 else "B+F"  # type: ignore[assignment]
    black, white = states.prisoners[0].tolist()  # SGF cannot set those up.
    return sgf.from_moves(
        states.rules,
        zip(colours, moves, strict=False),
        size=tuple(sizes[0].tolist()) if states.rules.mixed else None,
        komi=float(states.komi[0]) + (white - black) * (states.rules.scoring == "territory"),
        stones=boards[0],
        handicap=int(states.handicap[0]),
        to_play=colours[0],
        result=result,
    )
