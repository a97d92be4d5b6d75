"""The commands' cache of compiled and traced programs, kept small and sound.

JAX writes an entry in place and never writes it again, so one that a kill cut short would stay for
good. Its own bound on the size does not count the traces, and fails beside entries that were
written without it.
"""

import contextlib
import importlib
import os
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

TRACES = "traces"  # the folder inside the cache
LIMIT = 500 * 10**6  # bytes

_COMPILED = "*-cache"
_STAMP = ".checked"  # entries older than this file are known to be whole
_ZSTANDARD = b"\x28\xb5\x2f\xfd"  # how its frames begin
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
        _mend(folder)
        _trim(folder, is_ours)  # An engine is more often killed than asked to quit.
    try:
        yield
    finally:
        if folder:
            _trim(folder, is_ours)


def _mend(folder: Path) -> None:
    """Remove the compilations that were cut short since the last look."""
    stamp, now = folder / _STAMP, time.time()
    with contextlib.suppress(OSError):
        since = stamp.stat().st_mtime if stamp.exists() else 0
        for path, status in _entries(folder.glob(_COMPILED)):
            with contextlib.suppress(OSError):
                if status.st_ctime >= since and _is_cut_short(path.read_bytes()):
                    path.unlink()
        stamp.touch()
        os.utime(stamp, (now - 2, now - 2))  # Some file systems count in twos of seconds.


def _is_cut_short(entry: bytes) -> bool:
    """Only if that is certain: another Python, or another JAX, may read what we cannot."""
    written = entry.rstrip(b"\0")  # A crash may leave zeros in place of the end.
    if len(written) < len(_ZSTANDARD):
        return True
    with contextlib.suppress(Exception):  # Each decompressor has its own.
        reader = _decompressor(entry)
        reader.decompress(written)
        with contextlib.suppress(Exception):
            reader.decompress(entry[len(written) :])
        return not reader.eof
    return False


def _decompressor(entry: bytes) -> Any:
    """JAX compresses with Zstandard where Python has it, and else with zlib."""
    if not entry.startswith(_ZSTANDARD):
        return zlib.decompressobj()
    try:
        return importlib.import_module("compression.zstd").ZstdDecompressor()
    except ImportError:
        return importlib.import_module("zstandard").ZstdDecompressor().decompressobj()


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
