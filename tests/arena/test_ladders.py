"""Ladders stay as they are, their games measure Go, and a rating finds a player's place."""

import hashlib
import itertools
import json

import jax
import numpy as np
import pytest
from scipy import optimize

import jaxgo
from jaxgo import arena, players
from jaxgo._tensors import shipped
from jaxgo.arena import ladder_games, placing, ratings, rungs
from jaxgo.arena.ladders import LADDERS
from jaxgo.arena.schedule import openings
from jaxgo.cli._main import main
from tests.arena.test_matches import fake
from tests.diagrams import stones

SEVEN = arena.ladder(7)
# Published ratings rest on these. Other terms, weights or moves need a new version of the ladder.
TERMS = {
    "7x7-v1": "986b55004aba",
    "9x9-v1": "1d39208dbce8",
    "13x13-v1": "6e4484153a4e",
    "19x19-v1": "5d7515c21abc",
}
MOVES = {
    "7x7-v1": "3c135fca7212",
    "9x9-v1": "01aadf51f74f",
    "13x13-v1": "101c18064940",
    "19x19-v1": "b0e51033ce5e",
}


def digest(*facts):
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def batch(states):
    return jax.tree.map(lambda *x: np.stack(x), *(states * rungs.BATCH)[: rungs.BATCH])


def terms_of(ladder):
    with open(shipped()[ladder.network], "rb") as file:
        weights = hashlib.file_digest(file, "sha256").hexdigest()
    book = [order[:2].tolist() for order in openings(ladder.rules, 2, 256, 0)]
    return digest(ladder.komi, [tuple(rung) for rung in ladder.rungs], weights, book)


def moves_of(ladder):
    """Each rung's best move on boards of scattered stones, of which no two touch."""
    points = np.indices((ladder.size, ladder.size)).sum(0) % 2
    random = np.random.RandomState(0)
    boards = [points * random.choice([-1, 0, 0, 1], points.shape) for _ in range(rungs.BATCH)]
    states = batch([jaxgo.from_board(ladder.rules, each, komi=ladder.komi) for each in boards])
    network, is_legal = rungs.rungs_of(ladder.network), np.asarray(jaxgo.legal_moves(states))
    found = [network.scores(rung, np.random.default_rng(0), states) for rung in ladder.rungs]
    return digest(np.where(is_legal, found, -np.inf).argmax(-1).tolist())


@pytest.mark.parametrize("ladder", LADDERS, ids=lambda ladder: ladder.name)
def test_a_ladder_goes_from_random_play_to_its_network_in_small_steps(ladder):
    assert ladder.rungs[0].random == 1 and ladder.rungs[-1][1:] == (0, 0)
    assert all(0 < high.elo - low.elo <= 270 for low, high in itertools.pairwise(ladder.rungs))
    assert arena.ladder(ladder.name) == arena.ladder(ladder.size) == ladder
    assert terms_of(ladder) == TERMS[ladder.name]


@pytest.mark.parametrize(
    "size", [7, *(pytest.param(n, marks=pytest.mark.slow) for n in (9, 13, 19))]
)
def test_no_rung_has_changed_its_moves(size):
    assert moves_of(arena.ladder(size)) == MOVES[arena.ladder(size).name]


def position(diagram, komi):
    return jaxgo.from_board(SEVEN.rules, stones(diagram.replace(" ", "")), komi=komi)


WALLS = """
    . X X X O . .
    X X . X O . .
    . X X X O . .
    X X . X O . .
    . X X X O . X
    X X . X O . .
    . X X X O . .
"""


def test_a_game_is_settled_once_no_play_can_change_its_winner():
    # Black has 28 points for good, and so a lead of at least 7 and at most 49.
    komis = [6.5, 7, 9, 49, 49.5]
    found = ladder_games._sure_winners(batch([position(WALLS, komi) for komi in komis]))
    assert found[:5].tolist() == [1, 0, 0, 0, -1]


def test_dead_stones_come_off_after_two_passes():
    state = position(WALLS, 9)
    state = jaxgo.play(jaxgo.play(state, 49), 49)
    assert jaxgo.score(state) > 0  # As it stands, the stone spoils White's territory.
    assert rungs.rungs_of(SEVEN.network).count(batch([state]))[0] == 28 - 21 - 9


