"""The commands' cache stays small, and gets over an interrupted write."""

import os
import sys
import time
import zlib

import pytest

from jaxgo import _cache
from tests.processes import JAXGO, run

# A command that compiles one small program.
COMPILES = """
import jax
from jaxgo.cli import _main, plot
plot.run = lambda options: print(jax.jit(lambda x: x * 3 + 1)(2))
_main.main(["plot"])
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "jaxgo" / "traces").mkdir(parents=True)
    return tmp_path / "jaxgo"


def command(**environment):
    done = run([JAXGO[0], "-c", COMPILES], **environment)
    assert (done.returncode, done.stdout) == (0, "7\n"), done.stderr
    return done.stderr


def aged(path, megabytes, days):
    with path.open("wb") as file:
        file.truncate(megabytes * 10**6)  # It takes no room on the disk.
    os.utime(path, (time.time() - days * 86400,) * 2)
    return path


def test_an_entry_that_was_cut_short_is_written_again(cache):
    command()
    (entry,) = cache.glob("*lambda*-cache")
    entry.write_bytes(half := entry.read_bytes()[:200])
    assert "compilation cache" not in command()
    assert len(entry.read_bytes()) > len(half)


def test_an_entry_that_we_merely_cannot_read_is_kept(tmp_path, monkeypatch):
    for module in ("zstandard", "compression.zstd"):
        monkeypatch.setitem(sys.modules, module, None)
    whole = zlib.compress(bytes(range(256)))
    kept = {"zstd": b"\x28\xb5\x2f\xfd\x20\x01\x09\0\0a", "other": b"another kind", "zlib": whole}
    kept["ends-in-zero"] = zlib.compress(b"\xff")
    cut = {"empty": b"", "half": whole[:99], "zeros": whole[:99] + bytes(len(whole) - 99)}
    for name, content in (kept | cut).items():
        (tmp_path / f"{name}-cache").write_bytes(content)
    _cache._mend(tmp_path)
    assert {path.name.removesuffix("-cache") for path in tmp_path.glob("*-cache")} == set(kept)


def test_what_was_used_longest_ago_makes_room(cache):
    names = ["traces/new", "new-cache", "old-cache", "traces/old", "notes.txt"]
    paths = [aged(cache / name, 200, days) for days, name in enumerate(names)]
    (cache / ".checked").touch()
    os.utime(cache / ".checked", (time.time() + 60,) * 2)
    command()
    assert [path.exists() for path in paths] == [True, True, False, False, True]


def test_of_a_cache_that_the_user_has_set_only_the_traces_are_bounded(cache):
    (theirs := cache.parent / "theirs" / "traces").mkdir(parents=True)
    paths = [aged(theirs / "trace", 600, 1), aged(theirs.parent / "their-cache", 600, 1)]
    (theirs.parent / ".checked").touch()
    os.utime(theirs.parent / ".checked", (time.time() + 60,) * 2)
    command(JAX_COMPILATION_CACHE_DIR=str(theirs.parent))
    assert [path.exists() for path in paths] == [False, True]
