"""`jaxgo dataset`."""

import collections
import dataclasses
from pathlib import Path
from typing import Annotated

import tyro

from jaxgo.cli._output import err, out, print_json, printable, progress_bar


@dataclasses.dataclass
class Options:
    """Turn SGF files into a data set to train on, split by game.

    Duplicates are dropped, turned ones too. Bad records are skipped and counted.

    Example: jaxgo dataset games/ more.zip --out games.safetensors
    """

    files: Annotated[tyro.conf.Positional[list[str]], tyro.conf.arg(metavar="FILE...")]
    """SGF files, folders, or tar or zip archives."""
    out: Path = Path("games.safetensors")
    """The file to write."""
    size: str | None = None
    """The board to keep: a number, or ROWSxCOLS. By default, the commonest."""
    validation: float = 0.02
    """The share of the games to watch a run with."""
    test: float = 0.02
    """The share that training never reads."""
    verbose: bool = False
    """Name every record that is left out, and not only those that cannot be read."""
    json: bool = False
    """Print the counts as JSON."""


def run(options: Options) -> None:
    from jaxgo.go.coordinates import parse_size
    from jaxgo.sgf.errors import SgfError
    from jaxgo.sgf.files import games_and_errors
    from jaxgo.training import collecting, dataset

    if not options.files:
        raise ValueError("name at least one SGF file, folder or archive")
    if options.out.exists() and not dataset.is_data_set(options.out):
        raise ValueError(f"{options.out} exists, and is not a data set: choose another --out")
    options.out.parent.mkdir(parents=True, exist_ok=True)
    size = parse_size(options.size) if options.size else None
    skipped: collections.Counter[str] = collections.Counter()

    def skip(reason: str, error: SgfError) -> None:
        skipped[reason] += 1
        if options.verbose or reason == "unreadable":
            if options.json:
                print_json({"file": error.file, "error": str(error)})
            else:
                err.print(printable(f"skipped {error}"))

    with progress_bar() as bar:
        records = bar.track(games_and_errors(options.files, None), description="Reading")
        games = collecting.collect(
            records, size, skip, validation=options.validation, test=options.test
        )
    dataset.save(games, options.out)

    (rows, cols), total, moves = games.size, sum(games.counts), len(games.columns.moves)
    parts = dict(zip(dataset.PARTS, games.counts, strict=True))
    if options.json:
        row = {"out": str(options.out), "rows": rows, "cols": cols, "games": total}
        print_json({**row, "positions": moves, **parts, "skipped": dict(skipped)})
        return
    out.print(printable(f"{options.out}: {total:,} {rows}x{cols} games, {moves:,} positions"))
    for title, counts in (("parts", parts), ("skipped", skipped)):
        listed = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        out.print(f"  {title}: {listed or 'none'}")
