"""From text to trees: SGF's grammar, and the slips that can be mended without a guess."""

import functools
import re
from collections.abc import Callable, Iterator
from types import MappingProxyType
from typing import NamedTuple

from jaxgo.sgf.errors import MAX_DEPTH, MAX_ITEMS, SgfError, excerpt
from jaxgo.sgf.tree import UNDIVIDED, Node, Tree, composed, unchecked_tree, unix_lines

# Every repeat is possessive, so that no input makes a pattern backtrack.
_VALUE = r"\[((?:[^\\\]]++|\\.)*+)\]"
# Some servers leave a literal backslash-n between properties.
_GAP = r"(?:[\s\ufeff\u200b\x00\x1a]++|\\[rn])*+"
_TOKEN = re.compile(
    rf"""{_GAP}(?:
        (?P<moves>(?:;[BW]\[[a-z][a-z]\]\s*+(?=[;()])){{1,4096}}+)
      | (?P<nested>(?:\(;[BW]\[[a-z][a-z]\]\s*+(?=\()){{1,4096}}+)
      | (?P<property>(?P<node>;\s*+)?(?P<name>[A-Za-z]{{1,100}}+)\s*+(?:(?P<first>{_VALUE})|(?=\[)))
      | (?P<mark>[;()])
      | (?P<points>(?:\[[a-z][a-z]\]){{2,4096}}+)
      | (?P<value>{_VALUE})
      | (?P<other>.|\Z)
    )""",
    re.DOTALL | re.VERBOSE,
)
_VALUE_OR_REST = re.compile(r"\[((?:[^\\\]]++|\\.)*+)(\]|\\?\Z)", re.DOTALL)
_PLAIN_MOVE = re.compile(r"[BW]\[..")
_GAME_START = re.compile(r"\(\s*+(?:;[\s;]*+(?:[A-Za-z]++\s*+\[|[()]|\Z)|[A-Z]{1,2}\[)")
_GAME_CONTENT = re.compile(r"(?:;\s*+[BW]|A[BW])\[[a-zA-Z]{2}\]")
_FIRST_HALF = re.compile(r"(?:[^\\:]++|\\.)*+(?=:)", re.DOTALL)
_BALANCED = re.compile(r"\[((?:[^\\\[\]]++|\\.|\[[^\[\]]*+\])*+)\]", re.DOTALL)
_SWALLOWED = re.compile(r"(?<![A-Za-z])[A-Z]{1,2}\[[^\[\]]*+\Z")
_SWALLOWED_START = re.compile(r"\(\s*+;\s*+[A-Za-z]++\s*+\[[^\[\]]*+\Z")
_PROPERTY = re.compile(r"\s*+[A-Za-z]++\s*+\[")
# A first node with a property that no variation has. One that a comment quotes has "\]" for "]".
_ROOT = re.compile(
    r"""\(\s*+;(?:[^;()\[\]]|\[(?:[^\\\[\]]|\\[^\[])*+\])*?
    (?<![A-Za-z])(?:GM|FF|SZ|CA|AP|PB|PW)\s*+\[(?![^\[\]]*+(?<=\\))""",
    re.VERBOSE,
)

_TEXTS = frozenset({"C", "GC", "N", "PB", "PW", "GN", "EV", "PC", "SO", "CP", "AN", "US"})
_POINT_LISTS = frozenset({"AB", "AE", "AW", "TB", "TW"})
_LONG_NAMES = {
    "addblack": "AB",
    "addempty": "AE",
    "addwhite": "AW",
    "black": "B",
    "comment": "C",
    "date": "DT",
    "fileformat": "FF",
    "game": "GM",
    "handicap": "HA",
    "komi": "KM",
    "player": "PL",
    "playerblack": "PB",
    "playerwhite": "PW",
    "result": "RE",
    "rules": "RU",
    "size": "SZ",
    "white": "W",
}


