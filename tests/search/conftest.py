import jax
import pytest


@pytest.fixture(scope="module", autouse=True)
def _compile_quickly():
    """These searches take far longer to compile than to run."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
