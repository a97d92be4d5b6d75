"""The Go solver, against known values and a plain search of the oracle."""

import copy
import json
import random

import pytest

import jaxgo
from jaxgo.cli._main import main
from jaxgo.search import exact
from tests.oracle import Oracle

slow = pytest.mark.slow


def after(game, move):
    game = copy.copy(game)
    game.past, game.moves, game.prisoners = [*game.past], [*game.moves], {1: 0, -1: 0}
    game.play(move)
    return game


def reaches(game, goal):
    """Whether the player to move can get a lead of `goal` or more."""
    if game.is_over or abs(goal - 0.5) > game.board.size:
        return game.score() * game.to_play >= goal
    moves = (move for move in range(game.board.size, -1, -1) if not game.why_illegal(move))
    return any(not reaches(after(game, move), 1 - goal) for move in moves)


def solve_json(capsys, *flags):
    with pytest.raises(SystemExit) as stop:
        main(["solve", "--json", *map(str, flags)])
    assert stop.value.code == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("size", "value"),
    [
        ("2x2", 1),
        *(
            pytest.param(f"1x{length}", value, marks=slow)
            for length, value in enumerate([0, 0, 3, 4, 0, 1], 1)
        ),
        pytest.param("3x3", 9, marks=slow),
    ],
)
def test_known_values(size, value, capsys):
    row = solve_json(capsys, "--size", size)
    assert (row["value"], row["lower"], row["upper"]) == (value,) * 3
    assert row["proved"] and row["has_every_move"] and row["nodes"] > 0
    best = {"1x1": ["pass"], "1x3": ["B1"], "3x3": ["B2"]}
    assert row["best_moves"] == best.get(size, row["best_moves"])
    jaxgo.Game((row["rows"], row["cols"])).play(*row["line"])


@pytest.mark.parametrize(
    "rules",
    [
        jaxgo.Rules(2),
        pytest.param(jaxgo.Rules((1, 5)), marks=slow),
        pytest.param(jaxgo.Rules((1, 4), "situational", suicide=True), marks=slow),
    ],
    ids=["2x2", "1x5", "situational"],
)
def test_games_under_way_agree_with_the_oracle(rules):
    rng = random.Random(0)
    for _ in range(25):
        game, plain = jaxgo.Game(rules=rules, komi=0), Oracle(rules, 0)
        for _ in range(rng.randrange(12)):
            legal = [m for m in range(rules.num_moves) if not plain.why_illegal(m)]
            if moves := [move for move in legal if not after(plain, move).is_over]:
                game.play(move := rng.choice(moves))
                plain.play(move)
        found = exact.solve(game)
        lead = found.value * plain.to_play
        assert found.proved and found.has_every_move
        assert reaches(plain, lead) and not reaches(plain, lead + 1)
        legal = [move for move in range(rules.num_moves) if not plain.why_illegal(move)]
        best = [move for move in legal if not reaches(after(plain, move), 1 - lead)]
        assert sorted(found.best_moves) == best
        for move in found.line:
            assert not plain.why_illegal(move)
            plain.play(move)
        assert not plain.is_over or plain.score() == found.value


@slow
def test_a_file_brings_its_komi_and_history(tmp_path, capsys):
    path = tmp_path / "game.sgf"
    path.write_text("(;SZ[2]KM[0.5];B[aa];W[];B[])")
    row = solve_json(capsys, path)
    assert (row["value"], row["best_moves"], row["file"]) == (3.5, [], str(path))
    row = solve_json(capsys, path, "--move", 2)
    assert (row["value"], row["line"]) == (3.5, ["pass"])
    row = solve_json(capsys, path, "--move", 1, "--komi", 3)
    assert (row["value"], row["best_moves"], row["to_play"]) == (-2, ["B1"], "white")


@pytest.mark.parametrize(
    "name",
    [
        "Japanese",
        "Tibetan",
        "koSIMPLEscoreAREAtaxNONEsui0",
        "koPOSITIONALscoreAREAtaxALLsui0",
        "koPOSITIONALscoreAREAtaxNONEsui0button1",
    ],
)
def test_nothing_is_proved_under_other_rules_than_the_files(name, tmp_path, capsys):
    (path := tmp_path / "game.sgf").write_text(f"(;SZ[2]KM[0]RU[{name}])")
    with pytest.raises(SystemExit, match=f"names the rules '{name}'"):
        main(["solve", str(path)])
    row = solve_json(capsys, path, "--rules", "chinese")
    assert (row["rules"], row["value"], row["proved"]) == ("Chinese", 1, True)


def test_the_files_ko_rule_and_ties_are_followed(tmp_path, capsys):
    path = tmp_path / "game.sgf"
    path.write_text("(;SZ[2]KM[1]RU[koPOSITIONALscoreAREAtaxNONEsui0tiesBLACK])")
    row = solve_json(capsys, path)
    assert (row["value"], row["lower"], row["upper"]) == (0.5, 0.5, 0.5)
    path.write_text("(;SZ[2]KM[1]RU[AGA])")
    assert solve_json(capsys, path, "--depth", 1)["rules"] == "AGA"


def test_an_unfinished_search_says_so(capsys):
    row = solve_json(capsys, "--size", 2, "--depth", 3)
    assert not row["proved"] and row["lower"] <= 1 <= row["upper"] and row["best_moves"]
    with pytest.raises(SystemExit):
        main(["solve", "--size", "2", "--seconds", "0"])
    assert "Not proved" in capsys.readouterr().out


def test_what_cannot_be_solved_is_refused():
    rules = jaxgo.Rules(2)
    state = jaxgo.new_game(rules)
    for game, message in [
        (state.replace(rules=jaxgo.Rules(2, "simple")), "simple ko"),
        (state.replace(rules=jaxgo.Rules(2, scoring="territory")), "by area"),
        (jaxgo.play(state, 0), "earlier positions"),
        (jaxgo.play(state, 99), "FORFEIT"),
        ([], "at least one"),
    ]:
        with pytest.raises(ValueError, match=message):
            exact.solve(game)
