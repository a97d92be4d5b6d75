"""Placing a player on a ladder, by games against the rungs near it."""

import contextlib
import dataclasses
import math
import operator
from collections.abc import Callable

import numpy as np

from jaxgo._machine import cores
from jaxgo.arena import ladders
from jaxgo.arena.ladder_games import LadderGames
from jaxgo.arena.ratings import Estimate, expected, performance
from jaxgo.arena.results import Result
from jaxgo.arena.rungs import BATCH
from jaxgo.go.rules import BLACK, WHITE
from jaxgo.players import Player, make
from jaxgo.players.spec import Spec, name_of

MOST_GAMES = 100_000
_WIDTH = 160  # Elo, of the interval at which the games stop
_REACH = 250  # Elo past an end of the ladder, up to which a player still gets a number
_FEWEST, _MOST = 24, 512  # games, where their number is not given


@dataclasses.dataclass(frozen=True)
class Rating:
    """A player's place on a ladder.

    Attributes:
        player: Its name.
        ladder: Such as "9x9-v1".
        elo: None for a player beyond an end of the ladder.
        elo_interval: At 95%. Beyond an end it is a bound, and its far end is None.
        games: How many it played.
        against: Its points and games against each rung that it met, by the rung's rating.
    """

    player: str
    ladder: str
    elo: int | None
    elo_interval: tuple[int | None, int | None]
    games: int
    against: dict[int, tuple[float, int]]


def rate(
    spec: Spec,
    ladder: int | str | ladders.Ladder = 9,
    games: int | None = None,
    *,
    seed: int = 0,
    batch: int = 32,
    jobs: int | None = None,
    timeout: float = 120.0,
    on_result: Callable[[Result], None] | None = None,
) -> Rating:
    """Place a player on a fixed scale, where the raw policy of KataGo's b6c96 has 2000.

    Args:
        spec: A SPEC or an instance; see `jaxgo.players.make`.
        ladder: A board's side, or a ladder's name.
        games: By default, as many as narrow the interval to 160 Elo.
        seed: For the players' chances. The openings are fixed.
        batch: The most games in flight.
        jobs: How many copies of an outside program run; by default, one for each core.
        timeout: The seconds that an outside program may take to answer.
        on_result: Called with each game's result. The player has place 0.

    Raises:
        ValueError: An argument is bad, or an outside program has failed.
    """
    chosen = ladder if isinstance(ladder, ladders.Ladder) else ladders.ladder(ladder)
    most, jobs = (
        _MOST if games is None else operator.index(games),
        cores() if jobs is None else jobs,
    )
    if not 0 < most <= MOST_GAMES:
        raise ValueError(f"games must be from 1 to {MOST_GAMES:,}, not {most}")
    for name, value in (("batch", batch), ("jobs", jobs), ("timeout", timeout)):
        if not value > 0:
            raise ValueError(f"{name} must be more than 0, not {value}")
    player = make(spec, chosen.rules)
    climb = _Climb([rung.elo for rung in chosen.rungs], games is None, seed)
    slots = min(batch, most, batch if isinstance(player, Player) else jobs)
    played = LadderGames(chosen, player, climb.pick, most, seed, slots, jobs, timeout)
    with contextlib.closing(played.play()) as finished:
        for result, _ in finished:
            if result.is_forfeit:  # A crash is no measure of Go.
                raise ValueError(f"{name_of(spec)} cannot be rated: {result.detail}")
            colour = BLACK if result.black == 0 else WHITE
            climb.add(played.rung_of(result.number), (result.winner * colour + 1) / 2)
            if on_result:
                on_result(result)
    return climb.rating(name_of(spec), chosen.name)


def described(elo: float | None, low: float | None, high: float | None) -> str:
    """A rating with its interval, or a bound."""
    if elo is None:
        return f"under {high:.0f}" if low is None else f"over {low:.0f}"
    return f"{elo:.0f} ({low:.0f} to {high:.0f})"


class _Climb:
    """The results so far against each rung, and whom to play next."""

    def __init__(self, elos: list[int], stops: bool, seed: int) -> None:
        self._elos, self._stops, self._rung = np.array(elos), stops, 0
        self._points, self._games, self._begun = np.zeros((3, len(elos)))
        self._random = np.random.default_rng(abs(seed))
        self._span = np.arange(elos[0] - _REACH, elos[-1] + _REACH, 10)

    def add(self, rung: int, points: float) -> None:
        self._points[rung] += points
        self._games[rung] += 1

    def pick(self) -> int | None:
        """By Thompson sampling: the first games spread over the ladder, and later ones close in."""
        if self._stops and self._games.sum() >= _FEWEST and self._has_enough():
            return None
        if self._begun.sum() % BATCH == 0:  # A rung's games fill a batch of its network.
            wins = expected(self._span[:, None] - self._elos).clip(1e-12, 1 - 1e-12)
            fit = np.log(wins) @ self._points + np.log1p(-wins) @ (self._games - self._points)
            guess = self._span[np.argmax(fit + self._random.gumbel(size=len(fit)))]
            self._rung = int(np.abs(self._elos - guess).argmin())
        self._begun[self._rung] += 2
        return self._rung

    def _has_enough(self) -> bool:
        """If the games in flight go as expected."""
        value, least, most = self._estimate()
        if self._beyond(value):
            return most < self._elos[0] or least > self._elos[-1]
        more = (self._begun - self._games) * expected(value - self._elos)
        _, low, high = performance(self._elos, self._points + more, self._begun)
        return math.ceil(high) - math.floor(low) <= _WIDTH

    def _estimate(self) -> Estimate:
        return performance(self._elos, self._points, self._games)

    def _beyond(self, elo: float) -> int:
        return int(elo > self._elos[-1] + _REACH) - int(elo < self._elos[0] - _REACH)

    def rating(self, player: str, ladder: str) -> Rating:
        value, low, high = map(round, self._estimate())
        side = self._beyond(value)
        rows = zip(self._elos.tolist(), self._points.tolist(), self._games.tolist(), strict=True)
        against = {elo: (points, int(games)) for elo, points, games in rows if games}
        interval = None if side < 0 else low, None if side > 0 else high
        return Rating(
            player, ladder, None if side else value, interval, int(self._games.sum()), against
        )
