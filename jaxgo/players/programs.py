"""Command lines for outside programs."""

import os
import shlex

from jaxgo._machine import find_program
from jaxgo.go.rules import Rules
from jaxgo.players.base import Program


def from_command_line(line: str) -> Program:
    """Split a line as a shell would. No shell runs it."""
    try:
        words = shlex.split(line, posix=os.name == "posix")
    except ValueError as error:
        raise ValueError(f"cannot read the command {line!r}: {error}") from None
    if not words:
        raise ValueError("gtp: needs a command, as in 'gtp:gnugo --mode gtp'")
    return Program((_find(words[0]), *words[1:]))


def gnugo(rules: Rules, *, level: int = 10) -> Program:
    """GNU Go, set to the rules in use."""
    if not 0 <= level <= 10:
        raise ValueError(f"GNU Go's level goes from 0 to 10, not {level}")
    flags = ["--mode", "gtp", "--level", str(level)]
    flags += ["--simple-ko" if rules.ko == "simple" else f"--{rules.ko}-superko"]
    flags += ["--allow-suicide" if rules.suicide else "--forbid-suicide"]
    by_area = rules.scoring == "area"
    flags += ["--chinese-rules", "--capture-all-dead"] if by_area else ["--japanese-rules"]
    return Program((_find("gnugo"), *flags), knows_rules=True)


def _find(program: str) -> str:
    if not (path := find_program(program)):
        raise ValueError(f"cannot find the program {program!r}")
    return path