def parse_trees(text: str) -> Iterator[tuple[Tree, list[str], Callable[[], Tree]] | SgfError]:
    """Each game tree of a collection, with a warning for each kind of slip met in it.

    Third comes a function that reads the tree again. A damaged game gives its fault instead, and
    reading goes on at the next root.
    """
    source = _Source(unix_lines(text))
    position = read_to = 0
    while True:
        start = _GAME_START.search(source.text, position)
        end = start.start() if start else len(source.text)
        if stray := _GAME_CONTENT.search(source.text, position, end):
            cause = "moves or stones lie outside any game: a '(' is missing, or a ')' is too many"
            yield SgfError(cause, source.at(stray.start()))
            position = source.next_root(end)
            continue
        if not start:
            break
        parser = _Parser(source, end, is_rereading=end < read_to)
        try:
            tree = parser.game()
        except SgfError as error:
            yield parser.unclosed() if parser.inner_root else error
            read_to = max(read_to, parser.position)
            position = source.next_root(parser.inner_root or parser.position)
        else:
            yield tree, list(parser.warnings.values()), functools.partial(_game, source.text, end)
            position = parser.position
    if not position:
        empty = not source.text.strip()
        raise SgfError("the file is empty" if empty else "no SGF game found: one starts with '(;'")


def _game(text: str, position: int) -> Tree:
    return _Parser(_Source(text), position, is_rereading=False).game()


def count_faults(text: str) -> int:
    """How many brackets seem lost or stray: a measure of how badly the text was decoded."""
    pieces = _VALUE_OR_REST.split(text)
    between, values, closers = pieces[::3], pieces[1::3], pieces[2::3]
    unclosed = len(closers) - closers.count("]")
    return sum(map(_swallows_a_property, values)) + "".join(between).count("]") + unclosed


def _swallows_a_property(raw: str) -> bool:
    """Whether a value, still escaped, ends like `Ann;B[pd`: the sign of a lost "]"."""
    return "[" in raw and bool(_SWALLOWED.search(raw))


def _unescaped(raw: str) -> str:
    # The text holds no carriage return, so one can stand in for a backslash that stays.
    return raw.replace("\\\\", "\r").replace("\\\n", "").replace("\\", "").replace("\r", "\\")


def _value(name: str, raw: str) -> str:
    """A value as plain text, which remembers where it splits if its first colon does not tell."""
    text = _unescaped(raw)
    if "\\:" not in raw or name in UNDIVIDED:
        return text
    first = _FIRST_HALF.match(raw)
    return composed(text, len(_unescaped(first[0])) if first else None)


@functools.cache
def _plain_move(text: str) -> Node:
    """Nodes that hold just a move are shared, which saves most of the time and the memory."""
    return MappingProxyType({text[0]: (text[2:],)})


@functools.lru_cache(maxsize=512)
def _short_name(name: str) -> str:
    if known := _LONG_NAMES.get(name.lower()):
        return known
    # Up to FF[3] only the capitals count, as in "PlayerBlack".
    capitals = "".join(filter(str.isupper, name))
    return capitals if capitals and len(name) > 2 else name.upper()


