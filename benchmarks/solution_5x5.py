"""Whether a 5x5 network has found the known solution: open in the centre, and take every point.

It plays Black with a komi of 24.5, so that nothing less than the whole board wins. White tries each
of its 25 first answers, and goes on with the same network and a search.
"""

import argparse
import functools

import jax
import jax.numpy as jnp
import numpy as np

import jaxgo
from jaxgo import nets, search

RULES = jaxgo.Rules(5)
CENTRE = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights")
    parser.add_argument("--simulations", type=int, default=64, help="Black's")
    parser.add_argument("--white", type=int, default=256, help="White's simulations")
    options = parser.parse_args()
    evaluate, params = nets.evaluator(nets.load(options.weights))

    @functools.partial(jax.jit, static_argnums=2)
    def move(key: jax.Array, states: jaxgo.State, simulations: int) -> jaxgo.State:
        found = search.gumbel(evaluate, params, key, states, simulations, noise=0.0)
        return jax.vmap(jaxgo.play)(states, found.action)

    answers = np.delete(np.arange(RULES.num_moves), CENTRE)
    keys = iter(jax.random.split(jax.random.key(0), RULES.max_moves + 2))
    states = jax.vmap(lambda _: jaxgo.new_game(RULES, 24.5))(answers)
    logits, value = jax.jit(evaluate)(params, next(keys), states)
    chance = jax.nn.softmax(logits)[:, CENTRE].mean()
    print(f"the policy gives the centre {chance:.1%}; Black's value is {value.mean():+.2f}")

    states = move(next(keys), states, options.simulations)
    print(f"the search opens in the centre in {(states.last_move == CENTRE).sum()} of 25 games")
    states = jax.vmap(jaxgo.play)(states, jnp.asarray(answers))
    while not jaxgo.is_over(states).all():
        states = move(next(keys), move(next(keys), states, options.simulations), options.white)
    print(f"Black takes the whole board in {(jax.vmap(jaxgo.score)(states) > 0).sum()} of 25")


if __name__ == "__main__":
    main()
