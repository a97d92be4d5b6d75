"""The page's questions, asked of a real server."""

import concurrent.futures
import random
import threading
import time

import httpx
import numpy as np
import pytest
from sgfmill import boards as mill_boards
from sgfmill import sgf as mill

from jaxgo import Rules, sgf, territory
from jaxgo.engine.engine import Engine
from jaxgo.engine.search import Limit
from jaxgo.players import Player, Thought
from jaxgo.sgf.values import result_text
from jaxgo.web import players, workers
from jaxgo.web.positions import Line
from tests.sgf.test_servers import GIB, NGF, UGF

TERMS = {"rows": 5, "cols": 5, "rules": "Chinese", "komi": 0.5, "handicap": 0, "first": "B"}
# Black has three columns and White two. Both are pass-alive, so White's A5 is provably dead.
ENDING = "AB[ca:ce][ac][bc][be]AW[da:de][ec][aa]"
A5_IS_DEAD = "B" + "." * 24


def line(text="", **terms):
    nodes = sgf.parse(f"(;SZ[5]{text})")[0].tree.main_line()
    return {"terms": TERMS | terms, "nodes": [dict(node) for node in nodes]}


def ask(client, route, question, **more):
    response = client.post(f"api/{route}", json=question | more)
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response):
    assert response.status_code == 400, response.text
    return response.json()["detail"]


def test_boards_agree_with_sgfmill_on_lines_that_share_their_start(client):
    rng, board, nodes, expected, taken = random.Random(1), mill_boards.Board(5), [{}], [], 0
    for number in range(60):
        colour, before = "bw"[number % 2], len(board.list_occupied_points())
        row, col = rng.choice([point for point in board.board_points if not board.get(*point)])
        board.play(row, col, colour)
        taken += before + 1 - len(board.list_occupied_points())
        nodes.append({colour.upper(): ["abcde"[col] + "abcde"[row]]})
        expected.append(("".join(board.get(*p) or "." for p in board.board_points).upper(), taken))
    assert taken > 10
    for start, end in ((1, 30), (20, 61), (7, 8), (1, 61)):
        found = ask(client, "boards", {"terms": TERMS, "nodes": nodes[:end]}, start=start)["boards"]
        got = [(one["stones"], sum(one["prisoners"].values())) for one in found]
        assert got == expected[start - 1 : end - 1]


def test_a_board_says_why_a_point_is_forbidden(client):
    ko = line("AB[ba][ab][bc][ed][de]AW[ca][bb][db][cc];B[cb]")
    (board,) = ask(client, "boards", ko, start=1)["boards"]
    assert board["forbidden"] == {"0": "suicide", "6": "ko", "24": "suicide"}
    assert (board["turn"], board["last"], board["prisoners"]) == ("W", 7, {"B": 1, "W": 0})


def test_a_line_may_set_up_stones_go_out_of_turn_and_go_on_after_two_passes(client):
    text = "AW[aa];B[ba];B[ab];AE[ba]AW[ee];PL[B];B[];W[tt];B[cc]"
    boards = ask(client, "boards", line(text), start=0)["boards"]
    assert "".join(board["turn"] for board in boards) == "BWWWBWBW"
    assert [number for number, board in enumerate(boards) if board["over"]] == [6]
    assert boards[-1]["stones"] == ".....B......B...........W"
    assert (boards[-1]["number"], boards[-1]["prisoners"]) == (5, {"B": 1, "W": 0})


def test_a_faulty_line_is_followed_as_far_as_it_goes(client):
    for node, cause in (({"W": ["?"]}, "W[?]"), ({"AW": ["ab", "ba"]}, "no liberty")):
        question = line(";B[aa]")
        answer = ask(client, "boards", question, nodes=[*question["nodes"], node, {}], start=0)
        assert len(answer["boards"]) == 2
        assert "after move 1" in answer["fault"] and cause in answer["fault"]


def test_the_move_limit_gives_way():
    assert Line(terms=TERMS, nodes=[{"B": [""]}] * 100).game().rules.max_moves > 108


