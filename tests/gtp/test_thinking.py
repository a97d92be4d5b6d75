"""The engine's player against the clock, and at the end of a game."""

import itertools
import threading

import numpy as np
import pytest

import jaxgo
from jaxgo import players
from jaxgo.players import spec


@pytest.fixture
def register(monkeypatch):
    def register(rank):
        kind = type("Scripted", (players.Player,), {"rank": lambda self, key, states: rank(states)})
        monkeypatch.setitem(spec.kinds(), "scripted", lambda rules: kind())
        return "scripted"

    return register


def ranking(states, passing, win_rate):
    scores = np.zeros((1, states.rules.num_moves))
    scores[0, -1] = passing
    return players.Ranking(scores, np.array([win_rate]))


def test_a_whole_game_is_played_while_the_player_still_compiles(start, register):
    compiled = threading.Event()

    def rank(states):
        assert compiled.wait(600)
        return ranking(states, 0, 0.5)

    engine = start(register(rank))
    try:
        engine("time_settings 1 0 0")
        moves = [engine(f"genmove {'bw'[number % 2]}") for number in range(60)]
    finally:
        compiled.set()
    assert moves[0] == "C3"
    assert ("pass", "pass") in itertools.pairwise(moves)


def test_it_resigns_a_hopeless_game_but_not_a_cleanup(start, register):
    engine = start(register(lambda states: ranking(states, -1, 0.0)))
    engine.draw("\n".join([". . . O ."] * 5))
    assert [engine("genmove b") == "resign" for _ in range(3)] == [False, False, True]
    assert engine.record().result == "W+R"
    assert engine("kgs-genmove_cleanup b") != "resign"


@pytest.mark.parametrize(("colour", "stones"), [("b", 7), ("w", 13)])
def test_white_plays_on_for_longer_against_a_handicap(start, register, colour, stones):
    engine = start(register(lambda states: ranking(states, -1, 0.0)))
    engine("set_free_handicap B2 C2 D2 B3")
    moves = itertools.takewhile("resign".__ne__, (engine(f"genmove {colour}") for _ in range(20)))
    assert 4 + len(list(moves)) == stones


# Black leads by 9 less komi once the white stone on the right is off, and trails as it stands.
DEAD_STONE = """
. O . O X . X . .
O O O O X X X X X
. . . O X . . . .
O O O O X . . . .
. . . O X . . O .
O O O O X . . . .
. . . O X . . . .
O O O O X X X X X
. O . O X . X . .
"""


def until_it_passes(engine, command):
    moves = []
    while (move := engine(command)) != "pass":
        moves.append(move)
        engine("play w pass")
    return set(moves)


@pytest.mark.parametrize(
    ("komi", "command", "captures"),
    [
        (7.5, "genmove b", True),  # Counted as it stands, a pass would lose.
        (-20.5, "genmove b", False),
        (-20.5, "kgs-genmove_cleanup b", True),
    ],
)
def test_dead_stones_are_captured_when_needed_or_asked(start, register, komi, command, captures):
    engine = start(register(lambda states: ranking(states, 1, 0.9)), size=9, komi=komi)
    engine.draw(DEAD_STONE)
    engine("play w pass")
    assert until_it_passes(engine, command) == ({"H6", "H4", "G5", "J5"} if captures else set())


def test_a_winner_answers_a_pass_with_a_pass(start, register):
    engine = start(register(lambda states: ranking(states, -1, 0.9)), size=9)
    engine.draw(DEAD_STONE.replace("X . . O .", "X . . . ."))
    assert engine("play w pass", "genmove b") == "pass"
    # The loser is free to play on.
    assert engine("genmove w") != "pass"


@pytest.mark.parametrize("scores", [(1, -1), (1, 2), (-1, 2)])  # of the dame and the pass
@pytest.mark.parametrize(("rules", "answer"), [("chinese", "E5"), ("japanese", "pass")])
def test_a_winner_takes_the_last_dame_where_it_is_a_point(start, register, scores, rules, answer):
    def rank(states):
        found = ranking(states, scores[1], 0.9)
        found.scores[0, 40] = scores[0]
        return found

    engine = start(register(rank), rules=jaxgo.Rules.named(rules, 9))
    engine.draw(DEAD_STONE.replace("O X . . O .", "O . X . . .").replace("X . . . .", "X X . . ."))
    assert engine("play w pass", "genmove b") == answer


# Black's stone at G8 or H8 would leave no time to connect at both E9 and B9.
CONNECT_AND_DIE = """
X . X X . X X X O
X X O X X O . . O
. X O O O O O O O
X X X X X O . . .
. . . . X O . O .
. X . . X O . . .
. . . X X O O O O
. X . X X O . . .
. . . . X O . O .
"""


def test_a_dame_that_loses_stones_does_not_overrule_a_pass(start, register):
    engine = start(register(lambda states: ranking(states, 1, 0.9)), size=9, komi=5.5)
    engine.draw(CONNECT_AND_DIE)
    assert engine("play w pass", "genmove b") == "pass"


def test_a_loser_with_no_hope_ends_the_game(start, register):
    engine = start(register(lambda states: ranking(states, -1, 0.01)), size=9, resign=0)
    engine.draw(DEAD_STONE)
    assert engine("genmove w") != "pass"
    assert engine("undo", "play b pass", "genmove w") == "pass"


def test_it_never_fills_its_own_eyes(start, register):
    engine = start(register(lambda states: ranking(states, -1, 0.5)))
    engine.draw("\n".join([". X X X ."] + ["X X X X X"] * 4))
    assert engine("kgs-genmove_cleanup b") == "pass"


@pytest.mark.slow
def test_a_clock_stops_an_endless_search(start):
    engine = start("uct")
    engine("genmove b", "time_settings 0 1 1")
    assert jaxgo.parse_move(jaxgo.Rules(5), engine("genmove w")) < 25


def test_on_a_clock_the_policy_plays_while_the_search_still_compiles(start):
    compiled = threading.Event()

    class Slow(players.Player):
        rank, network = None, object

        def think(self, key, state, *, endless=False):
            yield players.Thought(-np.arange(26.0), 0.5)
            assert compiled.wait(600)
            yield players.Thought(np.arange(26.0) % 25, 0.5)

    engine = start(Slow())
    try:
        engine("play b C3", "time_settings 80 0 0")
        assert [engine(f"genmove {colour}") for colour in "wb"] == ["A5", "B5"]
    finally:
        compiled.set()
    assert engine("time_settings 0 1 0", "genmove w") == "E1"
