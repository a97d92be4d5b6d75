"""Training on boards of several sizes in shared batches."""

import jax
import numpy as np
import pytest

import jaxgo
from jaxgo import Rules, arena, nets, sgf, training
from jaxgo.arena.duels import random_policy
from jaxgo.cli._main import main
from jaxgo.training import methods, strength
from jaxgo.training.data import collecting, dataset
from tests.oracle import Oracle
from tests.training.runs import TINY


def write_games(path, sizes):
    """Also returns every position, as its board's bytes and the move that followed."""
    random, records, seen = np.random.default_rng(0), [], set()
    for size in sizes:
        oracle = Oracle(rules := Rules(size, "simple"))
        for _ in range(6):
            move = random.choice(np.flatnonzero(oracle.legal_moves()[:-1]))
            seen.add((rules.size, oracle.board.astype(np.int8).tobytes(), divmod(move, rules.cols)))
            oracle.play(int(move))
        turns = [((-1) ** number, move) for number, move in enumerate(oracle.moves)]
        records.append(sgf.from_moves(rules, turns, komi=0.5, result=1.0))
    sgf.write(path, records)
    return seen


@pytest.mark.usefixtures("unoptimised")
def test_a_mixed_data_set(tmp_path):
    games, stored = tmp_path / "games.sgf", tmp_path / "games.safetensors"
    seen = write_games(games, [4, (3, 5), 5, 6] * 20)
    flags = ["--mixed", "--size", "5", "--validation", "0.2", "--out", str(stored)]
    with pytest.raises(SystemExit, match="0"):
        main(["dataset", str(games), *flags])
    batch = next(training.minibatches(stored, 64))
    sizes, boards = np.asarray(jaxgo.board_size(batch.states)), jaxgo.board(batch.states)
    assert set(map(tuple, sizes.tolist())) == {(4, 4), (3, 5), (5, 5)}
    for (rows, cols), board, policy in zip(sizes, np.asarray(boards), batch.policy, strict=True):
        assert (
            (rows, cols),
            board[:rows, :cols].tobytes(),
            divmod(int(policy.argmax()), 5),
        ) in seen

    # A game has one key in either kind of set, so that no network is tested on what it learned.
    sets = dataset.load(stored), collecting.collect(sgf.read(games), (3, 5), lambda *_: None)
    mixed, alone = (set(collecting.openings(each, each.part("all"))) for each in sets)
    assert len(alone) == 20 and alone < mixed

    def source(*changes):
        (recipe := tmp_path / "r.toml").write_text('method = "supervised"')
        found = methods.trainer_for(str(recipe), [f"records.files={stored}", *changes]).source
        found.load()
        return found

    drawn = source("game.sizes=[4,5]", "game.shares=[1,3]").chunk(0).games.sizes
    assert set(drawn.ravel()) == {4, 5} and 0.7 < (drawn == 5).mean() < 0.8
    with pytest.raises(ValueError, match="holds games of mixed sizes"):
        source("game.size=5")
    with pytest.raises(ValueError, match=r"no game to train on is 2x2"):
        source("game.sizes=[2,5]")
    with pytest.raises(ValueError, match="one number for each"):
        source("game.sizes=[4,5]", "game.shares=[1]")


@pytest.mark.slow
@pytest.mark.usefixtures("unoptimised")
def test_records_of_mixed_sizes_teach_a_network(tmp_path):
    write_games(games := tmp_path / "games.sgf", [4, 5] * 10)
    (recipe := tmp_path / "r.toml").write_text('method = "supervised"\niterations = 6')
    settings = {"game.sizes": [4, 5], "records.files": games, "records.validation_share": 0.3}
    settings |= {"network.blocks": 1, "network.channels": 8, "evaluation.opponents": []}
    settings |= {"learning.batch": 16, "learning.updates": 16, "records.validation_positions": 8}
    settings |= {"learning.rate": 0.03, "learning.symmetries": False}
    metrics = training.train(recipe, out=tmp_path / "run", settings=settings).metrics
    assert metrics[-1]["policy_loss"] < 0.9 * metrics[0]["policy_loss"]


@pytest.mark.slow
@pytest.mark.usefixtures("unoptimised")
def test_selfplay_restarts_each_game_on_its_own_board():
    rules, sides = Rules(4, mixed=True), np.array([2, 3, 4])
    states = jax.vmap(lambda side: jaxgo.new_game(rules, 0.5, size=side))(sides)
    games = training.selfplay(
        random_policy, None, jax.random.key(0), states, 80, 2, end_settled=True
    )
    assert games.ends.any(0).all()
    assert (np.asarray(jaxgo.board_size(games.states))[..., 0] == sides).all()
    assert not np.asarray(games.ownership)[~np.asarray(jaxgo.on_board(games.states))].any()


def test_an_evaluation_keeps_the_shares_and_a_later_size_wins():
    sides = strength._by_share(np.repeat([5, 6, 7], [60, 30, 10]), 100)
    assert np.bincount(sides)[5:].tolist() == [60, 30, 10] and (sides[::2] == sides[1::2]).all()
    assert methods.trainer_for("mixed", ["game.size=4"]).recipe.game.rules == Rules(4)


def test_starts_must_be_mixed_too(tmp_path):
    with pytest.raises(ValueError, match="the starts must be under mixed rules"):
        starts = jaxgo.new_game(Rules(3))
        training.train(TINY, out=tmp_path, starts=starts, settings={"game.sizes": [2, 3]})


@pytest.mark.slow
def test_one_network_beats_random_play_on_each_board(tmp_path):
    settings = {"iterations": 16, "evaluate_every": 100, "evaluation.games": 6}
    player = nets.evaluator(training.train("mixed", out=tmp_path, settings=settings).network)
    sides, colours = np.repeat([5, 6, 7], 100), np.resize([1, -1], 300)
    states = jax.vmap(lambda side: jaxgo.new_game(Rules(7, mixed=True), size=side))(sides)
    games = arena.duel(jax.random.key(1), player, (random_policy, None), states, colour=colours)
    wins = (games.outcome > 0).reshape(3, 100).sum(1)
    assert (wins >= 70).all(), wins
