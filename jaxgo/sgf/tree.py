"""A game tree as SGF stores it. Nothing here recurses, since trees may be very deep."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

Node: TypeAlias = Mapping[str, tuple[str, ...]]

# Values that the standard splits at a colon, and whose halves may hold colons of their own.
COMPOSED = frozenset({"AP", "FG", "LB"})
# Text in which the standard gives a colon no meaning. A property of a program's own may split.
UNDIVIDED = frozenset(
    {"AN", "BR", "BT", "C", "CP", "DT", "EV", "GC", "GN", "N", "ON", "OT"}
    | {"PB", "PC", "PW", "RE", "RO", "RU", "SO", "US", "WR", "WT"}
)

_NAME = re.compile("[A-Z]+")
# SGF needs no escape for "[". After a capital it gets one, or it looks like a lost "]".
_SPECIAL = re.compile(r"[\\\]]|(?<=[A-Z])\[")
_LINE_WIDTH = 80


class Composed(str):
    """A value whose first colon is just text. `middle` is where its halves meet, if at all."""

    middle: int | None = None


def composed(text: str, middle: int | None) -> str:
    """A value that splits at `middle`, or nowhere. Mostly its first colon says so already."""
    if text.find(":") in (middle, -1):
        return text
    value = Composed(text)
    value.middle = middle
    return value


def portable(node: Node) -> dict[str, tuple[str, ...]]:
    """A node in ordinary strings, as JSON needs. `restored` gives back where its values split.

    No value holds a carriage return, so one stands for each colon before a value's middle.
    """

    def plain(value: str) -> str:
        if not isinstance(value, Composed):
            return value
        cut = len(value) if value.middle is None else value.middle
        return value[:cut].replace(":", "\r") + value[cut:]

    return {name: tuple(map(plain, values)) for name, values in node.items()}


def restored(node: Mapping[str, Iterable[str]]) -> Node:
    """The node of which this is the `portable` form."""

    def value(name: str, text: str) -> str:
        if name in UNDIVIDED or "\r" not in text:
            return text
        return composed(text.replace("\r", ":"), text.index(":") if ":" in text else None)

    return MappingProxyType(
        {name: tuple(value(name, text) for text in texts) for name, texts in node.items()}
    )


@dataclasses.dataclass(frozen=True, eq=False, repr=False, init=False)
class Tree:
    """A run of nodes, and the variations that follow the last. The first is the main line.

    Attributes:
        nodes: Read-only mappings from a property's name to its values, such as `{"B": ("pd",)}`.
            The values are plain text, with no escapes. A lone value may be given as a string.
        variations: None, or at least two: a lone one is joined to `nodes`.
    """

    nodes: tuple[Node, ...]
    variations: tuple["Tree", ...]

    def __init__(
        self,
        nodes: Iterable[Mapping[str, str | Iterable[str]]],
        variations: Iterable["Tree"] = (),
    ) -> None:
        run, branches = tuple(map(_checked, nodes)), tuple(variations)
        if not run:
            raise ValueError("a tree needs at least one node")
        if len(branches) == 1:
            run, branches = run + branches[0].nodes, branches[0].variations
        object.__setattr__(self, "nodes", run)
        object.__setattr__(self, "variations", branches)

    def main_line(self) -> list[Node]:
        """The nodes from the root to the end, by the first variation at each fork."""
        return [node for tree in _spine(self) for node in tree.nodes]

    def __getattr__(self, name: str) -> Any:
        if name not in ("nodes", "variations") or "_make" not in vars(self):
            raise AttributeError(f"'Tree' object has no attribute {name!r}")
        vars(self).update(vars(vars(self)["_make"]()))
        return vars(self)[name]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and _outline(self) == _outline(other)

    def __repr__(self) -> str:
        return f"Tree({len(self.nodes)} nodes, {len(self.variations)} variations)"

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_outline, (_outline(self),)


def unchecked_tree(nodes: Iterable[Node], variations: Iterable[Tree]) -> Tree:
    """A tree of nodes that are already read-only and well formed."""
    tree = Tree.__new__(Tree)
    object.__setattr__(tree, "nodes", tuple(nodes))
    object.__setattr__(tree, "variations", tuple(variations))
    return tree


def deferred_tree(make: Callable[[], Tree]) -> Tree:
    """A tree that is made when it is first read. One can take a hundred times its text's memory."""
    tree = Tree.__new__(Tree)
    vars(tree)["_make"] = make
    return tree


