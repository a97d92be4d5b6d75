"""The playing network's part in a count."""

import json

import jax
import numpy as np
import pytest

import jaxgo
from jaxgo import nets, sgf, territory
from jaxgo.cli._main import main
from jaxgo.go.setup import handicap_moves
from jaxgo.territory import counting
from jaxgo.territory.playing_network import PlayingNetwork
from tests.territory.positions import WALLS, board, dead

pytestmark = pytest.mark.slow


def test_it_sees_a_small_board_as_the_network_does_on_its_own():
    stones = np.zeros((7, 10), np.int8)
    stones[[1, 3, 5], 2], stones[[2, 4], 6] = jaxgo.BLACK, jaxgo.WHITE
    seated = PlayingNetwork("jaxgo-19x19")
    now = seated.after(seated.start(stones, stones, jaxgo.BLACK), 37)
    rules = jaxgo.Rules.named("japanese", stones.shape)
    state = jaxgo.play(jaxgo.from_board(rules, stones, komi=0), 37)
    seen = nets.predict(nets.load("jaxgo-19x19"), jax.tree.map(lambda x: x[None], state))
    np.testing.assert_array_equal(now.stones, jaxgo.board(state))
    np.testing.assert_allclose(jax.nn.softmax(now.logits), seen.policy[0], atol=1e-4)
    np.testing.assert_allclose(now.ownership, -seen.ownership[0], atol=1e-4)
    assert now.lead == pytest.approx(-float(seen.lead[0]), abs=1e-3)


def test_the_dame_that_a_record_leaves_open_is_filled_unless_it_ends_in_a_pass():
    stones = board(*WALLS) * ~dead(*WALLS)
    stones[1::3, :3], stones[1::3, 5:] = jaxgo.BLACK, jaxgo.WHITE
    stones[3:6, 5], stones[4, 4] = jaxgo.WHITE, jaxgo.EMPTY
    rules = jaxgo.Rules.named("chinese", 9)
    for colour, point in ((jaxgo.BLACK, "C1"), (jaxgo.WHITE, "F9")):
        state = sgf.from_moves(rules, [(colour, point)], stones=stones, komi=0).state()
        closed = territory.count(state)
        assert closed.score == jaxgo.score(state) - colour and not closed.dead.any()
        assert territory.count(jaxgo.play(state, rules.pass_move)).score == jaxgo.score(state)


def test_one_slip_in_closing_a_game_is_outvoted(monkeypatch):
    stones = board(*WALLS) * ~dead(*WALLS)
    stones[1::3, :3], stones[1::3, 5:] = jaxgo.BLACK, jaxgo.WHITE
    state = sgf.from_moves(jaxgo.Rules.named("japanese", 9), [(-1, "F9")], stones=stones).state()

    def slipping(player, now, dead):
        return [0] * (now.symmetry == 0)

    monkeypatch.setattr(counting, "closing_moves", slipping)
    assert jaxgo.score(jaxgo.play(state, 0)) != jaxgo.score(state) == territory.count(state).score


@pytest.mark.parametrize("colour", [jaxgo.BLACK, jaxgo.WHITE])
def test_the_connection_that_a_dame_forces_costs_a_point(colour):
    stones = colour * board(
        ". . X . X O O . .",
        ". . X O O O . . .",
        "X X X O . . . . .",
        ". . X O O O O O O",
        ". . X O . . . . .",
        "X X X O . . . . .",
        ". . X O O O O O O",
        ". . X O . . . . .",
        ". . X O . . . . .",
    )
    stones[0, 2:4] = 0, colour  # Two stones on the edge now hang on the point beside them.
    rules = jaxgo.Rules.named("japanese", 9)
    state = sgf.from_moves(rules, [(-colour, "J1")], stones=stones).state()
    assert territory.count(state).score == jaxgo.score(state) - colour


def test_the_closing_retakes_no_ko_at_once():
    stones = board(
        ". X X O . O X . X",
        "X X X X O O X X X",
        "X X O O O O X . X",
        "O X O . O X X X X",
        ". O O O O X . . .",
        "O O X X X X . O O",
        "X X X O O O O O .",
        "O O O O . O . O O",
        ". O . O . O . O .",
    )
    rules = jaxgo.Rules.named("japanese", 9)
    state = sgf.from_moves(rules, [(jaxgo.BLACK, "A5")], stones=stones).state()
    moves = territory.count(state).closing
    assert moves and jaxgo.legal_moves(state)[moves[0]]


def test_the_report_gives_the_button_to_the_side_that_passes_first_in_the_closing(tmp_path, capsys):
    stones = board(*WALLS) * ~dead(*WALLS)
    stones[1::3, :3], stones[1::3, 5:] = jaxgo.BLACK, jaxgo.WHITE
    stones[3:6, 5], stones[4, 4] = jaxgo.WHITE, jaxgo.EMPTY
    rules = jaxgo.Rules.named("aga", 9, button=True)
    record = sgf.from_moves(rules, [(jaxgo.BLACK, "C1")], stones=stones, komi=0)
    sgf.write(path := tmp_path / "game.sgf", record)
    with pytest.raises(SystemExit, match="0"):
        main(["score", str(path), "--json"])
    row = json.loads(capsys.readouterr().out)
    assert (row["closing"], row["button"], row["score"]) == (["E5"], "black", 36 - 45 + 0.5)


@pytest.mark.parametrize(("komi", "result"), [(-8.5, "W+0.5, uncertain"), (-7.5, "W+1.5")])
def test_a_close_result_that_rests_on_added_moves_is_uncertain(tmp_path, capsys, komi, result):
    stones = board(*WALLS) * ~dead(*WALLS)
    stones[1::3, :3], stones[1::3, 5:] = jaxgo.BLACK, jaxgo.WHITE
    stones[3:6, 5], stones[4, 4] = jaxgo.WHITE, jaxgo.EMPTY
    rules, path = jaxgo.Rules.named("chinese", 9), tmp_path / "game.sgf"
    sgf.write(path, record := sgf.from_moves(rules, [(1, "C1")], stones=stones, komi=komi))
    for flags in (["--svg", str(tmp_path)], ["--json"]):
        with pytest.raises(SystemExit, match="0"):
            main(["score", str(path), *flags])
    *text, row = capsys.readouterr().out.splitlines()
    assert f": {result} (" in text[0] and f">{result}<" in (tmp_path / "game.svg").read_text()
    assert json.loads(row)["uncertain"] == ("uncertain" in result)
    played = jaxgo.play(record.state(), 40)
    assert not territory.count(played).uncertain


@pytest.mark.parametrize("size", [9, 13, 19])
def test_a_handicap_of_three_stones_is_a_lead_for_black(size):
    stones = np.zeros((size, size), np.int8)
    stones.flat[handicap_moves(jaxgo.Rules(size), 3)] = jaxgo.BLACK
    now = PlayingNetwork("jaxgo-19x19").start(stones, stones, jaxgo.WHITE)
    assert now.state.komi == 0 and 15 < now.lead < 60


@pytest.mark.parametrize("size", [4, 20])
def test_other_boards_are_left_to_the_graph_network(size):
    stones = np.zeros((size, size), np.int8)
    stones[1, 1], stones[2, 2] = jaxgo.BLACK, jaxgo.WHITE
    np.testing.assert_array_equal(
        territory.ownership(stones), territory.ownership(stones, "network")
    )
