"""KataGo's analysis protocol, with the queries that KaTrain sends."""

import io
import json
import os
import threading

import numpy as np
import pytest

from jaxgo import Rules, nets
from jaxgo.queries import serve
from jaxgo.queries.query import Query, Settings
from jaxgo.queries.server import _Server
from jaxgo.search.stepping import _Stepper
from tests import katago_files
from tests.networks import greedy

pytestmark = pytest.mark.usefixtures("unoptimised")
PLAYER = greedy(Rules.named("chinese", 5))
QUERY = {
    "rules": "chinese-ogs",
    "komi": 0,
    "boardXSize": 5,
    "boardYSize": 5,
    "initialStones": [["W", "E1"]],
    "initialPlayer": "B",
    "moves": [["B", "C3"]],
    "maxVisits": 20,
    "includeOwnership": True,
    "includeMovesOwnership": True,
    "includePolicy": True,
    "overrideSettings": {"reportAnalysisWinratesAs": "BLACK", "wideRootNoise": 0.04, "maxTime": 8},
}


def replies(*queries, player=PLAYER, **options):
    lines = [each if isinstance(each, str) else json.dumps(QUERY | each) for each in queries]
    serve(io.BytesIO("\n".join(lines).encode()), sink := io.BytesIO(), player, **options)
    return [json.loads(line) for line in sink.getvalue().splitlines()]


def test_a_reply_is_for_the_side_that_was_asked_for():
    found = replies({"id": "black"}, {"id": "mover", "overrideSettings": {}})
    for reply, sign in zip(sorted(found, key=lambda r: r["id"]), (1, -1), strict=True):
        root, best = reply["rootInfo"], reply["moveInfos"][0]
        assert (reply["turnNumber"], root["visits"], root["currentPlayer"]) == (1, 20, "W")
        assert sign * root["scoreLead"] > 2 and sign * (root["winrate"] - 0.5) > 0
        for owners in (reply["ownership"], best["ownership"]):
            assert sign * owners[12] > 0.9 and sign * owners[24] < -0.9
        assert (best["order"], best["pv"][0]) == (0, best["move"])
        policy = np.array(reply["policy"])
        assert np.flatnonzero(policy < 0).tolist() == [12, 24]
        assert policy[policy >= 0].sum() == pytest.approx(1, abs=1e-4)


def test_turns_bans_and_a_finished_game():
    over = {"id": "over", "moves": [["B", "(2,2)"], ["W", "pass"], ["B", "pass"]]}
    allow = {"id": "ban", "allowMoves": [{"player": "W", "moves": ["B2"], "untilDepth": 1}]}
    found = {(r["id"], r["turnNumber"]): r for r in replies(over | {"analyzeTurns": [0, 3]}, allow)}
    assert found["over", 0]["moveInfos"][0]["move"] == "C3" and found["over", 3]["moveInfos"]
    assert [move["move"] for move in found["ban", 1]["moveInfos"]] == ["B2"]


def test_what_katago_answers_is_answered_alike():
    """The right answers are those of KataGo 1.16.4."""
    ko = [["B", "B5"], ["W", "C5"], ["B", "A4"], ["W", "B4"], ["B", "E2"], ["W", "A5"], ["B", "B5"]]
    queries = {
        "plain": {},
        "spelt": {"overrideSettings": {"reportAnalysisWinratesAs": "w", "maxVisits": "5"}},
        "default": {"overrideSettings": {}, "maxVisits": None},
        "photo": {
            "initialStones": [["W", "A1"], ["B", "A2"], ["B", "B1"], ["W", "A3"], ["W", "B2"]]
        },
        "ko": {"moves": ko},
        "capped": {"overrideSettings": {"maxPlayouts": 5}, "moves": [["B", "pss"]]},
        "first": {"initialPlayer": "W", "moves": [["B", "C3"]], "analyzeTurns": [0]},
    }
    settings = {"reportAnalysisWinratesAs": "white", "maxVisits": "7", "numSearchThreads": "4"}
    found = {
        r["id"]: r for r in replies(*(q | {"id": k} for k, q in queries.items()), settings=settings)
    }
    plain, spelt, default = (found[name]["rootInfo"] for name in ("plain", "spelt", "default"))
    assert (spelt["visits"], default["visits"]) == (20, 7)
    assert plain["scoreLead"] > 0 > max(spelt["scoreLead"], default["scoreLead"])
    assert np.flatnonzero(np.array(found["photo"]["policy"]) < 0).tolist() == [10, 12, 15, 16, 21]
    assert found["ko"]["policy"][1] == -1
    assert found["capped"]["rootInfo"]["visits"] == 5
    assert found["first"]["rootInfo"]["currentPlayer"] == "W"
    assert len(replies({"analyzeTurns": [0, 0]})) == 1


@pytest.mark.parametrize(
    ("fields", "komi"),
    [
        ({"rules": {"ko": "SIMPLE", "komi": -20, "scoring": "AREA"}, "komi": None}, -20),
        ({"rules": {"komi": 2.5, "ko": "SIMPLE"}, "komi": None}, 2.5),
        ({"rules": {"ko": "SIMPLE", "komi": -20}, "komi": 3}, 3),
        ({"rules": "koSIMPLEscoreAREAtaxNONEsui0komi-20", "komi": None}, -20),
    ],
)
def test_rules_may_hold_the_komi(fields, komi):
    game = Query.of(QUERY | {"id": ""} | fields, Settings()).game()
    assert (game.komi, game.rules.ko) == (komi, "simple")


