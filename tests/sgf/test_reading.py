"""Files as they are really saved read like the clean file, or are refused with the cause."""

import pickle
import time

import numpy as np
import pytest

from jaxgo import BLACK, WHITE, Rules, sgf
from jaxgo.sgf import errors
from jaxgo.sgf.reader import games_in

CLEAN = "(;GM[1]SZ[9]RU[Japanese]KM[6.5]PB[Ann]RE[B+2.5]AB[cc][dc]AW[gg]\n;W[ee]C[hi]\n;B[fe];W[])"


def one(data):
    [record] = sgf.parse(data)
    return record


def meaning(record):
    facts = (record.size, record.komi, record.black, record.margin, record.to_play)
    return facts, record.stones.tolist(), record.moves.tolist(), record.colours.tolist()


def test_the_clean_file():
    record = one(CLEAN)
    assert (record.size, record.komi, record.black, record.white) == ((9, 9), 6.5, "Ann", None)
    assert (record.winner, record.margin, record.to_play) == (BLACK, 2.5, BLACK)
    assert record.moves.tolist() == [40, 41, 81]
    assert record.colours.tolist() == [WHITE, BLACK, WHITE]
    assert np.flatnonzero(record.stones == BLACK).tolist() == [20, 21]
    assert np.flatnonzero(record.stones == WHITE).tolist() == [60]
    assert record.warnings == ()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "\\n"),
        ("(;", "\ufeff(;"),
        ("(;", "Here it is (as promised; enjoy):\n(;"),
        ("(;", "("),
        ("W[])", "W[]"),
        ("W[])", "W[]))\n-- sent from my phone"),
        ("W[]", "W[tt]"),
        ("W[]", "W[pass]"),
        ("SZ", "SiZe"),
        ("SZ[9]", "sz [ 9 ]"),
        ("SZ[9]", "SZ[9:9]SZ[9]"),
        (";B[", ";Black["),
        (";B[fe]", ";b[FE]"),
        (";B[fe]", "B[fe]"),
        ("6.5", "6,5"),
        ("6.5", "650"),
        ("6.5", "325"),
        ("6.5", "6目半"),
        ("6.5", "\uff16.\uff15"),
        ("KM[6.5]", "TE[Cup]KO[黒6目半]"),
        ("B+2.5", "Black wins by 2 1/2"),
        ("B+2.5", "215수 흑2집반승"),
        ("[cc][dc]", "[cc:dc]"),
        ("[cc][dc]", "[cc,dc]"),
        ("AB", ";AB[aa];AE[aa]AB"),
        ("[hi]", "[hi; there (really)]"),
        ("[hi]", "[Ann [3k]: hi]"),
        ("[hi]", "[;B[aa\\] \\\\]"),
        (";B[fe];W[])", "(;B[fe](;W[]))(;B[aa]))"),
        (";B[fe];W[])", "(;B[fe];W[]);B[aa])"),
    ],
)
def test_another_spelling_reads_the_same_and_is_written_back(old, new):
    assert old in CLEAN
    record = one(CLEAN.replace(old, new).encode())
    assert meaning(record) == meaning(one(CLEAN))
    assert one(sgf.to_text(record)) == record


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("<html>Not found</html>", "no SGF game found"),
        ("(;GM[2])", r"GM\[2\]: this is not a game of Go"),
        ("(;SZ[53])", "boards go from 1x1 to 52x52"),
        ("(;SZ[9]SZ[13])", "the values disagree"),
        ("(;KM[lots])", "komi is a number"),
        ("(;KM[1234])", "scaled in a way that is not known"),
        ("(;B[aa];W[D4])", r"move 2: W\[D4\]: a move is two letters"),
        ("(;SZ[9]AB[jj])", "'jj' is no point of the 9x9 board"),
        ("(;AB[aa]AW[aa])", "both colours"),
        ("(;B[aa]\n;W[b", "line 2, column 3: the file ends inside this value"),
        ("(;B[aa]\n; ? W[bb])", "line 2, column 3: expected a property"),
        ("(;B[aa]);W[bb])", "outside any game"),
        ("(;SZ[9];B[aa] (;SZ[9];B[bb])", "a new game seems to start inside"),
        ("(;HA[3];W[jj])", "can only be guessed"),
    ],
)
def test_a_refusal_gives_the_file_the_place_and_the_cause(text, message):
    with pytest.raises(sgf.SgfError, match=f"^x.sgf: .*{message}"):
        sgf.parse(text, file="x.sgf")


def names_in(text):
    return [getattr(game, "black", "damaged") for game in games_in(text, "", None)]


