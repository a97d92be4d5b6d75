"""Runs stop, resume and survive."""

import contextlib
import dataclasses
import errno
import json
import shlex
import shutil
import signal
import time
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxgo import Rules, nets, players, sgf
from jaxgo._files import place, write_atomically
from jaxgo.cli._main import main
from jaxgo.players import snapshots
from jaxgo.training import methods, recipe
from jaxgo.training.run import checkpoints, divergence, folder, loop, metrics
from jaxgo.training.run.program import Program
from jaxgo.training.run.weights import Publisher, Snapshot
from jaxgo.training.strength import Matches
from tests.diagrams import same
from tests.training.runs import TINY, result

pytestmark = pytest.mark.usefixtures("unoptimised")
SAMPLES = Path(__file__).parents[1] / "samples"


def params_of(network):
    return nets.evaluator(network)[1]


@pytest.fixture(scope="module")
def train(unoptimised):
    """Trains the tiny recipe, which is compiled only once."""
    trainer = methods.trainer_for(TINY, ["checkpoint_seconds=0"])
    program = Program(trainer)

    def run(path, stop_at=None, report=lambda row: None, news=None, trainer=trainer):
        say = (news if news is not None else []).append
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(loop, "Program", lambda _: program)
            return loop.train(trainer, path, report, say, stop_at).iteration

    run.program, run.trainer = program, trainer
    return run


@pytest.fixture(scope="module")
def whole(train, tmp_path_factory):
    path = tmp_path_factory.mktemp("whole")
    train(path)
    return path


def test_weights_say_what_they_started_from(whole, tmp_path):
    source = whole / "weights.safetensors"
    assert b"4 iterations from scratch." in source.read_bytes()
    trainer = methods.trainer_for(TINY, [f"network.start_from={source}"])
    assert same(trainer.model.first_params(), params_of(nets.load(source)))
    story = Publisher(trainer, tmp_path).description(1)
    assert story == f"Method alphazero, 1 iterations from {whole.name}/weights.safetensors."


def test_a_run_leaves_weights_metrics_and_a_game(whole):
    assert nets.load(whole / "weights.safetensors").architecture.channels == 4
    assert nets.load(whole / "weights.safetensors").largest_komi == 0.5
    rows = folder.read_metrics(whole)
    assert [row["iteration"] for row in rows] == [1, 2, 3, 4]
    assert rows[-1]["games"] >= 4 * 8 and rows[-1]["loss"] > 0
    assert sgf.read(whole / "sample.sgf")[0].size == (3, 3)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_run_goes_on_bit_for_bit(
    train, whole, tmp_path, monkeypatch, number
):
    def print_json(row):
        if row["iteration"] == 2:
            signal.raise_signal(number)

    monkeypatch.setattr(loop, "Program", lambda _: train.program)
    monkeypatch.setattr(methods, "trainer_of", lambda *_: train.trainer)
    monkeypatch.setattr("jaxgo.cli.train.print_json", print_json)
    with pytest.raises(SystemExit, match=str(128 + number)):
        main(["train", TINY, "--out", str(tmp_path), "--json"])
    assert folder.progress(tmp_path) == 2 and train(tmp_path) == 4
    assert same(result(tmp_path), result(whole))


@pytest.mark.parametrize("runs_ahead", [False, True])
@pytest.mark.parametrize("error", [KeyboardInterrupt, KeyError, SystemExit])
@pytest.mark.parametrize("moment", ["in a step", "in a report"])
def test_an_exception_saves_and_is_raised_again(
    train, whole, tmp_path, monkeypatch, moment, error, runs_ahead
):
    monkeypatch.setattr(loop, "can_run_ahead", lambda _: runs_ahead)
    rarely = train.trainer.recipe.model_copy(update={"checkpoint_seconds": 300.0})
    trainer = dataclasses.replace(train.trainer, recipe=rarely)
    handlers = []

    def interrupt(row):
        handlers.append(signal.getsignal(signal.SIGINT))
        if len(handlers) == 3 - (moment == "in a report"):
            raise error

    def step(state, data, step=train.program.step):
        if moment == "in a step":
            interrupt(None)
        return step(state, data)

    monkeypatch.setattr(train.program, "step", step)
    with pytest.raises(error):
        train(tmp_path, report=interrupt if moment == "in a report" else print, trainer=trainer)
    assert set(handlers) == {signal.getsignal(signal.SIGINT)}
    assert folder.progress(tmp_path) == 2 and train(tmp_path) == 4
    assert same(result(tmp_path), result(whole))


