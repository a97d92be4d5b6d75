"""The engine's search, win rate and passing follow the rules and the komi."""

import pytest

from tests.gtp.test_analysis import reports
from tests.gtp.test_controllers import WALLS
from tests.gtp.test_thinking import DEAD_STONE, ranking, register  # noqa: F401

CLOSE = "\n".join([". . . . X O . . ."] * 6 + [". . . X X O . . ."] + [". . . X O O . . ."] * 2)
SEARCHES = [
    pytest.param("best", marks=pytest.mark.slow),
    pytest.param("rave:simulations=2000", marks=[pytest.mark.slow, pytest.mark.long]),
]


def japanese(start, player, komi):
    engine = start(player, size=9, komi=komi, resign=0)
    engine("kgs-rules japanese")
    return engine


@pytest.mark.parametrize("player", SEARCHES)
@pytest.mark.parametrize("diagram", [CLOSE, DEAD_STONE], ids=["clean", "dead stone"])
def test_a_half_point_win_by_territory_is_kept(start, player, diagram):
    engine = japanese(start, player, 0)
    engine.draw(diagram)
    lead = float(engine("final_score").replace("B+", "").replace("W+", "-"))
    engine(f"komi {lead - 0.5}")
    assert [engine("genmove b"), engine("play w pass", "genmove b")] == ["pass", "pass"]
    assert engine("final_score") == "B+0.5"


def test_any_player_is_kept_from_filling_its_territory(start, register):  # noqa: F811
    engine = japanese(start, register(lambda states: ranking(states, -1, 0.9)), 0.5)
    engine.draw(CLOSE.replace("X X O", "X . O"))
    assert engine("genmove b") == "E3"
    assert engine("genmove b") == "pass"


@pytest.mark.parametrize(("komi", "passes"), [(-20, False), (None, True)])
def test_a_policy_answers_an_invasion_if_it_can_spare_a_point(start, register, komi, passes):  # noqa: F811
    engine = japanese(start, register(lambda states: ranking(states, 1, 0.9)), 0)
    engine.draw(CLOSE)
    lead = float(engine("play w A5", "final_score").replace("B+", "").replace("W+", "-"))
    assert (engine(f"komi {komi or lead - 0.5}", "genmove b") == "pass") == passes


def test_white_plays_against_a_large_handicap(start, register):  # noqa: F811
    engine = japanese(start, register(lambda states: ranking(states, 1, 0.01)), 0.5)
    assert engine("fixed_handicap 9", "genmove w") != "pass"


@pytest.mark.parametrize("player", SEARCHES)
@pytest.mark.parametrize(("komi", "winner"), [(6.5, "W"), (0.5, "B")])
def test_the_win_rate_counts_the_handicap_as_the_rules_do(start, player, komi, winner):
    engine = japanese(start, player, komi)
    engine("set_free_handicap C3 C7 B5 B2", *WALLS)
    assert engine("final_score")[0] == winner
    best = reports(engine("kata-genmove_analyze w 10000").splitlines()[-2])[0]
    assert float(best["winrate"]) > 0.7 if winner == "W" else float(best["winrate"]) < 0.3
    assert (float(best["scoreLead"]) > 0) == (winner == "W")


@pytest.mark.parametrize("player", SEARCHES)
@pytest.mark.parametrize("komi", [40, -40])
def test_a_settled_game_is_played_for_points(start, player, komi):
    engine = start(player, size=9, komi=komi)
    moves = [engine(f"genmove {colour}") for colour in "bwbw"]
    assert all(move[0] in "BCDEFGH" and move[1] in "2345678" for move in moves), moves
