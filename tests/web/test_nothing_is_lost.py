"""Games, results and marks outlast tabs, reloads, files and the server."""

import json
import random
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from sgfmill import sgf as mill

from tests.web.pages import (
    COLLECTION,
    ENDING,
    WALLS,
    click,
    download,
    hold,
    load,
    moves_of,
    new_game,
    pass_twice,
    play,
    play_all,
    press,
    reopen,
    save,
    says,
    settle,
    shows,
    stones,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("then", ["new", "open", "reload", "close"])
def test_a_game_from_a_closed_tab_can_be_reached_whatever_another_tab_does(visit, then):
    first = visit()
    second = visit(beside=first)
    play(first, "C3", 2)
    played = stones(first, "B"), stones(first, "W")
    if then != "close":
        play(second, "A1", 2)
    first.close()
    if then == "new":
        new_game(second)
    elif then == "open":
        reopen(second, ENDING)
    elif then == "reload":
        second.reload()
        says(second, "Your move")
        assert stones(second, "B") == {"A1"}
    else:
        second.close()
        second = visit(beside=second)
    if then != "close":
        press(second, "Games")
        # The latest is first, so the other tab's is the last that was played in.
        second.locator("#kept button", has_text="2 moves · not saved").last.click()
    expect(second.locator("#stones .stone.B")).to_have_attribute("data-point", "C3")
    assert (stones(second, "B"), stones(second, "W")) == played


def test_two_tabs_that_show_one_game_each_keep_their_own_moves(visit):
    first = visit()
    play(first, "C3", 2)
    second = visit(beside=first)
    press(second, "Undo")
    play(second, "A1", 2)
    first.wait_for_function("() => sessionStorage['jaxgo-tab'] in localStorage", polling=50)
    for page, point in ((first, "C3"), (second, "A1")):
        page.reload()
        says(page, "Your move")
        assert stones(page, "B") == {point}


def test_only_deleting_takes_an_unsaved_game_from_the_list(visit):
    page = visit()
    play(page, "C3", 2)
    for _ in range(12):
        reopen(page, ENDING)
    press(page, "Games")
    expect(page.locator("#kept li")).to_have_count(10)
    page.locator("#kept li", has_text="not saved").get_by_text("Delete").click()
    page.reload()
    settle(page)
    press(page, "Games")
    expect(page.locator("#kept li")).to_have_count(9)


def test_a_full_storage_is_named_and_the_game_is_not_dropped_unasked(visit):
    page, asked = visit(), []
    page.on("dialog", lambda dialog: asked.append(dialog.message))
    page.evaluate("""() => {
        for (let size = 1 << 23; size; size >>= 1) {
            try { localStorage.setItem(size, "x".repeat(size)); } catch {}
        }
    }""")
    play(page, "C3", 2)
    expect(page.locator("#trouble")).to_contain_text("only Save keeps this game")
    reopen(page, ENDING)
    assert len(asked) == 1 and "will be lost" in asked[0]


@pytest.mark.parametrize("ending", ["passes", "resignation", "file"])
def test_a_trial_after_the_end_is_a_variation(visit, ending):
    page = visit()
    new_game(page, W="")
    play_all(page, WALLS)
    if ending == "passes":
        pass_twice(page)
    else:
        press(page, "Resign")
    says(page, "White wins by")
    finished = download(page)
    if ending == "file":
        reopen(page, finished)
    page.locator("#slider").fill(str(len(WALLS) - (ending == "resignation")))
    settle(page)
    click(page, "B1")
    says(page, "played B1")
    shows(page, "Not saved")
    before, after = mill.Sgf_game.from_bytes(finished), save(page)
    assert moves_of(after) == moves_of(before)
    assert after.get_root().get("RE") == ("W+2.5" if ending == "passes" else "W+R")
    assert after.get_last_node().has_property("TB") == (ending == "passes")
    (fork,) = (node for node in after.get_main_sequence() if len(node) > 1)
    assert fork[1].get_move()[1] == (0, 1)
    press(page, "Undo")
    shows(page, "Not saved")
    assert download(page) == finished


def test_an_early_count_is_withdrawn_however_play_goes_on(visit):
    page = visit()
    new_game(page, W="", komi="0.5")

    def count_and_mark(name):
        press(page, "Count")
        expect(page.locator("#tally")).to_be_visible()
        settle(page)
        click(page, name)
        settle(page)

    def has_no_count(file):
        return not re.search(rb"T[BW]\[|VR\[|RE\[.\+\d", file)

    play_all(page, ["C3", "D3", "C2", "A5"])
    count_and_mark("A5")
    assert "Too early" in page.inner_text("#status") and b"RE[" not in download(page)
    press(page, "Count")
    play_all(page, ["C4", "D2", "C1", "D1", "C5", "D4", "A3", "D5"], 4)
    assert has_no_count(download(page))
    press(page, "Count")
    assert save(page).get_root().get("RE") == "B+4.5"
    page.reload()
    settle(page)
    page.click("#back")
    settle(page)
    play(page, "E3", 12)
    press(page, "Resign")
    file = download(page)
    game = mill.Sgf_game.from_bytes(file)
    assert (game.get_root().get("RE"), moves_of(game)[-1]) == ("W+R", ("W", "E3"))
    assert has_no_count(file)
    count_and_mark("E3")
    assert not has_no_count(download(page))
    press(page, "Undo")
    assert has_no_count(download(page))


def test_a_reopened_game_gets_the_result_of_the_line_that_ends_it(visit):
    page = visit()
    reopen(page, ENDING)
    play(page, "E1", 1)
    page.click("#back")
    pass_twice(page)
    game = save(page)
    assert game.get_root().get("RE") == "B+4.5" and len(moves_of(game)) == 2


def test_older_collections_make_room_for_a_new_one(visit):
    page = visit()
    for number in range(6):
        reopen(page, COLLECTION.replace("Two", f"Two{number}") + " " * 1_000_000)
    page.reload()
    settle(page)
    page.select_option("#collection", "1")
    expect(page.locator("#name-B")).to_have_text("Two5")


def test_corrected_marks_and_their_result_come_back_from_the_file(visit):
    page = visit()
    reopen(page, ENDING)
    pass_twice(page)
    says(page, "Black wins by 4.5")
    for result, words, dead in (("W+0.5", "White wins by 0.5", set()), ("B+4.5", "Black", {"A5"})):
        click(page, "A5")
        file = download(page)
        assert mill.Sgf_game.from_bytes(file).get_root().get("RE") == result
        reopen(page, file)
        page.keyboard.press("End")
        says(page, words)
        assert "recorded" not in page.inner_text("#status") and stones(page, "dead") == dead
        shows(page, "Saved")


@pytest.mark.parametrize("by", ["passes", "marks", "passes, then New"])
def test_a_save_waits_for_the_count(visit, by):
    page = visit()
    reopen(page, ENDING)
    if by == "marks":
        press(page, "Count")
        says(page, "Black leads by 4.5")
    release = hold(page, "count")
    click(page, "A5") if by == "marks" else pass_twice(page)
    says(page, "Counting")
    with page.expect_download() as file:
        press(page, "Save")
        shows(page, "Saving…")
        if "New" in by:
            new_game(page)
        release()
    game = mill.Sgf_game.from_bytes(file.value.path().read_bytes())
    assert game.get_root().get("RE") == ("W+0.5" if by == "marks" else "B+4.5")
    assert ((4, 0) in game.get_last_node().get("TB")) == (by != "marks")
    shows(page, "" if "New" in by else "Saved")


def test_a_mark_outlasts_a_reload_that_comes_before_its_count(visit):
    page = visit()
    reopen(page, ENDING)
    pass_twice(page)
    says(page, "Black wins by 4.5")
    hold(page, "count")
    click(page, "A5")
    page.reload()
    page.unroute_all(behavior="ignoreErrors")
    page.reload()
    says(page, "White wins by 0.5")
    assert save(page).get_root().get("RE") == "W+0.5"


def test_a_reload_keeps_a_problem_a_handicap_and_a_collection(visit):
    page = visit()
    page.select_option("#seconds", "3")

    def reload():
        settle(page)
        before = screen(page)
        page.reload()
        settle(page)
        assert screen(page) == before
        expect(page.locator("#seconds")).to_have_value("3")

    reopen(page, ENDING)
    reload()
    new_game(page, handicap="2", W="")
    reload()
    assert len(stones(page, "B")) == 2
    reopen(page, COLLECTION)
    play(page, "E1", 1)
    reload()
    expect(page.locator("#collection option")).to_have_text([re.compile("One"), re.compile("Two")])
    page.select_option("#collection", "1")
    expect(page.locator("#name-B")).to_have_text("Two")
    reload()
    page.select_option("#collection", "0")
    says(page, "Black played E1")


@pytest.mark.parametrize(
    ("damaged", "cause"), [("(;SZ[99])", "99"), ("(;SZ[5];B[aa]?;W[bb])", "expected a property")]
)
def test_a_collection_opens_past_a_damaged_game_and_names_it(visit, damaged, cause):
    page = visit()
    load(page, damaged + COLLECTION)
    expect(page.locator("#name-B")).to_have_text("One")
    expect(page.locator("#alert")).to_contain_text(re.compile(f"Game 1 cannot be read.*{cause}"))
    expect(page.locator("#collection option").first).to_contain_text(cause)
    page.select_option("#collection", "2")
    expect(page.locator("#name-B")).to_have_text("Two")


def test_the_page_goes_on_and_saves_when_the_server_is_back(visit, serve):
    with serve() as url:
        page = visit(url=url)
    click(page, "C3")
    expect(page.locator("#trouble")).to_contain_text("does not answer")
    with page.expect_download() as file:
        press(page, "Save")
        shows(page, "Saving…")
        with serve(urlsplit(url).port):
            says(page, "Your move")
            saved = file.value.path().read_bytes()
            expect(page.locator("#trouble")).to_be_hidden()
    assert moves_of(mill.Sgf_game.from_bytes(saved))[0] == ("B", "C3")


@pytest.mark.parametrize("is_reloaded", [False, True])
def test_the_page_takes_the_new_link_of_a_server_that_has_a_key(
    visit, serve, monkeypatch, is_reloaded
):
    keys = ["old", "new"]

    def keyed(address, port):  # On loopback there would be none.
        return f"http://{address}:{port}/#{keys[0]}", keys.pop(0)

    monkeypatch.setattr("jaxgo.web.server.url_and_key", keyed)
    with serve() as url:
        page = visit(url=url)
    with serve(urlsplit(url).port) as url:
        click(page, "C3")
        if is_reloaded:
            page.reload()
        expect(page.locator(".warning:visible")).to_contain_text("key is wrong")
        page.goto(url)
        says(page, re.compile("White.*Your move"))
        assert stones(page, "B") == {"C3"}
        expect(page.locator(".warning:visible")).to_have_count(0)


def stored_in_format_1(url, name):
    """A browser that holds a game as the page of commit 0472eaf left it there."""
    text = Path(__file__).with_name(f"format-1-{name}.json").read_text()
    kept = [{"name": "jaxgo-game", "value": text}]
    return {"origins": [{"origin": url.rstrip("/"), "localStorage": kept}]}


def test_a_resigned_game_in_the_first_format_opens(visit, url):
    page = visit("White wins by resignation", storage_state=stored_in_format_1(url, "resigned"))
    game = save(page)
    assert moves_of(game) == [("B", "C3"), ("W", "E5")]
    assert (game.get_root().get("RE"), game.get_player_name("w")) == ("W+R", "random")
    press(page, "Undo")
    says(page, "Your move")


def test_a_counted_game_in_the_first_format_gets_its_main_line_and_result_back(visit, url):
    page = visit("Black played B5", storage_state=stored_in_format_1(url, "counted"))
    shows(page, "Not saved")
    page.reload()
    says(page, "Black played B5")
    game = save(page)
    assert game.get_root().get("RE") == "B+17.5" and len(game.get_last_node().get("TB")) == 18
    assert [move for _, move in moves_of(game)] == [*WALLS, "pass", "pass"]
    press(page, "Games")
    expect(page.locator("#kept li")).to_have_count(0)  # It was taken over once.


def test_games_in_the_second_format_open_whole(visit, url):
    stored = json.loads(Path(__file__).with_name("format-2.json").read_text())
    kept = [{"name": name, "value": value} for name, value in stored.items()]
    origins = [{"origin": url.rstrip("/"), "localStorage": kept}]
    page = visit("Black played E1", storage_state={"origins": origins})
    assert b"C[Acomment]CA[UTF-8];B[bb](;W[cc];B[ee])(;W[dd]))" in b"".join(download(page).split())
    page.select_option("#collection", "0")
    expect(page.locator("#name-B")).to_have_text("One")

    def choose(result):
        press(page, "Games")
        page.locator("#kept button", has_text=f"{result} · not saved").click()

    choose("W+0.5")
    says(page, "White wins by 0.5")
    assert stones(page, "dead") == set()
    choose("W+R")
    says(page, "White wins by resignation")
    game = save(page)
    assert (moves_of(game), game.get_player_name("w")) == ([("B", "C3"), ("W", "D2")], "random")
    press(page, "Undo")
    says(page, "Your move")


def screen(page):
    return page.evaluate("""() => {
        const all = (selector, fact) => [...document.querySelectorAll(selector)].map(fact).sort();
        const at = (one) => `${one.dataset.point} ${one.getAttribute("class")}`;
        const text = (id) => document.getElementById(id).innerText;
        const isCounting = !document.getElementById("tally").hidden;
        return {
            stones: all("#stones .stone", at),
            // Only the method has doubts. They hide the marks on stones.
            owners: all("#marks .owner", at).filter(
                (one) => !document.querySelector(`#stones [data-point=${one.split(" ")[0]}]`)),
            parts: isCounting ? text("parts") : null,
            variations: all("#variations button", (one) => one.textContent),
            status: text("status"), place: text("place"), terms: text("terms"),
            filed: text("filed"),
        };
    }""")


def come_back_from(page, file):
    """Open a file, and go to the place in its tree where the page is now."""
    is_counting = screen(page)["parts"] is not None
    stored = json.loads(page.evaluate("localStorage[sessionStorage['jaxgo-tab']]"))
    parents, at, keys = [node["parent"] for node in stored["nodes"]], stored["current"], ""
    while at:
        keys, at = "." + "v" * parents[:at].count(parents[at]) + keys, parents[at]
    reopen(page, file)
    page.keyboard.type(keys)
    settle(page)
    if is_counting != (screen(page)["parts"] is not None):
        press(page, "Count")
        settle(page)


def position(seen):
    """What a file must bring back. The line ahead is the main one again, and a win is past."""
    status = re.sub("wins|won|leads", "+", seen["status"])
    return seen | {"status": status, "place": seen["place"].split(" of ")[0], "filed": None}


STEPS = {"move": 6, "pass": 5, "undo": 2, "resign": 1, "count": 2, "mark": 4, "look": 4}
STEPS |= {"save": 2, "reopen": 1, "reload": 2}
STARTS = [None, ENDING, ENDING.replace("PL[B]", "RE[B+4.50];B[];W[]"), "(;SZ[5]AB[cc];W[bb])"]


@pytest.mark.parametrize("seed", range(len(STARTS)))
def test_a_random_walk_gets_back_what_was_on_the_screen(visit, seed):
    page, rng, taken = visit(), random.Random(seed), []
    new_game(page, W="")
    if start := STARTS[seed % len(STARTS)]:
        reopen(page, start)
    file = download(page)
    while len(taken) < 45:
        settle(page)
        before, (step,) = screen(page), rng.choices(list(STEPS), list(STEPS.values()))
        placed = [stone.split()[0] for stone in before["stones"]]
        if step in ("move", "mark"):
            empty = sorted({col + row for col in "ABCDE" for row in "12345"} - {*placed})
            if (step == "mark") != (before["parts"] is not None) or not (step == "move" or placed):
                continue
            click(page, rng.choice(placed if step == "mark" else empty))
            if re.search("ko|suicide", page.inner_text("#status")):
                page.reload()  # A remark is no part of the game.
        elif step == "look":
            page.keyboard.press(rng.choice([",", ",", ".", "v", "End"]))
        elif step == "reload":
            page.reload()
            settle(page)
            assert screen(page) == before, taken
        elif step in ("save", "reopen"):
            file = download(page)
            if step == "reopen":
                come_back_from(page, file)
            settle(page)
            assert position(screen(page)) == position(before), taken
            shows(page, "Saved")
        elif page.is_enabled(f"#{step}"):
            page.click(f"#{step}")
        else:
            continue
        taken.append(step)
        settle(page)
        if step not in ("save", "reopen") and screen(page)["filed"] == "Saved":
            assert download(page) == file, taken
    assert {"move", "mark", "reload"} <= {*taken}
