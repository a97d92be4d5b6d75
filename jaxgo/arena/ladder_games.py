"""Games on a ladder, which measure Go and not tidying up.

Nobody fills an eye of their own. A game is over once pass-alive area decides it, and after two
passes the ladder's network takes the dead stones off.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgo._compiling import quick_options
from jaxgo._traces import cached_export, unoptimised_jit
from jaxgo.arena.ladders import Ladder, move_at
from jaxgo.arena.pairing import Pairing
from jaxgo.arena.results import Terms
from jaxgo.arena.schedule import Fixture, openings, round_robin
from jaxgo.engine.transcript import letter, result_by_count
from jaxgo.go.benson import unconditional_life
from jaxgo.go.scoring import score
from jaxgo.go.state import State
from jaxgo.players import Player, Program, Ranking, Thought
from jaxgo.search.model import dead_stones
from jaxgo.search.passing import ConservativePass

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
        self._ladder, self._pick, self._network = ladder, pick, frozen(ladder.network)
        [fixtures] = round_robin(2, most)
        super().__init__(terms, (player, self._network), fixtures, {}, slots, jobs, timeout)
        self._openings = openings(terms.rules, _OPENING, len(self._openings), seed=0)
        self._rungs: list[int] = []

    def rung_of(self, number: int) -> int:
        return self._rungs[number // 2]

    def _may_start(self, fixture: Fixture) -> bool:
        if fixture.number % 2 == 0 and (rung := self._pick()) is not None:
            self._rungs.append(rung)
        return fixture.number // 2 < len(self._rungs)

    def _choose(self, slot: int, player: Player, thought: Thought) -> int:
        game, view = self._games[slot], self._boards.view(slot)
        temperature = self._temperature(game.player(self._colour(slot)), game.fixture.number)
        return move_at(temperature, thought.scores, view.sensible, self._random)

    def _temperature(self, place: int, number: int) -> float:
        return self._ladder.temperatures[self.rung_of(number)] if place else 0

    def _end_games(self) -> None:
        winners = np.asarray(_sure_winners(self._boards.states))
        for slot in list(self._games):
            if winner := int(winners[slot]):
                self._finish(slot, winner, f"{letter(winner)}+", "settled", "")
        if over := [slot for slot in self._games if self._boards.view(slot).end]:
            leads = self._network.count(self._boards.only(over, [True] * len(over)))
            for slot, lead in zip(over, leads.tolist(), strict=False):
                self._finish(slot, int(np.sign(lead)), result_by_count(lead), "count", "")


@unoptimised_jit
def _sure_winners(states: State) -> Array:
    """Who wins even if the other gets every point that is not pass-alive; 0 for neither."""
    safe = jax.vmap(unconditional_life)(states)
    lead = safe.sum((1, 2), dtype=jnp.float32) - states.komi
    return jnp.where(jnp.abs(lead) > (safe == 0).sum((1, 2), dtype=jnp.float32), jnp.sign(lead), 0)


class _Frozen(Player):
    """A ladder's network. It is shown no pass, which it would take for a threat to count now."""

    def __init__(self, name: str) -> None:
        def consult(key: Array, states: State) -> tuple[Array, Array]:
            from jaxgo import nets

            evaluate, params = nets.evaluator(nets.load(name))
            found: Any = ConservativePass(evaluate)(params, key, states)
            return found.logits, jax.vmap(score)(states, dead_stones(states, found.ownership))

        self.name = name
        kept = cached_export(consult, f"{__name__} {name}")
        self._consult = jax.jit(kept, compiler_options=quick_options())

    def rank(self, key: Array, states: State) -> Ranking:
        logits, _ = self._consult(key, states)
        return Ranking(logits, np.full(len(logits), np.nan))  # type: ignore[arg-type]

    def count(self, states: State) -> np.ndarray:
        """Black's lead in each game."""
        return np.asarray(self._consult(jax.random.key(0), states)[1])


frozen = functools.cache(_Frozen)