@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_game_cut_anywhere_hides_no_other(gap):
    first = "(;GM[1]SZ[5]C[a (;GM[1\\]SZ[9\\]) b];B[aa](;W[bb]C[cut off])(;W[cc]))"
    others = f"{gap}(;GM[1]SZ[5]PB[two];B[bb]){gap}(;PB[three]SZ[5];B[cc])"
    for length in range(len("(;GM["), len(first)):
        assert names_in(first[:length] + others) == ["damaged", "two", "three"], first[:length]


@pytest.mark.parametrize(
    "text", ["C[(;GM[1\\]SZ[9\\];B[aa\\])]N[x]", "C[it starts (;GM[1]", "(;SZ[5];W[bb])(;W[cc])"]
)
def test_a_sound_game_that_seems_to_hold_another_is_not_split(text):
    assert names_in(f"(;SZ[5]PB[one];B[aa]{text})(;PB[two])") == ["one", "two"]


@pytest.mark.parametrize(
    "damaged", ["(;SZ[5];B[aa]", "(;SZ[5]C[cut", "(;SZ[5](;SZ[5]?", "(;SZ[5]);B[aa])", "(;GM["]
)
def test_damage_to_every_game_takes_linear_time(damaged):
    start = time.process_time()
    names_in((damaged + " " * 200) * 5_000)
    assert time.process_time() - start < 10


def test_a_move_that_a_comment_may_have_swallowed_is_pointed_out():
    assert "may be missing or escaped" in one("(;C[C:\\];B[aa];W[bb])").warnings[0]


@pytest.mark.parametrize(
    ("text", "komi"),
    [
        ("", None),
        ("KM[]", None),
        ("KM[0]", 0),
        ("KM[375]", 7.5),
        ("KM[750]", 7.5),
        ("KM[-59.5]", -59.5),
    ],
)
def test_komi_is_never_invented(text, komi):
    assert one(f"(;{text};B[aa])").komi == komi


@pytest.mark.parametrize(
    ("text", "winner", "margin"),
    [
        ("W+R", WHITE, None),
        ("W+0.50", WHITE, -0.5),
        ("Jigo", 0, 0),
        ("Void", None, None),
        ("White resigns.", BLACK, None),
        ("黑胜1又3/4子", BLACK, 3.5),
        ("257手完, 白中押し勝ち", WHITE, None),
    ],
)
def test_results(text, winner, margin):
    record = one(f"(;RE[{text}])")
    assert (record.result, record.winner, record.margin) == (text, winner, margin)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Japanese", "japanese"),
        ("cn", "chinese"),
        ("NZ", "new-zealand"),
        ("Tromp/Taylor", "tromp-taylor"),
    ],
)
def test_rule_names(text, name):
    assert one(f"(;SZ[9]RU[{text}])").rules() == Rules.named(name, 9)


def test_a_move_may_follow_a_comment_with_a_semicolon():
    assert one("(;SZ[9];C[hi; there]B[ee])").moves.tolist() == [40]


def test_tt_is_a_pass_only_up_to_19x19():
    assert one("(;B[tt])").moves.tolist() == [361]
    assert one("(;SZ[21];B[tt])").moves.tolist() == [19 * 21 + 19]


def test_rectangles_and_the_largest_board():
    record = one("(;SZ[5:3];B[ec])")
    assert (record.size, record.moves.tolist()) == ((3, 5), [14])
    assert one("(;SZ[52];B[Za];W[aZ])").moves.tolist() == [51, 51 * 52]


def test_a_handicap_with_no_stones_gets_the_usual_points_and_a_warning():
    record = one("(;SZ[9]HA[2];W[ee])")
    assert np.flatnonzero(record.stones).tolist() == [24, 56]
    assert "usual points" in record.warnings[0]
    # A move on one corner shows that the third stone stood on the other.
    assert np.flatnonzero(one("(;SZ[9]HA[3];W[gg])").stones).tolist() == [20, 24, 56]
    assert np.flatnonzero(one("(;SZ[9]HA[3];W[cc])").stones).tolist() == [24, 56, 60]
    assert not one("(;SZ[9]HA[2];B[aa];B[bb];W[ee])").stones.any()


def test_territory_marks_count_only_if_play_ends_there():
    assert one("(;SZ[2];B[aa]TB[ba]TW[ab:bb];W[])").territory.tolist() == [[0, 1], [-1, -1]]
    assert one("(;SZ[2];B[aa]TB[ba];W[bb])").territory is None


def test_a_main_line_saved_as_nested_variations():
    record = one("(;SZ[9]" + "(;B[aa](;W[bb]" * 10_000 + ")" * 20_001)
    assert (len(record.moves), record.tree.variations) == (20_000, ())


