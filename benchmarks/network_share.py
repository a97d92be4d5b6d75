"""How much of self-play's CPU time goes to the network. Run it on one core.

Self-play is timed in turn with as many bare forward passes as it makes, on planes that are ready.
The planes, the symmetries, the board, the search and the buffer thus all count against the network.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxgo import nets
from jaxgo.nets.evaluation import apply, planes_of
from jaxgo.training import methods
from jaxgo.training.trainer import DEVICES


def timed(run: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    began = time.process_time()
    result = jax.block_until_ready(run(*arguments))
    return time.process_time() - began, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", default="records-9x9")
    parser.add_argument("--recipe", default="9x9-cpu")
    parser.add_argument("--rounds", type=int, default=12)
    options = parser.parse_args()

    shape = nets.load(options.network).architecture
    changes = [f"network.blocks={shape.blocks}", f"network.channels={shape.channels}"]
    changes += [f"network.start_from={options.network}", "selfplay.moves=8"]
    trainer = methods.trainer_for(options.recipe, [*changes, "selfplay.cheap_share=0"])
    state, settings = (
        trainer.init(jax.random.key(0), trainer.first_params()),
        trainer.recipe.selfplay,
    )
    params, actors = state.params, state.sharded

    mesh = jax.make_mesh((1,), (DEVICES,), axis_types=(jax.sharding.AxisType.Auto,))
    specs = {"in_specs": jax.P(), "out_specs": jax.P(), "check_vma": False}
    self_play = jax.jit(jax.shard_map(trainer.self_play, mesh=mesh, **specs), donate_argnums=2)

    @jax.jit
    def forward(params: Any, planes: jax.Array) -> Any:
        def one(planes: jax.Array) -> Any:
            outputs = apply(trainer.architecture, params, planes, jnp.float32)
            return outputs.policy, outputs.value, outputs.ownership

        return lax.map(one, planes)

    shares, passes = [], settings.moves * (settings.simulations + 1)
    for number in range(options.rounds + 2):  # the first two compile
        whole, (actors, _) = timed(self_play, jax.random.key(number), params, actors, number)
        planes = jnp.stack([planes_of(trainer.architecture, actors.states)] * passes)
        shares.append(timed(forward, params, jax.block_until_ready(planes))[0] / whole)
    low, median, high = np.percentile(shares[2:], [0, 50, 100])
    print(f"the network's share: {median:.1%} ({low:.1%} to {high:.1%}; {options.rounds} rounds)")


if __name__ == "__main__":
    main()
