"""Learning from self-play: AlphaZero, with Gumbel search and KataGo's economies as switches."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from pydantic import Field

from jaxgo import sgf
from jaxgo.go.evaluation import expected_komi
from jaxgo.go.setup import new_game
from jaxgo.go.state import State, is_over, legal_moves, to_play
from jaxgo.training import losses, recipe, strength
from jaxgo.training.data import actors, memory, replay
from jaxgo.training.data.batch import Batch
from jaxgo.training.data.selfplay import Play, first_time, memory_after, new_games, selfplay
from jaxgo.training.data.trajectory import Counters, records_of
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
    kept_games: int = Field(default=0, ge=0)


class Learning(losses.HeadWeights):
    """The `[learning]` section."""

    horizon: int = Field(default=0, ge=0, le=1024)


class Recipe(recipe.Recipe):
    game: recipe.MixedGame = recipe.MixedGame()
    network: Residual = Residual()
    learning: Learning = Learning()
    evaluation: strength.Opponents = strength.Opponents()
    selfplay: SelfPlay = SelfPlay()

    def derived(self) -> recipe.Table:
        points = self.game.rules.pass_move
        length = min(points, self.game.max_moves or points)  # of a usual game, about
        return super().derived() | {
            "selfplay.pass_after": length // 2,
            "selfplay.learn_after": min(length // self.selfplay.moves, self.iterations // 4),
            # With one visit for each move, a search would never see a reply.
            "selfplay.considered": min(max(2, -(-self.selfplay.simulations // 2)), 16),
            "selfplay.play_out_every": 4,
            "selfplay.kept_games": 4,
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


class Games(NamedTuple):
    """The games under way, and what they have produced."""

    states: State
    opening: Array
    replay: replay.Replay
    memory: Any = None  # the actor's arrays that have a row for each game


class SelfPlaySource(Source):
    """Its `data` is the caller's start positions, and it shares the rest of the actor's memory."""

    def __init__(self, recipe: Recipe, model: NetworkModel, given: Given) -> None:
        starts, self._actor = given.starts, given.actor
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
        looks_ahead = recipe.learning.horizon or given.objective is not None
        self._horizon = recipe.learning.horizon if looks_ahead else None
        self._lacking = {}  # the settings that this network cannot serve, and what they need
        if self._how.score_utility and not self._actor and model.heads.lead is None:
            self._lacking["score_utility"] = "ownership, score or lead"
        if self._how.end_doubt and (
            model.heads.ownership is None or not recipe.learning.ownership_weight
        ):
            self._lacking["end_doubt"] = "trained ownership"
        self._how = self._how.model_copy(update=dict.fromkeys(self._lacking, 0.0))
        if self._actor:
            first = actors.as_arrays(given.memory)
            self._layout = memory.Layout(self._memory_after, first, self._how.games)
            self._makes_memory = first is None and bool(jax.tree.leaves(self._layout.shapes))

    def caveats(self) -> list[str]:
        note = "the network has no {1}, so selfplay.{0} is off"
        return [note.format(*each) for each in self._lacking.items()]

    def load(self) -> State | None:
        return self._starts

    def komis(self) -> dict[str, float]:
        komi = self._empty.komi if self._starts is None else expected_komi(self._starts)
        return {"largest_komi": float(abs(komi).max()) + self._how.komi_spread}

    def init(self, key: Array, params: Any, data: Any) -> tuple[Any, Games]:
        how, looks_ahead = self._how, self._horizon is not None
        states, opening = new_games(how, key, data or self._empty, how.games)
        buffer = replay.Replay.empty(states, how.window)
        # The iteration tells the time. The rest would only fill memory and checkpoints.
        buffer = buffer._replace(
            time=None,
            priority=None,
            value=buffer.value if looks_ahead or how.value_lambda < 1 else None,
            move=buffer.move if looks_ahead or how.kept_games else None,
        )
        shared, own = self._layout.split(self._layout.blank()) if self._actor else (None, None)
        return shared, Games(states, opening, buffer, own)

    def memory(self, state: TrainState) -> Any:
        return self._layout.join(state.shared, state.sharded.memory) if self._actor else None

    def with_memory(self, state: TrainState, memory: Any) -> TrainState:
        if not self._actor:
            return super().with_memory(state, memory)
        self._layout.check(memory := actors.as_arrays(memory))
        shared, own = self._layout.split(memory)
        return state._replace(shared=shared, sharded=state.sharded._replace(memory=own))

    def records(self, state: TrainState) -> list[sgf.Record]:
        if not self._how.kept_games:
            return []
        return records_of(
            _latest_games(state.sharded.replay, self._how.kept_games), only_first=True
        )

    def collect(self, key: Array, state: TrainState, data: Any) -> Collected:
        how, (states, opening, buffer, _) = self._how, state.sharded
        time, settings = state.iteration * how.moves, how.model_dump(include=set(Play.model_fields))
        settings |= {
            "starts": data or self._empty,
            "actor": self._actor,
            "memory": self.memory(state),
        }
        clock = first_time(jax.random.key(self._seed)) + time
        settings |= {"counters": Counters(clock, opening, buffer.finished)}
        if self._actor and self._makes_memory:
            settings["actor"] = actors.from_nothing(actors.checked(self._actor))
            settings["memory"] = state.iteration == 0, settings["memory"]
        played = selfplay(self._model.evaluate, state.playing, key, states, **settings)
        buffer = buffer._replace(time=jnp.full_like(opening, time)).add(played)._replace(time=None)
        tickets, size = replay.tickets(buffer), share(self._batch)

        def draw(key: Array, *_: Any) -> Batch:
            places = replay.sample(tickets, key, size)
            return replay.batch_at(buffer, places, self._horizon, how.value_lambda)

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
            "positions": lax.psum(tickets[-1], DEVICES),
        }
        shared, own = None, None
        if self._actor:
            shared, own = self._layout.split(
                played.memory[1] if self._makes_memory else played.memory
            )
            moves = jax.nn.one_hot(played.moves, states.rules.num_moves, dtype=bool)
            is_legal = (moves & legal_moves(played.states)).any(-1)
            metrics["illegal_moves"] = lax.psum((~is_legal).sum(), DEVICES)
        games = Games(played.last, played.counters.opening, buffer, own)
        state = state._replace(shared=memory.of_first_device(shared), sharded=games)
        is_ready = (state.iteration >= how.learn_after) & (metrics["positions"] > 0)
        return Collected(state, draw, metrics, is_ready)

    def _memory_after(self, games: int, kept: Any) -> Any:
        start = functools.partial(
            new_games, self._how, starts=self._starts or self._empty, count=games
        )
        states = jax.eval_shape(start, jax.random.key(0))[0]
        return memory_after(
            self._how, self._actor, self._model.evaluate, self._model.params, states, kept
        )


_latest_games = jax.jit(replay.latest_games, static_argnums=1)


def _empty_boards(game: recipe.MixedGame) -> State:
    start = functools.partial(new_game, game.rules, game.komi)
    return jax.vmap(lambda side: start(size=side))(game.sides) if game.sizes else start()


def _cost(recipe: Recipe, model: NetworkModel) -> dict[str, float]:
    """Of a mean iteration. A position that is learned from costs three forward passes."""
    how, learned = recipe.selfplay, recipe.learning.batch * recipe.learning.updates
    search = how.simulations + how.cheap_share * (how.cheap_simulations - how.simulations)
    evaluations = how.games * how.moves * (1 + search)
    return {"evaluations": evaluations, "flops": model.flops() * (evaluations + 3 * learned)}


def trainer(recipe: Recipe, given: Given) -> Trainer:
    model = model_for(recipe, given, recipe.network.architecture(recipe.game.rules.size))
    source = SelfPlaySource(recipe, model, given)
    if recipe.learning.ownership_weight:
        model.komis = source.komis
    matches = strength.Matches(recipe, model)
    return network_trainer(
        recipe,
        given,
        model,
        source,
        recipe.learning.objective,
        evaluate=matches,
        blind_losses=blind_loss(recipe),
        illustrate=matches.write_sample,
        cost=dict if given.actor else functools.cache(lambda: _cost(recipe, model)),
        opponents=matches.opponents,
        replaced=[f"selfplay.{key}" for key in actors.Searching.model_fields if given.actor],
    )
