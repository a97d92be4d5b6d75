"""Small files that unpack to huge ones are refused before the memory or the time is spent."""

import bz2
import gzip
import io
import json
import lzma
import sys
import tarfile
import tracemalloc
import zipfile
import zlib

import pytest

from jaxgo import sgf
from tests.processes import python

MIB = 1 << 20
GAME = b"(;SZ[9]PB[Ann];B[ee])"
ZEROS = bz2.compress(bytes(16 * MIB))
READ_UNDER_A_CAP = """
import json, resource, sys, time
from jaxgo import sgf

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + ({room} << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in {paths}:
    errors, start = [], time.process_time()
    try:
        games = sum(1 for _ in sgf.stream(path, on_error=errors.append))
    except MemoryError:
        games = errors = ["out of memory"]
    print(json.dumps([games, str(errors[-1]) if errors else "", time.process_time() - start]))
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")


def header(name, size, kind=tarfile.REGTYPE):
    info = tarfile.TarInfo(name)
    info.size, info.type = size, kind
    return info.tobuf(tarfile.GNU_FORMAT)


def squeezed(compressor):
    return b"".join(compressor.compress(bytes(MIB)) for _ in range(200)) + compressor.flush()


def zipped(packed, method, size, copies=1):
    """A zip whose directory says what it is told to."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.sgf", packed)
        [info] = archive.filelist
        info.compress_type, info.file_size = method, size
        archive.filelist *= copies
    return file.getvalue()


def huge_dictionary():
    data = bytearray(lzma.compress(GAME, preset=0))
    data[16] = 38  # 2 GiB
    data[20:24] = zlib.crc32(data[12:20]).to_bytes(4, "little")
    return data


def bombs():
    """Each file's name, its content, and what its refusal says."""
    by_bzip2 = squeezed(bz2.BZ2Compressor())
    alone = squeezed(lzma.LZMACompressor(lzma.FORMAT_ALONE, preset=0))
    by_lzma = b"\x09\x04\x05\0" + alone[:1] + b"\xff" * 4 + alone[13:]
    yield "bzip2.zip", zipped(by_bzip2, zipfile.ZIP_BZIP2, 200 * MIB), "64 MiB at most"
    yield "lying-bzip2.zip", zipped(by_bzip2, zipfile.ZIP_BZIP2, 99), "larger than its header"
    yield "lying-lzma.zip", zipped(by_lzma, zipfile.ZIP_LZMA, 60 * MIB), "cannot be unpacked"
    yield "overlapping.zip", zipped(by_bzip2, zipfile.ZIP_BZIP2, MIB, 1000), "an archive may unpack"
    for kind in "LxgK":
        start = bz2.compress(header("name", 1024 * MIB, kind.encode()))
        cause = "header may take" if kind in "Lx" else "an archive may unpack"
        yield f"header-{kind}.tar.bz2", start + ZEROS * 64, cause
    unwanted = bz2.compress(header("film", 1 << 36)) + ZEROS * 4096
    yield "unwanted.tar.bz2", unwanted, "an archive may unpack"
    yield "many.tar.gz", gzip.compress(header("a", 0) * 4096) * 120, "an archive may unpack"
    yield "long.sgf.bz2", ZEROS * 64, "64 MiB at most"
    yield "dictionary.sgf.xz", huge_dictionary(), "dictionary may take 64 MiB"


def read_under_a_cap(folder, files, room):
    for name, content, *_ in files:
        (folder / name).write_bytes(content)
    script = READ_UNDER_A_CAP.format(room=room, paths=[name for name, *_ in files])
    return [json.loads(line) for line in python(script, folder).splitlines()]


@linux
def test_a_bomb_is_refused_within_the_limits(tmp_path):
    files = list(bombs())
    results = read_under_a_cap(tmp_path, files, room=160)
    for (name, _, cause), (games, error, seconds) in zip(files, results, strict=True):
        assert games == 0 and cause in error and seconds < 20, name


@linux
@pytest.mark.slow
def test_text_within_the_limit_takes_a_few_times_its_size(tmp_path):
    def filled(start, piece):
        return gzip.compress(start + piece * (48 * MIB // len(piece)) + b"])", 1)

    files = [
        ("escapes.sgf.gz", filled(b"(;C[", b"\\a"), 1),
        ("lines.sgf.gz", filled(b"(;C[", b"\r"), 1),
        ("name.sgf.gz", filled(b"(;PB[", b"ab "), 1),
        ("encoding.sgf.gz", filled(b"(;C[", b"\xb0\xa1 "), 1),
        ("points.sgf.gz", filled(b"(;AB[", b"aa,"), 0),
        ("games.sgf.gz", filled(b"(;C[\xe9])", b"(;SZ[9])"), 0),
        ("moves.gib.gz", filled(b"\\HS\n", b"SKI\n"), 0),
    ]
    results = read_under_a_cap(tmp_path, files, room=600)
    assert [games for games, *_ in results] == [games for *_, games in files]


@pytest.mark.parametrize("node", [";B[aa]BL[30]", ";"])
def test_records_keep_their_text_and_not_their_trees(node):
    text = f"(;SZ[9]{node * 300};C[last])" * 30
    sgf.parse(GAME)
    tracemalloc.start()
    games = sgf.parse(text)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 12 * len(text)  # The trees take over 30 times as much.
    assert games[-1].tree.main_line()[-1] == {"C": ("last",)}


@pytest.mark.parametrize(
    "content", ["", "TB[aa]", "TW[aa:ZZ]", "AB[aa:YY]", ";B[aa];AE[aa]" * 20], ids=range(5)
)
def test_memory_follows_the_text_and_not_the_board(content):
    text = f"(;SZ[52]{content})" * 100
    sgf.parse(text[: text.index(")") + 1])
    tracemalloc.start()
    games = sgf.parse(text)
    assert all(game.stones.shape == (52, 52) for game in games)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2000 * len(games) + 20 * len(text)  # One board has 2,704 points.


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_an_honest_zip_is_read_and_a_damaged_one_is_not(tmp_path, method):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", method) as archive:
        for name in ("a.sgf", "b.sgf"):
            archive.writestr(name, GAME + b" " * 200_000 + GAME)
        archive.filelist[1].CRC ^= 1
    errors = []
    assert [game.black for game in sgf.stream(path, on_error=errors.append)] == ["Ann"] * 2
    assert [error.file[-5:] for error in errors] == ["b.sgf"]


@pytest.mark.parametrize("style", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_keeps_long_names(tmp_path, style):
    names = ["碁" * 100 + ".sgf", "b.sgf"]
    with tarfile.open(path := tmp_path / "a.tbz2", "w:bz2", format=style) as archive:
        for name in names:
            (info := tarfile.TarInfo(name)).size = len(GAME)
            archive.addfile(info, io.BytesIO(GAME))
    assert [game.file for game in sgf.read(path)] == [f"{path}/{name}" for name in names]


def test_a_tar_that_is_damaged_halfway_says_so(tmp_path):
    member = header("a.sgf", len(GAME)) + GAME.ljust(512, b"\0")
    (path := tmp_path / "a.tar").write_bytes(member + b"?" + member[1:] + bytes(1024))
    with pytest.raises(sgf.SgfError, match="cannot be unpacked"):
        sgf.read(path)
