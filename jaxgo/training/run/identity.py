"""What a run was given beside its recipe, and as much as can be checked when it resumes.

Arrays are known by their shapes or hashes. A network and a `loss` are tried on a few fixed
positions, which catches most slips and proves nothing. Of an optimiser, an objective and an actor,
only the shapes of any state are known. The caller's `name` stands for all that this misses.
"""

import dataclasses
import functools
import hashlib
import importlib.metadata
import platform
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo._files import Place
from jaxgo.go.moves import play
from jaxgo.go.rules import Rules
from jaxgo.go.setup import new_game
from jaxgo.go.state import State, board, legal_moves, mixed_size, on_board, to_play
from jaxgo.nets import protocol
from jaxgo.training.data.batch import Batch
from jaxgo.training.data.trajectory import Trajectory
from jaxgo.training.run.folder import RUN, given_marks, progress, read_json, write_json
from jaxgo.training.trainer import Given, Trainer

_GAMES = 8
_TOLERANCE = 1e-3  # far above the differences between kinds of device


def checked(folder: Place, trainer: Trainer) -> dict[str, Any]:
    """The marks of what the trainer was given, which must be those of any run in the folder."""
    marks = _marks(trainer)
    if not progress(folder):
        return marks
    stored = given_marks(folder)
    for part in Given._fields:
        if change := _change(stored.get(part), marks.get(part)):
            raise ValueError(
                f"{folder} holds a run with {'other' if part == 'starts' else 'another'} {part} "
                f"({change}): resume it by the call that began it, or choose another folder"
            )
    if marks.get("first_weights") != stored.get("first_weights"):
        news = f"{folder} goes on from its own weights, and did not begin with this network's"
        warnings.warn(news, stacklevel=4)
    return stored


def checked_inputs(folder: Place, trainer: Trainer) -> dict[str, str]:
    """A hash of what each setting's files gave, which must be those of any run in the folder."""
    inputs = trainer.source.inputs() | {"evaluation.opponents": trainer.opponents}
    hashes = {name: _digest(arrays) for name, arrays in inputs.items() if jax.tree.leaves(arrays)}
    stored = read_json(folder / RUN).get("inputs", {}) if progress(folder) else {}
    if name := next((name for name, now in hashes.items() if stored.get(name, now) != now), ""):
        raise ValueError(
            f"{name} ({trainer.recipe.table()[name]}) has changed since {folder} used it: "
            f'restore it, choose another folder, or delete "inputs" from {RUN} to go on regardless'
        )
    return hashes


def check_brought(folder: Place, given: Given) -> None:
    """A run that is repeated from its folder alone must not lose what it was given."""
    for part, mark in given_marks(folder).items():
        if getattr(given, part, "") is None:
            raise ValueError(
                f"{folder} was trained with a caller's {part} ({_change(mark, None)}): "
                "give that to jaxgo.training.train"
            )


def note(folder: Place, marks: dict[str, Any], inputs: dict[str, str], iteration: int) -> None:
    """Record what the run was given, and what it runs on from this iteration."""
    packages = ("jaxgo", "jax", "jaxlib", "flax", "optax", "mctx")
    launch = {name: importlib.metadata.version(name) for name in packages}
    launch |= {"python": platform.python_version(), "device": jax.devices()[0].device_kind}
    launches = read_json(folder / RUN).get("launches", [])
    earlier = [each for each in launches if each["after_iteration"] < iteration]
    now = {"after_iteration": iteration, "devices": jax.device_count(), **launch}
    write_json(folder / RUN, {"given": marks, "inputs": inputs, "launches": [*earlier, now]})


def _change(old: dict[str, Any] | None, new: dict[str, Any] | None) -> str:
    if not old or not new:
        names = [mark["name"] if mark else "none given" for mark in (old, new)]
        return "it had {}, and now has {}".format(*names) if old or new else ""
    for key, value in old["facts"].items():
        if new["facts"].get(key) != value:
            return f"{key} was {value}, and is now {new['facts'].get(key, 'missing')}"
    before, after = (np.array(mark["results"]).reshape(-1, 2) for mark in (old, new))
    if before.shape != after.shape or (abs(after - before) > _TOLERANCE * before[:, :1]).any():
        return f"{new['name']} computes something else than its {old['name']} did"
    return ""


