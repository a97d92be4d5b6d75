"""`jaxgo train`."""

import contextlib
import dataclasses
import itertools
import shlex
import signal
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import jax
import tyro

from jaxgo import kernels
from jaxgo._files import Place, exists, place, resolved
from jaxgo._machine import cores
from jaxgo.cli._devices import use_cpu_devices
from jaxgo.cli._hosts import join
from jaxgo.cli._output import err, out, print_json, printable, progress_bar

if TYPE_CHECKING:
    from jaxgo.training.trainer import Trainer


@dataclasses.dataclass
class Options:
    """Train a network. The same command resumes a run that was stopped.

    Example: jaxgo train 9x9-cpu --out runs/mine --set selfplay.simulations=16
    """

    recipe: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="RECIPE")] = "5x5"
    """A TOML file, the name of an embedded recipe, or the folder of a run to resume."""
    out: Annotated[str | None, tyro.conf.arg(metavar="DIR")] = None
    """The run's folder, on a disk or in a bucket (gs://...); by default runs/RECIPE."""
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
    from jaxgo.training import recipe
    from jaxgo.training.run import plan

    table, folder = plan.read(options.recipe, options.out, recipe.assignments(options.set))
    _say(plan.announcement(options.recipe, folder))
    from jaxgo.training.trainer import Given

    with contextlib.closing(plan.stages(options.recipe, table, folder, Given(), _say)) as stages:
        for step, trainer in stages:
            if (status := _train(options, trainer, folder / step, step)) is not None:
                return status
    if step and jax.process_index() == 0 and not options.json:
        out.print(printable(f"the player is alphago:run={folder}"))
    return 0


def _train(options: Options, trainer: "Trainer", folder: Place, step: str) -> int | None:
    """The exit status if the run was cut short, and None if it has finished."""
    from jaxgo.training.run import loop
    from jaxgo.training.run.divergence import Diverged
    from jaxgo.training.run.metrics import heartbeat, reporter

    total = trainer.recipe.iterations
    summarise = reporter(_say, total)
    if step:
        _say(f"the {step} step")
    with progress_bar() as bar, _catching_signals() as caught, heartbeat(_say) as hush:
        if err.is_terminal:  # The bar has a clock.
            hush()
        task = bar.add_task("compiling", total=total)

        def report(row: dict[str, float]) -> None:
            hush()
            bar.update(task, completed=row["iteration"], description=f"{row['iteration']}/{total}")
            if options.json:
                print_json({"step": step, **row} if step else row)
            else:
                summarise(row)

        try:
            reached, _ = loop.train(
                trainer, folder, report, _say, options.stop_at, lambda: bool(caught)
            )
        except Diverged as error:
            advice = _advice(options, trainer, error.weights, step)
            raise ValueError(f"{error}. {advice}") from error
    if jax.process_index() == 0 and not options.json:
        state = "finished" if reached >= total else f"paused at {reached} of {total}"
        out.print(printable(f"{state}: the weights and metrics are in {folder}"))
    return 128 + caught[0] if caught else None if reached >= total else 0


@contextlib.contextmanager
def _catching_signals() -> Iterator[list[int]]:
    """Note Ctrl-C or SIGTERM for the loop to see. A second one acts at once."""
    caught: list[int] = []
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()

    def note(number: int, _: Any) -> None:
        caught.append(number)
        signal.signal(number, signal.SIG_DFL)
        _say("stopping after this iteration, to save; press Ctrl-C again to quit without")

    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)


def _advice(options: Options, trainer: "Trainer", weights: Place, step: str) -> str:
    """The command that goes on at a lower rate."""
    recipe, usual, folder = trainer.recipe, type(trainer.recipe.learning)(), weights.parent
    rate = min(recipe.learning.rate / 3, usual.rate)
    changes = {"learning.rate": f"{rate:.2g}"}
    if hasattr(usual, "final_rate"):
        changes["learning.final_rate"] = f"{min(rate / 10, recipe.learning.final_rate):.2g}"
    names = (place(f"{resolved(folder)}-{number}") for number in itertools.count(2))
    free = next(name for name in names if not exists(name))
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
    if options.coordinator or options.distributed:
        join(options.coordinator or None, options.processes, options.process_id)
        kernels.are_on()  # They compare their self-tests now, before one goes ahead.
    else:
        # A power of two, and not too large, so that the usual batch sizes divide by it.
        use_cpu_devices(min(1 << cores().bit_length() - 1, 8))
