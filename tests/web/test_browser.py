"""The page, in the Chromium found on PATH."""

import re

import pytest
from playwright.sync_api import expect

from tests.sgf.test_servers import GIB
from tests.web.pages import ENDING, load, moves_of, place, play, press, reopen, save, says, stones

pytestmark = pytest.mark.slow

SEARCH = "uct:simulations=200"
GREEDY = "python:tests.networks.greedy"
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> &amp; <b>'


def test_play_against_a_search_undo_resign_and_save(visit):
    page = visit()
    page.select_option("#seat-W", SEARCH)
    play(page, "C3", 2)
    white = stones(page, "W")
    (answer,) = white or ["pass"]
    second = next(name for name in ("B3", "D3") if name != answer)
    play(page, second, 4)
    assert stones(page, "B") == {"C3", second}

    press(page, "Undo")
    expect(page.locator("#place")).to_have_text("Move 2 of 2")
    assert (stones(page, "B"), stones(page, "W")) == ({"C3"}, white)
    press(page, "Resign")
    says(page, "White wins by resignation")
    page.select_option("#seat-W", "random")  # who has played no move
    game = save(page)
    assert moves_of(game) == [("B", "C3"), ("W", answer)]
    assert (game.get_root().get("RE"), game.get_player_name("w")) == ("W+R", SEARCH)
    press(page, "Undo")
    says(page, "Your move")


def test_markup_in_a_record_stays_text_and_is_saved_as_it_was(visit):
    page = visit()
    root = f"SZ[5]PB[{MARKUP}]RU[Chinese]RE[{MARKUP}]"
    load(page, f"(;{root};B[cc]C[{MARKUP}]LB[aa:<b>](;W[cd];B[dd])(;W[bb]C[other]))")
    expect(page.locator("#name-B")).to_have_text(MARKUP)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#comment")).to_have_text(MARKUP)
    expect(page.locator("#marks text")).to_have_text("<b>")
    page.keyboard.press("End")
    says(page, "Result: <img")
    assert page.title() == "jaxgo"
    assert page.locator("aside img, aside script, b").count() == 0

    page.locator("#slider").fill("1")
    press(page, "B4")
    expect(page.locator("#comment")).to_have_text("other")
    says(page, "White played B4")
    assert stones(page, "W") == {"B4"}
    expect(page.locator("#undo")).to_be_disabled()  # A record's own moves stay.
    play(page, "E1", 3)
    game = save(page)
    first = game.get_root()[0]
    assert (game.get_player_name("b"), first.get("C")) == (MARKUP, MARKUP)
    assert moves_of(game) == [("B", "C3"), ("W", "C2"), ("B", "D2")]
    assert first[1][0].get_move() == ("b", (0, 4))

    load(page, "(;SZ[5];B[<i>])")
    expect(page.locator("#alert")).to_contain_text("B[<i>]")
    assert stones(page, "B") == {"C3", "E1"}


def test_two_passes_bring_the_count_and_a_chain_can_be_revived(visit):
    page = visit()
    load(page, ENDING)
    says(page, "Black to play")
    press(page, "Pass")
    says(page, "Black passed")
    press(page, "Pass")
    says(page, "Black wins by 4.5")
    assert stones(page, "dead") == {"A5"}
    assert page.locator("#marks .owner.B").count() == 7
    page.mouse.click(*place(page, "A5"))
    says(page, "White wins by 0.5")
    assert stones(page, "dead") == set()
    assert save(page).get_root().get("RE") == "W+0.5"


def test_a_record_keeps_its_result_and_its_flaws_are_named(visit):
    page = visit()
    load(page, ENDING.replace("PL[B]", "RE[W+R];B[ca];W[eb](;B[zz];W[]TB[aa])(;B[ba])"))
    says(page, "Black to play")
    page.focus("#seat-W")
    for key, words in zip("...v", ["is illegal", "E4", "off the board", "B5"], strict=True):
        page.keyboard.press(key)
        says(page, words)
    page.keyboard.press("u")  # not the menu's "uct"
    expect(page.locator("#seat-W")).to_have_value("")
    for key in "v.":
        page.keyboard.press(key)
    says(page, "Black wins by 4.5 (recorded: W+R)")
    assert not save(page).get_last_node().has_property("TW")
    page.mouse.click(*place(page, "A5"))
    says(page, "White wins by 0.5")
    game = save(page)
    assert game.get_root().get("RE") == "W+R" and len(game.get_last_node().get("TW")) == 3


