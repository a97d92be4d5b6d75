"""Multi-armed bandits: the plain policies, played many times at once.

A policy sees each arm's pulls and the sum of its payouts, scaled to run from 0 to 1.
"""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float32, Int32

from jaxgo.go.sharding import varying
from jaxgo.search import arms

__all__ = [
    "Bandit",
    "Gittins",
    "Greedy",
    "Policy",
    "Rotation",
    "Runs",
    "Thompson",
    "Ucb1",
    "simulate",
]

PerArm: TypeAlias = Float32[Array, " arms"]
# (key, sums of scaled payouts, pulls) -> a score for each arm.
Policy = Callable[[Array, PerArm, PerArm], PerArm]

_MOST_PULLS = 1 << 24  # a float32 counts no further


class Bandit(NamedTuple):
    """Arms that each pay one of a few amounts.

    Attributes:
        payouts: float32[arms, outcomes].
        chances: float32[arms, outcomes]; each row adds up to 1.
    """

    payouts: Float32[Array, "arms outcomes"]
    chances: Float32[Array, "arms outcomes"]

    @classmethod
    def of(cls, *arms: dict[float, float]) -> "Bandit":
        """From each arm's payouts and their chances. With the chance left over, it pays 0."""
        if not arms:
            raise ValueError("a bandit needs at least 1 arm")
        payouts, chances = np.zeros((2, len(arms), max(map(len, arms)) + 1))
        for number, arm in enumerate(arms):
            payouts[number, : len(arm)], chances[number, : len(arm)] = list(arm), list(arm.values())
            if not np.isfinite(payouts).all():
                raise ValueError(f"payouts must be finite numbers, not those of {arm}")
            if not ((chances >= 0).all() and chances[number].sum() <= 1 + 1e-6):
                raise ValueError(f"chances must be 0 or more and add up to 1 at most, not {arm}")
        rest = 1 - chances.sum(1)
        chances[:, -1] = np.where(rest > 1e-6, rest, 0)
        return cls(jnp.asarray(payouts, jnp.float32), jnp.asarray(chances, jnp.float32))

    @classmethod
    def bernoulli(cls, chances: Sequence[float]) -> "Bandit":
        """Arms that pay 1 with these chances, and else 0."""
        return cls.of(*({1.0: chance} for chance in chances))

    @property
    def means(self) -> PerArm:
        return (self.payouts * self.chances).sum(1)


class Runs(NamedTuple):
    """The results of `simulate`.

    Attributes:
        regret: float32[runs, steps]: after each step, what the best arm's mean would have paid,
            less what was paid.
        pulls: int32[runs, arms].
    """

    regret: Float32[Array, "runs steps"]
    pulls: Int32[Array, "runs arms"]


@dataclasses.dataclass(frozen=True)
class Rotation:
    """Each arm in turn."""

    def __call__(self, key: Array, wins: PerArm, pulls: PerArm) -> PerArm:
        return -pulls


@dataclasses.dataclass(frozen=True)
class Greedy:
    """Each arm once, then the best mean; but with chance `epsilon`, any arm."""

    epsilon: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.epsilon <= 1:
            raise ValueError(f"epsilon must be from 0 to 1, not {self.epsilon}")

    def __call__(self, key: Array, wins: PerArm, pulls: PerArm) -> PerArm:
        explores = jax.random.uniform(key, (), jnp.float32) < self.epsilon
        return jnp.where(pulls > 0, jnp.where(explores, 0, wins / pulls), jnp.inf)


@dataclasses.dataclass(frozen=True)
class Ucb1:
    """Each arm once, then the largest mean + c sqrt(ln T / n). Auer's c is the root of 2."""

    exploration: float = 2**0.5

    def __post_init__(self) -> None:
        if not 0 <= self.exploration < np.inf:
            raise ValueError(f"exploration must be finite and 0 or more, not {self.exploration}")

    def __call__(self, key: Array, wins: PerArm, pulls: PerArm) -> PerArm:
        return arms.ucb1(wins, pulls, pulls.sum(), self.exploration)


@dataclasses.dataclass(frozen=True)
class Thompson:
    """The largest draw from each arm's Beta posterior."""

    def __call__(self, key: Array, wins: PerArm, pulls: PerArm) -> PerArm:
        return arms.sample(key, wins, pulls)


@dataclasses.dataclass(frozen=True)
class Gittins:
    """The largest Gittins index. A higher discount, up to 0.99, explores more."""

    discount: float = 0.99

    def __post_init__(self) -> None:
        arms.check_discount(self.discount)

    def __call__(self, key: Array, wins: PerArm, pulls: PerArm) -> PerArm:
        return arms.gittins_index(wins, pulls, self.discount)


def simulate(key: Array, bandit: Bandit, policy: Policy, steps: int, runs: int = 1000) -> Runs:
    """Pull the arm with the highest score `steps` times in each of many runs. Ties go by chance."""
    if not 1 <= operator.index(steps) <= _MOST_PULLS or operator.index(runs) < 1:
        raise ValueError(
            f"expected 1 to {_MOST_PULLS:,} steps and 1 run or more, not {steps}, {runs}"
        )
    return _simulate(jax.random.split(key, runs), bandit, policy, steps)


@jax.jit(static_argnums=(2, 3))
def _simulate(keys: Array, bandit: Bandit, policy: Policy, steps: int) -> Runs:
    least = jnp.where(bandit.chances > 0, bandit.payouts, jnp.inf).min()
    spread = jnp.where(bandit.chances > 0, bandit.payouts, -jnp.inf).max() - least
    edges, best = jnp.cumsum(bandit.chances, 1)[:, :-1], bandit.means.max()

    def pull(record: tuple[Array, Array], key: Array) -> tuple[tuple[Array, Array], Array]:
        (wins, pulls), (policy_key, key) = record, jax.random.split(key)
        luck = jax.random.uniform(key, (len(wins) + 1,), jnp.float32)
        scores = policy(policy_key, wins, pulls)
        arm = jnp.argmax(jnp.where(scores == scores.max(), luck[1:], -1))
        payout = bandit.payouts[arm, (edges[arm] <= luck[0]).sum()]
        chosen = jax.nn.one_hot(arm, len(wins), dtype=jnp.float32)
        scaled = (payout - least) / jnp.where(spread > 0, spread, 1)
        return (wins + chosen * scaled, pulls + chosen), best - payout

    def run(key: Array) -> Runs:
        none = varying((jnp.zeros_like(bandit.means), key))[0]
        (_, pulls), lost = lax.scan(pull, (none, none), jax.random.split(key, steps))
        return Runs(jnp.cumsum(lost), pulls.astype(jnp.int32))

    return jax.vmap(run)(keys)
