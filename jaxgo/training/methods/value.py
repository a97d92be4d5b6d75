"""AlphaGo's third step: the value network learns from self-play, one position a game."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from pydantic import Field

from jaxgo import nets
from jaxgo._files import local_copy
from jaxgo.go.moves import play
from jaxgo.go.scoring import outcome
from jaxgo.go.setup import new_game
from jaxgo.go.state import State, is_over, to_play, without_history
from jaxgo.nets.protocol import random_symmetries
from jaxgo.playout.light import random_moves
from jaxgo.training import recipe, strength
from jaxgo.training.data import ring
from jaxgo.training.data.batch import Batch
from jaxgo.training.network import (
    NetworkModel,
    OwnModel,
    Stack,
    model_for,
    network_trainer,
    params_in,
    stored_model,
)
from jaxgo.training.optimiser import Learning
from jaxgo.training.trainer import Collected, Given, Metrics, Source, Trainer, TrainState, share


class Rounds(recipe.Section):
    """The `[selfplay]` section. An iteration plays `rounds` of `games`."""

    policy: str = ""
    opening_policy: str = ""
    opening: int = Field(default=450, ge=1)
    games: int = Field(default=64, ge=1)
    rounds: int = Field(default=4, ge=1)
    window: int = Field(default=1024, ge=1)


class Recipe(recipe.Recipe):
    game: recipe.Game = recipe.Game()
    network: Stack = Stack()
    selfplay: Rounds = Rounds()
    learning: Learning = Learning()
    evaluation: strength.Trial = strength.Trial()

    def check(self, is_new: bool) -> None:
        if not self.selfplay.policy:
            raise ValueError("name the policy that plays, as with --set selfplay.policy=FILE")


class Labelled(NamedTuple):
    """One position from each of some games."""

    states: State
    result: Array  # for the player to move
    is_live: Array  # false where the game ended before its position was due


class ValueModel(OwnModel):
    def first_params(self) -> Any:
        """A value network's weights, or a policy's trunk under a new head."""
        start = self.source and nets.load(local_copy(self.source))
        if getattr(getattr(start, "architecture", None), "head", "") != "policy":
            return super().first_params()
        policy = dataclasses.replace(self.architecture, head="policy")
        trunk = params_in(self.source, policy)["trunk"]
        trunk[0]["kernel"] = np.pad(trunk[0]["kernel"], [(0, 0), (0, 0), (0, 1), (0, 0)])
        return {**jax.jit(self.init)(jax.random.key(self.seed)), "trunk": trunk}


class Outcomes(Source):
    """Its `data` is the params of the policy that opens, and of the one that plays on."""

    def __init__(self, recipe: Recipe, model: NetworkModel) -> None:
        self._recipe, self._model, how = recipe, model, recipe.selfplay
        self._player = stored_model(recipe, how.policy, "policy")
        shape = self._player.network(self._player.params).architecture
        self._policies = params_in(how.opening_policy or how.policy, shape), self._player.params
        self._start = jax.device_get(new_game(model.rules, recipe.game.komi))
        self._values = jax.jit(lambda params, x: jnp.tanh(model.forward(params, x, None).value))
        self.splits = {"learning.batch": recipe.learning.batch, "selfplay.games": how.games}

    def load(self) -> Any:
        return self._policies

    def inputs(self) -> dict[str, Any]:
        return {"selfplay.policy": self._policies[1], "selfplay.opening_policy": self._policies[0]}

    def init(self, key: Array, params: Any, data: Any) -> tuple[None, Labelled]:
        shape = (self._recipe.selfplay.games, self._recipe.selfplay.window)
        blank = Labelled(without_history(self._start), jnp.float32(0), jnp.bool(False))
        return None, jax.tree.map(lambda x: jnp.broadcast_to(x, (*shape, *x.shape)), blank)

    def collect(self, key: Array, state: TrainState, data: Any) -> Collected:
        how, size = self._recipe.selfplay, share(self._recipe.learning.batch)

        def add_round(number: Array, buffer: Labelled) -> Labelled:
            length_key, play_key = jax.random.split(jax.random.fold_in(key, number))
            opening = jax.random.randint(length_key, (), 0, how.opening)
            found = self.self_play(data, play_key, opening, share(how.games))
            return ring.put(buffer, number, found)

        end = (state.iteration + 1) * how.rounds
        buffer = lax.fori_loop(end - how.rounds, end, add_round, state.sharded)

        def draw(key: Array, *_: Any) -> Batch:
            states, result, is_live = ring.sample(key, buffer, end, size)
            return Batch(states, value=result, weight=is_live.astype(jnp.float32))

        return Collected(state._replace(sharded=buffer), draw, {"games": end * how.games})

    def self_play(self, policies: Any, key: Array, opening: Array, games: int) -> Labelled:
        """The position after `opening` moves of one policy and a random move. Another plays on.

        The games share their opening's length, so that one network serves each move of all.
        """

        def move(carry: tuple[Array, State, State]) -> tuple[Array, State, State]:
            number, states, kept = carry
            turn_key, move_key = jax.random.split(jax.random.fold_in(key, number))
            params = jax.tree.map(functools.partial(jnp.where, number < opening), *policies)
            symmetries = random_symmetries(turn_key, states, self._recipe.learning.symmetries)
            logits = self._player.forward(params, states, symmetries).policy
            drawn = jax.random.categorical(move_key, logits).astype(jnp.int32)
            moves = jnp.where(number == opening, random_moves(move_key, states), drawn)
            states = jax.vmap(play)(states, moves)
            choose = functools.partial(jnp.where, number <= opening)
            return number + 1, states, jax.tree.map(choose, without_history(states), kept)

        states = jax.vmap(lambda _: self._start)(jnp.arange(games))
        start = (jnp.int32(0), states, without_history(states))
        _, ended, kept = lax.while_loop(lambda carry: ~is_over(carry[1]).all(), move, start)
        return Labelled(kept, jax.vmap(outcome)(ended) * to_play(kept), ~is_over(kept))

    def validate(self, key: Array, params: Any, data: Any) -> dict[str, float]:
        """The squared error on games of its own, beside that of the best constant for each side."""
        values = np.concatenate([self._values(params, part.states) for part in self._held_out])
        colour, result, is_live = (
            np.concatenate(column)
            for column in zip(*((to_play(s), *rest) for s, *rest in self._held_out), strict=True)
        )
        sides = [result[is_live & (colour == side)] for side in np.unique(colour[is_live])]
        count = max(int(is_live.sum()), 1)
        return {
            "validation_error": float(np.square(values - result)[is_live].sum() / count),
            "constant_error": float(sum(side.var() * len(side) for side in sides) / count),
        }

    @functools.cached_property
    def _held_out(self) -> list[Labelled]:
        """In small rounds, so that their openings are of many lengths, evenly spread."""
        total = self._recipe.evaluation.games
        games = min(self._recipe.selfplay.games, -(-total // 32))
        rounds, self_play = -(-total // games), jax.jit(self.self_play, static_argnums=3)
        openings = np.linspace(0, self._recipe.selfplay.opening - 1, rounds).astype(np.int32)
        keys = jax.random.split(jax.random.key(0), rounds)
        return [
            self_play(self._policies, *pair, games) for pair in zip(keys, openings, strict=True)
        ]


def trainer(recipe: Recipe, given: Given) -> Trainer:
    architecture = recipe.network.architecture(recipe.game.rules.size, "value")
    model = model_for(recipe, given, architecture, ValueModel)
    model.komis = lambda: {"komi": recipe.game.komi}
    source = Outcomes(recipe, model)
    return network_trainer(recipe, given, model, source, _loss, evaluate=source.validate)


def _loss(outputs: nets.Outputs, batch: Batch, step: Array) -> tuple[Array, Metrics]:
    return (jnp.square(jnp.tanh(outputs.value) - batch.value) * batch.weight).mean(), {}
