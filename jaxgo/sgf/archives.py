"""Unpacking compressed files, zips and tars, a chunk at a time and within the limits.

The standard library's readers unpack a zip's bzip2 and LZMA members whole, believe the sizes in a
tar's headers, and give xz any dictionary that it asks for. So they only decode here.
"""

import bz2
import copy
import functools
import itertools
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple, TypeAlias

from jaxgo.sgf.errors import MAX_BYTES, MAX_GROWTH, MAX_HEADER, TOO_LARGE, SgfError

Chunks: TypeAlias = Iterator[bytes]

_CHUNK = 1 << 16
_BLOCK = tarfile.BLOCKSIZE
_HEADER_COST = 2048  # reading one is slow, so it counts as this many bytes
_LZMA_MEMORY = MAX_BYTES + (1 << 20)  # the dictionary of `xz -9`, and the decoder's own needs
_DECODERS: dict[bytes, Callable[[], Any]] = {
    rb"\x1f\x8b": functools.partial(zlib.decompressobj, zlib.MAX_WBITS | 16),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.BZ2Decompressor,
    rb"\xfd7zXZ|\x5d\0\0": functools.partial(lzma.LZMADecompressor, memlimit=_LZMA_MEMORY),
}
_ABOUT_THE_NEXT = (tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE)
_WITHOUT_DATA = (tarfile.LNKTYPE, tarfile.SYMTYPE, tarfile.DIRTYPE)
_PAX_FIELD = re.compile(rb"^\d+ (path|size)=(.*)", re.MULTILINE)


class Member(NamedTuple):
    """A file in an archive. Its chunks must be read before the next member is asked for."""

    name: str
    size: int
    chunks: Chunks


