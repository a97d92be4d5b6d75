"""A league: the network plays snapshots of its past, as AlphaGo's policy and AlphaStar did."""

import jax
import jax.numpy as jnp

from jaxgo import training

RIVALS, EVERY = 4, 5  # snapshots in the league; iterations between them
SPELL = 64  # moves against one rival, before the next takes over its games
think = training.search_actor(simulations=12)


def actor(evaluate, params, key, states, memory):
    """The two sides take turns in all games at once, so that a move needs only one network."""
    if memory is None:
        memory = {"turn": 0, "rivals": jax.tree.map(lambda x: jnp.stack([x] * RIVALS), params)}
    turn, rivals = memory["turn"], memory["rivals"]
    is_ours, rival = turn % 2 == 0, turn // SPELL % RIVALS
    mover = jax.tree.map(lambda now, past: jnp.where(is_ours, now, past[rival]), params, rivals)
    choice, _ = think(evaluate, mover, key, states, None)
    return choice._replace(learn=is_ours), {"turn": turn + 1, "rivals": rivals}


def recruit(run):
    """The newest network takes the place of the oldest."""
    number, rest = divmod(len(run.metrics), EVERY)
    if not rest:
        run.memory["rivals"] = jax.tree.map(
            lambda past, now: past.at[number % RIVALS].set(now), run.memory["rivals"], run.params
        )


def train(recipe="5x5", out="runs/league", settings=None):
    return training.train(recipe, actor=actor, callback=recruit, out=out, settings=settings)


if __name__ == "__main__":
    print(f"It wins {train().metrics[-1]['win_rate_vs_random']:.0%} against random play.")
