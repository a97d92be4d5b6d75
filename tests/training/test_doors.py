"""A caller's optimiser, objective, actor and callback."""

import runpy
import signal
import sys
import threading
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxgo
from jaxgo import nets, sgf
from jaxgo.training import losses, methods, recipe
from jaxgo.training.data.memory import Layout
from jaxgo.training.run import checkpoints, folder, loop
from jaxgo.training.run.program import Program
from jaxgo.training.trainer import Given
from tests.diagrams import same
from tests.processes import run
from tests.training import doors
from tests.training.runs import TINY, result

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("unoptimised")]
EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@pytest.fixture(scope="module")
def whole(tmp_path_factory, unoptimised):
    """A run, and what its callback was shown. Later runs borrow its program."""
    with pytest.MonkeyPatch.context() as patch:
        programs, shown = [], []

        def program(trainer, make=loop.Program):
            programs.append(programs[0] if programs else make(trainer))
            return programs[0]

        def callback(run):
            shown.append(run)
            doors.callback(run)

        patch.setattr(loop, "Program", program)
        yield doors.train(tmp_path_factory.mktemp("whole"), callback=callback), shown


def test_the_optimiser_follows_the_objective_and_its_average_is_saved(whole):
    """The pass's bias has the gradient `step`, and the optimiser's rate halves with each update."""
    trained, shown = whole
    bias, average, averages = 0.0, 0.0, []
    for step in range(8):
        bias -= 0.5**step * step / 100
        averages.append(average := 0.75 * average + 0.25 * bias)
    found = [run.params["board_head"]["bias"][0] for run in shown]
    np.testing.assert_allclose(found, averages[1::2], rtol=1e-4)
    assert nets.load(trained.folder / "weights.safetensors").board_head.bias[0] == found[-1]
    assert [row["step"] for row in trained.metrics] == [0.5, 2.5, 4.5, 6.5]
    assert shown[1].metrics == trained.metrics[:2] and "policy_loss" not in trained.metrics[0]
    played = [row["bias_in_play"] for row in trained.metrics]
    assert played[1] != 0 and played[0] == 0
    assert "learning.rate" not in folder.stored_settings(trained.folder)


def test_the_memory_goes_from_move_to_move_and_through_the_callback(whole):
    trained, shown = whole
    assert [int(run.memory["moves"][0]) for run in shown] == [12, 24, 36, 48]
    assert trained.memory["gifts"] == 1 + 2 + 3 + 4
    assert trained.memory["used"].tolist() == [12 * (0 + 1 + 3 + 6)] * 8


def test_a_run_keeps_games_that_it_learned_from(whole):
    records = sgf.read(whole[0].folder / "games" / "4.sgf")
    assert len(records) == 4
    for record in records:
        assert jaxgo.score(record.state()) == record.margin


@pytest.mark.parametrize("runs_ahead", [False, True])
@pytest.mark.parametrize("ending", ["stop", "raise"])
def test_a_callback_ends_a_run_that_then_goes_on_bit_for_bit(
    whole, tmp_path, monkeypatch, ending, runs_ahead
):
    def callback(run):
        if len(run.metrics) == 2 and ending == "raise":
            raise KeyError
        doors.callback(run)
        return len(run.metrics) == 2

    monkeypatch.setattr(loop, "can_run_ahead", lambda _: runs_ahead)
    if ending == "stop":
        assert len(doors.train(tmp_path, callback=callback).metrics) == 2
    else:
        with pytest.raises(KeyError):
            doors.train(tmp_path, callback=callback)
    assert folder.progress(tmp_path) == 2
    assert doors.train(tmp_path).memory["used"].tolist() == whole[0].memory["used"].tolist()
    assert same(result(tmp_path), result(whole[0].folder))


def test_a_run_goes_on_while_a_checkpoint_is_written(whole, tmp_path, monkeypatch):
    has_gone_on, saved = threading.Event(), []

    def slowly(*arguments, write=checkpoints._write):
        assert has_gone_on.wait(60)
        write(*arguments)

    def report(row):
        if row["iteration"] == 2:
            saved.extend(
                filter(None, [*folder.saved_iterations(tmp_path), folder.weights_in(tmp_path)])
            )
            has_gone_on.set()

    monkeypatch.setattr(checkpoints, "_write", slowly)
    doors.train(tmp_path, report=report, stop_at=2)
    (tmp_path / "checkpoints" / "2" / "notes.json").unlink()
    assert not saved and folder.progress(tmp_path) == 1
    assert same(result(doors.train(tmp_path).folder), result(whole[0].folder))


