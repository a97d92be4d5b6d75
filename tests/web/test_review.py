"""What the page shows of a record: rates, mistakes, comments, marks and names."""

import collections
import re

import pytest
from playwright.sync_api import expect

from tests.web.pages import (
    answer,
    click,
    download,
    is_at,
    new_game,
    play,
    press,
    reopen,
    says,
)

pytestmark = pytest.mark.slow

GAME = "(;SZ[5]RU[Chinese]KM[0];B[aa];W[ba];B[ca];W[da];B[ea];W[ab])"
LEADS = [0, -3, -3, -12, -6, -6, -6]  # Move 3 loses 9 points, move 4 loses 6 and move 1 loses 3.


def analysis(lead, best):
    candidate = {"move": best, "visits": 9, "win_rate": 0.5, "lead": lead, "line": [best]}
    return {"rate": 0.5 + lead / 50, "lead": lead, "visits": 9, "candidates": [candidate]}


@pytest.mark.parametrize("deepens", [False, True], ids=["win rates", "candidates too"])
def test_each_mistake_comes_once_with_its_better_move(visit, deepens):
    page, asked = visit(), collections.Counter()

    def analyse(question):
        depth = len(question["nodes"]) - 1
        asked[depth] += 1
        # A second look at move 3 puts it level with move 1, and clears move 4.
        lead = -6 if depth == 3 and asked[depth] > 1 else LEADS[depth]
        return analysis(lead, 20 + depth % 5)

    answer(page, "analyse", analyse)
    reopen(page, GAME)
    press(page, "Win rates")
    expect(page.locator("#graph .black")).to_have_attribute("d", re.compile(r"(L[^L]*){7}"))
    if deepens:
        press(page, "Candidates")
    for move, better in ((3, "C1"), (4, "D1"), (1, "A1")):
        page.keyboard.press("m")
        is_at(page, move, 6)
        if deepens:
            expect(page.locator("#candidates")).to_be_visible()
            expect(page.locator("#lead")).to_contain_text("White 3" if move == 1 else "White 6")
        expect(page.locator("#marks .better")).to_have_attribute("data-point", better)
        expect(page.locator("#better")).to_have_text(f"Better: {better}")
        page.keyboard.press("ArrowLeft")
    page.keyboard.press("m")
    is_at(page, 1 if deepens else 3, 6)


def test_a_move_has_only_its_own_win_rate(visit):
    page = visit()
    answer(page, "move", lambda _: {"move": 0, "rate": 0.75})
    play(page, "C3", 2)
    expect(page.locator("#rate")).to_have_text("Win rate: Black 75%")
    page.select_option("#seat-W", "")
    page.keyboard.press("ArrowLeft")
    play(page, "E1", 2)
    expect(page.locator("#rate")).to_have_text("Win rate: not rated")
    graph, rated = (page.locator(name).bounding_box() for name in ("#graph", "#graph .black"))
    assert rated["width"] == pytest.approx(graph["width"] / 2, rel=0.05)


def test_on_a_laptop_a_comment_has_room(visit):
    page = visit(viewport={"width": 1366, "height": 650})
    reopen(page, "(;SZ[5]C[" + "A line.\n" * 6 + "](;B[aa])(;B[bb]))")
    expect(page.locator("#notes li")).to_have_count(2)
    for name in ("#comment", "#steps", "#variations"):
        expect(page.locator(name)).to_be_in_viewport(ratio=1)
    assert page.locator("#comment").evaluate("(box) => box.scrollHeight <= box.clientHeight")


def test_arrows_lines_selected_and_dimmed_points_are_drawn(visit):
    page = visit()
    markup = "AR[aa:cc][aa:<b>]LN[ae:ee]SL[bb:bc]DD[dd][ed]"
    reopen(page, f"(;SZ[5]RU[Chinese]{markup};B[cc];W[dc]DD[]VW[aa:ed];B[db]VW[])")

    def points(kind):
        return sorted(one.get_attribute("data-point") for one in page.locator(kind).all())

    expect(page.locator("#marks .line")).to_have_count(2)
    extent = "(line) => ['x', 'y', 'width', 'height'].map((side) => line.getBBox()[side])"
    assert page.locator("#marks .arrow").evaluate(extent) == [0, 0, 200, 200]
    assert page.locator("#marks .line:not(.arrow)").evaluate(extent) == [0, 400, 400, 0]
    assert points("#marks .selected") == ["B3", "B4"]
    for dimmed in (["D2", "E2"], ["D2", "E2"], ["A1", "B1", "C1", "D1", "E1"], []):
        assert points("#marks .dimmed") == dimmed
        page.keyboard.press("ArrowRight")
        assert page.locator("#marks .line, #marks .selected").count() == 0


def test_the_games_in_the_list_can_be_told_apart(visit):
    page = visit()
    for seat, point in (("random", "C3"), ("", "A1")):
        new_game(page, W=seat)
        click(page, point)
        says(page, "Your move" if seat else "White to play")
    reopen(page, "(;SZ[5]RU[Chinese]GN[<b>Final]PB[Ann]PW[Bo];B[bb];W[dd];B[bd])")
    new_game(page)
    press(page, "Games")
    names = ["<b>Final · Ann \u2013 Bo.*last D2, B2", "Human \u2013 Human.*A1", "random.*C3"]
    expect(page.locator("#kept li")).to_have_text(list(map(re.compile, names)))
    expect(page.locator("#kept .B").first).to_have_attribute("d", "M2 2h0M2 4h0")
    assert page.locator("b").count() == 0


def test_the_problems_of_a_collection_go_by_their_names(visit):
    page = visit()
    roots = ["GN[<b>Ladder]", "GN[Net]PB[Ann]PW[Bo]RE[B+R]", "C[Black\nlives]"]
    reopen(page, "".join(f"(;SZ[5]RU[Chinese]{root})" for root in roots))
    names = ["1. <b>Ladder", "2. Net · Ann \u2013 Bo · B+R", "3. Black lives"]
    expect(page.locator("#collection option")).to_have_text(names)


def test_a_colon_in_a_programs_name_outlasts_a_reload_and_a_save(visit):
    page = visit()
    reopen(page, r"(;SZ[5]RU[Chinese]AP[Foo\:bar:1.0])")
    play(page, "C3", 1)
    page.reload()
    says(page, "Black played C3")
    assert rb"AP[Foo\:bar:1.0]" in download(page)


def test_a_size_may_be_typed_as_the_page_shows_it(visit):
    page = visit()
    press(page, "New")
    page.get_by_label("Size", exact=True).fill("5 x 5")
    page.get_by_label("Komi").fill("3")
    press(page, "Start")
    expect(page.locator("#terms")).to_have_text("5 \u00d7 5 · Chinese · komi 3")
