"""Every public function states its arrays' shapes and types, and keeps to them.

Each is called with the examples below, found by the names of its arguments. No two of their axes
have the same length, so a swap cannot pass.
"""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import runpy
import typing
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from beartype.door import is_bearable
from flax import nnx
from jaxtyping import AbstractArray, Shaped, jaxtyped

import jaxgo
from jaxgo import analysis, nets, players, review, search, sgf, training
from jaxgo.envs import pgx
from jaxgo.playout import patterns
from jaxgo.search import bandits
from jaxgo.territory import ising

pytestmark = pytest.mark.usefixtures("unoptimised")

RULES, BATCH = jaxgo.Rules((4, 5), ko="simple"), 3
REFERENCE = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "make_reference.py"))
# Gymnasium's and PettingZoo's spaces state their shapes.
MODULES = [name for name in REFERENCE["MODULES"].split() if not name.endswith(("nasium", "zoo"))]
KEYS = ("key", "rng")
GRAPH = 6, [(0, 1), (1, 2)]
PGX_RULES = jaxgo.Rules(6)
ON_HOST = ("analysis", "game", "players", "render", "review", "sgf", "territory")
ON_HOST += ("engine", "training.data.trajectory")
SLOW = (*ON_HOST, "features.katago", "nets.katago", "training")


def public():
    for module in map(importlib.import_module, MODULES):
        for member in (getattr(module, name) for name in module.__all__):
            if not REFERENCE["_is_documented"](member):
                continue
            yield member, None
            for name, method in vars(member).items() if inspect.isclass(member) else ():
                method = getattr(method, "fget", method)
                if inspect.isfunction(method) and (name[0] != "_" or name == "__call__"):
                    yield method, member


def hints(thing):
    layers = reversed(thing.__mro__) if inspect.isclass(thing) else [thing]
    found = {k: hint for layer in layers for k, hint in inspect.get_annotations(layer).items()}
    return {name: hint for name, hint in found.items() if name[0] != "_" and name not in KEYS}


def parts(hint):
    if typing.get_origin(hint) in (typing.get_origin(typing.Callable), typing.Literal):
        return []
    return [hint, *(part for inner in typing.get_args(hint) for part in parts(inner))]


def is_shaped(hint):
    return any(inspect.isclass(part) and issubclass(part, AbstractArray) for part in parts(hint))


def is_record(kind):
    is_ours = inspect.isclass(kind) and kind.__module__.startswith("jaxgo")
    return is_ours and (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"))


def states_shapes(function):
    found = hints(function)
    records = filter(is_record, parts(found.get("return")))
    return any(map(is_shaped, [*found.values(), *(h for r in records for h in hints(r).values())]))


def label(thing):
    return f"{thing.__module__.removeprefix('jaxgo.')}.{thing.__qualname__}"


def check(value, hint, where):
    if is_shaped(hint):
        shapes = jax.tree.map(lambda x: (np.shape(x), getattr(x, "dtype", type(x))), value)
        assert is_bearable(value, hint), f"{where} is {shapes}, not {hint}"
    for each in value if isinstance(value, list) else ():
        check(each, None, where)
    if is_record(type(value)):
        # One record may hold states of two batch shapes.
        with known_axes() if isinstance(value, jaxgo.State) else contextlib.nullcontext():
            for name, inner in hints(type(value)).items():
                check(getattr(value, name), inner, f"{where}.{name}")


@contextlib.contextmanager
def known_axes(rules=RULES):
    with jaxtyped("context"):
        axes = np.zeros((BATCH, *rules.size, rules.num_moves))
        assert isinstance(axes, Shaped[np.ndarray, "batch rows cols moves"])
        yield


def evaluate(params, key, states):
    return jnp.zeros((BATCH, RULES.num_moves)), jnp.zeros(BATCH)


def blank(make):
    """Zeros in the shapes that a function gives, at no cost for compiling it."""
    return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(make))


def abstract(kind, architecture):
    module = nnx.eval_shape(lambda: kind(architecture, rngs=nnx.Rngs(0)))
    nnx.update(module, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), nnx.state(module)))
    return module


