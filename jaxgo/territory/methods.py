"""The methods that say who owns each point, behind one interface."""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Bool, Float, Real

from jaxgo import _tensors
from jaxgo.go.rules import MAX_SIZE, require_one_size
from jaxgo.go.state import State, board
from jaxgo.territory import crf, gnugo, mrf, network, parameters, reading, regions, simple
from jaxgo.territory.playing_network import PlayingNetwork

Weights: TypeAlias = str | os.PathLike[str] | None
Predictor: TypeAlias = Callable[[np.ndarray], np.ndarray]

_POINTS_AT_ONCE = 1 << 16
# Both were chosen on validation games.
_PLAIN = 0.95  # if the graph network is so sure of every block, the playing network is not asked
_SHIPPED_SHARE, _NAMED_SHARE = 1 / 2, 3 / 4  # a playing network's, of the log odds

_FIXED: dict[str, Predictor] = {
    "naive": regions.owners,
    "influence": simple.by_influence,
    "playouts": simple.by_playouts,
    "gnugo": gnugo.ownership,
}
# name -> its array in a file of fields, and the function that takes it
_FIELDS: dict[str, tuple[str, Callable[..., np.ndarray]]] = {
    "crf": ("crf", functools.partial(crf.ownership, decode=crf.by_matching)),
    "crf-elimination": ("crf", functools.partial(crf.ownership, decode=crf.by_plain_order)),
    "crf-min-fill": ("crf", functools.partial(crf.ownership, decode=crf.by_min_fill)),
    "crf-junction": ("crf", functools.partial(crf.ownership, decode=crf.by_junction)),
    "crf-belief": ("crf-belief", functools.partial(crf.ownership, decode=crf.by_belief)),
    "mrf": ("mrf", mrf.by_belief),
    "mrf-cut": ("mrf-cut", mrf.by_cut),
}

METHODS = ("best", "network", *_FIELDS, *_FIXED)


def ownership(
    position: State | Real[ArrayLike, "*batch rows cols"],
    method: str = "best",
    *,
    weights: Weights = None,
) -> Float[np.ndarray, "*batch rows cols"]:
    """float32[..., rows, cols]: who will own each point, from -1 (White) to +1 (Black).

    It looks at the stones alone. It runs on the host, so not under `jit` or `vmap`.

    Args:
        position: A state or its board, or a batch of either.
        method: One of `METHODS`.
        weights: A file of the method's parameters, in place of those that ship. For "best",
            it may instead be a network that plays, such as "katago:b10", in place of jaxgo-19x19.
    """
    predict, boards = predictor(method, weights), _boards(position)
    return predict(boards.reshape(-1, *boards.shape[-2:])).reshape(boards.shape)


def dead_stones(
    position: State | Real[ArrayLike, "*batch rows cols"],
    method: str = "best",
    *,
    weights: Weights = None,
) -> Bool[np.ndarray, "*batch rows cols"]:
    """bool[..., rows, cols]: the stones to take off before counting. See `ownership`."""
    predict, boards = predictor(method, weights), _boards(position)
    batch = boards.reshape(-1, *boards.shape[-2:])
    return (regions.life(batch, predict(batch)) < 0).reshape(boards.shape)


def predictor(method: str, weights: Weights = None) -> Predictor:
    """A function from int8[games, rows, cols] to their ownership."""
    if method == "best":
        if is_named := _plays(weights):
            PlayingNetwork(os.fspath(weights or ""))  # so that a bad file is met before any game
        first = predictor("network", None if is_named else weights)
        return functools.partial(_by_all, first, weights)
    if method == "network":
        params = parameters.shipped("ownership") if weights is None else network.load(weights)
        return functools.partial(_in_parts, functools.partial(_by_network, params))
    if method in _FIELDS:
        name, function = _FIELDS[method]
        return functools.partial(_in_parts, functools.partial(function, _field(name, weights)))
    if method not in _FIXED:
        raise ValueError(f"no method {method!r}; choose from {', '.join(METHODS)}")
    if weights is not None:
        raise ValueError(f"the method {method} takes no weights")
    return functools.partial(_in_parts, _FIXED[method])


def playing_network(method: str, weights: Weights, size: tuple[int, ...]) -> PlayingNetwork | None:
    """The playing network that a method asks about a board of this size, if any."""
    if method == "best" and weights is None and _tensors.is_for_all(size):
        return PlayingNetwork(_tensors.FOR_ALL)
    is_named = method == "best" and _plays(weights)
    return PlayingNetwork(os.fspath(weights or "")) if is_named else None


def _plays(weights: Weights) -> bool:
    name = os.fspath(weights or "")
    is_katago = _tensors.is_katago(name)
    return is_katago or _tensors.kind_of(_tensors.locate(name)) in ("resnet", "katago")


def _by_all(first: Predictor, weights: Weights, boards: np.ndarray) -> np.ndarray:
    owners, player = first(boards), playing_network("best", weights, boards.shape[1:])
    share = _NAMED_SHARE if weights else _SHIPPED_SHARE
    for stones, owner in zip(boards, owners, strict=True):
        if player and (weights or not _is_plain(stones, owner)):
            odds = np.arctanh(np.clip([owner, player.ownership(stones, owner)], -0.999, 0.999))
            second = np.tanh(odds[0] + share * (odds[1] - odds[0]))
            proved = regions.pass_alive(stones[None])[0]
            owner[:] = np.where(proved != 0, proved, second)
        owner[:] = reading.corrected(stones, owner)
    return owners


def _is_plain(stones: np.ndarray, owner: np.ndarray) -> bool:
    return bool((np.abs(regions.life(stones[None], owner[None])[0][stones != 0]) > _PLAIN).all())


def _in_parts(predict: Predictor, boards: np.ndarray) -> np.ndarray:
    owner = np.empty(boards.shape, np.float32)
    step = _POINTS_AT_ONCE // (boards.shape[1] * boards.shape[2])
    for start in range(0, len(boards), step):
        owner[start : start + step] = predict(boards[start : start + step])
    return owner


def _by_network(params: network.Params, boards: np.ndarray) -> np.ndarray:
    # What can be proved is not left to a guess.
    proved = regions.pass_alive(boards)
    return np.where(proved != 0, proved, network.ownership(params, boards))


def _field(name: str, weights: Weights) -> np.ndarray:
    fields = parameters.shipped("fields") if weights is None else parameters.load(weights, "fields")
    size = crf.FEATURES if name.startswith("crf") else mrf.COUPLINGS + 1
    if name not in fields or fields[name].shape != (size,):
        raise ValueError(f"{weights} has no array {name!r} of {size} parameters")
    return fields[name]


def _boards(position: Any) -> np.ndarray:
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(position)):
        raise TypeError("territory runs on the host: give it a batch, outside jit and vmap")
    if isinstance(position, State):
        require_one_size(position.rules, "territory")
    boards = np.asarray(board(position) if isinstance(position, State) else position)
    if boards.dtype.kind not in "iuf":
        raise TypeError(f"expected a state or a board of numbers, not {type(position).__name__}")
    if boards.ndim < 2 or not all(1 <= side <= MAX_SIZE for side in boards.shape[-2:]):
        raise ValueError(f"a board has 1 to {MAX_SIZE} rows and columns, not shape {boards.shape}")
    if not np.isin(boards, (-1, 0, 1)).all():
        raise ValueError("stones must be BLACK (+1), WHITE (-1) or EMPTY (0)")
    return boards.astype(np.int8)
