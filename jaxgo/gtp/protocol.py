"""The wire: lines in, answers out. It knows no command."""

import math
import re
import time
from typing import IO, NamedTuple

from jaxgo.engine.lines import Lines
from jaxgo.go.coordinates import parse_move
from jaxgo.go.rules import Rules

LARGEST = 25  # of a side: GTP has no letters for more columns
_LONGEST_LINE = 1 << 16  # bytes; a list of every point of the largest board takes 2,500


class Command(NamedTuple):
    id: str  # empty if it has none
    name: str
    arguments: list[str]


def parse(line: str) -> Command | None:
    """A line's command, or None if it holds only space or a comment."""
    text = re.sub(r"[\x00-\x08\x0a-\x1f\x7f]", "", line).partition("#")[0]
    if not (words := re.findall(r"[^ \t]+", text)):
        return None
    number = words.pop(0) if re.fullmatch("[0-9]+", words[0]) else ""
    return Command(number, words[0] if words else "", words[1:])


def vertex(rules: Rules, word: str) -> int:
    try:
        return parse_move(rules, word[:20])
    except ValueError as error:
        kind = "illegal move" if "is off the" in str(error) else "syntax error"
        raise ValueError(f"{kind}: {error}") from None


def whole(word: str) -> int:
    if not re.fullmatch("[-+]?[0-9]{1,18}", word):
        raise ValueError(f"syntax error: {word[:20]!r} is not a whole number")
    return int(word)


def real(word: str, least: float = -math.inf, most: float = 1e9) -> float:
    is_number = re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", word)
    if not is_number or not least <= float(word) <= most:
        raise ValueError(f"syntax error: {word[:20]!r} is not a number in range")
    return float(word)


class Wire:
    """A controller's two streams."""

    def __init__(self, source: IO[bytes], sink: IO[bytes]) -> None:
        self._sink, self._lines = sink, Lines(source, _LONGEST_LINE)
        self._id, self.is_streaming, self.has_input = "", False, self._lines.is_waiting

    def next_command(self) -> Command | None:
        """Wait for a command. None means that the input has ended."""
        while line := self._lines.get():
            if command := parse(line.decode(errors="surrogateescape").removeprefix("\ufeff")):
                self._id = command.id
                # Running the part of a line that was kept would be a guess.
                is_cut = len(line.rstrip(b"\n")) == _LONGEST_LINE and b"#" not in line
                return command._replace(name="") if is_cut else command
        return None

    def wait_for_input(self) -> None:
        while not self.has_input():
            time.sleep(0.01)

    def start_stream(self) -> None:
        """Begin an answer whose lines follow one by one. `answer` ends it."""
        if not self.is_streaming:
            self.is_streaming = True
            self._write(f"={self._id}\n")

    def stream(self, line: str) -> None:
        self.start_stream()
        self._write(f"{line}\n")

    def answer(self, text: str, is_success: bool = True) -> None:
        # An empty line would end the answer early.
        lines = [line for line in text.split("\n") if line.strip()]
        body = "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)
        if self.is_streaming:
            self._write(f"{body}\n\n" if body and is_success else "\n")
        else:
            gap = "\n" if text.startswith("\n") else ""
            self._write(f"{'=' if is_success else '?'}{self._id} {gap}{body}\n\n")
        self.is_streaming = False

    def _write(self, text: str) -> None:
        self._sink.write(text.encode(errors="replace"))
        self._sink.flush()
