"""Counting a game, with the dead stones that its players marked or that a method finds."""

import dataclasses
import functools
import statistics
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Int8, Real, Shaped
from scipy import ndimage

from jaxgo._traces import unoptimised_jit
from jaxgo.go import scoring
from jaxgo.go.moves import force
from jaxgo.go.rules import BLACK, WHITE, require_one_size
from jaxgo.go.state import State, board, legal_moves, require_one_game, to_play
from jaxgo.sgf import values
from jaxgo.territory import methods, regions
from jaxgo.territory.closing import closing_moves

_SURE = 0.8  # of `regions.life`: a chance of 90%
_MOST_STRAY = 2  # points in a run of dame that lie further from the walls

_force, _legal_moves = jax.jit(force), unoptimised_jit(legal_moves)


@dataclasses.dataclass(frozen=True, eq=False)
class Count:
    """A game, counted under its own rules.

    Attributes:
        score: Black's lead, after komi, prisoners and handicap compensation.
        dead: bool[rows, cols], the stones taken off.
        doubtful: bool[rows, cols], the stones of whose fate the method is under 90% sure.
        territory: int8[rows, cols], `BLACK` or `WHITE` on each point that counts as territory,
            those of dead stones included.
        ownership: float32[rows, cols], the method's own opinion, from -1 to +1.
        settled: Whether the borders are closed, but for dame. If not, the game is unfinished, and
            `estimate` says more than `score`.
        estimate: `score` if the game is settled; else Black's lead under the same rules if each
            point goes as `ownership` expects.
        neutral: bool[rows, cols], the points that are nobody's once the dead stones are off.
        source: Who chose the dead stones: "marks", "agreed", or the method's name.
        closing: The moves that were added before counting, in turn: dame, and connections.
        ended: Whether the game is over, and so counts as it stands even with an open border.
    """

    score: float
    dead: Bool[np.ndarray, "rows cols"]
    doubtful: Bool[np.ndarray, "rows cols"]
    territory: Int8[np.ndarray, "rows cols"]
    ownership: Float[np.ndarray, "rows cols"]
    settled: bool
    estimate: float
    neutral: Bool[np.ndarray, "rows cols"]
    source: str
    closing: tuple[int, ...] = ()
    ended: bool = False
    _by_method: Callable[[], "Count"] | None = dataclasses.field(default=None, repr=False)

    @functools.cached_property
    def judged(self) -> "Count | None":
        """The method's own count, if the players chose the dead stones. It is made on first use."""
        return self._by_method() if self._by_method else None

    @property
    def lead(self) -> float:
        """The result: `score`, or in an open game that is not over, `estimate` to a whole point."""
        return self.score if self.settled or self.ended else round(self.estimate, 0)

    @property
    def uncertain(self) -> bool:
        """Whether the result rests on `closing`, and one point could change the winner."""
        return bool(self.closing) and abs(self.score) <= 1


def count(
    state: State,
    method: str = "best",
    *,
    weights: methods.Weights = None,
    marks: Real[ArrayLike, "rows cols"] | None = None,
    result: str | None = None,
    dead: Shaped[ArrayLike, "rows cols"] | None = None,
) -> Count:
    """Count one game. The players say which stones are dead, or else a method does.

    If a game stops just short of its passes, the method "best" first fills the dame.

    Args:
        state: The game at its end.
        method: As for `ownership`.
        weights: As for `ownership`.
        marks: Each point's owner, as SGF's TB and TW give it. In a finished game, a stone on the
            opponent's point is dead, and the others live.
        result: The result that was recorded with the marks, such as "B+3.5".
        dead: The stones that the players agreed to take off. They come before any marks, and the
            rest is counted as it stands.
    """
    require_one_game(state)
    require_one_size(state.rules, "territory")
    by_method = functools.partial(_by_method, state, method, weights)
    if dead is not None:
        counted = _agreed(state, _plane("dead", dead, state).astype(bool))
    elif marks is not None and _is_finished(state, result):
        margin = values.result(result or "")[1]
        counted = _marked(state, _plane("marks", marks, state), margin)
    else:
        return by_method()
    methods.predictor(method, weights)  # so that a bad name is refused now
    return dataclasses.replace(counted, _by_method=by_method)


def _plane(name: str, given: ArrayLike, state: State) -> np.ndarray:
    plane = np.asarray(given)
    if plane.shape != state.rules.size:
        raise ValueError(f"{name} has shape {plane.shape}, but the board is {state.rules.size}")
    if not np.isin(plane, (-1, 0, 1)).all():
        raise ValueError(f"{name} may hold only -1, 0 and +1")
    return plane


