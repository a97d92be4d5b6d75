"""The commands. Each takes the table and its arguments as words, and returns its answer.

A `ValueError` is a failure, and its message is the answer.
"""

import dataclasses
import inspect
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from jaxgo import render, sgf
from jaxgo._files import check_output, write_atomically
from jaxgo.go.coordinates import move_name
from jaxgo.go.rule_names import katago_json, katago_options, rule_options
from jaxgo.go.rules import BLACK, NAMED, WHITE
from jaxgo.gtp import protocol, starts
from jaxgo.gtp.board import Replayer
from jaxgo.gtp.clock import TimeSettings
from jaxgo.gtp.seat import Ask
from jaxgo.gtp.table import Stated, Table
from jaxgo.gtp.transcript import Transcript, result_by_count
from jaxgo.players import endgame, instinct

_Handler = TypeVar("_Handler", bound=Callable[..., str | None])

_LARGEST = 25  # GTP has no letters for more columns
_MOST_KOMI = 10_000

COMMANDS: dict[str, Callable[..., str | None]] = {}


def _command(handler: _Handler) -> _Handler:
    name = handler.__name__.lstrip("_").replace("kgs_", "kgs-")
    if name.startswith("kata_"):
        name = name.replace("_", "-", 1 if name.endswith("time_settings") else -1)
    COMMANDS[name] = handler
    return handler


def call(handler: Callable[..., str | None], *arguments: object) -> str:
    try:
        inspect.signature(handler).bind(*arguments)
    except TypeError:
        raise ValueError("syntax error: wrong number of arguments") from None
    return handler(*arguments) or ""


def move_text(table: Table, move: int) -> str:
    return "resign" if move == endgame.RESIGN else move_name(table.game.rules, move)


@_command
def _boardsize(table: Table, cols: str, rows: str | None = None) -> None:
    if rows is None and ":" in cols:
        cols, _, rows = cols.partition(":")
    _rectangular_boardsize(table, cols, cols if rows is None else rows)


@_command
def _rectangular_boardsize(table: Table, cols: str, rows: str) -> None:
    size = protocol.whole(rows), protocol.whole(cols)
    if not all(1 <= side <= _LARGEST for side in size):
        raise ValueError("unacceptable size")
    _start(table, Transcript(starts.resized(table.rules, size), table.game.komi))
    table.new_game()


@_command
def _clear_board(table: Table) -> None:
    table.new_game()


@_command
def _komi(table: Table, komi: str) -> None:
    points = protocol.real(komi, -_MOST_KOMI, _MOST_KOMI)
    table.has_komi = True
    table.go_to(dataclasses.replace(table.game, komi=points), table.to_play)


@_command
def _get_komi(table: Table) -> str:
    return f"{table.game.komi:g}"


@_command
def _kgs_rules(table: Table, name: str) -> None:
    table.name_rules(_known(rule_options(name)))


@_command
def _kata_set_rules(table: Table, name: str, *more: str) -> None:
    table.name_rules(_known(katago_options(" ".join([name, *more]))))


@_command
def _kata_raw_nn(table: Table, symmetry: str) -> str:
    from jaxgo.gtp import raw

    if (network := table.seat().network()) is None:
        raise ValueError("this player has no network")
    return raw.report(network, table.board(table.to_play), symmetry)


@_command
def _kata_get_rules(table: Table) -> str:
    return katago_json(table.game.rules)


@_command
def _set_random_seed(table: Table, seed: str) -> None:
    table.random = np.random.default_rng(abs(protocol.whole(seed)))


@_command
def _fixed_handicap(table: Table, count: str) -> str:
    return _place(table, starts.fixed_points(table.game.rules, protocol.whole(count)))


@_command
def _place_free_handicap(table: Table, count: str) -> str:
    return _place(table, starts.free_points(table.game.rules, protocol.whole(count)))


@_command
def _set_free_handicap(table: Table, *names: str) -> None:
    try:
        points = [protocol.vertex(table.game.rules, name) for name in names]
    except ValueError:
        raise ValueError("bad vertex list") from None
    # Sabaki sends Black's stones of any position in this way.
    _place(table, points, is_stated=False)


