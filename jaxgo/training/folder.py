"""A run's folder: its lock, its recipe, its metrics, and how far it has got."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from jaxgo._files import write_atomically
from jaxgo.training.recipe import flatten

METRICS = "metrics.jsonl"
CHECKPOINTS = "checkpoints"
_RECIPE = "recipe.json"
_MAY_CHANGE = {"iterations", "checkpoint_seconds", "evaluate_every", "description"}


@contextlib.contextmanager
def claim(folder: Path, recipe: Any) -> Iterator[None]:
    """Hold the folder for one run, which is new or has this recipe."""
    folder.mkdir(parents=True, exist_ok=True)
    is_run = (folder / _RECIPE).exists()
    if not is_run and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise ValueError(f"{folder} holds other files: choose a new or empty folder with --out")
    lock = filelock.FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(f"another run is training in {folder}") from None
    try:
        check_unchanged(folder, recipe)
        write_atomically(folder / _RECIPE, json.dumps(flatten(recipe), indent=1) + "\n")
        yield
    finally:
        lock.release()


def stored_settings(folder: Path) -> dict[str, Any]:
    """Every setting of the run in a folder, by its dotted name; none if it holds no run."""
    if not (folder / _RECIPE).exists():
        return {}
    try:
        return dict(json.loads((folder / _RECIPE).read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{folder / _RECIPE} is damaged: {error}") from error


def saved_iterations(folder: Path) -> list[int]:
    """Those that have a checkpoint, newest first."""
    names = [path.name for path in (folder / CHECKPOINTS).glob("*")]
    return sorted((int(name) for name in names if name.isdecimal()), reverse=True)


def weights_in(folder: Path) -> Path | None:
    """The weights that a run has written, if any."""
    paths = (folder / f"{name}.safetensors" for name in ("weights", "ownership"))
    return next(filter(Path.exists, paths), None)


def progress(folder: Path) -> int:
    """The iterations that a run has to show, even if its checkpoints have been deleted."""
    if saved := saved_iterations(folder):
        return saved[0]
    rows = read_metrics(folder) if weights_in(folder) and (folder / METRICS).exists() else []
    return int(rows[-1]["iteration"]) if rows else 0


def check_unchanged(folder: Path, recipe: Any) -> None:
    """Refuse a recipe that differs from the run's in what it learns."""
    settings = flatten(recipe)
    changes = [
        f"{key} was {old!r} and is now {settings.get(key)!r}"
        for key, old in stored_settings(folder).items()
        if key not in _MAY_CHANGE
        and settings.get(key) != old
        and not _has_moved(folder.resolve().parent, old, settings.get(key))
    ]
    if changes:
        raise ValueError(
            f"{folder} holds a run with another recipe ({'; '.join(changes[:3])}): "
            "restore the recipe, or choose another folder with --out"
        )


def _has_moved(home: Path, old: Any, new: Any) -> bool:
    """Whether two settings name one of a pipeline's files, before and after its folder moved."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new) == 1:
        old, new = old[0], new[0]
    if not (isinstance(old, str) and isinstance(new, str) and Path(new).is_relative_to(home)):
        return False
    inner = Path(new).relative_to(home).parts
    return (home / _RECIPE).exists() and Path(old).parts[-len(inner) :] == inner


def read_metrics(folder: Path) -> list[dict[str, float]]:
    """A row for each iteration. A line that a crash cut short is left out."""
    rows = []
    for line in (folder / METRICS).read_bytes().splitlines():
        with contextlib.suppress(ValueError, TypeError, KeyError):
            row = json.loads(line)
            rows.append({**row, "iteration": int(row["iteration"])})
    return rows


class Metrics:
    """Appends rows as JSON lines, and for TensorBoard where tensorboardX is installed."""

    def __init__(self, folder: Path, resumed_at: int) -> None:
        self._path = folder / METRICS
        rows = read_metrics(folder) if self._path.exists() else []
        # Iterations after the checkpoint will be run again.
        kept = [row for row in rows if row["iteration"] <= resumed_at]
        write_atomically(self._path, "".join(json.dumps(row) + "\n" for row in kept))
        self.last: dict[str, float] = kept[-1] if kept else {}
        self._board = None
        with contextlib.suppress(ImportError):
            from tensorboardX import SummaryWriter

            self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=resumed_at + 1)

    def add(self, row: dict[str, float]) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps(row) + "\n")
        if self._board:
            for name, value in row.items():
                self._board.add_scalar(name, value, int(row["iteration"]))

    def close(self) -> None:
        if self._board:
            self._board.close()
