"""Records from files, folders and archives. Nothing is unpacked to disk."""

import bz2
import gzip
import lzma
import os
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, TypeAlias

from jaxgo.sgf.errors import MAX_BYTES, SgfError
from jaxgo.sgf.reader import games_in, parse
from jaxgo.sgf.record import Record

Path: TypeAlias = str | os.PathLike[str]
Contents: TypeAlias = Iterator[tuple[str, bytes] | SgfError]

_COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_RECORDS = (".sgf", ".sgfs", ".mgt")
_TARS = (".tar", ".tgz", ".tbz2", ".txz", *(f".tar{end}" for end in _COMPRESSED))
_ARCHIVES = (".zip", *_TARS)
_IN_FOLDERS = (*_RECORDS, *_ARCHIVES, *(f".sgf{end}" for end in _COMPRESSED))
# RuntimeError is zipfile's answer to a password or an unknown method.
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)


def read(path: Path, *, encoding: str | None = None) -> list[Record]:
    """Every game in a file, or in a folder or an archive.

    Raises:
        SgfError: Some part cannot be read without guessing. `stream` goes on past such files.
        OSError: The path cannot be opened.
    """
    os.stat(path)
    records = []
    for content in _contents(os.fspath(path)):
        if isinstance(content, SgfError):
            raise content
        records += parse(content[1], file=content[0], encoding=encoding)
    return records


def stream(
    *paths: Path,
    on_error: Callable[[SgfError], object] | None = None,
    encoding: str | None = None,
) -> Iterator[Record]:
    """The games in files, folders, and tar or zip archives, with one file in memory at a time.

    Args:
        paths: Folders are searched in order of name, at any depth, for records and archives.
        on_error: Called for each file or game that cannot be read. By default, a warning.
        encoding: The files' encoding, in place of the one that would be worked out.
    """
    for game in games_and_errors(paths, encoding):
        if isinstance(game, Record):
            yield game
        elif on_error:
            on_error(game)
        else:
            warnings.warn(f"skipped {game}", stacklevel=2)


def games_and_errors(paths: Iterable[Path], encoding: str | None) -> Iterator[Record | SgfError]:
    """Each game in turn, or why it cannot be read."""
    for path in paths:
        for content in _contents(os.fspath(path)):
            if isinstance(content, SgfError):
                yield content
            else:
                yield from games_in(content[1], content[0], encoding)


def _contents(path: str) -> Contents:
    """The name and the bytes of each SGF file that a path stands for."""
    is_empty = True
    for content in _folder(path) if os.path.isdir(path) else _file(path):
        is_empty = False
        yield content
    if is_empty:
        yield SgfError("there is no .sgf file in it", file=path)


def _folder(path: str) -> Contents:
    unreadable: list[OSError] = []
    for folder, inner, names in os.walk(path, onerror=unreadable.append):
        inner.sort()
        for name in sorted(names):
            file = os.path.join(folder, name)
            # Opening a named pipe would wait for ever. A broken link should be reported.
            if _is_wanted(name, _IN_FOLDERS) and (os.path.isfile(file) or not os.path.exists(file)):
                yield from _file(file)
    for error in unreadable:
        yield _damaged(error.filename, error)


def _file(path: str) -> Contents:
    name = path.lower()
    try:
        if name.endswith(".zip"):
            yield from _zip(path)
        elif name.endswith(_TARS):
            yield from _tar(path)
        else:
            with _COMPRESSED.get(os.path.splitext(name)[1], open)(path, "rb") as file:
                yield path, _bounded(file)
    except _DAMAGE as error:
        yield _damaged(path, error)


def _zip(path: str) -> Contents:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if _is_wanted(member.filename, _IN_FOLDERS):
                name = f"{path}/{member.filename}"
                try:
                    with archive.open(member) as file:
                        yield _member(name, file)
                except _DAMAGE as error:
                    yield _damaged(name, error)


def _tar(path: str) -> Contents:
    with tarfile.open(path, "r:*") as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if member.isfile() and _is_wanted(member.name, _IN_FOLDERS):
                file = archive.extractfile(member)
                assert file
                yield _member(f"{path}/{member.name}", file)


def _member(name: str, file: IO[bytes]) -> tuple[str, bytes] | SgfError:
    if name.lower().endswith(_ARCHIVES):
        return SgfError("an archive inside an archive is not read: unpack the outer one", file=name)
    if not (opener := _COMPRESSED.get(os.path.splitext(name.lower())[1])):
        return name, _bounded(file)
    try:
        with opener(file, "rb") as unpacked:
            return name, _bounded(unpacked)
    except _DAMAGE as error:
        return _damaged(name, error)


def _bounded(file: IO[bytes]) -> bytes:
    """The content, or just enough of it for the parser to refuse it as too large."""
    chunks, size = [], 0
    while size <= MAX_BYTES and (chunk := file.read(1 << 16)):
        chunks.append(chunk)
        size += len(chunk)
    return b"".join(chunks)


def _is_wanted(name: str, endings: tuple[str, ...]) -> bool:
    # macOS saves each file's metadata beside it, as ._NAME.
    return name.lower().endswith(endings) and not os.path.basename(name).startswith("._")


def _damaged(path: str, error: Exception) -> SgfError:
    if isinstance(error, OSError) and error.strerror:
        return SgfError(error.strerror, file=path)
    detail = (str(error) or type(error).__name__).splitlines()[0].rstrip(":")
    return SgfError(f"cannot be unpacked: {detail}", file=path)
