from xml.etree import ElementTree

import numpy as np
import pytest

import jaxgo
from jaxgo import Game, IllegalMove, Rules, render


def test_a_game_prints_as_a_diagram():
    assert repr(Game(5).play("c3", "B2")).splitlines() == [
        "   A B C D E",
        " 5 . . . . .",
        " 4 . . . . .",
        " 3 . . X . .",
        " 2 . O . . .",
        " 1 . . . . .",
        "Black to play, move 3",
    ]
    assert "B+17.5" in repr(Game(5).play("C3", "pass", "pass"))


def test_undo():
    game = Game(5).play("C3", "pass", "pass")
    assert game.is_over
    assert game.undo(2).play("B2").moves == ["C3", "B2"]
    with pytest.raises(ValueError, match="cannot undo 3 of the 2"):
        game.undo(3)


def test_a_refused_move_plays_none_of_those_before_it():
    game = Game(5)
    with pytest.raises(IllegalMove, match="White cannot play C3: the point is occupied"):
        game.play("C3", "C3")
    assert game.moves == []
    with pytest.raises(IllegalMove, match="over"):
        game.play("pass", "pass", "C3")


@pytest.mark.parametrize("move", ["F1", "A6", "A0", "I3", "", "3C", -1, 26])
def test_a_move_off_the_board(move):
    with pytest.raises(ValueError, match=str(move) or "''"):
        Game(5).play(move)


def test_dead_stones_by_name():
    assert Game(5, komi=0).play("C3", "A1").score(dead=["A1"]) == 25


def test_every_point_of_the_largest_board_has_its_own_name():
    rules = Rules(52)
    names = [jaxgo.move_name(rules, move) for move in range(rules.num_moves)]
    assert [jaxgo.parse_move(rules, name) for name in names] == list(range(rules.num_moves))
    assert (names[0], names[8], names[-1]) == ("A52", "J52", "pass")


def test_the_svg_shows_each_stone_and_keeps_a_caption_as_text():
    state, owner = Game(5).play("C3", "B2", "D4").state, np.zeros((5, 5))
    owner[0, :2] = 1, -0.5
    picture = ElementTree.fromstring(render.svg(state, owner, caption="<script>&\x00"))
    assert sum(part.get("r") == "14" for part in picture) == 3
    assert sum(part.tag.endswith("rect") for part in picture) == 1 + 2
    assert picture[-1].text == "<script>& "
