"""A player's search, cut into programs so that there is little to compile, and a first answer soon.

`Search.start` and `Search.grow` each hold the evaluator, and compile anew for each rule set. For a
network the host takes the steps instead, and each part sees only those rules that bear on it:

    descend -> play -> evaluate -> count, if a game has ended -> back up

So roots and leaves share a compiled evaluator, and a new rule set costs little more than `play`.
"""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import mctx
import numpy as np
from jax import Array

from jaxgo._compiling import quick_options, unoptimised_options
from jaxgo._traces import cached_export, make_room, placed
from jaxgo.go.evaluation import Evaluation
from jaxgo.go.moves import play
from jaxgo.go.rules import Ko, Rules, for_play
from jaxgo.go.scoring import white_bonus
from jaxgo.go.state import State, without_history
from jaxgo.search import loop, model
from jaxgo.search.loop import Search, Select
from jaxgo.search.passing import ConservativePass
from jaxgo.search.tree import Extra, keep_subtree, nodes_used, with_room


class Grower:
    """Grows the trees of a batch of games. Each method uses up the tree that it is given.

    Args:
        search: The search.
        params: Passed to its evaluator.
        states: The games.
        name: Fixes what the evaluator computes, so that the traces can be kept; or empty.
    """

    def __init__(self, search: Search, params: Any, states: State, name: str) -> None:
        make_room(states.rules)
        states = jax.device_get(states)
        komi = white_bonus(states.rules, states.komi, states.handicap).astype(np.float32)
        rules = dataclasses.replace(states.rules, compensation="none")
        self._search, self._params, self._name = search, params, name
        self._states = states.replace(rules=rules, komi=komi)

    @staticmethod
    def of(search: Search, params: Any, states: State, name: str = "", lanes: int = 0) -> "Grower":
        """With `lanes`, a network sees a position only once, in a batch of that size."""
        if not takes_steps(search):
            return Grower(search, params, states, name)
        return _Stepper(search, params, states, name, lanes)

    def start(
        self, key: Array, nodes: int, avoid: np.ndarray | None = None, old: mctx.Tree | None = None
    ) -> mctx.Tree:
        """As `Search.start`; or as `Search.reuse`, given an `old` tree under the same rules."""
        roots = self._roots(key, avoid)
        return _widen(nodes)(roots) if old is None else _keep()(old, roots)

    def grow(self, key: Array, tree: mctx.Tree, counts: np.ndarray, left: int) -> mctx.Tree:
        """Add each game's count of simulations. `left`, of the whole search, varies the key."""
        grow = _whole(self._search, self._name)[1]
        return grow(self._params, key, tree, counts, np.int32(left))

    def _roots(self, key: Array, avoid: np.ndarray | None) -> mctx.Tree:
        return _whole(self._search, self._name)[0](self._params, key, self._states, avoid)


def takes_steps(search: Search) -> bool:
    """Playouts judge no root, and are too quick for the host's steps: they stay in one loop."""
    return not hasattr(_parts_of(search.evaluate)[1], "at_root")


class _Stepper(Grower):
    def __init__(self, search: Search, params: Any, states: State, name: str, lanes: int) -> None:
        super().__init__(search, params, states, name)
        rules = self._states.rules
        self._judges = _judges(search.evaluate, name)
        self._play = _play(search.evaluate, rules)
        if lanes:
            self._judges = self._judges._replace(
                evaluate=_remembering(self._judges.evaluate, lanes)
            )
        self._walks = _walks(search.select, search.leaves, search.details, bool(name))
        self._count_rules = dataclasses.replace(rules, ko="simple", suicide=False)
        self._has_counted = False

    def grow(self, key: Array, tree: mctx.Tree, counts: np.ndarray, left: int) -> mctx.Tree:
        for done in range(0, counts.max(), self._search.leaves):
            numbers = np.append(counts - done, left - done).astype(np.int32)
            tree, leaves, parents, leaf_key = self._walks.descend(key, tree, numbers)
            states, shown = self._play(parents, leaves.move)
            found = self._judges.evaluate(self._params, leaf_key, shown)
            # The first step counts anyway, or a clock would meet that compilation late in a game.
            if not self._has_counted or np.asarray(states.end).any():
                found, self._has_counted = self._counted(states, found), True
            tree = self._walks.back_up(tree, leaves, parents, states, found)
        return tree

    def _roots(self, key: Array, avoid: np.ndarray | None) -> mctx.Tree:
        states, leaves = self._states, self._search.leaves
        # In the shape of a step's leaves.
        key, copies = placed((key, jax.tree.map(lambda x: np.repeat(x, leaves, 0), states)))
        found = self._judges.evaluate(self._params, key, self._judges.show(copies))
        if states.end.any():
            found = self._counted(copies, found)
        found = jax.tree.map(lambda x: np.asarray(x)[::leaves], found)
        return self._walks.plant(states.replace(rules=_for_trees(states.rules)), found, avoid)

    def _counted(self, states: State, found: Evaluation) -> Evaluation:
        return self._judges.settle(without_history(states).replace(rules=self._count_rules), found)


class _Judges(NamedTuple):
    show: Callable[[State], State]
    evaluate: Callable[..., Evaluation]
    settle: Callable[..., Evaluation]


class _Walks(NamedTuple):
    plant: Callable[..., mctx.Tree]
    descend: Callable[..., Any]
    back_up: Callable[..., mctx.Tree]


