"""A game as GTP tells it: stones set up, then moves of either colour in any order."""

import dataclasses

import numpy as np

from jaxgo import sgf
from jaxgo.go.rules import BLACK, WHITE, Rules
from jaxgo.sgf.values import result_text

Move = tuple[int, int]  # a colour, and a point or the pass


@dataclasses.dataclass(frozen=True)
class Transcript:
    rules: Rules
    komi: float
    setup: tuple[Move, ...] = ()
    handicap: int = 0
    moves: tuple[Move, ...] = ()

    @property
    def to_play(self) -> int:
        """Who would move next, taking turns."""
        if self.moves:
            return -self.moves[-1][0]
        return WHITE if self.handicap > 1 else BLACK

    @property
    def has_ended(self) -> bool:
        passes = [move == self.rules.pass_move for _, move in self.moves]
        # The first pass of a game may only take the button.
        return passes[-2:] == [True, True] and sum(passes) >= 2 + self.rules.button

    def after(self, colour: int, move: int) -> "Transcript":
        return dataclasses.replace(self, moves=(*self.moves, (colour, move)))

    def first(self, moves: int) -> "Transcript":
        """The same game, cut after this many moves."""
        return dataclasses.replace(self, moves=self.moves[:moves])

    def continues(self, earlier: "Transcript") -> bool:
        return self.first(len(earlier.moves)) == earlier

    def has_stones_of(self, other: "Transcript") -> bool:
        """Whether the same stones were set up and played, whatever the passes and the terms."""
        own, others = (
            (game.setup, [move for move in game.moves if move[1] != game.rules.pass_move])
            for game in (self, other)
        )
        return own == others

    def stones(self) -> np.ndarray:
        """int8[rows, cols], before the first move."""
        stones = np.zeros(self.rules.size, np.int8)
        for colour, point in self.setup:
            stones.flat[point] = colour
        return stones

    def to_sgf(
        self,
        result: str | None,
        black: str | None = None,
        white: str | None = None,
        note: str = "",
        to_play: int | None = None,
    ) -> str:
        says_turn = not self.moves and (self.setup or to_play == WHITE)
        record = sgf.from_moves(
            self.rules,
            self.moves,
            komi=self.komi,
            stones=self.stones(),
            handicap=self.handicap,
            to_play=to_play if says_turn else None,
            black=black,
            white=white,
            result=result,
            comments={len(self.moves): note} if note else None,
        )
        if self.moves and to_play and to_play != self.to_play:
            record = sgf.from_tree(sgf.Tree([*record.tree.nodes, {"PL": letter(to_play)}]))
        return sgf.to_text(record)


def setup_of(stones: np.ndarray) -> tuple[Move, ...]:
    """A board's stones, as a transcript holds them."""
    return tuple((int(stones.flat[point]), point) for point in np.flatnonzero(stones).tolist())


def letter(colour: int) -> str:
    return "B" if colour == BLACK else "W"


def result_by_count(lead: float) -> str:
    """Black's lead as a result, without the noise of a float32 komi."""
    return result_text(round(lead, 3))
