"""What the search tests share. One shape of batch and one evaluator keep compilations few."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import jaxgo
from tests.oracle import Oracle

RULES = jaxgo.Rules(5)
PASS = RULES.pass_move
KEY = jax.random.key(0)
TRACES = []  # grows whenever `evaluate` is compiled into something


class Opinion(NamedTuple):
    """The parameters of `evaluate`."""

    value: float = 0.0
    spread: float = 0.0  # of logits and values that vary with the position
    on_illegal: float = 0.0  # the logit of illegal moves
    on_pass: float = 0.0
    for_black: float = 0.0


def evaluate(opinion, key, states):
    TRACES.append(states.end.shape)
    stones = jaxgo.board(states).reshape(-1, PASS).astype(jnp.int32)
    code = (stones * np.arange(3, 3 + 7 * PASS, 7, dtype=np.int32)[None]).sum(1)
    code += jaxgo.to_play(states)
    noise = (code[:, None] + 5) * np.arange(11, 12 + PASS, dtype=np.int32)[None] % 61 / 32 - 1
    noise += np.arange(PASS + 1, dtype=np.float32)[None] / 1024  # so that no two moves tie
    logits = (opinion.spread * noise).at[:, -1].add(opinion.on_pass)
    logits = jnp.where(jaxgo.legal_moves(states), logits, opinion.on_illegal)
    value = opinion.value + opinion.spread * noise[:, 0] / 2
    value += opinion.for_black * jaxgo.to_play(states)
    return logits, value.astype(jnp.bfloat16)


def batch(*games, rules=RULES, komi=0.0):
    """States after each game's moves, which are names in one string."""
    states = [jaxgo.Game(rules=rules, komi=komi).play(*game.split()).state for game in games]
    return jax.tree.map(lambda *each: jnp.asarray(np.stack(each)), *states)


def one_game(tree, game):
    return jax.tree.map(lambda x: np.asarray(x)[game], tree)


def check_tree(tree, moves, komi=0.0, rules=RULES):
    """Replay every edge of one game's tree on the oracle. Returns the finished nodes' number."""
    root = Oracle(rules, komi)
    for name in moves.split():
        root.play(jaxgo.parse_move(rules, name))
    boards, games, finished = np.asarray(jaxgo.board(tree.embeddings)), {0: root}, 0
    used = int((tree.node_visits > 0).sum())
    assert (tree.node_visits[:used] > 0).all()
    for node in range(used):
        game = games[node]
        np.testing.assert_array_equal(boards[node], game.board)
        for move in np.flatnonzero(tree.children_visits[node]).tolist():
            assert not game.why_illegal(move)
            if game.is_over:
                assert node == 0, "a finished position was expanded"
                continue
            after = game.copy()
            after.play(move)
            reward = np.sign(after.score()) * game.to_play if after.is_over else 0
            assert tree.children_rewards[node, move] == reward
            assert tree.children_discounts[node, move] == (0 if after.is_over else -1)
            finished += after.is_over
            if (child := int(tree.children_index[node, move])) >= 0:
                assert (tree.parents[child], tree.action_from_parent[child]) == (node, move)
                assert tree.node_visits[child] == tree.children_visits[node, move]
                assert abs(tree.node_values[child] - tree.children_values[node, move]) < 1e-3
                games[child] = after
        if game.is_over:
            if node == 0:
                break
        else:
            assert tree.node_visits[node] > tree.children_visits[node].sum()
    return finished
