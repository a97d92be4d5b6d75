"""A search whose steps the host takes, for players: little to compile, and a first answer soon.

`Search.grow` is one program for each rule set, and `Search.start` holds the evaluator again. Here
each part of a step is a program of its own, which sees only those rules that bear on it:

    descend -> play -> evaluate -> count, if a game has ended -> back up

So roots and leaves share a compiled evaluator, and a new rule set costs little more than `play`.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array

from jaxgo._compiling import quick_options, unoptimised_options
from jaxgo._traces import cached_export, make_room, placed
from jaxgo.go.evaluation import Evaluation
from jaxgo.go.moves import play
from jaxgo.go.rules import Ko, for_play
from jaxgo.go.scoring import white_bonus
from jaxgo.go.state import State, without_history
from jaxgo.search import loop, model
from jaxgo.search.loop import Search, Select
from jaxgo.search.passing import ConservativePass
from jaxgo.search.tree import Extra, keep_subtree, nodes_used, with_room

_RECORDS = mctx.Tree, Extra, Evaluation, loop.Leaves


class Stepper:
    """Grows the trees of a batch of games. Each method uses up the tree that it is given.

    Args:
        search: The search.
        params: Passed to its evaluator.
        states: The games.
        name: Fixes what the evaluator computes, so that the traces can be kept; or empty.
    """

    def __init__(self, search: Search, params: Any, states: State, name: str = "") -> None:
        make_room(states.rules)
        states = jax.device_get(states)
        self._search, self._params = search, params
        self._rules = dataclasses.replace(states.rules, compensation="none")
        komi = white_bonus(states.rules, states.komi, states.handicap).astype(np.float32)
        self._states = states.replace(rules=self._rules, komi=komi)
        self._judges = _judges(search.evaluate, name)
        self._walks = _walks(search.select, search.leaves, search.details, bool(name))
        self._has_counted = False
        self._play_rules = for_play(self._rules)
        self._count_rules = dataclasses.replace(self._rules, ko="simple", suicide=False)
        # What fixes a state's shapes is all that a tree needs to know.
        ko: Ko = "simple" if self._rules.ko == "simple" else "positional"
        self._tree_rules = dataclasses.replace(self._play_rules, ko=ko, suicide=False)

    def start(
        self, key: Array, nodes: int, avoid: np.ndarray | None = None, old: mctx.Tree | None = None
    ) -> mctx.Tree:
        """As `Search.start`; or as `Search.reuse`, given an `old` tree under the same rules."""
        states, leaves = self._states, self._search.leaves
        if self._judges.at_root:
            found = self._judges.at_root(self._params, key, self._judges.show(states))
        else:
            # In the shape of a step's leaves.
            key, copies = placed((key, jax.tree.map(lambda x: np.repeat(x, leaves, 0), states)))
            found = self._judges.evaluate(self._params, key, self._judges.show(copies))
            found = jax.tree.map(lambda x: np.asarray(x)[::leaves], found)
        if states.end.any():
            found = self._counted(states, found)
        roots = self._walks.plant(states.replace(rules=self._tree_rules), found, avoid)
        return _widen(nodes)(roots) if old is None else _keep()(old, roots)

    def step(self, key: Array, tree: mctx.Tree, left: np.ndarray) -> mctx.Tree:
        """Add as many simulations as the search has leaves, but at most `left` in each game."""
        tree, leaves, moves, parents, key = self._walks.descend(key, tree, left)
        states = _play()(parents.replace(rules=self._play_rules), moves)
        states = states.replace(rules=self._rules)
        found = self._judges.evaluate(self._params, key, self._judges.show(states))
        # The first step counts anyway, or a clock would meet that compilation late in a game.
        if not self._has_counted or np.asarray(states.end).any():
            found, self._has_counted = self._counted(states, found), True
        states = states.replace(rules=self._tree_rules)
        return self._walks.back_up(tree, leaves, parents, states, found)

    def _counted(self, states: State, found: Evaluation) -> Evaluation:
        return self._judges.settle(without_history(states).replace(rules=self._count_rules), found)


class _Judges(NamedTuple):
    show: Callable[[State], State]
    evaluate: Callable[..., Evaluation]
    at_root: Callable[..., Evaluation] | None
    settle: Callable[..., Evaluation]


class _Walks(NamedTuple):
    plant: Callable[..., mctx.Tree]
    descend: Callable[..., Any]
    back_up: Callable[..., mctx.Tree]


@functools.lru_cache(maxsize=16)
def _judges(evaluator: model.Evaluate, name: str) -> _Judges:
    show, inner = (lambda states: states), evaluator
    if isinstance(evaluator, ConservativePass):
        show = jax.jit(evaluator.shown, compiler_options=unoptimised_options())
        inner = evaluator.evaluate

    def evaluate(params: Any, key: Array, states: State) -> Evaluation:
        return model.asked(inner, params, key, states)

    def at_root(params: Any, key: Array, states: State) -> Evaluation:
        return model.asked(inner.at_root, params, key, states)  # type: ignore[attr-defined]

    def count(states: State, found: Evaluation) -> Evaluation:
        return model.with_endings(evaluator, states, found)

    root = _program(at_root, name) if hasattr(inner, "at_root") else None
    return _Judges(show, _program(evaluate, name), root, _program(count, name, is_hot=False))


@functools.lru_cache(maxsize=16)
def _walks(select: Select, leaves: int, details: bool, is_named: bool) -> _Walks:
    search = Search(_no_evaluator, select, leaves, details)

    def plant(states: State, found: Evaluation, avoid: Array | None) -> mctx.Tree:
        return loop.plant(search, states, model.tamed(found, states), loop.bans(states, avoid))

    def descend(key: Array, tree: mctx.Tree, left: Array) -> Any:
        descent_key, leaf_key = jax.random.split(jax.random.fold_in(key, left.max()))
        growing = loop.Growing(tree, nodes_used(tree), loop.lines_of(search, tree))
        growing, leaves, parents = loop.descend(search, descent_key, growing, left)
        return growing.tree, leaves, jnp.ravel(leaves.move), parents, leaf_key

    def back_up(
        tree: mctx.Tree, leaves: loop.Leaves, parents: State, states: State, found: Evaluation
    ) -> mctx.Tree:
        return loop.back_up(search, tree, leaves, parents, states, model.tamed(found, states), True)

    name = repr((select, leaves, details)) if is_named else ""
    return _Walks(
        _program(plant, name, is_hot=False),
        _program(descend, name, donate_argnums=1),
        _program(back_up, name, donate_argnums=0),
    )


def _no_evaluator(params: Any, key: Array, states: State) -> Evaluation:
    raise AssertionError("the programs that walk a tree serve every evaluator")


@functools.cache
def _play() -> Callable[..., State]:
    return _program(jax.vmap(play), "leaves")


@functools.lru_cache(maxsize=16)
def _widen(nodes: int) -> Callable[..., mctx.Tree]:
    return _program(lambda roots: with_room(roots, nodes), f"room for {nodes}")


@functools.cache
def _keep() -> Callable[..., mctx.Tree]:
    return _program(keep_subtree, "a subtree", donate_argnums=0)


def _program(function: Any, name: str, is_hot: bool = True, **options: Any) -> Any:
    if name:
        function = cached_export(function, f"{function.__name__} of {name}", *_RECORDS)
    settings = quick_options() if is_hot else unoptimised_options()
    return jax.jit(function, compiler_options=settings, **options)
