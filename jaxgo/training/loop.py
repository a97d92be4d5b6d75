"""The one training loop: resume, step, measure, save, and stop when asked."""

import contextlib
import functools
import math
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from jaxgo._files import write_atomically
from jaxgo.training import divergence, provenance
from jaxgo.training.checkpoints import Checkpoints
from jaxgo.training.divergence import Diverged
from jaxgo.training.folder import (
    Metrics,
    check_unchanged,
    claim,
    progress,
    stored_settings,
    weights_in,
)
from jaxgo.training.program import Program, on_this_host
from jaxgo.training.recipe import Recipe
from jaxgo.training.trainer import Trainer, TrainState


class Ending(NamedTuple):
    """How far a run got, and the signal that stopped it; 0 for none."""

    iteration: int
    signal: int


class _Snapshot(NamedTuple):
    iteration: int
    params: Any


def train(
    trainer: Trainer,
    folder: Path,
    report: Callable[[dict[str, float]], None],
    say: Callable[[str], None],
    stop_at: int | None = None,
) -> Ending:
    """Run a trainer in a folder, from its newest checkpoint if it has one.

    Args:
        trainer: The method and its recipe.
        folder: Where the run lives. With several hosts, all must see it.
        report: Gets each iteration's metrics, in the first process.
        say: Gets news for the user.
        stop_at: An iteration at which to pause, short of the recipe's last.

    Raises:
        Diverged: The weights were ruined. The last sound ones have been written.
    """
    program, recipe, leads = Program(trainer), trainer.recipe, jax.process_index() == 0
    checkpoints = Checkpoints(folder)
    if not checkpoints.iterations() and stored_settings(folder) and weights_in(folder):
        return _left_alone(folder, recipe)
    # Bad inputs are met before the folder is touched, so that a corrected recipe may use it.
    first_params = None if checkpoints.iterations() else trainer.first_params()
    data = program.everywhere(trainer.load_data())
    export = functools.partial(_export, trainer, folder, _game_keys(trainer, folder))
    last = min(recipe.iterations, stop_at or recipe.iterations)

    with contextlib.ExitStack() as stack:
        if leads:
            stack.enter_context(claim(folder, recipe))
            for caveat in trainer.caveats():
                say(caveat)
        _agree([0])
        state = checkpoints.restore(program.blank_state(), say)
        if state is None:
            state = program.init(program.everywhere(first_params))
        elif leads:
            say(f"resuming after iteration {int(state.iteration)}")
        iteration, stop = int(state.iteration), 0
        metrics = (
            stack.enter_context(contextlib.closing(Metrics(folder, iteration))) if leads else None
        )
        caught = stack.enter_context(_catch_signals(say))
        saved = time.monotonic()
        began = saved - (metrics.last.get("seconds", 0) if metrics else 0)
        # A loss is measured before its update, so only the next iteration can vouch for weights.
        sound = None if weights_in(folder) else _snapshot(state)
        blind = trainer.blind_losses()
        # A run that starts with a high loss has not diverged while that falls.
        lowest = 0.0 if iteration else math.inf
        is_astray = (
            not sound
            and divergence.excess(metrics.last if metrics else {}, blind) > divergence.SOUND
        )

        def export_sound(state: TrainState) -> None:
            if snapshot := sound if is_astray else _snapshot(state):
                export(snapshot)

        while iteration < last and not stop:
            before = _snapshot(state)
            state, measured = program.step(state, program.data_for(iteration, data))
            iteration += 1
            row = {name: float(value) for name, value in on_this_host(measured).items()}
            is_finite, has_exploded = row.pop("finite"), row.pop("exploded")
            is_large, excess = row.pop("large"), divergence.excess(row, blind)
            is_astray, lowest = excess > max(divergence.SOUND, lowest), min(lowest, excess)
            is_ruined = has_exploded or excess > (1 if is_large else divergence.RUINED)
            # At the end there is no time left to recover.
            if not is_finite or is_ruined or (is_astray and iteration == recipe.iterations):
                if sound:
                    export(sound)
                fault = "ruined the weights" if is_finite else "gave a NaN or an infinity"
                raise Diverged(f"iteration {iteration} {fault}", weights_in(folder) or folder)
            if excess <= divergence.SOUND:
                sound = before
            if metrics:
                if iteration % recipe.evaluate_every == 0 or iteration in (1, recipe.iterations):
                    key = jax.random.fold_in(program.key(2), iteration)
                    row |= trainer.evaluate(key, *on_this_host((state.params, data)))
                row = {"iteration": iteration, "seconds": round(time.monotonic() - began, 2), **row}
                metrics.add(row)
                report(row)
            stop, is_due = _agree(
                [max(caught), time.monotonic() - saved >= recipe.checkpoint_seconds]
            )
            if stop or is_due or iteration == last:
                try:
                    checkpoints.save(state)
                except OSError:
                    with contextlib.suppress(OSError):
                        export_sound(state)  # They are small, and may still fit.
                    raise
                saved = time.monotonic()
            if is_due and excess <= divergence.SOUND:
                export(_snapshot(state))
        export_sound(state)
        _agree([0])
    return Ending(iteration, stop)


