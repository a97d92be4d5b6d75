"""From SGF to a data set: sifting out bad records and duplicates, and splitting by game."""

import collections
import dataclasses
import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo.go import orientation
from jaxgo.go.framing import framed_moves, framed_points
from jaxgo.go.moves import play
from jaxgo.go.rules import BLACK, WHITE, Rules
from jaxgo.go.scoring import white_bonus
from jaxgo.go.state import End
from jaxgo.sgf.errors import SgfError
from jaxgo.sgf.files import games_and_errors
from jaxgo.sgf.record import Record
from jaxgo.training.data.dataset import (
    DTYPES,
    NO_RESULT,
    PARTS,
    Columns,
    DataSet,
    Games,
    is_data_set,
    load,
)
from jaxgo.training.data.positions import first_states

SHARE = 0.02  # of the games, for each part that is held out

# The moves that decide a game's part. Two records of a game often stop at different moves.
OPENING = 30
_BATCH = 256

# Hears why a record is left out: a word or two to count by, and the details.
OnSkip = Callable[[str, SgfError], object]


class _Game(NamedTuple):
    moves: np.ndarray
    stones: np.ndarray  # [rows, cols]
    first: int
    komi: float
    winner: int
    digest: bytes
    lot: float
    gap: str  # why it teaches no value, if so
    file: str
    place: str


def games_in(
    paths: Sequence[str], size: tuple[int, int] | None, on_skip: OnSkip, **options: Any
) -> DataSet:
    """One data set as it is, whatever its size; or SGF, collected in memory."""
    if not any(map(is_data_set, paths)):
        return collect(games_and_errors(paths, None), size, on_skip, **options)
    if len(paths) > 1:
        raise ValueError("a data set cannot be joined to other files: make one of all the SGF")
    return load(paths[0])


def collect(
    records: Iterable[Record | SgfError],
    size: tuple[int, int] | None,
    on_skip: OnSkip,
    *,
    validation: float = SHARE,
    test: float = SHARE,
    unique: bool = True,
    mixed: bool = False,
    on_gap: Callable[[str], object] = lambda gap: None,
) -> DataSet:
    """The sound games of one size; by default, the commonest.

    With `mixed`, they are those of every size that fits in `size`; by default, all.

    `on_gap` hears of each game that is kept for its moves alone, and why.

    Raises:
        ValueError: There is none.
    """
    if not (validation >= 0 and test >= 0 and validation + test <= 1):
        raise ValueError(f"cannot hold out shares of {validation} and {test} of the games")
    by_size: dict[tuple[int, int], list[_Game]] = collections.defaultdict(list)
    for record in records:
        if isinstance(record, SgfError):
            on_skip("unreadable", record)
        elif fault := _fault(record := _with_handicap_set_up(record)):
            on_skip(fault[0], SgfError(fault[1], _place(record), record.file))
        else:
            by_size[record.size].append(_compact(record))

    def skip(game: _Game, reason: str, cause: str) -> None:
        on_skip(reason, SgfError(cause, game.place, game.file))

    if mixed and by_size:
        size = size or (max(rows for rows, _ in by_size), max(cols for _, cols in by_size))
    size = size or max(by_size, key=lambda each: len(by_size[each]), default=None)
    kept: list[_Game] = []
    for other, games in sorted(by_size.items()):
        if other == size or (mixed and size and other[0] <= size[0] and other[1] <= size[1]):
            kept += games
            continue
        for game in games:
            skip(game, "other size", "the board is {}x{}, not {}x{}".format(*other, *size or ()))
    parts: tuple[list[_Game], ...] = tuple([] for _ in PARTS)
    seen = set()
    for game, cause in _replayed(size, mixed, kept) if size else ():
        if cause:
            skip(game, "illegal", cause)
        elif unique and (game.stones.shape, game.digest) in seen:
            skip(game, "duplicate", "it repeats an earlier game")
        else:
            seen.add((game.stones.shape, game.digest))
            if game.gap:
                on_gap(game.gap)
            # From opposite ends, so that changing one share leaves the other part alone.
            parts[2 if game.lot < test else 1 if game.lot >= 1 - validation else 0].append(game)
    if not size or not seen:
        raise ValueError("found no usable {}game".format("{}x{} ".format(*size) if size else ""))
    return _stacked(size, mixed, parts)


def _with_handicap_set_up(record: Record) -> Record:
    """Some servers write a handicap as moves in a row, which a data set cannot hold."""
    count = int(np.argmax(record.colours == WHITE)) if record.handicap and len(record.moves) else 0
    placed, stones = record.moves[:count], record.stones.copy()
    if count < 2 or len(np.intersect1d(placed, np.flatnonzero(stones == 0))) < count:
        return record
    stones.flat[placed] = BLACK
    rest: Any = {"moves": record.moves[count:], "colours": record.colours[count:]}
    return dataclasses.replace(record, stones=stones, **rest)


def _fault(record: Record) -> tuple[str, str] | None:
    rules = Rules(record.size)
    if not (record.moves != rules.pass_move).any():
        return "no moves", "no stone is played"
    if record.setups:
        return "edited", "stones are set up in the course of the game"
    colours = record.colours[: _length(record)]
    if len(twice := np.flatnonzero(colours[1:] == colours[:-1])):
        return "out of turn", f"move {twice[0] + 2} is out of turn"
    if len(colours) > rules.max_moves:
        return "too long", f"it has more than {rules.max_moves} moves"
    return None


