"""AlphaGo's search: priors from the policy network, and leaves judged by value and rollouts."""

import dataclasses
import functools
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgo._tensors import shipped
from jaxgo.go.rules import Rules
from jaxgo.go.state import State
from jaxgo.players._mixing import awaiting_rollouts, check_mixing, mixed_leaf
from jaxgo.players.base import OneCall, Player, Ranking
from jaxgo.players.searching import SearchPlayer
from jaxgo.players.spec import kind
from jaxgo.playout import patterns
from jaxgo.search import Evaluation, Puct, Search

if TYPE_CHECKING:
    from jaxgo.nets import AlphaGoArchitecture

_LANES = 16
_SIMULATIONS = 400


class Parts(NamedTuple):
    """The weights. Those that the mixing leaves out are None."""

    policy: Any
    value: Any
    rollout: patterns.Weights | None


@dataclasses.dataclass(frozen=True)
class Mixed:
    """An evaluator of `Parts`: a leaf is worth (1 - mixing) x value + mixing x a rollout."""

    policy: "AlphaGoArchitecture"
    value: "AlphaGoArchitecture | None"
    mixing: float
    komi: float | None = dataclasses.field(default=None, repr=False)  # the value network's

    def __call__(self, parts: Parts, key: Array, states: State) -> Evaluation:
        network = functools.partial(self.at_root, parts)
        return mixed_leaf(network, parts.rollout, self.mixing, key, states, self.komi)

    def at_root(self, parts: Parts, key: Array, states: State) -> Evaluation:
        """The networks alone. They share the planes, which cost as much as a small one does."""
        from jaxgo.nets.protocol import forward, merge, planes_of, random_symmetries, split
        from jaxgo.nets.weights import blank

        policy = merge(split(blank(self.policy))[0], parts.policy)
        seen = planes_of(policy, states), random_symmetries(key, states)
        outputs = forward(policy, *seen)
        logits, value = outputs.policy, outputs.value
        if self.value:
            value = jnp.tanh(forward(merge(split(blank(self.value))[0], parts.value), *seen).value)
        found = Evaluation(logits, value)
        return awaiting_rollouts(found) if self.mixing else found


@kind("alphago")
def _alphago(
    rules: Rules,
    *,
    run: str = "",
    policy: str = "",
    value: str = "",
    rollout: str = "",
    mixing: float | None = None,
    simulations: int = _SIMULATIONS,
    exploration: float = 2.5,  # the paper's 5, for values that span half as much
    temperature: float = 0.0,
    leaves: int | None = None,
) -> Player:
    from jaxgo.nets.protocol import split
    from jaxgo.nets.weights import load_alphago

    if run:
        if Path(run, "weights.safetensors").is_file():
            raise ValueError(f"{run} holds one step: run is the pipeline's folder, above its steps")
        files = [str(Path(run, s, "weights.safetensors")) for s in Parts._fields]
        policy, value, rollout = policy or files[0], value or files[1], rollout or files[2]
    if not policy and (policy := f"alphago-{rules.rows}x{rules.cols}") not in shipped():
        raise ValueError(f"no {policy} is shipped: give alphago:run=FOLDER or alphago:policy=FILE")
    mixing = _checked(mixing, bool(value), simulations, temperature)
    network = load_alphago(policy, "policy", rules.size)
    critic = load_alphago(value, "value", rules.size) if mixing < 1 else None
    weights = patterns.load(rollout or patterns.SHIPPED) if mixing else None
    policy_shape, komi = network.architecture, critic.komi if critic else None
    mixed = Mixed(policy_shape, critic.architecture if critic else None, mixing, komi)
    parts = Parts(split(network)[1], split(critic)[1] if critic else None, weights)

    search = Search(mixed, Puct(exploration), 1 if leaves is None else leaves)
    lanes = _LANES if leaves is None else 1
    name = repr((mixed, komi))
    player: Player = SearchPlayer(search, parts, simulations or _SIMULATIONS, lanes, name)
    if not simulations:
        alone = Mixed(policy_shape, None, 0), Parts(parts.policy, None, None)
        player = OneCall(functools.partial(_drawn, *alone, temperature), player)
    content = b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(parts))
    player.fingerprint = hashlib.sha256(
        (repr(mixed) + repr(komi) * (komi is not None)).encode() + content
    ).hexdigest()
    return player


def _checked(mixing: float | None, has_value: bool, simulations: int, temperature: float) -> float:
    mixing = (0.5 if has_value else 1.0) if mixing is None else mixing
    check_mixing(mixing)
    if mixing < 1 and not has_value:
        raise ValueError(f"a mixing of {mixing} needs a value network: give value=FILE")
    if simulations < 0 or temperature < 0:
        raise ValueError("simulations and temperature must be 0 or more")
    if temperature and simulations:
        raise ValueError("temperature is for the policy alone: give simulations=0")
    return mixing


@jax.jit(static_argnums=0)
def _drawn(mixed: Mixed, parts: Parts, temperature: float, key: Array, states: State) -> Ranking:
    """The policy alone: its favourite, or at a temperature of 1 a move drawn by its chances."""
    turn_key, noise_key = jax.random.split(key)
    logits, value = mixed.at_root(parts, turn_key, states)
    noise = jax.random.gumbel(noise_key, logits.shape, jnp.float32)
    return Ranking(logits + temperature * noise, jnp.full_like(value, jnp.nan))
