"""AlphaGo's steps in a row, and the player that they give."""

import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxgo
from jaxgo import nets, players
from jaxgo.cli._main import main
from jaxgo.playout import patterns
from jaxgo.search import Rollouts
from jaxgo.training import loop, methods, pipeline
from jaxgo.training.program import Program
from tests.diagrams import same
from tests.training.games import write_games
from tests.training.runs import result

RECIPE = str(Path(__file__).with_name("tiny-pipeline.toml"))
STEPS = ("policy", "rollout", "reinforce", "value")
KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run that was paused once, with each step's trainer and program kept for reuse."""
    home, programs = tmp_path_factory.mktemp("alphago"), {}
    files = f"records.files={write_games(home / 'games.sgf', 30)}"

    def command(*flags):
        with pytest.raises(SystemExit) as ending:
            main(["train", RECIPE, "--out", str(home / "run"), "--set", files, *flags])
        return ending.value.code

    def train(trainer, *arguments, train=loop.train):
        step = trainer.recipe.method
        trainer, command.program = programs.setdefault(step, (trainer, Program(trainer)))
        return train(trainer, *arguments)

    hasty = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "Program", lambda _: command.program)
        patch.setattr(loop, "train", train)
        command.folder, command.programs = home / "run", programs
        assert command("--stop-at", "1") == 0
        assert not (home / "run" / "rollout").exists()
        assert command("--stop-at", "2") == 0
        assert not (home / "run" / "value").exists()
        assert command() == 0
        yield command
    jax.config.update("jax_disable_most_optimizations", hasty)


@pytest.mark.slow
def test_a_paused_pipeline_ends_as_one_that_never_stopped(run):
    paused = {step: result(run.folder / step) for step in STEPS}
    for step in STEPS:
        shutil.rmtree(run.folder / step)
    assert run() == 0
    assert same(paused, {step: result(run.folder / step) for step in STEPS})
    assert not same(paused["policy"][0], paused["reinforce"][0])
    assert {"validation_error", "constant_error"} <= paused["value"][1][-1].keys()


@pytest.mark.slow
def test_a_step_cannot_change_under_those_that_learned_from_it(run):
    assert "later steps have learned from it" in run("--set", "policy.iterations=9")


@pytest.mark.slow
def test_the_pool_keeps_the_latest_selves(run):
    trainer, program = run.programs["reinforce"]
    state = program.init(program.everywhere(trainer.first_params()))
    selves = [jax.device_get(state.params)]
    for wanted in ([0, 1], [2, 1]):
        state = program.step(state, None)[0]
        selves.append(jax.device_get(state.params))
        members = jax.tree.map(lambda *x: np.stack(x), *(selves[number] for number in wanted))
        assert same(state.shared[1], members) and not same(*selves[-2:])


@pytest.mark.slow
def test_a_game_gives_the_value_network_one_position_and_its_movers_result(run):
    """With the last move as the random one, the kept position is the one that is counted."""
    trainer = run.programs["value"][0]
    self_play = jax.jit(trainer.self_play, static_argnums=3)
    last, early = (self_play(trainer.policies, KEY, np.int32(opening), 8) for opening in (15, 4))
    assert early.states.move_number.tolist() == [5] * 8 and early.is_live.all()
    outcomes = np.sign(
        [jaxgo.score(jax.tree.map(lambda x, n=n: x[n], last.states)) for n in range(8)]
    )
    assert np.array_equal(last.result, outcomes) and len(set(outcomes)) == 2
    assert not last.is_live.any()


@pytest.mark.slow
def test_the_search_mixes_value_and_rollout(run):
    states = jax.tree.map(lambda x: np.stack([x] * 4), jaxgo.Game(5, komi=0.5).play("C3").state)
    player = players.make(f"alphago:run={run.folder},mixing=0.25,simulations=8", states.rules)
    mixed, parts = player._search.evaluate, player._params
    network_key, rollout_key = jax.random.split(KEY)
    evaluate, params = nets.evaluator(nets.load(run.folder / "value" / "weights.safetensors"))
    weights = patterns.load(run.folder / "rollout" / "weights.safetensors")

    value = evaluate(params, network_key, states)[1]
    played = Rollouts(patterns=True)(weights, rollout_key, states)[1]
    assert np.all(value != 0)
    np.testing.assert_allclose(mixed(parts, KEY, states)[1], 0.75 * value + 0.25 * played, 1e-5)
    assert np.floor(player.rank(KEY, states).scores).sum(1).tolist() == [8] * 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("value.learning.rat=1", "value.learning.rat: did you mean rate"),
        ("policy=3", "policy must be a section"),
        ("iterations=3", "unknown recipe key iterations"),
        ("game.size=9", "holds 5x5 games"),
    ],
)
def test_a_bad_setting_stops_a_pipeline_before_any_work(tmp_path, change, message):
    files = Path(__file__).parents[1] / "samples" / "dataset-format-1.safetensors"
    table = methods.table_for(RECIPE, [f"records.files={files}", change])
    with pytest.raises(ValueError, match=message):
        next(pipeline.steps(table, tmp_path / "run", print))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("name", "filters"), [("alphago-9x9", 32), ("alphago-paper", 192)])
def test_the_embedded_pipelines_are_sound(name, filters, tmp_path):
    table = methods.table_for(name)
    recipes = {step: pipeline._recipe(step, table, {}, tmp_path, "games") for step in STEPS}
    assert recipes["policy"].network.filters == recipes["value"].network.filters == filters