def _left_alone(folder: Path, recipe: Recipe) -> Ending:
    """A run that has weights and no checkpoints could only start again, over its own results."""
    if progress(folder) < recipe.iterations:
        raise ValueError(
            f"{folder} holds a run that has no checkpoint to resume from. Choose another folder "
            f"with --out; to go on from its weights, set network.start_from={weights_in(folder)}"
        )
    check_unchanged(folder, recipe)
    return Ending(progress(folder), 0)


def _snapshot(state: TrainState) -> _Snapshot:
    """A copy, because a step gives the state's memory away."""
    return _Snapshot(int(state.iteration), jax.tree.map(np.array, on_this_host(state.params)))


def _game_keys(trainer: Trainer, folder: Path) -> provenance.Seen:
    """The run's own records, with those of the weights that it resumes or else starts from."""
    source = weights_in(folder) or _origin(trainer.recipe)
    return (provenance.trained_on(source) if source else provenance.NONE).plus(trainer.game_keys())


def _export(trainer: Trainer, folder: Path, seen: provenance.Seen, snapshot: _Snapshot) -> None:
    if jax.process_index() != 0:
        return
    # Through drafts, so that weights never appear without their list of games.
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as drafts:
        description = _description(trainer.recipe, snapshot.iteration)
        trainer.export(snapshot.params, Path(drafts), description)
        for draft in Path(drafts).iterdir():
            is_listed = draft.suffix == ".safetensors"
            content = provenance.with_keys(draft, seen) if is_listed else draft.read_bytes()
            write_atomically(folder / draft.name, content)


def _origin(recipe: Recipe) -> str:
    return getattr(getattr(recipe, "network", None), "start_from", "")


def _description(recipe: Recipe, iteration: int) -> str:
    origin = provenance.origin_name(_origin(recipe))
    facts = f"Method {recipe.method}, {iteration} iterations from {origin}."
    return f"{recipe.description} {facts}".strip()


def _agree(values: list[int]) -> list[int]:
    """The largest of each value over the processes, so that all save and stop together."""
    if jax.process_count() == 1:
        return values
    return process_allgather(np.array(values, np.int32)).max(0).tolist()


@contextlib.contextmanager
def _catch_signals(say: Callable[[str], None]) -> Iterator[list[int]]:
    """Note Ctrl-C or SIGTERM for the loop to see. A second one acts at once."""
    caught = [0]
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()

    def note(number: int, _: Any) -> None:
        caught.append(number)
        signal.signal(number, signal.SIG_DFL)
        say("stopping after this iteration, to save; press Ctrl-C again to quit without")

    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
