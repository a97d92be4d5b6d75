"""The players on offer, and the page's questions to them. One thread asks those."""

import contextlib
import math
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxgo.engine.client import ProgramError
from jaxgo.engine.ending import RESIGN
from jaxgo.engine.engine import Engine, Engines
from jaxgo.engine.search import Analysis, Limit, ownership
from jaxgo.engine.transcript import Transcript, rate_for
from jaxgo.go.rules import Rules
from jaxgo.players import Player, Program, make, network
from jaxgo.players.spec import kinds

_RESIGN = 0.02  # a win rate
_CANDIDATES = 8
# Time ends a search. This only sets the size of its batches and the least room in its tree.
_SIMULATIONS = 2048


class Players:
    """Those of the command line, then all that run no outside program.

    Raises:
        ValueError: A SPEC names no player.
    """

    def __init__(self, specs: Sequence[str], rules: Rules) -> None:
        self.menu: dict[str, tuple[str, int | None]] = {}  # each name's SPEC and simulations
        self.engines = Engines(3)  # two players and an analyst
        self._random = np.random.default_rng()
        for spec in dict.fromkeys(specs):
            player = make(spec, rules)
            # The names go into records, which are no place for folders or a program's arguments.
            name = re.sub(r"[^\s:]*[/\\]", "", spec)
            if isinstance(player, Program) and spec.startswith("gtp:"):
                name = f"gtp:{Path(player.command[0]).name}"
            self.menu[f"{name} ({len(self.menu) + 1})" if name in self.menu else name] = spec, None
        for name in ("best", *network.shipped()):
            self.menu.setdefault(name, (name, _SIMULATIONS))
        for name in sorted(kinds()):
            with contextlib.suppress(ValueError):
                if isinstance(make(name, rules), Player):
                    self.menu.setdefault(name, (name, _SIMULATIONS))

    def prepare(self, name: str, game: Transcript, stop: threading.Event) -> None:
        """Compile a player's search, while a person thinks about the first move."""
        self._engine(name, game).prepare(stop.is_set)

    def move(
        self,
        name: str,
        game: Transcript,
        seconds: float,
        stop: threading.Event,
        win_rates: Sequence[float],
    ) -> dict[str, Any]:
        """The player's move. Win rates are Black's: at its moves before, and at this one."""
        if game.board().view.end:
            raise ValueError("the game is over")
        engine, rates = self._engine(name, game), [rate_for(game.to_play, x) for x in win_rates]
        limit = Limit(self.menu[name][1] is not None, seconds, stop.is_set)
        try:
            move, thought = engine.move(game, self._random, limit, win_rates=rates, resign=_RESIGN)
        except ProgramError as error:
            raise ValueError(str(error)) from None
        rate = rate_for(game.to_play, thought.win_rate)
        return {"move": "resign" if move == RESIGN else move, "rate": _number(rate, 6)}

    def analyse(
        self, name: str, game: Transcript, seconds: float, stop: threading.Event
    ) -> dict[str, Any]:
        """Search for a moment. Asked again, it goes on from there."""
        if game.board().view.end:
            raise ValueError("the game is over, so there is nothing to analyse")
        found = self._search(name, game, seconds, stop)
        return {
            "rate": rate_for(game.to_play, found.win_rate),
            "lead": _number(game.to_play * found.lead, 2),
            "visits": found.visits,
            "candidates": [
                move._asdict() | {"lead": _number(move.lead, 2), "ownership": None}
                for move in found.candidates[:_CANDIDATES]
            ],
        }

    def owners(
        self, name: str, game: Transcript, seconds: float, stop: threading.Event
    ) -> list[float]:
        """Black's ownership."""
        owners = game.to_play * ownership(self._search(name, game, seconds, stop), game)
        return owners.astype(float).round(2).ravel().tolist()

    def _search(
        self, name: str, game: Transcript, seconds: float, stop: threading.Event
    ) -> Analysis:
        limit = Limit(True, seconds, stop.is_set)
        found = self._engine(name, game).analyse(game, self._random, limit, math.inf)
        return next(found, Analysis(math.nan, 0, []))  # There is none if nobody waits for it.

    def _engine(self, name: str, game: Transcript) -> Engine:
        if name not in self.menu:
            raise ValueError(f"there is no such player; choose from {', '.join(self.menu)}")
        spec, simulations = self.menu[name]
        return self.engines.get(name, spec, game.rules, simulations)


def _number(value: float, digits: int) -> float | None:
    return None if math.isnan(value) else round(value, digits)