def planes(count):
    return jnp.zeros((BATCH, *RULES.size, count))


@functools.cache
def examples():
    """By an argument's name, or by the class whose method is called."""
    key, state, stones = jax.random.key(0), jaxgo.new_game(RULES), np.zeros(RULES.size, np.int8)
    states = jax.tree.map(lambda x: np.stack([x] * BATCH), state)
    method = search.Search(search.Rollouts(amaf=True), search.Clustered(), details=True)
    network = abstract(nets.Network, nets.Architecture(RULES.size, 1, 8))
    [record] = sgf.parse("(;SZ[5:4];B[aa];AW[bb];B[cc]TB[dd])")
    bandit = bandits.Bandit.bernoulli([0.1] * 7)
    arms, index = np.ones(7, np.float32), np.int32(0)
    one, moves, owners = (np.zeros((BATCH, *x), np.float32) for x in ((), (21,), RULES.size))
    flags, places = one == 0, np.zeros(BATCH, np.int32)
    played = states, places, moves, one, one, one, owners.astype(np.int8), flags, flags, flags
    played = training.Trajectory(*jax.tree.map(lambda x: x[None], played))
    return {
        **dict.fromkeys(("state", "start", "position"), state),
        **dict.fromkeys(("stones", "dead", "ownership", "territory"), stones),
        **dict.fromkeys(("move", "symmetry", "action", "node", "depth"), index),
        **dict.fromkeys(("wins", "trials", "pulls"), arms),
        **dict.fromkeys(KEYS, key),
        **dict.fromkeys(("games", "simulations", "steps", "playouts"), 2),
        "rules": RULES,
        "states": states,
        "evaluate": evaluate,
        **dict.fromkeys(("first", "second"), (evaluate, None)),
        "params": None,
        "tree": blank(lambda: method.start(None, key, states, 9)),
        "network": network,
        "planes": planes(16),
        "on_board": np.ones((BATCH, *RULES.size), bool),
        "kernel": jnp.zeros((1, 1, 16, 2)),
        "policy": np.zeros(RULES.num_moves),
        "legal_action_mask": np.ones((BATCH, RULES.num_moves), bool),
        "record": record,
        "review": review.Review(record, [review.Verdict(1, 1, 0, (0,), 0.5, 0, 0, 0)] * 2),
        analysis.Analysis: analysis.Analysis(
            0.5, 1, [players.Candidate(0, 1, 0.5, 1, (0,), 0, stones / 2)]
        ),
        "records": [record] * BATCH,
        "data": sgf.to_text(record),
        "endless": False,
        "depths": np.zeros((2, RULES.num_moves), int),
        "bandit": bandit,
        "outputs": nets.Outputs(moves, one, owners, one, moves),
        "batch": training.Batch(
            states, moves, one, owners, one, moves, legal=moves == 0, on_board=owners == 0
        ),
        **dict.fromkeys(("output", "target", "priority", "value"), one),
        "step": index,
        "places": np.arange(BATCH),
        training.Replay: blank(lambda: training.Replay.empty(states, 7)),
        training.Trajectory: on_device(played),
        "graph": ising.planar_graph(*GRAPH),
        "edges": GRAPH[1],
        search.Search: method,
        search.Rollouts: method.evaluate,
        search.Evaluation: search.Evaluation(*evaluate(None, key, states)),
        nets.Network: network,
        nets.AlphaGoNetwork: abstract(nets.AlphaGoNetwork, nets.AlphaGoArchitecture((4, 5), 2, 8)),
        nets.KataGoNetwork: abstract(nets.KataGoNetwork, nets.KataGoArchitecture.nested(1, 64)),
        players.Player: players.make("random", RULES),
        jaxgo.Game: jaxgo.Game(rules=RULES),
        sgf.Record: record,
        bandits.Bandit: bandit,
        ising.JunctionTree: ising.JunctionTree(*GRAPH),
    }


