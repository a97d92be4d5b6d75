"""Playouts: games played to the end by a fast random policy."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Bool, Float32, Int32

from jaxgo import kernels
from jaxgo._traces import cached_export
from jaxgo.go.batching import per_game
from jaxgo.go.scoring import area_komi, area_lead, break_tie
from jaxgo.go.state import State, grid_of, require_one_game
from jaxgo.playout import engine, guided, owners, patterns
from jaxgo.playout.light import light_policy

__all__ = ["Playouts", "patterns", "playouts"]

_MOST = 1 << 30  # playouts are numbered in 32 bits


class Playouts(NamedTuple):
    """The results of n playouts from one position.

    Attributes:
        score: float32[n], Black's lead at the end of each, after komi. Under territory scoring,
            the playout's own stones cost neither side a point.
        length: int32[n], the moves that each played, passes included.
        ownership: float32[rows, cols], the mean owner of each point, from -1 (White) to +1.
        capped: bool[n], set where a playout was cut off in a cycle, and counted as it stood.
    """

    score: Float32[Array, " games"]
    length: Int32[Array, " games"]
    ownership: Float32[Array, "rows cols"]
    capped: Bool[Array, " games"]


def playouts(
    key: Array,
    state: State,
    games: int,
    weights: patterns.Weights | None = None,
    *,
    policy: guided.LogitsOf | None = None,
) -> Playouts:
    """Play playouts from a position: light ones, unless there are weights or a policy.

    Each move is a uniform choice among the legal points that are not the mover's own eyes; a player
    passes only when there is none. The first move obeys the game's ko rule, and later ones simple
    ko. There is no suicide.

    A plain call shares the playouts among all local devices. Under `jit`, `vmap` or `shard_map`
    they run where the caller does. The results are the same either way.

    Args:
        key: A JAX random key.
        state: One game. Under `vmap`, all the games' light playouts run as one batch.
        games: How many playouts; static under `jit`.
        weights: Choose among those points by AlphaGo's rollout policy: see `patterns.load`.
        policy: Your own `policy(key, states)`, which returns logits `[batch, num_moves]` for up to
            4,096 games at a time. Moves are drawn from those that the game's own rules allow, eyes
            and the pass among them; with all at -inf or NaN the player passes. It runs on one
            device.
    """
    seeds, games = _checked(key, state, games)
    if policy is not None:
        if weights is not None:
            raise ValueError("playouts follow one policy: give weights or policy, not both")
        return Playouts(*guided.play_out(key, state, games, policy))
    if weights is not None:
        patterns.check(weights)
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((state, seeds, weights))):
        return _summary(state, *_tally(_Share(games, games), weights, state, seeds, jnp.int32(0)))
    function, arguments = _on_all_devices(weights, state, seeds, games)
    return function(*arguments)


def compiled(key: Array, state: State, games: int) -> Callable[[], Playouts]:
    """A plain call of `playouts` with its compilation done, so that it can be timed."""
    function, arguments = _on_all_devices(None, state, *_checked(key, state, games))
    return functools.partial(function.lower(*arguments).compile(), *arguments)


def _checked(key: Array, state: State, games: int) -> tuple[Array, int]:
    require_one_game(state)
    games = operator.index(games)
    if not 1 <= games <= _MOST:
        raise ValueError(f"the number of playouts must be from 1 to {_MOST:,}, not {games}")
    return jax.random.bits(key, (2,), jnp.uint32), games


def _on_all_devices(weights: Any, state: State, seeds: Array, games: int) -> tuple[Any, Any]:
    devices = jax.local_devices()
    if devices[0].platform == "cpu" and kernels.are_on():
        # NumPy would run them in turns, and XLA ends a process whose devices arrive far apart.
        devices = devices[:1]
    mesh = Mesh(np.array(devices), ("devices",))
    everywhere = NamedSharding(mesh, PartitionSpec())
    return _sharded(mesh, games), jax.device_put((weights, state, seeds), everywhere)


@functools.cache
def _sharded(mesh: Mesh, games: int) -> Callable[[Any, State, Array], Playouts]:
    each = -(-games // mesh.size)

    def share(weights: Any, state: State, seeds: Array) -> tuple[Array, Array]:
        first = lax.axis_index("devices") * each
        table, owned = _tally(_Share(each, games), weights, state, seeds, first)
        return table, lax.psum(owned, "devices")

    def run(weights: Any, state: State, seeds: Array) -> Playouts:
        whole, split = PartitionSpec(), PartitionSpec("devices")
        specs: Any = {"in_specs": whole, "out_specs": (split, whole)}
        shared = jax.shard_map(share, mesh=mesh, check_vma=False, **specs)
        table, owned = shared(weights, state, seeds)
        return _summary(state, table[:games], owned)

    # XLA leaves half of an AVX-512 register unused unless it is told otherwise.
    on_cpu = mesh.devices[0].platform == "cpu"
    options = {"xla_cpu_prefer_vector_width": 512} if on_cpu else None
    name = f"{games} playouts on {mesh.size} devices"
    return jax.jit(cached_export(run, name, Playouts), compiler_options=options)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class _Share:
    """So many playouts from each game, of which those numbered below `stop` count."""

    each: int
    stop: int


@jax.jit
def _tally(share: _Share, weights: Any, *game: Any) -> tuple[Array, Array]:
    """For one game: a row of lead, length and cap for each playout, and their summed ownership."""
    if weights is None:
        return _tally_as_one_batch(share, None, *game)
    # `per_game` would give each game a copy of the weights.
    table, owned = _tally_batch(share, weights, *jax.tree.map(lambda x: x[None], game))
    return table[0], owned[0]


def _tally_batch(
    share: _Share, weights: Any, states: State, seeds: Array, first: Array
) -> tuple[Array, Array]:
    grid, games, each = grid_of(states), len(seeds), share.each
    in_kernel = weights is None and kernels.fit(grid.words, states, seeds)
    light_width = engine.kernel_width if in_kernel else engine.width
    width = min(light_width(grid) if weights is None else patterns.lanes(), games * each)
    sums = owners.by_lane(grid, width) if games == 1 else owners.by_game(grid, games)

    def collect(results: tuple[Array, Array], done: engine.Finished) -> tuple[Array, Array]:
        table, owned = results
        lead = area_lead(states.rules, done.areas)
        row = jnp.stack([lead, done.length, done.capped.astype(jnp.int32)], 1)
        game = jnp.where(first[0] + done.job % each < share.stop, done.job // each, games)
        return table.at[done.job].set(row, mode="drop"), sums.add(owned, done.areas, game)

    blank = (jnp.zeros((games * each, 3), jnp.int32), sums.blank)
    policy = light_policy if weights is None else patterns.policy(weights)
    table, owned = engine.run(
        states, seeds, each, policy, collect, blank, width, first[0], in_kernel
    )
    return table.reshape(games, each, 3), sums.total(owned)


_tally_as_one_batch = per_game(_tally_batch)


def _summary(state: State, table: Array, owned: Array) -> Playouts:
    lead, length, capped = table.T
    score = break_tie(state.rules, lead.astype(jnp.float32) - area_komi(state))
    return Playouts(score, length, owned.astype(jnp.float32) / len(table), capped != 0)
