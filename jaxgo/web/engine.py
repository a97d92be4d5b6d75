"""The players on offer, and what the page may ask of them. One thread uses an `Engine`."""

import contextlib
import math
import re
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxgo.analysis import Analysis, analyse, expected_owners
from jaxgo.go.rules import BLACK, WHITE, Rules
from jaxgo.gtp.board import Board
from jaxgo.gtp.client import ProgramError
from jaxgo.gtp.remote import Remote
from jaxgo.gtp.transcript import Transcript
from jaxgo.players import Player, Program, endgame, make, network
from jaxgo.players.spec import kinds

MOST_SECONDS = 30.0  # of one search

_PATIENCE = 120.0  # seconds for an outside program's answer
_RESIGN = 0.02  # a win rate
_SEATS = 3  # two players and an analyst; each may hold a tree
_CANDIDATES = 8
# Time ends a search. This only sets the size of its batches and the least room in its tree.
_SIMULATIONS = 2048


class Offer(NamedTuple):
    spec: str
    simulations: int | None


def offers(specs: Sequence[str], rules: Rules) -> dict[str, Offer]:
    """The players by name: those of the command line, then all that run no outside program.

    Raises:
        ValueError: A SPEC names no player.
    """
    menu: dict[str, Offer] = {}
    for spec in dict.fromkeys(specs):
        player = make(spec, rules)
        # The names go into saved records, which are no place for folders or a program's arguments.
        name = re.sub(r"[^\s:]*[/\\]", "", spec)
        if isinstance(player, Program) and spec.startswith("gtp:"):
            name = f"gtp:{Path(player.command[0]).name}"
        menu[f"{name} ({len(menu) + 1})" if name in menu else name] = Offer(spec, None)
    for name in ("best", *network.shipped()):
        menu.setdefault(name, Offer(name, _SIMULATIONS))
    for name in sorted(kinds()):
        with contextlib.suppress(ValueError):
            if isinstance(make(name, rules), Player):
                menu.setdefault(name, Offer(name, _SIMULATIONS))
    return menu


