"""A run's metrics: for the folder, and for whoever is watching."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator

from jaxgo._buckets import in_bucket
from jaxgo._files import Place, write_atomically
from jaxgo.arena.placing import described
from jaxgo.training.run.folder import METRICS, read_metrics

Row = dict[str, float]

_REWRITE_SECONDS = 10  # A bucket limits how often one object may be replaced.
_QUIET_SECONDS = 15
_BEAT_SECONDS = 10


class Log:
    """Keeps rows as JSON lines; on a disk, for TensorBoard too if tensorboardX is installed."""

    def __init__(self, folder: Place, resumed_at: int, confirm: Callable[[], None]) -> None:
        self._path, self.confirm, self._board = folder / METRICS, confirm, None
        # Iterations after the checkpoint will be run again.
        self.rows = [row for row in read_metrics(folder) if row["iteration"] <= resumed_at]
        self._rewrite()
        if not in_bucket(folder):
            with contextlib.suppress(ImportError):
                from tensorboardX import SummaryWriter

                self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=resumed_at + 1)

    def add(self, row: Row) -> None:
        if self.rows and self.rows[-1]["iteration"] == row["iteration"]:
            return  # An interrupt has had the iteration's end done again.
        self.rows.append(row)
        if not in_bucket(self._path):
            with self._path.open("a") as file:
                file.write(json.dumps(row) + "\n")
        elif time.monotonic() - self._written >= _REWRITE_SECONDS:
            self._rewrite()
        if self._board:
            for name, value in row.items():
                self._board.add_scalar(name, value, int(row["iteration"]))

    def flush(self) -> None:
        if in_bucket(self._path):
            self._rewrite()

    def close(self) -> None:
        if self._board:
            self._board.close()

    def _rewrite(self) -> None:
        self.confirm()
        write_atomically(self._path, "".join(json.dumps(row) + "\n" for row in self.rows))
        self._written = time.monotonic()


@contextlib.contextmanager
def heartbeat(say: Callable[[str], None]) -> Iterator[Callable[[], None]]:
    """Says that the run is alive, until the function that it yields is called."""
    done, began = threading.Event(), time.monotonic()

    def beat() -> None:
        while not done.wait(_BEAT_SECONDS):
            say(f"still preparing the first iteration, {time.monotonic() - began:.0f} s")

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield done.set
    finally:
        done.set()


def reporter(say: Callable[[str], None], total: int) -> Callable[[Row], None]:
    """Says a line for each evaluation, and for any iteration that ends a long silence."""
    said = time.monotonic()

    def report(row: Row) -> None:
        nonlocal said
        is_evaluated = any(name.startswith(("elo", "validation")) for name in row)
        if is_evaluated or row["iteration"] == total or time.monotonic() - said >= _QUIET_SECONDS:
            say(_summary(row, total))
            said = time.monotonic()

    return report


def _summary(row: Row, total: int) -> str:
    parts = [
        f"{row['iteration']:>4}/{total}",
        f"{row['seconds']:5.0f} s",
        f"loss {row['loss']:.3f}" if "loss" in row else "nothing to learn from yet",
    ]
    for name, value in row.items():
        if name.startswith("win_rate_vs_"):
            rival = name.removeprefix("win_rate_vs_")
            parts.append(f"wins {value:.0%} against {rival} ({row[f'elo_vs_{rival}']:+.0f} Elo)")
        elif name.startswith("validation") and name.endswith("accuracy"):
            parts.append(f"{name.replace('_', ' ')} {value:.1%}")
        elif name == "validation_error":
            parts.append(f"validation error {value:.3f} (a constant's {row['constant_error']:.3f})")
    if "elo_low" in row or "elo_high" in row:
        parts.append(
            "Elo " + described(*(row.get(name) for name in ("elo", "elo_low", "elo_high")))
        )
    return "  ".join(parts)
