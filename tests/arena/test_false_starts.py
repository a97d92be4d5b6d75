import shlex
import sys

import pytest

from jaxgo import Rules, arena


def test_a_program_that_never_starts_is_not_rated_and_does_not_claim_the_folder(tmp_path):
    broken = "gtp:" + shlex.join([sys.executable, "-c", "pass"])
    with pytest.raises(ValueError, match="boardsize"):
        arena.match([broken, "random"], Rules(5), 2, out=tmp_path)
    assert arena.match(["random", "random"], Rules(5), 2, out=tmp_path)[0].games == 2


def test_the_games_of_another_match_are_not_overwritten(tmp_path):
    (tmp_path / "1v2-0001.sgf").write_text("(;)")
    with pytest.raises(ValueError, match="another match"):
        arena.match(["random", "random"], Rules(5), 2, out=tmp_path)
