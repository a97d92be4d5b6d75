"""Searching the positions of many records in shared batches."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator

import jax
import numpy as np

from jaxgo._traces import unoptimised_jit
from jaxgo.engine.search import Analysis
from jaxgo.go.evaluation import as_if_unfinished
from jaxgo.go.rules import Rules
from jaxgo.go.state import End, State, is_over
from jaxgo.players import Player
from jaxgo.players.spec import Spec, analyst
from jaxgo.review.verdicts import Review, review_of
from jaxgo.sgf import Record, SgfError
from jaxgo.sgf.batches import REASONS
from jaxgo.sgf.playing import play_lines
from jaxgo.sgf.record import bad_setup

_CPU_BATCH, _ACCELERATOR_BATCH = 8, 256


@dataclasses.dataclass(eq=False)
class _Game:
    record: Record
    analyses: list[Analysis] = dataclasses.field(default_factory=list)
    is_spoiled: bool = False


def reviews(
    records: Iterable[Record | SgfError],
    player: Spec = "best",
    *,
    simulations: int = 64,
    batch: int | None = None,
    seed: int = 0,
    progress: Callable[[Record, int], object] = lambda record, positions: None,
) -> Iterator[Review | SgfError]:
    """Each record's review as soon as it is done, or why it has none.

    Records of one board and rule set share batches, and come back in their order.

    Args:
        records: Read as they are needed. An error among them is passed on.
        player: One that searches, or its SPEC.
        simulations: For each position, unless the player has its own number.
        batch: The positions searched at a time; by default 8 on a CPU, and else 256.
        seed: For the searches.
        progress: Told after each batch how many of a record's positions are done.
    """
    if batch is None:
        batch = _CPU_BATCH if jax.default_backend() == "cpu" else _ACCELERATOR_BATCH
    for name, value, least in (
        ("batch", batch, 1),
        ("simulations", simulations, 1),
        ("seed", seed, 0),
    ):
        if value < least:
            raise ValueError(f"{name} must be at least {least}, not {value}")
    queues: dict[Rules, _Queue] = {}
    for record in records:
        if isinstance(record, SgfError):
            yield record
            continue
        try:
            if (rules := record.rules()) not in queues:
                queues[rules] = _Queue(analyst(player, rules, simulations), rules, batch, seed)
        except ValueError as error:
            yield SgfError(str(error), file=record.file)
            continue
        queues[rules].add(record)
        yield from queues[rules].work(batch, progress)
    for queue in queues.values():
        yield from queue.work(1, progress)


class _Queue:
    """The positions that wait to be searched under one set of rules."""

    def __init__(self, player: Player, rules: Rules, batch: int, seed: int) -> None:
        self._player, self._rules, self._batch = player, rules, batch
        self._random = np.random.default_rng(seed)
        self._waiting: collections.deque[tuple[_Game, int]] = collections.deque()

    def add(self, record: Record) -> None:
        game = _Game(record)
        self._waiting.extend((game, move) for move in range(len(record.moves) + 1))

    def work(
        self, least: int, progress: Callable[[Record, int], object]
    ) -> Iterator[Review | SgfError]:
        """Search while at least so many positions wait."""
        while len(self._waiting) >= least:
            taken = [self._waiting.popleft() for _ in range(min(self._batch, len(self._waiting)))]
            games, moves = zip(*taken, *taken[:1] * (self._batch - len(taken)), strict=True)
            stops = np.array(moves, np.int32)
            states, faults = play_lines(self._rules, [game.record for game in games], stops)
            key = jax.random.key(self._random.integers(2**31))
            thoughts = self._player.think_all(key, _reopened(states))
            for row, (game, move) in enumerate(taken):
                if not game.is_spoiled and states.end[row] == End.BAD_SETUP:
                    game.is_spoiled = True
                    yield bad_setup(game.record, jax.tree.map(lambda x, row=row: x[row], states))
                if not game.is_spoiled:
                    game.analyses.append(Analysis.of(thoughts[row]))
                    if move == len(game.record.moves):
                        yield review_of(game.record, game.analyses)._replace(
                            first_illegal=int(faults.number[row]),
                            reason=REASONS[faults.reason[row]],
                        )
            progress(taken[-1][0].record, taken[-1][1])


@unoptimised_jit
def _reopened(states: State) -> State:
    """A game that was passed out still has dead stones on the board, so it is judged as open."""
    choose = jax.vmap(jax.numpy.where)
    return jax.tree.map(
        lambda x, y: choose(is_over(states), x, y), as_if_unfinished(states), states
    )
