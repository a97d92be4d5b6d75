"""Go for two agents, as a PettingZoo environment."""

from typing import Any, ClassVar

import jax
import numpy as np

import jaxgo
from jaxgo import render
from jaxgo.features.zero import from_other_side

try:
    from gymnasium import spaces
    from pettingzoo import AECEnv
    from pettingzoo.utils import OrderEnforcingWrapper
except ImportError as error:
    raise ImportError("this environment needs jaxgo's `pettingzoo` extra") from error

__all__ = ["GoEnv", "env"]

_AGENTS = {jaxgo.BLACK: "black_0", jaxgo.WHITE: "white_0"}


class GoEnv(AECEnv):
    """The agents "black_0" and "white_0" take turns. An illegal move loses.

    An observation has `observation`, the planes of `jaxgo.observe` from that agent's side, and
    `action_mask`. The reward, at the end, is `jaxgo.outcome` with every stone counted as alive.

    Args:
        size: The board's side, `(rows, cols)`, or a `jaxgo.Rules`.
        komi: What White adds to the count.
        render_mode: "ansi" for a text diagram; "human" to print one after each reset and move.
    """

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "name": "jaxgo_v0",
        "render_modes": ["ansi", "human"],
        "render_fps": 1,
        "is_parallelizable": False,
    }

    def __init__(
        self,
        size: int | tuple[int, int] | jaxgo.Rules = 19,
        komi: float = 7.5,
        render_mode: str | None = None,
    ) -> None:
        super().__init__()
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f'render_mode must be "ansi", "human" or None, not {render_mode!r}')
        rules = size if isinstance(size, jaxgo.Rules) else jaxgo.Rules(size)
        self.render_mode, self.possible_agents = render_mode, list(_AGENTS.values())
        self.game = self._start = jaxgo.new_game(rules, komi)
        self.action_spaces, self.observation_spaces = {}, {}
        for agent in self.possible_agents:
            self.action_spaces[agent] = spaces.Discrete(rules.num_moves)
            self.observation_spaces[agent] = spaces.Dict(
                observation=spaces.Box(0, 1, (*rules.size, 17), np.int8),
                action_mask=spaces.Box(0, 1, (rules.num_moves,), np.int8),
            )

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.game, self.agents = self._start, list(self.possible_agents)
        self.agent_selection = _AGENTS[jaxgo.BLACK]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        if self.render_mode == "human":
            self.render()

    def step(self, action: Any) -> None:
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self.game = jaxgo.play(self.game, action)
        self.agent_selection = _AGENTS[int(jaxgo.to_play(self.game))]
        if jaxgo.is_over(self.game):
            result = float(jaxgo.outcome(self.game))
            self.rewards = {agent: colour * result for colour, agent in _AGENTS.items()}
            self.terminations = dict.fromkeys(self.agents, True)
            self.infos = {agent: {"end": jaxgo.End(int(self.game.end))} for agent in self.agents}
            self._accumulate_rewards()
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        planes, legal = jax.device_get((jaxgo.observe(self.game), jaxgo.legal_moves(self.game)))
        if agent != _AGENTS[int(jaxgo.to_play(self.game))]:
            planes = np.asarray(from_other_side(planes))
            legal = np.zeros_like(legal)
        return {"observation": planes.astype(np.int8), "action_mask": legal.astype(np.int8)}

    def render(self) -> str | None:
        if self.render_mode == "human":
            print(render.text(self.game))
        return render.text(self.game) if self.render_mode == "ansi" else None

    def close(self) -> None:
        """There is nothing to release."""


def env(**options: Any) -> AECEnv:
    """A `GoEnv` with these arguments, in PettingZoo's wrapper that checks the order of calls."""
    return OrderEnforcingWrapper(GoEnv(**options))
