"""A player's search: the host takes its steps, and rule sets share its programs."""

import jax
import numpy as np
import pytest

import jaxgo
from jaxgo import _traces, search
from jaxgo.engine.board import Edit, Start
from jaxgo.features.katago import katago_planes, with_flags
from jaxgo.players.network import _by_count
from jaxgo.search.passing import ConservativePass
from jaxgo.search.stepping import Grower, _remembering
from tests.search import helpers

OPINION = helpers.Opinion(spread=2.0, on_pass=1.0)
# After one more move, A1 is a suicide of two black stones.
LINE = "A2 A3 D4 B2 E4 B1 pass"


def grown(method, name, line, simulations=60):
    rules = jaxgo.Rules.named(name, 5)
    grower = Grower.of(method, OPINION, helpers.batch(line, rules=rules))
    tree = grower.start(helpers.KEY, simulations + 1)
    tree = grower.grow(helpers.KEY, tree, np.int32([simulations]), simulations)
    return rules, helpers.one_game(tree, 0)


def test_one_evaluator_serves_roots_leaves_and_rule_sets_whose_moves_differ():
    def evaluate(*arguments):
        return helpers.evaluate(*arguments)

    method = search.Search(ConservativePass(evaluate, _by_count), search.Puct(), leaves=4)
    helpers.TRACES.clear()
    for name in ("chinese", "new-zealand"):
        rules, tree = grown(method, name, f"{LINE} E1")
        assert helpers.check_tree(tree, f"{LINE} E1", rules=rules) > 0
        assert tree.children_visits[0].sum() == 60
        assert tree.root_invalid_actions[jaxgo.parse_move(rules, "A1")] != rules.suicide
    assert helpers.TRACES == [(4,)]


def test_with_lanes_a_position_is_evaluated_once():
    batches = []

    def evaluate(params, key, states):
        batches.append(np.asarray(states.last_move).tolist())
        return search.Evaluation(np.zeros((2, 26)), np.asarray(states.last_move) + states.komi)

    remembered = _remembering(evaluate, 2)
    for lines in (("A5", "B5", "A5", "C5"), ("C5", "D5", "B5", "A5")):
        states = helpers.batch(*lines, rules=jaxgo.Rules.named("chinese", 5))
        found = remembered(None, None, states)
        np.testing.assert_array_equal(found.value, states.last_move + states.komi)
    assert batches == [[0, 1], [2, 2], [3, 3]]
    remembered(None, None, states.replace(komi=states.komi + 1))
    assert len(batches) == 5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["aga", "japanese", "stone-scoring"])
def test_flags_give_katago_the_planes_of_the_rules(name):
    states = helpers.batch(LINE, "C3 D3", rules=jaxgo.Rules.named(name, 5), komi=6.5)
    planes = jax.jit(jax.vmap(katago_planes))
    assert with_flags(states).rules.scoring == "area"
    np.testing.assert_array_equal(planes(with_flags(states)), planes(states))


def test_a_command_drops_its_programs_after_many_rule_sets(monkeypatch, tmp_path):
    cleared = []
    monkeypatch.setattr(jax, "clear_caches", lambda: cleared.append(size))
    monkeypatch.setattr(_traces, "_in_memory", set())
    for folder in (None, tmp_path):
        monkeypatch.setattr(_traces, "_folder", folder)
        for size in (2, 3, 4, 2, 5, 3, 6, 7, 6):
            _traces.make_room(jaxgo.Rules(size))
    assert cleared == [6]


def test_replaying_a_game_counts_towards_those_rule_sets(monkeypatch, tmp_path):
    monkeypatch.setattr(_traces, "_in_memory", set())
    monkeypatch.setattr(_traces, "_folder", tmp_path)
    Start(rules := jaxgo.Rules(2, "simple"), Edit(()), 0, jaxgo.BLACK).board()
    assert _traces._in_memory == {rules}
