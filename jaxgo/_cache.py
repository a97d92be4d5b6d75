"""The commands' cache of compiled and traced programs, kept small and sound.

JAX writes an entry in place and never writes it again, so one that a kill cut short would stay for
good. Its own bound on the size does not count the traces, and fails beside entries that were
written without it.
"""

import contextlib
import glob
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

TRACES = "traces"  # the folder inside the cache
LIMIT = 500 * 10**6  # bytes

_COMPILED = "*-cache"
_DAMAGED = r"Error reading persistent compilation cache entry for '(.+?)'"  # JAX's warning
_BLOCK = 4096  # what a disk gives the smallest file


def local_folder() -> Path | None:
    """Where JAX keeps its compilations, if it does so on this machine."""
    cache = jax.config.values["jax_compilation_cache_dir"]
    is_on = cache and "://" not in cache and jax.config.values["jax_enable_compilation_cache"]
    return Path(cache) if is_on else None


@contextlib.contextmanager
def keeping_compilations() -> Iterator[None]:
    """Let a second run skip compilation. Of a cache that the user has set, we bound our traces."""
    is_ours = False
    with contextlib.suppress(OSError, RuntimeError):  # No home, or none that can be written.
        ours = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jaxgo"
        if not jax.config.values["jax_compilation_cache_dir"]:
            ours.mkdir(parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(ours))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        is_ours = local_folder() == ours
    folder = local_folder()
    if folder:
        _trim(folder, is_ours)  # An engine is more often killed than asked to quit.
    try:
        with _mending(ours) if is_ours else contextlib.nullcontext():
            yield
    finally:
        if folder:
            _trim(folder, is_ours)


@contextlib.contextmanager
def _mending(folder: Path) -> Iterator[None]:
    """Where JAX cannot read a program, remove those of that name. It then writes it again."""
    show = warnings.showwarning

    def mend(message: Any, *details: Any) -> None:
        if not (damaged := re.match(_DAMAGED, str(message))):
            return show(message, *details)
        with contextlib.suppress(OSError):
            for path in folder.glob(f"{glob.escape(damaged[1])}-{_COMPILED}"):
                path.unlink(missing_ok=True)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _DAMAGED)
        warnings.showwarning = mend  # type: ignore[assignment]
        yield


def _trim(folder: Path, with_compilations: bool) -> None:
    """Remove what was used longest ago, until the rest fits."""
    chosen = jax.config.values["jax_compilation_cache_max_size"]
    room = LIMIT if chosen < 0 else chosen
    with contextlib.suppress(OSError):
        entries = _entries((folder / TRACES).glob("*"))
        entries += _entries(folder.glob(_COMPILED)) if with_compilations else []
        entries.sort(key=lambda entry: max(entry[1].st_atime, entry[1].st_mtime), reverse=True)
        for path, status in entries:
            if (size := max(status.st_size, _BLOCK)) <= room:
                room -= size
            else:
                path.unlink(missing_ok=True)


def _entries(paths: Iterator[Path]) -> list[tuple[Path, os.stat_result]]:
    found = []
    for path in filter(Path.is_file, paths):
        with contextlib.suppress(FileNotFoundError):  # Another process has just removed it.
            found.append((path, path.stat()))
    return found
