"""`loadsgf` and `printsgf`."""

import dataclasses
import itertools
import os
import sys

from jaxgo import sgf
from jaxgo._files import check_output, write_atomically
from jaxgo.engine.transcript import Transcript
from jaxgo.go.rules import BLACK
from jaxgo.gtp import protocol
from jaxgo.gtp.session import Session, Stated


def loadsgf(session: Session, name: str, *more: str) -> None:
    words, before = [name, *more], None
    if more and more[-1].isdecimal():
        before = protocol.whole(words.pop())
    try:
        records = _read(path := _path(words))
        game = _game(session, record := records[0])
        game = game if before is None else game.before(max(before - 1, 0))
        game.board()
        session.engine(game.rules)
    except (ValueError, OSError) as error:
        raise ValueError(f"cannot load file: {error}") from None
    session.start(game, _stated_by(game), record)
    session.loaded = None if sgf.to_text(records) == game.to_sgf(record.result) else path


def printsgf(session: Session, *words: str) -> str:
    text = session.to_sgf()
    if words in ((), ("-",)):
        return text
    try:
        check_output(path := _path(list(words)), [session.loaded], kind="sgf")
        write_atomically(path, text)
    except (ValueError, OSError) as error:
        raise ValueError(f"cannot save file: {error}") from None
    return ""


def _read(path: str) -> list[sgf.Record]:
    """A file's first game, and its second if it has more."""
    if not os.path.isfile(path):  # Reading a pipe or a device might never end.
        raise ValueError("there is no such file")
    games = sgf.stream(path, on_error=_raise)
    records = [next(games)]
    try:
        return records + list(itertools.islice(games, 1))
    except sgf.SgfError:
        return records * 2


def _game(session: Session, record: sgf.Record) -> Transcript:
    """With the controller's rules and komi, where the record has none of its own."""
    if max(record.size) > protocol.LARGEST:
        raise ValueError(f"GTP's boards go up to {protocol.LARGEST}x{protocol.LARGEST}")
    unnamed = session.rules if session.is_named else record.rules(ko="positional")
    rules = record.rules() if record.names_rules else unnamed
    rules = dataclasses.replace(rules, size=record.size, max_moves=None)  # type: ignore[arg-type]
    komi, notes = record.komi, list(record.warnings)
    if komi is None:
        komi = session.komi or 0.0
        notes.append(f"its komi is not known, so it is counted as {komi:g}")
    for note in notes:
        print(f"loadsgf: {note!a}", file=sys.stderr)
    return Transcript.of(record, rules, komi).without_move_limit()


def _stated_by(game: Transcript) -> Stated | None:
    """A record's handicap stands with its set-up stones, or else with the moves that gave it."""
    if game.setup or game.handicap == 1:
        return Stated(game.handicap)
    blacks = [number for number, (colour, _) in enumerate(game.moves, 1) if colour == BLACK]
    needed = game.handicap or 2
    return Stated(game.handicap, blacks[needed - 1]) if len(blacks) >= needed else None


def _path(words: list[str]) -> str:
    path = " ".join(words)
    return path[1:-1] if len(path) > 2 and path[0] == path[-1] == '"' else path


def _raise(error: Exception) -> None:
    raise error
