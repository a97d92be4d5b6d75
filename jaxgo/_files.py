"""Writing files so that neither a crash nor a slip in a command line loses one."""

import atexit
import contextlib
import itertools
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jaxgo._buckets import in_bucket, key_of, request

Place = Any  # a `Path`, or an `epath.Path` in a bucket; read and write it by the functions here

# What shows near the start of each kind of file that jaxgo writes.
_MARKS = {
    "sgf": rb"\(\s*;",
    "report": rb"\A# jaxgo on ",
    "svg": rb"<svg\b",
    "png": rb"\A\x89PNG",
    "pdf": rb"\A%PDF",
    "json": rb"\A\s*[\[{]",
    "jsonl": rb"\A\s*[\[{]",
    "safetensors": rb"(?s)\A.{4}\0\0\0\0\{",
}


def place(path: str | os.PathLike[str]) -> Place:
    """A path on a disk, or in a bucket. `Path` would turn `gs://b` into a local folder."""
    if not in_bucket(path):
        return Path(path)
    from etils import epath

    if not in_bucket(found := epath.Path(path)):
        raise ValueError(f"{path} is not in a known kind of bucket, such as gs:// or s3://")
    return found


def resolved(path: Place) -> Place:
    """A path that holds from any folder. `resolve` would move one in a bucket to the disk."""
    return path if in_bucket(path) else path.resolve()


def local_copy(path: str | os.PathLike[str]) -> str:
    """A file's name on a disk. One in a bucket is fetched, and kept until the process ends."""
    if not in_bucket(path):
        return os.fspath(path)
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
    copy = Path(folder, place(path).name)
    with request(path) as bucket, bucket.open(os.fspath(path)) as source, copy.open("wb") as file:
        shutil.copyfileobj(source, file)
    return str(copy)


def read_bytes(path: Place) -> bytes | None:
    """None only if there is no such file. Any other failure is raised, as in the next two."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if not in_bucket(path):
            return path.read_bytes()
        with request(path) as bucket:
            return bucket.cat_file(os.fspath(path))
    return None


@contextlib.contextmanager
def streamed(path: Place, mode: str) -> Iterator[Any]:
    """A file too large to hold in memory, in the mode "rb" or "wb". Writing is not atomic."""
    if in_bucket(path):
        with request(path) as bucket, bucket.open(os.fspath(path), mode) as file:
            yield file
        return
    with path.open(mode) as file:
        yield file
        if mode == "wb":
            file.flush()
            os.fsync(file.fileno())


def names_in(folder: Place) -> list[str]:
    """Empty if there is no such folder."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if not in_bucket(folder):
            return sorted(os.listdir(folder))
        with request(folder) as bucket:
            paths = bucket.ls(os.fspath(folder), detail=False)
        # A bucket lists a file, or a folder's own marker, as if it were inside itself.
        return sorted({path.partition(f"{key_of(folder)}/")[2].strip("/") for path in paths} - {""})
    return []


def exists(path: Place) -> bool:
    if in_bucket(path):
        return path.name in names_in(path.parent)
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        return bool(path.stat())
    return False


def make_folder(folder: Place) -> None:
    if not in_bucket(folder):  # A bucket has none but those that its objects' names imply.
        folder.mkdir(parents=True, exist_ok=True)


def remove(path: Place) -> None:
    """A file, if it is there."""
    with contextlib.suppress(FileNotFoundError):
        if not in_bucket(path):
            return path.unlink()
        with request(path) as bucket:
            bucket.rm_file(key_of(path))


def check_output(
    path: str | os.PathLike[str],
    inputs: Iterable[str | os.PathLike[str] | None] = (),
    kind: str | None = None,
) -> None:
    """Refuse, before the work is done, to write where something else would be lost.

    Args:
        path: The file to be written.
        inputs: What the command reads. A folder stands for the game records in it.
        kind: What is to be written, as its usual suffix; by default, the path's own suffix.

    Raises:
        ValueError: The path is a folder, an input under any name, or a file of another kind.
    """
    path = Path(path)
    if path.is_dir():
        raise ValueError(f"{path} is a folder: name a file to write")
    if not path.is_file():
        return
    kind = kind or path.suffix[1:].lower()
    for source in filter(None, inputs):
        places = [path, *(path.resolve().parents if kind == "sgf" else ())]
        if os.path.exists(source) and any(place.samefile(source) for place in places):
            raise ValueError(f"{path} is also an input: choose another file to write")
    with path.open("rb") as file:
        head = file.read(4096)
    if head and not (kind in _MARKS and re.search(_MARKS[kind], head)):
        raise ValueError(f"{path} exists, and is another kind of file: choose another to write")


class FreeNames:
    """Finds names that no file has, with any of these suffixes either, by adding a number."""

    def __init__(self, *suffixes: str) -> None:
        self._suffixes = suffixes
        self._left: dict[Path, Iterator[Path]] = {}

    def free(self, first: Path) -> Path:
        numbered = (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
        return next(
            path
            for path in self._left.setdefault(first, itertools.chain([first], numbered))
            if not any(map(os.path.lexists, [path, *map(path.with_suffix, self._suffixes)]))
        )


def harmless_stem(file: str) -> str:
    """For naming an output after an input, whose name may come from an archive."""
    kept = "".join(c if c.isalnum() or c in "-_." else "_" for c in Path(file).stem)
    return kept.lstrip(".")[:60] or "game"


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    """Replace `path` with `content` (text as UTF-8), or leave it as it was.

    A link stays a link, and a file keeps its permissions. A pipe or a device is just written to,
    and so is a bucket, where an object appears whole or not at all.
    """
    data = content.encode() if isinstance(content, str) else content
    if in_bucket(path):
        with request(path) as bucket:
            bucket.pipe_file(os.fspath(path), data)
        return
    if os.path.exists(path) and not os.path.isfile(path):
        Path(path).write_bytes(data)
        return
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        # The draft's name would mean nothing to the user.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        if draft.exists():
            draft.unlink()
