"""The command itself, and GNU Go, over real pipes."""

import subprocess
import sys

import pytest

from jaxgo.gtp import Client

JAXGO = [sys.executable, "-m", "jaxgo", "gtp"]


def test_only_protocol_goes_to_stdout():
    noisy = (
        "import os; from jaxgo.gtp import commands; from jaxgo.cli._main import main;"
        "commands.COMMANDS['noise'] = lambda _: print('a', flush=True) or os.write(1, b'b') * '';"
        "main(['gtp'])"
    )
    done = subprocess.run([sys.executable, "-c", noisy], input=b"noise\nname", capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"= \n\n= jaxgo\n\n")
    assert done.stderr.endswith(b"a\nb")


@pytest.mark.slow
@pytest.mark.parametrize("ours", ["b", "w"])
def test_a_whole_game_against_gnugo(gnugo, ours):
    flags = ["--level", "1", "--chinese-rules", "--positional-superko", "--capture-all-dead"]
    with (
        Client([*JAXGO, "--player", "random", "--seed", "1"], 600) as engine,
        Client([gnugo, "--mode", "gtp", "--never-resign", "--seed", "1", *flags]) as other,
    ):
        for command in ("boardsize 9", "clear_board", "komi 7.5"):
            engine.send(command), other.send(command)
        moves = []
        while moves[-2:] != ["pass", "pass"]:
            colour = "bw"[len(moves) % 2]
            mover, listener = (engine, other) if colour == ours else (other, engine)
            moves.append(mover.send(f"genmove {colour}").lower())
            listener.send(f"play {colour} {moves[-1]}")
        assert len(moves) > 40
        assert engine.send("final_score") == other.send("final_score")


def test_an_outside_program_can_be_the_player(start, gnugo):
    engine = start("gnugo:level=1", size=9)
    engine("time_settings 60 10 1", "fixed_handicap 2", "genmove w", "undo", "play w E5")
    assert engine("genmove b") not in ("C3", "G7", "E5", "pass")
