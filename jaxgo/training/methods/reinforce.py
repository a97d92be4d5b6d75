"""AlphaGo's second step: the policy plays its earlier selves, and learns by REINFORCE."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from pydantic import Field

from jaxgo.go.moves import play
from jaxgo.go.restarts import swap_if
from jaxgo.go.scoring import outcome
from jaxgo.go.setup import new_game
from jaxgo.go.state import State, is_over, to_play, without_history
from jaxgo.nets.protocol import random_symmetries
from jaxgo.search import Rollouts
from jaxgo.training import recipe, strength
from jaxgo.training.data.positions import flattened
from jaxgo.training.methods.policy import log_chance
from jaxgo.training.network import Stored, stored_model
from jaxgo.training.optimiser import Learning, optimiser
from jaxgo.training.trainer import (
    DEVICES,
    Collected,
    Given,
    Metrics,
    Source,
    Trainer,
    TrainState,
    share,
)

# (params, a batch of games, a symmetry for each) -> logits, minus infinity where it may not play
Logits = Callable[[Any, State, Array], Array]


class Pool(recipe.Section):
    """The `[selfplay]` section. `games` is for each update; `pool_every` counts iterations."""

    games: int = Field(default=128, ge=1)
    pool: int = Field(default=20, ge=1)
    pool_every: int = Field(default=5, ge=1)


class Baseline(recipe.Section):
    """The `[baseline]` section: a value network if one is named, or else the mean of playouts."""

    value: str = ""
    playouts: int = Field(default=8, ge=0)


class Slowly(Learning):
    """The `[learning]` section. At the usual rate, the policy gains at first and then collapses."""

    rate: float = Field(default=0.0006, ge=0)
    final_rate: float = Field(default=0.00006, ge=0)


class Recipe(recipe.Recipe):
    game: recipe.Game = recipe.Game()
    network: Stored = Stored()
    selfplay: Pool = Pool()
    baseline: Baseline = Baseline()
    learning: Slowly = Slowly()
    evaluation: strength.Trial = strength.Trial()

    def derived(self) -> recipe.Table:
        """The rate is listed so that a run from before it was lowered keeps its own."""
        return super().derived() | {"learning.rate": self.learning.rate}

    def check(self, is_new: bool) -> None:
        if not self.network.start_from:
            raise ValueError("name the policy to improve, as with --set network.start_from=FILE")


class Decisions(NamedTuple):
    """The learner's turns, `[turns, games]`."""

    states: State
    symmetry: Array
    move: Array
    is_choice: Array  # false after the end, and where there was only one move


