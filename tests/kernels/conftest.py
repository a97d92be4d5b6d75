import functools

import jax
import pytest

from jaxgo.kernels import primitive, self_test
from tests.kernels import card as imagined


@pytest.fixture
def card(monkeypatch):
    """The CPU passes for a card that has had no self-test. This lists its launches."""
    if jax.default_backend() != "cpu":
        pytest.skip("the interpreter needs JAX_PLATFORMS=cpu")
    imagined.insert(monkeypatch)
    monkeypatch.setattr(self_test, "_verdict", functools.cache(self_test._verdict.__wrapped__))
    imagined.launches.clear()
    # Outside `jit`, a kernel would run as it did before there was a card, or after.
    primitive._compiled.clear_cache()
    yield imagined.launches
    primitive._compiled.clear_cache()
