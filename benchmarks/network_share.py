"""How much of self-play's CPU time goes to the network. Run it on one core.

Self-play is timed in turn with the network and with a tiny one. All of the second time counts
against the network: the planes, the symmetries, the board, the search and the buffer.
"""

import argparse
import itertools
import time
from collections.abc import Iterator

import jax
import numpy as np

from jaxgo import nets
from jaxgo.training import methods
from jaxgo.training.trainer import DEVICES, TrainState


def timings(recipe: str, *network: str) -> Iterator[float]:
    """The seconds of one round of self-play after another."""
    changes = [*(f"network.{change}" for change in network), "selfplay.moves=2"]
    changes += ["network.dtype=float32", "selfplay.games=64", "selfplay.cheap_share=0"]
    trainer = methods.trainer_for(recipe, changes)
    state = trainer.init(jax.random.key(0), trainer.model.first_params(), None)

    def collect(key: jax.Array, state: TrainState) -> TrainState:
        return trainer.source.collect(key, state, None).state

    mesh = jax.make_mesh((1,), (DEVICES,), axis_types=(jax.sharding.AxisType.Auto,))
    specs = {"in_specs": jax.P(), "out_specs": jax.P(), "check_vma": False}
    self_play = jax.jit(jax.shard_map(collect, mesh=mesh, **specs), donate_argnums=1)
    for number in itertools.count():
        began = time.process_time()
        state = jax.block_until_ready(self_play(jax.random.key(number), state))
        if number >= 2:  # the first two compile
            yield time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", default="jaxgo-9x9")
    parser.add_argument("--recipe", default="9x9-gpu")
    parser.add_argument("--rounds", type=int, default=6)
    options = parser.parse_args()

    planes = f"planes={nets.load(options.network).architecture.planes}"
    whole = timings(options.recipe, f"start_from={options.network}")
    rest = timings(options.recipe, "blocks=1", "channels=2", planes, 'start_from=""')
    shares = [1 - next(rest) / next(whole) for _ in range(options.rounds)]
    low, median, high = np.percentile(shares, [0, 50, 100])
    print(f"the network's share: {median:.1%} ({low:.1%} to {high:.1%}; {options.rounds} rounds)")


if __name__ == "__main__":
    main()
