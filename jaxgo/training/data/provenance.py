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
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxgo import _tensors
from jaxgo._files import local_copy
from jaxgo.training.data import collecting
from jaxgo.training.data.dataset import DataSet


class Seen(NamedTuple):
    """The keys of the games that weights learned from, and whether those are known to be all."""

    keys: np.ndarray
    is_whole: bool

    def plus(self, keys: np.ndarray) -> "Seen":
        return self._replace(keys=np.union1d(self.keys, keys))


NONE, UNKNOWN = Seen(np.zeros(0, "<u4"), True), Seen(np.zeros(0, "<u4"), False)

_FIELD, _MORE = "trained_on", "trained_on_more"
_SHIPPED = _tensors.SHIPPED / "trained-on.safetensors"


def keys_of(games: DataSet, part: range) -> np.ndarray:
    """Each game's key."""
    return np.frombuffer(b"".join(each[:4] for each in collecting.openings(games, part)), "<u4")


def with_keys(path: Path, seen: Seen) -> bytes:
    """The content of a weights file, with this list."""
    text = base64.b64encode(seen.keys.astype("<u4").tobytes()).decode()
    return _tensors.with_header(path, **{_FIELD: text, _MORE: not seen.is_whole})


def trained_on(source: str | os.PathLike[str]) -> Seen:
    """The games of a weights file or a shipped name."""
    path = Path(local_copy(source))
    if isinstance(source, str) and (_tensors.SHIPPED / f"{source}.safetensors").is_file():
        path = _tensors.SHIPPED / f"{source}.safetensors"
    if not (header := _tensors.header_of(path)):
        return UNKNOWN
    if _FIELD in header:
        try:
            keys = np.frombuffer(base64.b64decode(header[_FIELD], validate=True), "<u4")
        except (ValueError, TypeError) as error:
            raise ValueError(f"the list of games in {path} is damaged: {error}") from error
        return Seen(keys, not header.get(_MORE))
    with _tensors.reading(_SHIPPED, "list of games", ("keys",), 1) as (file, lists):
        if name := lists["weights"].get(hashlib.sha256(path.read_bytes()).hexdigest()):
            return Seen(file.get_tensor(name), True)
    return _from_recipe(path.parent) if path.name == "weights.safetensors" else UNKNOWN


def _from_recipe(run: Path) -> Seen:
    """For the weights of a run from before they listed their games: the list that it would give."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        recipe = dict(json.loads((run / "recipe.json").read_bytes()))
        seen = trained_on(start) if (start := recipe.get("network.start_from")) else NONE
        if "records.files" not in recipe:
            return seen
        if not all(map(os.path.exists, files := recipe["records.files"])):
            return seen._replace(is_whole=False)
        size, share = recipe["game.size"], recipe["records.validation_share"]
        games = collecting.games_in(files, (size[0], size[-1]), lambda *_: None, validation=share)
        return seen.plus(keys_of(games, games.part("training")))
    return UNKNOWN
