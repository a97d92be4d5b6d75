"""A tree search as a player."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array

from jaxgo._traces import unoptimised_jit
from jaxgo.go.evaluation import refuse_nan
from jaxgo.go.rules import Rules
from jaxgo.go.state import State
from jaxgo.players.base import Candidate, Player, Ranking, Thought, batch_of_one, describe
from jaxgo.search import Search, Utility, bounded_move, variations
from jaxgo.search.stepping import Grower, takes_steps
from jaxgo.search.summaries import mean_owners, median_leads

_SLICE = 0.02  # seconds between two looks at the clock
_TREE_BYTES = 1 << 28  # for one game's tree, unless the simulations asked for need more
_MOST_NODES = 1 << 15
_SHARED_NODES = (64, 512, 4096)  # of games that think together; each size compiles for itself
_ON_A_CPU, _ON_A_CARD = (32, 1 << 15), (256, 1 << 17)  # the most such games, and nodes in all
_LEAST_BATCH = 8

_Read = Callable[[mctx.Tree], tuple[Array, ...]]


class SearchPlayer(Player):
    """Plays the move that a `jaxgo.search.Search` visits most; under `Utility`, `bounded_move`.

    Args:
        search: The search. Its `leaves` is the least that a game evaluates at a time.
        params: Passed to its evaluator.
        simulations: How many for a move.
        lanes: The evaluator's best batch. Fewer games than this make it up with more leaves each.
        evaluator: Fixes what the evaluator computes, given `params`, so that traces can be kept.
    """

    uses_endgame = True

    def __init__(
        self, search: Search, params: Any, simulations: int, lanes: int = 1, evaluator: str = ""
    ) -> None:
        most = Player.most_simulations
        if not 1 <= simulations <= most:
            raise ValueError(f"simulations go from 1 to {most}, not {simulations}")
        self._search, self._params, self._evaluator = search, params, evaluator
        self._simulations, self._lanes = simulations, lanes
        self._batch = max(lanes, search.leaves, _LEAST_BATCH)  # of games that think together
        self._read = _read_by_bounds if isinstance(search.select, Utility) else _read_by_visits
        self._tree: mctx.Tree | None = None
        self._rules: Rules | None = None  # of that tree
        self._avoided: np.ndarray | None = None

    def rank(self, key: Array, states: State) -> Ranking:
        return Ranking(*self._read(self._grown(key, states))[:2])

    def think_all(self, key: Array, states: State) -> list[Thought]:
        return _thoughts(self._grown(key, states), self._read)

    def think(self, key: Array, state: State, *, endless: bool = False) -> Iterator[Thought]:
        search = self._search_for(1)
        grower = Grower.of(search, self._params, batch_of_one(state), self._evaluator)
        # The tree is updated in place, so it must not be kept if a step fails.
        tree, self._tree = self._tree, None
        if self._rules != state.rules or self._avoided is not None:
            tree, self._rules = None, state.rules
        tree = grower.start(key, self._nodes(state), _depths(state.rules, [self._avoided]), tree)
        most = min(self.most_simulations, Player.most_simulations)
        left = np.array([most if endless else self._simulations], np.int32)
        for grown in _slices(grower, search, key, tree, left):
            thought = _thoughts(self._sound(grown), self._read)[0]
            self._tree = grown
            yield thought
            self._tree = None if left.any() else grown

    def room_for(self, state: State, simulations: int) -> tuple[int, int]:
        """The fewest games like this that `think_together` pays for, and the most that it takes."""
        nodes = _shared_nodes(simulations)
        if not (takes_steps(self._search) and 0 < nodes <= self._nodes(state) // 4):
            return 1, 1
        games, room = _ON_A_CPU if jax.default_backend() == "cpu" else _ON_A_CARD
        most = min(games, room // nodes)
        return min(self._batch, most), most

    def think_together(
        self, key: Array, states: list[State], simulations: int, depths: list[np.ndarray | None]
    ) -> list[Iterator[Thought]]:
        """`think` for several games, whose leaves share batches. Each may be left at any time.

        A step of any of them is a moment's work for all. `depths` are each game's, as in `avoid`.
        """
        games = self.room_for(states[0], simulations)[1]
        spare, search = games - len(states), self._search_for(games)
        batch = jax.tree.map(lambda *x: np.stack(x), *states, *states[:1] * spare)
        # A CPU gains more by evaluating no leaf twice than by a larger batch.
        lanes = self._batch if jax.default_backend() == "cpu" else 0
        grower = Grower.of(search, self._params, batch, self._evaluator, lanes)
        bans = _depths(batch.rules, depths + [None] * spare)
        left = np.array([simulations] * len(states) + [0] * spare, np.int32)
        trees = _slices(
            grower, search, key, grower.start(key, _shared_nodes(simulations), bans), left
        )
        tree, thoughts = None, list[Thought]()

        def candidates(game: int) -> list[Candidate]:
            """From the latest tree: another game's step may have used up that of the thought."""
            return thoughts[game].candidates()

        def think(game: int) -> Iterator[Thought]:
            nonlocal tree, thoughts
            try:
                while True:
                    if left[game]:
                        thoughts = _thoughts(tree := next(trees), self._read)
                    assert tree is not None
                    refuse_nan(np.array(tree.extra_data.has_nan)[game], describe(self))
                    is_last = not left[game]
                    yield thoughts[game]._replace(candidates=functools.partial(candidates, game))
                    if is_last:
                        return
            finally:
                left[game] = 0

        return [think(game) for game in range(len(states))]

    def avoid(self, depths: np.ndarray | None) -> None:
        if self._avoided is not None:
            self.forget()
        self._avoided = depths

    def forget(self) -> None:
        self._tree = None

    def analyst(self) -> Player:
        return self

    def _grown(self, key: Array, states: State) -> mctx.Tree:
        search = self._search_for(len(states.end))
        grower = Grower.of(search, self._params, states, self._evaluator)
        root_key, key = jax.random.split(key)
        tree = grower.start(root_key, self._simulations + 1)
        wanted = np.where(np.asarray(states.end), 0, self._simulations).astype(np.int32)
        return self._sound(grower.grow(key, tree, wanted, self._simulations))

    def _sound(self, tree: mctx.Tree) -> mctx.Tree:
        refuse_nan(tree.extra_data.has_nan, describe(self))
        return tree

    def _search_for(self, games: int) -> Search:
        # Leaves chosen together do not see each other's results: keep them a small share.
        leaves = min(self._lanes // games, self._simulations // 16)
        return dataclasses.replace(self._search, leaves=max(self._search.leaves, leaves))

    def _nodes(self, state: State) -> int:
        each = sum(x.nbytes for x in jax.tree.leaves(state)) + 33 * state.rules.num_moves
        return max(min(_TREE_BYTES // each, _MOST_NODES), 2 * self._simulations + 1)


def _slices(
    grower: Grower, search: Search, key: Array, tree: mctx.Tree, left: np.ndarray
) -> Iterator[mctx.Tree]:
    """The tree as it is, and after each moment of growth. It counts `left` down in place."""
    steps = 1
    yield tree
    while left.any():
        began, counts = time.monotonic(), np.minimum(left, steps * search.leaves)
        tree = jax.block_until_ready(grower.grow(key, tree, counts, left.max()))
        left -= counts
        steps = max(1, int(steps * min(2, _SLICE / max(time.monotonic() - began, 1e-6))))
        yield tree


def _depths(rules: Rules, each: list[np.ndarray | None]) -> np.ndarray:
    """The same shapes with and without bans, so that a GUI's first ban compiles nothing."""
    none = np.zeros((2, rules.num_moves), np.int32)
    return np.array([none if depths is None else depths for depths in each], np.int32)


def _shared_nodes(simulations: int) -> int:
    return next((nodes for nodes in _SHARED_NODES if simulations < nodes), 0)


def _thoughts(tree: mctx.Tree, read: _Read) -> list[Thought]:
    lines, thoughts = functools.cache(lambda: np.asarray(variations(tree))), []
    rows = zip(*jax.device_get(read(tree)), strict=True)
    for game, (scores, win_rate, *columns) in enumerate(rows):
        root = _Root(tree, game, lines, scores, *columns)
        thoughts.append(Thought(scores, float(win_rate), root.candidates, root.priors))
    return thoughts


@dataclasses.dataclass(frozen=True)
class _Root:
    tree: mctx.Tree
    game: int
    lines: Callable[[], np.ndarray]
    scores: np.ndarray
    visits: np.ndarray
    rates: np.ndarray
    priors: np.ndarray

    def candidates(self) -> list[Candidate]:
        lines = self.lines()[self.game]
        leads, owners = median_leads(self.tree, self.game), mean_owners(self.tree, self.game)
        return [
            Candidate(
                int(move),
                int(self.visits[move]),
                float(self.rates[move]),
                float(self.priors[move]),
                tuple(lines[move][lines[move] >= 0].tolist()),
                leads.get(move, math.nan),
                owners.get(move),
            )
            for move in np.argsort(-self.scores, kind="stable")
            if self.visits[move]
        ]


@unoptimised_jit
def _read_by_visits(tree: mctx.Tree) -> tuple[Array, ...]:
    return _read(tree, None)


@unoptimised_jit
def _read_by_bounds(tree: mctx.Tree) -> tuple[Array, ...]:
    return _read(tree, bounded_move(tree))


def _read(tree: mctx.Tree, chosen: Array | None) -> tuple[Array, ...]:
    """The fields of a `Ranking`, then each root move's visits, win rate and prior."""
    visits = tree.children_visits[:, 0]
    rates = jnp.clip((tree.qvalues(jnp.zeros(len(visits), jnp.int32)) + 1) / 2, 0, 1)
    priors = jax.nn.softmax(tree.children_prior_logits[:, 0])
    # Equal visits go to the better result, and moves never tried follow in the prior's order.
    scores = visits.astype(jnp.float32) + jnp.where(visits > 0, rates, priors) / 2
    if chosen is not None:
        is_chosen = jax.nn.one_hot(chosen, tree.num_actions, dtype=bool)
        scores = jnp.where(is_chosen, scores.max(1, keepdims=True) + 1, scores)
    best = jnp.take_along_axis(rates, jnp.argmax(scores, 1)[:, None], 1)[:, 0]
    best = jnp.where(visits.any(1), best, (tree.node_values[:, 0] + 1) / 2)
    return scores, best, visits, rates, priors
