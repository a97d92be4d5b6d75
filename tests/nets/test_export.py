"""Networks leave by `jax.export`, for batches of any size."""

import jax
import numpy as np
import pytest
from flax import nnx
from jax import export

from jaxgo import nets

pytestmark = pytest.mark.usefixtures("unoptimised")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "shape", "depth"),
    [
        (nets.Network, nets.Architecture((3, 3), 2, 4), 16),
        (nets.Network, nets.Architecture((3, 3), 2, 4, isotropic=True), 16),
        (nets.KataGoNetwork, nets.KataGoArchitecture.nested(1, 8), 41),
    ],
)
def test_a_network_is_exported_with_a_symbolic_batch(kind, shape, depth):
    pytest.importorskip("flatbuffers")
    network = jax.jit(kind(shape, rngs=nnx.Rngs(0)).__call__)
    planes = jax.ShapeDtypeStruct(export.symbolic_shape(f"batch, 3, 3, {depth}"), np.float32)
    stored = export.deserialize(export.export(network)(planes).serialize())
    for size in (1, 3):
        planes = np.random.default_rng(0).uniform(size=(size, 3, 3, depth)).astype(np.float32)
        jax.tree.map(
            lambda x, y: np.testing.assert_allclose(x, y, 1e-4, 1e-6),
            stored.call(planes),
            network(planes),
        )
