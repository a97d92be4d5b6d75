"""A whole run in one call."""

import contextlib
import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax import Array

from jaxgo._files import Place, local_copy
from jaxgo.go.state import State
from jaxgo.nets import Outputs
from jaxgo.training.data.actors import Actor
from jaxgo.training.data.batch import Batch
from jaxgo.training.losses import Objective
from jaxgo.training.run import loop, plan
from jaxgo.training.run.folder import read_metrics
from jaxgo.training.run.metrics import heartbeat, reporter
from jaxgo.training.run.view import Run
from jaxgo.training.trainer import Given, Trainer


def train(
    recipe: str | os.PathLike[str] = "5x5",
    *,
    network: nnx.Module | None = None,
    loss: Callable[[Outputs, Batch], Array] | None = None,
    starts: State | Sequence[State] | None = None,
    optimiser: optax.GradientTransformation | None = None,
    objective: Objective | None = None,
    actor: Actor | None = None,
    memory: Any = None,
    callback: Callable[[Run], object] | None = None,
    name: str | None = None,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    stop_at: int | None = None,
    report: Callable[[dict[str, float]], object] | None = None,
    progress: bool = True,
) -> Run:
    """Train a network, as `jaxgo train` does, on the devices that JAX has. The same call resumes.

    Any exception, as from `report` or Ctrl-C, saves the run and is then raised again.

    Args:
        recipe: An embedded recipe's name, a TOML file, or the folder of a run.
        network: Any network, in place of the recipe's. It is copied, and left as it is.
        loss: `loss(outputs, batch)` gives a scalar, which is added to the objective.
        starts: Positions, as a batch or a list, from which self-play draws its games. They bring
            their own rules and komi.
        optimiser: Any Optax transformation, in place of the recipe's with its clipping and rate.
        objective: `objective(outputs, batch, step)` gives the loss and a dictionary of metrics, in
            place of the recipe's. `step` numbers the run's updates from 0.
        actor: `actor(evaluate, params, key, states, memory)` gives `(Choice, memory)` for one
            device's games, in place of the recipe's search.
        memory: Any pytree for the actor's first call, for all the games. It is saved with the run.
        callback: Gets the `Run` after each iteration, in every process, and may set its `memory`.
            If it returns True, the run is saved and returned.
        name: Your own name for this version of your code. The run resumes under no other.
        out: The run's folder, on a disk or in a bucket; by default `runs/RECIPE`.
        settings: Changes to the recipe, such as `{"selfplay.simulations": 16}`.
        stop_at: Save and return after this iteration.
        report: Gets each iteration's metrics.
        progress: Whether to say on stderr how the run is going.

    Raises:
        ValueError: A setting or an output's shape is wrong, or the folder holds a run with another
            recipe, network, loss, starts, name or input files, or with other parts given.
        Diverged: The weights were ruined.
    """
    if stop_at is not None and stop_at < 1:
        raise ValueError(f"stop_at must be at least 1, not {stop_at}")
    starts = None if starts is None else _batch_of(starts)
    _check(
        given := Given(network, loss, starts, optimiser, objective, actor, memory, callback, name)
    )

    def say(news: str) -> None:
        if progress:
            print(news, file=sys.stderr, flush=True)

    table, home = plan.read(recipe, out, settings or {})
    say(plan.announcement(recipe, home))
    with contextlib.closing(plan.stages(recipe, table, home, given, say)) as stages:
        for step, trainer in stages:
            reached, memory = _run(trainer, home / step, report, say, stop_at)
            if reached < trainer.recipe.iterations:
                break
    trained = trainer.model.load(local_copy(home / step / trainer.model.file))
    return Run(trained, read_metrics(home / step), home / step, memory)


def _check(given: Given) -> None:
    for part, arguments in {
        "loss": "outputs, batch",
        "objective": "outputs, batch, step",
        "actor": "evaluate, params, key, states, memory",
        "callback": "run",
    }.items():
        if (function := getattr(given, part)) is not None and not _takes(function, arguments):
            raise TypeError(f"{part} must be a function of ({arguments}), not {function!r:.80}")
    methods = (getattr(given.optimiser, each, None) for each in ("init", "update"))
    if given.optimiser is not None and not all(map(callable, methods)):
        found = f"{given.optimiser!r:.80}"
        raise TypeError(f"optimiser must be an Optax transformation, as adam(1e-3) is, not {found}")
    if given.memory is not None and given.actor is None:
        raise ValueError("memory is for an actor, and none is given")
    if not isinstance(given.name, str | None):
        raise TypeError(f"name must be text, not {given.name!r:.80}")


def _takes(function: Any, arguments: str) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*arguments.split(", "))
    except TypeError:
        return False
    except ValueError:  # It has no signature to go by.
        pass
    return True


def _run(
    trainer: Trainer, folder: Place, report: Any, say: Any, stop_at: int | None
) -> loop.Reached:
    summarise = reporter(say, trainer.recipe.iterations)
    with heartbeat(say) as hush:

        def hear(row: dict[str, float]) -> None:
            hush()
            summarise(row)
            if report:
                report(dict(row))

        return loop.train(trainer, folder, hear, say, stop_at)


def _batch_of(starts: Any) -> State:
    """One game, a list, or a batch of any shape, as a flat batch."""
    parts = list(starts) if isinstance(starts, list | tuple) else [starts]
    if not parts or not all(isinstance(part, State) for part in parts):
        raise TypeError(f"starts must be a batch or a list of jaxgo.State, not {starts!r:.80}")
    if len({part.rules for part in parts}) > 1:
        raise ValueError("the starts must all have the same rules")

    def flat(part: State) -> State:
        shape = part.end.shape
        return jax.tree.map(lambda x: x.reshape(part.end.size, *x.shape[len(shape) :]), part)

    return jax.tree.map(lambda *each: jnp.concatenate(each), *map(flat, parts))
