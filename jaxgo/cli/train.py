"""`jaxgo train`."""

import contextlib
import dataclasses
import itertools
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import jax
import tyro

from jaxgo._machine import cores
from jaxgo.cli._devices import use_cpu_devices
from jaxgo.cli._output import err, out, print_json, printable, progress_bar

if TYPE_CHECKING:
    from jaxgo.training.trainer import Trainer


@dataclasses.dataclass
class Options:
    """Train a network. The same command resumes a run that was stopped.

    Example: jaxgo train 9x9-cpu --out runs/mine --set selfplay.simulations=16
    """

    recipe: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="RECIPE")] = "5x5"
    """A TOML file, or the name of an embedded recipe."""
    out: Path | None = None
    """The folder for weights, metrics and checkpoints; by default runs/RECIPE."""
    set: Annotated[tyro.conf.UseAppendAction[list[str]], tyro.conf.arg(metavar="KEY=VALUE")] = (
        dataclasses.field(default_factory=list)
    )
    """Change one setting of the recipe."""
    stop_at: int | None = None
    """Save and stop after this iteration."""
    distributed: bool = False
    """Run as one process of several, which JAX finds by itself under SLURM or on a TPU pod."""
    coordinator: str | None = None
    """Run as one process of several; this is HOST:PORT of process 0."""
    processes: int = 1
    """How many processes there are, with --coordinator."""
    process_id: int = 0
    """Which of them this is, with --coordinator."""
    json: bool = False
    """Print each iteration's metrics as JSON."""


def run(options: Options) -> int:
    if options.stop_at is not None and options.stop_at < 1:
        raise ValueError(f"--stop-at must be at least 1, not {options.stop_at}")
    _start_devices(options)
    from jaxgo.training import methods, pipeline
    from jaxgo.training.folder import stored_settings

    table = methods.table_for(options.recipe, options.set)
    folder = options.out or Path("runs") / Path(options.recipe).stem
    if table.get("method") != methods.PIPELINE:
        return _train(options, methods.trainer_of(table, stored_settings(folder)), folder) or 0
    with contextlib.closing(pipeline.steps(table, folder, _say)) as steps:
        for step, trainer in steps:
            if (status := _train(options, trainer, folder / step, step)) is not None:
                return status
    if jax.process_index() == 0 and not options.json:
        out.print(printable(f"the player is alphago:run={folder}"))
    return 0


def _train(options: Options, trainer: "Trainer", folder: Path, step: str = "") -> int | None:
    """The exit status if the run was cut short, and None if it has finished."""
    from jaxgo.training import loop
    from jaxgo.training.divergence import Diverged

    total, kind = trainer.recipe.iterations, jax.devices()[0].device_kind
    _say(f"training {options.recipe} in {folder}, on {jax.device_count()} x {kind}")

    with progress_bar() as bar:
        task = bar.add_task("compiling", total=total)

        def report(row: dict[str, float]) -> None:
            bar.update(task, completed=row["iteration"], description=f"{row['iteration']}/{total}")
            if options.json:
                print_json({"step": step, **row} if step else row)
            elif any("_vs_" in name or name.startswith("validation") for name in row):
                err.print(_summary(row, total))

        try:
            ending = loop.train(trainer, folder, report, _say, options.stop_at)
        except Diverged as error:
            advice = _advice(options, trainer, error.weights, step)
            raise ValueError(f"{error}. {advice}") from error
    is_finished = ending.iteration >= total
    if jax.process_index() == 0 and not options.json:
        state = "finished" if is_finished else f"paused at {ending.iteration} of {total}"
        out.print(printable(f"{state}: the weights and metrics are in {folder}"))
    return 128 + ending.signal if ending.signal else None if is_finished else 0


def _advice(options: Options, trainer: "Trainer", weights: Path, step: str) -> str:
    """The command that goes on at a lower rate."""
    recipe, usual, folder = trainer.recipe, type(trainer.recipe.learning)(), weights.parent
    rate = min(recipe.learning.rate / 3, usual.rate)
    changes = {"learning.rate": f"{rate:.2g}"}
    if hasattr(usual, "final_rate"):
        changes["learning.final_rate"] = f"{min(rate / 10, recipe.learning.final_rate):.2g}"
    names = (Path(f"{folder.absolute()}-{number}") for number in itertools.count(2))
    free = next(name for name in names if not name.exists())
    if step:
        # The later steps look for this one in its usual folder.
        first, home = f"mv {shlex.join(map(str, (folder, free)))} && ", folder.parent
        changes = {f"{step}.{key}": value for key, value in changes.items()}
    else:
        first, home = "", free
        if hasattr(getattr(recipe, "network", None), "start_from"):
            changes["network.start_from"] = str(weights)
    kept = [each for each in options.set if each.partition("=")[0].strip() not in changes]
    settings = [*kept, *map("=".join, changes.items())]
    command = ["jaxgo", "train", options.recipe, "--out", str(home)]
    command += [word for setting in settings for word in ("--set", setting)]
    return f"To try a lower rate: {first}{shlex.join(command)}"


def _say(news: str) -> None:
    err.print(printable(news))


def _start_devices(options: Options) -> None:
    if options.coordinator:
        if not 0 <= options.process_id < options.processes:
            raise ValueError(f"--process-id must be below --processes, {options.processes}")
        jax.distributed.initialize(
            options.coordinator,
            options.processes,
            options.process_id,
            cluster_detection_method="deactivate",
            coordinator_bind_address=options.coordinator,
        )
    elif options.distributed:
        jax.distributed.initialize()
    else:
        # A power of two, and not too large, so that the usual batch sizes divide by it.
        use_cpu_devices(min(1 << cores().bit_length() - 1, 8))


def _summary(row: dict[str, float], total: int) -> str:
    parts = [
        f"{row['iteration']:>4}/{total}",
        f"{row['seconds']:5.0f} s",
        f"loss {row['loss']:.3f}",
    ]
    for name, value in row.items():
        if name.startswith("win_rate_vs_"):
            rival = name.removeprefix("win_rate_vs_")
            parts.append(f"wins {value:.0%} against {rival} ({row[f'elo_vs_{rival}']:+.0f} Elo)")
        elif name.startswith("validation") and name.endswith("accuracy"):
            parts.append(f"{name.replace('_', ' ')} {value:.1%}")
        elif name == "validation_error":
            parts.append(f"validation error {value:.3f} (a constant's {row['constant_error']:.3f})")
    return printable("  ".join(parts))
