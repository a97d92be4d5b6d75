import functools
import gc
import itertools
import os
import shutil
import sys
import tarfile
from pathlib import Path

import jax
import pytest

from jaxgo import _cache, _compiling

# The workers, and the commands that they start, share one GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax.config.update("jax_numpy_rank_promotion", "raise")
# A GPU would round float32 products to TF32, which is coarser than the tests' tolerances.
jax.config.update("jax_default_matmul_precision", "highest")

# Together they halve the time to compile. jax 0.11 removed the older emitters.
QUICK_FLAGS = "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true"
QUICK_FLAGS += " --xla_cpu_parallel_codegen_split_count=1"  # The workers keep the cores busy.
QUICK_FLAGS += " --xla_cpu_use_fusion_emitters=false" * (jax.__version_info__ < (0, 11))
# A compiler allocates small blocks by the million. These let glibc keep more of them at hand.
MALLOC = "glibc.malloc.tcache_count=4000:glibc.malloc.top_pad=0x4000000"

# Paths under tests/, or their beginnings. The board's slow tests are marked `board`.
BOARD = ("go/", "kernels/", "test_features", "test_guided", "test_patterns", "test_playouts")
# Their slow tests would lose more time in running than they save in compiling.
COMPUTE_MUCH = ("test_docs", "test_notebooks", "engine/test_one_count", "search/test_solve")
COMPUTE_MUCH += ("gtp/test_pipes", "gtp/test_rules_in_force", "gtp/test_thinking")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="compile as the default run does")


def is_quick(config):
    """If not, the tests get the machine code that users do."""
    return config.option.quick or config.option.markexpr == "not slow"


def name_of(node):
    return node.path.relative_to(Path(__file__).parent).as_posix()


def pytest_itemcollected(item):
    if item.get_closest_marker("slow") and name_of(item).startswith(BOARD):
        item.add_marker("board")


def pytest_configure(config):
    """The default run is mostly compilation. Workers and commands inherit these settings."""
    _compiling.trace_quickly()
    cache = config.rootpath / ".jax_cache"
    if sys.dont_write_bytecode:
        # Or each command that a test starts may spend seconds on compiling JAX's own source.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(cache / "bytecode"))
    if hasattr(config, "workerinput"):
        return
    os.environ.setdefault("GLIBC_TUNABLES", MALLOC)
    if is_quick(config):
        os.environ["XLA_FLAGS"] = f"{QUICK_FLAGS} {os.environ.get('XLA_FLAGS', '')}".strip()
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        kept = {
            "jax_compilation_cache_dir": str(cache),
            "jax_persistent_cache_min_compile_time_secs": 0.2,
        }
        for name, value in kept.items():
            jax.config.update(name, value)
            os.environ[name.upper()] = str(value)
        _cache._trim(cache, True)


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
def quick_module(request):
    """The folders `kernels` and `training` compute much, and choose for each file."""
    name = name_of(request.node)
    is_exempt = name.startswith(("kernels/", "training/"))
    is_exempt |= name.startswith(COMPUTE_MUCH) and request.config.option.markexpr != "not slow"
    with pytest.MonkeyPatch.context() as patch:
        if is_quick(request.config) and not is_exempt:
            request.getfixturevalue("unoptimised")
            patch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
        yield
