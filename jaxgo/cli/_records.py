"""The game that a command starts from, and its rules."""

from typing import Any

from jaxgo import sgf
from jaxgo.go.coordinates import parse_size
from jaxgo.go.rule_names import rule_options
from jaxgo.go.rules import NAMED


def first_game(file: str, size: str | None) -> sgf.Record:
    """The file's first game, which must be of this `--size` if there is one."""
    records = sgf.read(file)
    if not records:
        raise ValueError(f"{file} holds no game")
    rows, cols = records[0].size
    if size and parse_size(size) != (rows, cols):
        raise ValueError(f"--size is {size}, but {file} is {rows}x{cols}")
    return records[0]


def rules_flag(name: str | None) -> dict[str, Any]:
    """The arguments of `Rules` that `--rules` gives; none without it."""
    if name is None:
        return {}
    if not (options := rule_options(name)):
        raise ValueError(f"--rules must be one of {', '.join(NAMED)}; not {name!r}")
    return options
