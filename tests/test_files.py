import os
import stat

import pytest

from jaxgo._files import check_output, write_atomically


def test_a_link_and_a_files_permissions_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    write_atomically(link, "new")
    assert link.is_symlink() and target.read_text() == "new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(pipe, "text")
    assert pipe.is_fifo() and os.read(reader, 9) == b"text"
    os.close(reader)


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "file").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*file"):
        write_atomically(tmp_path / "file", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_input_is_no_output_under_any_name(tmp_path):
    (game := tmp_path / "game.sgf").write_text("(;SZ[9])")
    (tmp_path / "soft.sgf").symlink_to(game)
    (tmp_path / "hard.sgf").hardlink_to(game)
    for name in ("game.sgf", "soft.sgf", "hard.sgf"):
        check_output(tmp_path / name, [None, tmp_path / "missing"])
        with pytest.raises(ValueError, match="also an input"):
            check_output(tmp_path / name, [game])
    with pytest.raises(ValueError, match="also an input"):
        check_output(game, [tmp_path])


def test_only_a_file_of_the_same_kind_may_be_replaced(tmp_path):
    (notes := tmp_path / "notes.svg").write_text("my notes")
    (picture := tmp_path / "picture").write_text("<svg/>")
    check_output(picture, kind="svg")
    check_output(os.devnull)
    for path, kind in ((notes, None), (picture, "sgf"), (picture, None), (tmp_path, "svg")):
        with pytest.raises(ValueError, match=r"another kind|is a folder"):
            check_output(path, kind=kind)
