"""GIB, NGF and UGF."""

import gzip
import random
import shutil

import numpy as np
import pytest

from jaxgo import BLACK, WHITE, sgf

GIB = r"""\HS
\[GAMEBLACKNAME=alice (3D)\]
\[GAMEWHITENAME=bob (3D)\]
\[GAMEINFOMAIN=GRLT:3,ZIPSU:0,GONGJE:65\]
\HE
\GS
2 1 0
4 0 &4
INI 0 1 0 &4
STO 0 2 1 16 3
STO 0 3 2 3 3
STO 0 4 1 15 16
\GE
"""
NGF = """Friendly
19
bob 3D
alice 3D
example.org
0
0
6
20200101 [10:00]
5
Black wins by resign!
3
PMABBREER
PMACWEEEE
PMADBQRRQ
"""
UGF = """[Header]
Size=19
Hdcp=0,6.5
Rule=JPN
PlayerB=alice,3d,,
PlayerW=bob,3d,,
Winner=B,C
[Data]
QP,B1,1,0
DP,W1,2,0
PC,B1,3,0
"""
OLDER_NGF = "GICup\nGIbob 3D\nGIalice 3D\nGI\nGI\nGI2006-9-5\nGI19\nGI0\nGI0\nGI6\nGI1\nPMABBREER\n"
FILES = {"gib": GIB, "ngf": NGF, "ugf": UGF, "ugi": UGF}
each_format = pytest.mark.parametrize("text", [GIB, NGF, UGF], ids=["gib", "ngf", "ugf"])


def changed(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    [record] = sgf.parse(text)
    return record


@each_format
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "euc_kr"])
def test_the_same_game_in_each_format(text, codec):
    [game] = sgf.parse(text.replace("bob", "이세돌").replace("\n", "\r\n").encode(codec))
    assert (game.size, game.komi, game.handicap, game.result) == ((19, 19), 6.5, 0, "B+R")
    assert (game.black, game.white, game.rules().scoring) == ("alice", "이세돌", "territory")
    assert game.moves.tolist() == [3 * 19 + 16, 3 * 19 + 3, 16 * 19 + 15]
    assert game.colours.tolist() == [BLACK, WHITE, BLACK]
    assert sgf.parse(sgf.to_text(game)) == [game]


@pytest.mark.parametrize("kind", [None, "zip", "gztar"])
def test_they_are_found_in_folders_and_archives(tmp_path, kind):
    (folder := tmp_path / "games").mkdir()
    for suffix, text in FILES.items():
        (folder / f"a.{suffix.upper()}").write_text(text)
        (folder / f"b.{suffix}.gz").write_bytes(gzip.compress(text.encode()))
    games = sgf.read(shutil.make_archive(str(folder), kind, folder) if kind else folder)
    assert [len(game.moves) for game in games] == [3] * 8


@pytest.mark.parametrize(
    "game",
    [
        (
            GIB,
            "1 0 &",
            "1 3 &",
            "GONGJE:65",
            "GONGJE:0",
            "STO 0 2 1 16 3\nSTO 0 3 2 3 3",
            "SKI 0 2",
        ),
        (NGF, "0\n0\n6", "3\n0\n0", "PMABBREER\nPMACWEEEE", "PMABWAAAA"),
        (UGF, "0,6.5", "3,0", "QP,B1,1,0\nDP,W1,2", "DP,B1,0,0\nPP,B1,0,0\nDD,B1,0,0\nYA,W1,1"),
    ],
    ids=["gib", "ngf", "ugf"],
)
def test_a_handicap_and_a_pass(game):
    record = changed(*game)
    assert (record.handicap, record.komi) == (3, 0)
    assert np.argwhere(record.stones).tolist() == [[3, 3], [3, 15], [15, 3]]
    assert (record.moves.tolist(), record.colours.tolist()) == ([361, 319], [WHITE, BLACK])


