"""Requests to a bucket. Each is answered, or raises an `OSError`: none takes a failure for a "no".

A path's own methods will not do. `is_dir` answers False when a request fails, and beside TensorFlow
they go through its `gfile`, which has errors of its own.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any


def in_bucket(path: str | os.PathLike[str]) -> bool:
    return bool(re.match(r"\w+://", os.fspath(path)))


def key_of(path: str | os.PathLike[str]) -> str:
    """The bucket's name and the object's, as listings give them."""
    return os.fspath(path).partition("://")[2]


@contextlib.contextmanager
def request(path: str | os.PathLike[str]) -> Iterator[Any]:
    """The path's fsspec file system. `FileNotFoundError` means that the bucket said so."""
    from etils.epath.backend import fsspec_backend

    try:
        system = fsspec_backend.fs(os.fspath(path))
        system.invalidate_cache()  # Other hosts write there too.
        yield system
    except (FileNotFoundError, ImportError, MemoryError):
        raise
    except Exception as error:  # Each kind of bucket has its own.
        raise OSError(f"a request for {path} failed: {error or type(error).__name__}") from error
