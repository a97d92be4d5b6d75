"""A network, or its file, as a player."""

import dataclasses
import functools
import hashlib
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, get_args

import jax
import jax.numpy as jnp
from jax import Array

from jaxgo import _tensors
from jaxgo._compiling import compiled_once
from jaxgo._fingerprint import fingerprint
from jaxgo._tensors import shipped
from jaxgo.features.katago import with_flags
from jaxgo.go.evaluation import has_nan
from jaxgo.go.rules import Rules, require_one_size
from jaxgo.go.setup import new_game
from jaxgo.go.state import State, with_simple_ko
from jaxgo.players._mixing import check_mixing, mixed_leaf
from jaxgo.players.base import OneCall, Player, Ranking
from jaxgo.players.searching import SearchPlayer
from jaxgo.playout import patterns
from jaxgo.search import Evaluate, Evaluation, Puct, Search, Utility, gumbel
from jaxgo.search.passing import ConservativePass

if TYPE_CHECKING:
    from flax import nnx

_Search = Literal["puct", "points", "gumbel"]
_SIMULATIONS = 400


def from_network(
    network: "nnx.Module",
    rules: Rules,
    simulations: int | None = None,
    *,
    search: _Search | None = None,
    exploration: float | None = None,
    mixing: float = 0.0,
    leaves: int | None = None,
) -> Player:
    """Any network with a search. It plays matches, analyses and keeps a clock.

    It takes the weights as they are now: training the network further does not change it.

    Args:
        network: See `jaxgo.nets`.
        rules: Their board is the one that it plays on.
        simulations: For each move; with 0, the policy plays alone. By default 400, or on a clock
            as many as fit.
        search: PUCT; KataGo's variant of it, `points`; or Gumbel AlphaZero's, which cannot be cut
            short. By default, the second for a `KataGoNetwork`, and else the first.
        exploration: The constant of the first two; by default 1.25, and 1.
        mixing: The share of a leaf's value that comes from one rollout.
        leaves: The positions that each game evaluates at a time, except under Gumbel.

    Raises:
        ValueError: An option is bad, or the network does not fit the board.
    """
    from jaxgo import nets
    from jaxgo.nets.protocol import merge, split

    require_one_size(rules, "a player")
    evaluate, params = nets.evaluator(network)
    search = search or getattr(network, "search", "puct")
    options = simulations, search, exploration, mixing, leaves
    player = _searching(evaluate, params, rules, *options)  # type: ignore[arg-type]
    _check_fit(evaluate, params, rules, name := type(network).__name__)
    player.name, player.size = name, rules.size
    player.network = functools.partial(merge, split(network)[0], params)
    player.fingerprint = fingerprint((nets.fingerprint(network), _code_of(network), options))
    return player


