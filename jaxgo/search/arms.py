"""What a record of wins in some trials says about an arm. Bandits and trees both use these."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float32, Real

from jaxgo.go.sharding import on_any_mesh

_TABLE = 100  # Gittins indices are tabulated up to this many trials
_PRICES = 513


def uncertainty(total: Array, trials: Array) -> Array:
    """UCB1's sqrt(ln N / n)."""
    return jnp.sqrt(jnp.log(jnp.maximum(total, 1).astype(jnp.float32)) / jnp.maximum(trials, 1))


def ucb1(wins: Array, trials: Array, total: Array, exploration: float) -> Array:
    """The mean + c sqrt(ln N / n). An untried arm scores more than any other can."""
    score = wins / jnp.maximum(trials, 1) + exploration * uncertainty(total, trials)
    return jnp.where(trials > 0, score, 2 + 5 * exploration)


def posterior(wins: Array, trials: Array) -> tuple[Array, Array]:
    """The mean and variance of the chance of a win, from a uniform prior."""
    mean = (wins + 1) / (trials + 2)
    return mean, mean * (1 - mean) / (trials + 3)


def sample(key: Array, wins: Array, trials: Array) -> Array:
    """A draw of the chance of a win, from Beta(1 + wins, 1 + losses) or very nearly.

    The cube root of a gamma variable is almost normal (Wilson and Hilferty), which spares the
    rejection loops of `jax.random.beta`.
    """
    shape = 1 + jnp.stack([wins, trials - wins])
    normal = jax.random.normal(key, shape.shape, jnp.float32)
    gamma = shape * jnp.maximum(1 - 1 / (9 * shape) + normal / jnp.sqrt(9 * shape), 1e-3) ** 3
    return gamma[0] / (gamma[0] + gamma[1])


@on_any_mesh
def gittins_index(
    wins: Real[ArrayLike, "*#arms"], trials: Real[ArrayLike, "*#arms"], discount: float = 0.99
) -> Float32[Array, "*#arms"]:
    """The sure payout that is worth as much as an arm with this record and a uniform prior.

    Args:
        wins: How many trials paid 1, where the others paid 0.
        trials: Past 100, the index's lead over the mean is taken to fall as 1 / trials.
        discount: What a payout one step later is worth, from 0 to 0.99; static.
    """
    check_discount(discount)
    wins, trials = jnp.asarray(wins, jnp.float32), jnp.asarray(trials, jnp.float32)
    row = jnp.minimum(trials, _TABLE)
    column = jnp.round(wins * row / jnp.maximum(trials, 1)).astype(jnp.int32)
    lead = jnp.asarray(_leads(discount)).at[row.astype(jnp.int32), column].get(mode="clip")
    return posterior(wins, trials)[0] + lead * (row + 2) / (trials + 2)


def check_discount(discount: float) -> None:
    if not 0 <= discount <= 0.99:
        raise ValueError(f"discount must be from 0 to 0.99, not {discount}")


@functools.cache
def _leads(discount: float) -> np.ndarray:
    """Index less mean, by trials and wins: the price at which going on is as good as retiring."""
    prices = np.linspace(0, 1, _PRICES, dtype=np.float32)[None]
    horizon = _TABLE + int(2 / (1 - discount))
    leads = np.zeros((_TABLE + 1, _TABLE + 1), np.float32)
    value = np.maximum(
        (np.arange(horizon + 2, dtype=np.float32)[:, None] + 1) / (horizon + 3), prices
    )
    for trials in range(horizon, -1, -1):
        mean = (np.arange(trials + 1, dtype=np.float32)[:, None] + 1) / (trials + 2)
        later = mean * value[1:] + (1 - mean) * value[:-1]
        going_on = (1 - discount) * mean + discount * later
        value = np.maximum(going_on, prices)
        if trials <= _TABLE:
            index = [np.interp(0, loss, prices[0]) for loss in prices - going_on]
            leads[trials, : trials + 1] = index - mean[:, 0]
    return leads
