"""One game's record."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from jaxgo.go.rules import Rules
from jaxgo.go.state import State
from jaxgo.sgf import batches, terms
from jaxgo.sgf.tree import Tree


class Setup(NamedTuple):
    """Stones added or removed in the course of a game.

    Attributes:
        after: The number of moves played before it.
        points: bool[rows, cols], the points that change.
        stones: int8[rows, cols], what stands on them afterwards.
    """

    after: int
    points: np.ndarray
    stones: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A game: its whole tree, and what its main line says. Records are equal if their trees are.

    Get one from `read`, `parse`, `stream`, `from_moves` or `from_tree`.

    Attributes:
        size: `(rows, cols)`.
        komi: In points; None if the file neither gives nor shows it.
        handicap: The number of handicap stones, whether they are set up or played; or 0.
        rules_name: The rule set as the file names it, or None.
        result: The result as the file gives it, or None.
        winner: `BLACK`, `WHITE`, 0 for a draw; None if the result names none.
        margin: Black's lead in points; None if the game was not counted.
        black: Black's name, or None.
        white: White's name, or None.
        stones: int8[rows, cols], the stones set up before the first move.
        moves: int16[moves], as `jaxgo.play` takes them; -1 for a point off the board.
        colours: int8[moves], who played each. They need not alternate.
        to_play: Whose turn it is at the end.
        setups: The changes to the board after the first move, if any.
        territory: int8[rows, cols], `BLACK` and `WHITE` on the points marked as theirs (dead
            stones included) when the game ends; None if there are no marks.
        tree: Every node, property and variation.
        names_rules: Whether `rules_name` is a known rule set.
        rule_set: The name of the rules by which it is counted: the file's, or those assumed.
        file: Where the record was read, or "".
        index: Its place among that file's games, from 0.
        warnings: What the reader had to mend or assume.
    """

    size: tuple[int, int]
    komi: float | None
    handicap: int
    rules_name: str | None
    result: str | None
    winner: int | None
    margin: float | None
    black: str | None
    white: str | None
    stones: np.ndarray
    moves: np.ndarray
    colours: np.ndarray
    to_play: int
    setups: tuple[Setup, ...]
    territory: np.ndarray | None
    tree: Tree
    names_rules: bool
    rule_set: str
    file: str = ""
    index: int = 0
    warnings: tuple[str, ...] = ()

    def rules(self, **changes: Any) -> Rules:
        """The rules that the file names or shows, with a move limit that the game fits in.

        Rules that are only assumed have simple ko and no suicide. `changes` are as for `Rules`.
        """
        limit = Rules(self.size).max_moves
        while limit <= len(self.moves):
            limit *= 2
        options = terms.options_of(self.rule_set) or {}
        play = {} if self.names_rules else {"ko": "simple", "suicide": False}
        return Rules(self.size, **{**options, **play, "max_moves": limit, **changes})

    def state(self, move: int | None = None, *, rules: Rules | None = None) -> State:
        """The game after `move` moves (by default, all), with the next mover's turn.

        Illegal moves are played as recorded. Komi is 0 where the record has none.

        Raises:
            ValueError: The game has no such move, or sets up a chain with no liberty.
        """
        return batches.state_after(self, move, rules or self.rules())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.tree == other.tree

    def __repr__(self) -> str:
        rows, cols = self.size
        players = f"black={self.black!r}, white={self.white!r}"
        return f"Record({rows}x{cols}, {len(self.moves)} moves, {players}, result={self.result!r})"
