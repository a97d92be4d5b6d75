import io
import random

import numpy as np
import pytest
from sgfmill import sgf as sgfmill

import jaxgo
from jaxgo.engine import handicaps
from jaxgo.gtp import Client, ProgramError, serve
from tests.oracle import Oracle

STANDARD = """protocol_version name version known_command list_commands quit boardsize clear_board
komi fixed_handicap place_free_handicap set_free_handicap play genmove undo time_settings time_left
final_score final_status_list loadsgf reg_genmove showboard"""

# The white stone on the left is dead.
WALLS = """
. X . X O . O . .
X X X X O O O O O
. . . X O . . . .
. . . X O O O O O
. O . X O . . . .
. . . X O O O O O
. . . X O . . . .
X X X X O O O O O
. X . X O . O . .
"""


def test_every_standard_command_is_listed(engine):
    listed = engine("list_commands").split()
    extras = ["printsgf", "kgs-time_settings", "kgs-genmove_cleanup", "lz-analyze", "kata-analyze"]
    assert {*STANDARD.split(), *extras} <= set(listed)
    assert {engine(f"known_command {name}") for name in listed} == {"true"}
    assert engine("known_command dance") == "false"


def test_ids_comments_and_spacing():
    lines = b"# hello\n\n7 protocol_version # two\r\n\t8\tna\x01me\n9 dance\n10 quit\nname\n"
    sink = io.BytesIO()
    serve(io.BytesIO(lines), sink, "random")
    assert sink.getvalue() == b"=7 2\n\n=8 jaxgo\n\n?9 unknown command\n\n=10 \n\n"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("boardsize 26", "unacceptable size"),
        ("boardsize 0", "unacceptable size"),
        ("boardsize nine", "syntax error"),
        ("komi nan", "syntax error"),
        ("play b", "syntax error"),
        ("play green A1", "syntax error"),
        ("play b I1", "syntax error"),
        ("play b F1", "illegal move"),
        ("undo", "cannot undo"),
        ("fixed_handicap 2", "invalid number of stones"),
        ("set_free_handicap A1 A1", "bad vertex list"),
        ("set_free_handicap A1 pass", "bad vertex list"),
        ("loadsgf no-such-file.sgf", "cannot load file"),
        ("printsgf no-such-folder/game.sgf", "cannot save file"),
        ("time_settings -1 0 0", "syntax error"),
        ("kgs-time_settings hourglass 5", "syntax error"),
        ("final_status_list asleep", "syntax error"),
        ("lz-analyze b interval", "syntax error"),
        pytest.param("komi " + "1" * 200_000, "unknown command", id="long line"),
    ],
)
def test_a_failure_names_its_cause_and_changes_nothing(engine, command, cause):
    before = engine("printsgf")
    assert engine.raw(command).startswith(f"? {cause}")
    assert engine("printsgf") == before


