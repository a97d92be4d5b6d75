"""GNU Go and OpenSpiel agree with jaxgo where their rules apply."""

import subprocess

import jax
import numpy as np
import pytest

import jaxgo
from jaxgo import Rules
from jaxgo.go.setup import handicap_moves
from tests.go.test_against_oracle import random_games


def ask(gnugo, flags, commands):
    script = "\n".join(commands) + "\n"
    run = subprocess.run([gnugo, "--mode", "gtp", *flags], input=script.encode(), stdout=-1)
    replies = run.stdout.decode().strip().split("\n\n")
    assert all(reply.startswith("=") for reply in replies)
    return [set(reply[1:].split()) for reply in replies]


def names(rules, marked):
    return {jaxgo.move_name(rules, move) for move in np.flatnonzero(marked)}


@pytest.mark.parametrize(
    ("rules", "games", "flags"),
    [
        (Rules(3, "situational", scoring="territory"), 60, ["--situational-superko"]),
        pytest.param(Rules(4), 60, ["--positional-superko"], marks=pytest.mark.slow),
        pytest.param(Rules(9, "simple", True), 10, ["--allow-suicide"], marks=pytest.mark.slow),
        pytest.param(Rules(19, "simple"), 2, [], marks=pytest.mark.slow),
    ],
)
def test_gnu_go_has_the_same_boards_and_legal_moves(gnugo, rules, games, flags):
    commands, expected = [], {}
    moves, legal, boards, *_, over = random_games(rules, games, rules.pass_move)
    for game in range(games):
        commands.append(f"boardsize {rules.rows}")
        for turn in np.flatnonzero(~over[game]):
            colour, board = "bw"[turn % 2], boards[game, turn]
            for question, answer in (
                (f"all_legal {colour}", legal[game, turn, :-1]),
                ("list_stones b", board == jaxgo.BLACK),
                ("list_stones w", board == jaxgo.WHITE),
            ):
                expected[len(commands)] = names(rules, answer)
                commands.append(question)
            commands.append(f"play {colour} {jaxgo.move_name(rules, moves[game, turn])}")
    replies = ask(gnugo, flags, commands)
    assert len(expected) > 1000
    assert {place: replies[place] for place in expected} == expected


def test_handicap_stones_stand_where_gnu_go_puts_them(gnugo):
    cases = [(size, n) for size in (9, 13, 19) for n in range(2, 10)] + [(7, 4), (12, 3)]
    commands = [line for size, n in cases for line in (f"boardsize {size}", f"fixed_handicap {n}")]
    for (size, n), reply in zip(cases, ask(gnugo, [], commands)[1::2], strict=True):
        assert {jaxgo.move_name(Rules(size), m) for m in handicap_moves(Rules(size), n)} == reply


@pytest.mark.parametrize("size", [6, pytest.param(13, marks=pytest.mark.slow)])
def test_openspiel_has_the_same_legal_moves_and_winner(size):
    pyspiel = pytest.importorskip("pyspiel")
    rules, compared, counted = Rules(size, "simple"), 0, 0
    moves, legal, _, score, _, over = jax.device_get(random_games(rules, 40, 1))
    for game in range(40):
        settings = {"board_size": size, "komi": 7.5, "max_game_length": rules.max_moves}
        theirs = pyspiel.load_game("go", settings).new_initial_state()
        turn = 0
        # OpenSpiel ends a game at a repeated position.
        while not theirs.is_terminal():
            assert theirs.legal_actions() == np.flatnonzero(legal[game, turn]).tolist()
            theirs.apply_action(moves[game, turn])
            turn, compared = turn + 1, compared + 1
        if over[game, turn] and theirs.returns()[0]:
            assert theirs.returns()[0] == np.sign(score[game, turn, 0])
            counted += 1
    assert compared > 1000 and counted > 20
