"""A run rates itself on a ladder, and counts what it has cost."""

import json

import pytest

from jaxgo import arena, training
from jaxgo.cli._main import main
from jaxgo.training import methods
from tests.training.runs import TINY


@pytest.mark.slow
def test_a_run_rates_itself_as_the_command_would(tmp_path):
    changes = {"evaluation.ladder": "7x7-v1", "evaluation.games": 64, "iterations": 2}
    *_, row = training.train(TINY, out=tmp_path, settings=changes).metrics
    rating = arena.rate(f"{tmp_path}:simulations=0", 7, 64, seed=1)
    ours = row.get("elo_low", -9999), row.get("elo_high", 9999)
    theirs = rating.elo_interval[0] or -9999, rating.elo_interval[1] or 9999
    assert max(ours[0], theirs[0]) < min(ours[1], theirs[1]) < arena.ladder(7).rungs[-1].elo
    # Each of 8 games has 12 moves an iteration, for which a root and 2 leaves are evaluated.
    assert row["evaluations"] == 2 * 8 * 12 * 3


def test_the_cost_follows_the_size_of_the_convolutions():
    changes = ["game.size=9", "network.blocks=4", "network.channels=32"]
    cost = methods.trainer_for(TINY, changes).cost()
    # A 3x3 kernel on 9x9 has 25 x 25 products that are not with the padding.
    trunk = 2 * 25**2 * 32 * (8 * 32 + 17)
    assert cost["flops"] / (cost["evaluations"] + 3 * 8 * 2) == pytest.approx(trunk, rel=0.15)


@pytest.mark.parametrize(
    ("change", "cause"),
    [("ladder=true", "no ladder for 3x3"), ("simulations=4", "set evaluation.ladder")],
)
def test_a_rating_that_cannot_be_made_is_refused_before_any_work(change, cause):
    with pytest.raises(ValueError, match=cause):
        methods.trainer_for(TINY, [f"evaluation.{change}"])


@pytest.mark.parametrize(("against", "last"), [("flops", 6e9), ("evaluations", 600)])
def test_a_plot_has_ratings_and_bounds_against_the_cost(against, last, tmp_path, monkeypatch):
    figure, drawn = pytest.importorskip("matplotlib.figure").Figure, []
    monkeypatch.setattr(figure, "savefig", lambda self, *_, **__: drawn.extend(self.axes))
    ratings = [{"elo_high": -900}, {"elo": 100, "elo_low": 20, "elo_high": 180}, {"elo_low": 2300}]
    rows = [
        {"iteration": n, "flops": n * 2e9, "evaluations": n * 200, **rating}
        for n, rating in enumerate(ratings, 1)
    ]
    (tmp_path / "metrics.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["plot", str(tmp_path), "--against", against])
    [axes] = drawn
    over, under, curve = (line.get_xydata() for line in axes.lines)
    assert (over[2].tolist(), under[0, 1], curve[1, 1]) == ([last, 2300], -900, 100)
