"""Keeping a run's processes in step. With one process, none of this does anything."""

import contextlib
import json
import secrets
import time
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import broadcast_one_to_all, process_allgather

from jaxgo._files import Place, make_folder, names_in, remove, write_atomically

_PATIENCE = 10  # seconds, for a network file system to show a new file


def leads() -> bool:
    """Whether this is the process that keeps the run's records."""
    return jax.process_index() == 0


def any_of(*flags: bool) -> list[bool]:
    """Whether each is set in any process."""
    if jax.process_count() == 1:
        return list(flags)
    return process_allgather(np.array(flags)).any(0).tolist()


def from_leader(value: Any) -> Any:
    """The first process's value, which JSON can hold."""
    if jax.process_count() == 1:
        return value
    text = np.frombuffer(json.dumps(value).encode(), np.uint8)
    length = int(broadcast_one_to_all(np.int32(len(text))))
    return json.loads(np.uint8(broadcast_one_to_all(np.resize(text, length))).tobytes())


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Wait for every process at the block's end. If one raises there, all do."""
    try:
        yield
    except BaseException:
        any_of(True)
        raise
    if any_of(False)[0]:
        raise ValueError("another process of the run has failed, and gives the cause")


def check_shared(folder: Place) -> None:
    """Each process saves its own shards, so on disks of their own no checkpoint would be whole."""
    if jax.process_count() == 1:
        return
    name = f".shared-{process_allgather(np.int32(secrets.randbits(31)))[0]}"
    with together():
        if leads():
            make_folder(folder)
            write_atomically(folder / name, "")
    with together():
        deadline = time.monotonic() + _PATIENCE
        while (is_hidden := name not in names_in(folder)) and time.monotonic() < deadline:
            time.sleep(0.5)
    [is_hidden] = any_of(is_hidden)
    if leads():
        remove(folder / name)
    if is_hidden:
        raise ValueError(f"the hosts do not share {folder}: give --out a folder that all can see")
