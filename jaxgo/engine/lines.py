"""A controller's lines. A thread reads ahead, so that a search can see one waiting."""

import contextlib
import queue
import threading
from typing import IO


class Lines:
    """Of a line with `longest` bytes or more, only so many are kept."""

    def __init__(self, source: IO[bytes], longest: int) -> None:
        self._queue: queue.Queue[bytes] = queue.Queue(1024)
        threading.Thread(target=self._read, args=(source, longest), daemon=True).start()

    def get(self) -> bytes:
        """Wait for a line. It is empty when the input has ended."""
        return self._queue.get()

    def is_waiting(self) -> bool:
        return not self._queue.empty()

    def _read(self, source: IO[bytes], longest: int) -> None:
        with contextlib.suppress(OSError, ValueError):  # The stream was closed.
            while line := source.readline(longest):
                rest = line
                while len(rest) == longest and not rest.endswith(b"\n"):
                    rest = source.readline(longest)
                self._queue.put(line)
        self._queue.put(b"")