def with_main_line(tree: Tree, nodes: list[Node]) -> Tree:
    """The same tree with each node of its main line replaced."""
    below: tuple[Tree, ...] = ()
    end = len(nodes)
    for part in reversed(list(_spine(tree))):
        start = end - len(part.nodes)
        below, end = (unchecked_tree(nodes[start:end], below + part.variations[1:]),), start
    return below[0]


def tree_text(tree: Tree) -> str:
    """The tree in SGF. Lines break between properties, never inside a value."""
    pieces: list[str] = []
    width = 0
    for piece in _pieces(tree):
        if width and (width + len(piece) > _LINE_WIDTH or piece == "(") and pieces[-1] != "(":
            pieces.append("\n")
            width = 0
        pieces.append(piece)
        width += len(piece)
    return "".join(pieces) + "\n"


def _pieces(tree: Tree) -> Iterator[str]:
    for part in _walk(tree):
        yield ")" if part is None else "("
        for node in part.nodes if part else ():
            lead = ";"
            for name, values in node.items():
                lead += name
                for value in values:
                    yield f"{lead}[{_escaped(name, value)}]"
                    lead = ""
            if lead:
                yield lead


def _escaped(name: str, value: str) -> str:
    if value.isalnum():
        return value
    if isinstance(value, Composed):
        cut = value.middle
        halves = [value] if cut is None else [value[:cut], value[cut + 1 :]]
    elif name in COMPOSED:
        halves = value.split(":", 1)
    else:
        return _SPECIAL.sub(r"\\\g<0>", value)
    return ":".join(_SPECIAL.sub(r"\\\g<0>", half).replace(":", r"\:") for half in halves)


def _checked(node: Mapping[str, str | Iterable[str]]) -> Node:
    checked = {}
    for name, given in node.items():
        if not _NAME.fullmatch(name):
            raise ValueError(f"a property's name is made of capital letters, not {name!r}")
        values = tuple(given) if isinstance(given, Iterable) else ()
        if isinstance(given, str):
            values = (given,)
        if not values or not all(isinstance(value, str) for value in values):
            raise ValueError(f"{name} needs one or more strings as values, not {given!r}")
        checked[name] = tuple(map(unix_lines, values))
    return MappingProxyType(checked)


def unix_lines(text: str) -> str:
    """Text with each of SGF's four kinds of line break as a line feed."""
    if "\r" not in text:
        return text
    return text.replace("\r\n", "\n").replace("\n\r", "\n").replace("\r", "\n")


def _spine(tree: Tree) -> Iterator[Tree]:
    yield tree
    while tree.variations:
        tree = tree.variations[0]
        yield tree


def _walk(tree: Tree) -> Iterator[Tree | None]:
    """Each subtree where its bracket opens, and None where it closes."""
    waiting: list[Tree | None] = [tree]
    while waiting:
        part = waiting.pop()
        yield part
        if part:
            waiting += itertools.chain([None], reversed(part.variations))


def _outline(tree: Tree) -> list[tuple[list[dict[str, tuple[str, ...]]], int]]:
    parts = filter(None, _walk(tree))
    return [(list(map(portable, part.nodes)), len(part.variations)) for part in parts]


def _from_outline(outline: list[tuple[list[dict[str, tuple[str, ...]]], int]]) -> Tree:
    done: list[Tree] = []
    for nodes, forks in reversed(outline):
        variations = [done.pop() for _ in range(forks)]
        done.append(unchecked_tree(map(restored, nodes), variations))
    return done[0]
