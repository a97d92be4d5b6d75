"""A game in progress: its terms, its first stones, and then moves of either colour in any order."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxgo import sgf
from jaxgo.engine.board import Board, Edit, Move, Start, Step, Turn, replay
from jaxgo.go.handicap import handicap_shown
from jaxgo.go.rules import BLACK, WHITE, Rules
from jaxgo.sgf import values

LONGEST_GAME, MOST_KOMI = 20_000, 10_000  # that any door takes


@dataclasses.dataclass(frozen=True)
class Transcript:
    rules: Rules
    komi: float
    setup: tuple[Move, ...] = ()
    handicap: int = 0
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, record: sgf.Record, rules: Rules, komi: float) -> "Transcript":
        """A record's main line."""
        moves = np.where(record.moves < 0, rules.pass_move, record.moves)
        steps: list[Step] = list(zip(record.colours.tolist(), moves.tolist(), strict=True))
        for after, points, stones in reversed(record.setups):
            steps.insert(after, Edit(setup_of(stones, points)))
        game = cls(rules, komi, setup_of(record.stones), record.handicap, tuple(steps))
        return game.turned(record.to_play)

    def replace(self, **changes: Any) -> "Transcript":
        return dataclasses.replace(self, **changes)

    @functools.cached_property
    def moves(self) -> tuple[Move, ...]:
        return tuple(step for step in self.steps if not isinstance(step, Turn | Edit))

    @property
    def to_play(self) -> int:
        for step in reversed(self.steps):
            if not isinstance(step, Edit):
                return step.colour if isinstance(step, Turn) else -step[0]
        return WHITE if self.handicap > 1 else BLACK

    def after(self, colour: int, move: int) -> "Transcript":
        return self.replace(steps=(*self._unturned().steps, (colour, move)))

    def turned(self, colour: int) -> "Transcript":
        """With this colour to move."""
        game = self._unturned()
        return game if colour == game.to_play else game.replace(steps=(*game.steps, Turn(colour)))

    def _unturned(self) -> "Transcript":
        is_turned = self.steps and isinstance(self.steps[-1], Turn)
        return self.replace(steps=self.steps[:-1]) if is_turned else self

    def before(self, number: int) -> "Transcript":
        """The game as it stood after so many moves, and the turn of whoever made the next."""
        places = [n for n, step in enumerate(self.steps) if not isinstance(step, Turn | Edit)]
        if number >= len(places):
            return self
        return self.replace(steps=self.steps[: places[number]]).turned(self.moves[number][0])

    def with_shown_handicap(self) -> "Transcript":
        return self.replace(handicap=handicap_shown(self._stones(), self.moves))

    def without_move_limit(self) -> "Transcript":
        """People play with none, so ours gives way before a search would run into it."""
        if len(self.moves) > LONGEST_GAME:
            raise ValueError(f"a game may have at most {LONGEST_GAME:,} moves")
        limit = self.rules.max_moves
        while len(self.moves) + 8 > limit:
            limit *= 4
        return self.replace(rules=dataclasses.replace(self.rules, max_moves=limit))

    def boards(self, skipped: int = 0) -> Iterator[Board]:
        """The board after so many steps, and after each later one.

        Raises:
            ValueError: A chain that is set up has no liberty. The boards before it were given.
        """
        colour = next((s[0] for s in self.steps if not isinstance(s, Edit)), self.to_play)
        start = Start(self.rules, Edit(self.setup), self.handicap, colour)
        for board in replay(start, self.steps, skipped):
            yield board._replace(state=board.state.replace(komi=np.float32(self.komi)))

    def board(self) -> Board:
        return next(self.boards(len(self.steps)))

    def open_board(self) -> Board:
        """The board for the next move, even after two passes."""
        return self.board().turned(self.to_play)

    def restarted(self, skipped: int) -> "Transcript":
        """With its first steps replaced by a set-up, and nothing but moves after it."""
        setup = setup_of(next(self.boards(skipped)).view.stones) if skipped else self.setup
        # A move off the board counts as a pass.
        moves = self.replace(steps=self.steps[skipped:]).moves
        return self.replace(
            setup=setup, steps=tuple((c, m % self.rules.num_moves) for c, m in moves)
        )

    def to_sgf(self, result: str | None, note: str = "", **names: Any) -> str:
        says_turn = not self.moves and (self.setup or self.to_play == WHITE)
        record = sgf.from_moves(
            self.rules,
            self.moves,
            komi=self.komi,
            stones=self._stones(),
            handicap=self.handicap,
            to_play=self.to_play if says_turn else None,
            result=result,
            comments={len(self.moves): note} if note else None,
            **names,
        )
        nodes: list[Any] = list(record.tree.nodes)
        for place, step in enumerate((s for s in self.steps if not isinstance(s, Turn)), 1):
            if isinstance(step, Edit):
                nodes.insert(place, self._node(step))
        if self.moves and self.to_play == self.moves[-1][0]:
            nodes.append({"PL": letter(self.to_play)})
        return sgf.to_text(sgf.from_tree(sgf.Tree(nodes)))

    def _node(self, edit: Edit) -> dict[str, list[str]]:
        return {
            name: points
            for name, colour in values.STONES.items()
            if (
                points := [values.point_text(self.rules.size, p) for c, p in edit[0] if c == colour]
            )
        }

    def _stones(self) -> np.ndarray:
        return Edit(self.setup).applied(np.zeros(self.rules.size, np.int8))


def setup_of(stones: np.ndarray, points: np.ndarray | None = None) -> tuple[Move, ...]:
    """What stands on these points; by default, on those with stones."""
    chosen = np.flatnonzero(stones if points is None else points).tolist()
    return tuple((int(stones.flat[point]), point) for point in chosen)


def letter(colour: int) -> str:
    return "B" if colour == BLACK else "W"


def colour_of(word: str) -> int:
    if word.lower() not in ("b", "black", "w", "white"):
        raise ValueError(f"syntax error: {word[:20]!r} is not a colour")
    return values.MOVERS[word[0].upper()]


def rate_for(side: int, win_rate: float) -> float:
    """A win rate as it is for +1, and the opponent's for -1."""
    return win_rate if side > 0 else 1 - win_rate


def result_by_count(lead: float) -> str:
    """Black's lead as a result, without the noise of a float32 komi."""
    return values.result_text(round(lead, 3))
