"""Using the page as a person would."""

from playwright.sync_api import expect
from sgfmill import sgf as mill

# Black has three columns and White two. Both are pass-alive, so White's A5 is provably dead.
ENDING = "(;SZ[5]RU[Chinese]KM[0.5]AB[ca:ce][ac][bc][be]AW[da:de][ec][aa]PL[B])"
COLLECTION = "(;SZ[5]RU[Chinese]PB[One];B[aa])(;SZ[5]RU[Chinese]PB[Two];B[bb];W[cc])"
WALLS = ["C1", "D1", "C2", "D2", "C3", "D3", "C4", "D4", "C5", "D5", "A3", "E3", "B3", "A5"]
PHONE = {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "has_touch": True}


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


def load(page, content, name="game.sgf"):
    data = content if isinstance(content, bytes) else content.encode()
    with page.expect_file_chooser() as chooser:
        press(page, "Open")
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": data})


def download(page):
    with page.expect_download() as file:
        press(page, "Save")
    return file.value.path().read_bytes()


def save(page):
    return mill.Sgf_game.from_bytes(download(page))


def moves_of(game):
    moves = [node.get_move() for node in game.get_main_sequence()[1:]]
    return [(c.upper(), f"{'ABCDE'[at[1]]}{at[0] + 1}" if at else "pass") for c, at in moves if c]


def click(page, name, size=5):
    page.mouse.click(*place(page, name, size))


def settle(page):
    """Wait until the server has answered all that the page shows."""
    expect(page.locator("#status")).not_to_contain_text("Loading")
    expect(page.locator("#status.busy")).to_have_count(0)


def reopen(page, content):
    """Open a file, and wait until it is the one on the board."""
    page.evaluate("document.querySelector('#grid rect').classList.add('old')")
    load(page, content)
    expect(page.locator("#grid rect.old")).to_have_count(0)
    settle(page)


def new_game(page, **fields):
    press(page, "New")
    for name, value in fields.items():
        field = page.locator(f"#new-form [name={name}]")
        field.select_option(value) if name in ("B", "W", "rules") else field.fill(value)
    press(page, "Start")
    expect(page.locator("#new-dialog")).to_be_hidden()
    settle(page)


def shows(page, words):
    expect(page.locator("#filed")).to_have_text(words)


def pass_twice(page):
    press(page, "Pass")
    press(page, "Pass")


def hold(page, route):
    """Keep a route's questions from the server, until the function returned is called."""
    held, is_open = [], []
    page.route(f"**/api/{route}", lambda one: one.continue_() if is_open else held.append(one))

    def release():
        is_open.append(True)
        for one in held:
            one.continue_()

    return release


def play_all(page, names, after=0):
    for number, name in enumerate(names, after + 1):
        play(page, name, number)


def answer(page, route, reply):
    """Answer a route's questions in the server's place. `reply` gets each question."""
    page.route(f"**/api/{route}", lambda one: one.fulfill(json=reply(one.request.post_data_json)))


def is_at(page, move, of):
    expect(page.locator("#place")).to_have_text(f"Move {move} of {of}")
