"""A batch of games between an agent and one of jaxgo's players."""

from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxgo
from jaxgo import players
from jaxgo.features.zero import from_other_side
from jaxgo.go.restarts import outcome_if_over, swap_if

Colour = Literal["black", "white", "random"]


class Seen(NamedTuple):
    """The games, from the agent's side."""

    planes: np.ndarray
    legal: np.ndarray
    reward: np.ndarray
    end: np.ndarray


class Table:
    """After each call, every game is over or has the agent to move."""

    def __init__(
        self,
        games: int,
        size: int | tuple[int, int] | jaxgo.Rules,
        komi: float,
        opponent: str | players.Player,
        colour: Colour,
    ) -> None:
        if colour not in ("black", "white", "random"):
            raise ValueError(f"colour must be black, white or random; not {colour!r}")
        if games < 1:
            raise ValueError(f"there must be at least 1 game, not {games}")
        self.rules = size if isinstance(size, jaxgo.Rules) else jaxgo.Rules(size)
        player = players.make(opponent, self.rules) if isinstance(opponent, str) else opponent
        if not isinstance(player, players.Player):
            raise ValueError(f"the opponent must run on the device, and {opponent!r} does not")
        self._player, self._start = player, jaxgo.new_game(self.rules, komi)
        self._black_share = {"black": 1.0, "white": 0.0, "random": 0.5}[colour]
        self._colours = np.zeros(games, np.int8)
        self._seen: Seen | None = None
        self.games = jax.tree.map(lambda x: jnp.broadcast_to(x, (games, *x.shape)), self._start)

    def play(
        self, random: np.random.Generator, moves: np.ndarray | None, restart: np.ndarray
    ) -> Seen:
        """The agent makes any moves, but in the games that start again; the opponent answers."""
        if self._seen is None and not restart.all():
            raise RuntimeError("the first reset() must start every game")
        drawn = np.where(random.random(len(restart)) < self._black_share, jaxgo.BLACK, jaxgo.WHITE)
        self._colours = np.where(restart, drawn, self._colours).astype(np.int8)
        if moves is not None:
            moves = np.clip(moves, -1, self.rules.num_moves).astype(np.int32)
            self.games = _play_if(~restart, self.games, moves)
        self.games = _restart(restart, self._start, self.games)

        waiting = np.asarray(self.games._to_play) != self._colours
        if (waiting & (np.asarray(self.games.end) == 0)).any():
            ranking = self._player.rank(jax.random.key(random.integers(2**31)), self.games)
            self.games = _play_if(waiting, self.games, _best(ranking.scores, self.games))
        planes, legal, result, end = jax.device_get(_look(self.games, self._colours))
        self._seen = Seen(planes, legal, (result * self._colours).astype(float), end)
        return self._seen

    @property
    def seen(self) -> Seen:
        if self._seen is None:
            raise RuntimeError("call reset() first")
        return self._seen


_restart = jax.jit(jax.vmap(swap_if, (0, None, 0)))


@jax.jit
@jax.vmap
def _play_if(wanted: Array, game: jaxgo.State, move: Array) -> jaxgo.State:
    return swap_if(wanted, jaxgo.play(game, move), game)


@jax.jit
def _best(scores: Array, games: jaxgo.State) -> Array:
    least = jnp.finfo(jnp.float32).min
    scores = jnp.fmax(scores.astype(jnp.float32), least)
    return jnp.where(jaxgo.legal_moves(games), scores, -jnp.inf).argmax(-1).astype(jnp.int32)


@jax.jit
@jax.vmap
def _look(game: jaxgo.State, colour: Array) -> tuple[Array, ...]:
    # The agent's own last move may have ended the game, with the opponent to move.
    planes = jaxgo.observe(game)
    other = from_other_side(planes)
    planes = jnp.where(jaxgo.to_play(game) == colour, planes, other).astype(jnp.int8)
    legal = jaxgo.legal_moves(game).astype(jnp.int8)
    return planes, legal, outcome_if_over(game), game.end
