"""A match's terms and results, and the folder that keeps them."""

import contextlib
import dataclasses
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock

from jaxgo._files import write_atomically
from jaxgo._fingerprint import fits
from jaxgo.arena.schedule import Fixture
from jaxgo.go.rules import Rules

_FORMAT = 1


@dataclasses.dataclass(frozen=True)
class Terms:
    """What must stay the same when a match is resumed."""

    players: tuple[str, ...]
    fingerprints: tuple[str, ...]
    rules: Rules
    komi: float
    opening: int
    resign: float
    seed: int

    def __post_init__(self) -> None:
        if not math.isfinite(self.komi):
            raise ValueError(f"komi must be a finite number, not {self.komi}")
        if not 0 <= self.resign < 1:
            raise ValueError(f"resign is a win rate from 0 to below 1, not {self.resign}")
        if self.opening < 0:
            raise ValueError(f"an opening cannot have {self.opening} moves")
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"the seed goes from 0 to {2**32 - 1}, not {self.seed}")


@dataclasses.dataclass(frozen=True)
class Result:
    """A finished game.

    Attributes:
        black: The player's place in the match.
        white: Likewise.
        number: The game's place among those of this pair, from 0.
        winner: `BLACK`, `WHITE`, or 0 for a tie.
        result: As in SGF: "B+2.5", "W+R", "B+F", "0".
        ending: "count", "played out" (after a dispute over dead stones), "move limit",
            "resignation", "settled" (on a ladder), or the loser's fault, as in
            `jaxgo.gtp.ProgramError`.
        detail: What went wrong, after a fault or a move that the rules forbid.
        moves: The number of moves.
        seconds: Black's and White's thinking time. A batch's time is shared among its games.
        turns: How many moves Black and White thought about.
    """

    black: int
    white: int
    number: int
    winner: int
    result: str
    ending: str
    detail: str
    moves: int
    seconds: tuple[float, float]
    turns: tuple[int, int]

    @property
    def is_forfeit(self) -> bool:
        return self.result.endswith(("+F", "+T"))


def fixture_of(result: Result) -> Fixture:
    return Fixture(result.black, result.white, result.number)


class Folder:
    """`match.json`, with the terms and every result so far, and an SGF file for each game.

    Attributes:
        batch: The one given, or that of the same match if it has begun: the games depend on it.
    """

    def __init__(self, path: Path, terms: Terms, games: int, batch: int) -> None:
        self._path, self._games, self.batch = path, games, batch
        self._terms, self._after_playing = _as_json(terms), list(terms.fingerprints)
        is_match = (path / "match.json").exists()
        if not is_match and (game := next(path.glob("[0-9]*v[0-9]*-[0-9]*.sgf"), None)):
            raise ValueError(f"{game} is from another match: choose another folder")
        self.results = self._read() if is_match else []
        self._write()

    def add(self, result: Result, sgf: str) -> None:
        # The record goes first: one without a result is only played again.
        first, second = fixture_of(result).pair
        name = f"{first + 1}v{second + 1}-{result.number + 1:04}.sgf"
        write_atomically(self._path / name, sgf.encode(errors="replace"))
        self.results.append(result)
        self._write()

    def note_players(self, fingerprints: Sequence[str]) -> None:
        """A player that keeps a log or a cache is changed by playing, and is still the same."""
        self._after_playing = list(fingerprints)
        self._write()

    def _write(self) -> None:
        schedule = {"games": self._games, "batch": self.batch, "after_playing": self._after_playing}
        head = json.dumps({"format": _FORMAT, "terms": self._terms, **schedule})[:-1]
        rows = ",\n".join(json.dumps(vars(result)) for result in self.results)
        write_atomically(self._path / "match.json", f'{head}, "results": [\n{rows}\n]}}\n')

    def _read(self) -> list[Result]:
        file = self._path / "match.json"
        try:
            saved = json.loads(file.read_bytes())
            if saved["format"] != _FORMAT:
                raise ValueError(f"it has format {saved['format']}, and this is {_FORMAT}")
            # Rules that the file does not spell out are at their defaults.
            saved["terms"]["rules"] = _as_json(Rules(**saved["terms"]["rules"]))
            first, now = saved["terms"]["fingerprints"], self._terms["fingerprints"]
            known = zip(first, saved.get("after_playing", first), now, strict=False)
            if saved["results"] and all(fits(old, new) or last == new for old, last, new in known):
                # A new instance is as the first one was.
                kept = [
                    new if fits(old, new) else old for old, new in zip(first, now, strict=False)
                ]
                saved["terms"]["fingerprints"] = self._terms["fingerprints"] = kept
            changed = [name for name, value in self._terms.items() if saved["terms"][name] != value]
            results = [_result(row) for row in saved["results"]]
            if results and saved.get("games") == self._games:
                self.batch = max(int(saved["batch"]), 1)
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"cannot resume from {file}: {cause}") from None
        if changed and results:
            what = "weights or settings of a player" if changed[0] == "fingerprints" else changed[0]
            raise ValueError(
                f"{self._path} holds a match with other {what} "
                f"({json.dumps(saved['terms'][changed[0]])}); choose another folder"
            )
        return results


@contextlib.contextmanager
def held(path: Path, terms: Terms, games: int, batch: int) -> Iterator[Folder]:
    """The folder, kept from any other match."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / ".lock", timeout=0).acquire()
    except filelock.Timeout:
        raise ValueError(f"another match is being played in {path}") from None
    with lock:
        yield Folder(path, terms, games, batch)


def _as_json(record: Terms | Rules) -> dict[str, Any]:
    return json.loads(json.dumps(dataclasses.asdict(record)))


def _result(row: dict[str, Any]) -> Result:
    if row["winner"] not in (-1, 0, 1):
        raise ValueError("a game's winner is not -1, 0 or 1")
    (black_seconds, white_seconds), (black_turns, white_turns) = row["seconds"], row["turns"]
    fields: dict[str, Any] = {name: str(row[name]) for name in ("result", "ending", "detail")}
    fields |= {name: int(row[name]) for name in ("black", "white", "number", "winner", "moves")}
    return Result(
        **fields,
        seconds=(float(black_seconds), float(white_seconds)),
        turns=(int(black_turns), int(white_turns)),
    )