def test_turns_that_are_alike_share_batches_and_each_gets_its_own_answer(monkeypatch):
    grown, grow = [], _Stepper.grow
    monkeypatch.setattr(_Stepper, "grow", lambda *a: grown.append(a[3].sum()) or grow(*a))
    monkeypatch.setattr("jaxgo.players.searching._SLICE", 0)
    moves = [["B", "A1"], ["W", "C3"], ["B", "A2"], ["W", "B1"], ["B", "A3"]]
    allow = [{"player": "W", "moves": ["B2"], "untilDepth": 1}]
    server = _Server(sink := io.BytesIO(), PLAYER, 60, None, 0, Settings())
    for query in (
        {"id": "game", "moves": moves, "analyzeTurns": [0, 1, 2, 3, 4, 5]},
        {"id": "ban", "allowMoves": allow},
        {"id": "hurried", "overrideSettings": {"maxTime": 0}},
    ):
        server.take(json.dumps(QUERY | {"maxVisits": None} | query).encode())
    while server.is_busy:
        server.work()
    found = {(r["id"], r["turnNumber"]): r for r in map(json.loads, sink.getvalue().splitlines())}
    assert (len(grown), grown[0], grown[-1]) == (59, 8, 7)
    assert [move["move"] for move in found["ban", 1]["moveInfos"]] == ["B2"]
    assert 1 < found["hurried", 1]["rootInfo"]["visits"] < 30
    for turn in range(6):
        reply = found["game", turn]
        assert reply["rootInfo"]["visits"] == 60
        assert (np.array(reply["policy"]) < 0).sum() == 1 + turn
        assert (reply["moveInfos"][0]["move"] == "C3") == (turn < 2)
        assert turn < 2 or reply["ownership"][12] < -0.9


def test_a_higher_priority_starts_first():
    query = {"id": "all", "analyzeTurns": [0] * 6 + [1], "priorities": [0] * 6 + [5]}
    assert [reply["turnNumber"] for reply in replies(query)].index(1) < 2


@pytest.mark.parametrize(
    ("query", "field", "cause"),
    [
        ({"moves": [["B", "C3"], ["W", "C3"]]}, "moves", "Illegal move 1: C3"),
        ({"moves": [["B", "Z9"]]}, "moves", "Could not parse"),
        ({"moves": [["green", "C3"]]}, "moves", "not a colour"),
        ({"rules": "chess"}, "rules", "Unknown rules"),
        ({"boardXSize": 99}, "boardXSize", "52"),
        ({"komi": float("nan")}, "komi", "finite"),
        ({"analyzeTurns": [2]}, "analyzeTurns", "Invalid turn"),
        ({"moves": [["W", "A4"], ["W", "B5"], ["B", "A5"]]}, "moves", "Illegal move 2: A5"),
        ({"action": "dance"}, "action", "terminate"),
    ],
)
def test_a_bad_query_is_refused_and_the_next_is_answered(query, field, cause):
    bad, garbled, odd, good = replies({"id": "bad"} | query, "{", {"id": "good", "odd": 1})
    assert (bad["id"], bad.get("field")) == ("bad", field) and cause in bad["error"]
    assert "JSON" in garbled["error"] and odd["field"] == "odd" and good["moveInfos"]


def test_pondering_reports_lets_others_by_and_is_terminated():
    (source, ask), (hear, sink) = os.pipe(), os.pipe()

    def run():
        with os.fdopen(source, "rb") as reading, os.fdopen(sink, "wb") as writing:
            serve(reading, writing, PLAYER)

    def send(**fields):
        asking.write(json.dumps(fields).encode() + b"\n")

    def until(**wanted):
        return next(r for r in map(json.loads, hearing) if wanted.items() <= r.items())

    threading.Thread(target=run, daemon=True).start()
    with os.fdopen(hear, "rb") as hearing, os.fdopen(ask, "wb", 0) as asking:
        endless = QUERY | {"maxVisits": 10**7, "overrideSettings": {}, "priority": 9}
        send(**endless, id="ponder", reportDuringSearchEvery=0.05)
        early = until(id="ponder", isDuringSearch=True)
        send(**QUERY, id="low")
        assert until(id="low")["moveInfos"]
        send(**endless, id="more", analyzeTurns=[1, 0])
        send(id="stop", action="terminate", terminateId="more", turnNumbers=[0])
        assert until(id="stop")["terminateId"] == "more"
        assert until(id="more", turnNumber=0)["noResults"]
        send(id="all", action="terminate_all")
        late = until(id="ponder", isDuringSearch=False)
        assert late["rootInfo"]["visits"] > early["rootInfo"]["visits"]
        asking.close()
        hearing.read()


@pytest.mark.slow
def test_the_human_policy_is_katagos_own(tmp_path):
    moves = [["BW"[n % 2], move] for n, move in enumerate(katago_files.MOVES.split())]
    query = {"id": "", "moves": moves, "initialStones": [], "komi": katago_files.KOMI}
    query |= {"boardXSize": katago_files.COLS, "boardYSize": katago_files.ROWS}
    query |= {"overrideSettings": {"humanSLProfile": katago_files.PROFILE}}
    (reply,) = replies(query, player="uct", human=nets.load(katago_files.write(tmp_path, 15, True)))
    theirs = json.loads(katago_files.ANSWERS.read_text())["15-human"]
    expected = theirs["policy"] + theirs["policyPass"]
    np.testing.assert_allclose(np.maximum(reply["humanPolicy"], 0), expected, atol=2e-5)
