import functools
import gc
import itertools
import os
import shutil
import tarfile
from pathlib import Path

import jax
import pytest

from jaxgo import _cache

# The workers, and the commands that they start, share one GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax.config.update("jax_numpy_rank_promotion", "raise")
# A GPU would round float32 products to TF32, which is coarser than the tests' tolerances.
jax.config.update("jax_default_matmul_precision", "highest")

# Together they halve the time to compile. jax 0.11 removed the older emitters.
QUICK_FLAGS = "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true"
QUICK_FLAGS += " --xla_cpu_use_fusion_emitters=false" * (jax.__version_info__ < (0, 11))


def pytest_configure(config):
    """The default run is mostly compilation. Workers and commands inherit these settings."""
    if hasattr(config, "workerinput"):
        return
    if config.option.markexpr == "not slow":
        os.environ["XLA_FLAGS"] = f"{QUICK_FLAGS} {os.environ.get('XLA_FLAGS', '')}".strip()
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        kept = {
            "jax_compilation_cache_dir": str(config.rootpath / ".jax_cache"),
            "jax_persistent_cache_min_compile_time_secs": 0.2,
        }
        for name, value in kept.items():
            jax.config.update(name, value)
            os.environ[name.upper()] = str(value)
        _cache._trim(config.rootpath / ".jax_cache", True)


@pytest.fixture(autouse=True)
def no_kept_traces(monkeypatch):
    """A command that keeps its traces must not lend them to a later test, which may patch."""
    monkeypatch.setattr("jaxgo._traces._folder", None)


@pytest.fixture(scope="module", autouse=True)
def few_programs():
    """Each compiled program holds memory maps, and Linux allows a process 65,530 of those."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 30_000:
        jax.clear_caches()
        gc.collect()


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """`data("pro19")` is a folder of real records, from $JAXGO_DATA or `shared/data` beside the
    checkout. There it may be packed as `pro19.tar.xz`. The test is skipped without it."""
    root = Path(os.environ.get("JAXGO_DATA") or Path(__file__).parents[2] / "shared" / "data")

    @functools.cache
    def find(name, most=None):
        """`most` limits the files unpacked, for a test that reads only the first."""
        if (root / name).exists():
            return root / name
        if not (packed := root / f"{name}.tar.xz").exists():
            pytest.skip(f"needs the game records '{name}' in {root}, or under $JAXGO_DATA")
        folder = tmp_path_factory.mktemp("data")
        with tarfile.open(packed, "r|xz") as archive:
            for member in itertools.islice(archive, most):
                archive.extract(member, folder, filter="data")
        return folder / name

    return find


@pytest.fixture(scope="session")
def gnugo():
    """The path of GNU Go. CI must have it; elsewhere the test is skipped without it."""
    path = shutil.which("gnugo") or shutil.which("gnugo", path="/usr/games")
    if not path:
        (pytest.fail if os.environ.get("JAXGO_CI") else pytest.skip)("needs GNU Go")
    return path


@pytest.fixture(scope="module")
def unoptimised():
    """For tests that compile much and compute little."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(scope="module", autouse=True)
def quick_by_default(request):
    """The default run is mostly compilation. The slow tests get the machine code that users do."""
    # These two folders compute much, and choose for each file.
    is_exempt = request.path.parent.name in ("kernels", "training")
    with pytest.MonkeyPatch.context() as patch:
        if request.config.option.markexpr == "not slow" and not is_exempt:
            request.getfixturevalue("unoptimised")
            patch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
        yield