def test_no_input_kills_it(engine, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # The others would compile a board or a search for each draw.
    costly = ("quit", "boardsize", "analyze", "rules", "final")
    names = [n for n in engine("list_commands").split() if not any(word in n for word in costly)]
    words = [*("b", "w", "A1", "c3", "pass", "Z99") * 3, "0", "-1", "2", "1e99", "9" * 30, "é", "٣"]
    draw = random.Random(0)
    for number in range(1000):
        line = " ".join([draw.choice(names), *draw.choices(words, k=draw.randrange(4))]).encode()
        noise = bytes(byte for byte in draw.randbytes(8) if byte not in b"\n/")
        answer = engine.raw(b"%d %s" % (number, line + noise * (number % 5 == 0)))
        assert answer.split()[0] in (f"={number}", f"?{number}")
    # An unforeseen error would be reported there.
    assert set(capsys.readouterr().err.splitlines()) <= {"jaxgo: compiling for 5x5..."}


def test_stones_come_in_any_order_and_no_pass_is_invented(engine):
    move = engine("play b C3", "play b B2", "genmove w")
    engine("genmove w")
    record = engine.record()
    assert record.colours.tolist() == [1, 1, -1, -1]
    assert [jaxgo.move_name(record.rules(), m) for m in record.moves[:3]] == ["C3", "B2", move]


def test_plays_and_undos_agree_with_the_oracle(engine):
    rules, draw = jaxgo.Rules.named("chinese", 5, max_moves=1000), random.Random(1)
    past, refusals = [Oracle(rules)], set()
    while len(past) < 60:
        game, move = past[-1].copy(), draw.randrange(25)
        if draw.random() < 0.03 and len(past) > 1:
            engine("undo")
            past.pop()
            continue
        move = move if game.legal_moves()[:-1].any() else 25
        answer = engine.raw(
            f"play {'b' if game.to_play == 1 else 'w'} {jaxgo.move_name(rules, move)}"
        )
        refusals.add(why := game.why_illegal(move))
        assert answer == ("? illegal move" if why else "= ")
        if not why:
            game.play(move)
            past.append(game)
    assert {"occupied", "suicide"} <= refusals


def test_ko_holds_after_an_undo(engine):
    engine(*(f"play {'bw'[n % 2]} {m}" for n, m in enumerate(["B5", "C5", "A4", "B4", "E1", "A5"])))
    assert engine.raw("play b B5") == "? illegal move"
    engine("play b E2", "play w E4", "play b B5", "undo", "undo", "undo")
    assert engine.raw("play b B5") == "? illegal move"


def test_play_goes_on_after_two_passes(engine):
    engine("play b pass", "play w pass", "play b C3")
    assert engine("genmove w") != "pass"


def test_reg_genmove_plays_nothing(engine):
    engine("reg_genmove b")
    assert not len(engine.record().moves)


def test_fixed_handicaps_are_gnugos(gnugo):
    with Client([gnugo, "--mode", "gtp"]) as other:
        for size, count in np.ndindex(20, 11):
            if size < 7:
                continue
            rules = jaxgo.Rules(size)
            other.send(f"boardsize {size}")
            try:
                theirs = set(other.send(f"fixed_handicap {count}").split())
            except ProgramError:
                theirs = set()
            if len(theirs) < 2:
                with pytest.raises(ValueError, match="invalid number"):
                    handicaps.fixed_points(rules, count)
            else:
                ours = {jaxgo.move_name(rules, m) for m in handicaps.fixed_points(rules, count)}
                assert ours == theirs, (size, count)


def test_handicaps(start):
    engine = start(size=9)
    assert set(engine("fixed_handicap 2").split()) == {"C3", "G7"}
    assert engine.raw("place_free_handicap 2") == "? board not empty"
    assert engine.raw("undo") == "? cannot undo"
    # Chinese rules give White a point for each stone.
    assert engine("komi 0.5", "play w pass", "play b pass", "final_score") == "B+78.5"
    assert len(set(engine("clear_board", "place_free_handicap 12").split())) == 12
    engine("clear_board", "set_free_handicap A1 B2 C3")
    record = engine.record()
    assert (record.handicap, record.stones.sum(), record.to_play) == (3, 3, jaxgo.WHITE)


def test_the_count_and_the_saved_game_agree(start, tmp_path):
    engine = start(size=9)
    engine.draw(WALLS)
    engine("komi 0.5", "play b pass", "play w pass", f"printsgf {tmp_path}/a game.sgf")
    saved = sgfmill.Sgf_game.from_bytes((tmp_path / "a game.sgf").read_bytes())
    assert saved.root.get("RE") == engine("final_score") == "W+9.5"
    assert engine("final_status_list dead") == "B5"
    assert len(engine("final_status_list alive").split()) == WALLS.count("X") + WALLS.count("O") - 1
    assert engine("final_status_list seki") == ""
    assert engine("komi -9", "final_score") == "0"


def test_loadsgf(engine, tmp_path):
    path = tmp_path / "game.sgf"
    path.write_text("(;SZ[9]KM[0.5]HA[2]AB[cc][gg];W[ee];W[ed];B[tt];W[aa])")
    engine(f"loadsgf {path} 3")
    record = engine.record()
    assert (record.size, record.komi, record.moves.tolist()) == ((9, 9), 0.5, [40, 31])
    assert engine.raw("play b C7") == "? illegal move"
    engine("undo", "play b E6", f"loadsgf {path}")
    assert engine.record().moves.tolist() == [40, 31, 81, 0]
    path.write_text("no record")
    assert engine.raw(f"loadsgf {path}").startswith("? cannot load file")
    assert len(engine.record().moves) == 4


@pytest.mark.parametrize("option", [{"player": "nobody"}, {"resign": 2}, {"lag": -1}])
def test_a_bad_option_fails_before_any_command(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        serve(io.BytesIO(b"name\n"), io.BytesIO(), **option)
