"""`jaxgo score`, the cooperative scorer, and training on what they save."""

import contextlib
import json
from xml.etree import ElementTree

import numpy as np
import pytest

import jaxgo
from jaxgo import sgf, territory
from jaxgo.cli._main import main
from jaxgo.territory import labelled, methods
from tests.territory.positions import WALLS, board, dead, walled_games


def record(rules="chinese", **facts):
    return sgf.from_moves(jaxgo.Rules.named(rules, 9), stones=board(*WALLS), komi=0.5, **facts)


@pytest.fixture
def jaxgo_(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("jaxgo.cli._main.keeping_compilations", contextlib.nullcontext)
    sgf.write("game.sgf", record(result="W+9.5"))

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(arguments))
        text = capsys.readouterr().out
        as_json = "--json" in arguments
        return stop.value.code, list(map(json.loads, text.splitlines())) if as_json else text

    return run


def test_marks_decide_unless_a_method_is_named(jaxgo_):
    """The marks call every White stone dead."""
    sgf.write("lies.sgf", record(result="B+80.5", territory=np.ones((9, 9), np.int8)))
    status, (honest, missing, lying) = jaxgo_(
        "score", "game.sgf", "no.sgf", "lies.sgf", "--method", "best", "--json"
    )
    assert status == 1
    assert set(missing) == {"file", "error"}
    for row in (honest, lying):
        assert (row["dead"], row["score"], row["result"]) == (["C7", "C6", "F3"], -9.5, "W+9.5")
        assert row["prisoners"] == {"black": 2, "white": 1}
        assert [len(points) for points in row["territory"].values()] == [27, 36]
    assert (lying["file"], lying["recorded"]) == ("lies.sgf", "B+80.5")
    [marked] = jaxgo_("score", "lies.sgf", "--json")[1]
    assert (marked["method"], marked["result"], marked["doubtful"]) == ("marks", "B+80.5", [])
    [note] = marked["warnings"]
    assert "the scorer takes F3 dead and " in note and note.endswith("alive: W+9.5")
    assert marked["judged"] == {"result": "W+9.5", "dead": ["C7", "C6", "F3"]}
    text = jaxgo_("score", "lies.sgf")[1]
    assert text.startswith("lies.sgf: B+80.5 (recorded B+80.5); the scorer has W+9.5\n")


def test_agreed_stones_come_before_marks_and_marks_before_the_method():
    state, off = record().state(), dead(*WALLS)
    marks = np.repeat([[1] * 4 + [-1] * 5], 9, 0)
    marks[:, :3] = off[:, :3] = 0  # White's two stones live, so Black has only the wall.
    for given, source in (({"dead": off}, "agreed"), ({"marks": marks}, "marks")):
        count = territory.count(state, "network", **{"marks": -marks, "result": "W+R"} | given)
        assert (count.source, count.score, count.neutral.sum()) == (source, 9 - 47 - 0.5, 25)
        assert (count.judged.source, count.judged.score) == ("network", -9.5)
        assert count.judged.judged is None
    opening = sgf.from_moves(jaxgo.Rules(9), [(1, "C3"), (-1, "G7")]).state()
    assert territory.count(opening, "network", marks=marks).source == "network"
    with pytest.raises(ValueError, match="marks has shape"):
        territory.count(state, marks=marks[1:], result="W+R")


def test_rules_komi_and_method_can_be_changed(jaxgo_):
    flags = ("--rules", "japanese", "--komi", "6.5", "--method", "crf", "--json")
    assert jaxgo_("score", "game.sgf", *flags)[1][0]["score"] == 29 - 37 - 6.5
    naive = jaxgo_("score", "game.sgf", "--method", "naive", "--json")[1][0]
    assert (naive["dead"], naive["settled"]) == ([], False)


def test_unknown_rules_and_handicap_points_are_shown(jaxgo_, tmp_path):
    (tmp_path / "odd.sgf").write_text(
        "(;SZ[9]RU[Uchikomi];B[cc])(;SZ[9]RU[Chinese]HA[2]AB[cc][gg])"
    )
    _, text = jaxgo_("score", "odd.sgf", "--method", "naive")
    assert text.count("'Uchikomi' are not known") == text.count("and 2 for the handicap") == 1


def walls(black, white):
    return f"AB[{black}a:{black}i]AW[{white}a:{white}i]"


