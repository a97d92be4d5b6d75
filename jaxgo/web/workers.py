"""Slow work on a thread of its own, so that the server answers meanwhile."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import HTTPException, Request

_Result = TypeVar("_Result")

MOST_WAITING = 16
_GLANCE = 0.05  # seconds between looks at whether the page still waits


class Worker:
    """Runs jobs one at a time. A job is told to stop when its request is dropped."""

    def __init__(self, name: str) -> None:
        self._pool = ThreadPoolExecutor(1, thread_name_prefix=name)
        self._stops: set[threading.Event] = set()

    async def run(self, request: Request, job: Callable[[threading.Event], _Result]) -> _Result:
        if len(self._stops) >= MOST_WAITING:
            raise HTTPException(503, "the engine has too much to do; try again in a moment")
        stop = threading.Event()
        self._stops.add(stop)
        future = asyncio.wrap_future(self._pool.submit(job, stop))
        try:
            while not (await asyncio.wait([future], timeout=_GLANCE))[0]:
                if stop.is_set() or await request.is_disconnected():
                    raise HTTPException(503, "the server has stopped")
            return future.result()
        finally:
            stop.set()
            future.cancel()
            self._stops.remove(stop)

    def close(self, wait: bool) -> None:
        for stop in list(self._stops):
            stop.set()
        self._pool.shutdown(wait)
