"""A whole run in one call."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from jaxgo._files import Place, local_copy
from jaxgo.go.state import State
from jaxgo.nets import Outputs
from jaxgo.training.data.batch import Batch
from jaxgo.training.run import loop, plan
from jaxgo.training.run.folder import read_metrics
from jaxgo.training.run.metrics import heartbeat, reporter
from jaxgo.training.trainer import Given, Trainer


@dataclasses.dataclass(frozen=True, repr=False)
class Run:
    """What `train` leaves. For a pipeline, it is that of the last step that ran.

    Attributes:
        network: The trained module, as its file holds it, with dropout off. The methods `rollout`
            and `ownership` give their arrays.
        metrics: A dictionary for each iteration, from the first.
        folder: Where the run lives.
    """

    network: Any
    metrics: list[dict[str, float]]
    folder: Place

    def __repr__(self) -> str:
        return f"Run({type(self.network).__name__}, {len(self.metrics)} iterations, {self.folder})"


def train(
    recipe: str | os.PathLike[str] = "5x5",
    *,
    network: nnx.Module | None = None,
    loss: Callable[[Outputs, Batch], Array] | None = None,
    starts: State | Sequence[State] | None = None,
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
        loss: Gives a scalar, which is added to the recipe's loss.
        starts: Positions, as a batch or a list, from which self-play draws its games. They bring
            their own rules and komi.
        out: The run's folder, on a disk or in a bucket; by default `runs/RECIPE`.
        settings: Changes to the recipe, such as `{"selfplay.simulations": 16}`.
        stop_at: Save and return after this iteration.
        report: Gets each iteration's metrics.
        progress: Whether to say on stderr how the run is going.

    Raises:
        ValueError: A setting or an output's shape is wrong, or the folder holds a run with another
            recipe, network, loss, starts or input files.
        Diverged: The weights were ruined.
    """
    if stop_at is not None and stop_at < 1:
        raise ValueError(f"stop_at must be at least 1, not {stop_at}")
    if loss is not None and not callable(loss):
        raise TypeError(f"loss must be a function of (outputs, batch), not {loss!r:.80}")

    def say(news: str) -> None:
        if progress:
            print(news, file=sys.stderr, flush=True)

    table, home = plan.read(recipe, out, settings or {})
    given = Given(network, loss, None if starts is None else _batch_of(starts))
    say(plan.announcement(recipe, home))
    with contextlib.closing(plan.stages(recipe, table, home, given, say)) as stages:
        for step, trainer in stages:
            if _run(trainer, home / step, report, say, stop_at) < trainer.recipe.iterations:
                break
    trained = trainer.model.load(local_copy(home / step / trainer.model.file))
    return Run(trained, read_metrics(home / step), home / step)


def _run(trainer: Trainer, folder: Place, report: Any, say: Any, stop_at: int | None) -> int:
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
