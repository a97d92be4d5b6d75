"""Running a player's search within a limit, and what it has found."""

import functools
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Float32

from jaxgo.engine.clock import Clock
from jaxgo.engine.transcript import Transcript
from jaxgo.go.rules import Rules
from jaxgo.go.state import State
from jaxgo.players import Candidate, Player, Thought
from jaxgo.playout import playouts

_PLAYOUTS = 256


class Limit(NamedTuple):
    """What holds a search back, beside the player's own number of simulations."""

    endless: bool = False  # that number does not
    seconds: float = math.inf  # of searching; compiling and the caller's own time are free
    stop: Callable[[], bool] = bool  # asked some 50 times a second
    clock: Clock | None = None  # of the side to move, for `Engine.move`
    bans: np.ndarray | None = None  # from `bans`


class Analysis(NamedTuple):
    """A search so far.

    Attributes:
        win_rate: From 0 to 1, for the player to move.
        visits: The simulations behind it.
        candidates: The moves tried, best first.
    """

    win_rate: float
    visits: int
    candidates: list[Candidate]

    @property
    def lead(self) -> float:
        """The expected score for the player to move; NaN if the player has no estimate."""
        return self.candidates[0].lead if self.candidates else math.nan

    @property
    def ownership(self) -> Float[np.ndarray, "rows cols"] | None:
        """From -1 to +1 for the player to move; None without a network's."""
        if not (known := [move for move in self.candidates if move.ownership is not None]):
            return None
        owners, visits = np.array([m.ownership for m in known]), [m.visits for m in known]
        return np.average(owners, 0, visits).astype(np.float32)

    @classmethod
    def of(cls, thought: Thought) -> "Analysis":
        candidates = thought.candidates()
        return cls(thought.win_rate, sum(move.visits for move in candidates), candidates)


def search(player: Player, state: State, seed: int, limit: Limit) -> Iterator[Thought]:
    """Ever better thoughts. The first is the policy's, and no limit comes before the second."""
    player.avoid(limit.bans)
    return within(limit, player.think(jax.random.key(seed), state, endless=limit.endless))


def within(limit: Limit, thoughts: Iterator[Thought]) -> Iterator[Thought]:
    """Those of a search's thoughts that the limit's `seconds` and `stop` leave room for."""
    spent, began = 0.0, time.monotonic()
    for number, thought in enumerate(thoughts):
        spent += (time.monotonic() - began) * (number > 1)  # The first two may have been compiled.
        yield thought
        if number and (spent >= limit.seconds or limit.stop()):
            return
        began = time.monotonic()


def every(interval: float) -> Callable[[], bool]:
    """To be asked often. It says yes once in so many seconds."""
    due = time.monotonic() + interval

    def is_due() -> bool:
        nonlocal due
        if has_come := (now := time.monotonic()) >= due:
            due = now + interval
        return has_come

    return is_due


def reports(thoughts: Iterable[Thought], interval: float) -> Iterator[Analysis]:
    """An analysis now and then, and one at the end."""
    is_due, unreported = every(interval), None
    for unreported in thoughts:
        if is_due() and (analysis := Analysis.of(unreported)).candidates:
            yield analysis
            unreported = None
    if unreported:
        yield Analysis.of(unreported)


def bans(rules: Rules, lists: Iterable[tuple[int, np.ndarray, int]]) -> np.ndarray | None:
    """For `Player.avoid`, from a colour, its banned moves as a mask, and for how many moves."""
    depths = np.zeros((2, rules.num_moves), np.int32)
    for colour, moves, depth in lists:
        row = depths[int(colour < 0)]
        np.maximum(row, moves * min(max(depth, 0), rules.max_moves), out=row)
    return depths if depths.any() else None


def ownership(analysis: Analysis, game: Transcript) -> np.ndarray:
    """For the player to move: the network's, or else that of playouts."""
    owners = analysis.ownership
    return _played_out(game) if owners is None else owners


@functools.lru_cache(4)
def _played_out(game: Transcript) -> np.ndarray:
    return game.to_play * expected_owners(game.open_board().state)


def expected_owners(state: State, seed: int = 0) -> Float32[np.ndarray, "rows cols"]:
    """float32[rows, cols], from -1 (White) to +1 (Black): each point's mean owner in playouts."""
    return np.asarray(playouts(jax.random.key(seed), state, _PLAYOUTS).ownership)
