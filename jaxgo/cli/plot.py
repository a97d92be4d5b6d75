"""`jaxgo plot`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

import tyro

from jaxgo._files import place
from jaxgo.cli._output import out, printable


@dataclasses.dataclass
class Options:
    """Draw the curves of training runs.

    Example: jaxgo plot runs/5x5
    """

    folders: Annotated[tyro.conf.Positional[list[str]], tyro.conf.arg(metavar="DIR...")]
    """The folders that `jaxgo train` wrote. Runs that differ only in their seeds share a colour."""
    out: Path | None = None
    """A .png, .svg or .pdf file; by default curves.png in the first folder, or curves-2.png
    and so on if that is another picture."""
    against: Literal["iteration", "hours", "positions", "evaluations", "flops"] = "iteration"
    """What runs along the bottom."""
    only: str = ""
    """Draw only the metrics whose names hold this, such as elo."""


def run(options: Options) -> int:
    from jaxgo.training.run import curves

    if not options.folders:
        raise ValueError("name at least one run's folder")
    folders = [place(folder) for folder in options.folders]
    path = options.out or curves.default_path(folders, options.against, options.only)
    curves.draw(folders, path, options.against, options.only)
    out.print(printable(f"wrote {path}"))
    return 0
