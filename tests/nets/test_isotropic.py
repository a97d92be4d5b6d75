"""The isotropic layer is a convolution, and a network of them has no favourite direction."""

import jax
import numpy as np
import pytest
from flax import nnx
from scipy.signal import correlate

from jaxgo import nets
from jaxgo.nets import isotropic, protocol
from jaxgo.training.optimiser import as_matrix

RANDOM = np.random.default_rng(0)
SHAPE = nets.Architecture((5, 5), 2, 8, isotropic=True)


def normal(*shape):
    return np.float32(RANDOM.normal(size=shape))


@pytest.mark.parametrize("size", [(4, 5), (1, 1), (1, 3)])
@pytest.mark.parametrize("method", [isotropic.by_rings, isotropic.as_convolution])
def test_it_equals_scipys_convolution(method, size):
    planes, kernel = normal(2, *size, 3), normal(3, 3, 2)
    point, side, corner = kernel[..., 1]
    whole = [[corner, side, corner], [side, point, side], [corner, side, corner]]
    expected = correlate(np.pad(planes[1], ((1, 1), (1, 1), (0, 0))), whole, "valid")[..., 0]
    np.testing.assert_allclose(jax.jit(method)(planes, kernel)[1, ..., 1], expected, atol=1e-5)


def test_its_gradients_equal_the_convolutions():
    given = normal(2, 4, 5, 3), normal(3, 3, 2)

    def slopes(method):
        return jax.jit(jax.grad(lambda *x: (method(*x) ** 3).sum(), (0, 1)))(*given)

    pairs = zip(slopes(isotropic.by_rings), slopes(isotropic.as_convolution), strict=True)
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-2)


def test_a_saved_network_says_the_same_under_every_symmetry(tmp_path):
    nets.save(nets.Network(SHAPE, rngs=nnx.Rngs(0)), tmp_path / "it.safetensors")
    network = nets.load(tmp_path / "it.safetensors")
    planes = np.repeat(normal(1, 5, 5, 16), 8, 0)
    found = jax.jit(lambda x: protocol.forward(network, x, np.arange(8, dtype=np.int32)))(planes)
    assert network.architecture == SHAPE and found.policy[0].std() > 0.01
    for head in jax.tree.leaves(found):
        np.testing.assert_allclose(head, np.repeat(head[:1], 8, 0), atol=1e-5)


@pytest.mark.parametrize("dense", [False, True])
def test_muon_takes_the_three_rings_as_one_matrix(dense):
    place = (jax.tree_util.DictKey("kernel"),)
    assert as_matrix(place, normal(3, 8, 8), dense).reduction_axis == (0, 1)