@_command
def _play(table: Table, colour: str, vertex: str) -> None:
    side = protocol.colour(colour)
    # Some controllers pass on the other engine's resignation.
    if vertex.lower() != "resign":
        table.play(side, protocol.vertex(table.game.rules, vertex))


@_command
def _genmove(table: Table, colour: str) -> str:
    return move_text(table, table.generate(protocol.colour(colour), Ask()))


@_command
def _kgs_genmove_cleanup(table: Table, colour: str) -> str:
    return move_text(table, table.generate(protocol.colour(colour), Ask(cleanup=True)))


@_command
def _reg_genmove(table: Table, colour: str) -> str:
    return move_text(table, table.suggest(protocol.colour(colour), Ask())[0])


@_command
def _undo(table: Table) -> None:
    if not (moves := table.game.moves):
        raise ValueError("cannot undo")
    table.go_to(table.game.first(len(moves) - 1), moves[-1][0])


@_command
def _time_settings(table: Table, main: str, period: str, stones: str) -> None:
    settings = TimeSettings(_seconds(main), _seconds(period), stones=_count(stones))
    is_unlimited = settings.period > 0 and settings.stones == 0
    _set_time(table, None if is_unlimited else settings)


@_command
def _kgs_time_settings(table: Table, system: str, *numbers: str) -> None:
    match system.lower(), numbers:
        case "none", ():
            _set_time(table, None)
        case "absolute", (main,):
            _set_time(table, TimeSettings(_seconds(main)))
        case "byoyomi", (main, period, count):
            _set_time(table, TimeSettings(_seconds(main), _seconds(period), periods=_count(count)))
        case "canadian", (main, period, count):
            _time_settings(table, main, period, count)
        case _:
            raise ValueError(
                "syntax error: expected none, absolute, byoyomi or canadian, and times"
            )


@_command
def _kata_time_settings(table: Table, system: str, *numbers: str) -> None:
    match system.lower(), numbers:
        case "fischer", (main, increment):
            _set_time(table, TimeSettings(_seconds(main), increment=_seconds(increment)))
        case "fischer-capped", (main, increment, limit, longest):
            # KataGo takes a negative number for no cap.
            caps = (x if (x := protocol.real(word)) >= 0 else math.inf for word in (limit, longest))
            _set_time(table, TimeSettings(_seconds(main), 0, 0, 0, _seconds(increment), *caps))
        case _:
            _kgs_time_settings(table, system, *numbers)


@_command
def _kata_list_time_settings(table: Table) -> str:
    return "none absolute byoyomi canadian fischer fischer-capped"


@_command
def _stop(table: Table) -> None:
    """Any command ends an analysis. This one does nothing else."""


@_command
def _time_left(table: Table, colour: str, time: str, stones: str) -> None:
    side, seconds, count = protocol.colour(colour), max(protocol.real(time), 0), _count(stones)
    if not table.clocks and not table.has_no_limit:
        # With no settings, this is all that there is to go by.
        _set_time(table, TimeSettings(0, seconds, count) if count else TimeSettings(seconds))
    if clock := table.clocks.get(side):
        clock.set(seconds, count)


@_command
def _final_score(table: Table) -> str:
    return result_by_count(table.count().score)


@_command
def _final_status_list(table: Table, status: str) -> str:
    if (status := status.lower()) not in ("alive", "dead", "seki"):
        raise ValueError("syntax error: the status is alive, dead or seki")
    from jaxgo.territory.regions import components, neighbours

    board = table.board()
    counted = endgame.count(board.state, table.count().dead)
    stones, labels = board.view.stones, components(board.view.stones[None])[0]
    wanted = (stones != 0) & (counted.dead == (status == "dead"))
    if status != "dead":
        # In a seki, neither side dares to fill a neutral point.
        alive, shared = board.edited(stones * wanted), counted.neutral.copy()
        for colour in (BLACK, WHITE):
            shared &= instinct.effects(alive.turned(colour).state).at_risk.reshape(shared.shape) > 0
        in_seki = np.isin(labels, neighbours(labels[None])[:, 0, shared])
        wanted &= in_seki == (status == "seki")
    chains = [np.flatnonzero(wanted & (labels == label)) for label in np.unique(labels[wanted])]
    return "\n".join(_names(table, chain.tolist()) for chain in chains)


