import gzip
import zipfile

import pytest

from jaxgo import sgf


@pytest.mark.parametrize(("text", "komi"), [("650.0", 6.5), ("375.00", 7.5), ("65", 65)])
def test_a_large_komi_is_scaled_or_flagged(text, komi):
    [game] = sgf.parse(f"(;RU[AGA]KM[{text}])")
    assert game.komi == komi and len(game.warnings) == 1


@pytest.mark.parametrize("name", ["Japanese 1989", "Japanese Rules (1989)", "韩国"])
def test_a_rule_set_with_a_year(name):
    assert sgf.parse(f"(;RU[{name}])")[0].rules().scoring == "territory"


def test_nothing_in_an_archive_is_skipped_in_silence(tmp_path):
    with zipfile.ZipFile(tmp_path / "games.zip", "w") as archive:
        archive.writestr("a.sgf", "(;SZ[5])")
        archive.writestr("b.sgf.gz", gzip.compress(b"(;SZ[7])"))
        archive.writestr("c.sgf.gz", "not packed")
        archive.writestr("inner.zip", "")
    errors = []
    games = list(sgf.stream(tmp_path / "games.zip", on_error=errors.append))
    assert [game.size for game in games] == [(5, 5), (7, 7)]
    assert [error.file.rpartition("/")[2] for error in errors] == ["c.sgf.gz", "inner.zip"]


def test_plain_text_is_not_written_under_an_archives_name(tmp_path):
    with pytest.raises(ValueError, match="plain text"):
        sgf.write(tmp_path / "game.sgf.gz", sgf.parse("(;SZ[5])"))
