"""What this computer has."""

import contextlib
import os
import platform
import shutil
from pathlib import Path


def cores() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def processor() -> str:
    """The CPU's name."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def find_program(name: str) -> str | None:
    """The path of a program, if it is installed."""
    # Debian keeps games off the PATH of root and of many containers.
    return shutil.which(os.path.expanduser(name)) or shutil.which(name, path="/usr/games")