FOX = (
    "AP[foxwq]RU[Chinese]KM[0]HA[0];B[cc];B[ce];B[bh];B[bb];W[fa];B[ea];W[fb];B[eb];W[fc];B[ec]"
    ";W[fd];B[ed];W[fe];B[ee];W[ff];B[ef];W[fg];B[df];W[eg];B[dg];W[eh];B[dh];W[ei];B[di];W[];B[]"
)
DAME = "RU[Japanese]KM[0.5]HA[5]AB[bb][bd][bf][bh][ce]" + "".join(
    f";W[f{row}];B[d{row}]" for row in "abcdefghi"
)
ING_TIE = (
    "RU[GOE]KM[8]AB[ba][ga][ab][bb][cb][gb][dc][ec][fc][gc][dd][ed][ee][fe][ff][fg][fh][fi]"
    "AW[da][fa][db][eb][fb][ac][bc][cc][cd][ce][de][df][ef][eg][eh][ei];B[];W[]"
)
BUTTON = f"RU[koSIMPLEscoreAREAtaxNONEsui1button1]KM[8.5]{walls('e', 'f')}AB[di]"
TWO_GROUPS = "KM[0]AB[ca:ci][ga:gi]AW[da:di][fa:fi]"  # Black has 54 points, and White 27.


@pytest.mark.parametrize(
    ("game", "result"),
    [
        (FOX, "W+1"),
        (DAME + ";W[];B[]", "W+5.5"),
        (DAME + ";W[ea];B[eb];W[ec]", "W+5.5"),
        (f"RU[Japanese]KM[0.5]{walls('c', 'f')}", "W+9.5"),
        (ING_TIE, "B+0.5"),
        (BUTTON + ";W[];B[]", "Draw"),
        (BUTTON + ";B[];AB[ci];W[]", "B+1"),
        (f"RU[AGA (Area)]KM[0.5]HA[3]{walls('e', 'f')}", "B+6.5"),
        (f"KM[6.5]{walls('e', 'f')}AB[aa][ab]", "B+0.5"),
        (f"RU[koSIMPLEscoreAREAtaxALLsui0]{TWO_GROUPS}", "B+25"),
    ],
    ids=range(10),
)
def test_a_game_is_counted_by_its_own_rules(jaxgo_, tmp_path, game, result):
    (tmp_path / "own.sgf").write_text(f"(;SZ[9]{game})")
    [row] = jaxgo_("score", "own.sgf", "--json")[1]
    assert (row["result"], row["estimate"]) == (result, row["score"])


def test_every_rule_set_can_be_named(jaxgo_, tmp_path):
    (tmp_path / "own.sgf").write_text(f"(;SZ[9]{TWO_GROUPS})")
    for name, score in {"stone-scoring": 25, "ing": 27, "korean": 27}.items():
        [row] = jaxgo_("score", "own.sgf", "--rules", name, "--json")[1]
        assert (row["score"], row["warnings"]) == (score, [])


def test_an_estimate_counts_handicap_stones_and_prisoners_as_the_rules_do():
    game = "(;SZ[9]RU[{}]KM[0.5]HA[2]AB[cc][gg];W[aa];B[ab];W[gc];B[ba];W[cg])"
    japanese, area = (territory.count(sgf.parse(game.format(ru))[0].state()) for ru in ("JP", "NZ"))
    assert not japanese.settled
    assert japanese.estimate == pytest.approx(area.estimate - 4 + 3)


def test_a_picture_replaces_only_a_picture_that_was_named(jaxgo_, tmp_path):
    for name in ("game.svg", "board-2.svg", "notes.svg"):
        (tmp_path / name).write_text("mine")
    rows = jaxgo_("score", "game.sgf", "game.sgf", "--svg", ".", "--json")[1]
    rows += jaxgo_("score", "game.sgf", "game.sgf", "--svg", "board.svg", "--json")[1]
    assert [row["svg"][:-4] for row in rows] == ["game-2", "game-3", "board", "board-3"]
    assert jaxgo_("score", "game.sgf", "--svg", "board.svg", "--json")[1][0]["svg"] == "board.svg"
    assert "another kind of file" in jaxgo_("score", "game.sgf", "--svg", "notes.svg")[0]
    assert sum(path.read_text() == "mine" for path in tmp_path.iterdir()) == 3


def test_a_saved_copy_is_counted_as_its_original_was(jaxgo_, tmp_path):
    moves = "".join(f";B[e{row}];W[f{row}]" for row in "abcdefghi")
    (tmp_path / "fox.sgf").write_text(f"(;SZ[9]AP[foxwq]KM[650]RE[B+R]{moves})")
    [first] = jaxgo_("score", "fox.sgf", "--komi", "0", "--save", "copies", "--json")[1]
    assert jaxgo_("score", "copies", "--json")[1][0]["score"] == first["score"] == 9


def test_an_unfinished_game_leads_with_its_estimate(jaxgo_, tmp_path):
    (tmp_path / "open.sgf").write_text("(;SZ[9];B[cc];W[gg])")
    _, text = jaxgo_("score", "open.sgf")
    assert text.startswith("open.sgf: about ") and "doubtful" not in text