def _length(record: Record) -> int:
    """The moves up to the first two passes in a row."""
    passes = record.moves == record.stones.size
    endings = np.flatnonzero(passes[1:] & passes[:-1])
    return int(endings[0]) + 2 if len(endings) else len(passes)


def _place(record: Record) -> str:
    return f"game {record.index + 1}" if record.index else ""


def _compact(record: Record) -> _Game:
    moves = record.moves[: _length(record)]
    return _Game(
        moves=moves,
        stones=record.stones,
        first=int(record.colours[0]),
        komi=_area_komi(record),
        # Without its komi, a result says nothing of who was ahead on the board.
        winner=NO_RESULT if record.winner is None or record.komi is None else record.winner,
        digest=digest(record.stones, moves),
        lot=int.from_bytes(digest(record.stones, moves, OPENING)[:6]) / 2**48,
        gap="unknown komi" if record.komi is None else "unknown result" * (record.winner is None),
        file=record.file,
        place=_place(record),
    )


def _area_komi(record: Record) -> float:
    """Training counts by area, so komi takes in what the game's rules make of a handicap."""
    if record.komi is None or not (record.handicap or record.stones.any()):
        return record.komi or 0.0
    rules = record.rules()
    stones = record.handicap if record.handicap > 1 else int(record.stones.sum())
    bonus = white_bonus(rules, jnp.float32(record.komi), jnp.int32(record.handicap))
    return float(bonus) + stones * (rules.scoring == "territory")


def openings(games: DataSet, part: range) -> Iterator[bytes]:
    """For each game, the hash that decided its part."""
    for start in range(part.start, part.stop, _BATCH):
        batch = games.games(np.arange(start, min(start + _BATCH, part.stop)))
        for row, (stones, moves) in enumerate(zip(batch.stones, batch.moves, strict=True)):
            if batch.sizes is not None:
                rows, cols = batch.sizes[row].tolist()
                stones, points = stones[:rows, :cols], moves[moves != stones.size]
                moves = points // games.size[1] * cols + points % games.size[1]
            yield digest(stones, moves, OPENING)


def digest(stones: np.ndarray, moves: np.ndarray, length: int | None = None) -> bytes:
    """A hash that is the same however the board is turned, and whatever passes are recorded."""
    sources, targets = _turns(stones.shape)
    points = moves[moves != stones.size][:length]
    views = np.concatenate([stones.ravel()[sources], targets[:, points]], 1).astype("<i2")
    return hashlib.sha256(min(view.tobytes() for view in views)).digest()[:16]


@functools.cache
def _turns(size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """For each symmetry: where each point comes from, and where it goes."""
    sources = orientation.sources(size)
    return sources, np.argsort(sources).astype(np.int16)


def _stacked(size: tuple[int, int], mixed: bool, parts: tuple[list[_Game], ...]) -> DataSet:
    games = [game for part in parts for game in part]
    lengths = [len(game.moves) for game in games]
    arrays: dict[str, Any] = {"moves": [], "stones": []}
    for game in games:
        moves, stones = game.moves, game.stones
        if stones.shape != size:
            moves, stones = framed_moves(moves, stones.shape, size), framed_points(stones, size)
        arrays["moves"].append(moves)
        arrays["stones"].append(np.packbits([stones.ravel() == BLACK, stones.ravel() == WHITE], -1))
    arrays["moves"] = np.concatenate(arrays["moves"])
    if mixed:
        arrays["sizes"] = [game.stones.shape for game in games]
    arrays["starts"] = np.cumsum([0, *lengths])
    for name in ("first", "komi", "winner"):
        arrays[name] = np.array([getattr(game, name) for game in games])
    columns = Columns(**{name: np.asarray(array, DTYPES[name]) for name, array in arrays.items()})
    return DataSet(size, tuple(map(len, parts)), max(lengths), columns)


def _replayed(
    size: tuple[int, int], mixed: bool, games: list[_Game]
) -> Iterator[tuple[_Game, str]]:
    """Each game, with what is illegal in it, if anything."""
    if not games:
        return
    stacked, causes = _stacked(size, mixed, (games,)), {}
    order = np.argsort(np.diff(stacked.columns.starts), kind="stable")  # like lengths together
    for start in range(0, len(games), _BATCH):
        chosen = np.resize(order[start : start + _BATCH], _BATCH)
        ends, played = jax.device_get(_endings(stacked.games(chosen)))
        for row in np.flatnonzero(ends == End.FORFEIT):
            causes[chosen[row]] = f"move {played[row] + 1} is illegal"
        for row in np.flatnonzero(ends == End.BAD_SETUP):
            causes[chosen[row]] = "a chain that is set up has no liberty"
    yield from ((game, causes.get(number, "")) for number, game in enumerate(games))


@jax.jit
def _endings(games: Games) -> tuple[Array, Array]:
    states = lax.fori_loop(
        0,
        games.lengths.max(),
        lambda turn, states: jax.vmap(play)(states, games.moves[:, turn]),
        first_states(games),
    )
    return states.end, states.move_number
