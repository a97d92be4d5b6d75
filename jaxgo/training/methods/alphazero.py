"""Learning from self-play: AlphaZero, with Gumbel search and KataGo's economies as switches."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from pydantic import Field

from jaxgo.go.evaluation import expected_komi
from jaxgo.go.setup import new_game
from jaxgo.go.state import State, is_over, to_play
from jaxgo.training import losses, recipe, strength
from jaxgo.training.data import replay
from jaxgo.training.data.selfplay import Counters, Play, first_time, new_games, selfplay
from jaxgo.training.network import NetworkModel, Residual, blind_loss, model_for, network_trainer
from jaxgo.training.trainer import (
    DEVICES,
    Collected,
    Given,
    Mean,
    Source,
    Trainer,
    TrainState,
    share,
)


class SelfPlay(Play):
    """The `[selfplay]` section."""

    games: int = Field(default=128, ge=1)
    window: int = Field(default=1024, ge=2)
    learn_after: int = Field(default=0, ge=0)
    value_lambda: float = Field(default=1.0, ge=0, le=1)


class Recipe(recipe.Recipe):
    game: recipe.MixedGame = recipe.MixedGame()
    network: Residual = Residual()
    learning: losses.HeadWeights = losses.HeadWeights()
    evaluation: strength.Opponents = strength.Opponents()
    selfplay: SelfPlay = SelfPlay()

    def derived(self) -> recipe.Table:
        points = self.game.rules.pass_move
        length = min(points, self.game.max_moves or points)  # of a usual game, about
        return super().derived() | {
            "selfplay.pass_after": length // 2,
            "selfplay.learn_after": min(length // self.selfplay.moves, self.iterations // 4),
            "selfplay.play_out_every": 4,
        }

    def check(self, is_new: bool) -> None:
        self.game.check()
        if self.selfplay.score_utility and not self.learning.ownership_weight:
            raise ValueError("selfplay.score_utility needs a learning.ownership_weight above 0")
        if is_new and (wait := self.selfplay.learn_after) >= self.iterations:
            raise ValueError(
                f"selfplay.learn_after is {wait} and iterations is {self.iterations}, so the run "
                "would learn nothing: lower the first, or raise the second"
            )


class Actors(NamedTuple):
    """The games under way, and what they have produced."""

    states: State
    opening: Array
    replay: replay.Replay


class SelfPlaySource(Source):
    """Its `data` is the caller's start positions, if there are any."""

    def __init__(self, recipe: Recipe, model: NetworkModel, starts: State | None) -> None:
        self._how, self._batch, self._model = recipe.selfplay, recipe.learning.batch, model
        self.splits = {"learning.batch": self._batch, "selfplay.games": self._how.games}
        self._empty = jax.device_get(_empty_boards(recipe.game))
        if starts is not None and starts.rules.size != model.rules.size:
            sizes = *starts.rules.size, *model.rules.size
            raise ValueError("the starts are {}x{}, and game.size is {}x{}".format(*sizes))
        if starts is not None and model.rules.mixed and not starts.rules.mixed:
            raise ValueError("with game.sizes, the starts must be under mixed rules")
        if starts is not None and (not starts.end.size or is_over(starts).any()):
            raise ValueError("the starts must be one or more games that are not over")
        self._starts, self._seed = starts, recipe.seed
        self._lacks_lead = bool(self._how.score_utility) and model.heads.lead is None
        if self._lacks_lead:
            self._how = self._how.model_copy(update={"score_utility": 0.0})

    def caveats(self) -> list[str]:
        note = "the network has no ownership, score or lead, so selfplay.score_utility is off"
        return [note] if self._lacks_lead else []

    def load(self) -> State | None:
        return self._starts

    def komis(self) -> dict[str, float]:
        komi = self._empty.komi if self._starts is None else expected_komi(self._starts)
        return {"largest_komi": float(abs(komi).max()) + self._how.komi_spread}

    def init(self, key: Array, params: Any, data: Any) -> tuple[None, Actors]:
        how = self._how
        states, opening = new_games(how, key, data or self._empty, how.games)
        return None, Actors(states, opening, replay.empty(states, how.window, how.value_lambda < 1))

    def collect(self, key: Array, state: TrainState, data: Any) -> Collected:
        how, (states, opening, buffer) = self._how, state.sharded
        time, settings = state.iteration * how.moves, how.model_dump(include=set(Play.model_fields))
        settings |= {"starts": data or self._empty}
        clock = first_time(jax.random.key(self._seed)) + time
        settings |= {"counters": Counters(clock, opening, buffer.finished)}
        played = selfplay(self._model.evaluate, state.params, key, states, **settings)
        buffer = replay.add(buffer, time, played)
        counts = replay.usable(buffer)

        black_won = played.outcomes * to_play(played.states) > 0
        tallies = (
            played.ends,
            played.ends * (played.states.move_number + 1),
            played.ends & black_won,
        )
        ended, length, black_wins = lax.psum([x.sum(dtype=jnp.float32) for x in tallies], DEVICES)
        metrics = {
            "games": lax.psum(buffer.finished.sum(), DEVICES),
            "game_length": Mean(length, ended),
            "black_win_rate": Mean(black_wins, ended),
            "positions": lax.psum(counts[-1], DEVICES),
        }
        return Collected(
            state._replace(sharded=Actors(played.last, played.counters.opening, buffer)),
            lambda key, *_: replay.draw(buffer, counts, key, share(self._batch), how.value_lambda),
            metrics,
            (state.iteration >= how.learn_after) & (metrics["positions"] > 0),
        )


def _empty_boards(game: recipe.MixedGame) -> State:
    start = functools.partial(new_game, game.rules, game.komi)
    return jax.vmap(lambda side: start(size=side))(game.sides) if game.sizes else start()


def trainer(recipe: Recipe, given: Given) -> Trainer:
    model = model_for(recipe, given, recipe.network.architecture(recipe.game.rules.size))
    source = SelfPlaySource(recipe, model, given.starts)
    if recipe.learning.ownership_weight:
        model.komis = source.komis
    matches = strength.Matches(recipe, model.evaluate)
    return network_trainer(
        recipe,
        given,
        model,
        source,
        functools.partial(losses.of_heads, recipe.learning),
        evaluate=matches,
        blind_losses=blind_loss(recipe),
        illustrate=matches.write_sample,
        opponents=matches.opponents,
    )
