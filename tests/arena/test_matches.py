import contextlib
import json
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from sgfmill import sgf as sgfmill
from sgfmill import sgf_moves

import jaxgo
from jaxgo import arena, players
from jaxgo.arena.pairing import settle
from jaxgo.arena.schedule import openings
from jaxgo.cli._main import main
from jaxgo.players import spec
from tests.oracle import Oracle

RULES = jaxgo.Rules.named("chinese", 5)


def fake(fault):
    program = Path(__file__).with_name("fake_program.py")
    return "gtp:" + shlex.join([sys.executable, "-S", str(program), fault])


def match(specs, games=2, **options):
    results = []
    table = arena.match(specs, RULES, games, batch=2, jobs=2, on_result=results.append, **options)
    return table, results


def replayed(path, rules=RULES):
    """A saved game, read by sgfmill and checked by the oracle."""
    saved = sgfmill.Sgf_game.from_bytes(path.read_bytes())
    game, moves = Oracle(rules), []
    for colour, point in sgf_moves.get_setup_and_moves(saved)[1]:
        move = (rules.rows - 1 - point[0]) * rules.cols + point[1] if point else rules.pass_move
        assert colour == "bw"[len(moves) % 2]
        assert not game.why_illegal(move)
        game.play(move)
        moves.append(move)
    return saved.root, moves, game


def test_a_round_robin_alternates_colours_and_saves_every_game(tmp_path):
    table, results = match(["random", "random", fake("chatty")], 4, out=tmp_path)
    assert [row.games for row in table] == [8, 8, 8]
    assert (table[2].wins, table[2].forfeits, table[2].elo) == (0, {}, 0)
    assert 0 < table[0].elo < table[0].elo_interval[1] < 2000
    roots, moves, games = zip(*map(replayed, sorted(tmp_path.glob("1v2-*.sgf"))), strict=True)
    assert [root.get("PB") for root in roots] == ["random", "random#2"] * 2
    assert moves[0][:2] == moves[1][:2] != moves[2][:2] == moves[3][:2]
    assert len({tuple(line) for line in moves}) == 4
    assert [root.get("RE")[0] for root in roots] == ["WB"[bool(g.score() > 0)] for g in games]
    assert len(results) == len(list(tmp_path.glob("*.sgf"))) == 12


@pytest.mark.slow
def test_each_game_of_a_shrinking_batch_gets_its_own_move(tmp_path, monkeypatch):
    sizes = set()

    class Echo(players.Player):
        uses_endgame = True  # so that its games end at different times

        def rank(self, key, states):
            sizes.add(len(states.end))
            scores = -((np.arange(26)[None] - np.asarray(states.last_move)[:, None]) % 25)
            scores[:, 25] = -99
            return players.Ranking(scores, np.full(len(scores), np.nan))

    monkeypatch.setitem(spec.kinds(), "echo", lambda rules: Echo())
    arena.match(["echo"] * 2, RULES, 16, out=tmp_path)
    assert sizes == {16, 4}
    for path in tmp_path.glob("*.sgf"):
        moves = replayed(path)[1]
        assert moves[2] in ((moves[1] + 1) % 25, (moves[1] + 2) % 25)


def test_a_match_resumes(tmp_path):
    def interrupt(result):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        arena.match(["random"] * 2, RULES, 4, batch=2, out=tmp_path, on_result=interrupt)
    (first,) = tmp_path.glob("*.sgf")
    written = first.stat().st_mtime_ns
    table, results = match(["random"] * 2, 4, out=tmp_path)
    assert sorted(result.number for result in results) == [0, 1, 2, 3]
    assert first.stat().st_mtime_ns == written
    assert match(["random"] * 2, 4, out=tmp_path)[0] == table
    with pytest.raises(ValueError, match="other komi"):
        match(["random"] * 2, 4, out=tmp_path, komi=0.5)


SAMPLES = Path(__file__).parents[1] / "samples"
SAMPLE = (SAMPLES / "match-format-1" / "match.json").read_text()  # as commit 0472eaf wrote it


@pytest.mark.parametrize("games", [2, pytest.param(4, marks=pytest.mark.slow)])
def test_a_released_match_opens_and_goes_on(tmp_path, monkeypatch, games):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLES / "weights-format-1.safetensors", "mine.safetensors")
    shutil.copytree(SAMPLES / "match-format-1", "match")
    specs, results = ["mine.safetensors:simulations=0", "random"], []
    rules = jaxgo.Rules.named("japanese", 5)
    arena.match(specs, rules, games, komi=0.5, out="match", on_result=results.append)
    stored = [json.loads(json.dumps(vars(result))) for result in results[:2]]
    assert stored == json.loads(SAMPLE)["results"]
    records = jaxgo.sgf.read("match")
    assert len(records) == games and records[:2] == jaxgo.sgf.read(SAMPLES / "match-format-1")


