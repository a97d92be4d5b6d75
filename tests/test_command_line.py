import pytest

from jaxgo.cli._main import _names, main


@pytest.mark.parametrize("command", _names())
def test_every_command_has_help_with_an_example(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"jaxgo {command}" in " ".join(capsys.readouterr().out.split()).partition("Example")[2]


def test_an_unknown_command_lists_the_known_ones():
    with pytest.raises(SystemExit, match=r"no command 'tarin'.*train"):
        main(["tarin"])


def test_playouts_never_draw_over_their_game(tmp_path):
    (game := tmp_path / "game.sgf").write_text("(;SZ[2])")
    (tmp_path / "owners.svg").symlink_to(game)
    with pytest.raises(SystemExit, match="also an input"):
        main(["playouts", str(game), "--games", "1", "--svg", str(tmp_path / "owners.svg")])
