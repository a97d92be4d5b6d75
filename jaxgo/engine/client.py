"""Talking to an outside GTP program, which may crash, hang or answer nonsense."""

import collections
import contextlib
import os
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from typing import IO

_LONGEST_ANSWER = 1 << 20  # bytes; a list of every point of the largest board takes 14,000


class ProgramError(OSError):
    """An outside program failed.

    Attributes:
        fault: "crash", "timeout", "protocol" (not a GTP answer), "refusal" (an answer that starts
            with "?") or "illegal" (a move against the rules).
    """

    def __init__(self, message: str, fault: str = "crash") -> None:
        super().__init__(message)
        self.fault = fault


class Client:
    """Starts a GTP program and sends it commands. Use it in a `with`, or call `close`.

    Args:
        command: The program and its arguments.
        timeout: The seconds that an answer may take.
    """

    def __init__(self, command: Sequence[str], timeout: float = 120.0) -> None:
        self.timeout = timeout
        pipe = subprocess.PIPE
        # A group of its own, so that a wrapper script's children end with it.
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        self._name = os.path.basename(command[0])
        self._closed = False
        self._chunks: queue.Queue[bytes] = queue.Queue(maxsize=64)
        self._unread = b""
        self._last_words: collections.deque[bytes] = collections.deque(maxlen=2)
        self._known: set[str] | None = None
        self._readers = [
            threading.Thread(target=target, args=(stream,), daemon=True)
            for target, stream in (
                (self._read_answers, self._process.stdout),
                (self._read_errors, self._process.stderr),
            )
        ]
        for reader in self._readers:
            reader.start()

    def send(self, command: str) -> str:
        """The answer to a command, without its "=".

        Raises:
            ProgramError: After any fault but a refusal, the program has been ended.
        """
        if "\n" in command or not command.strip():
            raise ValueError(f"a GTP command is one line of text, not {command!r}")
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # Reading will tell what happened.
            self._process.stdin.write(command.encode() + b"\n")
        answer = self._answer(command, time.monotonic() + self.timeout)
        text = answer[1:].lstrip("0123456789").strip()
        if answer[0] == "?":
            raise ProgramError(f"{self._name} refused '{command}': {text[:200]}", "refusal")
        return text

    def knows(self, command: str) -> bool:
        """Whether the program lists this command."""
        if self._known is None:
            try:
                self._known = set(self.send("list_commands").split())
            except ProgramError as error:
                if error.fault != "refusal":
                    raise
                self._known = set()
        return command in self._known

    def close(self) -> None:
        """Ask the program to quit, and end it if it does not."""
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            self._process.stdin.write(b"quit\n")
            self._process.stdin.close()
            self._process.wait(1)
        self.kill()

    def kill(self) -> None:
        """End the program at once. A `send` that waits in another thread then fails."""
        if self._closed:
            return
        self._closed = True
        with contextlib.suppress(OSError):
            if os.name == "posix":
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        assert self._process.stdin
        self._process.stdin.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _answer(self, command: str, deadline: float) -> str:
        while True:
            text = self._unread = self._unread.lstrip()
            if text[:1] not in b"=?":
                # Some programs print a banner or a log between their answers.
                _, newline, rest = text.partition(b"\n")
                if newline:
                    self._unread = rest
                    continue
            elif b"\n\n" in text:
                answer, _, self._unread = text.partition(b"\n\n")
                return answer.decode(errors="replace")
            if len(text) > _LONGEST_ANSWER:
                raise self._failure(f"answered '{command}' without end", "protocol")
            self._unread += self._next_chunk(command, deadline).replace(b"\r", b"")

    def _next_chunk(self, command: str, deadline: float) -> bytes:
        while (left := deadline - time.monotonic()) > 0:
            try:
                if not self._closed and (chunk := self._chunks.get(timeout=min(left, 0.2))):
                    return chunk
            except queue.Empty:
                continue
            raise self._failure(f"stopped at '{command}'", "crash")
        raise self._failure(f"did not answer '{command}' in {self.timeout:g} s", "timeout")

    def _failure(self, what: str, fault: str) -> ProgramError:
        self.kill()
        self._readers[1].join(1)
        lines = b"".join(self._last_words).decode(errors="replace").strip().splitlines()
        cause = f": {lines[-1][:200]}" if lines and fault == "crash" else ""
        return ProgramError(f"{self._name} {what}{cause}", fault)

    def _read_answers(self, stream: IO[bytes]) -> None:
        with stream:
            chunk = b"start"
            while chunk and not self._closed:
                chunk = stream.read(1 << 16)
                while not self._closed:
                    with contextlib.suppress(queue.Full):
                        self._chunks.put(chunk, timeout=0.2)
                        break

    def _read_errors(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := stream.read(1 << 12):
                self._last_words.append(chunk)