@_command
def _showboard(table: Table) -> str:
    state = table.board().state
    black, white = np.asarray(state.prisoners)
    return f"\n{render.text(state)}\nBlack (X) has taken {black}, and White (O) {white}"


@_command
def _loadsgf(table: Table, name: str, *more: str) -> None:
    words, before = [name, *more], None
    if more and more[-1].isdecimal():
        before = protocol.whole(words.pop())
    try:
        records = starts.read(path := _path(words))
        named = table.rules if table.is_named else None
        komi = table.game.komi if table.has_komi else 0.0
        game, to_play = starts.from_record(records[0], before, named, komi)
        if max(game.rules.size) > _LARGEST:
            raise ValueError(f"GTP's boards go up to {_LARGEST}x{_LARGEST}")
        Replayer().board(game.first(0))
        _start(table, game, to_play, _stated_by(game))
    except (ValueError, OSError) as error:
        raise ValueError(f"cannot load file: {error}") from None
    table.take_marks(records[0] if before is None or before > len(records[0].moves) else None)
    table.is_strict = table.is_named or records[0].names_rules
    table.leniency = {} if table.is_strict else {"ko": "simple"}
    is_whole = sgf.to_text(records) == game.to_sgf(records[0].result, to_play=to_play)
    table.loaded = None if is_whole else path


@_command
def _printsgf(table: Table, *words: str) -> str:
    text = table.record()
    if words in ((), ("-",)):
        return text
    try:
        check_output(path := _path(list(words)), [table.loaded], kind="sgf")
        write_atomically(path, text)
    except (ValueError, OSError) as error:
        raise ValueError(f"cannot save file: {error}") from None
    return ""


def _start(
    table: Table, game: Transcript, to_play: int | None = None, stated: Stated | None = None
) -> None:
    """Change the board, and have its player compile while the controller does other things."""
    before, was_stated = (table.game, table.to_play), table.stated
    try:
        table.stated = stated
        table.go_to(game, to_play)
        table.seat()
    except (ValueError, OSError):
        table.stated = was_stated
        table.go_to(*before)
        raise


def _stated_by(game: Transcript) -> Stated | None:
    """A record's handicap stands with its set-up stones, or else with the moves that gave it."""
    if game.setup or game.handicap == 1:
        return Stated(game.handicap)
    blacks = [number for number, (colour, _) in enumerate(game.moves, 1) if colour == BLACK]
    needed = game.handicap or 2
    return Stated(game.handicap, blacks[needed - 1]) if len(blacks) >= needed else None


def _place(table: Table, points: list[int], is_stated: bool = True) -> str:
    if table.game.setup or table.game.moves:
        raise ValueError("board not empty")
    game = starts.with_handicap(table.game, points)
    table.stated = Stated(game.handicap) if is_stated else None
    table.go_to(game)
    return _names(table, points)


def _known(options: dict[str, Any] | None) -> dict[str, Any]:
    if options is None:
        raise ValueError(f"unknown rules: choose from {', '.join(NAMED)}")
    return options


def _set_time(table: Table, settings: TimeSettings | None) -> None:
    # Controllers send all zeros for a game with no clock.
    is_limit = settings and (settings.main > 0 or settings.has_overtime)
    table.set_time(settings if is_limit else None)


def _names(table: Table, points: list[int]) -> str:
    return " ".join(move_name(table.game.rules, point) for point in points)


def _path(words: list[str]) -> str:
    path = " ".join(words)
    return path[1:-1] if len(path) > 2 and path[0] == path[-1] == '"' else path


def _seconds(word: str) -> float:
    return protocol.real(word, 0, 2**31)


def _count(word: str) -> int:
    if (count := protocol.whole(word)) < 0:
        raise ValueError(f"syntax error: {count} is negative")
    return count
