"""Small positions with known answers, and faults that other Go software has had."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgo
from jaxgo import BLACK, WHITE, End, Game, IllegalMove, Rules
from tests.diagrams import same, stones

KO = "B5 C5 A4 B4 E1 A5"
SNAPBACK = "A5 A4 C4 B4 D5 C5 B5 C5"
WALLS = stones("..XO. ..XO. ..XO. ..XO. ..XO.")


@pytest.mark.parametrize(
    ("moves", "simple", "situational", "positional"),
    [
        (SNAPBACK, None, None, None),
        (f"{SNAPBACK} A5", None, None, "superko"),
        (f"{KO} B5", "ko", "ko", "ko"),
        (f"{KO} E2 E4 B5", None, None, None),
        (f"{KO} E2 E4 B5 A5", "ko", "ko", "ko"),
        ("A5 A4 C4 B4 pass C5 D5 pass B5 C5 A5", None, "superko", "superko"),
        ("A5 A4 E1 B4 E2 C5 B5", "suicide", "suicide", "suicide"),
    ],
)
def test_is_the_last_move_legal(moves, simple, situational, positional):
    *before, last = moves.split()
    for ko, reason in (
        ("simple", simple),
        ("situational", situational),
        ("positional", positional),
    ):
        game = Game(rules=Rules(5, ko)).play(*before)
        assert (last in game.legal_moves()) == (reason is None)
        if reason:
            with pytest.raises(IllegalMove, match=last) as refusal:
                game.play(last)
            assert refusal.value.reason == reason
        else:
            assert not game.play(last).is_over


def test_a_snapback_takes_two():
    game = Game(5).play(*SNAPBACK.split())
    assert (game.board == stones("..OX. OOX.. ..... ..... .....")).all()
    assert game.state.prisoners.tolist() == [1, 2]


@pytest.mark.parametrize(
    "ko",
    ["positional", *(pytest.param(ko, marks=pytest.mark.slow) for ko in ("simple", "situational"))],
)
def test_suicide_of_two_stones_but_never_of_one(ko):
    game = Game(rules=Rules(5, ko, suicide=True)).play("A5", "A4", "E1", "B4", "E2", "C5", "B5")
    assert (game.board == stones("..O.. OO... ..... ....X ....X")).all()
    assert game.state.prisoners.tolist() == [0, 2]
    with pytest.raises(IllegalMove, match="suicide"):
        game.play("B5", "A5")


def test_the_set_up_position_is_in_the_history():
    start = jaxgo.from_board(Rules(5), stones("X.OX. OOX.. ..... ..... ....."), WHITE)
    game = Game.from_state(start).play("pass", "B5", "C5")
    with pytest.raises(IllegalMove, match="superko"):
        game.play("A5")


def test_walls():
    rules = Rules(5)
    assert jaxgo.score(jaxgo.from_board(rules, WALLS, komi=0)) == 15 - 10
    invaded, dead = WALLS.copy(), np.zeros((5, 5), bool)
    invaded[2, 0], dead[2, 0] = WHITE, True
    state = jaxgo.from_board(rules, invaded, komi=0)
    assert jaxgo.score(state) == 5 - 11
    assert jaxgo.score(state, dead=dead) == 15 - 10
    assert (jaxgo.ownership(state, dead=dead) == stones("XXXOO " * 5)).all()


def test_komi_differs_within_a_batch_and_a_tie_is_a_tie():
    def outcome(komi):
        return jaxgo.outcome(jaxgo.from_board(Rules(5), WALLS, komi=komi))

    assert jax.vmap(outcome)(jnp.array([4.5, 5, 5.5])).tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("compensation", "lead"),
    [("none", 80.5), ("n-1", 79.5), pytest.param("n", 78.5, marks=pytest.mark.slow)],
)
def test_handicap_compensation(compensation, lead):
    game = Game(komi=0.5, rules=Rules(9, compensation=compensation), handicap=2)
    assert game.to_play == WHITE
    assert game.play("pass", "pass").score() == lead


def test_the_last_points_of_a_board_larger_than_19x19():
    assert len(Game(21).play(400, 404, 408, 412, 416).legal_moves()) == 21 * 21 - 5 + 1


@pytest.mark.parametrize("move", [-2, -1, 26, 999, 12, 2**40, np.uint8(200)])
def test_an_illegal_move_forfeits_and_leaves_the_board(move):
    before = Game(5).play(12).state
    after = jaxgo.play(before, move)
    assert (after.end, jaxgo.outcome(after), after.move_number) == (End.FORFEIT, BLACK, 1)
    assert (jaxgo.board(after) == jaxgo.board(before)).all()


def test_a_finished_game_never_changes():
    passed = Game(5).play("C3", "pass", "pass").state
    assert passed.end == End.PASSES
    assert jaxgo.legal_moves(passed).tolist() == [False] * 25 + [True]
    for ended in (passed, jaxgo.play(Game(5).state, -1)):
        assert all(same(jaxgo.play(ended, move), ended) for move in (0, 25, -1))


def test_a_1x1_board():
    game = Game(1, komi=0)
    assert game.legal_moves() == ["pass"]
    assert jaxgo.outcome(game.play("pass", "pass").state) == 0


def test_a_restart_keeps_the_result_and_is_not_finished():
    start = Game(5).state
    games = [Game(5).play(*moves.split()).state for moves in ("C3 pass pass", "C3", "pass pass")]
    batch = jax.tree.map(lambda *leaves: jnp.stack(leaves), *games)
    after, finished, results = jax.vmap(jaxgo.restart_finished, (0, None))(batch, start)
    assert (finished.tolist(), results.tolist()) == ([True, False, True], [BLACK, 0, WHITE])
    for lane, expected in enumerate([start, games[1], start]):
        assert same(jax.tree.map(lambda x, lane=lane: x[lane], after), expected)


@pytest.mark.parametrize(("ko", "limit"), [("positional", 25_000), ("simple", 2_000)])
def test_the_size_of_a_19x19_state(ko, limit):
    leaves = jax.tree.leaves(jax.eval_shape(lambda: jaxgo.new_game(Rules(19, ko))))
    assert sum(leaf.size * leaf.dtype.itemsize for leaf in leaves) < limit


def test_named_rule_sets():
    def meaning(name):
        rules = Rules.named(name, 9)
        return rules.ko, rules.suicide, rules.scoring, rules.compensation

    assert meaning("chinese") == ("positional", False, "area", "n")
    assert meaning("japanese") == ("simple", False, "territory", "none")
    assert meaning("aga") == ("situational", False, "area", "n-1")
    assert meaning("new-zealand") == ("situational", True, "area", "none")
    assert meaning("tromp-taylor") == ("positional", True, "area", "none")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Rules(53), "1x1 to 52x52"),
        (lambda: Rules((0, 5)), "1x1 to 52x52"),
        (lambda: Rules(9.5), "whole number"),
        (lambda: Rules(9, ko="super"), "ko must be one of"),
        (lambda: Rules.named("mancala"), "chinese"),
        (lambda: jaxgo.new_game(9), "Rules"),
        (lambda: jaxgo.new_game(Rules(5), komi=float("nan")), "finite"),
        (lambda: jaxgo.new_game(Rules(9), handicap=10), "0 to 9"),
        (lambda: jaxgo.from_board(Rules(5), np.zeros((4, 5))), "shape"),
        (lambda: jaxgo.from_board(Rules(5), 2 * WALLS), "BLACK"),
        (lambda: jaxgo.from_board(Rules(5), WALLS, to_play=0), "to_play"),
        (lambda: jaxgo.from_board(Rules(5), stones("XO... O...." + " ....." * 3)), "A5 has no lib"),
        (lambda: jaxgo.play(Game(5).state, "C3"), "jaxgo.Game"),
        (lambda: jaxgo.play(Game(5).state, 1.0), "one integer"),
        (lambda: jaxgo.play(jax.tree.map(lambda x: x[None], Game(5).state), 1), "vmap"),
    ],
)
def test_bad_input_names_the_cause(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()
