"""A game's positions, step by step."""

import collections
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxgo._traces import make_room, unoptimised_jit
from jaxgo.go.moves import force
from jaxgo.go.rules import Rules
from jaxgo.go.setup import from_board
from jaxgo.go.state import End, State
from jaxgo.players.view import View, look
from jaxgo.sgf.playing import edit, hand_over

_MOST_BOARDS, _MOST_BYTES, _MOST_LINES = 1024, 1 << 27, 1 << 18  # that are remembered
_ONE_AT_A_TIME = threading.Lock()  # Two threads would each compile the same function.

Move = tuple[int, int]  # a colour, and a point or the pass


class Turn(NamedTuple):
    """A colour is given the move."""

    colour: int


class Edit(NamedTuple):
    """Points are set to a colour, or emptied."""

    changes: tuple[Move, ...]

    def applied(self, stones: np.ndarray) -> np.ndarray:
        stones = stones.copy()
        for colour, point in self.changes:
            stones.flat[point] = colour
        return stones


Step = Move | Turn | Edit


class Board(NamedTuple):
    """A position, on the device and on the host."""

    state: State
    view: View
    flaw: Literal["", "illegal", "off the board"] = ""  # of the last move

    def turned(self, colour: int) -> "Board":
        """With this colour to move, even out of turn or after two passes."""
        if colour == self.view.to_play and not self.view.end:
            return self
        return _run(_hand_over, self.state, np.int8(colour))._replace(flaw=self.flaw)

    def edited(self, stones: np.ndarray) -> "Board":
        return _run(_edit, self.state, stones)

    def after(self, step: Step) -> "Board":
        """A move is played whether or not it is legal."""
        if isinstance(step, Turn):
            return self.turned(step.colour)
        if isinstance(step, Edit):
            return self.edited(step.applied(self.view.stones))
        colour, move = step
        state, view, _ = self.turned(colour)
        flaw: Any = "off the board" if move < 0 else "" if view.legal[move] else "illegal"
        return _run(_force, state, np.int32(move))._replace(flaw=flaw)


class Start(NamedTuple):
    """All that a game's first position depends on, but for komi."""

    rules: Rules
    setup: Edit
    handicap: int
    colour: int

    def board(self) -> Board:
        make_room(self.rules)
        stones = self.setup.applied(np.zeros(self.rules.size, np.int8))
        return _run(_start, self.rules, stones, np.int8(self.colour), np.int32(self.handicap))


class _Replayer:
    """Plays only the steps that it has not seen. Any thread may use it."""

    def __init__(self) -> None:
        # A line of play has a number, found from that of the line before it and its last step.
        self._lines: dict[tuple[int, Any], int] = {}
        self._numbers = itertools.count(1)
        self._boards: collections.OrderedDict[int, Board] = collections.OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, start: Start, steps: Sequence[Step], skipped: int) -> Iterator[Board]:
        """The board after `skipped` steps, and after each later one."""
        with self._lock:
            if len(self._lines) > _MOST_LINES:
                self._lines.clear()
            lines = list(itertools.accumulate([start, *steps], self._number, initial=0))[1:]
            known = next((n for n in range(skipped, 0, -1) if lines[n] in self._boards), 0)
            board = self._boards.get(lines[known])
        board = board or start.board()
        for done in range(known, len(lines)):
            if done > known:
                board = self._boards.get(lines[done]) or board.after(steps[done - 1])
            self._remember(lines[done], board)
            if done >= skipped:
                yield board

    def _number(self, before: int, step: Any) -> int:
        line = before, step
        return self._lines.get(line) or self._lines.setdefault(line, next(self._numbers))

    def _remember(self, line: int, board: Board) -> None:
        with self._lock:
            if line in self._boards:
                return self._boards.move_to_end(line)
            self._boards[line] = board
            each = sum(leaf.nbytes for leaf in jax.tree.leaves(board.state))
            while len(self._boards) > min(_MOST_BOARDS, _MOST_BYTES // each + 1):
                self._boards.popitem(last=False)


replay = _Replayer()


def _run(function: Callable[..., State], *arguments: object) -> Board:
    with _ONE_AT_A_TIME:
        state = function(*arguments)
        view = look(state)
    if view.end == End.BAD_SETUP:
        raise ValueError("a chain of the stones set up has no liberty")
    return Board(state, view)


@unoptimised_jit
def _start(rules: Rules, stones: Array, colour: Array, handicap: Array) -> State:
    return from_board(rules, stones, colour, handicap=handicap)


_hand_over, _edit, _force = map(unoptimised_jit, (hand_over, edit, force))
