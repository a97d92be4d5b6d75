"""AlphaGo's second step: the policy plays its earlier selves, and learns by REINFORCE."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from pydantic import Field

from jaxgo import symmetry
from jaxgo.arena import duel
from jaxgo.go.moves import play
from jaxgo.go.restarts import swap_if
from jaxgo.go.setup import new_game
from jaxgo.go.state import State, without_history
from jaxgo.nets import Outputs
from jaxgo.search import Rollouts
from jaxgo.training import losses, optimiser, recipe, strength
from jaxgo.training.data.batch import Batch
from jaxgo.training.data.positions import flattened
from jaxgo.training.network import Stored, network_trainer, objective_for, stored_model
from jaxgo.training.trainer import (
    DEVICES,
    Collected,
    Given,
    Gradient,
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


class Learning(optimiser.Learning):
    """The `[learning]` section. At the usual rate, the policy gains at first and then collapses."""

    rate: float = Field(default=0.0006, ge=0)
    final_rate: float = Field(default=0.00006, ge=0)


class Recipe(recipe.Recipe):
    game: recipe.Game = recipe.Game()
    network: Stored = Stored()
    selfplay: Pool = Pool()
    baseline: Baseline = Baseline()
    learning: Learning = Learning()
    evaluation: strength.Trial = strength.Trial()

    def derived(self) -> recipe.Table:
        """The rate is listed so that a run from before it was lowered keeps its own."""
        return super().derived() | {"learning.rate": self.learning.rate}

    def check(self, is_new: bool) -> None:
        if not self.network.start_from:
            raise ValueError("name the policy to improve, as with --set network.start_from=FILE")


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

        def draw(key: Array, number: Array, params: Any) -> tuple[Batch, Metrics]:
            rival_key, play_key, baseline_key = jax.random.split(key, 3)
            place = jax.random.randint(rival_key, (), 0, members)
            rival = jax.tree.map(lambda x: x[place], state.shared)
            decisions, results = self._play(params, rival, play_key, colours)
            advantages = results[None] - self._baseline(data, baseline_key, decisions)
            choices = decisions.weight.sum()
            error = (jnp.square(advantages) * decisions.weight).sum()
            metrics = {
                "loss": -results.mean(),
                "pool_win_rate": (results.mean() + 1) / 2,
                "baseline_error": error / jnp.maximum(choices, 1),
                "choices": choices / len(results),
            }
            return decisions._replace(weight=decisions.weight * advantages), metrics

        return Collected(state, draw)

    def finish(self, state: TrainState, measured: Metrics) -> tuple[TrainState, Metrics]:
        how, done = self._recipe.selfplay, state.iteration + 1
        # The oldest member gives way. A place outside the pool is not written.
        place = jnp.where(done % how.pool_every, how.pool, done // how.pool_every % how.pool)
        pool = jax.tree.map(
            lambda old, new: old.at[place].set(new, mode="drop"), state.shared, state.params
        )
        return super().finish(state._replace(shared=pool), measured)

    def against_parent(self, key: Array, params: Any, data: Any) -> dict[str, float]:
        games = self._recipe.evaluation.games
        colours = strength.alternating(jnp.arange(games))
        results = self._results(params, self.model.params, key, colours)
        return strength.against("parent", float((results + 1).sum() / 2), games)

    def _logits(self, params: Any, states: State, symmetries: Array) -> Array:
        return self.model.forward(params, states, symmetries).policy

    def _play(self, params: Any, rival: Any, key: Array, colours: Array) -> tuple[Batch, Array]:
        symmetries = self._recipe.learning.symmetries
        return episodes(self._logits, params, rival, key, self._start, colours, symmetries)

    def _baseline(self, critic: Any, key: Array, decisions: Batch) -> Array:
        """The result that the learner could expect before each decision."""
        playouts = self._recipe.baseline.playouts
        if not (self._critic or playouts):
            return jnp.zeros(decisions.weight.shape, jnp.float32)

        def expected(key: Array, turn: Batch) -> Array:
            if self._critic:
                return jnp.tanh(self._critic.forward(critic, turn.states, turn.symmetry).value)
            copies = jax.tree.map(lambda x: jnp.repeat(x, playouts, 0), turn.states)
            return Rollouts()(None, key, copies)[1].reshape(-1, playouts).mean(1)

        def where_needed(pair: tuple[Array, Batch]) -> Array:
            blank = jnp.zeros(pair[1].weight.shape, jnp.float32)
            return lax.cond(pair[1].weight.any(), expected, lambda *_: blank, *pair)

        return lax.map(where_needed, (jax.random.split(key, len(decisions.weight)), decisions))


def trainer(recipe: Recipe, given: Given) -> Trainer:
    rivals = Rivals(recipe)
    of_part = functools.partial(rivals.model.gradient, objective_for(given, objective))

    def gradient(key: Array, params: Any, drawn: Any, step: Array) -> tuple[Any, Any, Metrics]:
        (decisions, metrics), size = drawn, share(recipe.learning.batch)
        slopes, measured = per_game(of_part, size, key, params, decisions, step)
        return slopes, params, measured | metrics

    more: Any = {"evaluate": rivals.against_parent, "gradient": gradient}
    return network_trainer(recipe, given, rivals.model, rivals, objective, **more)


def objective(outputs: Outputs, batch: Batch, step: Array) -> tuple[Array, Metrics]:
    """A batch's policy is the move played, and its weight is that move's advantage."""
    return losses.policy(outputs, batch), {}


def episodes(
    logits_of: Logits,
    params: Any,
    rival: Any,
    key: Array,
    start: State,
    colours: Array,
    symmetries: bool = True,
) -> tuple[Batch, Array]:
    """Games from `start`, each move drawn from its player's policy; and the learner's results.

    The learner has the `colours`. The batch is its turns, `[turns, games]`, with the weight 1
    until the game's end, and the symmetry under which it chose.
    """
    (turn_key, move_key), rules = jax.random.split(key), start.rules
    lanes, count = jnp.arange(len(colours)), symmetry.count(rules) if symmetries else 1
    turns = jax.random.randint(turn_key, (rules.max_moves + 1, len(lanes)), 0, count, jnp.int32)

    def evaluate(params: Any, key: Array, states: State) -> tuple[Array, Array]:
        logits = logits_of(params, states, turns[states.move_number, lanes])
        return logits, jnp.zeros(len(lanes), jnp.float32)

    def replay(states: State, moves: Array) -> tuple[State, State]:
        after = jax.vmap(swap_if)(moves < 0, states, jax.vmap(play)(states, moves))
        return after, without_history(states)

    states, sides = jax.vmap(lambda _: start)(colours), ((evaluate, params), (evaluate, rival))
    games = duel(move_key, *sides, states, colour=colours, temperature_moves=rules.max_moves)
    before = lax.scan(replay, states, games.moves)[1]
    states, moves = jax.tree.map(lambda x: x[::2], (before, games.moves))
    decisions = Batch(
        states,
        policy=jax.nn.one_hot(moves, rules.num_moves, dtype=bool),
        value=jnp.broadcast_to(games.outcome, moves.shape),
        weight=(moves >= 0).astype(jnp.float32),
        symmetry=turns[states.move_number, lanes[None]],
    )
    return decisions, games.outcome


def per_game(
    gradient: Gradient, size: int, key: Array, params: Any, decisions: Batch, step: Array
) -> tuple[Any, Metrics]:
    """A gradient's sum over a game's decisions, for the mean game; and its mean metrics.

    It is taken `size` decisions at a time, over only those that have a weight.
    """
    games, decisions = decisions.weight.shape[1], flattened(decisions)
    count, order = (decisions.weight != 0).sum(), jnp.argsort(decisions.weight == 0)

    def of_part(number: Array) -> tuple[Any, Metrics]:
        places = number * size + jnp.arange(size)
        part = jax.tree.map(lambda x: x[order[jnp.minimum(places, count - 1)]], decisions)
        part = part._replace(policy=jnp.float32(part.policy), weight=part.weight * (places < count))
        slopes, _, metrics = gradient(jax.random.fold_in(key, number), params, part, step)
        return slopes, metrics

    def add(number: Array, totals: Any) -> Any:
        return jax.tree.map(jnp.add, totals, once(number))

    once, parts = jax.jit(of_part), -(-count // size)
    zeros = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), once.eval_shape(parts))
    slopes, metrics = lax.fori_loop(0, parts, add, zeros)
    return jax.tree.map(lambda x: x * (size / games), slopes), metrics
