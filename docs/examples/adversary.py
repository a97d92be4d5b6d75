"""An adversary learns to beat a frozen network whose replies it foresees (Wang et al., 2023)."""

import jax
import jax.numpy as jnp
import mctx

import jaxgo
from jaxgo import nets, search, training

VICTIM, SIMULATIONS = "records-9x9", 8
victim, frozen = nets.evaluator(nets.load(VICTIM))
SETTINGS = {"iterations": 160, "evaluate_every": 20, "evaluation.opponents": [VICTIM]}
SETTINGS |= {"network": {"start_from": "selfplay-9x9", "blocks": 4, "channels": 32}}
SETTINGS |= {"selfplay": {"games": 64, "moves": 32, "random_opening": 1, "value_lambda": 1}}
SETTINGS |= {"selfplay.end_doubt": 0, "selfplay.play_out_every": 4}
SETTINGS |= {"learning": {"rate": 0.002, "updates": 32, "average": 0.995, "weight_decay": 0.01}}


def attack(evaluate, params, key, states):
    def for_points(params, key, states):  # A margin gives a lesson even while every game is lost.
        found = evaluate(params, key, states)
        return found.logits, (found.value + jnp.tanh(found.lead / 16)) / 2

    def move_and_reply(params, key, moves, states):
        ours, states = search.recurrent_fn(victim)(frozen, key, moves, states)
        replies = ours.prior_logits.argmax(1)
        theirs, states = search.recurrent_fn(for_points)(params, key, replies, states)
        reward = ours.reward + ours.discount * theirs.reward
        return theirs.replace(reward=reward, discount=ours.discount * theirs.discount), states

    root, illegal = search.root_output(for_points, params, key, states), ~jaxgo.legal_moves(states)
    found = mctx.gumbel_muzero_policy(
        params, key, root, move_and_reply, SIMULATIONS, illegal, qtransform=search.gumbel_qtransform
    )
    return training.Choice(found.action, found.action_weights, root.value)


def defend(key, states):
    root = search.root_output(victim, frozen, key, states)
    return training.Choice(root.prior_logits.argmax(1), 0 * root.prior_logits, root.value, False)


def actor(evaluate, params, key, states, turn):
    """The two take turns in all games at once, so that a move needs only one of them."""
    sides = (lambda: attack(evaluate, params, key, states), lambda: defend(key, states))
    return jax.lax.switch(turn % 2, sides), turn + 1


def train(recipe="7x7", out="runs/adversary", settings=SETTINGS, size=7):
    empty = jaxgo.new_game(jaxgo.Rules(size, max_moves=2 * size**2), komi=8.5)
    starts = [empty, jaxgo.play(empty, size**2 // 2)]  # Whoever is next may get either colour.
    return training.train(recipe, actor=actor, memory=0, starts=starts, out=out, settings=settings)


if __name__ == "__main__":
    print(f"It wins {train().metrics[-1][f'win_rate_vs_{VICTIM}']:.0%} of its games.")
