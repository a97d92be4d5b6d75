"""Games to and from the page, which holds each node's SGF properties as they are.

A tree travels as a flat list, since it may be deeper than JSON readers go.
"""

import contextlib
import datetime
import itertools
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from jaxgo import sgf
from jaxgo.engine.handicaps import free_points
from jaxgo.engine.transcript import letter
from jaxgo.go.coordinates import parse_size
from jaxgo.go.rule_names import rules_text, spelled_out
from jaxgo.go.rules import BLACK, Name, Rules
from jaxgo.sgf import values
from jaxgo.sgf.reader import games_in
from jaxgo.sgf.tree import portable, restored, tree_text, with_main_line
from jaxgo.web.positions import MOST_NODES, Komi, Node, Terms

MOST_BYTES = 1 << 20  # of a file
_MOST_GAMES = 1000  # of a file


class NewGame(BaseModel):
    size: str = Field(max_length=20)
    komi: Komi
    handicap: int = Field(ge=0)
    rules: Name


class Entry(BaseModel):
    parent: int  # an earlier entry; -1 for the root
    props: Node


class Entries(BaseModel):
    nodes: list[Entry] = Field(min_length=1)  # A game that grew too large to open still saves.
    terms: Terms | None = None  # those by which the page plays and counts it


def new(game: NewGame) -> dict[str, Any]:
    rules = Rules.named(game.rules, parse_size(game.size))
    most = max(min(rules.pass_move // 2, 99), 1)
    if game.handicap > most:
        raise ValueError(f"a handicap on {rules.rows}x{rules.cols} goes from 0 to {most}")
    handicap, stones = game.handicap, np.zeros(rules.size, np.int8)
    if handicap > 1:
        stones.flat[free_points(rules, handicap)] = BLACK
    more = {"DT": datetime.date.today().isoformat()}
    record = sgf.from_moves(
        rules, komi=game.komi, stones=stones, handicap=handicap, properties=more
    )
    return _describe(record)


def read(data: bytes, index: int | None) -> dict[str, Any]:
    """One game of a file, by default the first that opens, and what to call each of its games."""
    if len(data) > MOST_BYTES:
        raise ValueError(f"the page opens files of up to {MOST_BYTES >> 20} MiB")
    games = _games(data)
    if index is None:
        index = next((n for n, game in enumerate(games) if isinstance(game, sgf.Record)), 0)
    if not 0 <= index < len(games):
        raise ValueError(f"the file has no game {index + 1}")
    if isinstance(chosen := games[index], sgf.SgfError):
        raise chosen
    return {**_describe(chosen), "index": index, "games": list(map(_listing, games))}


def write(entries: Entries) -> str:
    nodes = entries.nodes
    children: list[list[int]] = [[] for _ in nodes]
    for number, entry in enumerate(nodes[1:], 1):
        if not 0 <= entry.parent < number:
            raise ValueError(f"node {number} does not follow an earlier node")
        children[entry.parent].append(number)
    trees: dict[int, sgf.Tree] = {}
    for head in reversed(range(len(nodes))):
        if head == 0 or len(children[nodes[head].parent]) > 1:
            run = [head]
            while len(children[run[-1]]) == 1:
                run += children[run[-1]]
            variations = [trees.pop(child) for child in children[run[-1]]]
            trees[head] = sgf.Tree([restored(nodes[n].props) for n in run], variations)
    return tree_text(_stating(entries.terms, trees[0]) if entries.terms else trees[0])


def _stating(terms: Terms, tree: sgf.Tree) -> sgf.Tree:
    """The tree, with as little added as makes the reader find these terms.

    The reader works out absent terms from the moves, the marks and the result, so any edit may
    change what it finds. It takes a record of our own literally.
    """
    said = {"RU": terms.rules, "KM": values.number_text(terms.komi)}
    literal = said | {"HA": str(terms.handicap), "AP": values.PROGRAM}
    wanted = terms.model_dump(include={"rules", "komi", "handicap"})
    for stated in ({}, said, literal):
        line = [{n: v for n, v in old.items() if n not in stated} for old in tree.main_line()]
        line[0] |= {name: (text,) for name, text in stated.items()}
        changed = with_main_line(tree, list(line))
        with contextlib.suppress(sgf.SgfError):
            if wanted.items() <= _terms(sgf.from_tree(changed)).items():
                return changed
    return tree


def _games(data: bytes) -> list[sgf.Record | sgf.SgfError]:
    games = list(itertools.islice(games_in(data, "", None), _MOST_GAMES + 1))
    if len(games) > _MOST_GAMES:
        raise ValueError(f"the page opens files of up to {_MOST_GAMES:,} games")
    too_large = sgf.SgfError(f"the page opens games of up to {MOST_NODES:,} nodes")
    return [too_large if _nodes_in(game) > MOST_NODES else game for game in games]


def _nodes_in(game: sgf.Record | sgf.SgfError) -> int:
    trees = [game.tree] if isinstance(game, sgf.Record) else []
    for tree in trees:
        trees += tree.variations
    return sum(len(tree.nodes) for tree in trees)


def _listing(game: sgf.Record | sgf.SgfError) -> dict[str, str]:
    if isinstance(game, sgf.SgfError):
        return {"fault": game.cause}
    root = game.tree.nodes[0]
    name, comment, date = (" ".join(root.get(n, ("",))[0][:200].split()) for n in ("GN", "C", "DT"))
    players = f"{(game.black or 'Black')[:40]} \u2013 {(game.white or 'White')[:40]}"
    called = (
        [name[:60], players] if game.black or game.white else [(name or comment)[:60] or players]
    )
    return {"title": " \u00b7 ".join(filter(None, [*called, date[:20], (game.result or "")[:20]]))}


def _describe(record: sgf.Record) -> dict[str, Any]:
    nodes: list[dict[str, Any]] = []
    waiting = [(record.tree, -1)]
    while waiting:
        tree, parent = waiting.pop()
        for node in tree.nodes:
            nodes.append({"parent": parent, "props": portable(node)})
            parent = len(nodes) - 1
        waiting += [(variation, parent) for variation in reversed(tree.variations)]
    notes = [*record.warnings[:10], *["komi is not known; counted as 0"] * (record.komi is None)]
    return {"terms": _terms(record) | {"called": _called(record)}, "nodes": nodes, "notes": notes}


def _terms(record: sgf.Record) -> dict[str, Any]:
    rows, cols = record.size
    return {
        "rows": rows,
        "cols": cols,
        "rules": rules_text(record.rules(), record.handicap),
        "komi": record.komi or 0,
        "handicap": record.handicap,
        "first": letter(int(record.colours[0]) if len(record.colours) else record.to_play),
    }


def _called(record: sgf.Record) -> str:
    """The rules, for a person to read."""
    rules = record.rules()
    text = rules_text(rules, record.handicap)
    if text != spelled_out(rules):
        return {"GOE": "Ing", "NZ": "New Zealand"}.get(text, text)
    more = {"group tax": rules.tax == "all", "button": rules.button}
    return ", ".join([f"{rules.scoring.title()} scoring", *filter(more.get, more)])
