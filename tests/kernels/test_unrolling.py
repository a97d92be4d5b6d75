"""An unrolled program computes what XLA does, on each machine that a CPU can run."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxgo import kernels
from jaxgo.kernels import tpu
from jaxgo.kernels.unrolling import unroll
from tests.diagrams import same

EDGES = np.array([0, 1, 2, 31, 32, 33, 64, 2**31 - 1, 2**31, 2**32 - 32, 2**32 - 1], np.uint32)
WORDS = np.concatenate([EDGES, np.random.default_rng(0).integers(2**32, size=9, dtype=np.uint32)])
PAIRS = np.stack(np.meshgrid(WORDS, WORDS)).reshape(2, -1)


def every_operation(pairs):
    (a, b), (x, y) = pairs, pairs.astype(jnp.int32)
    words = [a & b, a | ~b, a ^ b, a + b, 5 - a, a * b, a << b, a >> b, np.uint32(1) << b, a >> 32]
    words += [lax.population_count(a), lax.clz(a), jnp.where(a < b, a, 7), pairs[::-1][0]]
    signed = [x >> y, -x, jnp.maximum(x, y), jnp.minimum(x, 3), (x < y).astype(jnp.int32)]
    signed += [lax.div(x, np.int32(7)), abs(x), (-x.astype(jnp.int8)).astype(jnp.int32)]
    flags = [a < b, a >= b, x <= y, x > y, a == b, x != 0, a.astype(bool) & ~(a > 40)]
    padded = lax.pad(pairs, np.uint32(9), [(-1, 2, 1), (0, 0, 0)])
    return words, signed, flags, padded, pairs.sum(0, dtype=jnp.uint32), jnp.stack(flags).any(0)


def bit_length(pairs):
    """Its lanes need different numbers of turns, and it has a loop in a loop."""

    def halve(_, carry):
        return carry[0] >> 1, carry[1] + (carry[0] != 0).astype(jnp.int32)

    def stretch(carry):
        return lax.fori_loop(np.int32(0), np.int32(3), halve, carry)

    start = (pairs[0], jnp.zeros_like(pairs[0], jnp.int32))
    return lax.while_loop(lambda carry: (carry[0] != 0).any(), stretch, start)[1]


def swaps(pairs):
    """Carried words change places, and one loop has no turns."""
    none = lax.while_loop(lambda x: (x != x).any(), lambda x: x + 1, pairs[0])
    return none, lax.fori_loop(np.int32(0), np.int32(3), lambda _, x: x[::-1], tuple(pairs))


@pytest.mark.parametrize("function", [every_operation, bit_length])
def test_numpy_and_the_tpus_kernel_agree_with_xla(function):
    with kernels.using("on"):
        assert same(kernels.as_kernel(function, PAIRS), jax.jit(function)(PAIRS))
    program = unroll(function, [jax.ShapeDtypeStruct((2, 1), jnp.uint32)]).program
    words = PAIRS.view(np.int32)
    assert same(tpu.run(program, jnp.asarray(words), interpret=True), program.with_numpy(words))


@pytest.mark.parametrize("function", [every_operation, bit_length, swaps])
def test_ptx_agrees_with_xla(card, function):
    def lanes_first(pairs):
        return jax.tree.map(jnp.transpose, function(pairs.T))

    with kernels.using("on"):
        assert same(kernels.as_kernel(function, PAIRS), jax.jit(function)(PAIRS))
        assert same(kernels.as_kernel(lanes_first, PAIRS.T, axis=0), jax.jit(lanes_first)(PAIRS.T))
    assert card[-2:] == [512, 512]


@pytest.mark.parametrize("function", [lambda x: x * 0.5, lambda x: x.astype(jnp.int16), jnp.sort])
def test_what_a_kernel_cannot_hold_is_refused_or_left_to_xla(function, monkeypatch, caplog):
    with kernels.using("on"), pytest.raises(NotImplementedError, match="a kernel cannot"):
        kernels.as_kernel(function, PAIRS)
    monkeypatch.delenv("JAXGO_KERNELS", raising=False)
    assert same(kernels.as_kernel(function, PAIRS), function(PAIRS))
    assert len(caplog.messages) == 1 and "a kernel cannot" in caplog.text
