"""Labelling records that have no marks. Several methods answer, and most answers need support."""

import dataclasses
import functools
from typing import Literal

import numpy as np

from jaxgo import sgf
from jaxgo.go.rules import BLACK, WHITE
from jaxgo.go.state import State
from jaxgo.sgf.tree import with_main_line
from jaxgo.sgf.values import point_text
from jaxgo.territory.counting import Count, count

PANEL = ("network", "crf", "playouts")


@dataclasses.dataclass(frozen=True, eq=False)
class Label:
    """A model-labelled final position.

    Attributes:
        count: The dead stones, the territory and the score.
        method: The method that gave them.
        support: "result" if they give the recorded margin, "agreement" if all the methods agree.
    """

    count: Count
    method: str
    support: Literal["result", "agreement"]


def label(
    record: sgf.Record, methods: tuple[str, ...] = PANEL, *, state: State | None = None
) -> Label | None:
    """The first method's count that gives the recorded margin; else one that all agree on.

    Args:
        record: A game. Its marks are not read.
        methods: Two or more of `METHODS`, the most trusted first.
        state: The final position, if it is at hand or is to be counted under other rules.

    Returns:
        None if the methods differ and none gives the margin, or if the game is unfinished.
    """
    if not isinstance(record, sgf.Record):
        raise TypeError(f"expected a record from jaxgo.sgf.read, not {type(record).__name__}")
    if isinstance(methods, str) or len(set(methods)) < 2:
        raise ValueError(f"it takes two or more methods to agree, not {methods!r}")
    by = functools.cache(functools.partial(count, record.state() if state is None else state))
    for method in methods if record.margin is not None else ():
        if by(method).settled and by(method).score == record.margin:
            return Label(by(method), method, "result")
    first = by(methods[0])
    if first.settled and all(np.array_equal(by(other).dead, first.dead) for other in methods[1:]):
        return Label(first, methods[0], "agreement")
    return None


def marked(
    record: sgf.Record,
    counted: Count,
    stones: np.ndarray,
    terms: dict[str, tuple[str]] | None = None,
) -> sgf.Record:
    """The record with a count's marks at its end and `terms` at its root, in place of its own."""
    # A dead stone always gets a mark, even in an eye that does not count.
    marks = np.where(counted.dead, -stones, counted.territory)
    replaced = {"TB", "TW", *(terms or {})}
    nodes = [
        {name: values for name, values in node.items() if name not in replaced}
        for node in record.tree.main_line()
    ]
    nodes[0].update(terms or {})
    for name, colour in (("TB", BLACK), ("TW", WHITE)):
        points = np.flatnonzero(marks == colour).tolist()
        nodes[-1][name] = tuple(point_text(record.size, point) for point in points) or ("",)
    if counted.source != "marks":  # Those are still their makers'.
        note = f"Territory model-labelled by jaxgo ({counted.source})."
        comments = [text for text in nodes[-1].get("C", ()) if text != note]
        nodes[-1]["C"] = ("\n".join([*comments, note]),)
    return sgf.from_tree(with_main_line(record.tree, list(sgf.Tree(nodes).nodes)))
