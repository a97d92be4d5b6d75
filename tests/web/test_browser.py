"""The page, in the Chromium found on PATH."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from sgfmill import sgf as mill

pytestmark = pytest.mark.slow

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
PATIENCE = 300_000  # milliseconds: a search may have to compile on a busy machine
SEARCH = "uct:simulations=200"
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> &amp; <b>'
# Black has three columns and White two. Both are pass-alive, so White's A5 is provably dead.
ENDING = "(;SZ[5]RU[Chinese]KM[0.5]AB[ca:ce][ac][bc][be]AW[da:de][ec][aa]PL[B])"
STORED_FORMAT_1 = """{"format":1,"terms":{"rows":5,"cols":5,"rules":"Chinese","komi":7.5,
"handicap":0,"first":"B"},"seats":{"B":"","W":"gone"},"isOwn":true,"name":"a.sgf","isUnsaved":true,
"current":1,"nodes":[{"parent":-1,"props":{"SZ":["5"]}},
{"parent":0,"props":{"B":["bd"]},"added":true,"rate":0.75}]}"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("JAXGO_CI") else pytest.skip)("needs Chromium on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        flags = [f"--disable-{name}" for name in QUIET]
        yield playwright.chromium.launch(executable_path=path, args=flags, timeout=PATIENCE)


@pytest.fixture
def visit(browser, url):
    """Opens the page. A script's error or a request to elsewhere fails the test."""
    faults, contexts = [], []

    def visit(first_words="Your move", **device):
        contexts.append(browser.new_context(reduced_motion="reduce", **device))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: url in sent.url or faults.append(sent.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        says(page, first_words)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


def says(page, words):
    expect(page.locator("#status")).to_contain_text(words)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def place(page, name, size=5):
    """Where a point is on the screen."""
    box = page.locator("#grid rect").bounding_box()
    col, row = "ABCDEFGHJKLMN".index(name[0]), size - int(name[1:])
    return box["x"] + box["width"] * col / (size - 1), box["y"] + box["height"] * row / (size - 1)


def stones(page, kind):
    found = page.locator(f"#stones .stone.{kind}").all()
    return {stone.get_attribute("data-point") for stone in found}


def play(page, name, moves):
    """Play, and wait for the answer that makes this many moves."""
    page.mouse.click(*place(page, name))
    expect(page.locator("#place")).to_have_text(f"Move {moves} of {moves}")
    expect(page.locator("#pass")).to_be_enabled()


def load(page, text):
    with page.expect_file_chooser() as chooser:
        press(page, "Open")
    chooser.value.set_files({"name": "game.sgf", "mimeType": "text/plain", "buffer": text.encode()})


def save(page):
    with page.expect_download() as download:
        press(page, "Save")
    return mill.Sgf_game.from_bytes(download.value.path().read_bytes())


def moves_of(game):
    moves = [node.get_move() for node in game.get_main_sequence()[1:]]
    return [(c.upper(), f"{'ABCDE'[at[1]]}{at[0] + 1}" if at else "pass") for c, at in moves]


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
    load(page, ENDING.replace("PL[B]", "RE[W+R];B[ca];W[eb](;B[zz];W[]TW[ee])(;B[ba])"))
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
    assert not save(page).get_last_node().has_property("TB")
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
    expect(page.locator("#new-note")).to_contain_text("0 to 12")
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


def test_a_game_outlives_the_tab_and_a_lost_connection(visit, url):
    kept = [{"name": "jaxgo-game", "value": STORED_FORMAT_1}]
    origins = [{"origin": url.rstrip("/"), "localStorage": kept}]
    page = visit("Black played B2. White to play", storage_state={"origins": origins})
    expect(page.locator("#rate")).to_contain_text("Black 75%")
    page.context.set_offline(True)
    page.mouse.click(*place(page, "D4"))
    expect(page.locator("#alert")).to_contain_text("does not answer")
    page.context.set_offline(False)
    press(page, "Try again")
    says(page, "White played D4")
    page.reload()
    says(page, "White played D4")
    assert (stones(page, "B"), stones(page, "W")) == ({"B2"}, {"D4"})