def _marks(trainer: Trainer) -> dict[str, Any]:
    given, marks = trainer.given, {}
    network, loss, starts = given.network, given.loss, given.starts
    model: Any = trainer.model
    # A checkpoint notices an array that it lacks, but not one that is left over.
    kept = {"memory": given.memory}
    if given.optimiser is not None:
        weights = model.weights(jax.eval_shape(model.init, jax.random.key(0)))
        kept["optimiser"] = jax.eval_shape(given.optimiser.init, weights)
    for part in ("optimiser", "objective", "actor", "memory"):
        if (value := getattr(given, part)) is not None:
            count = {"the number of its arrays": len(jax.tree.leaves(kept.get(part)))}
            marks[part] = _mark(getattr(value, "__name__", "one"), count, ())
    if given.name is not None:
        marks["name"] = _mark(repr(given.name), {"it": repr(given.name)}, ())
    horizon = getattr(trainer.recipe.learning, "horizon", 0)
    if network is not None or loss is not None:
        with jax.default_matmul_precision("highest"):
            probe = jax.jit(functools.partial(_probe, model, loss, horizon))
            outputs, added = probe(jax.tree.map(_fixed, model.params))
    if network is not None:
        leaves = jax.tree.leaves_with_path(model.params)
        shapes = {
            jax.tree_util.keystr(path, simple=True, separator="."): str(np.shape(leaf))
            for path, leaf in leaves
        }
        facts = shapes | {"the number of arrays": len(shapes)}
        marks["network"] = _mark(type(network).__name__, facts, outputs)
        marks["first_weights"] = _digest(model.params)  # type: ignore[assignment]
    if loss is not None:
        marks["loss"] = _mark(getattr(loss, "__name__", type(loss).__name__), {}, added)
    if starts is not None:
        rules = {name: str(value) for name, value in dataclasses.asdict(starts.rules).items()}
        seen = board(starts), legal_moves(starts), to_play(starts), starts.move_number, starts.komi
        facts = {**rules, "their hash": _digest(seen)}
        marks["starts"] = _mark(f"{starts.end.size} positions", facts, ())
    return marks


def _mark(name: str, facts: dict[str, Any], results: Any) -> dict[str, Any]:
    """Each array of the results becomes its length, and its part along one fixed direction."""
    rows = [np.asarray(x, np.float64).ravel() for x in jax.tree.leaves(results)]
    rows = [np.where(abs(row) < 1e8, row, 0) for row in rows]  # less the masks, and any NaN
    sizes = [
        [np.linalg.norm(row), row @ _noise(row.size) / max(row.size, 1) ** 0.5] for row in rows
    ]
    return {"name": name, "facts": facts, "results": np.array(sizes).tolist()}


def _digest(tree: Any) -> str:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(tree):
        digest.update(np.ravel(np.asarray(leaf)).view(np.uint8).data)  # A data set is not copied.
    return digest.hexdigest()[:16]


def _noise(*shape: int) -> np.ndarray:
    """From -1 to +1. Unlike NumPy's newer generators, this one gives the same in every release."""
    return np.random.RandomState(0).uniform(-1, 1, shape).astype(np.float32)


def _fixed(like: Any) -> Any:
    """An array that owes nothing to a seed. A vector may be a variance, so is positive."""
    if not jnp.issubdtype(jnp.result_type(like), jnp.floating):
        return np.zeros_like(like)
    noise = _noise(*(shape := np.shape(like)))
    values = noise * (3 / np.prod(shape[:-1])) ** 0.5 if len(shape) > 1 else 0.5 + noise / 2.5
    return np.asarray(values, jnp.result_type(like))


def _probe(model: Any, loss: Any, horizon: int, params: Any) -> tuple[Any, Any]:
    """The network's outputs as it learns, and the caller's loss, for a batch of all targets."""
    states = _positions(model.rules)
    policy = jax.nn.softmax(
        3 * _noise(2, _GAMES, model.rules.num_moves), where=legal_moves(states)[None]
    )
    value, ones = jnp.asarray(_noise(_GAMES)), jnp.ones(_GAMES, jnp.float32)
    owners = jnp.asarray(_noise(_GAMES, *model.rules.size))
    network = model.network(params, jax.random.key(0, impl="threefry2x32"), jnp.float32)
    planes = protocol.planes_of(network, states)
    targets = policy[0], value, owners, 10 * value[::-1], policy[1], ones, ones > 0
    outputs = protocol.apply(network, planes, sizes=mixed_size(states))
    if loss is None:
        return outputs, None
    now = (
        states,
        policy[0].argmax(1),
        policy[0],
        value,
        jnp.sign(value),
        value,
        owners,
        *[ones > 0] * 3,
    )
    ahead = jax.tree.map(
        lambda x: jnp.stack([x] * (horizon + 1)), Trajectory._make([*now, *[None] * 3])
    )
    batch = Batch(states, *targets, legal_moves(states), planes, on_board(states), ahead)
    batch = batch._replace(places=(order := jnp.arange(_GAMES)), symmetry=0 * order)
    if (shape := jax.tree.map(jnp.shape, added := loss(outputs, batch))) != ():
        raise ValueError(f"the loss must be a scalar, not shape {shape}")
    # A penalty on large outputs would be 0 for these.
    return outputs, (added, loss(jax.tree.map(lambda x: 100 * x, outputs), batch))


def _positions(rules: Rules) -> State:
    """Games of many lengths and komis."""
    lengths = np.linspace(0, min(rules.pass_move, rules.max_moves - 1), _GAMES).astype(np.int32)
    likings = 2 + _noise(_GAMES, rules.num_moves)
    likings[:, -1] = 0.5

    def move(number: Array, states: State) -> State:
        after = jax.vmap(play)(states, (legal_moves(states) * likings).argmax(1))
        return jax.tree.map(functools.partial(jax.vmap(jnp.where), number < lengths), after, states)

    states = jax.vmap(functools.partial(new_game, rules))(np.arange(_GAMES, dtype=np.float32) + 0.5)
    return lax.fori_loop(0, lengths[-1], move, states)
