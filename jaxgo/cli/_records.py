"""The game that a command starts from."""

from jaxgo import sgf
from jaxgo.go.coordinates import parse_size


def first_game(file: str, size: str | None) -> sgf.Record:
    """The file's first game, which must be of this `--size` if there is one."""
    records = sgf.read(file)
    if not records:
        raise ValueError(f"{file} holds no game")
    rows, cols = records[0].size
    if size and parse_size(size) != (rows, cols):
        raise ValueError(f"--size is {size}, but {file} is {rows}x{cols}")
    return records[0]