class Untidy(players.Player):
    """The top rung, but it fills its own eyes whenever it can, and would never pass."""

    def rank(self, key, states):
        view = players.view.look(states)
        scores = np.array(rungs.rungs_of(SEVEN.network).rank(key, states).scores)
        scores[:, :-1] += 100 * (view.legal[:, :-1] & ~view.sensible)
        scores[:, -1] = -100
        return players.Ranking(scores, np.full(len(scores), np.nan))


def test_a_rating_does_not_measure_tidying_up():
    results = []
    rating = arena.rate(Untidy(), 7, 64, batch=rungs.BATCH, on_result=results.append)
    assert rating.elo > SEVEN.rungs[-1].elo - 300
    assert rating.games == len(results) == sum(games for _, games in rating.against.values()) == 64
    assert sum(result.black == 0 for result in results) == 32


def test_a_performance_is_the_peak_of_the_penalised_likelihood():
    elos, points, games = np.array([0, 200, 500]), np.array([9, 11.5, 1]), np.array([10, 20, 8])

    def height(elo):
        wins = 1 / (1 + 10 ** ((elos - elo) / 400))
        fit = points @ np.log(wins) + (games - points) @ np.log(1 - wins)
        return fit + np.log(games @ (wins * (1 - wins))) / 2

    peak = optimize.minimize_scalar(lambda elo: -height(elo), (0, 500)).x
    value, low, high = ratings.performance(elos, points, games)
    assert value == pytest.approx(peak, abs=0.01) and low < value < high
    assert [height(peak) - height(end) for end in (low, high)] == pytest.approx(
        [1.92] * 2, abs=0.01
    )


def climbed(truth, seed):
    """By games whose results follow Elo's formula, 32 at a time."""
    elos, random, flying = list(range(0, 2001, 200)), np.random.default_rng(seed), []
    climb = placing._Climb(elos, True, seed)
    while True:
        while len(flying) < 31 and (rung := climb.pick()) is not None:
            flying += [rung, rung]
        if not flying:
            return climb.rating("", "")
        for rung in flying.pop(0), flying.pop(0):
            climb.add(rung, float(random.random() < 1 / (1 + 10 ** ((elos[rung] - truth) / 400))))


def test_the_games_go_on_until_the_interval_is_narrow_and_it_holds_the_truth():
    found = {truth: climbed(truth, truth) for truth in range(0, 2001, 200)}
    assert all(0 < r.elo_interval[1] - r.elo_interval[0] <= 160 for r in found.values())
    assert sum(r.elo_interval[0] < truth < r.elo_interval[1] for truth, r in found.items()) >= 9
    assert max(r.games for r in found.values()) < 200


def test_a_player_beyond_an_end_gets_a_bound():
    strong, weak = climbed(3000, 0), climbed(-1000, 0)
    assert strong.elo is strong.elo_interval[1] is None and 2000 < strong.elo_interval[0] < 3000
    assert weak.elo is weak.elo_interval[0] is None and -1000 < weak.elo_interval[1] < 0
    assert placing.described(strong.elo, *strong.elo_interval).startswith("over 2")


def command(*arguments):
    with pytest.raises(SystemExit) as ending:
        main(["rate", *arguments])
    return ending.value.code


def test_the_command_rates_random_play_as_the_lowest_rung_and_a_passer_below(capsys):
    assert not command("random", fake("chatty"), "--size", "7", "--batch", "8", "--json")
    random, passer = map(json.loads, capsys.readouterr().out.splitlines())
    assert (random["player"], random["ladder"]) == ("random", "7x7-v1")
    assert abs(random["elo"] - SEVEN.rungs[0].elo) < 160 and random["games"] < 200
    assert passer["elo"] is None and passer["elo_interval"][1] < SEVEN.rungs[0].elo


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["random", "--size", "8"], "no ladder for 8: choose from 7x7-v1, 9x9-v1"),
        (["random", "--size", "9x9-v7"], "no ladder for 9x9-v7"),
        (["random", "--games", "0"], "games must be from 1"),
        (["random", "--seed", "-1"], "the seed goes from 0"),
        (["random", "radnom"], "no player 'radnom'"),
        ([fake("crash"), "--size", "7", "--batch", "8"], "cannot be rated"),
    ],
)
def test_bad_input_is_one_line(arguments, cause, capsys):
    assert cause in command(*arguments) and not capsys.readouterr().out
