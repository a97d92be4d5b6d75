"""An auxiliary target: the network also foretells the stones on the board four moves on."""

import jax.numpy as jnp
from flax import nnx

import jaxgo
from jaxgo import nets, training
from jaxgo.training import losses

AHEAD = 4


class Foresight(nnx.Module):
    def __init__(self, rngs, width=24):
        sizes, draw = [16] + [width] * 4, nnx.initializers.he_normal()
        self.kernels = nnx.List(nnx.Param(draw(rngs(), (3, 3, n, width))) for n in sizes)
        self.points = nnx.Linear(width, 3, rngs=rngs)
        self.whole = nnx.Linear(width, 2, rngs=rngs)

    def __call__(self, planes):
        x = nets.convolve(planes, self.kernels[0][...])
        for kernel in self.kernels[1:]:
            x += nets.convolve(nnx.relu(x), kernel[...]) / 2
        points, whole = self.points(nnx.relu(x)), self.whole(nnx.relu(x).mean((1, 2)))
        policy = jnp.concatenate([points[..., 0].reshape(len(x), -1), whole[:, :1]], 1)
        return nets.Outputs(policy, whole[:, 1], points[..., 1], extra=points[..., 2])


def objective(outputs, batch, step):
    total, metrics = losses.standard(outputs, batch, step)
    later = jaxgo.board(batch.ahead.states)[AHEAD] * jaxgo.to_play(batch.states)[:, None, None]
    now = jaxgo.board(batch.states) * jaxgo.to_play(batch.states)[:, None, None]
    part = losses.tanh_cross_entropy(outputs.extra, later.astype(jnp.float32)).mean()
    return total + part, metrics | {
        "future_loss": part,
        "future_error": jnp.square(jnp.tanh(outputs.extra) - later).mean(),
        "unchanged_error": jnp.square(now - later).mean(),  # of foretelling no change
    }


def train(recipe="5x5", out="runs/foresight", settings=None):
    network, settings = Foresight(nnx.Rngs(0)), {"learning.horizon": AHEAD, **(settings or {})}
    return training.train(recipe, network=network, objective=objective, out=out, settings=settings)


if __name__ == "__main__":
    row = train().metrics[-1]
    print(f"Its error is {row['future_error']:.3f}; no change gives {row['unchanged_error']:.3f}.")
