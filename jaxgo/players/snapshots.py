"""`RUN@ITERATION`: the weights that a training run kept from one of its iterations."""

import json
import os
import re

from jaxgo._files import Place, local_copy, names_in, place, read_bytes

FOLDER, WEIGHTS = "snapshots", "weights.safetensors"


def path_of(run: Place, iteration: int) -> Place:
    return run / FOLDER / f"{iteration}.safetensors"


def iterations(run: Place) -> list[int]:
    """Those that a run has kept, in order."""
    found = (re.fullmatch(r"(\d+)\.safetensors", name) for name in names_in(run / FOLDER))
    return sorted(int(match[1]) for match in found if match)


def file_of(name: str) -> str:
    """A snapshot's weights on a disk. Any other name is returned as it is."""
    if not (found := _parts(name)):
        return name
    run, iteration = found
    if iteration not in (kept := iterations(run)):
        raise ValueError(
            f"{run} has no snapshot of iteration {iteration}; "
            f"it has {', '.join(map(str, kept)) or 'none'}"
        )
    return local_copy(path_of(run, iteration))


def komi_of(name: str) -> float | None:
    """That of a snapshot's run; None for any other name."""
    if not (found := _parts(name)):
        return None
    try:
        return float(json.loads(read_bytes(found[0] / "recipe.json") or "")["game.komi"])
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"the recipe.json of {found[0]} gives no komi") from None


def _parts(name: str) -> tuple[Place, int] | None:
    run, _, iteration = name.rpartition("@")
    is_snapshot = run and iteration.isdecimal() and not os.path.isfile(name)
    return (place(run), int(iteration)) if is_snapshot else None
