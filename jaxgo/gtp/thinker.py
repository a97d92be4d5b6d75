"""A player against the clock.

Compiling a search takes seconds. So a second thread rehearses everything that a game will need,
and a move that cannot wait makes do with what is ready: the search, or its priors, or a glance.
"""

import copy
import enum
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator

import jax
import numpy as np

from jaxgo.go.rules import BLACK, Rules
from jaxgo.gtp.board import Board
from jaxgo.gtp.clock import Allowance
from jaxgo.gtp.transcript import Transcript
from jaxgo.players import Player, Thought, endgame, instinct

UNHURRIED = Allowance(math.inf, math.inf)


class Ready(enum.IntEnum):
    """What has been compiled, in order."""

    NOTHING = 0
    FIRST_THOUGHT = 1
    SEARCH = 2
    COUNT = 3
    EVERYTHING = 4  # keeping a tree from one move to the next


class Thinker:
    """One player on one board."""

    def __init__(self, player: Player, rules: Rules) -> None:
        self.player, self._rules = player, rules
        self._ready, self._progress = Ready.NOTHING, threading.Condition()
        self._is_closed = self._was_asked = False
        self._has_searched = threading.Event()
        self._first_seconds = self._count_seconds = 0.0  # as last measured
        twin = copy.copy(player)
        twin.forget()
        self._thread = threading.Thread(target=self._prepare, args=(twin,), daemon=True)
        self._thread.start()

    def move(
        self,
        board: Board,
        allowance: Allowance,
        random: np.random.Generator,
        *,
        cleanup: bool = False,
        on_thought: Callable[[Thought], None] | None = None,
        avoid: np.ndarray | None = None,
    ) -> tuple[int, float]:
        """The move for the side to play, and its win rate or NaN. `avoid` is for `Player.avoid`."""
        start, view = time.monotonic(), board.view
        counts: list[endgame.Count] = []

        def judge() -> endgame.Count | None:
            self._has_searched.set()
            deadline = start + allowance.waiting
            is_ready = not counts and self.wait(Ready.COUNT, lambda: time.monotonic() > deadline)
            # A count is worth a little of the time that is kept in hand.
            if is_ready and self._count_seconds < max(allowance.waiting / 2, 0.05):
                counts.append(self._count(board))
            return counts[0] if counts else None

        if not view.sensible.any() and view.legal[-1]:
            return self._rules.pass_move, math.nan
        counted = judge() if view.pass_would_end and view.legal[-1] else None
        if counted and endgame.is_won(view, counted, cleanup=cleanup):
            return self._rules.pass_move, math.nan
        self._was_asked = True
        self.wait(Ready.SEARCH, lambda: time.monotonic() > start + allowance.waiting)
        # Time spent on waiting is not thinking time, but it may have used that up.
        deadline = min(time.monotonic() + allowance.thinking, start + allowance.waiting)
        thought = None
        self.player.avoid(avoid)
        for thought in self._thoughts(board, deadline - self._count_seconds, random):
            if on_thought:
                on_thought(thought)
        thought = thought or Thought(instinct.scores(board.state, random), math.nan)
        move = endgame.choose(
            self.player, self._rules, thought.scores, thought.win_rate, view, judge, cleanup=cleanup
        )
        self._has_searched.set()
        return move, thought.win_rate

    def wait(self, stage: Ready, gives_up: Callable[[], bool]) -> bool:
        """Whether the stage was reached before `gives_up` said so."""
        with self._progress:
            while self._ready < stage and not gives_up():
                self._progress.wait(0.01)
        if self._ready < Ready.EVERYTHING:
            self.player.forget()
        return self._ready >= stage

    def is_busy(self) -> bool:
        return self._thread.is_alive()

    def close(self, wait: bool = False) -> None:
        self._is_closed = True
        self._has_searched.set()
        if wait:
            self._thread.join()

    def _thoughts(
        self, board: Board, deadline: float, random: np.random.Generator
    ) -> Iterator[Thought]:
        last, is_timed = time.monotonic(), math.isfinite(deadline)
        can_search = self._ready >= Ready.SEARCH
        # A first thought is worth as much of the time kept in hand as a count is.
        if not self._ready or self._first_seconds > max(deadline - last, 0.02):
            self._first_seconds *= 0.9  # One slow move must not rule thinking out for good.
            return
        key = jax.random.key(random.integers(2**31))
        endless = is_timed and not self.player.is_capped
        thoughts = self.player.think_to_move(key, board.state, endless=endless)
        for number, thought in enumerate(thoughts):
            yield thought
            seconds, last = time.monotonic() - last, time.monotonic()
            if number == 0:
                self._first_seconds, seconds = seconds, 0.0
            if not can_search or last + 2 * seconds > deadline:
                return

    def _count(self, board: Board) -> endgame.Count:
        start = time.monotonic()
        counted = endgame.count(board.state, quick=True)
        self._count_seconds = time.monotonic() - start
        return counted

    def _prepare(self, twin: Player) -> None:
        try:
            for stage in self._rehearse(twin):
                self._reach(stage)
                if self._is_closed:
                    return
        except Exception as error:  # The move that needs the same will meet it, and report it.
            print(f"jaxgo gtp: {error}", file=sys.stderr)
        finally:
            self._reach(Ready.EVERYTHING)

    def _reach(self, stage: Ready) -> None:
        with self._progress:
            self._ready = stage
            self._progress.notify_all()

    def _rehearse(self, twin: Player) -> Iterator[Ready]:
        board, key = Board.at_start(Transcript(self._rules, 7.5), BLACK), jax.random.key(0)
        # Every move needs these, so they must not be compiled on the clock beside a search.
        instinct.effects(board.after((BLACK, 0)).turned(BLACK).state)
        yield Ready.NOTHING
        thoughts = twin.think_to_move(key, board.state, endless=False)
        thought = next(thoughts)
        yield Ready.FIRST_THOUGHT
        if (deeper := next(thoughts, None)) is None:
            # It thinks in one piece, so a clock has to know how long that takes.
            start = time.monotonic()
            next(twin.think(key, board.state))
            self._first_seconds = time.monotonic() - start
        yield Ready.SEARCH
        # Tracing holds the interpreter's lock, and would slow down a first move that is waiting.
        if not self._has_searched.wait(1.0) and self._was_asked:
            self._has_searched.wait()
        yield Ready.SEARCH
        endgame.count(board.state, quick=True)
        self._count(board)
        yield Ready.COUNT
        (deeper or thought).candidates()
        next(twin.think(key, board.state))
