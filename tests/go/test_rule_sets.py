"""Ties, the button, taxes and handicaps, and the names that rule sets go by."""

import dataclasses

import jax
import numpy as np
import pytest

import jaxgo
from jaxgo import BLACK, WHITE, End, Game, Rules
from jaxgo.go.handicap import handicap_shown
from jaxgo.go.rule_names import katago_json, rule_options, rules_text
from jaxgo.go.rules import NAMED
from tests.diagrams import stones

# Black has 15 points in one group, and White 10.
WALLS = stones("..XO. " * 5)
# Each inner chain has one eye, and they share a liberty. Black's eye is the larger.
SEKI = stones("""
    ..X.O.OX.
    XXXXOOOX.
    OOOOXXXX.
    ...OX....
    ...OX....
""")


def score(board, komi=0.0, **options):
    state = jaxgo.from_board(Rules(board.shape, "simple", **options), board, komi=komi)
    return float(jaxgo.score(state, board > 1))


def test_black_wins_a_tie_under_ings_rules():
    state = jaxgo.from_board(Rules.named("ing", 5), WALLS, komi=5)
    assert (jaxgo.score(state), jaxgo.outcome(state)) == (0.5, 1)
    assert [jaxgo.score(state.replace(komi=np.float32(komi))) for komi in (4, 6)] == [1, -1]


def test_the_first_pass_takes_the_button_and_ends_nothing():
    rules = Rules(5, "simple", button=True)
    game = Game.from_state(jaxgo.from_board(rules, WALLS, WHITE, komi=4.5)).play("pass", "pass")
    assert (game.is_over, game.score()) == (False, 0)
    assert (game.play("pass").is_over, game.score()) == (True, 0)


def test_every_group_pays_the_group_tax():
    split = stones("..XOOOX.. ..XO.OX.. ..XOOOX.. ..XO.OX.. ..XOOOX..")
    assert (score(split), score(split, tax="all")) == (30 - 15, (30 - 4) - (15 - 2))
    assert score(split, scoring="territory", tax="all") == (20 - 4) - (2 - 2)


@pytest.mark.parametrize("scoring", ["area", "territory"])
def test_a_sekis_eyes_count_only_with_no_tax(scoring):
    assert score(SEKI, scoring=scoring, tax="none") - score(SEKI, scoring=scoring, tax="seki") == 1


def test_a_default_tax_follows_the_scoring():
    area, territory = Rules(5), Rules(5, scoring="territory")
    assert dataclasses.replace(area, scoring="territory") == territory
    assert dataclasses.replace(territory, scoring="area") == area
    assert dataclasses.replace(area, scoring="territory", tax="none").tax == "none"
    assert dataclasses.replace(Rules(5, tax="all"), scoring="territory").tax == "all"


def test_a_default_follows_a_change_unless_it_is_named():
    small, japanese, replace = Rules(9), Rules.named("japanese", 9), dataclasses.replace
    assert replace(small, size=19) == Rules(19) and Rules(19).max_moves == 1083
    assert replace(Rules(9, max_moves=50), size=19).max_moves == 50
    assert replace(small, size=19, max_moves=small.max_moves).max_moves == 243
    assert Rules(19, max_moves=small.max_moves).max_moves == 243
    assert replace(japanese, scoring="area").tax == "none"
    assert replace(japanese, scoring="area", tax=japanese.tax).tax == "seki"
    assert Rules(9, scoring="area", tax=japanese.tax).tax == "seki"
    assert Rules(9, scoring="territory", tax=small.tax).tax == "none"
    assert Rules(**dataclasses.asdict(japanese)) == japanese == replace(japanese)


def test_playouts_count_by_the_games_own_rules():
    # Nobody has a move left but into an eye. Black has five stones more than White.
    board = stones(".XXO. XXXOO .XXO. XXXOO XXXOO")
    for name, lead in [("chinese", 5), ("japanese", 0), ("stone-scoring", 5)]:
        state = jaxgo.from_board(Rules.named(name, 5), board, komi=0)
        assert jaxgo.score(state) == lead
        assert set(jaxgo.playouts(jax.random.key(0), state, 4).score.tolist()) == {lead}


@pytest.mark.parametrize(
    "rules",
    [Rules.named(name, 9) for name in NAMED]
    + [Rules(9, button=True, tax="seki"), Rules(9, scoring="territory", tax="none", ties="black")],
)
def test_rules_read_back_as_they_were_written(rules):
    assert Rules(9, **rule_options(rules_text(rules, handicap=2))) == rules
    if rules.ties == "draw":
        assert Rules(9, **rule_options(katago_json(rules))) == rules


def test_spellings():
    assert "taxSEKI" in rules_text(Rules(9, scoring="territory"), 0)
    assert rule_options("AGA (Area)") == rule_options("aga")
    assert rule_options("koSIMPLEscoreAREAtaxALLsui0") == rule_options("stone_scoring")
    assert rule_options("Chinese (stone scoring)") == rule_options("stone_scoring")
    for text in ["", "Chinese with house rules", '{"ko": "eternal"}', '{"colour": 1}', "{" * 999]:
        assert rule_options(text) is None


@pytest.mark.parametrize(
    ("set_up", "turns", "handicap"),
    [
        ("", "", 0),
        ("", "BWB", 0),
        ("", "BBB", 3),
        ("", "BBBBWBW", 4),
        ("", "BBpBW", 3),
        ("", "BpBpBW", 3),  # as where turns must alternate
        ("", "BpW", 0),
        ("", "BWBpB", 0),
        ("", "BBBWW", 0),
        ("", "BBWBBW", 0),  # a position, sent row by row
        ("XX", "WB", 2),
        ("XX", "WW", 0),
        ("XX", "B", 0),
        ("XX", "BW", 3),
        ("XX", "pBpBW", 4),
        ("XXO", "WB", 0),
    ],
)
def test_a_handicap_is_told_from_a_position(set_up, turns, handicap):
    moves = [(BLACK if turn == "B" else WHITE, 25 if turn == "p" else 9) for turn in turns]
    assert handicap_shown(stones(set_up.ljust(25, ".")).reshape(5, 5), moves) == handicap


def test_under_jit_a_bad_number_ends_the_game():
    def end(stone, to_play, komi):
        board = jax.numpy.zeros((3, 3), "int32").at[1, 1].set(stone)
        return jaxgo.from_board(Rules(3, "simple"), board, to_play, komi).end

    cases = [(1, 1, 0), (2, 1, 0), (257, 1, 0), (1, 0, 0), (1, 1, np.inf)]
    ends = jax.jit(jax.vmap(end))(*map(np.array, zip(*cases, strict=True)))
    assert ends.tolist() == [End.NOT_YET] + [End.BAD_SETUP] * 4