@pytest.mark.parametrize("devices", [pytest.param(1, marks=pytest.mark.long), 2])
def test_a_run_that_is_killed_resumes_bit_for_bit(tmp_path, devices):
    def launch(*arguments):
        settings = {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
        command = [sys.executable, "-m", "tests.training.doors", *arguments]
        return run(command, cwd=EXAMPLES.parents[1], **settings)

    killed = launch(tmp_path / "whole", tmp_path / "killed")
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert "resuming after iteration" in launch(tmp_path / "killed").stderr
    assert same(result(tmp_path / "killed"), result(tmp_path / "whole"))
    for file in ("shared", *(f"shard-{n}" for n in range(devices))):
        ends = (np.load(tmp_path / x / f"checkpoints/4/{file}.npz") for x in ("whole", "killed"))
        assert same(*map(dict, ends))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actor": None}, "another actor"),
        ({"objective": None}, "another objective"),
        ({"optimiser": optax.sgd(0.1)}, "another optimiser"),
        ({"name": "second try"}, "another name"),
    ],
)
def test_it_does_not_resume_without_a_part(whole, change, message):
    with pytest.raises(ValueError, match=message):
        doors.train(whole[0].folder, **change)


def test_accumulated_steps_are_told_the_loss():
    rule = optax.MultiSteps(optax.chain(optax.sgd(1), optax.contrib.reduce_on_plateau()), 3)
    program = Program(methods.trainer_of(recipe.read(TINY), {}, Given(optimiser=rule)))
    assert "loss" in jax.eval_shape(program.step, program.blank_state(), None)[1]


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (lambda run: run.metrics, "must return True, False or None"),
        (lambda run: run.memory.update(gifts=0.5), r"memory\['gifts'\] as int32\[\], not float"),
    ],
)
def test_a_wrong_callback_gets_one_line(whole, tmp_path, callback, message):
    with pytest.raises(ValueError, match=message):
        doors.train(tmp_path, callback=callback)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"optimiser": optax.adam}, "must be an Optax transformation"),
        ({"objective": lambda outputs, batch: 0}, r"function of \(outputs, batch, step\)"),
        ({"objective": lambda *_: 0.0}, r"must return \(loss, a dict of metrics\)"),
        ({"objective": lambda x, *_: (0.0, {"mine": x.value})}, r"mine must be a scalar.*\(8,\)"),
        ({"objective": lambda *_: (0.0, {"games": 1})}, "metric 'games' of its own"),
        (
            {"objective": lambda x, b, _: losses.standard(x, b._replace(value=b.value[:, None]))},
            r"value must have shape \(8,\), not \(8, 1\)",
        ),
        ({"actor": None, "memory": 1}, "memory is for an actor"),
    ],
)
def test_a_wrong_part_is_named_before_the_folder_is_made(tmp_path, monkeypatch, change, message):
    monkeypatch.setattr(loop, "Program", Program)
    with pytest.raises((ValueError, TypeError), match=message):
        doors.train(tmp_path / "run", **change)
    assert not (tmp_path / "run").exists()


def test_an_array_as_long_as_the_batch_by_chance_is_not_divided():
    def after(games, memory):
        made = {"bias": jnp.zeros(8), "tree": jnp.zeros((games, 3))}
        return (
            made if memory is None else jax.tree.map(jnp.add, memory, {k: made[k] for k in memory})
        )

    def divided(given):
        layout = Layout(after, given, 8)
        return [x is not None for x in layout.split(layout.blank())[1]]

    assert divided(None) == [False, True]
    assert divided({"bias": jnp.zeros(8)}) == [False] and divided({"tree": jnp.zeros((8, 3))}) == [
        True
    ]


@pytest.mark.parametrize("name", ["foresight", "tree_reuse", "league", "adversary"])
def test_an_example_runs_at_a_tiny_size(name, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "Program", Program)
    source = EXAMPLES / f"{name}.py"
    assert len(source.read_text().splitlines()) < 60
    size = {"size": 3} if name == "adversary" else {}
    trained = runpy.run_path(str(source))["train"](TINY, tmp_path, {"iterations": 5}, **size)
    last = trained.metrics[-1]
    assert last["positions"] > 0 < last["gradient_norm"] and not last.get("illegal_moves")
    if name == "league":
        assert same(jax.tree.map(lambda x: x[1], trained.memory["rivals"]), trained.params)
    elif name == "tree_reuse":
        assert trained.memory.node_visits[:, 0].max() > 16 + 1
