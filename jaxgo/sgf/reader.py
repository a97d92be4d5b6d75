"""From a tree to a record: what the main line means as a game of Go."""

import functools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from types import MappingProxyType
from typing import TypeVar

import numpy as np

from jaxgo.go.rules import BLACK, EMPTY, WHITE, Rules
from jaxgo.go.setup import handicap_moves
from jaxgo.sgf import terms, values
from jaxgo.sgf.encoding import decode
from jaxgo.sgf.errors import (
    MAX_BYTES,
    MAX_GAMES,
    MAX_MOVES,
    MAX_SETUPS,
    TOO_LARGE,
    TOO_MANY,
    SgfError,
    excerpt,
)
from jaxgo.sgf.grammar import parse_trees
from jaxgo.sgf.packing import Setup, Setups
from jaxgo.sgf.record import Record
from jaxgo.sgf.servers import server_tree
from jaxgo.sgf.tree import Node, Tree, deferred_tree, with_main_line

T = TypeVar("T")

_MARKS = {"TB": BLACK, "TW": WHITE}
_MORE = frozenset({*values.STONES, *_MARKS, "PL"})
_DECIMAL = re.compile(r"[-+]?[0-9]+(?:\.[0-9]+)?")
_GAME_INFO = frozenset({"GM", "SZ", "KM", "HA", "RU", "RE", "PB", "PW", "AP", "TE", "KO", "HD"})
_CLUES = frozenset({"AP", "RU", "DT", "PC", "SO", "TC", "TT"})
_GAME_INFO |= _CLUES
_LONGEST_INFO = 10_000


def parse(data: bytes | str, *, file: str = "", encoding: str | None = None) -> list[Record]:
    """Every game in some SGF, or the game in some GIB, NGF or UGF.

    Args:
        data: The bytes of a file, or its text.
        file: A name for messages.
        encoding: The bytes' encoding, in place of the one that would be worked out.

    Raises:
        SgfError: Some part cannot be read without guessing.
    """
    return gathered(games_in(data, file, encoding))


def gathered(games: Iterable[Record | SgfError]) -> list[Record]:
    """All the games at once, or the first fault."""
    records = []
    for game in games:
        if isinstance(game, SgfError):
            raise game
        records.append(game)
    return records


def from_tree(tree: Tree) -> Record:
    """The record of a tree, such as an edited one, or one with another variation put first."""
    return _Reader(tree, []).record("", 0)


def games_in(data: bytes | str, file: str, encoding: str | None) -> Iterator[Record | SgfError]:
    """Each game, or why it cannot be read. A damaged game does not hide the later ones."""
    if not isinstance(data, bytes | bytearray | str):
        raise TypeError(f"expected SGF as bytes or text, not {type(data).__name__}")
    try:
        if len(data) > MAX_BYTES:
            raise SgfError(TOO_LARGE)
        text, warnings = (data, []) if isinstance(data, str) else decode(bytes(data), encoding)
        other = server_tree(text)
        for index, parsed in enumerate([(*other, None)] if other else parse_trees(text)):
            if index == MAX_GAMES:
                raise SgfError(TOO_MANY)
            if isinstance(parsed, SgfError):
                yield SgfError(parsed.cause, parsed.place, file)
                continue
            tree, slips, again = parsed
            try:
                kept = deferred_tree(functools.partial(_respelled, again)) if again else None
                yield _Reader(tree, warnings + slips).record(file, index, kept)
            except SgfError as error:
                game = f"game {index + 1}, " if index else ""
                yield SgfError(error.cause, game + error.place, file)
    except SgfError as error:
        yield SgfError(error.cause, error.place, file)


def _respelled(read: Callable[[], Tree]) -> Tree:
    return from_tree(read()).tree