@pytest.mark.parametrize(
    ("text", "old", "new", "result"),
    [
        (GIB, "GRLT:3,ZIPSU:0", "GRLT:1,ZIPSU:125", "W+12.5"),
        (GIB, "GRLT:3", "GRLT:8", "W+T"),
        (GIB, "GRLT:3", "GRLT:255", None),
        (GIB, "GAMEINFOMAIN=GRLT:3,ZIPSU:0,GONGJE:65", "GAMETAG=S1,G65,W0,Z5,T30", "B+0.5"),
        (NGF, "Black wins by resign!", "White loses on time", "B+T"),
        (NGF, "Black wins by resign!", "Black Win 6.5 >> White(50):Black(63)", "B+6.5"),
        (NGF, "Black wins by resign!", "232手完、白2目半勝ち", "W+2.5"),
        (UGF, "B,C", "W,7.50", "W+7.5"),
        (UGF, "B,C", "D,", "0"),
    ],
    ids=range(9),
)
def test_results(text, old, new, result):
    assert changed(text, old, new).result == result


def test_less_usual_headers():
    assert changed(GIB, "GONGJE:65", "GONGJE:0,DUM:5").komi == -5
    assert changed(UGF, "Rule=JPN", "CoordinateType=JPN").moves[0] == 15 * 19 + 16
    older = changed(OLDER_NGF)
    assert (older.black, older.komi, older.moves.tolist()) == ("alice", 6.5, [3 * 19 + 16])


def test_a_file_that_is_cut_short_says_so():
    assert "cut short" in changed(GIB, "\\GE\n", "").warnings[0]
    assert "cut short" in changed(NGF, "PMADBQRRQ\n", "").warnings[0]
    for text, cut, line in ((GIB, 8, 12), (NGF, 5, 15), (UGF, 6, 11)):
        with pytest.raises(sgf.SgfError, match=f"line {line}: .* is no move"):
            sgf.parse(text[:-cut])


@each_format
def test_damage_is_refused_or_reads_back_equal(text):
    rng = random.Random(0)
    for _ in range(400):
        place = rng.randrange(len(text))
        piece = rng.choice(["", "\n", " ", ",", "=", "99", "-", "Z", "é", "]"])
        try:
            games = sgf.parse(text[:place] + piece + text[place + rng.randrange(12) :])
        except sgf.SgfError:
            continue
        assert sgf.parse(sgf.to_text(games)) == games


def test_a_plain_ugf_may_have_a_key_and_an_encrypted_one_is_refused():
    assert changed(UGF, "Size", "Crypt=3071,PLAIN_UGF_FILE,READ_WRITE\nSize") == changed(UGF)
    with pytest.raises(sgf.SgfError, match="encrypted"):
        changed(UGF, "Size", "Crypt=3071,CRYPTED_UGF_FILE,READ_WRITE\nSize")


@pytest.mark.parametrize(
    ("comment", "result"),
    [
        ("IDB[1] 白中盘胜(现场消息)", "W+R"),
        ("IDB[1] 黑棋可惜。\n共226手,白胜1又3/4子", "W+3.5"),
        ("IDB[1] 흑 2집반승", "B+2.5"),
        ("IDB[1] 黒6.5目勝ち", "B+6.5"),
        ("IDB[1] White wins by 0.5", "W+0.5"),
        ("IDB[0] 白中盘胜", None),
        ("IDB[1] 黑胜势", None),
    ],
    ids=range(7),
)
def test_the_older_ngf_has_its_result_in_the_closing_comment(comment, result):
    assert changed(f"{OLDER_NGF}GI1\n{comment}[EndTxt]\n").result == result


@pytest.mark.parametrize(
    "field",
    [
        "GAMEDATE=2013年10月21日 下午 7:4",
        "GAMEDATE=2013년 10월 21일",
        "GAMEINFOSUB=GNAME:,GDATE:2013-10-21-19-04-17",
        "GAMETAG=S0,C2013:10:21:08:05",
    ],
    ids=range(4),
)
def test_a_gib_keeps_its_date(field):
    assert changed(GIB, "\\HE", f"\\[{field}\\]\n\\HE").tree.nodes[0]["DT"] == ("2013-10-21",)


@pytest.mark.parametrize(
    ("game", "note"),
    [
        ((GIB, "GRLT:3", "GRLT:255"), "no result could be read in 'GRLT:255'"),
        ((NGF, "20200101 [10:00]", "20201301"), "no date could be read in '20201301'"),
        (
            (OLDER_NGF + "IDB[1]Black is ahead[EndTxt]",),
            "no result could be read in 'Black is ahead'",
        ),
        ((UGF, "B,C", "X,"), "no result could be read in 'X'"),
    ],
    ids=range(4),
)
def test_a_date_or_a_result_that_is_not_understood_gets_a_note(game, note):
    assert note in changed(*game).warnings
