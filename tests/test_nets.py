import json
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy
from flax import nnx
from scipy.signal import correlate

import jaxgo
from jaxgo import nets
from jaxgo.nets.counting import by_the_rules
from tests.diagrams import same

SAMPLE = Path(__file__).parent / "samples" / "weights-format-1.safetensors"
RANDOM = np.random.default_rng(0)
PLANES, KERNEL = (RANDOM.normal(size=s).astype(np.float32) for s in ((2, 4, 5, 3), (3, 3, 3, 2)))


def judge(network, game, **options):
    evaluate, params = nets.evaluator(network, **options)
    states = jax.tree.map(lambda x: np.stack([x] * 16), game.state)
    return jax.jit(evaluate)(params, jax.random.key(0), states)


def test_the_convolution_equals_scipys():
    padded = np.pad(PLANES[0], ((1, 1), (1, 1), (0, 0)))
    expected = correlate(padded, KERNEL[..., 1], "valid")[..., 0]
    np.testing.assert_allclose(nets.convolve(PLANES, KERNEL)[0, ..., 1], expected, atol=1e-5)


def test_its_gradients_equal_jaxs():
    def plain(planes, kernel):
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(planes, kernel, (1, 1), "SAME", None, None, layout)

    def gradients(convolve):
        return jax.grad(lambda *pair: (convolve(*pair) ** 3).sum(), (0, 1))(PLANES, KERNEL)

    for ours, theirs in zip(gradients(nets.convolve), gradients(plain), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-3)


def test_weights_come_back_exactly(tmp_path):
    network = nets.Network(nets.Architecture((3, 4), 2, 4), rngs=nnx.Rngs(0))
    nets.save(network, tmp_path / "net.safetensors")
    loaded = nets.load(tmp_path / "net.safetensors")
    assert loaded.architecture == network.architecture
    assert same(nnx.state(loaded), nnx.state(network))


def test_a_file_of_format_1_says_what_it_said_when_it_was_written():
    logits, value = judge(nets.load(SAMPLE), jaxgo.Game(5).play("C3", "B2"), symmetries=False)
    np.testing.assert_allclose(
        [*logits[0, [0, 7, 25]], value[0]], [-0.05281, -0.20281, 0.51785, 0.95492], atol=1e-4
    )


def test_logits_are_turned_back_and_stay_float32():
    """A network that only looks for the opponent's stones must point at them from any side."""
    network = nets.load(SAMPLE)
    nnx.update(network, jax.tree.map(lambda x: 0 * x, nnx.state(network)))
    network.stem.kernel[...] = network.stem.kernel[...].at[1, 1, 2, 0].set(1)
    network.point_head.kernel[...] = network.point_head.kernel[...].at[0, 0].set(1)
    logits, value = judge(network, jaxgo.Game(5).play("B5"), dtype="bfloat16")
    assert logits.argmax(1).tolist() == [1] * 16
    assert logits.dtype == value.dtype == np.float32


@pytest.mark.parametrize(
    ("header", "tensors", "cause"),
    [
        ({"format": 2}, {}, "format is 2"),
        ({"kind": "other"}, {}, "kind is 'other'"),
        ({"architecture": {"blocks": 10**9}}, {}, "blocks must be"),
        ({}, {"stem.bias": np.zeros(5, np.float32)}, "stem.bias has shape"),
        ({}, {"stem.bias": np.full(4, np.nan, np.float32)}, "NaN"),
        ({}, {"extra": np.zeros(1, np.float32)}, "more tensors"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, header, tensors, cause):
    with safetensors.safe_open(SAMPLE, "np") as file:
        metadata = {"jaxgo": json.dumps(json.loads(file.metadata()["jaxgo"]) | header)}
    tensors = safetensors.numpy.load_file(SAMPLE) | tensors
    safetensors.numpy.save_file(tensors, tmp_path / "bad", metadata)
    with pytest.raises(ValueError, match=cause):
        nets.load(tmp_path / "bad")


def test_a_cut_file_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes(SAMPLE.read_bytes()[:-50])
    with pytest.raises(ValueError, match="cannot load the weights"):
        nets.load(tmp_path / "cut")


def test_a_network_is_shown_no_larger_komi_than_it_learned(tmp_path):
    nets.save(nets.load("jaxgo-9x9"), tmp_path / "copy.safetensors")
    evaluate, params = nets.evaluator(nets.load(tmp_path / "copy.safetensors"), symmetries=False)
    komis = np.array([11.5, 40, -11.5, -40])
    states = jax.vmap(lambda komi: jaxgo.new_game(jaxgo.Rules(9, "simple"), komi))(komis)
    found = jax.jit(evaluate)(params, jax.random.key(0), states)
    np.testing.assert_allclose(found.logits[::2], found.logits[1::2], atol=1e-4)
    np.testing.assert_allclose(found.lead[1::2] - found.lead[::2], [-28.5, 28.5], atol=1e-3)
    assert found.value[1] < -0.9 and found.value[3] > 0.9


def test_a_networks_lead_and_value_pay_the_group_tax():
    owners = np.tile(np.array([1.0, 1, -1, 1, 1]), (1, 5, 1))
    start = jaxgo.new_game(jaxgo.Rules.named("stone-scoring", 5), komi=14)
    states = jax.tree.map(lambda x: x[None], start)
    found = by_the_rules(states, np.inf, np.zeros((1, 26)), np.ones(1), owners)
    assert found.lead[0] == (20 - 4) - (5 - 2) - 14 and found.value[0] < -0.5
