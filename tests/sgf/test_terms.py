"""A record says what its file shows: the handicap, the turn, the komi and the rules."""

import pickle

import numpy as np
import pytest

import jaxgo
from jaxgo import BLACK, WHITE, Rules, sgf
from jaxgo.go.rules import NAMED

FOX = "AP[GNU Go:3.8]AP[foxwq]KM[0]"
# Black has 15 points by area, and White 10. Black has played two stones more.
MARKED = "SZ[5]HA[2]AB[aa][ac]" + "".join(f";W[d{row}];B[c{row}]" for row in "abcde")
MARKS = "TB[ab][ad:ae][ba:be]TW[ea:ee]"


def one(text):
    [record] = sgf.parse(f"(;{text})")
    return record


@pytest.mark.parametrize(
    ("text", "handicap", "to_play"),
    [
        ("HA[0];B[dd];B[pp];B[dp];W[pd]", 3, BLACK),
        ("HA[3];B[dd];B[pp];B[dp];W[pd]", 3, BLACK),
        ("HA[2];B[dd];B[pp];B[dp];W[pd]", 3, BLACK),
        ("HA[3];B[dd];B[pp]", 3, BLACK),
        ("HA[2];B[dd];W[pp];B[dp]", 0, WHITE),
        ("AB[dd][pp];W[pd]", 2, BLACK),
        ("AB[dd][pp];B[pd]", 0, WHITE),
        ("AB[dd][pp];B[pd];W[dp]", 3, BLACK),
        ("HA[2]AB[dd][pp];B[pd];W[];B[jj];W[dp]", 2, BLACK),
        ("HA[2];B[dd];B[pp];W[];B[pd];W[dp]", 2, BLACK),
        ("HA[0];B[dd];W[];B[pd];W[dp]", 0, BLACK),
        ("HA[1]AB[jj];B[pd];W[dp]", 1, BLACK),
        ("AB[dd][pp]PL[B]", 0, BLACK),
        ("AB[aa:ae];W[pd]", 0, BLACK),
        ("AB[dd][pp]AW[pd];W[dp]", 0, BLACK),
        (";B[dd];B[pp];W[dp];W[pd]", 0, BLACK),
        ("HA[1]AB[pd]", 1, WHITE),
        ("HA[1]", 1, BLACK),
        ("PL[W]", 0, WHITE),
    ],
)
def test_the_handicap_and_the_turn(text, handicap, to_play):
    record = one(text)
    assert (record.handicap, record.to_play) == (handicap, to_play)
    again = sgf.parse(sgf.to_text(record))[0]
    assert (again.handicap, again.to_play) == (handicap, to_play)


@pytest.mark.parametrize(
    ("text", "komi", "is_assumed"),
    [
        (f"{FOX}HA[0]RU[Japanese]RE[W+0.5];B[dd];W[pp]", 6.5, True),
        (f"{FOX}HA[0]RU[Chinese]RE[W+R];B[dd];W[pp]", 7.5, True),
        (f"{FOX}HA[1]RE[W+R];B[dd];W[pp]", 0, False),
        (f"{FOX}RE[W+R];B[dd];B[dp];W[pp]", 0, False),
        (f"{FOX}RE[B+3];B[dd];W[pp]", 0, False),
        ("KM[0]RE[B+R]", 0, False),
        ("KM[0]RE[B+2.5]", 6.5, True),
        ("KM[0]RE[B+2.5]SZ[9]", None, False),
        ("KM[0]RE[B+0.5]RU[GOE]", 0, False),
        ("RE[B+2.5]DT[1990-01-02]", 5.5, True),
        ("RE[B+2.5]DT[1965]", None, False),
        ("RE[B+R]DT[1846-07-21]", 0, True),
        ("RE[B+R]DT[2020]", None, False),
        ("RE[B+4]HA[2]AB[dd][pp]", 0, True),
        (f"RU[Chinese]RE[W+4.5]{MARKED}{MARKS}", 7.5, True),
    ],
)
def test_komi(text, komi, is_assumed):
    record = one(text)
    assert record.komi == komi == sgf.parse(sgf.to_text(record))[0].komi
    assert any(f"assumed {komi}," in note for note in record.warnings) == is_assumed


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("", "japanese"),
        ("KM[6.5]RU[Pair Go]", "japanese"),
        ("KM[7.5]", "chinese"),
        ("KM[8]", "ing"),
        ("KM[325]", "chinese"),
        ("KM[5.5]RE[黑胜1又3/4子]", "chinese"),
        ("KM[6.5]PC[9x9 Computer Go Server]", "chinese"),
        ("KM[5.5]PC[Beijing]", "chinese"),
        ("SZ[5]", "tromp-taylor"),
        (f"KM[0.5]RE[B+2.5]{MARKED};W[];B[ae]TB[ab][ad][ba:be]TW[ea:ee]", "chinese"),
        (f"KM[0.5]RE[B+1.5]{MARKED};W[];B[ae]TB[ab][ad][ba:be]TW[ea:ee]", "japanese"),
        (f"KM[0.5]RE[B+3.5]{MARKED}{MARKS}", "aga"),
    ],
)
def test_rules_that_are_not_named(text, name):
    record = one(text)
    assert record.rules() == Rules.named(name, record.size, ko="simple", suicide=False)
    assert not record.names_rules and "assumed" in record.warnings[-1]
    assert sgf.parse(sgf.to_text(record))[0].rules(ko="simple") == record.rules()


