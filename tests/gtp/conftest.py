import os
import threading

import pytest

import jaxgo
from jaxgo.gtp import serve


class Controller:
    """An engine in a thread, at the far end of two pipes."""

    def __init__(self, player="random", size=5, **options):
        (source, commands), (answers, sink) = os.pipe(), os.pipe()
        self._commands, self._answers = os.fdopen(commands, "wb", 0), os.fdopen(answers, "rb")
        options = {"rules": jaxgo.Rules.named("chinese", size), "seed": 0, **options}

        def run():
            with os.fdopen(source, "rb") as reading, os.fdopen(sink, "wb") as writing:
                serve(reading, writing, player, **options)

        self._thread = threading.Thread(target=run, daemon=True)
        self._thread.start()

    def write(self, line):
        self._commands.write((line if isinstance(line, bytes) else line.encode()) + b"\n")

    def line(self):
        line = self._answers.readline().decode()
        assert line, "the engine has stopped"
        return line.removesuffix("\n")

    def answer(self):
        return "\n".join(iter(self.line, ""))

    def raw(self, line):
        self.write(line)
        return self.answer()

    def __call__(self, *lines):
        """The last answer; every command must succeed."""
        for line in lines:
            answer = self.raw(line)
            assert answer.startswith("="), f"{line}: {answer}"
        return answer[1:].strip()

    def draw(self, diagram):
        rows = [row.split() for row in diagram.strip().splitlines()]
        for number, row in enumerate(rows):
            for letter, mark in zip("ABCDEFGHJ", row, strict=False):
                if mark != ".":
                    self(f"play {'b' if mark == 'X' else 'w'} {letter}{len(rows) - number}")

    def record(self):
        return jaxgo.sgf.parse(self("printsgf"))[0]

    def close(self):
        self._commands.close()
        self._thread.join()
        self._answers.close()


@pytest.fixture
def start():
    engines = []

    def start(*arguments, **options):
        engines.append(Controller(*arguments, **options))
        return engines[-1]

    yield start
    for engine in engines:
        engine.close()


@pytest.fixture
def engine(start):
    return start()