def test_saving_keeps_every_property_and_variation(client):
    text = r"(;SZ[5]CA[UTF-8]XY[a][b]PB[李];B[aa]C[\] \\ <b>](;W[bb];B[cc](;W[])(;W[ee]))(;W[dd]))"
    opened = client.post("api/open", content=text.encode()).json()
    saved = client.post("api/save", json={"nodes": opened["nodes"]}).content
    original, copy = (mill.Sgf_game.from_bytes(data) for data in (text.encode(), saved))
    assert copy.serialise() == original.serialise()


def test_a_deep_tree_opens_and_saves(client):
    text = "(;SZ[5]" + "(;B[aa])(;W[bb]" * 3000 + ")" * 3001
    opened = client.post("api/open", content=text).json()
    saved = client.post("api/save", json={"nodes": opened["nodes"]}).content
    assert sgf.parse(saved) == sgf.parse(text)


def test_any_game_of_a_file_opens_though_another_is_faulty(client):
    text = "(;SZ[5]PB[One])(;SZ[99])(;SZ[7:5]PW[Three];W[aa])"
    opened = client.post("api/open?game=2", content=text).json()
    assert len(opened["games"]) == 3 and "Three" in opened["games"][2]["title"]
    assert [opened["terms"][key] for key in ("rows", "cols", "first")] == [5, 7, "W"]
    assert "SZ[99]" in refusal(client.post("api/open?game=1", content=text))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"(;GM[2])", "not a game of Go"),
        (b"(;C[" + b"x" * 2**20 + b"])", "1 MiB"),
        (b"(" + b";" * 20_001 + b")", "20,000 nodes"),
        (b"(;)" * 1001, "1,000 games"),
    ],
    ids=range(5),
)
def test_a_file_is_refused_with_the_cause(client, content, cause):
    assert cause in refusal(client.post("api/open", content=content))


def test_a_new_game_has_its_handicap_komi_and_rules(client):
    made = ask(client, "new", {"size": "9", "komi": -3, "handicap": 2, "rules": "japanese"})
    game = mill.Sgf_game.from_bytes(client.post("api/save", json=made).content)
    assert game.get_root().get_setup_stones()[0] == {(2, 2), (6, 6)}
    assert (game.get_handicap(), game.get_komi(), game.get_root().get("RU")) == (2, -3, "Japanese")
    assert made["terms"]["first"] == "W"


@pytest.mark.parametrize(
    ("route", "question", "cause"),
    [
        ("new", {"size": "53", "komi": 0, "handicap": 0, "rules": "aga"}, "52x52"),
        ("new", {"size": "5", "komi": 0, "handicap": 25, "rules": "aga"}, "0 to 12"),
        ("new", {"size": "5", "komi": "nan", "handicap": 0, "rules": "aga"}, "komi"),
        ("save", {"nodes": [{"parent": -1, "props": {}}, {"parent": 1, "props": {}}]}, "node 1"),
        ("save", {"nodes": [{"parent": -1, "props": {"];C[": ["x"]}}]}, "capital letters"),
        ("boards", {"terms": TERMS, "nodes": [{}] * 600, "start": 0}, "512"),
        ("boards", line(rows=100) | {"start": 0}, "rows"),
        ("count", line(rules="House"), "not known"),
        ("count", line() | {"marks": "B"}, "25"),
        ("move", line() | {"player": "random", "seconds": 31}, "seconds"),
        ("move", line(";B[];W[]") | {"player": "random"}, "over"),
    ],
)
def test_a_bad_question_is_refused_with_the_cause(client, route, question, cause):
    assert cause in refusal(client.post(f"api/{route}", json=question))


