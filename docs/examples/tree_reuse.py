"""PUCT that keeps its trees from move to move, with KataGo's forced playouts (Wu, 2019)."""

import jax
import jax.numpy as jnp

import jaxgo
from jaxgo import search, training

SIMULATIONS, EXPLORATION = 16, 1.25


def forced(tree):
    """The visits that each move at the root is owed."""
    total = tree.children_visits[0].sum()
    return jnp.sqrt(2 * jax.nn.softmax(tree.children_prior_logits[0]) * total)


def select(key, tree, node, depth):
    visits = tree.children_visits[0]
    is_owed = (depth == 0) & (visits > 0) & (visits < forced(tree))
    usual = search.Puct(EXPLORATION)(key, tree, node, depth)
    return jnp.where(is_owed.any(), is_owed.argmax(), usual)


def pruned(tree):
    """The policy to learn: the visits, less the forced ones that PUCT would not have made."""
    visits, values = tree.children_visits[0], search.puct_qtransform(tree, 0)
    bonus = EXPLORATION * jax.nn.softmax(tree.children_prior_logits[0]) * jnp.sqrt(visits.sum())
    best = visits.argmax()
    gap = values[best] + bonus[best] / (1 + visits[best]) - values
    earned = jnp.clip(bonus / jnp.maximum(gap, 1e-6) - 1, visits - forced(tree), visits)
    kept = jnp.where(earned > 1, earned, 0).at[best].set(visits[best].astype(jnp.float32))
    return kept / kept.sum()


def actor(evaluate, params, key, states, tree):
    method, keys = search.Search(evaluate, select), jax.random.split(key, 4)
    if tree is None:
        tree = method.start(params, keys[0], states, nodes=3 * SIMULATIONS)
    else:
        tree = method.reuse(params, keys[0], tree, states)
    logits, legal = tree.children_prior_logits, jaxgo.legal_moves(states)
    noise = jax.nn.softmax(jax.random.loggamma(keys[1], 0.4, legal.shape), where=legal)
    noisy = jnp.log(0.75 * jax.nn.softmax(logits[:, 0]) + 0.25 * noise).clip(-1e9)
    tree = tree.replace(children_prior_logits=logits.at[:, 0].set(noisy))
    tree = method.grow(params, keys[2], tree, SIMULATIONS)
    policy = jax.vmap(pruned)(tree)
    move = jax.random.categorical(keys[3], jnp.log(policy))
    return training.Choice(move, policy, tree.node_values[:, 0]), tree


def train(recipe="5x5", out="runs/tree-reuse", settings=None):
    return training.train(recipe, actor=actor, out=out, settings=settings)


if __name__ == "__main__":
    print(f"It wins {train().metrics[-1]['win_rate_vs_random']:.0%} against random play.")
