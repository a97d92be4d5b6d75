"""Deep Q-learning for two players, by self-play.

The residual network serves as a duelling one (Wang et al. 2016): its value head is the best move's
Q, and its logits say how far each move falls short. So its file plays like any other.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from pydantic import Field

from jaxgo.go.moves import play
from jaxgo.go.restarts import restart_finished
from jaxgo.go.setup import new_game
from jaxgo.go.state import State, is_over, legal_moves, to_play, without_history
from jaxgo.nets import Outputs
from jaxgo.training import recipe, strength
from jaxgo.training.data import ring
from jaxgo.training.data.batch import Batch
from jaxgo.training.network import NetworkModel, Residual, model_for, network_trainer
from jaxgo.training.optimiser import Learning
from jaxgo.training.trainer import Collected, Given, Metrics, Source, Trainer, TrainState, share


class Exploring(recipe.Section):
    """The `[selfplay]` section. Epsilon falls over the run's first half."""

    games: int = Field(default=128, ge=1)
    moves: int = Field(default=16, ge=1)
    window: int = Field(default=512, ge=1)
    epsilon: float = Field(default=1.0, ge=0, le=1)
    final_epsilon: float = Field(default=0.1, ge=0, le=1)


class QLearning(Learning):
    """The `[learning]` section. `target_every` counts iterations."""

    discount: float = Field(default=0.99, ge=0, le=1)
    target_every: int = Field(default=1, ge=1)


class Recipe(recipe.Recipe):
    game: recipe.Game = recipe.Game()
    network: Residual = Residual()
    learning: QLearning = QLearning()
    evaluation: strength.Opponents = strength.Opponents()
    selfplay: Exploring = Exploring()


class Transitions(NamedTuple):
    """Moves. The states have no superko histories."""

    before: State
    move: Array
    reward: Array  # the outcome for the mover if the move ends the game, and else 0
    after: State


class Experience(Source):
    """It shares the target network, and shards the games and their moves."""

    def __init__(self, recipe: Recipe, model: NetworkModel) -> None:
        self._recipe, self._evaluate = recipe, model.evaluate
        self._start = jax.device_get(new_game(model.rules, recipe.game.komi))
        self.splits = {"learning.batch": recipe.learning.batch}
        self.splits |= {"selfplay.games": recipe.selfplay.games}

    def init(self, key: Array, params: Any, data: Any) -> tuple[Any, Any]:
        moves = jnp.zeros(self._recipe.selfplay.games, jnp.int32)
        games = jax.vmap(lambda _: self._start)(moves)
        bare = without_history(games)
        blank = Transitions(bare, moves, moves.astype(jnp.float32), bare)
        return params, (games, ring.empty(blank, self._recipe.selfplay.window))

    def collect(self, key: Array, state: TrainState, data: Any) -> Collected:
        how, learning = self._recipe.selfplay, self._recipe.learning
        progress = jnp.minimum(2 * state.iteration / self._recipe.iterations, 1)
        epsilon = how.epsilon + progress * (how.final_epsilon - how.epsilon)

        def act(time: Array, carry: tuple[State, Transitions]) -> tuple[State, Transitions]:
            states, buffer = carry
            network_key, move_key = jax.random.split(jax.random.fold_in(key, time))
            scores = self._evaluate(state.playing, network_key, states).logits
            moves = epsilon_greedy(move_key, scores, legal_moves(states), epsilon)
            states, made = transitions(states, moves, self._start)
            return states, ring.put(buffer, time, made)

        end = (state.iteration + 1) * how.moves
        states, buffer = lax.fori_loop(end - how.moves, end, act, state.sharded)

        def draw(key: Array, *_: Any) -> Batch:
            """The policy marks the move, and the value is its target."""
            sample_key, network_key = jax.random.split(key)
            made = ring.sample(sample_key, buffer, end, share(learning.batch))
            best = self._evaluate(state.shared, network_key, made.after).value
            move = jax.nn.one_hot(made.move, states.rules.num_moves, dtype=jnp.float32)
            return Batch(made.before, move, targets(made, best, learning.discount))

        return Collected(state._replace(sharded=(states, buffer)), draw, {"epsilon": epsilon})

    def finish(self, state: TrainState, measured: Metrics) -> tuple[TrainState, Metrics]:
        is_due = (state.iteration + 1) % self._recipe.learning.target_every == 0
        target = jax.tree.map(functools.partial(jnp.where, is_due), state.params, state.shared)
        return super().finish(state._replace(shared=target), measured)


def trainer(recipe: Recipe, given: Given) -> Trainer:
    model = model_for(recipe, given, recipe.network.architecture(recipe.game.rules.size))
    source, matches = Experience(recipe, model), strength.Matches(recipe, model)
    more: Any = {"illustrate": matches.write_sample, "opponents": matches.opponents}
    return network_trainer(recipe, given, model, source, _loss, evaluate=matches, **more)


def _loss(outputs: Outputs, batch: Batch, step: Array) -> tuple[Array, Metrics]:
    q = (q_values(outputs, batch.legal) * batch.policy).sum(1)
    return jnp.square(q - batch.value).mean(), {"q_size": jnp.abs(q).mean()}


def q_values(outputs: Outputs, legal: Array) -> Array:
    """[batch, moves]. The largest among the legal moves is the network's value."""
    best = jnp.where(legal, outputs.policy, -jnp.inf).max(1, keepdims=True)
    return jnp.tanh(outputs.value[:, None] + outputs.policy - best)


def epsilon_greedy(key: Array, scores: Array, legal: Array, epsilon: Array) -> Array:
    """The best legal move or, with the chance `epsilon`, any legal move."""
    coin_key, noise_key = jax.random.split(key)
    explores = jax.random.uniform(coin_key, (len(scores), 1)) < epsilon
    scores = jnp.where(explores, jax.random.uniform(noise_key, scores.shape), scores)
    return jnp.where(legal, scores, -jnp.inf).argmax(1).astype(jnp.int32)


def transitions(states: State, moves: Array, start: State) -> tuple[State, Transitions]:
    """Play the moves. Games that end begin again from `start`."""
    after = jax.vmap(play)(states, moves)
    going, _, result = jax.vmap(restart_finished, (0, None))(after, start)
    before, after = (without_history(each) for each in (states, after))
    return going, Transitions(before, moves, result * to_play(states), after)


def targets(made: Transitions, best: Array, discount: float) -> Array:
    """r - discount x max Q(s', a'): the next move is the opponent's, and its gain is our loss."""
    return made.reward - discount * jnp.where(is_over(made.after), 0, best)
