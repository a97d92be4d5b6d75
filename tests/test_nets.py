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
from jaxgo.nets import winograd
from jaxgo.nets.counting import by_the_rules
from tests.diagrams import same
from tests.networks import Mine

SAMPLE = Path(__file__).parent / "samples" / "weights-format-1.safetensors"


def judge(network, game, **options):
    evaluate, params = nets.evaluator(network, **options)
    states = jax.tree.map(lambda x: np.stack([x] * 16), game.state)
    return jax.jit(evaluate)(params, jax.random.key(0), states)


# The last two are large enough for Winograd's method, with whole tiles and without.
SHAPES = pytest.mark.parametrize("shape", [(4, 5, 3, 2), (12, 16, 48, 50), (19, 9, 50, 48)])


def planes_and_kernel(rows, cols, inputs, outputs):
    random = np.random.default_rng(0)
    kernel = random.normal(size=(3, 3, inputs, outputs)) / np.sqrt(9 * inputs)
    return np.float32(random.normal(size=(2, rows, cols, inputs))), np.float32(kernel)


@SHAPES
def test_the_convolution_equals_scipys(shape):
    planes, kernel = planes_and_kernel(*shape)
    assert winograd.pays(planes, kernel) == (shape[2] > 3)
    padded = np.pad(planes[1], ((1, 1), (1, 1), (0, 0)))
    expected = correlate(padded, kernel[..., 1], "valid")[..., 0]
    found = jax.jit(nets.convolve)(planes, kernel)
    np.testing.assert_allclose(found[1, ..., 1], expected, atol=5e-5)


@SHAPES
def test_its_gradients_equal_jaxs(shape):
    def plain(planes, kernel):
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(planes, kernel, (1, 1), "SAME", None, None, layout)

    def gradients(convolve):
        slopes = jax.grad(lambda *pair: (convolve(*pair) ** 3).sum(), (0, 1))
        return jax.jit(slopes)(*planes_and_kernel(*shape))

    for ours, theirs in zip(gradients(nets.convolve), gradients(plain), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5 * np.abs(theirs).max())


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
    found = by_the_rules(states, np.inf, nets.Outputs(np.zeros((1, 26)), np.ones(1), 20 * owners))
    assert found.lead[0] == (20 - 4) - (5 - 2) - 14 and found.value[0] < -0.5


def batch_of(game, count=2):
    return jax.tree.map(lambda x: np.stack([x] * count), game.state)


def test_a_users_network_is_saved_whole_and_judges_without_dropout(tmp_path):
    network, states = Mine(), batch_of(jaxgo.Game(5).play("C3", "B2"))
    network(np.random.default_rng(0).random((4, 5, 5, 2), np.float32))  # moves its statistics
    nets.save(network, tmp_path / "mine")
    loaded = nets.load(tmp_path / "mine", into=Mine(1))
    assert nets.fingerprint(loaded) == nets.fingerprint(network) != nets.fingerprint(Mine())
    assert loaded.dropout.rngs() == network.dropout.rngs()
    seen = nets.predict(loaded, states)
    assert same(seen.policy[0], seen.policy[1]) and seen.lead is seen.ownership is None
    assert seen.policy[0, 12] == 0 and seen.policy[0].sum() == pytest.approx(1)
    evaluate, _ = nets.evaluator(network, symmetries=False)
    assert evaluate is nets.evaluator(loaded, symmetries=False)[0]
    value = jax.jit(evaluate)(nnx.state(network), jax.random.key(0), states).value
    np.testing.assert_allclose(value, seen.value, atol=1e-6)
    assert not network.dropout.deterministic


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_weights_may_be_stored_in_16_bits(tmp_path, dtype):
    nets.save(network := nets.load(SAMPLE), tmp_path / "half", dtype=dtype)
    assert safetensors.numpy.load_file(tmp_path / "half")["stem.kernel"].itemsize == 2
    kernel = nets.load(tmp_path / "half").stem.kernel[...]
    assert same(kernel, network.stem.kernel[...].astype(dtype).astype(np.float32))


def test_a_network_that_does_not_fit_a_file_is_refused_and_left_as_it_was(tmp_path):
    nets.save(Mine(), tmp_path / "mine")
    before = nets.fingerprint(wider := Mine(width=9))
    for into, cause in (
        (None, "it holds a Mine.*into="),
        (wider, r"first.bias has shape \(8,\), and Mine needs \(9,\)"),
        (nets.load(SAMPLE), "it lacks .* of Network's tensors"),
    ):
        with pytest.raises(ValueError, match=cause):
            nets.load(tmp_path / "mine", into=into)
    assert nets.fingerprint(wider) == before


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (lambda x: (x[:, :25], x[:, 0]), r"policy of shape \(2, 26\).*not \(2, 25\)"),
        (lambda x: (x[:, :26], x[:, :1]), r"value of shape \(2,\).*not \(2, 1\)"),
        (lambda x: nets.Outputs(x[:, :26], x[:, 0], x[:, :25]), r"ownership of shape \(2, 5, 5\)"),
        (lambda x: x, r"Outputs or \(policy, value\), not \(2, 400\)"),
    ],
)
def test_a_wrong_shape_is_named(result, cause):
    class Wrong(nnx.Module):
        def __call__(self, planes):
            return result(planes.reshape(2, -1))

    with pytest.raises(ValueError, match=cause):
        nets.predict(Wrong(), batch_of(jaxgo.Game(5)))


def test_a_network_that_knows_the_rules_sees_the_game_as_it_is_and_gives_its_own_lead():
    class Knowing(nnx.Module):
        knows_rules = True

        def __init__(self):
            self.unhashable = [1]

        def features(self, state):
            return (jaxgo.board(state) + state.komi)[..., None]

        def __call__(self, planes):
            komi, stones = planes[:, 2, 2, 0], planes[..., 0] - planes[:, 2:3, 2:3, 0]
            return nets.Outputs(np.zeros((2, 26)), 0 * komi, 20 * stones, lead=komi)

    game = jaxgo.Game(rules=jaxgo.Rules.named("japanese", 5), komi=6.5).play("B5")
    seen = nets.predict(Knowing(), batch_of(game), symmetry=np.array([0, 5]))
    assert seen.lead.tolist() == [6.5, 6.5] and same(seen.policy[:, 0], seen.policy[:, 25])
    np.testing.assert_allclose(seen.ownership, [jaxgo.board(game.state)] * 2)
