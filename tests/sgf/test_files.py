"""Folders, archives and `jaxgo inspect`."""

import contextlib
import gzip
import io
import json
import shutil

import pytest

from jaxgo import sgf
from jaxgo.cli._main import main

KO = "(;SZ[5];B[ba];W[ca];B[ab];W[bb];B[ee];W[aa];B[ba])"
REPEAT = "(;SZ[5]KM[0.5]RE[W+R];B[aa];W[ab];B[cb];W[bb];B[da];W[ca];B[ba];W[ca];B[aa])"


@pytest.fixture
def folder(tmp_path):
    games = tmp_path / "games"
    (games / "inner").mkdir(parents=True)
    (games / "a.sgf").write_text("(;PB[1])(;SZ[99])(;PB[2])")
    (games / "b.SGF").write_text("oops")
    (games / "._a.sgf").write_bytes(b"\0\5")
    (games / "notes.txt").write_text("(;PB[no])")
    (games / "inner" / "c.sgf").write_text("(;PB[3])")
    return games


@pytest.mark.parametrize("kind", [None, "zip", "tar", "gztar", "xztar"])
def test_a_stream_goes_on_past_bad_games(folder, kind):
    path = shutil.make_archive(str(folder), kind, folder) if kind else folder
    errors = []
    assert sorted(game.black for game in sgf.stream(path, on_error=errors.append)) == list("123")
    found = sorted((error.file[-5:], error.place) for error in errors)
    assert found == [("a.sgf", "game 2, node 1"), ("b.SGF", "")]
    with pytest.raises(sgf.SgfError):
        sgf.read(path)


def test_by_default_a_bad_file_is_a_warning(folder):
    with pytest.warns(UserWarning, match="skipped .*b.SGF"):
        assert list(sgf.stream(folder / "b.SGF")) == []


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar"])
def test_an_archive_cut_short(folder, kind):
    with open(path := shutil.make_archive(str(folder), kind, folder), "r+b") as file:
        file.truncate(100)
    with pytest.raises(sgf.SgfError, match="cannot be unpacked"):
        sgf.read(path)


def test_compressed_files_are_read_up_to_the_limit(tmp_path):
    (path := tmp_path / "a.sgf.gz").write_bytes(gzip.compress(b"(;PB[1])"))
    assert sgf.read(path)[0].black == "1"
    path.write_bytes(gzip.compress(b" " * (1 << 20)) * 1000)
    with pytest.raises(sgf.SgfError, match="64 MiB at most"):
        sgf.read(path)


def test_nothing_to_read(tmp_path):
    with pytest.raises(FileNotFoundError):
        sgf.read(tmp_path / "absent.sgf")
    with pytest.raises(sgf.SgfError, match=r"no \.sgf file"):
        sgf.read(tmp_path)


@pytest.fixture
def inspect(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("jaxgo.cli._main.keeping_compilations", contextlib.nullcontext)

    def run(files, *flags):
        for name, text in files.items():
            if text:
                (tmp_path / name).write_text(text, "utf-8")
        with pytest.raises(SystemExit) as stop:
            main(["inspect", *files, *flags])
        return stop.value.code, *capsys.readouterr()

    return run


def test_inspect_keeps_the_order_and_goes_on_past_bad_files(inspect):
    breathless = "(;SZ[5]AB[aa]AW[ab][ba])"
    files = {"./a.sgf": KO + REPEAT, "absent.sgf": None, "b.sgf": breathless, "c.sgf": REPEAT}
    status, out, _ = inspect(files, "--json")
    ko, repeat, absent, bad, last = map(json.loads, out.splitlines())
    assert status == 1
    assert (ko["file"], ko["komi"], ko["first_illegal"], ko["illegal_move"]) == (
        "./a.sgf",
        None,
        7,
        "B5",
    )
    expected = {"rows": 5, "cols": 5, "komi": 0.5, "moves": 9, "black_stones": 3, "white_stones": 3}
    assert repeat.items() >= {**expected, "game": 2, "result": "W+R", "first_illegal": 0}.items()
    assert absent == {"file": "absent.sgf", "error": "absent.sgf: No such file or directory"}
    assert "the chain at A5 has no liberty" in bad["error"]
    assert last == repeat | {"file": "c.sgf", "game": 1}


def test_inspect_takes_a_ko_rule_and_keeps_text_as_text(inspect):
    text = REPEAT.replace("KM", "PB[\x1b[2J[red\\]]KM")
    status, out, _ = inspect({"a.sgf": text}, "--ko", "positional", "--board")
    assert status == 0
    assert "move 9, A5, is illegal: superko" in out
    assert " 5 X . O X ." in out
    assert "[red]" in out and "\x1b" not in out


def test_inspect_prints_names_that_the_terminal_lacks(inspect, monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stdout", terminal)
    status, _, _ = inspect({"a.sgf": "(;SZ[5]PB[José])"})
    assert status == 0
    assert rb"Jos\xe9 (Black)" in terminal.buffer.getvalue()