def _agreed(state: State, dead: np.ndarray) -> Count:
    stones = np.asarray(board(state))
    dead = dead & (stones != 0)
    score, area, territory, _ = jax.device_get(_count(state, dead))
    lead, owner = float(score), area.astype(np.float32)
    return Count(lead, dead, np.zeros_like(dead), territory, owner, True, lead, area == 0, "agreed")


def _marked(state: State, marks: np.ndarray, margin: float | None) -> Count:
    """The players' own count. `margin` is Black's lead by the record's result, if it has one."""
    stones = np.asarray(board(state))
    counted = _agreed(state, marks == -stones)
    score, dead, territory = counted.score, counted.dead, counted.territory
    # Players differ over a seki's eyes and a needed connection. If their own territory gives their
    # result, it stands.
    theirs = np.where((stones == 0) | dead, marks, 0).astype(territory.dtype)
    komi = state.komi - np.float32(theirs.sum() - territory.sum())
    their_score = _count(state.replace(komi=komi), dead)[0]
    if round(score, 3) != margin and round(float(their_score), 3) == margin:
        score, territory = margin, theirs
    owner = np.where(dead, -stones, np.where(stones, stones, territory)).astype(np.float32)
    return dataclasses.replace(
        counted, score=score, estimate=score, territory=territory, ownership=owner, source="marks"
    )


def _is_finished(state: State, result: str | None) -> bool:
    """Whether marks are a count. They can close any border, so in an open game they are not.

    A network that plays would call a small board's game decided after a few moves.
    """
    return bool(state.end or result or count(state, "network").settled)


def _by_method(state: State, method: str, weights: methods.Weights) -> Count:
    """The count once the method's playing network, if any, has closed the game."""
    counted = _as_it_stands(state, method, weights)
    is_open = state.move_number > 0 and state.last_move != state.rules.pass_move
    player = methods.playing_network(method, weights, state.rules.size)
    if not (player and counted.settled and is_open):
        return counted
    stones, by_score = np.asarray(board(state)), dict[float, Count]()
    # The network starts from the stones alone, so it knows of no ko.
    banned = np.append(np.where(_legal_moves(state), 0, -np.inf)[:-1], 0)
    # Its slips differ from one symmetry to the next, so the first score to come twice is taken.
    for symmetry in range(8):
        now = player.start(stones, counted.ownership, int(to_play(state)), symmetry)
        moves = closing_moves(player, now._replace(logits=now.logits + banned), counted.dead)
        end = after_moves(state, moves)
        closed = _as_it_stands(end, method, weights) if moves else counted
        if closed.score in by_score:
            return by_score[closed.score]
        dead = (stones != 0) & (closed.dead | (np.asarray(board(end)) != stones))
        by_score[closed.score] = dataclasses.replace(
            closed,
            dead=dead,
            doubtful=closed.doubtful & (stones != 0),
            neutral=regions.owners((stones * ~dead)[None])[0] == 0,
            closing=tuple(moves),
        )
    return by_score[statistics.median_low(by_score)]


def after_moves(state: State, moves: Sequence[int]) -> State:
    return functools.reduce(_force, np.array(moves, np.int32), state)


def _as_it_stands(state: State, method: str, weights: methods.Weights) -> Count:
    stones, owner = np.asarray(board(state)), methods.ownership(state, method, weights=weights)
    life = regions.life(stones[None], owner[None])[0]
    dead, doubtful = life < 0, (stones != 0) & (np.abs(life) < _SURE)
    score, area, territory, owed = jax.device_get(_count(state, dead))
    # One lone stone surrounds the whole board, but no method is sure of it.
    disputed = (area != 0) & (stones == 0) & (owner * area < 0.5)
    dame = _dame(stones * ~dead, (area == 0) | disputed)
    settled = bool(regions.is_settled(np.where(disputed, 0, area)[None] | dame[None])[0])
    estimate = float(score if settled else owner.sum() - owed)
    found = dead, doubtful, territory, owner, settled, estimate, area == 0
    return Count(float(score), *found, method, ended=bool(state.end))


def _dame(alive: np.ndarray, nobodys: np.ndarray) -> np.ndarray:
    """The areas, however long, that are too narrow for either side to make a point in."""
    beside = [ndimage.binary_dilation(alive == colour) & nobodys for colour in (BLACK, WHITE)]
    near = [ndimage.binary_dilation(points) for points in beside]
    stray = nobodys & ~(beside[0] & near[1] | beside[1] & near[0])
    areas = regions.components(nobodys[None])
    return nobodys & (regions.total(areas, stray[None])[areas[0]] <= _MOST_STRAY)


@jax.jit
def _count(state: State, dead: Array) -> tuple[Array, Array, Array, Array]:
    territory, tax = scoring.territory(state, dead)
    owed = scoring.area_komi(state) + (tax[0] - tax[1])
    return scoring.score(state, dead), scoring.ownership(state, dead), territory, owed