def _remembering(evaluate: Callable[..., Evaluation], lanes: int) -> Callable[..., Evaluation]:
    """The same evaluator, on the host. Searches of a game's turns meet many of the same leaves."""
    known: dict[bytes, list[np.ndarray]] = {}
    layout = None

    def remembered(params: Any, key: Array, states: State) -> Evaluation:
        nonlocal layout
        states = jax.tree.map(np.asarray, states)
        fields = jax.tree.leaves(without_history(states))
        rows = np.hstack([x.reshape(len(x), -1).view(np.uint8) for x in fields])
        names = [row.tobytes() for row in rows]
        new = list({name: row for row, name in enumerate(names) if name not in known}.values())
        for start in range(0, len(new), lanes):
            part = np.resize(new[start : start + lanes], lanes)
            batch = placed(jax.tree.map(operator.itemgetter(part), states))
            found, layout = jax.tree.flatten(jax.device_get(evaluate(params, key, batch)))
            known.update((names[row], [x[lane] for x in found]) for lane, row in enumerate(part))
        columns = zip(*(known[name] for name in names), strict=True)
        return placed(jax.tree.unflatten(layout, map(np.stack, columns)))

    return remembered


def _for_trees(rules: Rules) -> Rules:
    """What fixes a state's shapes is all that a tree needs to know."""
    ko: Ko = "simple" if rules.ko == "simple" else "positional"
    return dataclasses.replace(for_play(rules), ko=ko, suicide=False)


def _parts_of(evaluator: model.Evaluate) -> tuple[Callable[[State], State], model.Evaluate]:
    """What it does to the states first, and the rest."""
    if isinstance(evaluator, ConservativePass):
        return evaluator.shown, evaluator.evaluate
    return lambda states: states, evaluator


@functools.lru_cache(maxsize=16)
def _whole(search: Search, name: str) -> tuple[Callable[..., mctx.Tree], ...]:
    def roots(params: Any, key: Array, states: State, avoid: Array | None) -> mctx.Tree:
        return loop.roots(search, params, key, states, loop.bans(states, avoid))

    def grow(params: Any, key: Array, tree: mctx.Tree, counts: Array, left: Array) -> mctx.Tree:
        return loop.simulate(search, params, jax.random.fold_in(key, left), tree, counts)

    name = name and repr((name, search.select, search.leaves, search.details))
    # Playouts are a quarter slower with the quick options.
    return _program(roots, name, quick_options()), _program(grow, name, {}, donate_argnums=2)


@functools.lru_cache(maxsize=16)
def _judges(evaluator: model.Evaluate, name: str) -> _Judges:
    show, inner = _parts_of(evaluator)

    def evaluate(params: Any, key: Array, states: State) -> Evaluation:
        return model.asked(inner, params, key, states)

    def settle(states: State, found: Evaluation) -> Evaluation:
        return model.with_endings(evaluator, states, found)

    return _Judges(
        _program(show, "", unoptimised_options()),
        _program(evaluate, name, quick_options()),
        _program(settle, name, unoptimised_options()),
    )


@functools.lru_cache(maxsize=32)
def _play(evaluator: model.Evaluate, rules: Rules) -> Callable[..., tuple[State, State]]:
    played = cached_export(jax.vmap(play), "the leaves' moves")

    def step(parents: State, moves: Array) -> tuple[State, State]:
        """The leaves, as the tree and as the evaluator see them."""
        states = played(parents.replace(rules=for_play(rules)), moves.ravel())
        shown = _parts_of(evaluator)[0](states.replace(rules=rules))
        return states.replace(rules=parents.rules), shown

    return _program(step, "", unoptimised_options())


@functools.lru_cache(maxsize=16)
def _walks(select: Select, leaves: int, details: bool, is_named: bool) -> _Walks:
    search = Search(_no_evaluator, select, leaves, details)

    def plant(states: State, found: Evaluation, avoid: Array | None) -> mctx.Tree:
        return loop.plant(search, states, model.tamed(found, states), loop.bans(states, avoid))

    def descend(key: Array, tree: mctx.Tree, numbers: Array) -> Any:
        descent_key, leaf_key = jax.random.split(jax.random.fold_in(key, numbers[-1]))
        growing = loop.Growing(tree, nodes_used(tree), loop.lines_of(search, tree))
        growing, leaves, parents = loop.descend(search, descent_key, growing, numbers[:-1])
        return growing.tree, leaves, parents, leaf_key

    def back_up(
        tree: mctx.Tree, leaves: loop.Leaves, parents: State, states: State, found: Evaluation
    ) -> mctx.Tree:
        return loop.back_up(search, tree, leaves, parents, states, model.tamed(found, states), True)

    name = repr((select, leaves, details)) if is_named else ""
    return _Walks(
        _program(plant, name, unoptimised_options()),
        _program(descend, name, quick_options(), donate_argnums=1),
        _program(back_up, name, unoptimised_options(), donate_argnums=0),
    )


def _no_evaluator(params: Any, key: Array, states: State) -> Evaluation:
    raise AssertionError("the programs that walk a tree serve every evaluator")


@functools.lru_cache(maxsize=16)
def _widen(nodes: int) -> Callable[..., mctx.Tree]:
    def widen(roots: mctx.Tree) -> mctx.Tree:
        return with_room(roots, nodes)

    return _program(widen, f"{nodes} nodes", quick_options())


@functools.cache
def _keep() -> Callable[..., mctx.Tree]:
    return _program(keep_subtree, "a tree", quick_options(), donate_argnums=0)


def _program(function: Any, name: str, options: dict[str, Any], **others: Any) -> Any:
    """Only the evaluator, the descent and what touches a whole tree gain much from optimising."""
    if name:
        records = mctx.Tree, Extra, Evaluation, loop.Leaves
        function = cached_export(function, f"{function.__name__} of {name}", *records)
    return jax.jit(function, compiler_options=options, **others)
