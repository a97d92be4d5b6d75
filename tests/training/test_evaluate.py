"""`jaxgo evaluate` leaves out the games that the weights learned from."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from jaxgo import _tensors, sgf
from jaxgo.cli._main import main
from jaxgo.cli.evaluate import _seen
from jaxgo.playout import patterns
from jaxgo.training import accuracy, methods
from jaxgo.training.data import dataset, provenance
from jaxgo.training.run import loop
from jaxgo.training.run.weights import Publisher
from tests.training.games import random_game, write_games

SAMPLE = Path(__file__).parents[1] / "samples" / "dataset-format-1.safetensors"
TINY = """game.size=5 records.validation_share=0.3 records.validation_positions=8 iterations=1
    records.per_game=4 learning.batch=8 learning.updates=1 patterns.shape_bits=4
    patterns.diamond_bits=4"""


@pytest.fixture
def evaluate(capsys, monkeypatch):
    """The command's result or its error. It counts the positions that it would predict."""

    def count(evaluate, params, draws, symmetries):
        return accuracy.Accuracy(0, 0, sum(int(draw.games.lengths.sum()) for draw in draws))

    def command(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(["evaluate", *map(str, arguments), "--json"])
        lines = capsys.readouterr().out.splitlines()
        return ending.value.code if isinstance(ending.value.code, str) else json.loads(lines[-1])

    monkeypatch.setattr(accuracy, "measure", count)
    return command


@pytest.fixture(scope="module")
def run(tmp_path_factory, unoptimised):
    """A folder with 12 games and a run, and how many of them it learned from."""
    home = tmp_path_factory.mktemp("evaluate")
    files = f"records.files={write_games(home / 'games.sgf', 12)}"
    trainer = methods.trainer_for("alphago-rollout", [*TINY.split(), files])
    loop.train(trainer, home / "run", lambda row: None, lambda news: None)
    return home, trainer.source.games.counts[0]


def test_weights_carry_their_games_wherever_they_go(run, evaluate, tmp_path):
    home, learned = run
    weights = shutil.copy(home / "run" / "weights.safetensors", tmp_path)
    row = evaluate(weights, write_games(tmp_path / "more.sgf", 15))
    assert (row["games"], row["trained_on"]) == (15 - learned, learned)
    whole = evaluate(patterns.SHIPPED, tmp_path / "more.sgf")
    assert 0 < row["positions"] < whole["positions"] and whole["games"] == 15


def test_the_training_part_is_scored_only_by_name(run, evaluate, tmp_path):
    weights, games = run[0] / "run" / "weights.safetensors", tmp_path / "one.sgf"
    answers = []
    for seed in range(12):
        sgf.write(games, random_game(seed, 12 + seed % 9)[0])
        if "every one of these games" in str(evaluate(weights, games)):
            answers.append(evaluate(weights, games, "--part", "training")["trained_on"])
    assert answers == [1] * run[1]


def test_weights_that_list_no_games_are_known_by_their_run(run, evaluate, tmp_path):
    home, learned = run
    shutil.copy(home / "run" / "recipe.json", tmp_path)
    weights = patterns.load(home / "run" / "weights.safetensors")
    patterns.save(weights, old := tmp_path / "weights.safetensors", "")
    assert evaluate(old, home / "games.sgf")["games"] == 12 - learned


def test_a_run_inherits_the_games_of_its_start(tmp_path):
    trainer = methods.trainer_for("9x9-cpu", ["network.start_from=records-9x9"])
    assert len(Publisher(trainer, tmp_path).seen.keys) > 15_000


def listing_none(path):
    _tensors.write(path, {"x": np.zeros(1)}, format=1, kind="resnet")
    return path


@pytest.mark.parametrize(
    ("recipe", "has_keys", "is_whole"),
    [
        ({"network.start_from": ""}, False, True),
        ({"network.start_from": "records-9x9"}, True, True),
        ({"network.start_from": "gone/weights.safetensors"}, False, False),
        ({"network.start_from": "records-9x9", "records.files": ["gone"]}, True, False),
    ],
)
def test_a_recipe_tells_what_its_run_started_from(tmp_path, recipe, has_keys, is_whole):
    (tmp_path / "recipe.json").write_text(json.dumps(recipe))
    seen = provenance.trained_on(listing_none(tmp_path / "weights.safetensors"))
    assert (len(seen.keys) > 15_000, seen.is_whole) == (has_keys, is_whole)
    assert not provenance.trained_on(listing_none(tmp_path / "other.safetensors")).is_whole


def test_a_run_passes_on_that_its_start_has_unknown_games(tmp_path, monkeypatch, capsys):
    start = listing_none(tmp_path / "old")
    trainer = methods.trainer_for("9x9-cpu", [f"network.start_from={start}"])
    games = dataset.load(SAMPLE)
    own = provenance.keys_of(games, games.part("training"))
    monkeypatch.setattr(trainer.source, "game_keys", lambda: own)
    (tmp_path / "new").write_bytes(provenance.with_keys(start, Publisher(trainer, tmp_path).seen))
    assert _seen(str(tmp_path / "new"), games, games.part("all")).sum() == len(own)
    assert "does not say" in " ".join(capsys.readouterr().err.split())


def test_every_shipped_network_that_learned_from_records_lists_them():
    names = [*_tensors.shipped(), patterns.SHIPPED]
    taught = {name for name in names if len(provenance.trained_on(name).keys) > 15_000}
    assert taught == {"alphago-19x19", "alphago-rollout", "jaxgo-19x19", "records-9x9"}


@pytest.mark.slow
def test_a_shipped_network_is_scored_on_the_games_that_it_never_saw(data, evaluate):
    row = evaluate("records-9x9", data("strong9"))
    assert row["games"] < 1000 and row["trained_on"] >= 21_401