def test_a_run_is_saved_even_if_nothing_can_be_said(train, tmp_path):
    class Broken:
        def append(self, news):
            raise BrokenPipeError

    with pytest.raises(ZeroDivisionError):
        train(tmp_path, report=lambda row: 1 / 0, news=Broken())
    assert folder.progress(tmp_path) == 1


def test_an_evaluation_that_fails_loses_no_iteration(train, whole, tmp_path):
    broken = dataclasses.replace(train.trainer, evaluate=lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, trainer=broken)
    assert folder.progress(tmp_path) == 1 and train(tmp_path) == 4
    assert same(result(tmp_path), result(whole))


def test_an_iteration_is_dispatched_before_the_last_is_read(train, whole, tmp_path, monkeypatch):
    events = []

    def step(state, data, step=train.program.step):
        events.append("step")
        return step(state, data)

    monkeypatch.setattr(loop, "can_run_ahead", lambda _: True)
    monkeypatch.setattr(train.program, "step", step)
    train(tmp_path, report=lambda row: events.append(row["iteration"]))
    assert events == ["step", 1, "step", "step", 2, "step", 3, 4]  # 1 and 4 are evaluated
    assert same(result(tmp_path), result(whole))


def test_an_iteration_with_nothing_to_learn_has_no_loss(train, tmp_path, monkeypatch):
    def step(state, data, step=train.program.step):
        """No game will seem to have ended, as their count wraps round."""
        replay = state.sharded.replay
        replay = replay._replace(finished=replay.finished * 0 + np.iinfo(np.int32).max)
        return step(state._replace(sharded=state.sharded._replace(replay=replay)), data)

    monkeypatch.setattr(train.program, "step", step)
    train(tmp_path, stop_at=1, report=metrics.reporter(print, 1))
    [row] = folder.read_metrics(tmp_path)
    assert row["positions"] == row["learning_rate"] == 0
    assert not [name for name in row if name.startswith(("loss", "policy", "value", "gradient"))]