class _Reader:
    """Reads one main line, and puts the standard's spelling in place of a dialect's."""

    def __init__(self, tree: Tree, warnings: list[str]) -> None:
        self.tree, self.warnings = tree, warnings
        self.line = tree.main_line()
        self.respelled = False
        # The first node with each property. Old files have some of these after the root.
        self.info: dict[str, int] = {}
        for number, node in enumerate(self.line):
            if not _GAME_INFO.isdisjoint(node):
                self.info = dict.fromkeys(_GAME_INFO.intersection(node), number) | self.info
        if (game := self.text("GM")) and game.lower() not in ("1", "go"):
            raise self.error(
                self.info["GM"], "GM", game, "this is not a game of Go, which is GM[1]"
            )
        self.size = self.meaning("SZ", values.board_size) or (19, 19)
        self.moves: list[int] = []
        self.colours: list[int] = []
        self.setups = Setups()
        self.territory: np.ndarray | None = None
        self.to_play: int | None = None

    def record(self, file: str, index: int, tree: Tree | None = None) -> Record:
        rows, cols = self.size
        self.respell(0, "CA", ["UTF-8"])  # the tree is text now, and is written as UTF-8
        if "SZ" in self.info:
            self.respell(self.info["SZ"], "SZ", [f"{cols}:{rows}" if rows != cols else str(rows)])
        in_stones = values.is_in_stones(self.text("KM") or "")
        stated_komi, stated_handicap = self.komi(), self.handicap()
        self.follow_main_line()
        stones = np.zeros(self.size, np.int8)
        if self.setups and self.setups[0].after == 0:
            stones = self.setups.pop(0).stones
        elif stated_handicap and stated_handicap > 1 and self.colours[:1] != [BLACK]:
            stones = self.implied_handicap(stated_handicap)
        result = self.text("RE")
        winner, margin = values.result(result or "")
        clues = self.clues(stones, margin, stated_komi, in_stones)
        handicap = terms.handicap(clues, stated_handicap, self.warnings)
        named = terms.named_rules(clues)
        komi = terms.komi(clues, handicap, stated_komi, named, self.warnings)
        if komi is not None and komi != stated_komi:
            self.respell(self.info.get("KM", 0), "KM", [values.number_text(komi)])
        rule_set = named or terms.rules(clues, handicap, komi, self.warnings)
        if in_stones and komi != 7.5 and "RU" not in self.info:
            self.respell(0, "RU", [rule_set])  # In points, the komi no longer shows the rules.
        return Record(
            size=self.size,
            komi=komi,
            handicap=handicap,
            rules_name=self.text("RU"),
            result=result,
            winner=winner,
            margin=clues.margin,
            black=self.text("PB"),
            white=self.text("PW"),
            stones=stones,
            moves=np.array(self.moves, np.int16),
            colours=np.array(self.colours, np.int8),
            to_play=self.to_play or self.next_in_turn(stones, handicap),
            setups=self.setups or (),
            territory=self.territory,
            tree=tree or (with_main_line(self.tree, self.line) if self.respelled else self.tree),
            names_rules=bool(named),
            rule_set=rule_set,
            file=file,
            index=index,
            warnings=tuple(map(sys.intern, self.warnings)),
        )

    def clues(
        self, stones: np.ndarray, margin: float | None, komi: float | None, in_stones: bool
    ) -> terms.Clues:
        info = {name: self.text(name) or "" for name in _CLUES.intersection(self.info)}
        info["AP"] = self.program()
        in_stones = in_stones or "子" in (self.text("RE") or "")
        is_ours = info["AP"].startswith("jaxgo")
        if margin and margin % 0.5 == 0.25 and not (komi or 0) % 0.5 and not is_ours:
            margin, in_stones = 2 * margin, True
            self.warnings.append(f"the result is in stones, and was read as {abs(margin):g} points")
        marks = None if self.setups else self.territory
        moves, colours = self.moves, self.colours
        return terms.Clues(info, stones, moves, colours, self.to_play, marks, margin, in_stones)

    def program(self) -> str:
        """The AP. Fox names itself in a second one."""
        given = self.line[self.info["AP"]]["AP"] if "AP" in self.info else ()
        return " ".join(text[:200].strip() for text in given[:10])

    def next_in_turn(self, stones: np.ndarray, handicap: int) -> int:
        if not self.colours:
            is_head_start = stones.min() == 0 and stones.sum() > (0 if handicap else 1)
            return WHITE if is_head_start else BLACK
        is_placing = len(self.moves) < handicap and WHITE not in self.colours and not stones.any()
        return BLACK if is_placing else -self.colours[-1]

    def follow_main_line(self) -> None:
        table = values.move_table(self.size)
        for number, node in enumerate(self.line):
            name = "B" if "B" in node else "W"
            given = node.get(name)
            is_plain = len(node) == 1 or (
                _MORE.isdisjoint(node) and not ("B" in node and "W" in node)
            )
            if is_plain and given and len(given) == 1 and given[0] in table:
                self.add_move(name, table[given[0]])
            else:
                self.read_node(number, node)
        if len(self.moves) > MAX_MOVES:
            raise SgfError(f"a main line may hold {MAX_MOVES:,} moves at most", "the end")

    def add_move(self, name: str, move: int) -> None:
        self.moves.append(move)
        self.colours.append(values.MOVERS[name])
        self.to_play = None
        if self.territory is not None and move != self.size[0] * self.size[1]:
            self.territory = None  # play went on, so the marks were not final

    def read_node(self, number: int, node: Node) -> None:
        if not values.STONES.keys().isdisjoint(node):
            self.set_up(number)
        for name in filter(values.MOVERS.__contains__, node):
            self.add_move(name, self.move(number, name))
        if "PL" in node:
            self.to_play = self.converted(number, "PL", values.colour)
        if not _MARKS.keys().isdisjoint(node):
            points, owners = self.painted(number, _MARKS)
            self.territory = owners if points.any() else self.territory

    def move(self, number: int, name: str) -> int:
        table = values.move_table(self.size)
        given = self.line[number][name]
        if len(given) == 1 and given[0] in table:
            return table[given[0]]
        move = self.converted(number, name, lambda text: values.odd_move(self.size, text))
        assert move is not None
        if move != values.OFF_BOARD:
            self.respell(number, name, [values.point_text(self.size, move)])
        return move

    def set_up(self, number: int) -> None:
        points, stones = self.painted(number, values.STONES)
        if not points.any():
            return
        if self.setups and self.setups[-1].after == len(self.moves):
            earlier = self.setups.pop()
            points, stones = points | earlier.points, np.where(points, stones, earlier.stones)
        if len(self.setups) >= MAX_SETUPS:
            cause = f"a main line may set up stones {MAX_SETUPS:,} times at most"
            raise SgfError(cause, self.place(number))
        self.setups.append(Setup(len(self.moves), points, stones))

    def painted(self, number: int, colours: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
        """The points that some lists of a node name, and the colour that each gets."""
        points, board = np.zeros(self.size, bool), np.zeros(self.size, np.int8)
        for name in filter(self.line[number].__contains__, colours):
            listed = values.point_list(self.size, self.line[number][name])
            self.respell(number, name, listed or [""])
            try:
                named = values.point_mask(self.size, listed)
            except ValueError as error:
                raise SgfError(f"{name}: {error}", self.place(number)) from None
            if (clash := named & (board != EMPTY)).any():
                point = values.point_text(self.size, int(clash.argmax()))
                raise self.error(number, name, point, "the point is given to both colours")
            points |= named
            board[named] = colours[name]
        return points, board

    def komi(self) -> float | None:
        # Cyberoro's files have TE for the event, KO for komi and HD for the handicap.
        name = "KO" if "KM" not in self.info and self.is_cyberoro("KO") else "KM"
        program, points = self.program(), self.size[0] * self.size[1]
        komi = self.meaning(name, lambda text: values.komi(text, program, points))
        if komi is None:
            return None
        given = self.text(name) or ""
        is_literal = bool(_DECIMAL.fullmatch(given)) and float(given) == komi
        if not is_literal:
            self.warnings.append(f"{name}[{excerpt(given)}] was read as {komi:g}")
        elif abs(komi) >= 50 and not program.startswith("jaxgo"):
            self.warnings.append(
                f"{name}[{excerpt(given)}] is a very large komi, and may be scaled"
            )
        if not is_literal or self.line[self.info[name]].get("KM") != (given,):
            self.respell(self.info[name], "KM", [values.number_text(komi)])
        return komi

    def handicap(self) -> int | None:
        name = "HD" if "HA" not in self.info and self.is_cyberoro("HD") else "HA"
        handicap = self.meaning(name, values.handicap)
        if handicap:
            self.respell(self.info[name], "HA", [str(handicap)])
        return handicap

    def is_cyberoro(self, name: str) -> bool:
        return self.info.get("TE") == self.info.get(name) == 0

    def implied_handicap(self, handicap: int) -> np.ndarray:
        """The usual points, for a file that states a handicap but gives no stones."""
        stones = np.zeros(self.size, np.int8)
        if not self.moves:
            self.warnings.append(f"HA[{handicap}] is stated, but no stones are given")
            return stones
        try:
            points = handicap_moves(Rules(self.size), handicap)
        except ValueError:
            points = []
        if points and handicap == 3:
            # Programs differ on the third corner, but a move on one of the two rules it out.
            corners = handicap_moves(Rules(self.size), 4)[2:]
            free = [corner for corner in corners if corner not in self.moves]
            points = points[:2] + free if len(free) == 1 else []
        if not points or not set(points).isdisjoint(self.moves[:20]):
            cause = "the stones are not given, and where they stood can only be guessed; add AB"
            raise self.error(self.info["HA" if "HA" in self.info else "HD"], "HA", handicap, cause)
        stones.flat[points] = BLACK
        self.warnings.append(f"HA[{handicap}] comes with no stones; the usual points were taken")
        self.respell(0, "AB", [values.point_text(self.size, point) for point in points])
        return stones

    def text(self, name: str) -> str | None:
        """A game-info property on one line; None if it is absent or blank."""
        given = self.line[self.info[name]][name] if name in self.info else ()
        return next(filter(None, (" ".join(text[:_LONGEST_INFO].split()) for text in given)), None)

    def meaning(self, name: str, convert: Callable[[str], T | None]) -> T | None:
        return self.converted(self.info[name], name, convert) if name in self.info else None

    def converted(self, number: int, name: str, convert: Callable[[str], T | None]) -> T | None:
        """The meaning of a property that should have one value. Repeats must agree."""
        meanings = {}
        for text in self.line[number][name]:
            try:
                meanings[convert(text)] = text
            except ValueError as error:
                raise self.error(number, name, text, str(error)) from None
        meanings.pop(None, None)
        if len(meanings) > 1:
            both = "][".join(meanings.values())
            raise self.error(number, name, both, "the values disagree; keep one")
        return next(iter(meanings), None)

    def respell(self, number: int, name: str, texts: Iterable[str]) -> None:
        if self.line[number].get(name) != (spelled := tuple(texts)):
            self.line[number] = MappingProxyType({**self.line[number], name: spelled})
            self.respelled = True

    def place(self, number: int) -> str:
        moves = sum("B" in node or "W" in node for node in self.line[: number + 1])
        if "B" in self.line[number] or "W" in self.line[number]:
            return f"move {moves}"
        return f"after move {moves}" if moves else f"node {number + 1}"

    def error(self, number: int, name: str, value: object, cause: str) -> SgfError:
        return SgfError(f"{name}[{excerpt(str(value))}]: {cause}", self.place(number))
