import json
import re

import pytest

import jaxgo
from jaxgo import analysis, players
from tests import katago_files
from tests.networks import greedy

SPEC = "uct:simulations=300"
RULES = jaxgo.Rules.named("chinese", 5)


def reports(line):
    """Each `info` of a line, as a dictionary."""
    parts = [
        part.partition(" pv ")
        for part in re.split(" rootInfo| ownership", line)[0].split("info ")[1:]
    ]
    return [
        {**dict(zip(head.split()[::2], head.split()[1::2], strict=True)), "pv": pv.split()}
        for head, _, pv in parts
    ]


def first_report(engine, command):
    engine.write(f"5 {command}")
    assert engine.line() == "=5"
    line = engine.line()
    engine.write("6 name")
    assert all(more.startswith("info") for more in engine.answer().splitlines())
    assert engine.answer() == "=6 jaxgo"
    return line


@pytest.mark.parametrize("arguments", ["5", "b 5", "interval 5"])
def test_any_line_ends_the_stream_and_is_answered(start, arguments):
    moves = reports(first_report(start(SPEC), f"lz-analyze {arguments}"))
    assert [int(move["order"]) for move in moves] == list(range(len(moves)))
    assert all(0 <= int(move["winrate"]) <= 10_000 for move in moves)
    assert all(move["pv"][0] == move["move"] for move in moves)


def test_each_dialect_has_its_own_scale(start):
    engine = start(SPEC)
    engine("komi -30")  # Black cannot lose.
    assert reports(first_report(engine, "lz-analyze b 10"))[0]["winrate"] == "10000"
    # A running mean in float32 rounds by the visits made so far, which the clock decides.
    for colour, share in (("b", 1), ("w", 0)):
        best = reports(first_report(engine, f"kata-analyze {colour} 10"))[0]
        assert float(best["winrate"]) == pytest.approx(share, abs=5e-5)
    assert not len(engine.record().moves)


def test_genmove_analyze_reports_and_plays(start):
    engine = start(SPEC)
    *_, last, played = engine("lz-genmove_analyze b 50").splitlines()
    assert played == f"play {reports(last)[0]['move']}"
    assert sum(int(move["visits"]) for move in reports(last)) == 300
    assert len(engine.record().moves) == 1


@pytest.mark.slow
def test_ownership_is_for_the_player_to_move(start):
    engine = start(SPEC)
    engine.draw("\n".join([". . X O ."] * 5))
    line = first_report(engine, "kata-analyze w 10 ownership true maxmoves 2")
    owners = [float(word) for word in line.partition("ownership")[2].split()]
    assert (len(reports(line)), len(owners)) == (2, 25)
    assert owners[2] < 0 < owners[3]


def test_an_analysis_from_python():
    state = jaxgo.new_game(RULES)
    *_, found = analysis.analyse(players.make(SPEC, RULES), state)
    assert found.visits == 300
    assert found.candidates[0].visits == max(move.visits for move in found.candidates)
    with pytest.raises(ValueError, match="searches"):
        analysis.analyse(players.make("random", RULES), state)


def test_a_network_gives_its_own_ownership_and_raw_outputs(start, unoptimised):
    engine = start(greedy(RULES))
    engine("play b C3", "play w E1", "play b A1")
    line = first_report(engine, "kata-analyze w 10 ownership true movesOwnership true maxmoves 1")
    for name in ("movesOwnership", "ownership"):
        owners = [float(word) for word in line.partition(f" {name} ")[2].split()[:25]]
        assert owners[12] < -0.9 and owners[24] > 0.9
    raw = katago_files.fields(engine("kata-raw-nn 3"))
    assert raw["whiteLead"] == [-5] and raw["whiteWin"][0] < 0.5 < raw["whiteLoss"][0]
    assert raw["whiteOwnership"][24] > 0.9 and raw["policy"][12] == 0
    assert engine.raw("kata-raw-nn 8").startswith("? this board's symmetries go from 0 to 7")
    assert start().raw("kata-raw-nn 0") == "? this player has no network"


@pytest.mark.slow
def test_raw_outputs_are_katagos_own(start, tmp_path):
    engine = start(str(katago_files.write(tmp_path, 14)), (katago_files.ROWS, katago_files.COLS))
    engine(f"komi {katago_files.KOMI}")
    engine(*(f"play {'bw'[n % 2]} {move}" for n, move in enumerate(katago_files.MOVES.split())))
    ours = katago_files.fields(engine("kata-raw-nn 0"))
    theirs = json.loads(katago_files.ANSWERS.read_text())["14"]
    assert list(ours) == list(theirs)
    for name, numbers in theirs.items():
        assert ours[name] == pytest.approx(numbers, rel=1e-4, abs=2e-3), name
