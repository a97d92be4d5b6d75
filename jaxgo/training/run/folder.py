"""A run's folder, on a disk or in a bucket: its owner, its recipe, and how far it has got."""

import contextlib
import json
import uuid
from collections.abc import Callable, Collection, Iterator
from typing import Any

import filelock

from jaxgo._buckets import in_bucket
from jaxgo._files import (
    Place,
    exists,
    make_folder,
    names_in,
    place,
    read_bytes,
    resolved,
    write_atomically,
)

METRICS = "metrics.jsonl"
CHECKPOINTS = "checkpoints"
NOTES = ("notes.json", "notes/metadata")  # written last, in a checkpoint of format 2 and of 1
RECIPE = "recipe.json"
RUN = "run.json"
_MAY_CHANGE = {"iterations", "checkpoint_seconds", "evaluate_every", "description"}
_STEPS = ("policy.", "rollout.", "reinforce.", "value.")  # A pipeline's steps check their own.


@contextlib.contextmanager
def claim(
    folder: Place, settings: dict[str, Any], unused: Collection[str] = ()
) -> Iterator[Callable[[], None]]:
    """Hold the folder for a run that is new, or has these settings. It records those in use.

    It yields a function to call before writing, which raises if the folder has been taken over.
    """
    make_folder(folder)
    if RECIPE not in (names := names_in(folder)) and any(name[0] != "." for name in names):
        raise ValueError(f"{folder} holds other files: choose a new or empty folder")
    check_unchanged(folder, settings)
    with _signed(folder) if in_bucket(folder) else _locked(folder) as confirm:
        check_unchanged(folder, settings)  # Another run may have come and gone.
        write_json(folder / RECIPE, {k: x for k, x in settings.items() if k not in unused})
        yield confirm


@contextlib.contextmanager
def _locked(folder: Place) -> Iterator[Callable[[], None]]:
    try:
        held = filelock.FileLock(folder / ".lock", timeout=0).acquire()
    except filelock.Timeout:
        raise ValueError(f"another run is training in {folder}") from None
    with held:
        yield lambda: None


@contextlib.contextmanager
def _signed(folder: Place) -> Iterator[Callable[[], None]]:
    """A bucket has no locks, and a run that is killed leaves no word. So the newest run wins."""
    write_atomically(folder / ".owner", token := uuid.uuid4().hex.encode())

    def confirm() -> None:
        if read_bytes(folder / ".owner") != token:
            raise ValueError(f"another run has taken over {folder}, so this one stops")

    yield confirm


def read_json(path: Place) -> dict[str, Any]:
    """Empty if there is no such file."""
    content = read_bytes(path)
    try:
        return {} if content is None else dict(json.loads(content))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def write_json(path: Place, content: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(content, indent=1, default=str) + "\n")


def stored_settings(folder: Place) -> dict[str, Any]:
    """Every setting of the run in a folder, by its dotted name; none if it holds no run."""
    return read_json(folder / RECIPE)


def given_marks(folder: Place) -> dict[str, Any]:
    """How `identity` knows what the run's caller brought."""
    return read_json(folder / RUN).get("given", {})


def saved_iterations(folder: Place) -> list[int]:
    """Those that have a whole checkpoint, newest first."""
    home = folder / CHECKPOINTS
    names = filter(str.isdecimal, names_in(home))
    whole = (name for name in names if any(exists(home / name / notes) for notes in NOTES))
    return sorted(map(int, whole), reverse=True)


def weights_in(folder: Place) -> Place | None:
    """The weights that a run has written, if any."""
    found = {"weights.safetensors", "ownership.safetensors"}.intersection(names_in(folder))
    return folder / max(found) if found else None


def progress(folder: Place) -> int:
    """The iterations that a run has to show, even if its checkpoints have been deleted."""
    if saved := saved_iterations(folder):
        return saved[0]
    rows = read_metrics(folder) if weights_in(folder) else []
    return int(rows[-1]["iteration"]) if rows else 0


def check_unchanged(folder: Place, settings: dict[str, Any]) -> None:
    """Refuse a recipe that differs from the run's in what it learns."""
    changes = [
        f"{key} was {old!r} and is now {settings.get(key)!r}"
        for key, old in stored_settings(folder).items()
        if key not in _MAY_CHANGE
        and not key.startswith(_STEPS)
        and settings.get(key) != old
        and not _has_moved(resolved(folder).parent, old, settings.get(key))
    ]
    if changes:
        raise ValueError(
            f"{folder} holds a run with another recipe ({'; '.join(changes[:3])}): "
            "restore the recipe, or choose another folder"
        )


def _has_moved(home: Place, old: Any, new: Any) -> bool:
    """Whether two settings name one of a pipeline's files, before and after its folder moved."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new) == 1:
        old, new = old[0], new[0]
    if not (isinstance(old, str) and isinstance(new, str) and new.startswith(str(home))):
        return False
    inner = place(new).parts[len(home.parts) :]
    return exists(home / RECIPE) and place(old).parts[-len(inner) :] == inner


def read_metrics(folder: Place) -> list[dict[str, float]]:
    """A row for each iteration. A line that a crash cut short is left out."""
    rows = []
    for line in (read_bytes(folder / METRICS) or b"").splitlines():
        with contextlib.suppress(ValueError, TypeError, KeyError):
            row = json.loads(line)
            rows.append({**row, "iteration": int(row["iteration"])})
    return rows
