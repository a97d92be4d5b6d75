"""The AlphaZero method of Pgx's paper, on Pgx with mctx, rated on the 7x7 ladder as it learns.

taskset -c 0 python benchmarks/pgx_alphazero.py [--seconds 150 300 600] [--blocks 3] ...

Each iteration plays new games with Gumbel's search, and learns from each position once, by Adam at
a steady rate. The paper has 6 blocks of 128, 32 simulations, 1,024 games, batches of 4,096 and a
rate of 0.001. A line of JSON gives the CPU time, with compiling but without the ratings.
"""

import dataclasses
import functools
import json
import time
from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import optax
import pgx.go
import tyro
from flax import linen
from jax import Array, lax
from pgx.experimental import auto_reset

import jaxgo
from jaxgo import arena, players
from jaxgo.features.zero import zero_planes

GO = pgx.go.Go(size=7, komi=8.5)


@dataclasses.dataclass(frozen=True)
class Settings:
    blocks: int = 3
    channels: int = 32
    simulations: int = 8
    games: int = 32
    moves: int = 128
    batch: int = 64
    rate: float = 0.003
    seed: int = 0
    seconds: tuple[int, ...] = (150, 300, 600)
    rating_games: int = 384


class Tower(linen.Module):
    """Pre-activation blocks with batch normalisation, under AlphaZero's two heads."""

    blocks: int
    channels: int

    @linen.compact
    def __call__(self, planes: Array, learns: bool = False) -> tuple[Array, Array]:
        def active(x: Array) -> Array:
            return linen.relu(linen.BatchNorm(not learns, momentum=0.9)(x))

        def wide(x: Array) -> Array:
            return linen.Conv(self.channels, (3, 3))(x)

        def head(x: Array, width: int) -> Array:
            return active(linen.Dense(width)(x)).reshape(len(x), -1)

        trunk = wide(planes.astype(jnp.float32))
        for _ in range(self.blocks):
            trunk += wide(active(wide(active(trunk))))
        trunk = active(trunk)
        value = linen.Dense(1)(linen.relu(linen.Dense(self.channels)(head(trunk, 1))))
        return linen.Dense(GO.num_actions)(head(trunk, 2)), jnp.tanh(value[:, 0])


@functools.partial(jax.jit, static_argnums=(0, 1))
def self_play(how: Settings, tower: Tower, weights: Any, key: Array) -> list[Array]:
    """Planes, policies and results, and whether each position's game ended."""
    each = jnp.arange(how.games)

    def judge(games: Any) -> tuple[Array, Array]:
        logits, value = tower.apply(weights, games.observation)
        return jnp.where(games.legal_action_mask, logits, -1e9), value

    def expand(_: None, key: Array, moves: Array, before: Any) -> tuple[Any, Any]:
        after = jax.vmap(GO.step)(before, moves)
        (logits, value), goes_on = judge(after), 1.0 - after.terminated
        reward = after.rewards[each, before.current_player]
        found = {"reward": reward, "prior_logits": logits, "value": value * goes_on}
        return mctx.RecurrentFnOutput(discount=-goes_on, **found), after

    def move(games: Any, keys: Array) -> tuple[Any, Any]:
        logits, value = judge(games)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=games)
        illegal = ~games.legal_action_mask
        found = mctx.gumbel_muzero_policy(None, keys[-1], root, expand, how.simulations, illegal)
        after = jax.vmap(auto_reset(GO.step, GO.init))(games, found.action, keys[:-1])
        reward = after.rewards[each, games.current_player]
        return after, (games.observation, found.action_weights, reward, after.terminated)

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        return (jnp.where(step[1], step[0], -later),) * 2

    keys = jax.random.split(key, (how.moves + 1, how.games + 1))
    planes, policies, rewards, ends = lax.scan(move, jax.vmap(GO.init)(keys[0, 1:]), keys[1:])[1]
    results = lax.scan(back, jnp.zeros(how.games), (rewards, ends), reverse=True)[1]
    ended = lax.cummax(ends.astype(jnp.float32), reverse=True)
    return [lax.collapse(x, 0, 2) for x in (planes, policies, results, ended)]


@functools.partial(jax.jit, static_argnums=(0, 1))
def update(how: Settings, tower: Tower, state: Any, data: list[Array], rows: Array) -> Any:
    (weights, moments), (planes, policy, result, ended) = state, (x[rows] for x in data)

    def loss(params: Any) -> tuple[Array, Any]:
        (logits, value), statistics = tower.apply(
            weights | {"params": params}, planes, learns=True, mutable=["batch_stats"]
        )
        errors = optax.softmax_cross_entropy(logits, policy)
        return (errors + ended * optax.l2_loss(value, result)).mean(), statistics

    slopes, statistics = jax.grad(loss, has_aux=True)(weights["params"])
    changes, moments = optax.adam(how.rate).update(slopes, moments)
    return statistics | {"params": optax.apply_updates(weights["params"], changes)}, moments


def iteration(how: Settings, tower: Tower, state: Any, key: Array) -> Any:
    playing, shuffling = jax.random.split(key)
    data = self_play(how, tower, state[0], playing)
    order = np.asarray(jax.random.permutation(shuffling, how.games * how.moves))
    # Not a scan: inside a loop, a CPU takes twenty times as long for a convolution's gradient.
    for rows in order.reshape(-1, how.batch):
        state = update(how, tower, state, data, rows)
    return state


class RawPolicy(players.Player):
    def __init__(self, tower: Tower) -> None:
        observe = jax.vmap(lambda state: zero_planes(state, 8, marked=jaxgo.WHITE))
        self._logits = jax.jit(lambda weights, states: tower.apply(weights, observe(states))[0])
        self.weights: Any = None

    def rank(self, key: Array, states: jaxgo.State) -> players.Ranking:
        logits = self._logits(self.weights, states)
        return players.Ranking(logits, np.full(len(logits), np.nan))


def main(how: Settings) -> None:
    tower, key = Tower(how.blocks, how.channels), jax.random.key(how.seed)
    weights = jax.jit(tower.init)(key, jnp.zeros((1, *GO.observation_shape)))
    state = weights, optax.adam(how.rate).init(weights["params"])
    player, done, rating_time = RawPolicy(tower), 0, 0.0
    for mark in how.seconds:
        while (seconds := time.process_time() - rating_time) < mark:
            done += 1
            state = iteration(how, tower, state, jax.random.fold_in(key, done))
            jax.block_until_ready(state)
        player.weights = state[0]
        rating = arena.rate(player, 7, how.rating_games)
        found = {"seconds": round(seconds), "positions": done * how.games * how.moves}
        found |= {"elo": rating.elo, "elo_interval": rating.elo_interval}
        print(json.dumps(dataclasses.asdict(how) | found), flush=True)
        rating_time = time.process_time() - seconds


if __name__ == "__main__":
    main(tyro.cli(Settings, description=__doc__))