def test_a_result_in_stones():
    assert one("KM[375]RE[W+0.75]").margin == -1.5


@pytest.mark.parametrize(
    "rules", [*(Rules.named(name, 9) for name in NAMED), Rules(9, scoring="territory", tax="none")]
)
@pytest.mark.parametrize("handicap", [0, 2])
@pytest.mark.parametrize("as_moves", [False, True])
def test_what_is_written_means_the_same(rules, handicap, as_moves):
    stones = np.zeros((9, 9), np.int8)
    stones[2, 2] = stones[6, 6] = not as_moves
    moves = [(BLACK, 20), (BLACK, 60)] * as_moves + [(WHITE, 40)]
    written = sgf.from_moves(rules, moves, stones=stones, handicap=handicap, result="B+0.5")
    [record] = sgf.parse(sgf.to_text(written))
    assert (record.handicap, record.komi, record.warnings) == (handicap, None, ())
    assert record.names_rules
    assert record.rules(**({} if handicap else {"compensation": rules.compensation})) == rules


def test_the_first_release_meant_a_seki_tax():
    rules = "RU[koPOSITIONALscoreTERRITORYtaxNONEsui0]"
    assert one(f"AP[jaxgo:1]{rules}").rules().tax == "seki"
    assert one(rules).rules().tax == "none"


@pytest.mark.parametrize(
    "text", [r"AP[My\:App:1.0]", r"AP[My\:App]", r"AP[a\\:b\:c]", r"LB[aa:b\:c]", r"XY[a\:b:c]"]
)
def test_composed_values_survive(text):
    assert text in sgf.to_text(pickle.loads(pickle.dumps(sgf.from_tree(one(text).tree))))


def test_arrays_tell_what_is_plain_and_what_is_known():
    button = "RU[koSIMPLEscoreAREAtaxNONEsui0button1]"
    texts = [";B[bb];W[];B[];W[cc]", "KM[0]RE[0];B[bb];W[];B[]", f"{button};B[];W[];B[]"]
    arrays = sgf.to_arrays(one(f"SZ[4]{text}") for text in texts)
    assert arrays.plain.tolist() == [False, True, True]
    assert arrays.has_result.tolist() == arrays.has_komi.tolist() == [False, True, False]


def test_a_batch_of_records_that_name_no_rules_takes_the_commonest():
    games = [one(f"SZ[5]KM[{komi}];B[aa]") for komi in (7.5, 6.5, 6.5)]
    with pytest.warns(UserWarning, match="1 of these records"):
        states = sgf.replay(games, batch_size=1).states
    assert states.rules == games[1].rules() and jaxgo.board(states)[:, 0, 0].all()