def test_a_released_match_of_best_opens_under_the_name_of_the_player_that_it_was(tmp_path):
    saved, rules, results = json.loads(SAMPLE), jaxgo.Rules.named("japanese", 5), []
    saved["terms"] |= {"players": ["best", "random"], "fingerprints": ["", ""]}
    (file := tmp_path / "match.json").write_text(json.dumps(saved))
    with pytest.raises(ValueError, match="other weights or settings"):
        arena.match(["best", "random"], rules, 2, komi=0.5, out=tmp_path)
    file.write_text(file.read_text().replace("best", "rave"))
    arena.match(["rave", "random"], rules, 2, komi=0.5, out=tmp_path, on_result=results.append)
    assert [result.result for result in results] == ["W+24.5", "W+26.5"]


@pytest.mark.parametrize(
    "text", [SAMPLE[:-9], "[]", SAMPLE.replace('t": 1', 't": 2'), SAMPLE.replace(": -1", ": 5")]
)
def test_a_damaged_match_is_refused_and_left_alone(tmp_path, text):
    (tmp_path / "match.json").write_text(text)
    with pytest.raises(ValueError, match="cannot resume"):
        match(["random"] * 2, out=tmp_path)
    assert (tmp_path / "match.json").read_text() == text


def test_two_matches_cannot_share_a_folder(tmp_path):
    def intrude(result):
        with pytest.raises(ValueError, match="another match"):
            match(["random"] * 2, out=tmp_path)

    arena.match(["random"] * 2, RULES, 2, out=tmp_path, on_result=intrude)


@pytest.mark.parametrize(
    "fault", ["crash", "timeout", "protocol", "illegal", "nonsense", "refusal"]
)
def test_a_fault_is_counted_and_shown(tmp_path, fault):
    timeout = 1 if fault == "timeout" else 120
    (ours, theirs), results = match(["random", fake(fault)], out=tmp_path, timeout=timeout)
    kind = "illegal" if fault == "nonsense" else fault
    assert (ours.wins, ours.wins_by_forfeit, theirs.forfeits) == (2, 2, {kind: 2})
    assert ("out of cheese" in results[0].detail) == (fault == "crash")
    record = jaxgo.sgf.read(tmp_path / "1v2-0001.sgf")[0]
    assert record.result == ("B+T" if fault == "timeout" else "B+F")


def test_a_resignation_is_no_fault():
    (ours, theirs), results = match(["random", fake("resign")])
    assert (ours.wins, ours.wins_by_forfeit, theirs.forfeits) == (2, 0, {})
    assert {result.result for result in results} == {"B+R", "W+R"}


def test_a_program_that_cannot_play_the_board_loses_nothing():
    with pytest.raises(ValueError, match="unacceptable size"):
        match(["random", fake("small")])


def test_openings_differ_and_a_longer_match_keeps_them():
    many = openings(jaxgo.Rules(9), 2, 200, seed=0)
    assert len({tuple(order[:2]) for order in many}) == 200
    assert np.array_equal(openings(jaxgo.Rules(9), 2, 5, seed=0), many[:5])


def test_a_dispute_that_decides_the_game_is_played_out(monkeypatch):
    stones = np.zeros((5, 5), np.int8)
    stones[:, 2], stones[:, 3], stones[2, 0] = 1, -1, -1
    nothing, intruder = stones > 1, np.arange(25).reshape(5, 5) == 10
    count = jaxgo.territory.count
    monkeypatch.setattr(
        jaxgo.territory, "count", lambda state, dead=intruder: count(state, dead=dead)
    )
    state = jaxgo.from_board(RULES, stones, komi=0.5)
    assert settle(state, [], True) == 5 - 11 - 0.5
    assert settle(state, [intruder, intruder], True) == 4.5
    assert settle(state, [intruder, nothing], True) is None
    assert settle(state, [intruder, nothing], False) == 4.5
    # A claim that the opponent's living wall is dead wins nothing.
    assert settle(state, [None, stones == 1], False) == 4.5
    assert settle(state.replace(komi=np.float32(7.5)), [intruder, nothing], True) == -2.5


def test_the_command(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("JAXGO_TRACEBACK", raising=False)
    monkeypatch.setattr("jaxgo.cli._main.keeping_compilations", contextlib.nullcontext)
    flags = ["match", "random", fake("crash"), "--size=5", "--games=2", f"--out={tmp_path}"]
    with pytest.raises(SystemExit, match=r"^(None)?$"):
        main([*flags, "--json"])
    out, err = capsys.readouterr()
    first, second = map(json.loads, out.splitlines())
    assert (first["wins"], second["wins"], second["elo"]) == (2, 0, 0)
    assert first["elo"] == pytest.approx(400 * np.log10(2.5 / 0.5), abs=0.01)
    assert "forfeits game" in err
    with pytest.raises(SystemExit):
        main(flags)
    assert "won 2 by forfeit" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="two players"):
        main(flags[:2])


@pytest.mark.slow
def test_whole_games_against_gnugo(gnugo, tmp_path):
    rules = jaxgo.Rules.named("chinese", 9)
    ours, theirs = arena.match(["random", "gnugo:level=1"], rules, 2, out=tmp_path)
    assert (theirs.wins, theirs.wins_by_forfeit, ours.forfeits) == (2, 0, {})
    for path in tmp_path.glob("*.sgf"):
        root, moves, game = replayed(path, rules)
        assert moves[-2:] == [81, 81]
        assert root.get("RE")[0] == "WB"[bool(game.score() > 0)]
