"""The cost of a simulation against the search's length, beside stock mctx; and a node's memory.

The game is Go and the evaluator is trivial. Times are CPU time, so run it on one core.
"""

import argparse
import functools
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import mctx
import numpy as np

import jaxgo
from jaxgo import search

BATCH, KEY = 64, jax.random.key(0)


def trivial(_: None, key: jax.Array, states: jaxgo.State) -> tuple[jax.Array, jax.Array]:
    """Arbitrary logits and values, from the last move."""
    moves = jnp.arange(1, 1 + states.rules.num_moves)[None]
    noise = moves * (states.last_move + 7 * states.move_number + 11)[:, None] % 83 / 83
    return 2 * noise, noise[:, 0] / 5 - 0.1


SEARCH = search.Search(trivial, search.Puct())


def ours(states: jaxgo.State, simulations: int) -> mctx.Tree:
    return SEARCH.grow(None, KEY, SEARCH.start(None, KEY, states, simulations + 1), simulations)


@functools.partial(jax.jit, static_argnums=1)
def stock(states: jaxgo.State, simulations: int) -> mctx.Tree:
    return mctx.search(
        None,
        KEY,
        root=search.root_output(trivial, None, KEY, states),
        recurrent_fn=search.recurrent_fn(trivial),
        root_action_selection_fn=lambda *at: SEARCH.select(*at, 0),
        interior_action_selection_fn=SEARCH.select,
        num_simulations=simulations,
    )


def timed(run: Callable[[], mctx.Tree], simulations: int) -> tuple[float, np.ndarray]:
    """Microseconds a simulation, making the tree included; and the root's visits."""
    began = time.process_time()
    visits = np.asarray(run().children_visits[:, 0])
    return 1e6 * (time.process_time() - began) / BATCH / simulations, visits


def copies(rules: jaxgo.Rules) -> jaxgo.State:
    return jax.vmap(lambda _: jaxgo.new_game(rules))(jnp.arange(BATCH))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ko", default="positional")
    states = copies(jaxgo.Rules(9, parser.parse_args().ko))
    costs, visits = {}, {}
    for simulations in (100, 800, 3200):
        run = functools.partial(ours, states, simulations)
        times = [timed(run, simulations) for _ in range(4)]  # the first compiles
        costs[simulations], visits[simulations] = np.median([t for t, _ in times[1:]]), times[0][1]
        print(f"jaxgo {simulations:5}: {costs[simulations]:7.1f} us a simulation", flush=True)
    cost, theirs = timed(functools.partial(stock.lower(states, 800).compile(), states), 800)
    print(f"mctx    800: {cost:7.1f} us; same visits: {np.array_equal(theirs, visits[800])}")
    print(f"3,200 against 100: {costs[3200] / costs[100]:.2f}; mctx: {cost / costs[800]:.0f} times")
    for rules in (jaxgo.Rules(size, ko) for size in (9, 19) for ko in ("simple", "positional")):
        tree = jax.eval_shape(lambda rules=rules: SEARCH.start(None, KEY, copies(rules), 1))
        print(f"{rules.rows}x{rules.cols}, {rules.ko} ko: {search.bytes_per_node(tree):,} bytes")


if __name__ == "__main__":
    main()
