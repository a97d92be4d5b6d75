"""Quick games against fixed opponents and on a ladder, to show how a run is going."""

import itertools
import math
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from pydantic import Field, field_validator

from jaxgo import arena, nets, players, sgf
from jaxgo._compiling import compiled_once
from jaxgo._files import local_copy
from jaxgo.arena import duels
from jaxgo.go.evaluation import refuse_nan
from jaxgo.go.moves import play
from jaxgo.go.rules import BLACK, WHITE, Rules
from jaxgo.go.scoring import score
from jaxgo.go.setup import new_game
from jaxgo.go.state import State
from jaxgo.players import snapshots
from jaxgo.search import Evaluate
from jaxgo.training.network import NetworkModel
from jaxgo.training.recipe import Section


class Opponents(Section):
    """The `[evaluation]` section."""

    games: int = Field(default=200, ge=2)
    opponents: tuple[str, ...] = ("random",)
    ladder: bool | str = False
    simulations: int = Field(default=0, ge=0)

    @field_validator("ladder", mode="before")
    @classmethod
    def _as_typed(cls, value: Any) -> Any:
        return {"true": True, "false": False}.get(str(value).lower(), str(value))


class Trial(Section):
    """The `[evaluation]` section of a method that chooses its own games."""

    games: int = Field(default=400, ge=2)


class Matches:
    """A run's network against its recipe's opponents and ladder, and against itself."""

    def __init__(self, recipe: Any, model: NetworkModel) -> None:
        self._model, self._simulations = model, recipe.evaluation.simulations
        self._ladder = _ladder(recipe.evaluation.ladder, recipe.game.rules)
        if self._simulations and not self._ladder:
            raise ValueError("evaluation.simulations is for a ladder: set evaluation.ladder=true")
        self._rules, self._komi = recipe.game.rules, recipe.game.komi
        self._evaluate, self._games = model.evaluate, recipe.evaluation.games
        self._sides = _by_share(recipe.game.sides, self._games) if self._rules.mixed else None
        names = labelled(recipe.evaluation.opponents)
        self._opponents = {label: _opponent(name) for label, name in names.items()}

    @property
    def opponents(self) -> list[Any]:
        return [params for _, params in self._opponents.values()]

    def __call__(self, key: Array, params: Any, data: Any = None) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for name, (rival, its_params) in self._opponents.items():
            terms = self._evaluate, rival, self._rules, self._games, self._komi
            won = points(*terms, key, params, its_params, self._sides)
            refuse_nan(np.isnan(won), f"the run's network, or its opponent {name},")
            metrics |= against(name, float(won), self._games)
        return metrics | (self._rating(self._ladder, key, params) if self._ladder else {})

    def _rating(self, ladder: arena.Ladder, key: Array, params: Any) -> dict[str, float]:
        network = self._model.module(params)
        player = players.from_network(network, ladder.rules, self._simulations, search="gumbel")
        rating = arena.rate(
            player, ladder, self._games, seed=int(jax.random.bits(key, (), "uint32"))
        )
        figures = zip(
            ("elo", "elo_low", "elo_high"), (rating.elo, *rating.elo_interval), strict=True
        )
        return {name: float(figure) for name, figure in figures if figure is not None}

    def write_sample(self, params: Any, folder: Path) -> None:
        state, moves = _sample_game(self._evaluate, self._rules, self._komi, params)
        turns = zip(
            itertools.cycle((BLACK, WHITE)), np.asarray(moves)[: state.move_number].tolist()
        )
        facts: Any = {"black": "jaxgo", "white": "jaxgo", "result": float(score(state))}
        facts["size"] = self._rules.size
        sgf.write(
            folder / "sample.sgf", sgf.from_moves(self._rules, turns, komi=self._komi, **facts)
        )


def _ladder(setting: bool | str, rules: Rules) -> arena.Ladder | None:
    if not setting:
        return None
    return arena.ladder(f"{rules.rows}x{rules.cols}" if setting is True else setting)


def _by_share(sides: np.ndarray, games: int) -> np.ndarray:
    """A side for each game, spread evenly over these, and twice in a row for the two colours."""
    pairs = -(-games // 2)
    return np.repeat(sides[(2 * np.arange(pairs) + 1) * len(sides) // (2 * pairs)], 2)[:games]


def labelled(opponents: tuple[str, ...]) -> dict[str, str]:
    """By their short names, unless two share one, as the weights files of two runs do."""
    stems = [Path(name).stem for name in opponents]
    pairs = zip(stems, opponents, strict=True)
    return {stem if stems.count(stem) == 1 else name: name for stem, name in pairs}


def alternating(numbers: Array) -> Array:
    """A player's colour in each of these games."""
    return jnp.where(numbers % 2 == 0, BLACK, WHITE).astype(jnp.int8)


def _opponent(name: str) -> duels.Side:
    if name == "random":
        return duels.random_policy, None
    return nets.evaluator(nets.load(local_copy(snapshots.file_of(name))))


@compiled_once(lambda *_: [])  # The evaluators close over nothing that changes.
def points(
    player: Evaluate,
    rival: Evaluate,
    rules: Rules,
    games: int,
    komi: float,
    key: Array,
    params: Any,
    rival_params: Any,
    sizes: Any = None,
) -> Array:
    """What one raw policy wins against another, with a half for a tie. Colours alternate."""
    colours, sides = alternating(jnp.arange(games)), ((player, params), (rival, rival_params))
    states = jax.vmap(lambda _, size: new_game(rules, komi, size=size))(colours, sizes)
    return (duels.duel(key, *sides, states, colour=colours).outcome + 1).sum() / 2


def elo(points: float, games: int) -> float:
    """The rating difference. One imagined tie keeps it finite after a clean sweep."""
    return 400 * math.log10((points + 0.5) / (games - points + 0.5))


def against(name: str, points: float, games: int) -> dict[str, float]:
    """The metrics of some games against one opponent."""
    return {f"win_rate_vs_{name}": points / games, f"elo_vs_{name}": elo(points, games)}


@compiled_once(lambda *_: [])
def _sample_game(player: Evaluate, rules: Rules, komi: float, params: Any) -> tuple[State, Array]:
    def move(state: State, key: Array) -> tuple[State, Array]:
        [chosen], _ = duels.choose(key, jax.tree.map(lambda x: x[None], state), (player, params))
        return play(state, chosen), chosen

    keys = jax.random.split(jax.random.key(0), rules.max_moves)
    return lax.scan(move, new_game(rules, komi), keys)