class Unpacker:
    """Unpacks one file of `size` bytes. All that comes out of it counts, wanted or not."""

    def __init__(self, size: int) -> None:
        self._allowance = 2 * MAX_BYTES + MAX_GROWTH * size

    def spend(self, size: int) -> None:
        # A step takes time even if it gives nothing.
        self._allowance -= max(size, _BLOCK)
        self.check()

    def check(self) -> None:
        if self._allowance < 0:
            most = f"{2 * MAX_BYTES >> 20} MiB more than {MAX_GROWTH} times its size"
            raise SgfError(f"an archive may unpack to {most} at most")

    def plain(self, chunks: Chunks) -> Chunks:
        """The content of a file, whether or not it is compressed."""
        head = b""
        while len(head) < 10 and (chunk := next(chunks, None)) is not None:
            head += chunk
        chunks = itertools.chain([head], chunks)
        for magic, decoder in _DECODERS.items():
            if re.match(magic, head):
                return self._decoded(chunks, decoder)
        return chunks

    def zip_members(self, file: IO[bytes]) -> Iterator[Member]:
        with zipfile.ZipFile(file) as archive:
            for info in archive.infolist():
                yield Member(info.filename, info.file_size, self._unzipped(archive, info))

    def tar_members(self, file: IO[bytes]) -> Iterator[Member]:
        tape = _Tape(self.plain(chunks_of(file)))
        extended: dict[bytes, bytes] = {}
        while any(block := tape.read(_BLOCK)):
            self.spend(_HEADER_COST)
            header = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
            size = 0 if header.type in _WITHOUT_DATA else int(extended.get(b"size", header.size))
            if size < 0:
                raise tarfile.ReadError("a member has a negative size")
            if header.type in _ABOUT_THE_NEXT and size > MAX_HEADER:
                raise SgfError(
                    f"a member's name and header may take {MAX_HEADER >> 20} MiB at most"
                )
            data = tape.take(size)
            if header.type == tarfile.GNUTYPE_LONGNAME:
                extended[b"path"] = b"".join(data).rstrip(b"\0")
            elif header.type in _ABOUT_THE_NEXT:
                extended.update(_PAX_FIELD.findall(b"".join(data)))
            elif header.type != tarfile.GNUTYPE_LONGLINK:
                if header.isfile():
                    name = extended.get(b"path", b"").decode(errors="surrogateescape")
                    yield Member(name or header.name, size, data)
                extended = {}
            _drain(data)
            tape.read(-size % _BLOCK)
        _drain(tape.chunks)  # the checksum comes last

    def _decoded(self, chunks: Chunks, new_decoder: Callable[[], Any]) -> Chunks:
        """Several streams may follow one another, with zeros between."""
        decoder = None
        for data in chunks:
            while decoder or (data := data.lstrip(b"\0")):
                decoder = decoder or new_decoder()
                piece = decoder.decompress(data, _CHUNK)
                self.spend(len(piece))
                yield piece
                if decoder.eof:
                    data, decoder = decoder.unused_data, None
                elif not (data := getattr(decoder, "unconsumed_tail", b"")) and not piece:
                    break
        if decoder:
            raise EOFError("it is cut short")

    def _unzipped(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Chunks:
        self.spend(info.compress_size)  # members may overlap
        if info.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
            with archive.open(info) as file:
                for chunk in chunks_of(file):
                    self.spend(len(chunk))
                    yield chunk
            return
        stored = copy.copy(info)
        stored.compress_type, stored.file_size = zipfile.ZIP_STORED, info.compress_size
        del stored.CRC  # it is that of the unpacked bytes
        size = checksum = 0
        with archive.open(stored) as file:
            if info.compress_type == zipfile.ZIP_BZIP2:
                chunks = self._decoded(chunks_of(file), bz2.BZ2Decompressor)
            else:
                packed = itertools.chain([_lzma_header(file.read(9), info)], chunks_of(file))
                chunks = self._decoded(packed, lambda: lzma.LZMADecompressor(lzma.FORMAT_ALONE))
            for chunk in chunks:
                size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
                if size > info.file_size:
                    raise zipfile.BadZipFile("it is larger than its header says")
                yield chunk
        if checksum != info.CRC:
            raise zipfile.BadZipFile("its checksum is wrong")


def chunks_of(file: IO[bytes]) -> Chunks:
    return iter(functools.partial(file.read, _CHUNK), b"")


def whole(chunks: Chunks) -> bytes:
    """One file's bytes. No more than the limit is ever held."""
    held: list[bytes] = []
    size = 0
    for chunk in chunks:
        if (size := size + len(chunk)) > MAX_BYTES:
            held.clear()  # the error's traceback would keep them
            raise SgfError(TOO_LARGE)
        held.append(chunk)
    return b"".join(held)


def _lzma_header(zipped: bytes, info: zipfile.ZipInfo) -> bytes:
    """A member's first nine bytes, as an .lzma file has them. No dictionary need outgrow it."""
    dictionary = min(int.from_bytes(zipped[5:], "little"), info.file_size, MAX_BYTES)
    size = -1 if info.flag_bits & 2 else info.file_size  # the flag says that the end is marked
    return zipped[4:5] + dictionary.to_bytes(4, "little") + size.to_bytes(8, "little", signed=True)


class _Tape:
    """Chunks, read in other lengths."""

    def __init__(self, chunks: Chunks) -> None:
        self.chunks, self._rest = chunks, memoryview(b"")

    def take(self, size: int) -> Chunks:
        while size:
            if not self._rest:
                if (chunk := next(self.chunks, None)) is None:
                    raise EOFError("it is cut short")
                self._rest = memoryview(chunk)
            piece, self._rest = self._rest[:size], self._rest[size:]
            size -= len(piece)
            yield bytes(piece)

    def read(self, size: int) -> bytes:
        """That many bytes; or none at the very end, since some writers leave out the last zeros."""
        self._rest = self._rest or memoryview(next(filter(None, self.chunks), b""))
        return b"".join(self.take(size)) if self._rest else b""


def _drain(chunks: Chunks) -> None:
    for _ in chunks:
        pass
