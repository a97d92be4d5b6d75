"""Games on a ladder, which measure Go and not tidying up.

Nobody fills an eye of their own. A game is over once pass-alive area decides it, and after two
passes the ladder's network takes the dead stones off.
"""

import collections
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgo._traces import unoptimised_jit
from jaxgo.arena.ladders import Ladder
from jaxgo.arena.pairing import Pairing
from jaxgo.arena.results import Terms
from jaxgo.arena.rungs import BATCH, rungs_of
from jaxgo.arena.schedule import Fixture, openings, round_robin
from jaxgo.engine.transcript import letter, result_by_count
from jaxgo.go.benson import unconditional_life
from jaxgo.go.state import State
from jaxgo.players import Player, Program, Thought

_OPENING = 2  # random moves


class LadderGames(Pairing):
    """A player, in place 0, against rungs. Each two games swap colours, and share an opening.

    `pick` gives the rung for the next two, or None if there is no call for them now.
    """

    def __init__(
        self,
        ladder: Ladder,
        player: Player | Program,
        pick: Callable[[], int | None],
        most: int,
        seed: int,
        slots: int,
        jobs: int,
        timeout: float,
    ) -> None:
        terms = Terms((), (), ladder.rules, ladder.komi, _OPENING, 0.0, seed)
        self._ladder, self._pick, self._rungs = ladder, pick, rungs_of(ladder.network)
        [fixtures] = round_robin(2, most)
        super().__init__(terms, (player, self._rungs), fixtures, {}, slots, jobs, timeout)
        self._openings = openings(terms.rules, _OPENING, len(self._openings), seed=0)
        self._picked: list[int] = []

    def rung_of(self, number: int, place: int = 1) -> int:
        """Who has this place in a game."""
        return self._picked[number // 2]

    def _may_start(self, fixture: Fixture) -> bool:
        if fixture.number % 2 == 0 and (rung := self._pick()) is not None:
            self._picked.append(rung)
        return fixture.number // 2 < len(self._picked)

    def _rank(self, player: Player, key: Array, slots: list[int]) -> tuple[np.ndarray, np.ndarray]:
        if player is not self._rungs:
            return super()._rank(player, key, slots)
        groups = collections.defaultdict(list)
        scores: dict[int, np.ndarray] = {}
        for slot in slots:
            game = self._games[slot]
            groups[self.rung_of(game.fixture.number, game.player(self._colour(slot)))].append(slot)
        for rung, group in groups.items():
            for part, states in self._batches(group):
                found = self._rungs.scores(self._ladder.rungs[rung], self._random, states)
                scores.update(zip(part, found, strict=False))
        return np.array([scores[slot] for slot in slots]), np.full(len(slots), np.nan)

    def _choose(self, slot: int, player: Player, thought: Thought) -> int:
        moves = np.flatnonzero(np.append(self._boards.view(slot).sensible, True))
        return int(moves[np.argmax(thought.scores[moves])])

    def _end_games(self) -> None:
        winners = np.asarray(_sure_winners(self._boards.states))
        for slot in list(self._games):
            if winner := int(winners[slot]):
                self._finish(slot, winner, f"{letter(winner)}+", "settled", "")
        over = [slot for slot in self._games if self._boards.view(slot).end]
        for part, states in self._batches(over):
            for slot, lead in zip(part, self._rungs.count(states).tolist(), strict=False):
                self._finish(slot, int(np.sign(lead)), result_by_count(lead), "count", "")

    def _batches(self, slots: list[int]) -> list[tuple[list[int], State]]:
        parts = (slots[first : first + BATCH] for first in range(0, len(slots), BATCH))
        return [(part, self._boards.only(part, [True] * len(part), BATCH)) for part in parts]


@unoptimised_jit
def _sure_winners(states: State) -> Array:
    """Who wins even if the other gets every point that is not pass-alive; 0 for neither."""
    safe = jax.vmap(unconditional_life)(states)
    lead = safe.sum((1, 2), dtype=jnp.float32) - states.komi
    return jnp.where(jnp.abs(lead) > (safe == 0).sum((1, 2), dtype=jnp.float32), jnp.sign(lead), 0)
