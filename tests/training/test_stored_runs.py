"""A run of each method opens whole: as the first release stored it on two devices, or for `distil`
as the release that brought it did, when it had an optimiser of its own and normalised students."""

import shutil
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from jaxgo import training
from jaxgo.training.run.folder import progress, weights_in
from tests.diagrams import same
from tests.processes import JAXGO, run

pytestmark = pytest.mark.slow
SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch, unoptimised):
    for sample in ("runs-format-1.tar.xz", "distil-format-2.tar.xz"):
        shutil.unpack_archive(SAMPLES / sample, tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "name",
    ["selfplay", "dqn", "supervised", "value", "pipeline/policy", "pipeline/rollout", "distil"],
)
def test_a_checkpoint_passes_its_checksum_and_gives_the_stored_weights(name, capsys):
    stored, reached = load_file(path := weights_in(Path(name))), progress(Path(name))
    path.unlink()
    assert len(training.train(Path(name), stop_at=reached).metrics) == reached
    assert f"resuming after iteration {reached}" in capsys.readouterr().err
    assert same(load_file(path), stored)


def test_a_student_keeps_the_activation_that_it_began_with():
    assert training.train("./distil", stop_at=1).network.architecture.activation == "silu"


def test_the_ownership_method_goes_on_and_then_moves_to_fewer_devices():
    """It has a row of losses for each device."""
    done = run([*JAXGO, "train", "./ownership"], JAX_NUM_CPU_DEVICES="2")
    assert done.returncode == 0 and "resuming after iteration 1" in done.stderr
    assert len(training.train("./ownership", settings={"iterations": 3}).metrics) == 3


def test_a_pipeline_that_has_moved_goes_on(capsys):
    """It stopped after REINFORCE, whose checkpoint holds a pool of policies."""
    recipe = Path(__file__).with_name("tiny-pipeline.toml")
    settings = {"records.files": "games.safetensors", "reinforce.iterations": 4}
    settings |= {"policy.network.filters": 1, "value.network.filters": 1}
    moved = training.train(recipe, out="pipeline", settings=settings, stop_at=3)
    assert "resuming after iteration 3" in capsys.readouterr().err
    assert moved.folder == Path("pipeline/reinforce") and len(moved.metrics) == 3