def test_a_saved_copy_keeps_the_overrides(jaxgo_):
    flags = ("--rules", "japanese", "--komi", "50", "--save", "copies", "--json")
    first = jaxgo_("score", "game.sgf", *flags)[1][0]
    assert jaxgo_("score", "copies", "--json")[1][0]["score"] == first["score"] == 29 - 37 - 50


def test_doubtful_groups_are_flagged(jaxgo_, monkeypatch):
    owner = np.where(np.arange(81).reshape(9, 9) % 9 < 4, 1.0, -1.0)
    owner[2:4, 2] = 0.4
    monkeypatch.setitem(methods._FIXED, "influence", lambda boards: owner[None])
    status, text = jaxgo_("score", "game.sgf", "--method", "influence", "--board")
    assert status == 0
    assert "game.sgf: W+9.5 (recorded W+9.5)" in text
    assert text.count("doubtful") == 1
    assert "doubtful: C7 C6 (counted dead; 30% to live)" in text


def test_text_from_a_file_stays_text(jaxgo_, tmp_path):
    sgf.write("odd.sgf", record(result="<script>\x1b[2J"))
    _, text = jaxgo_("score", "odd.sgf", "game.sgf", "--svg", "board.svg")
    assert "\x1b" not in text
    for name, caption in (("board.svg", "<script>"), ("board-2.svg", "recorded W+9.5")):
        picture = ElementTree.parse(tmp_path / name).getroot()
        assert caption in picture[-1].text
        assert sum(part.tag.endswith("rect") for part in picture) == 1 + 27 + 36


def test_a_saved_copy_has_the_marks_and_replaces_nothing(jaxgo_, tmp_path):
    before = (tmp_path / "game.sgf").read_bytes()
    assert jaxgo_("score", "game.sgf", "--save", ".", "--json")[1][0]["saved"] == "game-2.sgf"
    assert (tmp_path / "game.sgf").read_bytes() == before
    assert "model-labelled" in (tmp_path / "game-2.sgf").read_text()
    np.testing.assert_array_equal(labelled.read("game-2.sgf").dead, [dead(*WALLS)])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--method", "magic"], "no method 'magic'"),
        (["--weights", "game.sgf"], "cannot load the parameters in game.sgf"),
        (["--method", "naive", "--weights", "game.sgf"], "takes no weights"),
        (["--rules", "mine"], "--rules must be one of"),
        (["--komi", "nan"], "--komi"),
        (["--svg", "game.sgf"], "pictures are SVG"),
    ],
)
def test_bad_flags_give_one_line(jaxgo_, flags, message):
    assert message in jaxgo_("score", "game.sgf", *flags)[0]


@pytest.mark.slow
def test_a_label_needs_the_result_or_agreement():
    by_result = territory.label(record(result="W+9.5"), ("naive", "crf"))
    assert (by_result.method, by_result.support) == ("crf", "result")
    np.testing.assert_array_equal(by_result.count.dead, dead(*WALLS))
    for result in ("W+R", "W+3.5", None):
        assert territory.label(record(result=result), ("crf", "naive")) is None
        assert territory.label(record(result=result), ("crf", "network")).support == "agreement"
    with pytest.raises(ValueError, match="two or more"):
        territory.label(record(), ("crf", "crf"))


def test_the_cooperative_scorer_keeps_no_unfinished_game(jaxgo_):
    sgf.write("open.sgf", sgf.from_moves(jaxgo.Rules(9), [(1, "C3"), (-1, "G7")], result="B+R"))
    flags = ("--method", "cooperative", "--save", "kept", "--json")
    status, (kept, dropped) = jaxgo_("score", "game.sgf", "open.sgf", *flags)
    assert (status, kept["support"], dropped["score"]) == (0, "result", None)
    assert len(sgf.read("kept")) == 1


@pytest.mark.slow
def test_the_recipe_learns_weights_that_score_can_use(jaxgo_):
    sgf.write("games.sgf", walled_games(60, 9).records)
    changes = ["data.folders=games.sgf", "iterations=2", "network.layers=2", "network.channels=8"]
    changes += ["learning.nodes=256", "learning.updates=60", "learning.rate=0.02"]
    flags = [word for change in changes for word in ("--set", change)]
    status, rows = jaxgo_("train", "ownership", "--out", "run", "--json", *flags)
    assert status == 0
    assert rows[-1]["loss"] < rows[0]["loss"] / 2
    weights = ("--weights", "run/ownership.safetensors", "--json")
    assert jaxgo_("score", "games.sgf", *weights)[1][0]["dead"]
    unseen = walled_games(10, 11, seed=1)
    found = territory.dead_stones(unseen.boards, weights="run/ownership.safetensors")
    assert labelled.errors(unseen, found).block < 10
