import re
import sys

import jax
import numpy as np
import pytest
from flax import nnx

import jaxgo
from jaxgo import arena, nets, players

RULES = jaxgo.Rules.named("chinese", 5)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("a:b") / "zero-5x5.safetensors"
    nets.save(nets.Network(nets.Architecture((5, 5), 1, 4), rngs=nnx.Rngs(0)), path)
    return path


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("nobody", "choose from .*random"),
        ("uct:depth=3", "no option 'depth'"),
        ("uct:simulations=many", "whole number"),
        ("uct:simulations=0", "simulations go from 1"),
        ("uct:exploration=nan", "must be a number"),
        ("uct:playouts=wet", "one of 'light' or 'heavy'"),
        ("uct:simulation=3", "did you mean simulations"),
        ("randon", "did you mean random"),
        ("uct:1000", "NAME=VALUE"),
        ("jaxgo-9x9:mixing=2", "from 0 to 1"),
        ("gnugo:level=11", "0 to 10"),
        ("gtp:", "needs a command"),
        ("gtp:no-such-program-here", "cannot find"),
        ("gtp:a 'b", "cannot read"),
        ("missing.safetensors", "No such weights file"),
    ],
)
def test_a_bad_spec_names_its_cause(spec, cause):
    with pytest.raises((ValueError, OSError), match=cause):
        players.make(spec, RULES)


def test_a_folder_in_place_of_a_player_is_answered_with_the_spec_to_give(tmp_path):
    step = tmp_path / "policy"
    step.mkdir()
    (step / "weights.safetensors").touch()
    for spec, hint in [
        (f"{tmp_path}", f"its player is alphago:run={tmp_path}"),
        (f"alphago:run={step}", "run is the pipeline's folder"),
    ]:
        with pytest.raises(ValueError, match=re.escape(hint)):
            players.make(spec, RULES)


def test_a_command_line_is_split_but_not_expanded():
    program = players.make(f"gtp:'{sys.executable}' 'a b' $HOME;x=1", RULES)
    assert program.command[1:] == ("a b", "$HOME;x=1")


def test_best_is_the_shipped_player_for_the_board_or_else_a_search():
    def identity(spec, size):
        return players.make(spec, jaxgo.Rules(size)).identity

    assert identity("best", 9) == identity("jaxgo-9x9", 9) != identity("best:mixing=0.5", 9)
    assert identity("best:mixing=0.5", 9) == identity("jaxgo-9x9:mixing=0.5", 9)
    for size in (5, 13, 19, (7, 12)):
        assert identity("best", size) == identity("jaxgo-19x19", size)
    for size in (4, 21, (4, 9), (19, 20)):
        assert identity("best", size) == identity("rave", size)


@pytest.mark.slow
def test_rollouts_tell_an_untrained_network_who_has_won(weights):
    stones = np.array([[0, 1, 0, 1, 0]] * 5)
    states = jax.vmap(lambda komi: jaxgo.from_board(RULES, stones, komi=komi))(np.array([0.5, 30]))
    player = players.make(f"{weights}:simulations=30,mixing=1", RULES)
    won, lost = player.rank(jax.random.key(0), states).win_rate
    assert won > 0.9 and lost < 0.1


def test_players_that_compute_differently_differ_in_identity(weights):
    specs = ["uct", "rave", "uct:exploration=2", f"{weights}", f"{weights}:exploration=2"]
    assert len({players.make(spec, RULES).identity for spec in specs}) == len(specs)


@pytest.mark.slow
def test_a_network_searches_a_batch_and_plays_a_match(weights):
    spec = f"{weights}:simulations=30"
    # White has passed, and Black's one stone owns the board.
    state = jaxgo.Game(rules=RULES).play("C3", "pass").state
    states = jax.tree.map(lambda x: np.stack([x, x]), state)
    ranking = players.make(spec, RULES).rank(jax.random.key(0), states)
    assert np.floor(ranking.scores).sum(1).tolist() == [30, 30]
    table = arena.match([spec, f"{weights}:simulations=0"], RULES, 2)
    assert [(row.games, row.forfeits) for row in table] == [(2, {})] * 2
