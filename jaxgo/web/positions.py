"""From a line of SGF nodes to its positions."""

import collections
import hashlib
import itertools
import threading
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

import jax
import numpy as np
from pydantic import BaseModel, Field

from jaxgo.go.rule_names import rule_options
from jaxgo.go.rules import BLACK, EMPTY, MAX_SIZE, Rules
from jaxgo.go.state import pass_would_end
from jaxgo.gtp.board import Board
from jaxgo.gtp.transcript import Transcript, letter, setup_of
from jaxgo.players.instinct import Chains
from jaxgo.sgf import values
from jaxgo.sgf.errors import excerpt

MOST_NODES = 20_000  # of a game, with its variations
_CACHE_BYTES = 1 << 27
_MOST_CACHED = 1024


Node = dict[str, Annotated[list[str], Field(min_length=1)]]
Komi = Annotated[float, Field(ge=-10_000, le=10_000)]


class Terms(BaseModel):
    """What holds for a whole game, as `sgf.Record` reads it."""

    rows: int = Field(ge=1, le=MAX_SIZE)
    cols: int = Field(ge=1, le=MAX_SIZE)
    rules: str = Field(max_length=200)  # as `rules_text` writes them
    komi: Komi
    handicap: int = Field(ge=0, lt=10_000)
    first: Literal["B", "W"]


class Line(BaseModel):
    """A game from its root to some node."""

    terms: Terms
    nodes: list[Node] = Field(min_length=1, max_length=MOST_NODES)

    def rules(self) -> Rules:
        size, options = (self.terms.rows, self.terms.cols), rule_options(self.terms.rules)
        if options is None:
            raise ValueError(f"the rules '{excerpt(self.terms.rules)}' are not known")
        # The page has no move limit, so ours gives way before a search would run into it.
        limit, moves = Rules(size).max_moves, sum(len(values.MOVERS.keys() & n) for n in self.nodes)
        while moves + 8 > limit:
            limit *= 4
        return Rules(size, **options, max_moves=limit)


class Position(NamedTuple):
    board: Board
    game: Transcript  # since the last set-up, for an outside program
    number: int  # of moves played
    flaw: Literal["", "illegal", "off the board"] = ""  # of the last move, in a record

    def describe(self) -> dict[str, Any]:
        view = self.board.view
        return {
            "stones": points_text(view.stones),
            "forbidden": {} if view.end else self._forbidden(),
            "turn": letter(int(view.to_play)),
            "last": self.game.moves[-1][1] if self.game.moves else None,
            "number": self.number,
            "prisoners": dict(zip("BW", self.board.state.prisoners.tolist(), strict=True)),
            "over": bool(view.end),
            "pass_ends": bool(pass_would_end(self.board.state)),
            "flaw": self.flaw,
        }

    def _forbidden(self) -> dict[int, str]:
        """Why each empty point that is not legal is not."""
        view, reasons = self.board.view, {}
        points = np.flatnonzero((view.stones.ravel() == EMPTY) & ~view.legal[:-1]).tolist()
        if points:
            chains = Chains(view.stones)
            for point in points:
                effect = chains.effect(int(view.to_play), point)
                is_allowed = self.game.rules.suicide and effect.size > 1
                reasons[point] = (
                    "ko" if effect.liberties or effect.taken or is_allowed else "suicide"
                )
        return reasons


def points_text(colours: np.ndarray) -> str:
    """A "B", "W" or "." for each point."""
    return "".join(np.array([".", "B", "W"])[colours.ravel()])


class Positions:
    """Plays lines, from the latest of their positions that it remembers."""

    def __init__(self) -> None:
        self._known: collections.OrderedDict[bytes, Position] = collections.OrderedDict()
        self._lock = threading.Lock()

    def last(self, line: Line) -> Position:
        return next(self.since(line, len(line.nodes) - 1))

    def since(self, line: Line, start: int) -> Iterator[Position]:
        """The position at each node from this one on.

        Raises:
            ValueError: A node cannot be played. Those before it have been given.
        """
        rules = line.rules()
        seed = repr((rules, line.terms)).encode()
        keys = list(itertools.accumulate(line.nodes, _chained, initial=seed))[1:]
        with self._lock:
            known = next((n for n in range(start, -1, -1) if keys[n] in self._known), -1)
            position = self._known.get(keys[known]) if known >= 0 else None
        if position and known == start:
            yield position
        for depth in range(known + 1, len(keys)):
            node = line.nodes[depth]
            try:
                position = _after(position, node, line.terms, rules)
            except ValueError as error:
                place = f"after move {position.number}" if position else "at the start"
                raise ValueError(f"the record cannot be followed {place}: {error}") from None
            self._remember(keys[depth], position)
            if depth >= start:
                yield position

    def _remember(self, key: bytes, position: Position) -> None:
        each = sum(leaf.nbytes for leaf in jax.tree.leaves(position.board))
        with self._lock:
            self._known[key] = position
            self._known.move_to_end(key)
            while len(self._known) > min(_MOST_CACHED, _CACHE_BYTES // each + 1):
                self._known.popitem(last=False)


def _chained(key: bytes, node: Node) -> bytes:
    return hashlib.sha256(key + ascii(node).encode()).digest()


def _after(position: Position | None, node: Node, terms: Terms, rules: Rules) -> Position:
    if position is None or not values.STONES.keys().isdisjoint(node):
        position = _set_up(position, node, terms, rules)
    board, game, number, flaw = position._replace(flaw="")
    for name in filter(values.MOVERS.__contains__, node):
        colour, move = values.MOVERS[name], _move(rules, name, node[name][0])
        board = board.turned(colour)
        if move == values.OFF_BOARD:
            move, flaw = rules.pass_move, "off the board"
        elif not board.view.legal[move]:
            flaw = "illegal"
        board, game, number = board.after(colour, move), game.after(colour, move), number + 1
    is_placing = not game.setup and all(colour == BLACK for colour, _ in game.moves)
    if number < terms.handicap and game.moves and is_placing:  # a handicap that comes as moves
        board = board.turned(BLACK)
    if "PL" in node and (turn := values.colour(node["PL"][0])):
        board = board.turned(turn)
    return Position(board, game, number, flaw)


def _move(rules: Rules, name: str, text: str) -> int:
    try:
        return values.odd_move(rules.size, text)
    except ValueError as error:
        raise ValueError(f"{name}[{excerpt(text)}]: {error}") from None


def _set_up(before: Position | None, node: Node, terms: Terms, rules: Rules) -> Position:
    stones = before.board.view.stones.copy() if before else np.zeros(rules.size, np.int8)
    for name in filter(node.__contains__, values.STONES):
        listed = values.point_list(rules.size, tuple(node[name]))
        stones[values.point_mask(rules.size, listed)] = values.STONES[name]
    game = Transcript(rules, terms.komi, setup_of(stones), terms.handicap)
    turn = int(before.board.view.to_play) if before else values.MOVERS[terms.first]
    # A transcript's first move says whose turn it is. It is not played.
    board = Board.at_start(game.after(turn, rules.pass_move))
    if before is None:
        return Position(board, game, 0)
    state = board.state.replace(prisoners=before.board.state.prisoners)
    return Position(board._replace(state=state), game, before.number)
