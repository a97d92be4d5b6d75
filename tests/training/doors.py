"""A tiny run that uses every door. As a program, it kills itself during its second run."""

import os
import signal
import sys

import jax
import jax.numpy as jnp
import optax

import jaxgo
from jaxgo import training
from tests.training.runs import TINY


def optimiser():
    """Its noise, which is 0 for the bias that the tests follow, keeps a key in its state."""

    def is_noisy(params):
        return jax.tree.map(lambda x: x.ndim > 1, params)

    noise = optax.masked(optax.add_noise(1e-6, 0.5, key=jax.random.key(0)), is_noisy)
    return optax.chain(noise, optax.sgd(optax.exponential_decay(1.0, 1, 0.5)))


def objective(outputs, batch, step):
    later = batch.ahead.values[2] * batch.ahead.outcomes[2]
    total = step * outputs.policy[:, -1].mean() + jnp.square(outputs.value - later).mean()
    return total / 100, {"step": step, "bias_in_play": batch.ahead.values[0].min()}


def actor(evaluate, params, key, states, memory):
    """It draws by the policy, with a key of its own. Its value is a bias of the params in play."""
    count = jnp.zeros(len(states.end), jnp.int32)
    memory = memory or {"moves": count, "used": count, "gifts": 0, "biases": 0.0, "key": key}
    own_key, next_key = jax.random.split(memory["key"])
    logits = jnp.where(jaxgo.legal_moves(states), evaluate(params, key, states).logits, -jnp.inf)
    value = count + params["board_head"]["bias"][0]
    choice = training.Choice(jax.random.categorical(own_key, logits), jax.nn.softmax(logits), value)
    changes = {"moves": memory["moves"] + 1, "used": memory["used"] + memory["gifts"]}
    return choice, memory | changes | {"key": next_key}


def callback(run):
    run.memory["gifts"] += len(run.metrics)
    run.memory["biases"] += run.params["board_head"]["bias"][0]  # as a league stores its rivals


def train(folder, **changes):
    settings = {"learning.horizon": 2, "learning.average": 0.75, "checkpoint_seconds": 0}
    parts = {"optimiser": optimiser(), "objective": objective, "actor": actor, "callback": callback}
    return training.train(TINY, out=folder, settings=settings, **parts | changes)


def die(row):
    if row["iteration"] == 3:
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    train(sys.argv[1])
    for folder in sys.argv[2:]:
        train(folder, report=die)
