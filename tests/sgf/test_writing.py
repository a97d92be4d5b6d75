"""What is written reads back equal, here and in sgfmill. No damage crashes the reader."""

import random

import numpy as np
import pytest
from sgfmill import sgf as mill
from sgfmill import sgf_moves

from jaxgo import BLACK, WHITE, Rules, sgf

AWKWARD = ["]", "[", "\\", ";", "(", ")", ":", "\n", " ", "B[aa]", "é", "碁", "a", "<b>", "\\]"]


def random_tree(rng, depth=0):
    def node():
        text = "".join(rng.choices(AWKWARD, k=rng.randrange(6)))
        move = {rng.choice("BW"): rng.choice(["", "aa", "ci", "ee"])}
        return rng.choice(
            [move, move | {"C": text}, {"XYZ": [text, "aa"]}, {"AB": ["aa", "bb"]}, {}]
        )

    variations = [random_tree(rng, depth + 1) for _ in range(rng.randrange(4) if depth < 3 else 0)]
    root = (
        [{"SZ": "9", "CA": "UTF-8", "RU": "AGA", "HA": "0", "AP": "jaxgo:2"}] if depth == 0 else []
    )
    return sgf.Tree(root + [node() for _ in range(rng.randint(1, 4))], variations)


def nodes_of(tree):
    return [*tree.nodes, *(node for part in tree.variations for node in nodes_of(part))]


def mill_nodes(node):
    return [node, *(inner for child in node for inner in mill_nodes(child))]


def test_random_trees_read_back_equal():
    rng = random.Random(0)
    for _ in range(200):
        tree = random_tree(rng)
        data = sgf.to_text(sgf.from_tree(tree)).encode()
        [record] = sgf.parse(data)
        assert (record.tree, record.warnings) == (tree, ())
        theirs = mill_nodes(mill.Sgf_game.from_bytes(data).get_root())
        for ours, node in zip(nodes_of(tree), theirs, strict=True):
            assert set(ours) == set(node.properties())
            assert "C" not in ours or ours["C"] == (node.get("C"),)


def test_a_damaged_file_is_refused_or_reads_back_equal():
    rng = random.Random(1)
    pieces = [*(text.encode() for text in AWKWARD), b"\x83", b"\xff", b"\0", b"HA[2]", b"KM[375]"]
    refused = 0
    for _ in range(1500):
        data = bytearray(
            sgf.to_text(sgf.from_tree(random_tree(rng, 0 if rng.random() < 0.2 else 2))).encode()
        )
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(data) + 1)
            data[place : place + rng.randrange(3)] = rng.choice([b"", *pieces])
        try:
            records = sgf.parse(bytes(data))
        except sgf.SgfError:
            refused += 1
        else:
            assert sgf.parse(sgf.to_text(records).encode()) == records, data
    assert 150 < refused < 1350


def test_the_written_form():
    stones = np.zeros((3, 5), int)
    stones[0, 4] = BLACK
    record = sgf.from_moves(
        Rules.named("japanese", (3, 5)),
        [(WHITE, "A1"), (BLACK, 15)],
        komi=0.5,
        stones=stones,
        black="A]n\\n",
        result=-2.5,
        comments={1: "(;hi)"},
    )
    assert sgf.to_text(record).replace("\n", "") == (
        "(;GM[1]FF[4]CA[UTF-8]AP[jaxgo:2]SZ[5:3]RU[Japanese]KM[0.5]PB[A\\]n\\\\n]RE[W+2.5]AB[ea]"
        ";W[ac]C[(;hi)];B[])"
    )


def test_sgfmill_reads_a_saved_game(tmp_path):
    record = sgf.from_moves(Rules(9), [(BLACK, "C2"), (WHITE, "pass")], komi=7, white="柯洁")
    sgf.write(tmp_path / "game.sgf", record)
    game = mill.Sgf_game.from_bytes((tmp_path / "game.sgf").read_bytes())
    assert (game.get_komi(), game.get_player_name("w")) == (7, "柯洁")
    assert sgf_moves.get_setup_and_moves(game)[1] == [("b", (1, 2)), ("w", None)]


@pytest.mark.parametrize("ko", ["simple", "positional", "situational"])
@pytest.mark.parametrize("scoring", ["area", "territory"])
@pytest.mark.parametrize("suicide", [False, True])
def test_any_rules_and_komi_survive(ko, scoring, suicide):
    for compensation, komi in [("none", 375), ("n", 3.75), ("n-1", -0.5)]:
        rules = Rules(9, ko, suicide, scoring, compensation=compensation)
        [record] = sgf.parse(sgf.to_text(sgf.from_moves(rules, komi=komi, handicap=2)))
        assert (record.rules(), record.komi) == (rules, komi)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"moves": [(BLACK, 82)]}, "off the 9x9 board"),
        ({"moves": [(0, 1)]}, "a colour is"),
        ({"komi": float("nan")}, "finite"),
        ({"stones": np.zeros((3, 3))}, r"\(9, 9\) arrays"),
        ({"comments": {1: "hi"}}, "there are 0 moves"),
        ({"properties": {"a]": "x"}}, "capital letters"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        sgf.from_moves(Rules(9), **arguments)


def test_records_that_split_a_value_differently_differ():
    assert sgf.parse(r"(;AP[Foo\:bar:1.0])") != sgf.parse(r"(;AP[Foo:bar\:1.0])")
