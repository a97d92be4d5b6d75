"""The same workloads in Pgx and OpenSpiel."""

import functools
import importlib
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgo.bench.timing import Job
from jaxgo.bench.workloads import SELF_PLAY_MOVES, SMALL, SelfPlay, recorded_moves


def pgx_steps(size: int, batch: int, drop_in: bool = False) -> Job:
    """Pgx's step always makes the mask and the observation."""
    env, states = _pgx_games(size, batch, drop_in)

    def step(state: Any, move: Array) -> tuple[Any, Array]:
        return env.step(state, move), state.legal_action_mask[move] & ~state.terminated

    def run(states: Any, moves: Array) -> tuple[Array, Any]:
        last, counts = lax.scan(jax.vmap(step), states, moves)
        return counts.sum(dtype=jnp.float32), last

    return Job(run, (states, jnp.asarray(recorded_moves(size, batch))))


def pgx_self_play(size: int, batch: int, work: SelfPlay = SMALL) -> Job:
    """Pgx under stock mctx, with the same network and the same search."""
    import mctx

    from jaxgo.nets.protocol import apply, merge, split
    from jaxgo.search import gumbel_qtransform

    (env, states), network = _pgx_games(size, batch), work.network(size)
    graph, params = split(network)
    params = jax.tree.map(lambda x: x.astype(work.dtype), params)  # as jaxgo's search does
    search = functools.partial(mctx.gumbel_muzero_policy, qtransform=gumbel_qtransform)

    def judge(params: Any, states: Any) -> tuple[Array, Array]:
        outputs = apply(merge(graph, params, work.dtype), states.observation, work.dtype)
        return jnp.where(states.legal_action_mask, outputs.policy, -1e9), jnp.tanh(outputs.value)

    def expand(params: Any, key: Array, moves: Array, before: Any) -> tuple[Any, Any]:
        after = jax.vmap(env.step)(before, moves)
        logits, value = judge(params, after)
        live = 1.0 - after.terminated
        reward = after.rewards[jnp.arange(batch), before.current_player]
        return mctx.RecurrentFnOutput(
            reward=reward, discount=-live, prior_logits=logits, value=value * live
        ), after

    def run(params: Any, key: Array, states: Any) -> tuple[int, Any]:
        def move(states: Any, key: Array) -> tuple[Any, None]:
            logits, value = judge(params, states)
            root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=states)
            found = search(params, key, root, expand, work.simulations, ~states.legal_action_mask)
            return jax.vmap(env.step)(states, found.action), None

        keys = jax.random.split(key, SELF_PLAY_MOVES)
        return batch * SELF_PLAY_MOVES, lax.scan(move, states, keys)

    return Job(run, (params, jax.random.key(0), states))


def _pgx_games(size: int, batch: int, drop_in: bool = False) -> tuple[Any, Any]:
    env = importlib.import_module("jaxgo.envs.pgx" if drop_in else "pgx.go").Go(size=size)
    return env, jax.jit(jax.vmap(env.init))(jax.random.split(jax.random.key(0), batch))


def openspiel_steps(size: int, batch: int, observe: bool = False) -> Job:
    """One game after another, called from Python. Its observation has 4 planes."""
    import pyspiel

    game = pyspiel.load_game("go", {"board_size": size})

    def run(games: list[list[int]]) -> tuple[int, None]:
        count = 0
        for moves in games:
            state = game.new_initial_state()
            for move in moves:
                if state.is_terminal():
                    break
                state.legal_actions_mask()
                if observe:
                    state.observation_tensor()
                state.apply_action(move)
                count += 1
        return count, None

    return Job(run, (recorded_moves(size, batch).T.tolist(),), jitted=False)
