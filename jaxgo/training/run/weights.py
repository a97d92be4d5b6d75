"""The weights that a run leaves: the newest sound ones, and snapshots of its history."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax

from jaxgo import sgf
from jaxgo._files import Place, make_folder, remove, write_atomically
from jaxgo.players import snapshots
from jaxgo.training.data import provenance
from jaxgo.training.run.folder import weights_in
from jaxgo.training.trainer import Trainer

MOST_SNAPSHOTS = 32
GAMES = "games"


class Snapshot(NamedTuple):
    iteration: int
    params: Any


class Publisher:
    """Writes a run's weights with their story, and the games that they have learned from."""

    def __init__(self, trainer: Trainer, folder: Place) -> None:
        """The trainer's source has been loaded."""
        self._trainer, self._folder = trainer, folder
        self._start = getattr(getattr(trainer.recipe, "network", None), "start_from", "")
        source = weights_in(folder) or self._start
        inherited = provenance.trained_on(source) if source else provenance.NONE
        self.seen = inherited.plus(trainer.source.game_keys())

    def publish(self, snapshot: Snapshot) -> None:
        """Make these the run's weights."""
        self._write(snapshot, self._folder / self._trainer.model.file)
        with tempfile.TemporaryDirectory() as drafts:
            self._trainer.illustrate(jax.device_get(snapshot.params), Path(drafts))
            for draft in Path(drafts).iterdir():
                write_atomically(self._folder / draft.name, draft.read_bytes())

    def keep(self, snapshot: Snapshot, games: Sequence[sgf.Record] = ()) -> None:
        """Add to the run's history. When that is full, the one with the closest neighbours goes."""
        make_folder(self._folder / snapshots.FOLDER)
        self._write(snapshot, snapshots.path_of(self._folder, snapshot.iteration))
        if games:
            make_folder(self._folder / GAMES)
            write_atomically(self._folder / GAMES / f"{snapshot.iteration}.sgf", sgf.to_text(games))
        kept = snapshots.iterations(self._folder)
        # Later ones are of iterations that were lost, and are being run again.
        spare = [number for number in kept if number > snapshot.iteration]
        if len(kept := kept[: len(kept) - len(spare)]) > MOST_SNAPSHOTS:
            spare.append(
                kept[min(range(1, len(kept) - 1), key=lambda n: kept[n + 1] - kept[n - 1])]
            )
        for number in spare:
            remove(snapshots.path_of(self._folder, number))
            remove(self._folder / GAMES / f"{number}.sgf")

    def description(self, iteration: int) -> str:
        # Weights get passed on, so they name no more than the folder of their start.
        recipe, origin = self._trainer.recipe, "/".join(Path(self._start).parts[-2:]) or "scratch"
        if not self._start and self._trainer.given.network is not None:
            origin = f"a given {type(self._trainer.given.network).__name__}"
        facts = f"Method {recipe.method}, {iteration} iterations from {origin}."
        return " ".join(filter(None, [recipe.description, self._trainer.credit, facts]))

    def _write(self, snapshot: Snapshot, path: Place) -> None:
        # Through a draft, so that weights never appear without their list of games.
        with tempfile.TemporaryDirectory() as drafts:
            draft, story = Path(drafts, path.name), self.description(snapshot.iteration)
            self._trainer.model.save(jax.device_get(snapshot.params), draft, story)
            write_atomically(path, provenance.with_keys(draft, self.seen))
