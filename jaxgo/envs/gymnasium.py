"""Go against one of jaxgo's players, as Gymnasium environments.

Importing this module registers "jaxgo/Go-v0" for `gymnasium.make` and `gymnasium.make_vec`.
"""

from typing import Any, ClassVar

import numpy as np

import jaxgo
from jaxgo import players

try:
    import gymnasium
    from gymnasium import spaces, vector
except ImportError as error:
    raise ImportError("this environment needs jaxgo's `gymnasium` extra") from error

from jaxgo.envs._table import Colour, Table

__all__ = ["GoEnv", "GoVectorEnv"]


class GoEnv(gymnasium.Env):
    """One game. A step is the agent's move and the opponent's answer. An illegal move loses.

    The observation is the planes of `jaxgo.observe`, and `info["action_mask"]` has the legal moves.
    `info["end"]` is a `jaxgo.End`: why the game ended, if it has.
    The reward, at the end, is `jaxgo.outcome` for the agent, with every stone counted as alive.

    Args:
        size: The board's side, `(rows, cols)`, or a `jaxgo.Rules`.
        komi: What White adds to the count.
        opponent: A player, or its SPEC.
        colour: The agent's: "black", "white", or "random" for a new draw each game.
        render_mode: "ansi" for a text diagram.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi"], "render_fps": 1}  # type: ignore[misc]

    def __init__(
        self,
        size: int | tuple[int, int] | jaxgo.Rules = 19,
        komi: float = 7.5,
        opponent: str | players.Player = "random",
        colour: Colour = "black",
        render_mode: str | None = None,
    ) -> None:
        self._table, self.render_mode = Table(1, size, komi, opponent, colour), render_mode
        self.observation_space, self.action_space = _spaces(self._table.rules)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        seen = self._table.play(self.np_random, None, np.ones(1, bool))
        return seen.planes[0].copy(), self._info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        moves, was_over = _moves([action], 1), self._table.seen.end[0]
        seen = self._table.play(self.np_random, moves, np.zeros(1, bool))
        reward = 0.0 if was_over else float(seen.reward[0])
        return seen.planes[0].copy(), reward, bool(seen.end[0]), False, self._info()

    def action_masks(self) -> np.ndarray:
        """The legal moves, under the name that maskable learners look for."""
        return self._table.seen.legal[0].astype(bool)

    def render(self) -> Any:
        return self._table.diagrams()[0] if self.render_mode else None

    def close(self) -> None:
        self._table.close()

    def _info(self) -> dict[str, Any]:
        seen = self._table.seen
        return {"action_mask": seen.legal[0].copy(), "end": jaxgo.End(seen.end[0])}


class GoVectorEnv(vector.VectorEnv):
    """`num_envs` of `GoEnv` as one batch. The step after a game's last starts it again.

    `reset(options={"reset_mask": chosen})` starts only the chosen games again.
    """

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        **GoEnv.metadata,
        "autoreset_mode": vector.AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int,
        size: int | tuple[int, int] | jaxgo.Rules = 19,
        komi: float = 7.5,
        opponent: str | players.Player = "random",
        colour: Colour = "black",
        render_mode: str | None = None,
    ) -> None:
        self._table = Table(num_envs, size, komi, opponent, colour)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space, self.single_action_space = _spaces(self._table.rules)
        self.observation_space = vector.utils.batch_space(self.single_observation_space, num_envs)
        self.action_space = vector.utils.batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, not {chosen!r}")
        return self._table.play(self.np_random, None, chosen).planes.copy(), self._info()

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        moves, ended = _moves(actions, self.num_envs), self._table.seen.end != 0
        seen, never = self._table.play(self.np_random, moves, ended), np.zeros(self.num_envs, bool)
        return seen.planes.copy(), seen.reward, seen.end != 0, never, self._info()

    def action_masks(self) -> np.ndarray:
        """The legal moves in each game."""
        return self._table.seen.legal.astype(bool)

    def render(self) -> Any:
        return tuple(self._table.diagrams()) if self.render_mode else None

    def _info(self) -> dict[str, Any]:
        info = {"action_mask": self._table.seen.legal.copy(), "end": self._table.seen.end.copy()}
        return info | {f"_{key}": np.ones(self.num_envs, bool) for key in info}


def _spaces(rules: jaxgo.Rules) -> tuple[spaces.Space, spaces.Space]:
    return spaces.Box(0, 1, (*rules.size, 17), np.int8), spaces.Discrete(rules.num_moves)


def _moves(actions: Any, games: int) -> np.ndarray:
    moves = np.asarray(actions)
    if moves.shape != (games,) or moves.dtype.kind not in "iu":
        raise ValueError(f"expected an integer for each of {games} game(s), not {actions!r}")
    return moves.astype(np.int64)


gymnasium.register("jaxgo/Go-v0", f"{__name__}:GoEnv", vector_entry_point=f"{__name__}:GoVectorEnv")
