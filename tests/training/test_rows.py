"""KataGo's training data."""

import jax
import numpy as np
import pytest

from jaxgo import nets, training
from jaxgo.training import losses, methods
from jaxgo.training.data import rows
from tests.diagrams import same

pytestmark = pytest.mark.usefixtures("unoptimised")


def write(path, garbage=0, **changes):
    """Two rows on a 2x3 board. The second has no weight but for its policy and its lead."""
    planes, visits = np.zeros((2, 22, 19, 19), np.uint8), np.zeros((2, 2, 362), np.int16)
    targets, owners = np.zeros((2, 80), np.float32), np.zeros((2, 5, 19, 19), np.int8)
    planes[:, 0, :2, :3], planes[:, 1, 0, 1], planes[:, 6, 1, 0] = 1, 1, 1
    visits[:, 0, [21, 361]], visits[:, 1, 2], owners[:, 0, 1, 2] = (
        (30, 10),
        (5, garbage),
        (-1, garbage),
    )
    targets[0, [1, 20, 21, 25, 26, 27, 28]] = 1, -4.5, garbage, 2, 1, 1, 1
    targets[1, [0, 20, 21, 25, 26, 29, 35]] = garbage, garbage, 3, 1, 0.5, 1, 1
    targets[:, 41] = 2**21
    arrays = {
        "binaryInputNCHWPacked": np.packbits(planes.reshape(2, 22, -1), 2),
        "globalInputNC": np.arange(38, dtype=np.float32).reshape(2, 19),
        "policyTargetsNCMove": visits,
        "globalTargetsNC": targets,
        "valueTargetsNCHW": owners,
    }
    np.savez(path, **{name: x for name, x in (arrays | changes).items() if x is not None})
    return path


def test_a_row_becomes_planes_and_targets_and_its_weights_are_obeyed(tmp_path):
    clean, spoilt = (
        rows.as_batch(rows.read([write(tmp_path / "a.npz", n)], (3, 3))[0], (3, 3)) for n in (0, 1)
    )
    assert same(clean, spoilt) and clean.has_result.tolist() == [True, False]
    assert clean.legal[0].tolist() == [1, 0, 1, 0, 1, 1, 0, 0, 0, 1]
    assert clean.policy[0].tolist() == [0] * 5 + [0.75, 0, 0, 0, 0.25]
    assert clean.planes[1, :, 0, 22].tolist() == [19, 19, 0] and clean.ownership[0, 1, 2] == -1
    zeros, owners = np.zeros(2, np.float32), np.zeros((2, 3, 3), np.float32)
    outputs = nets.Outputs(np.zeros((2, 10), np.float32), zeros, owners, lead=zeros)
    found = [loss(outputs, clean) for loss in (losses.policy, losses.value, losses.ownership)]
    np.testing.assert_allclose(found, [2.5 * np.log(5) / 2, np.log(2), np.log(2)], rtol=1e-6)
    assert losses.score(outputs, clean, delta=9.0) == pytest.approx((2 * 4.5**2 + 3**2) / 4)
    assert next(training.minibatches(tmp_path, 5)).planes.shape == (5, 19, 19, 41)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"globalInputNC": None}, {}, "not KataGo's training data: it has no globalInputNC"),
        ({"globalInputNC": np.zeros((2, 14))}, {}, r"float64\[2, 14\], not \[2, 19\]"),
        ({"globalInputNC": np.array([print, print])}, {}, "not KataGo's training data"),
        ({"globalInputNC": np.full((2, 19), np.nan)}, {}, "holds a NaN"),
        ({}, {"size": 2}, "none has a board that fits in 2x2"),
        ({}, {"part": "test"}, "none falls in the test part"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, changes, options, message):
    with pytest.raises(ValueError, match=message):
        training.minibatches([write(tmp_path / "a.npz", **changes)], 4, **options)


def test_a_network_with_other_inputs_is_refused():
    with pytest.raises(ValueError, match=r"this network takes 16: set network\.kind=katago"):
        methods.trainer_for("9x9-records", ["records.files=rows.npz"])


@pytest.mark.slow
def test_katagos_own_network_foretells_the_real_rows(data):
    folder = data("katago")
    batch = next(training.minibatches(folder / "training-rows.npz", 32))
    network = nets.load(next(folder.glob("g170-b6c96*")))
    outputs = jax.jit(lambda planes: network(planes))(batch.planes)
    metrics = losses.standard(outputs, batch)[1]
    assert float(metrics["policy_accuracy"]) > 0.2
    assert (outputs.ownership * batch.ownership > 0).sum() > 0.7 * (batch.ownership != 0).sum()


@pytest.mark.slow
def test_a_recipe_trains_katagos_class_on_the_real_rows(data, tmp_path):
    settings = {"records.files": data("katago") / "training-rows.npz", "game.size": 13}
    settings |= {"network.kind": "katago", "network.blocks": 1, "network.channels": 16}
    settings |= {"iterations": 10, "learning.batch": 16, "learning.updates": 24}
    settings |= {"evaluation.opponents": [], "records.validation_share": 0.2}
    run = training.train("9x9-records", out=tmp_path, settings=settings)
    assert run.metrics[-1]["policy_loss"] < run.metrics[0]["policy_loss"] - 0.5
    nets.save(run.network, tmp_path / "mine.bin.gz")
    assert nets.load(tmp_path / "mine.bin.gz").architecture.version == 15
