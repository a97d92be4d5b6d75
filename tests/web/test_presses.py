"""One press is one action, and a key does the same wherever the focus is."""

import time

import pytest
from playwright.sync_api import expect

from tests.web.pages import (
    COLLECTION,
    ENDING,
    PHONE,
    is_at,
    new_game,
    place,
    play,
    play_all,
    press,
    reopen,
    says,
    settle,
    stones,
)

pytestmark = pytest.mark.slow


class Pointer:
    """A mouse or a finger, with a clock of its own, so that a busy machine splits no pair."""

    def __init__(self, page, is_finger=False):
        self.send = page.context.new_cdp_session(page).send
        self.is_finger, self.now = is_finger, 0

    def press(self, at, count=1):
        # Chromium itself counts no taps that are this far apart.
        self.now = self.now + 0.45 if count > 1 else max(self.now + 1, time.time())
        point, when = {"x": at[0], "y": at[1]}, {"timestamp": self.now}
        if self.is_finger:
            for kind, points in (("touchStart", [point]), ("touchEnd", [])):
                self.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points, **when})
        else:
            for kind in ("mousePressed", "mouseReleased"):
                event = {"type": kind, "button": "left", "clickCount": count}
                self.send("Input.dispatchMouseEvent", event | point | when)

    def twice(self, at, between=lambda: None):
        self.press(at)
        between()
        self.press(at, 2)


def middle(control):
    control.scroll_into_view_if_needed()
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def put_over(page, control, at):
    """Shift a dialog so that one of its buttons lies here, as it does in a window of some size."""
    x, y = middle(control)
    shift = f"{at[0] - x}px {at[1] - y}px"
    page.locator("dialog[open]").evaluate("(box, shift) => (box.style.translate = shift)", shift)


@pytest.mark.parametrize("device", [{}, PHONE], ids=["mouse", "finger"])
def test_the_second_press_on_a_dialogs_button_reaches_nothing_behind_it(visit, device):
    page = visit(**device)
    pointer = Pointer(page, bool(device))

    def twice(opener, button, behind):
        at = middle(page.locator(behind)) if behind[0] == "#" else place(page, behind)
        page.locator(opener).evaluate("(button) => button.click()")
        put_over(page, page.locator(f"dialog[open] {button}").first, at)
        pointer.twice(at, lambda: expect(page.locator("dialog[open]")).to_have_count(0))
        page.locator("dialog").evaluate_all("(all) => all.forEach((d) => (d.style.translate = ''))")
        settle(page)

    play(page, "C3", 2)
    for behind in ("#resign", "#undo", "#slider"):
        twice("#new", ".close", behind)
        twice("#games", ".close", behind)
        says(page, "Your move")
        is_at(page, 2, 2)
    twice("#new", ".primary", "C2")
    is_at(page, 0, 0)

    reopen(page, ENDING.replace("PL[B]", ";B[];W[]"))
    page.keyboard.press("End")
    says(page, "Black wins by 4.5")
    new_game(page)
    twice("#games", "#kept button", "A5")
    says(page, "Black wins by 4.5")
    pointer.press(place(page, "A5"))  # A press of its own does reach the stone.
    says(page, "White wins by 0.5")


@pytest.mark.parametrize("device", [{}, PHONE], ids=["mouse", "finger"])
def test_a_double_press_acts_once_but_steps_twice(visit, device):
    page = visit(**device)
    pointer = Pointer(page, bool(device))
    reopen(page, ENDING)
    play_all(page, ["B5", "E1", "B4", "E2"])

    def twice(name, move, of):
        pointer.twice(middle(page.locator(name)), lambda: settle(page))
        is_at(page, move, of)

    twice("#undo", 3, 3)
    twice("#back", 1, 3)
    twice("#forward", 3, 3)
    twice("#pass", 4, 4)
    twice("#count", 4, 4)
    expect(page.locator("#tally")).to_be_visible()
    page.locator("#board").scroll_into_view_if_needed()
    assert "A5" in stones(page, "dead")
    pointer.twice(place(page, "A5"))
    settle(page)
    assert "A5" not in stones(page, "dead")


def test_a_held_key_acts_once_but_steps_on(visit):
    page = visit()
    new_game(page, W="")
    play_all(page, ["A1", "B2", "C3", "D4", "E5"])

    def hold(key):
        for _ in range(3):
            page.keyboard.down(key)
            settle(page)
        page.keyboard.up(key)

    hold("u")
    is_at(page, 4, 4)
    page.focus("#undo")
    hold("Enter")
    is_at(page, 3, 3)
    hold("p")
    is_at(page, 4, 4)
    hold("ArrowLeft")
    is_at(page, 1, 4)
    page.focus("#new")
    hold("Enter")
    expect(page.locator("#new-dialog")).to_be_visible()
    press(page, "Cancel")
    is_at(page, 1, 4)


def test_the_arrows_step_through_the_game_after_a_choice_from_a_menu(visit):
    page = visit()
    reopen(page, COLLECTION + "(;SZ[5]RU[Chinese]PB[Three])")
    page.focus("#collection")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#name-B")).to_have_text("Two")
    page.keyboard.press("ArrowRight")
    is_at(page, 1, 2)
    page.focus("#seat-B")
    page.keyboard.press("End")
    is_at(page, 2, 2)
    expect(page.locator("#seat-B")).to_have_value("")
    expect(page.locator("#name-B")).to_have_text("Two")
