"""From a line of SGF nodes to its positions."""

import itertools
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from jaxgo.engine.board import Board, Edit, Step, Turn
from jaxgo.engine.transcript import LONGEST_GAME, MOST_KOMI, Transcript, letter
from jaxgo.go.rule_names import rule_options
from jaxgo.go.rules import BLACK, EMPTY, MAX_SIZE, Rules
from jaxgo.sgf import values
from jaxgo.sgf.errors import excerpt

MOST_NODES = LONGEST_GAME  # of a game, with its variations

Node = dict[str, Annotated[list[str], Field(min_length=1)]]
Komi = Annotated[float, Field(ge=-MOST_KOMI, le=MOST_KOMI)]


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

    def game(self) -> Transcript:
        """Raises `ValueError` if a node cannot be played."""
        next(self.boards(len(self.nodes) - 1))
        return self._read()[0]

    def boards(self, start: int) -> Iterator[Board]:
        """The position at each node from this one on.

        Raises:
            ValueError: A node cannot be played. Those before it have been given.
        """
        game, ends, fault = self._read()
        depth = min(start, len(ends) - 1)
        try:
            board = next(boards := game.boards(ends[depth]))
            for first, last in itertools.pairwise(ends[depth:]):
                *_, board = board._replace(flaw=""), *itertools.islice(boards, last - first)
                yield board
                depth += 1
            if fault:
                raise fault
        except ValueError as error:
            moves = len(game.replace(steps=game.steps[: ends[depth]]).moves)
            place = f"after move {moves}" if depth else "at the start"
            raise ValueError(f"the record cannot be followed {place}: {error}") from None

    def _read(self) -> tuple[Transcript, list[int], ValueError | None]:
        """The game up to the first node that cannot be read, and the steps before each node."""
        terms = self.terms
        if (options := rule_options(terms.rules)) is None:
            raise ValueError(f"the rules '{excerpt(terms.rules)}' are not known")
        rules, fault = Rules((terms.rows, terms.cols), **options), None
        steps: list[Step] = [Turn(values.MOVERS[terms.first])]
        ends, to_place = [1], terms.handicap  # the stones of a handicap that comes as moves
        try:
            for node in self.nodes:
                if changes := tuple(
                    (values.STONES[name], point)
                    for name in filter(node.__contains__, values.STONES)
                    for point in _points(rules, node[name])
                ):
                    steps.append(Edit(changes))
                    to_place = 0
                for name in filter(values.MOVERS.__contains__, node):
                    steps.append((values.MOVERS[name], _move(rules, name, node[name][0])))
                    to_place = to_place - 1 if name == "B" else 0
                    steps += [Turn(BLACK)] * (to_place > 0)
                if "PL" in node and (turn := values.colour(node["PL"][0])):
                    steps.append(Turn(turn))
                ends.append(len(steps))
        except ValueError as error:
            fault = error
        game = Transcript(rules, terms.komi, (), terms.handicap, tuple(steps[: ends[-1]]))
        return game.without_move_limit(), ends, fault


def describe(board: Board) -> dict[str, Any]:
    state, view, flaw = board
    forbidden = np.flatnonzero((view.stones.ravel() == EMPTY) & ~view.legal[:-1]).tolist()
    reasons = {point: "suicide" if view.suicidal[point] else "ko" for point in forbidden}
    return {
        "stones": points_text(view.stones),
        "forbidden": {} if view.end else reasons,
        "turn": letter(int(view.to_play)),
        "last": int(view.last_move) if view.last_move >= 0 else None,
        "number": int(state.move_number),
        "prisoners": dict(zip("BW", state.prisoners.tolist(), strict=True)),
        "over": bool(view.end),
        "pass_ends": bool(view.pass_would_end),
        "flaw": flaw,
    }


def points_text(colours: np.ndarray) -> str:
    """A "B", "W" or "." for each point."""
    return "".join(np.array([".", "B", "W"])[colours.ravel()])


def _points(rules: Rules, texts: list[str]) -> list[int]:
    listed = values.point_list(rules.size, tuple(texts))
    return np.flatnonzero(values.point_mask(rules.size, listed)).tolist()


def _move(rules: Rules, name: str, text: str) -> int:
    try:
        return values.odd_move(rules.size, text)
    except ValueError as error:
        raise ValueError(f"{name}[{excerpt(text)}]: {error}") from None