@pytest.mark.parametrize("error", [TypeError, KeyError])
def test_a_fault_of_ours_in_reading_is_not_taken_for_damage(
    train, whole, tmp_path, monkeypatch, error
):
    def load(*_, load=np.load, **__):
        monkeypatch.setattr(np, "load", load)
        raise error

    shutil.copytree(whole, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(np, "load", load)
    with pytest.raises(error):
        train(tmp_path)
    assert folder.saved_iterations(tmp_path) == [4, 3, 2]


class HttpError(Exception):
    """As gcsfs raises, and TensorFlow: no `OSError`."""


@pytest.mark.parametrize(("error", "length"), [(OSError, 1), (HttpError, 1000)])
def test_no_failed_request_to_a_bucket_loses_a_checkpoint(train, whole, bucket, error, length):
    """Each request of a resume, a save and a prune fails in turn: alone, or with all after it."""

    def checkpoint(number):
        return {k: x for k, x in bucket.objects.items() if f"/checkpoints/{number}/" in k}

    home, quick = (
        place("gs://stand-in/a"),
        dataclasses.replace(train.trainer, illustrate=lambda *_: None),
    )
    train(home, stop_at=3)
    before, third, bucket.error, bucket.requests = dict(bucket.objects), checkpoint(3), error, 0
    train(home, trainer=quick)
    requests, fourth = bucket.requests, checkpoint(4)
    assert requests > 30 and folder.saved_iterations(home) == [4, 3, 2]
    for number in range(1, requests + 1):
        bucket.objects, bucket.requests = dict(before), 0
        bucket.failing = range(number, number + length)
        with contextlib.suppress(OSError):
            train(home, trainer=quick)
        bucket.failing = ()
        assert checkpoint(3) == third and folder.saved_iterations(home)[:2] in ([3, 2], [4, 3])
        assert folder.progress(home) == 3 or checkpoint(4).keys() == fourth.keys()
        assert result(home)[1][:3] == result(whole)[1][:3]
        assert not any("damaged" in name for name in bucket.objects)


@pytest.mark.parametrize("damage", ["truncated", "flipped", "half saved"])
def test_a_damaged_checkpoint_loses_nothing_older(train, whole, tmp_path, damage):
    shutil.copytree(whole, tmp_path, dirs_exist_ok=True)
    newest, news = tmp_path / "checkpoints" / "4", []
    if damage == "half saved":
        (newest / "notes.json").unlink()
    else:
        content = bytearray((newest / "shard-0.npz").read_bytes())
        content[content.index(b"NUMPY") + 130] ^= 1
        (newest / "shard-0.npz").write_bytes(content[:-100] if damage == "truncated" else content)
    train(tmp_path, news=news)
    assert "resuming after iteration 3" in news
    assert same(result(tmp_path), result(whole))


def test_a_full_disk_keeps_the_older_checkpoints(train, whole, tmp_path, monkeypatch):
    def no_room(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    train(tmp_path, stop_at=2)
    with monkeypatch.context() as patch:
        patch.setattr(np, "save", no_room)
        with pytest.raises(OSError, match=r"cannot save checkpoint 3.*No space left"):
            train(tmp_path)
    train(tmp_path)
    assert same(result(tmp_path), result(whole))


def test_a_nan_stops_the_run_and_keeps_the_last_good_state(train, tmp_path, monkeypatch):
    def poisoned(state, data, step=train.program.step):
        return step(state._replace(opt_state=jax.tree.map(spoil, state.opt_state)), data)

    def spoil(moment):
        return moment * np.float32("nan") if moment.dtype == np.float32 else moment

    train(tmp_path, stop_at=2)
    good = result(tmp_path)
    monkeypatch.setattr(train.program, "step", poisoned)
    with pytest.raises(ValueError, match="iteration 3 gave a NaN"):
        train(tmp_path)
    assert same(result(tmp_path), good)
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == ["1", "2"]


@pytest.mark.parametrize(("factor", "spoilt"), [(1e4, 2), (1e4, 4), (4, 2)])
def test_weights_that_are_ruined_but_finite_are_not_kept(
    train, tmp_path, monkeypatch, factor, spoilt
):
    """Weights that grow a little in an iteration's last update show only in the next one's loss."""
    seen = []

    def step(state, data, step=train.program.step):
        seen.append(jax.tree.map(np.array, state.params))
        state, metrics = step(state, data)
        if len(seen) == spoilt:
            state = state._replace(params=jax.tree.map(lambda x: x * factor, state.params))
            metrics = {**metrics, "exploded": metrics["finite"] & (factor > 4)}
        elif len(seen) > spoilt:
            metrics = {**metrics, "policy_loss": metrics["policy_loss"].total + 100}
        return state, metrics

    monkeypatch.setattr(train.program, "step", step)
    with pytest.raises(ValueError, match="diverged"):
        train(tmp_path)
    kept = params_of(nets.load(tmp_path / "weights.safetensors"))
    assert same(kept, seen[spoilt - 1 - (factor > 4)])


def test_large_weights_may_creep_but_not_leap():
    def has_exploded(old, new):
        return divergence.signs(np.float32([old]), np.float32([new]), 1.0)["exploded"]

    assert has_exploded(0.53, 1.2) and has_exploded(1.2, 2)
    assert not has_exploded(0.06, 0.3) and not has_exploded(1.2, 1.21)


@pytest.mark.parametrize("signs", [{"policy_loss": 6.0}, {"policy_loss": 2.4, "large": True}])
def test_a_run_that_ends_astray_has_not_finished(train, tmp_path, monkeypatch, signs):
    seen = []

    def step(state, data, step=train.program.step):
        seen.append(jax.tree.map(np.array, state.params))
        state, metrics = step(state, data)
        return state, metrics | (train.program.everywhere(signs) if len(seen) >= 4 else {})

    monkeypatch.setattr(train.program, "step", step)
    for _ in range(2):
        with pytest.raises(ValueError, match="iteration 4 ruined"):
            train(tmp_path)
        assert same(params_of(nets.load(tmp_path / "weights.safetensors")), seen[2])


@pytest.mark.slow
def test_the_advice_after_a_run_has_diverged_works(tmp_path):
    with pytest.raises(SystemExit) as ending:
        main(["train", TINY, "--out", str(tmp_path / "a b"), "--set", "learning.final_rate=3e4"])
    assert max(np.abs(x).max() for x in result(tmp_path / "a b")[0].values()) < 5
    with pytest.raises(SystemExit, match=r"^0$"):
        main(shlex.split(ending.value.code.partition("rate: jaxgo ")[2]))
    assert result(tmp_path / "a b-2")[1][-1]["loss"] < 5


@pytest.mark.parametrize("name", ["go[v2]", "a*b? #%20c"])
def test_a_run_resumes_whatever_its_folder_is_called(train, whole, tmp_path, name):
    news = []
    train(tmp_path / name, stop_at=2)
    train(tmp_path / name, news=news)
    assert news == ["resuming after iteration 2"]
    assert same(result(tmp_path / name), result(whole))


def test_a_save_counts_only_once_it_has_been_read_back(train, tmp_path, monkeypatch):
    def spoiling(path, mode, streamed=checkpoints.streamed):
        if mode == "rb":
            path.write_bytes(path.read_bytes().replace(b"NUMPY", b"NUMPZ", 1))
        return streamed(path, mode)

    train(tmp_path, stop_at=3)
    monkeypatch.setattr(checkpoints, "streamed", spoiling)
    with pytest.raises(OSError, match=r"cannot save checkpoint 4.*cannot be read back"):
        train(tmp_path)
    assert folder.saved_iterations(tmp_path) == [3, 2, 1]


def test_a_run_without_its_checkpoints_keeps_its_results(train, whole, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    assert sorted(path.name for path in (whole / "checkpoints").iterdir()) == ["2", "3", "4"]
    shutil.copytree(whole, tmp_path, dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "checkpoints")
    before = contents()
    assert train(tmp_path, stop_at=1) == 4
    with pytest.raises(SystemExit, match="no checkpoint to resume from"):
        main(["train", TINY, "--out", str(tmp_path), "--set", "iterations=5"])
    assert contents() == before


def test_a_second_run_in_the_folder_is_refused(train, tmp_path):
    with (
        folder.claim(tmp_path, train.trainer.recipe.table()),
        pytest.raises(ValueError, match="another run"),
    ):
        train(tmp_path)


def test_a_run_in_a_bucket_resumes_past_a_damaged_checkpoint(train, whole, bucket):
    home, news = place("gs://stand-in/runs/a"), []
    train(home, stop_at=3)
    bucket.objects["stand-in/runs/a/checkpoints/3/shared.npz"] = b"cut short"
    train(home, news=news)
    assert news[-1] == "resuming after iteration 2" and same(result(home), result(whole))
    assert b"cut short" in bucket.objects.values()  # It was moved aside.
    assert folder.names_in(home / "checkpoints") == ["2", "3", "4"]
    assert folder.names_in(home / "snapshots") == ["1.safetensors", "4.safetensors"]
    with pytest.raises(SystemExit, match=r"gs://stand-in/runs/a holds a run with another recipe"):
        main(["train", str(home), "--set", "seed=1"])


def test_of_two_runs_in_a_bucket_the_older_stops_before_it_writes(
    train, whole, bucket, monkeypatch
):
    home, left = place("gs://stand-in/a"), {}
    # Its first weights are still waiting for their checkpoint.
    monkeypatch.setattr(checkpoints.Saving, "is_written", lambda _: False)

    def start_another(row):
        if row["iteration"] == 2:
            train(home)
            left.update(bucket.objects)

    with pytest.raises(ValueError, match="another run has taken over"):
        train(home, report=start_another)
    assert bucket.objects == left and same(result(home), result(whole))


def test_a_checkpoint_names_no_private_field(whole):
    names = np.load(whole / "checkpoints/4/shard-0.npz").files
    assert "sharded-states-own_stones" in names and not any("-_" in name for name in names)


def test_a_runs_folder_is_enough_to_resume_or_to_repeat_it(train, whole, tmp_path, monkeypatch):
    def command(*arguments):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(["train", *map(str, arguments)])

    def program_for(trainer):
        assert trainer.recipe == train.trainer.recipe
        return train.program

    train(tmp_path / "a", stop_at=2)
    monkeypatch.setattr(loop, "Program", program_for)
    monkeypatch.setattr(Matches, "write_sample", lambda *_: None)
    command(tmp_path / "a")
    command(tmp_path / "a", "--out", tmp_path / "b")
    assert same(result(tmp_path / "a"), result(whole)) and same(
        result(tmp_path / "b"), result(whole)
    )
    launches = json.loads((tmp_path / "a" / "run.json").read_text())["launches"]
    assert [(x["after_iteration"], x["jax"]) for x in launches] == [
        (n, jax.__version__) for n in (0, 2)
    ]


def test_snapshots_are_thinned_evenly(train, tmp_path):
    publisher = Publisher(train.trainer, tmp_path)
    publisher._write = lambda snapshot, path: path.touch()
    for iteration in [*range(1, 501), 490]:
        publisher.keep(Snapshot(iteration, None))
    kept = sorted(int(path.stem) for path in (tmp_path / "snapshots").iterdir())
    assert (kept[0], kept[-1]) == (1, 490) and 30 <= len(kept) <= 32 and max(np.diff(kept)) <= 32


def test_a_folder_with_other_files_is_left_alone(train, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(ValueError, match="other files"):
        train(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_run_does_not_resume_after_a_file_that_it_learns_from_has_changed(
    train, tmp_path, monkeypatch
):
    def with_weights(value):
        arrays = {"network.start_from": np.full(3, value)}
        monkeypatch.setattr(train.trainer.source, "inputs", lambda: arrays)

    with_weights(1.0)
    train(tmp_path, stop_at=1)
    assert train(tmp_path, stop_at=2) == 2
    with_weights(2.0)
    with pytest.raises(ValueError, match=r"network.start_from .* has changed since"):
        train(tmp_path)
    folder.write_json(tmp_path / "run.json", {})  # as the message offers, and as stored runs are
    assert train(tmp_path) == 4


def test_a_changed_recipe_is_refused(whole):
    with pytest.raises(SystemExit, match=r"learning.rate was 0.003 and is now 0.1"):
        main(["train", TINY, "--out", str(whole), "--set", "learning.rate=0.1"])


@pytest.mark.parametrize("sample", ["run-format-1.tar.gz", "run-format-2.tar.gz"])
@pytest.mark.slow
def test_a_stored_run_resumes(tmp_path, sample):
    def train(path, stop_at=None, news=()):
        trainer = methods.trainer_of(recipe.read(TINY), folder.stored_settings(path))
        return loop.train(trainer, path, print, getattr(news, "append", print), stop_at).iteration

    shutil.unpack_archive(SAMPLES / sample, tmp_path, filter="data")
    stored, news = result(tmp_path)[0], []
    (tmp_path / "weights.safetensors").unlink()
    train(tmp_path, stop_at=2, news=news)
    assert news == ["resuming after iteration 2"]
    assert same(result(tmp_path)[0], stored)
    assert train(tmp_path) == 4
    assert nets.load(snapshots.file_of(f"{tmp_path}@{1 if '2' in sample else 4}")).largest_komi


def test_a_stored_run_keeps_the_defaults_that_it_ran_with(tmp_path):
    shutil.unpack_archive(SAMPLES / "run-format-1.tar.gz", tmp_path / "run", filter="data")
    (tmp_path / "new.toml").write_text(Path(TINY).read_text().replace("version = 1", ""))
    assert methods.trainer_for(str(tmp_path / "new.toml")).recipe.selfplay.pass_after == 4
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["train", str(tmp_path / "new.toml"), "--out", str(tmp_path / "run"), "--stop-at=2"])
    assert json.loads((tmp_path / "run" / "recipe.json").read_text())["selfplay.pass_after"] == 0


def test_a_checkpoint_of_a_later_format_is_refused_and_kept(train, whole, tmp_path):
    shutil.copytree(whole, tmp_path, dirs_exist_ok=True)
    (tmp_path / "checkpoints/4/notes.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(ValueError, match="has format 3"):
        train(tmp_path)
    assert (tmp_path / "checkpoints/4").is_dir()


def test_the_command_speaks_while_it_compiles_and_then_stops(tmp_path, monkeypatch, capsys):
    def compile_and_run(trainer, folder, report, *_):
        time.sleep(0.2)
        report({"iteration": 4, "seconds": 1, "loss": 2})
        time.sleep(0.2)
        return loop.Reached(4)

    monkeypatch.setattr(metrics, "_BEAT_SECONDS", 0.02)
    monkeypatch.setattr(loop, "train", compile_and_run)
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["train", TINY, "--out", str(tmp_path)])
    said = capsys.readouterr().err
    assert said.startswith("training ") and "still preparing" in said
    assert said.partition("4/4")[2].count("still preparing") <= 1


def test_plot(whole, tmp_path):
    pytest.importorskip("matplotlib")
    with pytest.raises(SystemExit, match="0"):
        main(["plot", str(whole), "--out", str(tmp_path / "curves.svg")])
    assert "policy loss" in (tmp_path / "curves.svg").read_text()
    with pytest.raises(SystemExit, match="not a training run"):
        main(["plot", str(tmp_path)])


def test_plot_gives_ratings_their_intervals_and_seeds_one_colour(bucket, monkeypatch):
    figure = pytest.importorskip("matplotlib.figure").Figure
    drawn, runs = [], [place(f"gs://stand-in/{name}") for name in "abc"]
    monkeypatch.setattr(figure, "savefig", lambda self, *_, **__: drawn.extend(self.axes))
    for run, seed, moves in zip(runs, (0, 1, 0), (3, 3, 5), strict=True):
        settings = {"seed": seed, "selfplay.games": 2, "selfplay.moves": moves}
        folder.write_json(run / "recipe.json", settings | {"evaluation.games": 400})
        row = {"iteration": 7, "win_rate_vs_x": 0.5, "elo_vs_x": 0.0}
        write_atomically(run / "metrics.jsonl", json.dumps(row))
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["plot", *map(str, runs), "--against", "positions", "--only", "elo"])
    assert len(drawn) == 1
    first, second, third = (line.get_color() for line in drawn[0].lines)
    assert first == second != third and "stand-in/a/curves.png" in bucket.objects
    assert [line.get_xdata()[0] for line in drawn[0].lines] == [42, 42, 70]
    # The standard error of even log odds is 2 / sqrt(games).
    band, reach = drawn[0].collections[0].get_paths()[0].vertices[:, 1], 0.196 * 400 / np.log(10)
    assert (band.min(), band.max()) == pytest.approx((-reach, reach), rel=0.01)


def test_a_snapshot_is_a_player_that_brings_its_board_and_komi(whole, monkeypatch):
    def command(*specs):
        with pytest.raises(SystemExit) as ending:
            main(["match", *specs])
        return ending.value.code

    def match(specs, rules, games, komi, **_):
        raise SystemExit((rules.size, komi))

    monkeypatch.setattr("jaxgo.arena.match", match)
    assert command("random", f"{whole}@1:simulations=0") == ((3, 3), 0.5)
    assert command("random", f"{whole}@1", "--komi", "2") == ((3, 3), 2)
    assert "no snapshot of iteration 2; it has 1, 4" in command("random", f"{whole}@2")
    names = f"{whole}@1", f"{whole}@4", f"{whole}/weights.safetensors"
    first, last, newest = (players.make(name, Rules(3)).fingerprint for name in names)
    assert first != last == newest


def test_plot_replaces_only_its_own_drawing_of_the_same_curves(tmp_path):
    def plot(*flags):
        with pytest.raises(SystemExit) as ending:
            main(["plot", str(tmp_path), *map(str, flags)])
        return ending.value.code

    pytest.importorskip("matplotlib")
    (tmp_path / "metrics.jsonl").write_text('{"iteration": 1, "seconds": 1, "loss": 2}')
    (tmp_path / "link.png").symlink_to(tmp_path / "metrics.jsonl")
    assert "also an input" in plot("--out", tmp_path / "link.png")
    assert [plot(), plot("--against", "hours"), plot()] == [0, 0, 0]
    assert sorted(path.name for path in tmp_path.glob("curves*")) == ["curves-2.png", "curves.png"]