def arguments(function, owner, path):
    """Those of the examples that the function needs, or whose shapes it states."""
    given, name, module = examples() | {"path": path}, function.__name__, function.__module__
    whole = ("annotate", "bounded_move")  # These take a batch.
    if module.endswith(("search.selection", "search.katago")) and name not in whole:
        given["tree"] = jax.tree.map(lambda x: x[0], given["tree"])
    if module.startswith(ising.__name__):
        given |= {"nodes": GRAPH[0], "weights": np.ones(2, np.float32)}
    elif owner in (nets.AlphaGoNetwork, nets.KataGoNetwork):
        given["planes"] = planes(jax.eval_shape(given[owner].features, given["state"]).shape[-1])
    elif module.startswith(pgx.__name__):
        env = pgx.Go(size=PGX_RULES.rows)
        given |= {pgx.Go: env, **dict.fromkeys(("state", pgx.State), env.init(given["key"]))}
        given["legal_action_mask"] = np.ones((BATCH, env.num_actions), bool)
    given |= {
        "start": {"nodes": 9, "avoid": np.zeros((BATCH, 2, RULES.num_moves), int)},
        "states_at": {"nodes": np.zeros(BATCH, int)},
        "logits": {"weights": patterns.blank(6, 7)},
        "simulate": {"policy": bandits.Ucb1()},
        "replay": {"move": np.arange(BATCH)},
        "transform_planes": {"planes": np.zeros((*RULES.size, 17))},
        "from_tree": {"tree": given["record"].tree},
        "update": {"policy": given["batch"].policy},
        "of": {"result": evaluate(None, None, None)},
    }.get(name, {})
    if owner:
        given["self"] = given[owner] if owner in given else owner()
    return {
        name: given[name] if name in given or each.default is each.empty else each.default
        for name, each in inspect.signature(function).parameters.items()
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        and (each.default is each.empty or is_shaped(hints(function).get(name)))
    }


def cases():
    for function, owner in dict.fromkeys(public()):
        is_called = not inspect.isclass(function)
        if is_called and states_shapes(function):
            marks = [pytest.mark.slow] * label(function).startswith(SLOW)
            yield pytest.param(function, owner, id=label(function), marks=marks)


def test_no_public_array_lacks_its_shape():
    bare = [
        f"{label(thing)}: {name}"
        for thing, _ in public()
        for name, hint in hints(thing).items()
        if {jax.Array, np.ndarray} & {part for part in parts(hint) if inspect.isclass(part)}
    ]
    assert bare == []


@pytest.mark.parametrize(("function", "owner"), list(cases()))
def test_a_function_keeps_to_its_shapes(function, owner, tmp_path):
    sgf.write(path := tmp_path / "game.sgf", examples()["record"])
    given, stated = arguments(function, owner, path), hints(function)
    is_on_host = label(function).startswith(ON_HOST)
    if getattr(function, "__isabstractmethod__", False):
        function = getattr(type(given["self"]), function.__name__)

    def call():
        values = {
            name: value if is_on_host and name != "states" else on_device(value)
            for name, value in given.items()
        }
        with known_axes(PGX_RULES if function.__module__.startswith(pgx.__name__) else RULES):
            for name, value in values.items():
                check(value, stated.get(name), name)
            result = function(**values)
            result = next(result, None) if inspect.isgenerator(result) else result
            check(result, stated["return"], "the result")

    call() if is_on_host else jax.eval_shape(call)


def on_device(tree):
    def move(leaf):
        return jnp.asarray(leaf) if isinstance(leaf, np.ndarray | np.generic) else leaf

    return jax.tree.map(move, tree, is_leaf=lambda part: isinstance(part, nnx.Module))


def test_the_check_sees_a_swap_and_a_wrong_type():
    stated = hints(jaxgo.board)["return"]
    for wrong in (jnp.zeros((5, 4), jnp.int8), jnp.zeros((4, 5), jnp.int32)):
        with known_axes(), pytest.raises(AssertionError, match="the board is"):
            check(wrong, stated, "the board")
