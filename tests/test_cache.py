"""The commands' cache stays small, and gets over an interrupted write."""

import os
import time

import pytest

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
    (other := cache / "jit_other-0-cache").touch()
    assert "compilation cache" not in command() and other.exists()
    assert len(entry.read_bytes()) > len(half)


def test_an_entry_in_a_cache_that_the_user_has_set_is_left_alone(cache):
    theirs = {"JAX_COMPILATION_CACHE_DIR": str(cache.parent / "theirs")}
    command(**theirs, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0")
    (entry,) = (cache.parent / "theirs").glob("*lambda*-cache")
    entry.write_bytes(b"another Python's")
    assert "compilation cache" in command(**theirs)
    assert entry.read_bytes() == b"another Python's"


def test_what_was_used_longest_ago_makes_room(cache):
    names = ["traces/new", "new-cache", "old-cache", "traces/old", "notes.txt"]
    paths = [aged(cache / name, 200, days) for days, name in enumerate(names)]
    command()
    assert [path.exists() for path in paths] == [True, True, False, False, True]


def test_of_a_cache_that_the_user_has_set_only_the_traces_are_bounded(cache):
    (theirs := cache.parent / "theirs" / "traces").mkdir(parents=True)
    paths = [aged(theirs / "trace", 600, 1), aged(theirs.parent / "their-cache", 600, 1)]
    command(JAX_COMPILATION_CACHE_DIR=str(theirs.parent))
    assert [path.exists() for path in paths] == [False, True]
