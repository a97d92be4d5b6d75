"""Running JAX for a forked process, such as a worker of Gymnasium's `AsyncVectorEnv`.

A fork copies none of JAX's threads, so JAX hangs there if the parent has ever used it.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import cloudpickle

_IMPORTED_BY = os.getpid()


def is_forked() -> bool:
    return os.getpid() != _IMPORTED_BY


class Elsewhere:
    """An object in a fresh interpreter, which ends when this process closes it or dies."""

    def __init__(self, make: Callable[[], Any]) -> None:
        # Several workers share one accelerator.
        environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}
        environment["PYTHONPATH"] = os.pathsep.join(path or os.curdir for path in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C is the parent's to handle.
        )
        self._ask(make)

    def call(self, method: str, *arguments: Any) -> Any:
        return self._ask((method, arguments))

    def close(self) -> None:
        if self._process.returncode is None:
            self._process.communicate()

    def _ask(self, request: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        cloudpickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        if isinstance(answer := pickle.load(self._process.stdout), Exception):
            raise answer
        return answer


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a player prints is no answer.
    served: Any = None
    while sys.stdin.buffer.peek():  # type: ignore[attr-defined,union-attr]
        answer = None
        try:
            request = pickle.load(sys.stdin.buffer)
            if served is None:
                served = request()
            else:
                answer = getattr(served, request[0])(*request[1])
        except Exception as error:
            answer = error
        cloudpickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