def test_the_count_finds_dead_stones_and_takes_corrections(client):
    found = ask(client, "count", line(ENDING))
    assert (found["result"], found["dead"]) == ("B+4.5", [0])
    assert found["territory"] == "BB..W BB..W ..... BB..W B...W".replace(" ", "")
    assert found["parts"] == {
        "B": {"Territory": 7, "Stones": 8},
        "W": {"Territory": 4, "Stones": 6, "Komi": 0.5},
    }
    assert ask(client, "count", line(ENDING), marks="." * 25)["result"] == "W+0.5"
    given = ask(client, "count", line(ENDING, handicap=3), marks=A5_IS_DEAD)
    assert (given["result"], given["parts"]["W"]["Handicap"]) == ("B+1.5", 3)


def test_a_japanese_count_has_prisoners(client):
    found = ask(client, "count", line(ENDING, rules="Japanese"), marks=A5_IS_DEAD)
    assert (found["result"], found["parts"]["B"]) == ("B+3.5", {"Territory": 7, "Prisoners": 1})


def opened(client, content):
    """A file's main line as a question, and all that the page is told of it."""
    told = client.post("api/open", content=content).json()
    return {"terms": told["terms"], "nodes": [node["props"] for node in told["nodes"]]}, told


WALLS = ";B[ca];B[cb];W[da];B[cc];W[db];B[cd];W[dc];B[ce];W[dd];B[ac];W[de];B[bc];W[ec];B[];W[]"
STONE_SCORING, BUTTON = "koSIMPLEscoreAREAtaxALLsui0", "koSIMPLEscoreAREAtaxNONEsui1button1"
RULE_SETS = ["Chinese", "GOE", STONE_SCORING, BUTTON]  # Komi 6.5 alone shows Japanese rules.


@pytest.mark.slow
@pytest.mark.parametrize("info", [*(f"RU[{name}]KM[3]" for name in RULE_SETS), "KM[6.5]"])
def test_the_page_counts_a_record_as_the_library_does(client, info):
    text = f"(;SZ[5]{info}{WALLS})"  # Black's first two moves are a handicap.
    (record,), (question, _) = sgf.parse(text), opened(client, text)
    found, score = ask(client, "count", question), territory.count(record.state()).score
    black, white = (sum(found["parts"][colour].values()) for colour in "BW")
    assert (found["result"], black - white) == (result_text(score), score)
    assert ask(client, "count", question, marks=found["marks"])["parts"] == found["parts"]
    rows = {*found["parts"]["B"], *found["parts"]["W"]}
    for sign, row in (("taxALL", "Group tax"), ("button1", "Button"), ("GOE", "Wins ties")):
        assert (row in rows) == (sign in info)


def test_the_players_own_territory_stands_if_it_gives_their_result(client):
    marks = "BB..W BB..W ..... BB..W B....".replace(" ", "")  # They left one of White's out.
    for recorded, result, agrees in (("B+5.50", "B+5.5", True), ("B+9", "B+4.5", False)):
        found = ask(client, "count", line(ENDING), marks=marks, recorded=recorded)
        assert (found["result"], found["agrees"]) == (result, agrees)


def test_marks_tell_of_living_stones_where_there_is_no_territory(client):
    found = ask(client, "count", line("AB[aa]AW[ba]"), marks="BW" + "." * 23)
    assert (found["territory"], found["marks"]) == ("." * 25, "BW" + "." * 23)


@pytest.mark.slow
def test_scored_records_count_to_their_results_by_their_own_marks(client, data):
    for path in sorted(data("scored19").rglob("*.sgf"))[::400]:
        (record,), (question, _) = sgf.read(path), opened(client, path.read_bytes())
        marks = "".join(".BW"[owner] for owner in record.territory.ravel())
        assert ask(client, "count", question, marks=marks)["result"] == result_text(record.margin)


def test_a_handicap_that_comes_as_moves_is_blacks_to_place(client):
    question, _ = opened(client, "(;SZ[5]RU[Chinese]HA[3];B[aa];B[cc];B[ee])")
    assert [one["turn"] for one in ask(client, "boards", question, start=0)["boards"]] == [*"BBBW"]


def test_a_handicap_of_one_is_kept(client):
    made = ask(client, "new", {"size": "5", "komi": 0.5, "handicap": 1, "rules": "ing"})
    assert made["nodes"][0]["props"]["HA"] == ["1"]
    assert (made["terms"]["first"], made["terms"]["called"]) == ("B", "Ing")


