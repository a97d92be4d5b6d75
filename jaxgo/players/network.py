"""A weights file as a player."""

import dataclasses
import functools
import hashlib
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo import _tensors
from jaxgo._tensors import shipped
from jaxgo.go.rules import Rules
from jaxgo.go.state import State
from jaxgo.players._mixing import check_mixing, mixed_leaf
from jaxgo.players.base import OneCall, Player, Ranking
from jaxgo.players.searching import SearchPlayer
from jaxgo.playout import patterns
from jaxgo.search import Evaluate, Evaluation, Puct, Search, gumbel

_LANES = 8
_SIMULATIONS = 400
STRONGEST = {(9, 9): "jaxgo-9x9", (19, 19): "alphago-19x19"}


def from_weights(
    name: str,
    rules: Rules,
    *,
    simulations: int = _SIMULATIONS,
    search: Literal["puct", "gumbel"] = "puct",
    exploration: float = 1.25,
    mixing: float = 0.0,
    leaves: int | None = None,
) -> Player:
    """A network with a search; with 0 simulations, its policy alone."""
    if simulations < 0:
        raise ValueError(f"simulations must be 0 or more, not {simulations}")
    check_mixing(mixing)
    evaluate, params = (_deferred(name), None) if name in shipped() else _loaded(name)
    if mixing and simulations:
        evaluate, params = (
            _WithRollouts(evaluate, mixing),
            (params, patterns.load(patterns.SHIPPED)),
        )
    puct = Search(evaluate, Puct(exploration), 1 if leaves is None else leaves)
    lanes = _LANES if leaves is None else 1
    player: Player = SearchPlayer(puct, params, simulations or _SIMULATIONS, lanes)
    player.weighs_passing = True
    if simulations == 0 or search == "gumbel":
        # A Gumbel search's schedule of visits cannot be cut short.
        player = OneCall(functools.partial(_rank, evaluate, simulations, params), player)
    player.fingerprint = hashlib.sha256(Path(shipped().get(name, name)).read_bytes()).hexdigest()
    return player


def board_of(name: str) -> tuple[int, int] | None:
    """The board that a weights file or a shipped network was trained on, if it is one."""
    if kind_of(name) not in (kinds := ("resnet", "alphago")):
        return None
    with _tensors.reading(shipped().get(name, name), "weights", kinds, 1) as (_, header):
        return Rules(header["architecture"]["size"]).size


def kind_of(name: str) -> str | None:
    """What a weights file or a shipped network holds."""
    return _tensors.kind_of(shipped().get(name, name))


@dataclasses.dataclass(frozen=True)
class _WithRollouts:
    """An evaluator whose parameters are the network's and the rollout policy's."""

    network: Evaluate
    mixing: float

    def __call__(self, params: Any, key: Array, states: State) -> Evaluation:
        network = functools.partial(self.at_root, params)
        return mixed_leaf(network, params[1], self.mixing, key, states)

    def at_root(self, params: Any, key: Array, states: State) -> Evaluation:
        return Evaluation.of(self.network(params[0], key, states))


def _loaded(name: str) -> tuple[Evaluate, Any]:
    from jaxgo import nets

    return nets.evaluator(nets.load(name))


@functools.cache
def _deferred(name: str) -> Evaluate:
    """A shipped network needs no checking, so it is loaded only if no trace of it was kept."""

    def evaluate(_: None, key: Array, states: State) -> Evaluation:
        evaluate, params = _loaded(name)
        return Evaluation.of(evaluate(params, key, states))

    return evaluate


@jax.jit(static_argnums=(0, 1))
def _rank(evaluate: Evaluate, simulations: int, params: Any, key: Array, states: State) -> Ranking:
    if not simulations:
        logits, value = evaluate(params, key, states)
        return Ranking(logits.astype(jnp.float32), (value.astype(jnp.float32) + 1) / 2)
    found = gumbel(evaluate, params, key, states, simulations, noise=0.0)
    chosen = jax.nn.one_hot(found.action, states.rules.num_moves, dtype=jnp.float32)
    value = (chosen * found.search_tree.summary().qvalues).sum(1)
    return Ranking(found.action_weights + chosen, (value + 1) / 2)