class _Source:
    """Text, and the line and column of places in it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._position, self._line, self._line_start = 0, 1, 0

    def at(self, position: int) -> str:
        # Counting on from the last place keeps many warnings from taking quadratic time.
        if position >= self._position:
            lines = self.text.count("\n", self._position, position)
        else:
            lines = -self.text.count("\n", position, self._position)
        if lines:
            self._line += lines
            self._line_start = self.text.rfind("\n", 0, position) + 1
        self._position = position
        return f"line {self._line}, column {position - self._line_start + 1}"

    def next_root(self, position: int) -> int:
        root = _ROOT.search(self.text, position)
        return root.start() if root else len(self.text)


class _Parser:
    """Reads the game whose bracket opens at `position`, and leaves that where it stopped.

    Some sound files repeat a root's properties in a variation, so only a later fault shows that a
    new game began there. A game within a damaged one gets no such doubt, which keeps time linear.
    """

    def __init__(self, source: _Source, position: int, is_rereading: bool) -> None:
        self.source, self.position, self.is_rereading = source, position, is_rereading
        self.warnings: dict[str, str] = {}
        self.brackets: list[_Open] = []
        self.nodes: list[Node] = []
        self.node: dict[str, list[str]] | None = None
        self.name = ""
        self.value_start = 0
        self.items = 0
        self.last_open = position
        self.inner_root: int | None = None

    def game(self) -> Tree:
        text, next_token = self.source.text, _TOKEN.match
        while True:
            token = next_token(text, self.position)
            assert token and token.lastgroup
            kind = token.lastgroup
            start, position = token.span(kind)
            self.position = position
            self.count(1, start)
            if kind == "property":
                if token["node"]:
                    self.end_node(another_at=start)
                self.add_name(token["name"], token.start("name"))
                if first := token["first"]:
                    self.add_value(first[1:-1], position - len(first))
            elif kind == "value":
                self.add_value(text[start + 1 : position - 1], start)
            elif kind == "points":
                first, *others = text[start + 1 : position - 1].split("][")
                self.add_value(first, start).extend(others)
                self.items += len(others)
            elif kind == "nested":
                self.end_node()
                for move in _PLAIN_MOVE.findall(text, start, position):
                    self.open(start, is_written=True)
                    self.nodes.append(_plain_move(move))
                    self.items += 1
            elif kind == "moves":
                self.end_node(another_at=start)
                moves = _PLAIN_MOVE.findall(text, start, position)
                self.nodes += map(_plain_move, moves)
                self.items += len(moves)
            elif token[kind] == ";":
                self.end_node(another_at=start)
                self.node = {}
            elif token[kind] == "(":
                self.end_node()
                self.open(start, is_written=True)
            elif token[kind] == ")":
                if tree := self.close():
                    return tree
            elif token[kind]:
                self.position = self.mend(start)
            else:
                return self.close_all()

    def count(self, items: int, position: int) -> None:
        self.items += items
        if self.items > MAX_ITEMS:
            raise self.error(f"a game may hold {MAX_ITEMS:,} nodes and values at most", position)

    def add_name(self, name: str, start: int) -> None:
        name = _short_name(name)
        if self.node and name in ("B", "W") and ("B" in self.node or "W" in self.node):
            self.warn("two moves share a node; they were read in turn", start)
            self.end_node()
        if self.node is None:
            self.end_node(another_at=start)
            self.node = {}
        if name in ("GM", "FF", "SZ") and len(self.brackets) > 1 and self.inner_root is None:
            self.inner_root = self.last_open
            if self.is_rereading:
                raise self.unclosed()
        self.name = name
        self.node.setdefault(name, [])

    def add_value(self, raw: str, start: int) -> list[str]:
        if "[" in raw and (root := self.swallowed_root(raw, start)):
            self.position = root
            raise self.error("a new game starts inside this value: its ']' is missing", start)
        if self.node is None or not self.name:
            raise self.error(f"the value [{excerpt(raw)}] has no property name before it", start)
        if "[" in raw and _swallows_a_property(raw):
            self.warn("a value ends like a property, so its ']' may be missing or escaped", start)
        if len(raw) > 5 and self.name in _POINT_LISTS:
            self.count(len(raw) // 3, start)  # as AB[aa,bb] will be split
        self.node[self.name].append(_value(self.name, raw) if "\\" in raw else raw)
        self.value_start = start
        return self.node[self.name]

    def swallowed_root(self, raw: str, start: int) -> int | None:
        """Where the next game starts, if this value was cut and ran on to that game's first "]"."""
        text, end = self.source.text, start + 1 + len(raw)
        found = _SWALLOWED_START.search(text, start, end)
        # Text may itself end like that, so it takes a second property to show a root.
        is_text = self.name in _TEXTS and not _PROPERTY.match(text, end + 1)
        return found.start() if found and not is_text and _ROOT.match(text, found.start()) else None

    def end_node(self, another_at: int | None = None) -> None:
        if self.node is not None:
            self.nodes.append(MappingProxyType({k: tuple(v) for k, v in self.node.items()}))
        self.node, self.name = None, ""
        if another_at is not None and self.brackets[-1].inside:
            # Editors of the 1990s left the last variation without brackets of its own.
            self.warn("nodes follow a variation; they were read as one more variation", another_at)
            self.open(another_at, is_written=False)

    def open(self, position: int, is_written: bool) -> None:
        if len(self.brackets) >= MAX_DEPTH:
            raise self.error(f"variations may nest {MAX_DEPTH:,} deep at most", position)
        self.last_open = position
        self.brackets.append(_Open(len(self.nodes), [], is_written))

    def close(self) -> Tree | None:
        """Close a written bracket, and the implied ones within. The outermost gives the game."""
        self.end_node()
        while not self.brackets[-1].is_written:
            self.close_one()
        return self.close_one()

    def close_one(self) -> Tree | None:
        first, inside, _ = self.brackets.pop()
        closed = inside[0] if len(inside) == 1 else _Closed([part.tree() for part in inside])
        while len(self.nodes) > first:
            closed.backwards.append(self.nodes.pop())
        if not self.brackets:
            closed.backwards = closed.backwards or [MappingProxyType({})]
            return closed.tree()
        if closed.backwards:
            self.brackets[-1].inside.append(closed)
        elif closed.variations:
            # "((;B[aa])(;B[bb]))" has no node for its variations to hang from.
            closed.backwards.append(MappingProxyType({}))
            self.brackets[-1].inside.append(closed)
        return None

    def close_all(self) -> Tree:
        if self.inner_root:
            raise self.unclosed()
        self.warn("the last ')' is missing, so the file may be cut short", len(self.source.text))
        while not (tree := self.close()):
            pass
        return tree

    def unclosed(self) -> SgfError:
        assert self.inner_root
        cause = "a new game seems to start inside the last one: a ')' is missing before it"
        return self.error(cause, self.inner_root)

    def mend(self, start: int) -> int:
        """Deal with text that the grammar does not allow, and say where to go on."""
        text = self.source.text
        if text[start] == "[":
            self.position = len(text)
            raw = text[start + 1 :].rstrip(") \t\n\x1a")
            is_whole = self.name in ("B", "W") and len(raw) == 2
            if not is_whole and (self.name not in _TEXTS or "]" in raw):
                raise self.error("the file ends inside this value: its ']' is missing", start)
            self.add_value(raw, start)
            return len(text)
        # Such as C[Ann [3k]: hello], where the writer did not escape the inner bracket.
        whole = _BALANCED.match(text, self.value_start) if self.name in _TEXTS else None
        if self.node and whole and whole.end() > start and not _GAME_CONTENT.search(whole[1]):
            self.warn("a ']' inside text has no backslash; it was read as text", start)
            self.node[self.name].pop()
            self.add_value(whole[1], self.value_start)
            return whole.end()
        found = excerpt(text[start : start + 25])
        raise self.error(f"expected a property, ';', '(' or ')', but found '{found}'", start)

    def warn(self, cause: str, position: int) -> None:
        if cause not in self.warnings:
            self.warnings[cause] = f"{self.source.at(position)}: {cause}"

    def error(self, cause: str, position: int) -> SgfError:
        return SgfError(cause, self.source.at(position))


class _Open(NamedTuple):
    """An open bracket: where its nodes start, and its variations so far."""

    first: int
    inside: list["_Closed"]
    is_written: bool


class _Closed:
    """A subtree whose bracket has closed. If it is an only child, its parent's nodes join it.

    The nodes are kept backwards, so that a main line saved as nested variations takes linear time.
    """

    def __init__(self, variations: list[Tree]) -> None:
        self.backwards: list[Node] = []
        self.variations = variations

    def tree(self) -> Tree:
        return unchecked_tree(reversed(self.backwards), self.variations)