class Engine:
    def __init__(self, menu: dict[str, Offer]) -> None:
        self._menu = menu
        self._seats: dict[tuple[str, Rules], Player | Remote] = {}  # the latest used is last
        self._random = np.random.default_rng()

    def prepare(self, name: str, board: Board, stop: threading.Event) -> None:
        """Compile a player's search, while a person thinks about the first move."""
        player = self._seat(name, board.state.rules)
        if isinstance(player, Player):
            for _ in range(2):  # The second search takes up the tree of the first.
                thoughts = player.think_to_move(self._key(), board.state, endless=False)
                next(thoughts)
                if stop.is_set():
                    return
                next(thoughts, None)

    def move(
        self,
        name: str,
        board: Board,
        game: Transcript,
        seconds: float,
        win_rates: Sequence[float],
        stop: threading.Event,
    ) -> dict[str, Any]:
        """The player's move, and Black's win rate if it has one.

        `win_rates` are Black's at this player's moves before, for it to tell when to resign.
        """
        (state, view, _), rules = board, board.state.rules
        if view.end:
            raise ValueError("the game is over")
        player, colour = self._seat(name, rules), int(view.to_play)
        if isinstance(player, Remote):
            return _move_answer(_relay(player, board, game), math.nan)
        is_done = _timer(seconds, stop)
        endless = self._menu[name].simulations is not None or not player.is_capped
        for thought in player.think_to_move(self._key(), state, endless=endless):  # noqa: B007
            if is_done():
                break

        def judge() -> endgame.Count | None:
            return None if stop.is_set() else endgame.count(state, quick=True)

        move = endgame.choose(player, rules, thought.scores, thought.win_rate, view, judge)
        rates = [*(_for(colour, rate) for rate in win_rates), thought.win_rate]
        gave_handicap = colour == WHITE and game.handicap > 1
        is_hopeless = endgame.is_hopeless(rates, _RESIGN, view.stones, gave_handicap)
        if move != rules.pass_move and is_hopeless:
            move = endgame.RESIGN
        return _move_answer(move, _for(colour, thought.win_rate))

    def analyse(
        self, name: str, board: Board, seconds: float, stop: threading.Event
    ) -> dict[str, Any]:
        """Search for a moment. Asked again, it goes on from there."""
        colour = int(board.view.to_play)
        found = self._search(self._analyst(name, board.state.rules), board, seconds, stop)
        return {
            "rate": _for(colour, found.win_rate),
            "lead": _rounded(colour * found.lead),
            "visits": found.visits,
            "candidates": [
                move._replace(lead=_rounded(move.lead), ownership=None)._asdict()  # type: ignore[arg-type]
                for move in found.candidates[:_CANDIDATES]
            ],
        }

    def owners(self, name: str, board: Board, seconds: float, stop: threading.Event) -> list[float]:
        """Black's ownership: by the analyst's network, or else in playouts."""
        colour, player = int(board.view.to_play), self._analyst(name, board.state.rules)
        board = board.turned(colour)
        owners = self._search(player, board, seconds, stop).ownership if player.network else None
        owners = expected_owners(board.state) if owners is None else colour * owners
        return owners.astype(float).round(2).ravel().tolist()

    def close(self) -> None:
        """End the outside programs. Any thread may call it."""
        for seat in list(self._seats.values()):
            if isinstance(seat, Remote):
                seat.close(at_once=True)

    def _analyst(self, name: str, rules: Rules) -> Player:
        player = self._seat(name, rules)
        if not isinstance(player, Player) or player.analyst() is None:
            player = self._seat("best", rules)
        assert isinstance(player, Player)
        return player

    def _search(
        self, player: Player, board: Board, seconds: float, stop: threading.Event
    ) -> Analysis:
        seed, until = int(self._random.integers(2**31)), _timer(seconds, stop)
        *_, found = analyse(player, board.state, interval=math.inf, until=until, seed=seed)
        return found

    def _seat(self, name: str, rules: Rules) -> Player | Remote:
        if name not in self._menu:
            raise ValueError(f"there is no such player; choose from {', '.join(self._menu)}")
        seat = self._seats.pop((name, rules), None)
        if seat is None:
            spec, simulations = self._menu[name]
            made = make(spec, rules, simulations=simulations)
            seat = made if isinstance(made, Player) else Remote(made, _PATIENCE)
        self._seats[name, rules] = seat
        if len(self._seats) > _SEATS:
            oldest = self._seats.pop(next(iter(self._seats)))
            if isinstance(oldest, Remote):
                oldest.close()
        return seat

    def _key(self) -> jax.Array:
        return jax.random.key(self._random.integers(2**31))


def _timer(seconds: float, stop: threading.Event) -> Callable[[], bool]:
    """To ask after each thought. The first two may have been compiled, so they are not timed."""
    times: list[float] = []

    def is_done() -> bool:
        if len(times) < 2:
            times.append(time.monotonic())
            return stop.is_set()
        return stop.is_set() or time.monotonic() > times[1] + seconds

    return is_done


def _relay(remote: Remote, board: Board, game: Transcript) -> int:
    view = board.view
    try:
        return remote.move(game, int(view.to_play), view.legal)
    except ProgramError as error:
        remote.close(at_once=True)  # The next move starts it again.
        raise ValueError(str(error)) from None


def _for(colour: int, win_rate: float) -> float:
    """From the mover's win rate to Black's, or back."""
    return win_rate if colour == BLACK else 1 - win_rate


def _rounded(lead: float) -> float | None:
    return None if math.isnan(lead) else round(lead, 2)


def _move_answer(move: int, rate: float) -> dict[str, Any]:
    return {
        "move": "resign" if move == endgame.RESIGN else move,
        "rate": None if math.isnan(rate) else rate,
    }
