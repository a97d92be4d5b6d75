"""The one training loop: resume, step, measure, save, and stop when asked."""

import contextlib
import operator
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxgo._files import Place
from jaxgo.training.run import checkpoints, hosts, identity
from jaxgo.training.run.divergence import Diverged, Watch
from jaxgo.training.run.folder import (
    check_unchanged,
    claim,
    progress,
    read_metrics,
    saved_iterations,
    stored_settings,
    weights_in,
)
from jaxgo.training.run.metrics import Log, Row
from jaxgo.training.run.program import Program, can_run_ahead, on_this_host
from jaxgo.training.run.view import Run
from jaxgo.training.run.weights import Publisher, Snapshot
from jaxgo.training.trainer import Metrics, Trainer, TrainState, measured_in


class Reached(NamedTuple):
    iteration: int
    memory: Any = None  # the actor's


def train(
    trainer: Trainer,
    folder: Place,
    report: Callable[[Row], None],
    say: Callable[[str], None],
    stop_at: int | None = None,
    is_stopped: Callable[[], bool] = lambda: False,
) -> Reached:
    """Run a trainer in a folder, from its newest checkpoint if it has one.

    Any exception but `Diverged` saves the run first.

    Args:
        trainer: The method and its recipe.
        folder: Where the run lives. With several hosts, all must see it.
        report: Gets each iteration's metrics, in the first process.
        say: Gets news for the user.
        stop_at: An iteration at which to pause, short of the recipe's last.
        is_stopped: Asked after each iteration whether to save and pause.

    Raises:
        Diverged: The weights were ruined. The last sound ones have been written.
    """
    program, recipe = Program(trainer), trainer.recipe
    hosts.check_shared(folder)
    with hosts.together():
        check_unchanged(folder, recipe.table())
        given = identity.checked(folder, trainer)
        is_saved = bool(saved_iterations(folder))
        is_bare = not is_saved and stored_settings(folder) and weights_in(folder)
    if is_bare:
        return Reached(_left_alone(folder, recipe.iterations))
    # Bad inputs are met before the folder is touched, so that a corrected recipe may use it.
    with hosts.together():
        first_params = None if is_saved else trainer.model.first_params()
        loaded, inputs = trainer.source.load(), identity.checked_inputs(folder, trainer)
        publisher = Publisher(trainer, folder)
    data, log = program.everywhere(loaded), None
    if not is_saved and any(part in given for part in ("optimiser", "objective", "actor")):
        program.step.trace(program.blank_state(data), program.data_for(0, data))

    with contextlib.ExitStack() as stack:
        with hosts.together():
            if hosts.leads():
                confirm = stack.enter_context(claim(folder, recipe.table(), trainer.unused))
                for caveat in trainer.source.caveats():
                    say(caveat)
        if is_saved:
            state, owes_callback = checkpoints.restore(folder, program.blank_state(data), say)
        else:
            state, owes_callback = program.init(program.everywhere(first_params), data), False
            if trainer.given.memory is not None:
                state = program.placed(
                    trainer.source.with_memory(state, trainer.given.memory), state
                )
        with hosts.together():
            if hosts.leads():
                if iteration := int(state.iteration):
                    say(f"resuming after iteration {iteration}")
                identity.note(folder, given, inputs, iteration)
                log = stack.enter_context(contextlib.closing(Log(folder, iteration, confirm)))
        loop = _Loop(trainer, program, folder, data, state, log, publisher, owes_callback)
        del state
        loop.run(min(recipe.iterations, stop_at or recipe.iterations), report, say, is_stopped)
    return Reached(loop.iteration, trainer.source.memory(loop.state))


