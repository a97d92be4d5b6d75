"""An opponent that sees only Pgx's observations."""

import functools
from collections.abc import Callable
from typing import Literal, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float32, Shaped

import jaxgo
from jaxgo.go.moves import force, give_turn

BaselineModelId = Literal["go_9x9_jaxgo"]

_NETWORK = "jaxgo-9x9"
_RULES = jaxgo.Rules(9, ko="simple")  # An observation is too short for superko.
_REPLAYED = 3  # the moves that the network's planes show


def make_baseline_model(
    model_id: BaselineModelId, download_dir: str = "baselines"
) -> Callable[[ArrayLike], tuple[Array, Array]]:
    """A function from a batch of observations to logits and values, for the players to move.

    "go_9x9_jaxgo" is the shipped network `jaxgo-9x9`, at komi 7.5. Nothing is downloaded.
    """
    if model_id not in get_args(BaselineModelId):
        raise ValueError(
            f"no model {model_id!r}: jaxgo has none of Pgx's networks; its own is 'go_9x9_jaxgo'"
        )
    evaluate, params = jaxgo.nets.evaluator(jaxgo.nets.load(_NETWORK), symmetries=False)

    def apply(
        observations: Shaped[ArrayLike, "batch 9 9 17"],
    ) -> tuple[Float32[Array, "batch 82"], Float32[Array, " batch"]]:
        if (shape := jnp.shape(observations))[1:] != (9, 9, 17):
            raise ValueError(f"expected observations of shape (batch, 9, 9, 17), not {shape}")
        states = jax.vmap(_game_of)(jnp.asarray(observations, bool))
        found = evaluate(params, jax.random.key(0), states)
        return found.logits, found.value

    return jax.jit(apply)


def _game_of(planes: Bool[Array, "9 9 17"]) -> jaxgo.State:
    """The last few moves, played again."""
    mover = jnp.where(planes[0, 0, -1], jaxgo.WHITE, jaxgo.BLACK)
    boards = mover * (planes[..., 0:-1:2].astype(int) - planes[..., 1::2])

    def replay(state: jaxgo.State, ago: int) -> jaxgo.State:
        placed = ((boards[..., ago - 1] != 0) & (boards[..., ago] == 0)).ravel()
        move = jnp.where(placed.any(), placed.argmax(), _RULES.pass_move)
        return force(give_turn(state, mover * (-1) ** ago), move)

    start = jaxgo.from_board(_RULES, boards[..., _REPLAYED])
    state = give_turn(functools.reduce(replay, range(_REPLAYED, 0, -1), start), mover)
    # The empty boards before a game look like passes. No plane is set until its first move.
    return state.replace(last_move=jnp.where(planes.any(), state.last_move, -1))
