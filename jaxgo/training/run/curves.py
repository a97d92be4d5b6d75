"""Drawing the metrics of runs."""

import hashlib
import io
import itertools
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jaxgo._files import Place, check_output, exists, read_bytes, write_atomically
from jaxgo.arena.ratings import elo
from jaxgo.training.run.folder import METRICS, given_marks, read_metrics, stored_settings

_FORMATS = ("png", "svg", "pdf")
_COLUMNS = 4
_BOUNDS = ("elo_low", "elo_high")
_COSTS = ("evaluations", "flops")


def default_path(folders: Sequence[Place], against: str, only: str = "") -> Place:
    """A name in the first folder that is free, or that holds an earlier drawing of these curves."""
    names = itertools.chain(["curves"], (f"curves-{number}" for number in itertools.count(2)))
    paths = (folders[0] / f"{name}.png" for name in names)
    mark = _mark(folders, against + only).encode()
    return next(
        p
        for p in paths
        if not exists(p) or (not os.path.isdir(p) and mark in (read_bytes(p) or b""))
    )


def _mark(folders: Sequence[Place], against: str) -> str:
    """Tells one choice of curves from another, and gives no path away."""
    places = [os.path.relpath(folder, folders[0]) for folder in folders]
    return "jaxgo plot " + hashlib.sha256(repr((places, against)).encode()).hexdigest()[:16]


def draw(folders: Sequence[Place], path: Place, against: str, only: str = "") -> None:
    """Write a panel for each metric whose name holds `only`, with a line for each run.

    Runs that differ only in their seeds share a colour. Ratings have their 95% intervals.
    `against` is "iteration", "hours", "positions", "evaluations" or "flops".
    """
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError("plots need matplotlib: install jaxgo's `plot` extra") from error
    if (kind := path.suffix[1:].lower()) not in _FORMATS:
        raise ValueError(f"{path} must end in one of .{', .'.join(_FORMATS)}")
    check_output(path, [folder / METRICS for folder in folders])
    runs = [_Run(folder, against) for folder in folders]
    kinds = [run.kind for run in runs]
    # A rating beyond its ladder has only a bound, which stands in the same panel.
    columns = (name for run in runs for row in run.rows for name in row)
    names = dict.fromkeys("elo" if name in _BOUNDS else name for name in columns)
    # Strength comes first.
    panels = sorted(names.keys() - {"iteration", "seconds", *_COSTS}, key=_order)
    if not (panels := [name for name in panels if only in name]):
        raise ValueError(f"no metric's name holds {only!r}; they are {', '.join(names)}")
    lines, across = -(-len(panels) // _COLUMNS), min(len(panels), _COLUMNS)
    height = 2.4 if lines > 1 else 4

    figure = Figure(figsize=(3.2 * max(across, 2.5), height * lines + 0.4), layout="constrained")
    curves = {}
    for place, name in enumerate(panels, 1):
        axes = figure.add_subplot(lines, across, place)
        for run in runs:
            first, seeds = kinds.index(run.kind), kinds.count(run.kind)
            label = f"{folders[first]}{f' and {seeds - 1} more seeds' * (seeds > 1)}"
            if curve := run.plot(axes, name, f"C{len(set(kinds[:first])) % 10}"):
                curves[label] = curve
        axes.set_title(name.replace("_", " "), fontsize=10, parse_math=False)
        axes.set_xlabel(against)
        axes.grid(alpha=0.3)
    legend = figure.legend(curves.values(), curves, loc="outside upper center", ncols=_COLUMNS)
    for text in legend.get_texts():
        text.set_parse_math(False)
    metadata = {"Creator": _mark(folders, against + only)}
    figure.savefig(picture := io.BytesIO(), format=kind, dpi=100, metadata=metadata)
    write_atomically(path, picture.getvalue())


class _Run:
    """A run's metrics, and where each row stands along the bottom."""

    def __init__(self, folder: Place, against: str) -> None:
        if not exists(folder / METRICS):
            raise ValueError(f"{folder} is not a training run: it has no {METRICS}")
        self.rows, settings = read_metrics(folder), stored_settings(folder)
        if not self.rows:
            raise ValueError(f"{folder} has not finished an iteration yet")
        self._games = settings.get("evaluation.games")
        # What a caller brought is in no recipe.
        brought = [given_marks(folder).get(part) for part in ("network", "loss", "starts")]
        self.kind = repr([{**settings, "seed": 0} if settings else folder, brought])
        self._column, self._scale = "iteration", 1.0
        if against == "hours":
            self._column, self._scale = "seconds", 1 / 3600
        elif against == "positions":
            # Those played, or in a method that reads them, those learned from.
            pairs = ("selfplay.games", "selfplay.moves"), ("learning.batch", "learning.updates")
            counts = [settings[a] * settings[b] for a, b in pairs if {a, b} <= settings.keys()]
            if not counts:
                raise ValueError(f"{folder} does not count positions: plot it against hours")
            self._scale = counts[0]
        elif against in _COSTS:
            if not (row := next((row for row in self.rows if against in row), None)):
                raise ValueError(f"{folder} does not count {against}: plot it against hours")
            self._scale = row[against] / row["iteration"]

    def plot(self, axes: Any, name: str, colour: str) -> Any:
        keys = {name, *_BOUNDS} if name == "elo" else {name}
        if not (rows := [row for row in self.rows if keys & row.keys()]):
            return None
        along = [row.get(self._column, 0) * self._scale for row in rows]
        if name == "elo":
            low, high = (np.array([row.get(end, np.nan) for row in rows]) for end in _BOUNDS)
            axes.fill_between(along, low, high, color=colour, alpha=0.15, lw=0)
            axes.plot(along, np.where(np.isnan(high), low, np.nan), f"{colour}^")
            axes.plot(along, np.where(np.isnan(low), high, np.nan), f"{colour}v")
        if name.startswith("elo_vs_") and self._games:
            shares = (row[name.replace("elo", "win_rate", 1)] for row in rows)
            axes.fill_between(along, *elo_band(shares, self._games), color=colour, alpha=0.15, lw=0)
        style = f"{colour}{'.' * (len(rows) < 40)}-"
        return axes.plot(along, [row.get(name, np.nan) for row in rows], style)[0]


def elo_band(shares: Iterable[float], games: int) -> np.ndarray:
    """The low ends and the high ends of the ratings that these shares of the points give."""
    tables = ([[0, share * games], [(1 - share) * games, 0]] for share in shares)
    return np.array([elo(table)[0][1:] for table in tables]).T


def _order(name: str) -> tuple[bool, bool, bool, str]:
    return (
        name != "elo",
        "_vs_" not in name,
        not name.endswith("loss"),
        name.removeprefix("validation_"),
    )
