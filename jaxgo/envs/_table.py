"""A batch of games between an agent and one of jaxgo's players."""

import functools
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxgo
from jaxgo import players, render
from jaxgo.envs._forks import Elsewhere, is_forked
from jaxgo.features.zero import from_other_side
from jaxgo.go.restarts import outcome_if_over, swap_if
from jaxgo.go.state import to_play
from jaxgo.players.base import ranked

Colour = Literal["black", "white", "random"]


class Seen(NamedTuple):
    """The games, from the agent's side."""

    planes: np.ndarray
    legal: np.ndarray
    reward: np.ndarray
    end: np.ndarray


class Table:
    """After each call, every game is over or has the agent to move.

    JAX is not started before the first call, so that a table can be made before a fork.
    """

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
        if not isinstance(opponent, str | players.Player) or str(opponent).startswith("gtp:"):
            raise ValueError(f"the opponent must run on the device, and {opponent!r} does not")
        if not np.isfinite(komi):
            raise ValueError(f"komi must be a finite number, not {komi}")
        self._make = functools.partial(_Boards, games, self.rules, komi, opponent)
        self._boards: _Boards | Elsewhere | None = None
        self._black_share = {"black": 1.0, "white": 0.0, "random": 0.5}[colour]
        self._colours = np.zeros(games, np.int8)
        self._seen: Seen | None = None

    def play(
        self, random: np.random.Generator, moves: np.ndarray | None, restart: np.ndarray
    ) -> Seen:
        """The agent makes any moves, but in the games that start again; the opponent answers."""
        if self._seen is None and not restart.all():
            raise RuntimeError("the first reset() must start every game")
        drawn = np.where(random.random(len(restart)) < self._black_share, jaxgo.BLACK, jaxgo.WHITE)
        self._colours = np.where(restart, drawn, self._colours).astype(np.int8)
        self._seen = self._call("play", random.integers(2**31), self._colours, moves, restart)
        return self.seen

    @property
    def seen(self) -> Seen:
        if self._seen is None:
            raise RuntimeError("call reset() first")
        return self._seen

    def diagrams(self) -> list[str]:
        return self._call("diagrams")

    def close(self) -> None:
        if isinstance(self._boards, Elsewhere):
            self._boards.close()
            self._boards = self._seen = None

    def _call(self, method: str, *arguments: Any) -> Any:
        self._boards = self._boards or (Elsewhere(self._make) if is_forked() else self._make())
        if isinstance(self._boards, Elsewhere):
            return self._boards.call(method, *arguments)
        return getattr(self._boards, method)(*arguments)


class _Boards:
    """The part of a table that runs on the device."""

    def __init__(
        self, games: int, rules: jaxgo.Rules, komi: float, opponent: str | players.Player
    ) -> None:
        player = players.make(opponent, rules) if isinstance(opponent, str) else opponent
        if not isinstance(player, players.Player):
            raise ValueError(f"the opponent must run on the device, and {opponent!r} does not")
        self._player, self._start = player, jaxgo.new_game(rules, komi)
        self._games = jax.tree.map(lambda x: jnp.broadcast_to(x, (games, *x.shape)), self._start)

    def play(
        self, seed: int, colours: np.ndarray, moves: np.ndarray | None, restart: np.ndarray
    ) -> Seen:
        games = self._games
        if moves is not None:
            moves = np.clip(moves, -1, games.rules.num_moves).astype(np.int32)
            games = _play_if(~restart, games, moves)
        games = _restart(restart, self._start, games)

        waiting = np.asarray(to_play(games)) != colours
        if (waiting & (np.asarray(games.end) == 0)).any():
            scores, _ = ranked(self._player, jax.random.key(seed), games)
            games = _play_if(waiting, games, _best(scores, games))
        self._games = games
        planes, legal, result, end = jax.device_get(_look(games, colours))
        return Seen(planes, legal, (result * colours).astype(float), end)

    def diagrams(self) -> list[str]:
        games = jax.device_get(self._games)
        lanes = range(len(games.end))
        return [render.text(jax.tree.map(lambda x, lane=lane: x[lane], games)) for lane in lanes]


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