def test_nothing_recurses_on_a_deep_tree():
    record = one("(;SZ[9]" + "(;B[aa]" * 3_000 + ")(;W[bb])" * 3_000 + ")")
    assert len(record.moves) == 3_000
    assert one(sgf.to_text(record)) == record == pickle.loads(pickle.dumps(record))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b" " * (errors.MAX_BYTES + 1), "64 MiB"),
        (lambda: "(;B[aa]" * (errors.MAX_DEPTH + 2), "nest 100,000 deep"),
        (lambda: "(;AB" + "[aa]" * errors.MAX_ITEMS + ")", "1,000,000 nodes and values"),
        (lambda: "(" + ";B[aa]" * (errors.MAX_MOVES + 1) + ")", "100,000 moves"),
        (lambda: "(;SZ[2]" + ";B[];AB[aa]" * (errors.MAX_SETUPS + 1) + ")", "10,000 times"),
    ],
)
def test_limits(make, message):
    with pytest.raises(sgf.SgfError, match=message):
        sgf.parse(make())


NAMES = [
    ("shift_jis", "井山裕太", "ここは黒がいい手でした。"),
    ("euc_jp", "井山裕太", "ここは黒がいい手でした。"),
    ("gbk", "柯洁", "黑棋这手是好棋。"),
    ("big5", "周俊勳", "黑棋這手是好棋。"),
    ("euc_kr", "이세돌", "흑의 좋은 수입니다."),
    ("latin-1", "José", "Très bien joué"),
    ("cp1251", "Илья", "Хороший ход чёрных"),
    ("koi8-r", "Илья", "Хороший ход чёрных"),
    ("iso2022_jp", "井山裕太", "ここは黒がいい手でした。"),
    *[(f"utf-{kind}", "柯洁", "é") for kind in ("8", "8-sig", "16", "16-le", "16-be", "32")],
]


@pytest.mark.parametrize(
    "declared", ["", "CA[{}]", "CA[UTF-8]", "CA[ISO-8859-1]", "CA[GB2312]", "CA[hex]"]
)
@pytest.mark.parametrize(("codec", "name", "comment"), NAMES)
def test_encodings_declared_undeclared_or_declared_wrongly(codec, name, comment, declared):
    record = one(f"(;{declared.format(codec)}PB[{name}];B[aa]C[{comment}];W[bb])".encode(codec))
    assert (record.black, record.tree.nodes[1]["C"]) == (name, (comment,))
    assert record.moves.tolist() == [0, 20]


@pytest.mark.parametrize("declared", ["", "CA[UTF-8]", "CA[ISO-8859-1]", "CA[{}]"])
@pytest.mark.parametrize("escapes_bytes", [False, True])
@pytest.mark.parametrize(("codec", "name"), [("shift_jis", "山田能"), ("big5", "林成功")])
def test_a_name_that_ends_in_a_backslash_byte_swallows_no_move(
    codec, name, escapes_bytes, declared
):
    raw = name.encode(codec)
    assert raw.endswith(b"\\")
    raw += b"\\" * escapes_bytes
    record = one(f"(;{declared.format(codec)}PB[".encode() + raw + b"];B[aa];W[bb])")
    assert (record.black, record.moves.tolist()) == (name, [0, 20])


def test_each_game_of_a_collection_has_its_own_encoding():
    data = b"".join(f"(;GM[1]PB[{name}]C[{text}])".encode(codec) for codec, name, text in NAMES[:6])
    assert [record.black for record in sgf.parse(data)] == [name for _, name, _ in NAMES[:6]]


def test_a_name_cut_inside_a_character_keeps_the_rest():
    record = one(b"(;PB[" + "时空奇点".encode()[:-1] + "]PW[骊龙];B[aa])".encode())
    assert (record.black, record.white, len(record.moves)) == ("时空奇\ufffd", "骊龙", 1)
    assert record.warnings


def test_an_encoding_may_be_given():
    data = "(;PB[Dvořák])".encode("cp1250")
    assert sgf.parse(data, encoding="cp1250")[0].black == "Dvořák"
    with pytest.raises(sgf.SgfError, match="byte 9: the text is not utf-8"):
        sgf.parse(data, encoding="utf-8")
    with pytest.raises(sgf.SgfError, match="no known encoding"):
        sgf.parse(data, encoding="klingon")


def test_a_change_to_a_records_board_is_refused_and_not_lost():
    record = one("(;SZ[3]AB[aa];W[bb];AW[cc]TB[ab])")
    for board in (record.stones, record.territory, *record.setups[0][1:]):
        with pytest.raises(ValueError, match="read-only"):
            board[0, 0] = 0
