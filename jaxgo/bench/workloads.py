"""What is timed in jaxgo. Each workload is written as a user would write it."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import jaxgo
from jaxgo.bench.timing import Job
from jaxgo.playout.light import random_moves

SIMULATIONS = 16
SELF_PLAY_MOVES = 2


class SelfPlay(NamedTuple):
    """The work of one move, which is the same in every library."""

    blocks: int = 2
    channels: int = 16
    simulations: int = SIMULATIONS

    @property
    def dtype(self) -> str:
        return "float32" if jax.default_backend() == "cpu" else "bfloat16"

    def network(self, size: int) -> Any:
        """Untrained, on the 17 planes that Pgx has."""
        from flax import nnx

        from jaxgo import nets

        shape = nets.Architecture((size, size), self.blocks, self.channels, "zero")
        return nets.Network(shape, rngs=nnx.Rngs(0))

    def __str__(self) -> str:
        return (
            f"Gumbel's search with {self.simulations} simulations of a "
            f"{self.blocks}x{self.channels} network in {self.dtype}"
        )


SMALL = SelfPlay()


def playouts(size: int, batch: int) -> Job:
    def run(key: Array, state: jaxgo.State) -> tuple[Array, Any]:
        results = jaxgo.playouts(key, state, batch)
        return results.length.sum(dtype=jnp.float32), results

    return Job(run, (jax.random.key(0), jaxgo.new_game(jaxgo.Rules(size))))


def steps(size: int, batch: int, observe: bool = False) -> Job:
    """Recorded games under positional superko, with the mask made and read at every move."""

    def look(state: jaxgo.State) -> tuple[Array, Any]:
        return jaxgo.legal_moves(state), jaxgo.observe(state) if observe else None

    def step(carry: Any, move: Array) -> tuple[Any, Array]:
        state, (legal, _) = carry
        counts = legal[move] & ~jaxgo.is_over(state)
        state = jaxgo.play(state, move)
        return (state, look(state)), counts

    def run(states: jaxgo.State, moves: Array) -> tuple[Array, Any]:
        last, counts = lax.scan(jax.vmap(step), (states, jax.vmap(look)(states)), moves)
        return counts.sum(dtype=jnp.float32), last

    return Job(run, (new_games(size, batch), jnp.asarray(recorded_moves(size, batch))))


def self_play(size: int, batch: int, work: SelfPlay = SMALL) -> Job:
    from jaxgo import nets, search

    evaluate, params = nets.evaluator(work.network(size), symmetries=False, dtype=work.dtype)

    def run(params: Any, key: Array, states: jaxgo.State) -> tuple[int, Any]:
        def move(states: jaxgo.State, key: Array) -> tuple[jaxgo.State, None]:
            found = search.gumbel(evaluate, params, key, states, work.simulations)
            return jax.vmap(jaxgo.play)(states, found.action), None

        return batch * SELF_PLAY_MOVES, lax.scan(
            move, states, jax.random.split(key, SELF_PLAY_MOVES)
        )

    return Job(run, (params, jax.random.key(0), new_games(size, batch)))


def training(size: int, batch: int) -> Job:
    """Whole iterations of self-play and learning, by a shipped recipe."""
    from jaxgo.training import methods
    from jaxgo.training.run.program import Program

    recipe = "5x5" if jax.default_backend() == "cpu" else "9x9-gpu"
    changes = [f"game.size={size}", f"selfplay.games={batch}", "selfplay.learn_after=0"]
    trainer: Any = methods.trainer_for(recipe, [*changes, "game.max_moves=0"])
    program = Program(trainer)
    state = program.init(None)

    def run() -> tuple[int, Any]:
        nonlocal state
        state, metrics = program.step(state, None)
        return batch * trainer.recipe.selfplay.moves, metrics

    return Job(run, (), jitted=False)


def new_games(size: int, batch: int) -> jaxgo.State:
    start = jaxgo.new_game(jaxgo.Rules(size))
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (batch, *x.shape)), start)


def recorded_moves(size: int, batch: int) -> np.ndarray:
    """[moves, batch]: random games, about as long as a mean playout, the same for every peer."""
    at_once = 256 if jax.default_backend() == "cpu" else 16384
    parts = [_record(size, at_once, part) for part in range(-(-batch // at_once))]
    return np.concatenate(parts, 1)[:, :batch]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _record(size: int, games: int, seed: int) -> Array:
    def move(states: jaxgo.State, key: Array) -> tuple[jaxgo.State, Array]:
        moves = random_moves(key, states)
        return jax.vmap(jaxgo.play)(states, moves), moves

    keys = jax.random.split(jax.random.key(seed), 5 * size * size // 4)
    return lax.scan(move, new_games(size, games), keys)[1]