@pytest.mark.parametrize("text", [GIB, NGF, UGF], ids=["GIB", "NGF", "UGF"])
def test_a_servers_own_format_opens_and_saves_as_sgf(client, text):
    _, told = opened(client, text)
    game = mill.Sgf_game.from_bytes(client.post("api/save", json=told).content)
    assert (len(game.get_main_sequence()), game.get_player_name("b")) == (4, "alice")


def test_a_damaged_game_with_no_root_of_its_own_is_still_listed(client):
    _, told = opened(client, "(;B[aa]?)(;SZ[5]PB[Two];B[bb](;GM[1]PB[Three])")
    assert told["index"] == 2
    assert [game.get("title", "").split(" ")[0] for game in told["games"]] == ["", "", "Three"]


def test_an_outside_program_plays(gnugo):
    offered = players.Players(["gnugo:level=1"], Rules(5))
    game = Line(**line(";B[aa];AW[cc];W[zz];B[bb]")).game()
    told = game.restarted(3)
    assert (told.setup, told.steps) == (((1, 0), (-1, 12)), ((-1, 25), (1, 6)))
    try:
        answer = offered.move("gnugo:level=1", game, 0, threading.Event(), [])
    finally:
        offered.engines.close(wait=True)
    assert 0 < answer["move"] < 25 and answer["rate"] is None


class Gloomy(Player):
    """Thinks for as long as it is let, and expects to lose."""

    def __init__(self):
        self.has_begun, self.has_ended = threading.Event(), threading.Event()

    def rank(self, key, states):
        raise NotImplementedError

    def think(self, key, state, *, endless=False):
        if not endless:  # a rehearsal
            yield Thought(-np.arange(26.0), 0.01)
            return
        self.has_begun.set()
        try:
            while True:
                yield Thought(-np.arange(26.0), 0.01)
                time.sleep(0.005)
        finally:
            self.has_ended.set()


@pytest.fixture
def gloomy(monkeypatch):
    engine = Engine(Gloomy(), Line(**line()).game().rules)
    monkeypatch.setattr(players.Players, "_engine", lambda *_: engine)
    yield engine.player
    engine.close(wait=True)


def test_an_engine_resigns_only_after_three_hopeless_moves(client, gloomy):
    question = line(ENDING, first="W") | {"player": "random"}
    assert ask(client, "move", question, rates=[0.5, 0.99]) == {"move": 1, "rate": 0.99}
    assert ask(client, "move", question, rates=[0.99, 0.99])["move"] == "resign"


def test_a_dropped_request_ends_its_search(client, gloomy, monkeypatch):
    # This search has no end but the one under test.
    monkeypatch.setattr(players, "Limit", lambda endless, _, stop: Limit(endless, 1e9, stop))
    ask(client, "boards", line(), start=0)
    question = line() | {"player": "random"}
    with concurrent.futures.ThreadPoolExecutor() as pool:
        search = pool.submit(client.post, "api/move", json=question, timeout=3)
        assert gloomy.has_begun.wait(60)
        assert isinstance(search.exception(), httpx.ReadTimeout)
    assert gloomy.has_ended.wait(60)


def test_boards_do_not_wait_for_the_engine_and_its_queue_is_bounded(client, monkeypatch):
    has_begun, may_end = threading.Event(), threading.Event()
    monkeypatch.setattr(players.Players, "prepare", lambda *_: (has_begun.set(), may_end.wait(600)))
    monkeypatch.setattr(workers, "MOST_WAITING", 1)
    question = line() | {"player": "random"}
    with concurrent.futures.ThreadPoolExecutor() as pool:
        first = pool.submit(ask, client, "prepare", question)
        try:
            assert has_begun.wait(600)
            assert ask(client, "boards", line(";B[cc]"), start=1)["boards"][0]["last"] == 12
            assert client.post("api/prepare", json=question).status_code == 503
            assert not first.done()
        finally:
            may_end.set()
