"""What a player is."""

import abc
import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jaxtyping import Float, Integer

from jaxgo.go.evaluation import refuse_nan
from jaxgo.go.state import State, legal_moves


class Ranking(NamedTuple):
    """A player's view of a batch of games.

    Attributes:
        scores: float[batch, moves]. The legal move with the highest is the player's choice.
            A NaN for a legal move stops whatever the player is doing, with a `ValueError`.
        win_rate: float[batch], from 0 to 1 for the player to move; NaN if it has no estimate.
    """

    scores: Float[Array, "batch moves"]
    win_rate: Float[Array, " batch"]


class Candidate(NamedTuple):
    """A move that a search has tried.

    Attributes:
        move: The move.
        visits: The simulations behind it.
        win_rate: From 0 to 1, for the player who makes the move.
        prior: Its chance before the search.
        line: The play that the search expects, starting with `move`.
        lead: The score for the player who makes it, as its simulations' median; or NaN.
        ownership: From -1 to +1 for that player, as their mean; or None.
    """

    move: int
    visits: int
    win_rate: float
    prior: float
    line: tuple[int, ...]
    lead: float = math.nan
    ownership: Float[np.ndarray, "rows cols"] | None = None


class Thought(NamedTuple):
    """A player's view of one game so far: a row of a `Ranking`, and the search behind it.

    Attributes:
        scores: float[moves].
        win_rate: From 0 to 1, for the player to move; or NaN.
        candidates: Gives the moves tried, best first. Call it before the next thought.
        priors: Each move's chance before the search began; or None.
    """

    scores: Float[np.ndarray, " moves"]
    win_rate: float
    candidates: Callable[[], list[Candidate]] = list  # on demand: lines cost a walk down the tree
    priors: Float[np.ndarray, " moves"] | None = None


class Player(abc.ABC):
    """A player that runs on the device. A subclass needs only `rank`.

    Attributes:
        uses_endgame: Whether a match passes for it, and spares its eyes, as the GTP engine does. If
            not, its best legal move is played, whatever that is.
        name: What a match calls it; by default, its class's name.
        size: The only board that it plays on, as `(rows, cols)`; or None.
        fingerprint: Tells it from another player of that name, so that a resumed match cannot mix
            the two. By default, a match hashes its weights and settings, but not its code.
    """

    uses_endgame = False
    weighs_passing = False  # its search compares a pass with a move inside its own territory

    name = ""
    size: tuple[int, int] | None = None
    fingerprint = ""
    network: Callable[[], Any] | None = None  # gives the one behind it, for raw outputs
    identity = ""  # fixes what it computes, so that its traces can be kept; set by `make`
    most_simulations = 1 << 24  # of endless thinking; beyond this, a float32 mean no longer moves
    is_capped = False  # the SPEC sets the simulations, so a clock may cut them but not add to them

    @abc.abstractmethod
    def rank(self, key: Array, states: State) -> Ranking:
        """Rank the moves of a batch of games. Finished games are padding."""

    def think(self, key: Array, state: State, *, endless: bool = False) -> Iterator[Thought]:
        """Ever better views of one game, each a moment's work. The caller may stop at any.

        Args:
            key: A JAX random key.
            state: One game.
            endless: Go on past the player's own budget, for a clock or an analysis to stop.
        """
        scores, win_rate = ranked(self, key, batch_of_one(state))
        yield Thought(scores[0], float(win_rate[0]))

    def think_all(self, key: Array, states: State) -> list[Thought]:
        """The last thought on each game of a batch. Finished games are padding."""
        scores, win_rates = ranked(self, key, states)
        return [Thought(row, float(rate)) for row, rate in zip(scores, win_rates, strict=True)]

    def avoid(self, depths: Integer[np.ndarray, "2 moves"] | None) -> None:  # noqa: B027
        """Have `think` leave moves out of its search, as in `Search.start`; None ends that."""

    def forget(self) -> None:  # noqa: B027
        """Drop what `think` keeps from one move to the next."""

    def analyst(self) -> "Player | None":
        """This player, or a variant of it, whose thoughts have candidates; None if none has."""
        return None


class OneCall(Player):
    """A player whose thinking is a single call. Another does its analysis."""

    uses_endgame = True

    def __init__(self, rank: Callable[[Array, State], Ranking], analyst: Player) -> None:
        self._rank, self._analyst = rank, analyst

    def rank(self, key: Array, states: State) -> Ranking:
        ranking = self._rank(key, states)
        if not isinstance(ranking.scores, jax.core.Tracer):
            _check(self, ranking.scores, states)
        return ranking

    def analyst(self) -> Player:
        return self._analyst


@dataclasses.dataclass(frozen=True)
class Program:
    """An outside program that speaks GTP. `jaxgo.gtp.Client` runs it."""

    command: tuple[str, ...]
    knows_rules: bool = False  # from its command line
    fingerprint = ""


def ranked(player: Player, key: Array, states: State) -> tuple[np.ndarray, np.ndarray]:
    """Any player's `rank`, on the host and checked."""
    scores, win_rates = jax.device_get(player.rank(key, states))
    _check(player, scores, states)
    return scores, win_rates


def describe(player: Player) -> str:
    return f"the player {player.name or type(player).__name__}"


def _check(player: Player, scores: Any, states: State) -> None:
    if (is_nan := np.isnan(np.asarray(scores))).any():
        is_live = np.asarray(states.end)[:, None] == 0
        refuse_nan(is_nan & np.asarray(legal_moves(states)) & is_live, describe(player))


def batch_of_one(state: State) -> State:
    return jax.tree.map(lambda x: np.asarray(x)[None], state)
