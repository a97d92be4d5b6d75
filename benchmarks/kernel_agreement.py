"""The kernels against XLA's path, bit for bit: every way of playing, and real positions.

Usage, from the checkout: python -m benchmarks.kernel_agreement [RECORDS ...]

Without a card, the tests' interpreter runs the PTX. A step's kernel sees only the rules on ko,
suicide and the button, and a playout's only the board. The other rules take turns among the cases.
"""

import dataclasses
import itertools
import sys
from collections.abc import Iterator
from typing import Any, get_args

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgo
from jaxgo import Rules, kernels, search, sgf
from jaxgo.go.rules import Compensation, Ko, Scoring, Tax, Ties
from jaxgo.kernels import cuda, self_test
from tests.kernels import card

BOARDS = ((3, 3), (17, 1), (2, 33))
GAMES = 64
MOVES = 120
KEY = jax.random.key(0)


def random_games(states: jaxgo.State) -> jaxgo.State:
    """Every state of games that seldom pass, and now and then try an illegal move."""

    def move(now: jaxgo.State, key: jax.Array) -> tuple[jaxgo.State, jaxgo.State]:
        logits = jnp.where(jaxgo.legal_moves(now), 0.0, -9.0).at[:, -1].set(-2.0)
        after = jax.vmap(jaxgo.play)(now, jax.random.categorical(key, logits))
        return after, after

    return jax.lax.scan(move, states, jax.random.split(KEY, MOVES))[1]


def playouts(states: jaxgo.State) -> Any:
    return jax.vmap(lambda state: jaxgo.playouts(KEY, state, 4))(states)


def heavy_rollouts(states: jaxgo.State) -> Any:
    return search.Rollouts(heavy=True, amaf=True)(None, KEY, states)


def stacked(states: list[jaxgo.State]) -> jaxgo.State:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *states)


def from_empty_boards() -> Iterator[tuple[str, Any, jaxgo.State]]:
    counting = itertools.cycle(
        itertools.product(*map(get_args, (Compensation, Tax, Ties, Scoring)))
    )
    for size in BOARDS:
        for ko, suicide, button in itertools.product(get_args(Ko), (False, True), (False, True)):
            compensation, tax, ties, scoring = next(counting)
            options = {"compensation": compensation, "tax": tax, "ties": ties, "button": button}
            rules = Rules(size, ko, suicide, "area" if button else scoring, **options)
            states = stacked([jaxgo.new_game(rules)] * GAMES)
            yield "empty", random_games, states
        yield "empty", playouts, states


def from_records(path: str) -> Iterator[tuple[str, Any, jaxgo.State]]:
    records = list(itertools.islice(sgf.stream(path), GAMES))
    records = [each for each in records if each.size == records[0].size]
    for name in ("japanese", "tromp-taylor"):
        rules = dataclasses.replace(Rules.named(name, records[0].size), max_moves=800)
        shares = np.linspace(0.2, 1, len(records))
        stops = [int(share * len(each.moves)) for share, each in zip(shares, records, strict=True)]
        states = stacked([r.state(n, rules=rules) for r, n in zip(records, stops, strict=True)])
        yield from (("real", each, states) for each in (random_games, playouts, heavy_rollouts))


jax.config.update("jax_disable_most_optimizations", jax.default_backend() == "cpu")
if not cuda.cards():
    card.insert(pytest.MonkeyPatch())
if fault := self_test.fault():
    sys.exit(fault)
cases = itertools.chain(*map(from_records, sys.argv[1:]), from_empty_boards())
verdicts = []
for start, function, states in cases:
    results = []
    for setting in ("off", "on"):
        with kernels.using(setting):
            results.append(jax.device_get(jax.jit(function)(states)))
    verdicts.append(jax.tree.all(jax.tree.map(np.array_equal, *results)))
    case = f"{function.__name__} from {len(states.end)} {start} positions, {states.rules}"
    print("equal:" if verdicts[-1] else "DIFFER:", case, flush=True)
    jax.clear_caches()
print(f"{sum(verdicts)} of {len(verdicts)} cases are equal")
sys.exit(not all(verdicts))
