"""One game's record."""

import dataclasses
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int8

from jaxgo.go.rules import Rules
from jaxgo.go.state import End, State
from jaxgo.sgf import terms
from jaxgo.sgf.errors import SgfError
from jaxgo.sgf.packing import packing
from jaxgo.sgf.playing import MainLine, play_lines, why_bad_setup
from jaxgo.sgf.tree import Tree


@packing("territory")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Record(MainLine):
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
    rules_name: str | None
    result: str | None
    winner: int | None
    margin: float | None
    black: str | None
    white: str | None
    territory: Int8[np.ndarray, "rows cols"] | None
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
        stop = len(self.moves) if move is None else operator.index(move)
        if not 0 <= stop <= len(self.moves):
            name = f"{self.file}: " if self.file else ""
            raise ValueError(f"{name}there is no move {move}: the game has {len(self.moves)}")
        states, _ = play_lines(rules or self.rules(), [self], np.array([stop], np.int32))
        state = jax.tree.map(lambda leaf: jnp.asarray(leaf[0]), states)
        if int(state.end) == End.BAD_SETUP:
            raise bad_setup(self, state)
        return state

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.tree == other.tree

    def __repr__(self) -> str:
        rows, cols = self.size
        players = f"black={self.black!r}, white={self.white!r}"
        return f"Record({rows}x{cols}, {len(self.moves)} moves, {players}, result={self.result!r})"


def bad_setup(record: Record, state: State) -> SgfError:
    """Where and why a game stopped with `End.BAD_SETUP`."""
    cause, place = why_bad_setup(state)
    game = f"game {record.index + 1}, " if record.index else ""
    return SgfError(cause, game + place, record.file)
