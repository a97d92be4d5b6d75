"""Which game records a network has learned from, so that it is never measured on them.

A game is known by its key: 32 bits of the hash that decides its part of a data set. Weights that a
run writes list their keys in their metadata. The shipped networks' lists are in a file beside them,
by the hash of the weights.
"""

import base64
import contextlib
import hashlib
import json
import os
import re
from pathlib import Path

import numpy as np

from jaxgo import _tensors
from jaxgo.training import collecting
from jaxgo.training.dataset import DataSet

NONE = np.zeros(0, "<u4")

_FIELD = "trained_on"
_SHIPPED = _tensors.SHIPPED / "trained-on.safetensors"


def keys_of(games: DataSet, part: range) -> np.ndarray:
    """Each game's key."""
    return np.frombuffer(b"".join(each[:4] for each in collecting.openings(games, part)), "<u4")


def with_keys(path: Path, keys: np.ndarray) -> bytes:
    """The content of a weights file, with this list."""
    text = base64.b64encode(keys.astype("<u4").tobytes()).decode()
    return _tensors.with_header(path, **{_FIELD: text})


def trained_on(source: str | os.PathLike[str]) -> np.ndarray | None:
    """The keys for a weights file or a shipped name. None if it learned from unknown records."""
    path = Path(source)
    if isinstance(source, str) and (_tensors.SHIPPED / f"{source}.safetensors").is_file():
        path = _tensors.SHIPPED / f"{source}.safetensors"
    if not (header := _tensors.header_of(path)):
        return NONE
    if _FIELD in header:
        try:
            return np.frombuffer(base64.b64decode(header[_FIELD], validate=True), "<u4")
        except (ValueError, TypeError) as error:
            raise ValueError(f"the list of games in {path} is damaged: {error}") from error
    with _tensors.reading(_SHIPPED, "list of games", ("keys",), 1) as (file, lists):
        if name := lists["weights"].get(hashlib.sha256(path.read_bytes()).hexdigest()):
            return file.get_tensor(name)
    story = re.search(r"Method (\w+), \d+ iterations from (.+)\.$", str(header.get("description")))
    if not story:
        return NONE
    is_taught, has_origin = story[1] in ("supervised", "policy", "rollout"), story[2] != "scratch"
    found = _from_run(path.parent) if is_taught or has_origin else NONE
    return found if found is not None or is_taught else NONE


def _from_run(folder: Path) -> np.ndarray | None:
    """For weights that list no games: the records and the start that their run's recipe names."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        recipe = json.loads((folder / "recipe.json").read_bytes())
        files, origin = recipe.get("records.files", []), recipe.get("network.start_from")
        inherited = trained_on(origin) if origin else NONE
        if not files:
            return inherited
        if inherited is not None and all(map(os.path.exists, files)):
            size, share = recipe["game.size"], recipe["records.validation_share"]
            board = (size[0], size[-1])
            games = collecting.games_in(files, board, lambda *_: None, validation=share)
            return np.append(inherited, keys_of(games, games.part("training")))
    return None