def from_weights(
    name: str,
    rules: Rules,
    *,
    simulations: int | None = None,
    search: _Search | None = None,
    exploration: float | None = None,
    mixing: float = 0.0,
    leaves: int | None = None,
    profile: str = "",
) -> Player:
    """`from_network` for a network's file or name. `profile` is for a human-style network."""
    network = functools.cache(functools.partial(_loaded, name, profile))
    is_deferred = name in shipped() and not profile
    evaluate, params = (_deferred(name), None) if is_deferred else _evaluator(network())
    is_katago = kind_of(name) == "katago"
    search = search or ("points" if is_katago else "puct")
    with open(_tensors.locate(name), "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    options = simulations, search, exploration, mixing, leaves
    player = _searching(
        evaluate, params, rules, *options, with_flags if is_katago else _by_count, digest
    )
    player.network, player.fingerprint = network, digest
    return player


def _whole(states: State) -> State:
    return states


def _by_count(states: State) -> State:
    """The planes of our own residual networks show what ko and suicide ban, but not the rules."""
    states = with_simple_ko(states)
    return states.replace(rules=dataclasses.replace(states.rules, suicide=False))


def _searching(
    evaluate: Evaluate,
    params: Any,
    rules: Rules,
    simulations: int | None,
    search: _Search,
    exploration: float | None,
    mixing: float,
    leaves: int | None,
    view: Callable[[State], State] = _whole,
    name: str = "",
) -> Player:
    is_capped = simulations is not None
    simulations = _SIMULATIONS if simulations is None else operator.index(simulations)
    if simulations < 0:
        raise ValueError(f"simulations must be 0 or more, not {simulations}")
    if search not in get_args(_Search):
        raise ValueError(f"search must be puct, points or gumbel, not {search!r}")
    check_mixing(mixing)
    if mixing and simulations:
        evaluate, view = _WithRollouts(evaluate, mixing), _whole
        name = name and f"{name} with {mixing} of a rollout"
        params = params, patterns.load(patterns.SHIPPED)
    rule: Any = Utility if search == "points" else Puct
    select = rule() if exploration is None else rule(exploration)
    searched = ConservativePass(evaluate, view)
    puct = Search(searched, select, 1 if leaves is None else leaves, details=True)
    # A small board's batch must be larger to outweigh the host's work for a step.
    lanes = (16 if rules.pass_move <= 100 else 8) if leaves is None else 1
    player: Player = SearchPlayer(puct, params, simulations or _SIMULATIONS, lanes, name)
    player.weighs_passing = True
    if simulations == 0 or search == "gumbel":
        # A Gumbel search's schedule of visits cannot be cut short.
        player = OneCall(
            functools.partial(_rank, searched if simulations else evaluate, simulations, params),
            player,
        )
    player.is_capped = is_capped
    return player


def _check_fit(evaluate: Evaluate, params: Any, rules: Rules, name: str) -> None:
    def once(params: Any) -> Any:
        states = jax.tree.map(lambda x: x[None], new_game(rules))
        return evaluate(params, jax.random.key(0), states)

    try:
        jax.eval_shape(once, params)
    except TypeError as error:  # JAX's word for shapes that do not agree
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{name} does not run on {rules.rows}x{rules.cols}: {cause}") from error


def strongest(size: tuple[int, int]) -> str | None:
    """The shipped network that plays best on a board, if any knows it."""
    if size == (9, 9):
        return "jaxgo-9x9"
    return _tensors.FOR_ALL if _tensors.is_for_all(size) else None


def board_of(name: str) -> tuple[int, int] | None:
    """The board that a weights file or a shipped network was trained on, if it is one."""
    if kind_of(name) not in (kinds := ("resnet", "alphago")):
        return None
    with _tensors.reading(shipped().get(name, name), "weights", kinds, 1) as (_, header):
        return Rules(header["architecture"]["size"]).size


def kind_of(name: str) -> str | None:
    """What a network's file or name stands for."""
    return "katago" if _tensors.is_katago(name) else _tensors.kind_of(shipped().get(name, name))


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


def _loaded(name: str, profile: str = "") -> "nnx.Module":
    from jaxgo import nets

    network = nets.load(name)
    if profile and not hasattr(network, "set_profile"):
        raise ValueError("only a human-style network takes a profile")
    if profile:
        network.set_profile(profile)
    return network


def _evaluator(network: "nnx.Module") -> tuple[Evaluate, Any]:
    from jaxgo import nets

    return nets.evaluator(network)


@functools.cache
def _deferred(name: str) -> Evaluate:
    """A shipped network needs no checking, so it is loaded only if no trace of it was kept."""

    def evaluate(_: None, key: Array, states: State) -> Evaluation:
        evaluate, params = _evaluator(_loaded(name))
        return Evaluation.of(evaluate(params, key, states))

    return evaluate


@compiled_once(lambda *_: [])  # The evaluator closes over nothing that changes.
def _rank(evaluate: Evaluate, simulations: int, params: Any, key: Array, states: State) -> Ranking:
    if not simulations:
        said = Evaluation.of(evaluate(params, key, states))
        scores, value = said.logits.astype(jnp.float32), said.value.astype(jnp.float32)
        is_nan = has_nan(said, states)
    else:
        found = gumbel(evaluate, params, key, states, simulations, noise=0.0, score_utility=1.0)
        chosen = jax.nn.one_hot(found.action, states.rules.num_moves, dtype=jnp.float32)
        scores, is_nan = found.action_weights + chosen, found.search_tree.extra_data.has_nan
        value = (chosen * found.search_tree.summary().qvalues).sum(1)
    return Ranking(jnp.where(is_nan[:, None], jnp.nan, scores), (value + 1) / 2)


def _code_of(network: Any) -> list[Any]:
    """The classes of a user's own modules, with the functions and tuples that they hold."""
    from flax import nnx

    def is_setting(value: Any) -> bool:
        is_part = isinstance(value, nnx.Module | nnx.Variable | nnx.Rngs | nnx.RngStream)
        return isinstance(value, tuple) or (callable(value) and not is_part)

    return [
        (type(node), {name: value for name, value in vars(node).items() if is_setting(value)})
        for _, node in nnx.iter_graph(network)
        if isinstance(node, nnx.Module) and not type(node).__module__.startswith("flax.")
    ]
