"""Asking GNU Go, over GTP."""

import subprocess

import numpy as np

from jaxgo._machine import find_program
from jaxgo.go.coordinates import move_name, parse_move
from jaxgo.go.rules import Rules
from jaxgo.territory import regions

_LARGEST = 19
_SECONDS = 300  # for one board; it needs a few


def ownership(boards: np.ndarray) -> np.ndarray:
    """Each point's owner once the stones in `final_status_list dead` are off."""
    _, rows, cols = boards.shape
    if rows != cols or rows > _LARGEST:
        raise ValueError(f"GNU Go takes square boards up to 19x19, not {rows}x{cols}")
    if not (program := find_program("gnugo")):
        raise FileNotFoundError("the method gnugo needs GNU Go on the PATH")
    return regions.owners(boards * ~np.stack([_dead(program, stones) for stones in boards]))


def _dead(program: str, stones: np.ndarray) -> np.ndarray:
    rules, dead = Rules(len(stones)), np.zeros(stones.size, bool)
    # Part of a legal position is legal too, so no stone is captured on the way.
    commands = [f"boardsize {len(stones)}"] + [
        f"play {'black' if stones.flat[point] > 0 else 'white'} {move_name(rules, point)}"
        for point in np.flatnonzero(stones).tolist()
    ]
    commands.append("final_status_list dead")
    try:
        done = subprocess.run(
            [program, "--mode", "gtp", "--seed", "1"],
            input="\n".join(commands) + "\n",
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"GNU Go gave no answer in {_SECONDS} s") from None
    answers = done.stdout.split("\n\n")[:-1]
    for number, command in enumerate(commands):
        if number >= len(answers) or not answers[number].startswith("="):
            raise OSError(f"GNU Go failed at '{command}'")
    dead[[parse_move(rules, name) for name in answers[-1][1:].split()]] = True
    return dead.reshape(stones.shape)
