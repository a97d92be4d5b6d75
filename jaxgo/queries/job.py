"""One turn of a query: its search, a moment at a time, and its replies."""

import copy
import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxgo.engine.search import Analysis, Limit, every, ownership, within
from jaxgo.engine.transcript import Transcript, letter, rate_for
from jaxgo.go.coordinates import move_name
from jaxgo.go.evaluation import refuse_nan
from jaxgo.go.rules import BLACK, WHITE
from jaxgo.go.state import State
from jaxgo.players import Candidate, Player, Thought
from jaxgo.players.base import batch_of_one
from jaxgo.players.searching import SearchPlayer
from jaxgo.queries.query import Query

Reply = dict[str, Any]


@dataclasses.dataclass(eq=False)
class Job:
    query: Query
    game: Transcript
    turn: int
    priority: int
    bans: np.ndarray | None
    simulations: int
    is_stopped: bool = False

    def head(self, is_during_search: bool = False) -> Reply:
        return {"id": self.query.id, "turnNumber": self.turn, "isDuringSearch": is_during_search}

    def state(self) -> State:
        return self.query.at(self.game, self.turn).open_board().state

    def is_like(self, other: "Job") -> bool:
        """Whether the two can be searched together, and neither should be done sooner."""
        first, second = ((j.game.rules, j.simulations, j.priority) for j in (self, other))
        return first == second

    def replies(self, thoughts: Iterator[Thought], human: Any) -> Iterator[Reply | None]:
        """Each step is a moment's work, and may give a report. The last gives the final reply."""
        query = self.query
        writer = _Writer(query, query.at(self.game, self.turn), human)
        limit = Limit(seconds=query.override_settings.max_time, stop=lambda: self.is_stopped)
        is_due = every(query.report_during_search_every or math.inf)
        for number, thought in enumerate(within(limit, thoughts)):
            yield self.head(True) | writer.fields(thought) if number > 1 and is_due() else None
        yield self.head() | writer.fields(thought)


def searches(jobs: list[Job], player: Player, seed: int) -> list[Iterator[Thought]]:
    """The thoughts of one job, or of several that are alike."""
    key, first = jax.random.key(seed), jobs[0]
    if len(jobs) > 1:
        assert isinstance(player, SearchPlayer)
        states, bans = [job.state() for job in jobs], [job.bans for job in jobs]
        return player.think_together(key, states, first.simulations, bans)
    player = copy.copy(player)
    player.forget()
    player.avoid(first.bans)
    player.most_simulations = first.simulations
    return [player.think(key, first.state(), endless=True)]


class _Writer:
    def __init__(self, query: Query, game: Transcript, human: Any) -> None:
        self._query, self._game, self._human = query, game, human
        self.board, self._mover = game.open_board(), game.to_play
        viewers = {"BLACK": BLACK, "WHITE": WHITE, "SIDETOMOVE": self._mover}
        self._sign = self._mover * viewers[query.override_settings.report_analysis_winrates_as]

    def fields(self, thought: Thought) -> Reply:
        query, found = self._query, Analysis.of(thought)
        root = self._figures(found.win_rate, found.lead)
        reply: Reply = {
            "rootInfo": root | {"visits": found.visits + 1, "currentPlayer": letter(self._mover)},
            "moveInfos": [self._move(move, order) for order, move in enumerate(found.candidates)],
        }
        if query.include_ownership:
            reply["ownership"] = self._owners(ownership(found, self._game))
        if query.include_policy and thought.priors is not None:
            reply["policy"] = self._policy(thought.priors)
        if query.include_policy and self._human and query.override_settings.human_profile:
            reply["humanPolicy"] = self._human_policy
        return reply

    def _move(self, move: Candidate, order: int) -> Reply:
        line = [move_name(self._game.rules, step) for step in move.line]
        info = {"move": line[0], "order": order, "visits": move.visits, "prior": move.prior}
        info |= self._figures(move.win_rate, move.lead) | {"pv": line[: self._query.pv_length + 1]}
        if self._query.include_moves_ownership and move.ownership is not None:
            info["ownership"] = self._owners(move.ownership)
        return info

    def _figures(self, win_rate: float, lead: float) -> Reply:
        figures = {"winrate": round(rate_for(self._sign, win_rate), 6)}
        if math.isfinite(lead):
            figures |= dict.fromkeys(("scoreLead", "scoreMean"), round(self._sign * lead, 3))
        return figures

    def _owners(self, owners: np.ndarray) -> list[float]:
        return (self._sign * owners.astype(float)).round(3).ravel().tolist()

    def _policy(self, chances: np.ndarray) -> list[float]:
        return np.where(self.board.view.legal, chances.astype(float).round(8), -1).tolist()

    @functools.cached_property
    def _human_policy(self) -> list[float]:
        from jaxgo import nets

        self._human.set_profile(self._query.override_settings.human_profile)
        seen = nets.predict(self._human, batch_of_one(self.board.state))
        refuse_nan(np.isnan(policy := jax.device_get(seen.policy)[0]), "the human-style network")
        return self._policy(policy)
