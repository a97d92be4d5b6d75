"""A user's network or player, wherever a SPEC serves."""

import argparse
import dataclasses
import io
import json
import sys
import threading
from collections import deque
from fractions import Fraction

import jax
import numpy as np
import pytest
from flax import nnx

import jaxgo
from jaxgo import analysis, arena, gtp, nets, players
from jaxgo._fingerprint import fingerprint
from jaxgo.engine.transcript import Transcript
from jaxgo.players.spec import fingerprint_of
from tests import processes
from tests.networks import Mine

RULES = jaxgo.Rules.named("chinese", 5)
STORED = "abc52a725e38a53b5cd6a0d48375a555618c76cd32c972781082721148aaf454"  # by commit cee9038

MODULE = """
from __future__ import annotations

from typing import Literal

import numpy as np

from jaxgo import players

SHIFT = 0


class Counting(players.Player):
    def __init__(self, scores):
        self.scores = scores

    def rank(self, key, states):
        games = len(states.end)
        return players.Ranking(np.tile(self.scores + SHIFT, (games, 1)), np.full(games, np.nan))


def player(rules: NotImported, first=0, *, step: Literal[1, -1] = 1):
    if rules.size != (5, 5):
        raise ValueError("only 5x5")
    return Counting(-np.append(step * (np.arange(25) - first) % 25, 25).astype(float))


def needy(rules, weights):
    return None


def nothing(rules):
    return None


def no_rules():
    return None
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """The module `mine`, in the working folder."""
    (tmp_path / "mine.py").write_text(MODULE)
    (tmp_path / "broken.py").write_text("def player(:")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    players.make("python:mine.player", RULES)
    yield sys.modules["mine"]
    del sys.modules["mine"]


def answers(player, script, **options):
    sink = io.BytesIO()
    gtp.serve(io.BytesIO(script.encode()), sink, player, **options)
    return sink.getvalue().decode().strip().split("\n\n")


def test_a_networks_policy_alone_plays_its_favourite():
    network = Mine()
    network.last.bias[...] = network.last.bias[...].at[12].set(50)  # the centre, however turned
    player = players.from_network(network, RULES, simulations=0)
    network.last.bias[...] = -network.last.bias[...]  # Later training does not reach the player.
    assert answers(player, "genmove b\nboardsize 9\n") == ["= C3", "? Mine is for 5x5, not 9x9"]


@pytest.mark.slow
def test_a_network_searches_analyses_and_plays_a_match():
    player = players.from_network(Mine(), RULES, simulations=24)
    # White has passed, and Black's one stone owns the board.
    *_, found = analysis.analyse(player, jaxgo.Game(rules=RULES).play("C3", "pass").state)
    assert found.visits == 24
    assert player.is_capped and not players.from_network(Mine(), RULES).is_capped
    table = arena.match([player, player, "random"], RULES, games=2)
    assert [(row.player, row.games) for row in table] == [("Mine", 4), ("Mine#2", 4), ("random", 4)]


def test_a_network_that_does_not_fit_is_refused_in_one_line():
    class Flat(Mine):
        def __call__(self, planes):
            policy, value = super().__call__(planes)
            return policy[:, :-1], value

    with pytest.raises(ValueError, match=r"^Mine does not run on 7x7: [^\n]*98[^\n]*$"):
        players.from_network(Mine(), jaxgo.Rules(7))
    with pytest.raises(ValueError, match=r"policy of shape \(1, 26\) .* not \(1, 25\)"):
        players.from_network(Flat(), RULES)
    with pytest.raises(ValueError, match=r"not a Mine; players\.from_network"):
        arena.match([Mine(), "random"], RULES, 2)
    with pytest.raises(ValueError, match="or gumbel, not 'uct'"):
        players.from_network(Mine(), RULES, search="uct")


def test_a_networks_fingerprint_follows_its_weights_and_its_search(tmp_path):
    def of(network, **options):
        return players.from_network(network, RULES, **options).fingerprint

    nets.save(Mine(), tmp_path / "mine.safetensors")
    assert of(Mine()) == of(nets.load(tmp_path / "mine.safetensors", into=Mine(1)))
    assert len({of(Mine()), of(Mine(1)), of(Mine(), simulations=8), of(Mine(), mixing=0.5)}) == 4


def test_a_function_is_a_spec_with_options(mine):
    assert answers("python:mine.player:first=7,step=-1", "boardsize 5\ngenmove b\ngenmove w\n") == [
        "= ",
        "= C4",
        "= B4",
    ]


def test_the_page_offers_a_function(mine):
    pytest.importorskip("fastapi")
    from jaxgo.web.players import Players

    offered = Players([name := "python:mine.player:first=7"], RULES)
    assert next(iter(offered.menu)) == name
    assert offered.move(name, Transcript(RULES, 7.5), 0, threading.Event(), [])["move"] == 7
    offered.engines.close(wait=True)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("python:mine", "write python:MODULE.FUNCTION"),
        ("python:mine.py/player", "write python:MODULE.FUNCTION"),
        ("python:yours.player", "cannot import yours"),
        ("python:broken.player", r"cannot import broken.*line 1"),
        ("python:mine.plyer", "no function 'plyer'"),
        ("python:mine.nothing", "must return a jaxgo.players.Player, not a NoneType"),
        ("python:mine.no_rules", "must take the rules"),
        ("python:mine.needy", "needs the option weights"),
        ("python:mine.player:frist=1", "did you mean first"),
        ("python:mine.player:first=a", "first must be a whole number"),
        ("python:mine.player:step=2", "step must be one of 1 or -1"),
    ],
)
def test_a_bad_function_names_its_cause(mine, spec, cause):
    with pytest.raises(ValueError, match=cause):
        players.make(spec, RULES)


def test_a_match_does_not_resume_with_another_player_of_the_same_name(mine, tmp_path):
    def play(player, folder, games=2):
        return arena.match([player, "random"], RULES, games, out=tmp_path / folder)[0]

    assert play(mine.player(RULES), "instance").player == "Counting"
    assert play(mine.player(RULES), "instance", 4).games == 4
    with pytest.raises(ValueError, match="other weights or settings"):
        play(mine.player(RULES, first=1), "instance")
    play("python:mine.player", "spec")
    mine.SHIFT = 1
    with pytest.raises(ValueError, match="other weights or settings"):
        play("python:mine.player", "spec")


def wrapping(seed, temperature=1.0):
    evaluate, params = nets.evaluator(Mine(seed))

    class Wrapper(players.Player):
        def __init__(self):
            self.network, self.random = Mine(), np.random.default_rng()
            self.logits = jax.jit(
                lambda key, states: evaluate(params, key, states)[0] / temperature
            )

        def rank(self, key, states):
            raise NotImplementedError

    return Wrapper()


def test_a_fingerprint_sees_what_a_player_closes_over():
    def of(player):
        return fingerprint_of(player, player)

    before = of(player := wrapping(0))
    assert before == of(wrapping(0))
    player.network = Mine(1)
    assert len({before, of(player), of(wrapping(1)), of(wrapping(0, 2.0))}) == 4
    searches = [players.make(f"uct:simulations={n}", RULES) for n in (1, 2)]
    for search in searches:
        search.name = "same"
    assert of(searches[0]) != of(searches[1])


def logging(numbers):
    calls = []

    class Logger(players.Player):
        def rank(self, key, states):
            calls.append(games := len(states.end))
            return players.Ranking(np.tile(np.resize(numbers, 26), (games, 1)), np.zeros(games))

    return Logger()


def test_a_match_resumes_with_a_player_whose_log_has_grown_but_not_with_other_numbers(tmp_path):
    def play(player, games):
        return arena.match([player, "random"], RULES, games, out=tmp_path)[0].games

    player = logging([0.1, 2.0])
    assert [play(player, 1), play(player, 2), play(logging([0.1, 2.0]), 3)] == [1, 2, 3]
    with pytest.raises(ValueError, match="other weights or settings"):
        play(logging([5.0, -3.0]), 4)


@dataclasses.dataclass(slots=True)
class Slots:
    number: int


def test_no_two_settings_hash_alike():
    def of(setting):
        return fingerprint(lambda: setting.number)

    a, b = {"a": 1}, {"b": 2}
    kinds = (Slots, Fraction, lambda n: deque([n]), lambda n: np.array([n]))
    kinds += (lambda n: argparse.Namespace(number=n), lambda n: nnx.Param(np.ones(n)))
    kinds += (lambda n: type("Own", (), {"number": lambda _: n})(),)
    settings = [kind(number) for kind in kinds for number in (1, 2)]
    settings += [(1, 23), (31, 2), ((1,), 2), (1, (2,)), {3}, {4}, (a, a, b), (a, b, b)]
    assert len(set(map(of, settings))) == len(settings)


def test_a_match_that_stored_a_hash_of_code_resumes_and_is_checked_from_then_on(tmp_path):
    arena.match([logging([0.1, 2.0]), "random"], RULES, 1, out=tmp_path)
    saved = json.loads((file := tmp_path / "match.json").read_text())
    saved["terms"]["fingerprints"][0] = STORED
    file.write_text(json.dumps({key: saved[key] for key in saved.keys() - {"after_playing"}}))
    assert arena.match([logging([0.1, 2.0]), "random"], RULES, 2, out=tmp_path)[0].games == 2
    with pytest.raises(ValueError, match="other weights or settings"):
        arena.match([logging([5.0, -3.0]), "random"], RULES, 3, out=tmp_path)


@pytest.mark.slow
def test_a_fingerprint_is_the_same_in_another_process():
    script = (
        "from tests.players.test_your_own import *\n"
        "for player in (wrapping(0), players.from_network(Mine(), RULES)):\n"
        "    print(fingerprint_of(player, player))"
    )
    assert processes.python(script) == processes.python(script)


@pytest.mark.slow
def test_the_installed_command_finds_a_module_in_the_working_folder(mine):
    command = "from jaxgo.cli._main import main; main()"
    match = ["match", "python:mine.player", "random", "--size", "5", "--games", "2", "--json"]
    done = processes.run([sys.executable, "-P", "-c", command, *match])
    assert done.returncode == 0 and '"player": "python:mine.player"' in done.stdout, done.stderr


def test_a_networks_fingerprint_follows_the_functions_that_it_holds():
    def holding(function):
        network = Mine(size=RULES.rows)
        network.activation = function
        return players.from_network(network, RULES, 0).fingerprint

    assert holding(jax.nn.relu) == holding(jax.nn.relu) != holding(jax.numpy.cos)
