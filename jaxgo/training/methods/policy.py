"""AlphaGo's first step: the policy network learns the moves of game records."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo.go.state import State
from jaxgo.nets import Outputs
from jaxgo.training import accuracy, recipe
from jaxgo.training.data import positions
from jaxgo.training.data.batch import Batch
from jaxgo.training.data.records import Records, RecordSource
from jaxgo.training.network import Stack, blind_loss, model_for, network_trainer
from jaxgo.training.optimiser import Learning
from jaxgo.training.trainer import Given, Metrics, Trainer


class Recipe(recipe.Recipe):
    game: recipe.Game = recipe.Game()
    records: Records = Records()
    network: Stack = Stack()
    learning: Learning = Learning()


def trainer(recipe: Recipe, given: Given) -> Trainer:
    model = model_for(recipe, given, recipe.network.architecture(recipe.game.rules.size, "policy"))

    def unturned(params: Any, key: Array, states: State) -> tuple[Array, Array]:
        outputs = model.forward(params, states, None)
        return outputs.policy, outputs.value

    def evaluate(key: Array, params: Any, data: positions.Draw) -> dict[str, float]:
        return {"validation_policy_accuracy": accuracy.measure(unturned, params, [data]).top1}

    source, blind = RecordSource(recipe, _examples), blind_loss(recipe, "loss")
    return network_trainer(
        recipe, given, model, source, _loss, evaluate=evaluate, blind_losses=blind
    )


def _examples(key: Array, draw: positions.Draw) -> Batch:
    states, moves, _ = positions.replay(draw)
    return Batch(states, jax.nn.one_hot(moves, states.rules.num_moves, dtype=jnp.float32))


def _loss(outputs: Outputs, batch: Batch, step: Array) -> tuple[Array, Metrics]:
    logits, moves = jnp.where(batch.legal, outputs.policy, -jnp.inf), batch.policy.argmax(1)
    played = jnp.take_along_axis(jax.nn.log_softmax(logits), moves[:, None], 1)[:, 0]
    is_point = moves != batch.states.rules.pass_move
    hits = ((logits.argmax(1) == moves) & is_point).sum() / jnp.maximum(is_point.sum(), 1)
    # A pass, or a move in one's own eye, is none that AlphaGo's network can choose.
    return -jnp.where(jnp.isfinite(played), played, 0).mean(), {"policy_accuracy": hits}