class Rivals(Source):
    """A batch is whole games against one of a pool of earlier selves, which it shares."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe, value = recipe, recipe.baseline.value
        self.model = stored_model(recipe, recipe.network.start_from, "policy")
        self._critic = stored_model(recipe, value, "value") if value else None
        self._start = jax.device_get(new_game(self.model.rules, recipe.game.komi))
        self._results = jax.jit(lambda *arguments: self._play(*arguments)[1])
        self.splits = {"learning.batch": recipe.learning.batch}
        self.splits |= {"selfplay.games": recipe.selfplay.games}

    def load(self) -> Any:
        return self._critic and self._critic.params

    def inputs(self) -> dict[str, Any]:
        return {"network.start_from": self.model.params, "baseline.value": self.load()}

    def init(self, key: Array, params: Any, data: Any) -> tuple[Any, None]:
        return jax.tree.map(lambda x: jnp.stack([x] * self._recipe.selfplay.pool), params), None

    def collect(self, key: Array, state: TrainState, data: Any) -> Collected:
        how, games = self._recipe.selfplay, share(self._recipe.selfplay.games)
        colours = strength.alternating(lax.axis_index(DEVICES) * games + jnp.arange(games))
        members = jnp.minimum(state.iteration // how.pool_every + 1, how.pool)

        def draw(key: Array, number: Array, params: Any) -> tuple[Decisions, Array, Array]:
            rival_key, play_key, baseline_key = jax.random.split(key, 3)
            place = jax.random.randint(rival_key, (), 0, members)
            rival = jax.tree.map(lambda x: x[place], state.shared)
            decisions, results = self._play(params, rival, play_key, colours)
            return decisions, results, results[None] - self._baseline(data, baseline_key, decisions)

        return Collected(state, draw)

    def finish(self, state: TrainState, measured: Metrics) -> tuple[TrainState, Metrics]:
        how, done = self._recipe.selfplay, state.iteration + 1
        # The oldest member gives way. A place outside the pool is not written.
        place = jnp.where(done % how.pool_every, how.pool, done // how.pool_every % how.pool)
        pool = jax.tree.map(
            lambda old, new: old.at[place].set(new, mode="drop"), state.shared, state.params
        )
        return super().finish(state._replace(shared=pool), measured)

    def descent(self, key: Array, params: Any, batch: Any) -> tuple[Any, Any, Metrics]:
        (decisions, results, advantages), size = batch, share(self._recipe.learning.batch)
        choices = decisions.is_choice.sum()
        error = jnp.square(advantages).sum(where=decisions.is_choice)
        metrics = {
            "loss": -results.mean(),
            "pool_win_rate": (results.mean() + 1) / 2,
            "baseline_error": error / jnp.maximum(choices, 1),
            "choices": choices / len(results),
        }
        return gradient(self._logits, params, decisions, -advantages, size), params, metrics

    def against_parent(self, key: Array, params: Any, data: Any) -> dict[str, float]:
        games = self._recipe.evaluation.games
        colours = strength.alternating(jnp.arange(games))
        results = self._results(params, self.model.params, key, colours)
        return strength.against("parent", float((results + 1).sum() / 2), games)

    def _logits(self, params: Any, states: State, symmetries: Array) -> Array:
        return self.model.forward(params, states, symmetries).policy

    def _play(self, params: Any, rival: Any, key: Array, colours: Array) -> tuple[Decisions, Array]:
        symmetries = self._recipe.learning.symmetries
        return episodes(self._logits, params, rival, key, self._start, colours, symmetries)

    def _baseline(self, critic: Any, key: Array, decisions: Decisions) -> Array:
        """The result that the learner could expect before each decision."""
        playouts = self._recipe.baseline.playouts
        if not (self._critic or playouts):
            return jnp.zeros(decisions.move.shape, jnp.float32)

        def expected(key: Array, turn: Decisions) -> Array:
            if self._critic:
                return jnp.tanh(self._critic.forward(critic, turn.states, turn.symmetry).value)
            copies = jax.tree.map(lambda x: jnp.repeat(x, playouts, 0), turn.states)
            return Rollouts()(None, key, copies)[1].reshape(-1, playouts).mean(1)

        def where_needed(pair: tuple[Array, Decisions]) -> Array:
            blank = jnp.zeros(pair[1].move.shape, jnp.float32)
            return lax.cond(pair[1].is_choice.any(), expected, lambda *_: blank, *pair)

        return lax.map(where_needed, (jax.random.split(key, len(decisions.move)), decisions))


def trainer(recipe: Recipe, given: Given) -> Trainer:
    rivals, update = Rivals(recipe), optimiser(recipe.learning, recipe.iterations)
    return Trainer(recipe, rivals.model, rivals, rivals.descent, update, rivals.against_parent)


def episodes(
    logits_of: Logits,
    params: Any,
    rival: Any,
    key: Array,
    start: State,
    colours: Array,
    symmetries: bool = True,
) -> tuple[Decisions, Array]:
    """Games from `start`, each move drawn from its player's policy; and the learner's results.

    The learner has the `colours`. The rival moves on the even plies, and sits out the first where
    it does not begin, so that one network serves the whole batch at every ply.
    """

    def ply(carry: tuple[Array, State, Decisions]) -> tuple[Array, State, Decisions]:
        number, states, trail = carry
        is_ours = number % 2 == 1
        turn_key, move_key = jax.random.split(jax.random.fold_in(key, number))
        turns = random_symmetries(turn_key, states, symmetries)
        mover = jax.tree.map(functools.partial(jnp.where, is_ours), params, rival)
        logits = logits_of(mover, states, turns)
        moves = jax.random.categorical(move_key, logits).astype(jnp.int32)
        is_choice = is_ours & ~is_over(states) & (jnp.isfinite(logits).sum(1) > 1)
        # The learner's ply writes over the rival's.
        made = Decisions(without_history(states), turns, moves, is_choice)
        trail = jax.tree.map(lambda kept, now: kept.at[number // 2].set(now), trail, made)
        waits = (number == 0) & (to_play(states) == colours)
        return number + 1, jax.vmap(swap_if)(waits, states, jax.vmap(play)(states, moves)), trail

    states, zeros = jax.vmap(lambda _: start)(colours), jnp.zeros(len(colours), jnp.int32)
    blank = Decisions(without_history(states), zeros, zeros, zeros > 0)
    length = start.rules.max_moves // 2 + 1
    trail = jax.tree.map(lambda x: jnp.broadcast_to(x, (length, *x.shape)), blank)
    _, ended, trail = lax.while_loop(
        lambda carry: ~is_over(carry[1]).all(), ply, (jnp.int32(0), states, trail)
    )
    return trail, jax.vmap(outcome)(ended) * colours.astype(jnp.float32)


def gradient(
    logits_of: Logits, params: Any, decisions: Decisions, advantages: Array, batch: int
) -> Any:
    """The mean over the games of the sum of advantage x the gradient of log chance.

    It is added up `batch` decisions at a time, over only those that count.
    """
    weights = jnp.where(decisions.is_choice, advantages, 0).ravel() / advantages.shape[1]
    decisions, count = flattened(decisions), (weights != 0).sum()
    order = jnp.argsort(weights == 0)

    def add(number: Array, total: Any) -> Any:
        places = number * batch + jnp.arange(batch)
        chosen = order[jnp.minimum(places, count - 1)]
        states, turns, moves, _ = jax.tree.map(lambda x: x[chosen], decisions)

        def objective(params: Any) -> Array:
            chances = log_chance(logits_of(params, states, turns), moves)
            return (weights[chosen] * (places < count) * chances).sum()

        return jax.tree.map(jnp.add, total, jax.grad(objective)(params))

    return lax.fori_loop(0, -(-count // batch), add, jax.tree.map(jnp.zeros_like, params))