class _Loop:
    """A run under way. After an exception anywhere, `_judge` and `_save` may be called again.

    Where there is room, an iteration is dispatched before the last one's metrics are read. It gets
    a copy of the state, so that a run can still stop at the iteration that it has just reported.
    Checkpoints and weights are written while the next iteration runs.
    """

    def __init__(
        self,
        trainer: Trainer,
        program: Program,
        folder: Place,
        data: Any,
        state: TrainState,
        log: Log | None,
        publisher: Publisher,
        owes_callback: bool,
    ) -> None:
        self._trainer, self._program, self._folder, self._data = trainer, program, folder, data
        self.state, self._log, self._publisher = state, log, publisher
        self._steps: dict[int, tuple[TrainState, Metrics]] = {}  # dispatched, and not yet judged
        self._runs_ahead = not hosts.any_of(not can_run_ahead(state))[0]
        self.iteration = self._saved = int(state.iteration)
        self._saving: checkpoints.Saving | None = None
        self._unpublished: Snapshot | None = None  # the weights that wait for it
        self._owes_callback = owes_callback
        self._rows = [row for row in read_metrics(folder) if row["iteration"] <= self.iteration]
        last: Row = next((row for row in self._rows if row["iteration"] == self.iteration), {})
        self._saved_at = time.monotonic()
        self._began = self._saved_at - last.get("seconds", 0)
        self._watch = Watch(trainer.blind_losses, last)
        # A loss is measured before its update, so only the next iteration can vouch for weights.
        self._before = self._snapshot()
        self._sound = None if weights_in(folder) else self._before

    def run(
        self,
        last: int,
        report: Callable[[Row], None],
        say: Callable[[str], None],
        is_stopped: Callable[[], bool],
    ) -> None:
        stop, is_in_step, current = False, True, self.iteration
        pause = self._trainer.recipe.checkpoint_seconds
        try:
            [stop] = hosts.any_of(self._call_back())
            while self.iteration < last and not stop:
                # Of several processes, one that fails to dispatch cannot tell the others.
                is_in_step, current = jax.process_count() == 1, self.iteration + 1
                self._dispatch(current, last)
                is_in_step = True
                if self._saving and self._saving.is_written():
                    self._finish_saving()
                with hosts.together():
                    if row := self._judge(current):
                        report(row)
                stop, is_due = hosts.any_of(
                    self._call_back() or is_stopped(), time.monotonic() - self._saved_at >= pause
                )
                if is_due and not stop and self.iteration < last:
                    self._save(is_ending=False)
            self._save(is_ending=True)
        except BaseException as error:
            if isinstance(error, Diverged) and self._saving:
                with contextlib.suppress(OSError):
                    self._saving.finish()
            elif is_in_step and not isinstance(error, Diverged):
                self._rescue(current, say, evaluates=isinstance(error, KeyboardInterrupt))
            raise

    def _call_back(self) -> bool:
        """Show the caller the run, unless it has seen this iteration. True if it says to stop."""
        source, callback = self._trainer.source, self._trainer.given.callback
        if not (callback and self._owes_callback):
            return False
        if not self._rows or self._rows[-1]["iteration"] < self.iteration:
            self._rows.append(hosts.from_leader(self._log and self._log.rows[-1]))
        with hosts.together():
            # Copies, which the caller may keep: the next step uses up the state.
            memory = self._program.copy(source.memory(self.state))
            # By way of the host: tied to one device, they could not be combined with the memory.
            params = jax.tree.map(jnp.array, jax.device_get(self._snapshot().params))
            network, before = self._trainer.model.module(params), jax.tree.flatten(memory)
            run = Run(network, [*map(dict, self._rows)], self._folder, memory)
            answer, state = callback(run), self.state
            if not _is_flag(answer):
                raise ValueError(
                    f"the callback must return True, False or None, not {answer!r:.80}"
                )
            if not _is_same(jax.tree.flatten(run.memory), before):
                state = self._program.placed(source.with_memory(state, run.memory), state)
                self._steps.clear()  # One that ran ahead has had the old memory.
        self.state, self._owes_callback = state, False
        return bool(answer)

    def _rescue(self, current: int, say: Callable[[str], None], evaluates: bool) -> None:
        """Let the iteration under way end, and save it. The first failure is the one to raise."""
        if current in self._steps or self.iteration > self._saved:
            with contextlib.suppress(Exception, SystemExit):  # Ctrl-C ends a `tee` on stderr too.
                say("saving before stopping; interrupt to quit without")
        try:
            with contextlib.suppress(OSError):  # A newer one follows, or it is tried again.
                self._finish_saving()
            with hosts.together():
                if current in self._steps:
                    self._judge(current, evaluates)
            if self.iteration > self._saved:
                self._save(is_ending=True)
        except Exception as failure:
            with contextlib.suppress(Exception, SystemExit):
                say(f"nothing after iteration {self._saved} was saved: {failure}")

    def _dispatch(self, iteration: int, last: int) -> None:
        """Start an iteration, if it has not begun, and perhaps the one after."""
        self._before = self._snapshot()
        if iteration not in self._steps:
            self._start(iteration, self.state)
        # An evaluation would have to wait behind the step, and may read the data that it replaces.
        if self._runs_ahead and iteration < last and not self._is_evaluated(iteration):
            self._start(iteration + 1, self._steps[iteration][0])

    def _start(self, iteration: int, state: TrainState) -> None:
        data = self._program.data_for(iteration - 1, self._data)
        given = self._program.copy(state) if self._runs_ahead else state
        # Store the result atomically, in one call that no interrupt can split: `given` is donated.
        self._steps.update(zip([iteration], map(self._program.step, [given], [data]), strict=True))

    def _judge(self, iteration: int, evaluates: bool = True) -> Row | None:
        """Check and record a step. The first process gets its metrics."""
        state, measured = self._steps[iteration]
        row = measured_in(on_this_host(measured))
        if fault := self._watch.fault(row, iteration == self._trainer.recipe.iterations):
            if self._log:
                self._log.flush()
            self._publish(self._sound or self._unpublished)
            cause = f"iteration {iteration} {fault}"
            raise Diverged(cause, weights_in(self._folder) or self._folder)
        if self._watch.is_sound:
            self._sound = self._before
        has_callback = self._trainer.given.callback is not None
        self.state, self.iteration, self._owes_callback = state, iteration, has_callback
        if self._log:
            row = {k: x for k, x in row.items() if k not in ("finite", "exploded", "large")}
            row |= {name: round(x * iteration) for name, x in self._trainer.cost().items() if x}
            if evaluates and self._is_evaluated(iteration):
                key = jax.random.fold_in(self._program.key(2), iteration)
                paused = time.monotonic()
                row |= self._trainer.evaluate(key, *on_this_host((state.playing, self._data)))
                self._began += time.monotonic() - paused  # Rating a run is no part of its cost.
                self._log.confirm()
                games = self._trainer.source.records(on_this_host(state))
                self._publisher.keep(self._snapshot(), games)
            seconds = round(time.monotonic() - self._began, 2)
            self._log.add(row := {"iteration": iteration, "seconds": seconds, **row})
        del self._steps[iteration]
        return row if self._log else None

    def _is_evaluated(self, iteration: int) -> bool:
        recipe = self._trainer.recipe
        return iteration % recipe.evaluate_every == 0 or iteration in (1, recipe.iterations)

    def _save(self, is_ending: bool) -> None:
        """A checkpoint, and the last sound weights."""
        is_good = not self._watch.is_astray if is_ending else self._watch.is_sound
        snapshot = self._snapshot() if is_good else self._sound if is_ending else None
        with hosts.together():
            if self._log:
                self._log.flush()
        self._finish_saving()
        self._unpublished = snapshot
        if self.iteration > self._saved:
            terms = self._runs_ahead or is_ending, self._owes_callback
            self._saving = checkpoints.Saving(self._folder, self.state, *terms)
            self._saved_at = time.monotonic()
        if is_ending:
            self._finish_saving()

    def _finish_saving(self) -> None:
        """Weights follow their checkpoint: a folder with only weights cannot be resumed."""
        try:
            if self._saving:
                self._saving.finish()
                self._saved, self._saving = self._saving.iteration, None
        except Exception:
            self._saving = None
            with contextlib.suppress(OSError):
                self._publish(self._unpublished)  # They are small, and may still fit.
            raise
        with hosts.together():
            self._publish(self._unpublished)
        self._unpublished = None

    def _publish(self, snapshot: Snapshot | None) -> None:
        if snapshot and self._log:
            self._log.confirm()  # Another run may have taken over while a checkpoint was written.
            self._publisher.publish(snapshot)

    def _snapshot(self) -> Snapshot:
        """A copy on the device, for which nothing waits."""
        return Snapshot(self.iteration, self._program.copy(on_this_host(self.state.playing)))


def _is_flag(answer: Any) -> bool:
    is_array = np.shape(answer) == () and getattr(answer, "dtype", None) == np.bool_
    return isinstance(answer, bool | None) or is_array


def _is_same(one: tuple[list[Any], Any], other: tuple[list[Any], Any]) -> bool:
    """Of two flattened pytrees: whether they hold the very same objects."""
    return one[1] == other[1] and all(map(operator.is_, one[0], other[0]))


def _left_alone(folder: Place, iterations: int) -> int:
    """A run that has weights and no checkpoints could only start again, over its own results."""
    if progress(folder) < iterations:
        raise ValueError(
            f"{folder} holds a run that has no checkpoint to resume from. Choose another folder; "
            f"to go on from its weights, set network.start_from={weights_in(folder)}"
        )
    return progress(folder)
