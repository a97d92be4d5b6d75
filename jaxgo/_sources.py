"""Whether the code on disk is still the code that this process runs.

The package imports this module before any other, so that no file is read before it is stamped.
"""

import contextlib
import importlib.util
import os
from pathlib import Path

LIBRARIES = ("jax", "mctx", "flax")  # whose code is traced with ours


def files() -> list[Path]:
    """Our code, and the shipped weights that a trace may hold."""
    walk = os.walk(Path(__file__).parent)
    kinds = (".py", ".safetensors")
    return sorted(
        Path(top, name) for top, _, names in walk for name in names if name.endswith(kinds)
    )


def are_unchanged() -> bool:
    """If not, the modules imported so far are old, and those imported later are new."""
    return _stamps() == _AT_START


def _stamps() -> list[tuple[object, ...]]:
    specs = map(importlib.util.find_spec, LIBRARIES)
    stamps: list[tuple[object, ...]] = []
    for path in files() + [Path(spec.origin) for spec in specs if spec and spec.origin]:
        with contextlib.suppress(OSError):  # An update has just removed it.
            status = os.stat(path)
            stamps.append((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return stamps


_AT_START = _stamps()
