"""What real controllers send."""

import io
import time

import numpy as np
import pytest

import jaxgo
from jaxgo import players
from jaxgo.gtp import serve
from jaxgo.players import spec
from tests.gtp.test_analysis import SPEC, first_report, reports

WALLS = [f"play {c} {col}{row}" for row in range(1, 10) for c, col in (("w", "F"), ("b", "E"))]
SEND_TWO_RETURN_ONE = [
    f"play {'bw'[n % 2]} {move}"
    for n, move in enumerate(["A5", "A4", "C4", "B4", "D5", "C5", "B5", "C5", "A5"])
]


def test_blacks_leading_moves_are_a_handicap(start):
    engine = start(size=9, komi=6.5)
    engine("play b C3", "play b C7", "play b B5", "play b B2", *WALLS)
    assert (engine("final_score"), engine.record().handicap) == ("W+1.5", 4)
    engine(*["undo"] * (len(WALLS) + 3))
    assert engine.record().handicap == 0


def test_whites_stones_in_a_row_make_a_handicap_a_position(start):
    engine = start(size=9, komi=7.5)
    engine("set_free_handicap " + " ".join(f"E{row}" for row in range(1, 10)), *WALLS[::2])
    assert (engine("final_score"), engine.record().handicap) == ("B+1.5", 0)


@pytest.mark.parametrize("root", ["RU[Japanese]KM[0.5]HA[1]AB[gc]", "PL[W]"])
def test_a_record_says_that_white_plays_first(engine, tmp_path, root):
    (tmp_path / "game.sgf").write_text(f"(;SZ[9]{root})")
    saved = engine(f"loadsgf {tmp_path}/game.sgf", "printsgf")
    assert "PL[W]" in saved
    assert ("HA[1]" in saved) == ("HA" in root)


def test_the_controller_is_believed_until_rules_are_named(start):
    engine = start(rules=None)
    engine("boardsize 5", *SEND_TWO_RETURN_ONE)
    assert engine.record().rules().ko == "simple"
    engine(
        "clear_board",
        *(
            f"play {'bw'[n % 2]} {m}"
            for n, m in enumerate(["A5", "A4", "E1", "B4", "E2", "C5", "B5"])
        ),
    )
    assert engine.raw("play w A4") == "? illegal move"
    engine("clear_board", "kgs-rules chinese", *SEND_TWO_RETURN_ONE[:-1])
    assert engine.raw(SEND_TWO_RETURN_ONE[-1]) == "? illegal move"
    engine("kata-set-rules chinese", SEND_TWO_RETURN_ONE[-1])


def test_the_engine_itself_keeps_to_superko(start):
    engine = start(rules=None)
    engine("boardsize 5", *SEND_TWO_RETURN_ONE[:-1])
    assert engine("lz-genmove_analyze b allow b A5 1") == "play pass"


def test_other_dialects(start):
    engine = start(rules=None)
    engine("boardsize 3 5", "kgs-rules korean")
    assert (engine.record().size, engine.record().rules_name) == ((5, 3), "Japanese")
    engine('kata-set-rules {"ko": "SIMPLE", "tax": "ALL", "suicide": false}')
    assert engine.record().rules() == jaxgo.Rules.named("stone-scoring", (5, 3))
    assert engine.raw("kata-set-rules house").startswith("? unknown rules")


def test_the_board_is_that_of_a_player_tied_to_one():
    sink = io.BytesIO()
    serve(io.BytesIO(b"printsgf\n"), sink, "tests/samples/alphago-policy-format-1.safetensors")
    size = jaxgo.nets.load("tests/samples/alphago-policy-format-1.safetensors").architecture.size
    assert jaxgo.sgf.parse(sink.getvalue())[0].size == size != (19, 19)


def test_a_loaded_file_is_not_replaced_by_less(engine, tmp_path):
    path, text = tmp_path / "game.sgf", "(;SZ[5];B[cc]C[Mine](;W[bb])(;W[dd]))"
    path.write_text(text)
    engine(f"loadsgf {path}")
    assert engine.raw(f"printsgf {path}").startswith("? cannot save file")
    assert path.read_text() == text
    copy = tmp_path / "copy.sgf"
    engine(f"printsgf {copy}", f"loadsgf {copy}", "play b A1", f"printsgf {copy}")
    assert len(jaxgo.sgf.read(copy)[0].moves) == 3


