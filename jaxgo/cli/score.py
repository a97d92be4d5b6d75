"""`jaxgo score`."""

import dataclasses
import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tyro

from jaxgo.cli._output import err, out, print_json, printable
from jaxgo.cli._records import rules_flag
from jaxgo.sgf.errors import SgfError
from jaxgo.sgf.files import games_and_errors
from jaxgo.sgf.survey import Ending, endings


@dataclasses.dataclass
class Options:
    """Find the dead stones of finished games, and count them under their own rules.

    A record's own marks say which stones are dead. --method and --weights judge the position alone.
    The exit status is 1 if some game cannot be read or counted.

    Example: jaxgo score game.sgf --svg game.svg
    """

    files: Annotated[tyro.conf.Positional[list[str]], tyro.conf.arg(metavar="FILE...")]
    """SGF, GIB, NGF or UGF files, folders, or tar or zip archives."""
    method: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """best (as for a record with no marks), network, crf, crf-elimination, crf-min-fill,
    crf-junction, crf-belief, mrf, mrf-cut, naive, influence, playouts or gnugo. Or cooperative:
    keep a label only if it gives the recorded result, or if network, crf and playouts agree."""
    weights: Path | None = None
    """A file of the method's parameters, in place of those that ship. For best, it may be a
    network that plays, such as katago:b10, in place of jaxgo-19x19."""
    rules: Annotated[str | None, tyro.conf.arg(metavar="NAME")] = None
    """Count under these rules, whatever the record says: chinese, japanese, korean, aga,
    new-zealand, tromp-taylor, ing or stone-scoring, or as KataGo spells them out."""
    komi: float | None = None
    """Count with this komi, whatever the record says."""
    encoding: str | None = None
    """The files' encoding, such as gbk; by default it is worked out for each file."""
    board: bool = False
    """Show each final board, with its territory beside it."""
    svg: Path | None = None
    """Draw each game: a folder, or an .svg file. Later games get a number that is free."""
    save: Path | None = None
    """Copy each finished game into this folder, with its territory marked. No file is replaced."""
    json: bool = False
    """Print each game as JSON."""


def run(options: Options) -> int:
    from jaxgo.territory import report

    if not options.files:
        raise ValueError("name at least one SGF file, folder or archive")
    if options.komi is not None and not (math.isfinite(options.komi) and abs(options.komi) < 1e6):
        raise ValueError(f"--komi must be a number of points, not {options.komi}")
    scorer = report.Scorer(options.method, options.weights)
    pictures = options.svg and report.Pictures(options.svg, options.files)
    copies = options.save and report.Copies(options.save, options.rules, options.komi)
    changes = rules_flag(options.rules)
    status = 0
    for ending in endings(games_and_errors(options.files, options.encoding), **changes):
        try:
            if isinstance(ending, SgfError):
                raise ending
            if options.komi is not None:
                ending = _with_komi(ending, options.komi)
            scored = scorer(ending)
        except SgfError as error:
            status = 1
            if options.json:
                print_json({"file": error.file, "error": str(error)})
            else:
                err.print(printable(f"jaxgo score: {error}"))
            continue
        row = report.row(scored, options.rules, options.komi)
        if pictures and scored.count:
            row["svg"] = str(pictures.draw(scored))
        if copies and scored.count and scored.count.settled:
            row["saved"] = str(copies.save(scored))
        _print(row, report.diagram(scored) if options.board else None, options.json)
    return status


def _with_komi(ending: Ending, komi: float) -> Ending:
    return ending._replace(state=ending.state.replace(komi=np.float32(komi)))


def _print(row: dict[str, Any], diagram: str | None, as_json: bool) -> None:
    if as_json:
        print_json(row | ({"board": diagram.splitlines()} if diagram else {}))
        return
    out.print("\n".join(map(printable, _lines(row))))
    if diagram:
        out.print(diagram)


def _lines(row: dict[str, Any]) -> list[str]:
    title = row["file"] + (f", game {row['game']}" if row["game"] > 1 else "")
    recorded = f"recorded {row['recorded']}" if row["recorded"] else "no result recorded"
    if row["score"] is None:
        notes = (f"  note: {note}" for note in row["warnings"])
        return [f"{title}: no label kept ({recorded})", *notes]
    territory, prisoners = row["territory"], row["prisoners"]
    bonus = f" and {row['compensation']} for the handicap" if row["compensation"] else ""
    if row["button"]:
        bonus += f", the button to {row['button'].title()}"
    if any(row["tax"].values()):
        bonus += f"; group tax: Black {row['tax']['black']}, White {row['tax']['white']}"
    lines = [
        f"by {row['scoring']}, komi {row['komi']:g}{bonus}; "
        f"territory: Black {len(territory['black'])}, "
        f"White {len(territory['white'])}; prisoners: Black {prisoners['black']}, "
        f"White {prisoners['white']}",
        f"dead: {' '.join(row['dead']) or 'none'}",
    ]
    doubtful = [
        f"doubtful: {' '.join(group['stones'])} (counted {'dead' if group['dead'] else 'alive'}; "
        f"{group['chance_alive']:.0%} to live)"
        for group in row["doubtful"]
    ]
    # In an unfinished game, the count and the fate of each block mean little.
    lines = lines + doubtful if row["settled"] else []
    if "closing" in row:
        lines.append(f"counted after: {' '.join(row['closing'])}")
    if "support" in row:
        lines.append(f"model-labelled by {row['method']}, supported by {row['support']}")
    lines += [f"note: {note}" for note in row["warnings"]]
    lines += [f"wrote {row[key]}" for key in ("svg", "saved") if key in row]
    result = row["result"] + ", uncertain" * row["uncertain"]
    dissent = f"; the scorer has {row['judged']['result']}" if "judged" in row else ""
    return [f"{title}: {result} ({recorded}){dissent}", *(f"  {line}" for line in lines)]
