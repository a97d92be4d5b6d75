"""The wire: lines in, answers out. It knows no command."""

import math
import queue
import re
import threading
import time
from typing import IO, NamedTuple

from jaxgo.go.coordinates import parse_move
from jaxgo.go.rules import BLACK, WHITE, Rules

_LONGEST_LINE = 1 << 16  # bytes; a list of every point of the largest board takes 2,500
_COLOURS = {"b": BLACK, "black": BLACK, "w": WHITE, "white": WHITE}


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


def colour(word: str) -> int:
    if word.lower() not in _COLOURS:
        raise ValueError(f"syntax error: {word[:20]!r} is not a colour")
    return _COLOURS[word.lower()]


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
    """A controller's two streams. A thread reads ahead, so that a search can see a line waiting."""

    def __init__(self, source: IO[bytes], sink: IO[bytes]) -> None:
        self._sink = sink
        self._lines: queue.Queue[str | None] = queue.Queue(maxsize=1024)
        self._id, self.is_streaming = "", False
        threading.Thread(target=self._read, args=(source,), daemon=True).start()

    def next_command(self) -> Command | None:
        """Wait for a command. None means that the input has ended."""
        while (line := self._lines.get()) is not None:
            if command := parse(line):
                self._id = command.id
                return command
        return None

    def has_input(self) -> bool:
        return not self._lines.empty()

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

    def _read(self, source: IO[bytes]) -> None:
        try:
            while line := source.readline(_LONGEST_LINE):
                rest = line
                while len(rest) == _LONGEST_LINE and not rest.endswith(b"\n"):
                    rest = source.readline(_LONGEST_LINE)
                if rest is not line and b"#" not in line:
                    # Running the part that fits would be a guess.
                    line = re.match(rb"\s*([0-9]{1,20}\s)?", line)[0] + b"(too-long)"  # type: ignore[index]
                self._lines.put(line.decode(errors="surrogateescape").removeprefix("\ufeff"))
        except (OSError, ValueError):
            pass  # The stream was closed.
        finally:
            self._lines.put(None)