def test_two_engines_play_a_game_out_and_its_result_is_saved(visit):
    page = visit()
    page.select_option("#seat-B", "random")
    says(page, "wins by")
    words = page.inner_text("#status").split()
    game = save(page)
    assert game.get_root().get("RE") == f"{words[0][0]}+{words[-1]}"
    assert [move for _, move in moves_of(game)[-2:]] == ["pass", "pass"]
    assert game.get_last_node().has_property(f"T{words[0][0]}")


def test_the_analysis_sees_a_won_game_from_both_sides(visit):
    page = visit()
    load(page, "(;SZ[5]RU[Chinese]KM[0.5]AB[ba:be][da:de];W[aa];B[cc];W[ee])")
    says(page, "White to play")
    page.select_option("#seat-W", SEARCH)  # which then analyses too
    for name in ("Candidates", "Ownership", "Win rates"):
        press(page, name)
    for _ in range(4):
        expect(page.locator("#rate")).to_have_text(re.compile(r"Black (9\d|100)%"))
        expect(page.locator("#moves tr").first).to_be_visible()
        expect(page.locator("#marks .owner.B").first).to_be_attached()
        page.keyboard.press("ArrowRight")
    expect(page.locator("#graph .black")).to_have_attribute("d", re.compile(r"(L[^L]*){4}"))
    page.keyboard.press("Home")
    page.locator("#moves tr").first.hover()
    expect(page.locator("#marks .planned").first).to_have_class(re.compile("W"))


