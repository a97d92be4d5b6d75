"""`jaxgo dataset`."""

import collections
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from jaxgo._files import check_output
from jaxgo.cli._output import err, out, print_json, printable, progress_bar

if TYPE_CHECKING:
    from jaxgo.sgf.record import Record
    from jaxgo.training.data.dataset import DataSet


@dataclasses.dataclass
class Options:
    """Turn SGF files into a data set to train on, split by game.

    Duplicates are dropped, turned ones too. Bad records are skipped and counted. The exit status
    is 1 if a whole FILE cannot be read.

    Example: jaxgo dataset games/ more.zip --out games.safetensors
    """

    files: Annotated[tyro.conf.Positional[list[str]], tyro.conf.arg(metavar="FILE...")]
    """SGF files, folders, or tar or zip archives."""
    out: Path | None = None
    """The file to write; by default games.safetensors."""
    size: str | None = None
    """The board to keep: a number, or ROWSxCOLS. By default, the commonest."""
    mixed: bool = False
    """Keep every board that fits in --size; by default, all."""
    validation: float = 0.02
    """The share of the games to watch a run with."""
    test: float = 0.02
    """The share that training never reads."""
    verbose: bool = False
    """Name every record that is left out, and not only those that cannot be read."""
    json: bool = False
    """Print the counts as JSON."""


def run(options: Options) -> int:
    from jaxgo._tensors import check_name
    from jaxgo.go.coordinates import parse_size
    from jaxgo.sgf.errors import SgfError
    from jaxgo.sgf.files import games_and_errors
    from jaxgo.training.data import collecting, dataset

    if not options.files:
        raise ValueError("name at least one SGF file, folder or archive")
    path = options.out or Path("games.safetensors")
    if path.exists() and not dataset.is_data_set(path):
        raise ValueError(f"{path} exists, and is not a data set: choose another --out")
    check_output(path, options.files, "safetensors")
    check_name(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    size = parse_size(options.size) if options.size else None
    skipped: collections.Counter[str] = collections.Counter()
    gaps: collections.Counter[str] = collections.Counter()
    unread: list[str] = []  # files with any fault
    failed: list[str] = []  # inputs that are at fault as a whole

    def read(file: str) -> Iterator["Record | SgfError"]:
        is_faulty = has_own_game = False
        for game in games_and_errors([file], None):
            if game.file == file:
                is_faulty |= isinstance(game, SgfError)
                has_own_game |= not isinstance(game, SgfError)
            yield game
        if is_faulty and not has_own_game:
            failed.append(file)

    def skip(reason: str, error: SgfError) -> None:
        skipped[reason] += 1
        if reason == "unreadable":
            unread.append(error.file)
        if options.verbose or reason == "unreadable":
            if options.json:
                print_json({"file": error.file, "error": str(error)})
            else:
                err.print(printable(f"skipped {error}"))

    with progress_bar() as bar:
        records = (game for file in options.files for game in read(file))
        games = collecting.collect(
            bar.track(records, description="Reading"),
            size,
            skip,
            validation=options.validation,
            test=options.test,
            mixed=options.mixed,
            on_gap=lambda gap: gaps.update([gap]),
        )
    if path.exists() and (unread or not options.out) and (lost := _lost(path, games)):
        why = f"{unread[0]} cannot be read" if unread else "--out does not name it"
        raise ValueError(f"{path} is left as it was: it would lose {lost:,} games, and {why}")
    dataset.save(games, path)

    (rows, cols), total, moves = games.size, sum(games.counts), len(games.columns.moves)
    parts = dict(zip(dataset.PARTS, games.counts, strict=True))
    if options.json:
        row = {"out": str(path), "rows": rows, "cols": cols, "games": total, "positions": moves}
        print_json({**row, **parts, "skipped": dict(skipped), "no_value": dict(gaps)})
    else:
        kind = f"games up to {rows}x{cols}" if options.mixed else f"{rows}x{cols} games"
        out.print(printable(f"{path}: {total:,} {kind}, {moves:,} positions"))
        for title, counts in (("parts", parts), ("skipped", skipped), ("no value target", gaps)):
            listed = ", ".join(f"{count:,} {name}" for name, count in counts.items())
            out.print(f"  {title}: {listed or 'none'}")
    return int(bool(failed))


def _lost(path: Path, games: "DataSet") -> int:
    """How many games of a stored data set are not among these."""
    from jaxgo.training.data import collecting, dataset

    stored, kept = dataset.load(path), set(collecting.openings(games, games.part("all")))
    return sum(each not in kept for each in collecting.openings(stored, stored.part("all")))