@pytest.mark.parametrize("player", [SPEC, "random"])
@pytest.mark.parametrize(
    ("ban", "allowed"),
    [
        ("allow b A1 1 allow b E5 1", "A1 E5"),
        ("avoid b A1:E4,pass,A5:C5 1", "D5 E5"),
        ("allow b pass 1", "pass"),
    ],
)
def test_allow_and_avoid_are_obeyed(start, player, ban, allowed):
    *lines, played = start(player)(f"lz-genmove_analyze b 1000 {ban}").splitlines()
    assert played.removeprefix("play ") in allowed.split()
    if player == SPEC and allowed != "pass":
        assert sum(int(move["visits"]) for move in reports(lines[-1])) == 300


def test_a_ban_holds_to_its_depth_and_no_longer(start):
    engine = start(SPEC)
    line = engine("lz-genmove_analyze b 1000 allow w A1,A2 2").splitlines()[-2]
    assert {move["pv"][1] for move in reports(line) if len(move["pv"]) > 1} == {"A1", "A2"}
    assert len(reports(engine("lz-genmove_analyze w 1000").splitlines()[-2])) > 2


def test_the_lead_is_reported(start):
    engine = start(SPEC, komi=-100)
    line = first_report(engine, "kata-analyze w 10 rootInfo true")
    assert -125 <= float(reports(line)[0]["scoreLead"]) <= -75
    assert "scoreLead" in line.partition("rootInfo")[2]
    assert "scoreLead" not in first_report(engine, "lz-analyze w 10")


@pytest.mark.parametrize(("thoughts", "answer"), [(0, "? out of order"), (3, "play C3")])
def test_a_failed_search_is_a_failure_or_a_move(start, monkeypatch, thoughts, answer):
    class Failing(players.Player):
        rank = None

        def think(self, key, state, *, endless=False):
            tried = [players.Candidate(12, 1, 0.5, 1.0, (12,))]
            for _ in range(thoughts):
                yield players.Thought(np.zeros(26), 0.5, lambda: tried)
                time.sleep(0.03)  # longer than the time between reports
            raise ValueError("out of order")

    monkeypatch.setitem(spec.kinds(), "failing", lambda rules: Failing())
    engine = start("failing")
    assert engine.raw("lz-genmove_analyze b 0").endswith(answer)
    assert len(engine.record().moves) == bool(thoughts)


def test_a_handicap_goes_with_its_stones(start, tmp_path):
    engine = start(size=9)
    engine("play b C3", "play b C7", "genmove w", "genmove w")
    assert engine.record().handicap == 2
    assert engine("undo", "undo", "play b A1") == "" and engine.record().handicap == 3
    (tmp_path / "fox.sgf").write_text("(;SZ[9];B[cc];B[ce];B[bh];W[fa])")
    for commands in (["undo"] * 3, [f"loadsgf {tmp_path}/fox.sgf 1"]):
        engine(*commands, "play b E5", "play w E3")
        assert engine.record().handicap == 0


def test_a_stated_handicap_may_have_passes_between_its_stones(engine, tmp_path):
    (tmp_path / "game.sgf").write_text("(;SZ[5]HA[3];B[aa];W[];B[cc];W[];B[ee];W[bd];PL[W])")
    engine(f"loadsgf {tmp_path}/game.sgf")
    assert (engine.record().handicap, engine.record().to_play) == (3, jaxgo.WHITE)


def test_a_record_with_no_komi_is_counted_as_score_counts_it(engine, tmp_path):
    (tmp_path / "game.sgf").write_text("(;SZ[5];B[aa])")
    load = f"loadsgf {tmp_path}/game.sgf"
    assert (engine(load, "get_komi"), engine("komi 3", load, "get_komi")) == ("0", "3")


def test_what_is_sent_to_katago_is_understood(start):
    engine = start(name="KataGo by jaxgo")
    assert engine("stop", "name") == "KataGo by jaxgo"
    for system in ("none", "byoyomi 60 10 3", "fischer 60 5", "fischer-capped 60 5 -1 30"):
        engine(f"kata-time_settings {system}")
        assert system.split()[0] in engine("kata-list_time_settings").split()
    assert engine.raw("kata-time_settings fischer 60").startswith("? syntax error")


def test_a_set_up_in_mid_game_keeps_the_prisoners_and_the_moves(engine, tmp_path):
    text = "(;SZ[5]RU[Japanese]KM[0.5];B[ba];W[aa];B[ab];W[];AB[ca:ce]AW[da:de]AE[ba];B[];W[])"
    (tmp_path / "game.sgf").write_text(text)
    # Black has nine points and a prisoner, and White five points.
    assert engine(f"loadsgf {tmp_path}/game.sgf", "final_score") == "B+4.5"
    saved, (given,) = engine.record(), jaxgo.sgf.parse(text)
    assert (saved.komi, saved.moves.tolist()) == (0.5, given.moves.tolist())
    assert np.array_equal(jaxgo.board(saved.state()), jaxgo.board(given.state()))