def test_the_keyboard_alone_starts_a_handicap_game_and_plays(visit):
    page = visit()
    page.keyboard.press("n")
    page.get_by_label("Handicap").fill("99")
    page.keyboard.press("Enter")
    expect(page.locator("#new-error")).to_contain_text("0 to 12")
    page.get_by_label("Handicap").fill("2")
    page.keyboard.press("Enter")
    says(page, "White played")
    assert len(stones(page, "B")) == 2 and "komi 0.5" in page.inner_text("#terms")

    load(page, "(;SZ[5]RU[Chinese]AW[ba][ab]PL[B])")
    says(page, "Black to play")
    for key in ("b", *["ArrowUp", "ArrowLeft"] * 3, "Enter"):
        page.keyboard.press(key)
    says(page, "A5 would be suicide")
    for key in ("ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    says(page, "Black played B4")
    page.keyboard.press("u")
    expect(page.locator("#stones .stone.B")).to_have_count(0)


def test_on_a_phone_a_fine_board_takes_two_taps_and_nothing_overflows(visit):
    page = visit(viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)
    page.touchscreen.tap(*place(page, "C3"))
    says(page, "White played")
    load(page, f"(;SZ[13]PB[{'x' * 200}]C[{'x' * 200}])")
    says(page, "Black to play")
    for name in ("D4", "D5"):
        page.touchscreen.tap(*place(page, name, 13))
        expect(page.locator("#pointer .ghost")).to_have_attribute("data-point", name)
    assert stones(page, "B") == set()
    page.touchscreen.tap(*place(page, "D5", 13))
    says(page, "Black played D5")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_on_a_small_phone_the_reason_for_a_refused_move_is_in_view(visit):
    page = visit(viewport={"width": 360, "height": 640}, is_mobile=True, has_touch=True)
    comment = "A long comment.\n" * 40
    reopen(page, f"(;SZ[5]RU[Chinese]AB[ba][ab][bc]AW[ca][bb][db][cc];B[cb]C[{comment}])")
    page.keyboard.press("End")
    says(page, "Black played C4")
    page.touchscreen.tap(*place(page, "B4"))
    says(page, "B4 would repeat a position (ko)")
    expect(page.locator("#status")).to_be_in_viewport(ratio=1)
    assert page.evaluate("[scrollY, document.documentElement.scrollWidth]") == [0, 360]


def test_comments_start_at_their_top_and_labels_and_variations_have_whole_names(visit):
    page, comment = visit(), "C[" + "line\n" * 60 + "]"
    forks = "(;AB[aa])(;AB[bb])(;AW[cc]N[Wrong])"
    reopen(page, f"(;SZ[5]RU[Chinese]{comment};{comment}LB[dd:tesuji]{forks})")
    assert page.locator("#comment").evaluate("(box) => (box.scrollTop = 200, box.scrollTop)") > 0
    page.keyboard.press("ArrowRight")
    expect(page.locator("#marks text")).to_have_text("tesuji")
    assert page.locator("#comment").evaluate("(box) => box.scrollTop") == 0
    names = ["1. Set-up (main line)", "2. Set-up", "3. Wrong"]
    expect(page.locator("#variations button")).to_have_text(names)


def test_an_error_in_the_new_dialog_leaves_the_unsaved_warning(visit):
    page = visit()
    play(page, "C3", 2)
    press(page, "New")
    page.get_by_label("Handicap").fill("99")
    press(page, "Start")
    expect(page.locator("#new-dialog")).to_contain_text("0 to 12")
    expect(page.locator("#new-dialog")).to_contain_text("not saved")


def test_a_result_in_another_spelling_is_the_same_result(visit):
    page = visit()
    reopen(page, ENDING.replace("PL[B]", "RE[B+4.50];B[];W[]"))
    page.keyboard.press("End")
    expect(page.locator("#status")).to_have_text("Black wins by 4.5")


def test_what_was_assumed_is_shown_and_goes_into_the_file_with_a_result(visit):
    page = visit()
    reopen(page, ENDING.replace("RU[Chinese]KM[0.5]", ""))
    expect(page.locator("#notes")).to_contain_text(re.compile("assumed area.*counted as 0"))
    press(page, "Count")
    says(page, "Black leads by 5")
    root = save(page).get_root()
    assert (root.get("RE"), root.get("KM")) == ("B+5", 0) and "AREA" in root.get("RU")


def test_a_servers_own_format_is_saved_under_the_name_of_an_sgf_file(visit):
    page = visit()
    load(page, GIB, "match.gib")
    expect(page.locator("#name-B")).to_contain_text("alice")
    with page.expect_download() as file:
        press(page, "Save")
    assert file.value.suggested_filename == "match.sgf"


def test_a_failed_count_can_be_tried_again_and_the_moves_can_be_saved_without_it(visit):
    page = visit()
    reopen(page, ENDING)
    page.route("**/api/count", lambda route: route.fulfill(status=500))
    press(page, "Pass")
    press(page, "Pass")
    expect(page.locator("#trouble")).to_contain_text("server failed")
    assert moves_of(save(page)) == [("B", "pass"), ("W", "pass")]
    expect(page.locator("#filed")).to_have_text("Not saved")
    page.unroute("**/api/count")
    press(page, "Try again")
    says(page, "Black wins by 4.5")


def test_leads_points_lost_and_the_worst_moves(serve, visit):
    with serve(players=["random", GREEDY]) as url:
        page = visit(url=url)
        # Black leaves the centre, which is worth five points, and so does White.
        reopen(page, "(;SZ[5]RU[Chinese]KM[0];B[ee];W[ae];B[cc];W[aa])")
        page.keyboard.press("End")
        page.select_option("#seat-W", GREEDY)
        press(page, "Win rates")
        press(page, "Ownership")
        expect(page.locator("#lead")).to_contain_text(re.compile(r"Lead: Black .* Points lost: "))
        expect(page.locator("#marks .owner")).not_to_have_count(0)
        expect(page.locator("#working")).to_have_text("")
        visited = set()
        for _ in range(3):
            page.keyboard.press("m")
            visited.add(page.locator("#place").text_content())
        assert visited == {"Move 1 of 4", "Move 2 of 4"}
        page.close()
