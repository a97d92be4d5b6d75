"""Which line is the game, who played it, and what its count belongs to."""

import pytest
from playwright.sync_api import expect
from sgfmill import sgf as mill

from tests.web.pages import (
    ENDING,
    WALLS,
    answer,
    click,
    download,
    is_at,
    moves_of,
    new_game,
    play,
    play_all,
    press,
    reopen,
    save,
    says,
    settle,
    stones,
)

pytestmark = pytest.mark.slow

# White's A5 is dead after this move too.
UNFINISHED = ENDING.replace("[be]", "").replace("PL[B]", ";B[be]")


def along_the_edge(question):
    """An engine that answers the first move at E5, the second at E4, and so on."""
    return {"move": 4 + 5 * (len(question["nodes"]) // 2 - 1), "rate": None}


@pytest.mark.parametrize("by", ["button", "board"])
def test_looking_at_a_move_that_was_left_unanswered_changes_nothing(visit, by):
    page = visit()
    page.route("**/api/move", lambda _: None)
    click(page, "A1")
    says(page, "White is thinking")
    page.keyboard.press("ArrowLeft")
    says(page, "Your move")
    answer(page, "move", along_the_edge)
    play(page, "C3", 2)
    play(page, "B3", 4)
    played = download(page)
    page.keyboard.press("Home")
    press(page, "A1") if by == "button" else click(page, "A1")
    settle(page)
    assert download(page) == played
    page.reload()
    says(page, "White to play")
    assert download(page) == played

    press(page, "Play on")
    is_at(page, 2, 2)
    assert moves_of(save(page)) == [("B", "A1"), ("W", "E5")]


def test_a_move_played_for_the_engines_colour_is_the_persons(visit):
    page = visit()
    answer(page, "move", along_the_edge)
    play(page, "C3", 2)
    play(page, "B3", 4)
    page.keyboard.press("ArrowLeft")
    play(page, "D3", 4)
    page.reload()
    says(page, "White played D3")
    game = save(page)
    assert [game.get_player_name(colour) for colour in "bw"] == ["Human", "random and Human"]
    press(page, "Undo")
    is_at(page, 3, 4)
    assert save(page).get_player_name("w") == "random"


@pytest.mark.parametrize("begun", ["in a file", "here"])
def test_a_corrected_count_stays_through_play_elsewhere(visit, begun):
    page = visit()
    if begun == "here":
        new_game(page, W="", komi="0.5")
        play_all(page, [*WALLS, "B1"])
    else:
        reopen(page, UNFINISHED)
        page.keyboard.press("End")
    press(page, "Count")
    says(page, "Black leads by 4.5")
    click(page, "A5")
    says(page, "White wins by 0.5")
    counted = download(page)

    page.keyboard.press("ArrowLeft")
    click(page, "B1")  # the move that is there
    says(page, "White wins by 0.5")
    page.keyboard.press("ArrowLeft")
    click(page, "A1")
    says(page, "Black played A1")
    press(page, "Resign")
    game = save(page)
    assert game.get_root().get("RE") == "W+0.5" and game.get_last_node().has_property("TW")
    press(page, "Undo")
    press(page, "Undo")
    assert download(page) == counted


def test_marks_do_not_change_the_terms_that_a_record_leaves_out(visit):
    page = visit()
    reopen(page, ENDING.replace("RU[Chinese]KM[0.5]", "RE[B+4.5]"))
    press(page, "Count")
    says(page, "Black leads by 5")
    click(page, "A5")
    says(page, "A tie")
    click(page, "A5")
    says(page, "Black leads by 5")
    shown = page.inner_text("#terms"), page.inner_text("#status")
    reopen(page, download(page))
    assert (page.inner_text("#terms"), page.inner_text("#status")) == shown


MARKS = "TB[aa:bb][ad:bd][ae]TW[ea:eb][ed:ee]"


@pytest.mark.parametrize(
    "after", [";C[Thanks]", f"{MARKS};C[Thanks]", f";{MARKS};C[Thanks]", ";B[]"], ids=range(4)
)
def test_the_result_follows_the_marks_whatever_comes_after_the_two_passes(visit, after):
    page = visit()
    reopen(page, ENDING.replace("PL[B]", f"RE[B+4.5];B[];W[]{after}"))
    page.keyboard.type("..")
    says(page, "Black wins by 4.5")
    click(page, "A5")
    says(page, "White wins by 0.5")
    file = download(page)
    assert mill.Sgf_game.from_bytes(file).get_root().get("RE") == "W+0.5"
    assert file.count(b"TW[") == 1
    page.keyboard.press("End")
    expect(page.locator("#status")).to_have_text("White wins by 0.5")
    assert stones(page, "dead") == set()
