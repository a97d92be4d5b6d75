"""The commands. Each takes the session and its arguments as words, and returns its answer.

A `ValueError` is a failure, and its message is the answer.
"""

import dataclasses
import inspect
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from jaxgo import render
from jaxgo.engine import handicaps, instinct
from jaxgo.engine.clock import TimeSettings
from jaxgo.engine.ending import RESIGN
from jaxgo.engine.transcript import MOST_KOMI, Transcript, colour_of, result_by_count
from jaxgo.go.coordinates import move_name
from jaxgo.go.rule_names import katago_json, katago_options, rule_options
from jaxgo.go.rules import BLACK, NAMED, WHITE, Rules
from jaxgo.gtp import protocol
from jaxgo.gtp.records import loadsgf, printsgf
from jaxgo.gtp.session import Session, Stated

_Handler = TypeVar("_Handler", bound=Callable[..., str | None])

COMMANDS: dict[str, Callable[..., str | None]] = {"loadsgf": loadsgf, "printsgf": printsgf}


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


def move_text(session: Session, move: int) -> str:
    return "resign" if move == RESIGN else move_name(session.game.rules, move)


@_command
def _boardsize(session: Session, cols: str, rows: str | None = None) -> None:
    if rows is None and ":" in cols:
        cols, _, rows = cols.partition(":")
    _rectangular_boardsize(session, cols, cols if rows is None else rows)


@_command
def _rectangular_boardsize(session: Session, cols: str, rows: str) -> None:
    size = protocol.whole(rows), protocol.whole(cols)
    if not all(1 <= side <= protocol.LARGEST for side in size):
        raise ValueError("unacceptable size")
    # Its player compiles while the controller does other things.
    session.engine(dataclasses.replace(session.rules, size=size, max_moves=None))  # type: ignore[arg-type]
    _new_game(session, size)


@_command
def _clear_board(session: Session) -> None:
    _new_game(session, session.game.rules.size)


@_command
def _komi(session: Session, komi: str) -> None:
    session.komi = protocol.real(komi, -MOST_KOMI, MOST_KOMI)
    session.go_to(session.game.replace(komi=session.komi))


@_command
def _get_komi(session: Session) -> str:
    return f"{session.game.komi:g}"


@_command
def _kgs_rules(session: Session, name: str) -> None:
    _name_rules(session, rule_options(name))


@_command
def _kata_set_rules(session: Session, name: str, *more: str) -> None:
    _name_rules(session, katago_options(" ".join([name, *more])))


@_command
def _kata_raw_nn(session: Session, symmetry: str) -> str:
    from jaxgo.gtp import raw

    if not (load := getattr(session.engine().player, "network", None)):
        raise ValueError("this player has no network")
    return raw.report(load(), session.game.open_board(), symmetry)


@_command
def _kata_get_rules(session: Session) -> str:
    return katago_json(session.game.rules)


@_command
def _set_random_seed(session: Session, seed: str) -> None:
    session.random = np.random.default_rng(abs(protocol.whole(seed)))


@_command
def _fixed_handicap(session: Session, count: str) -> str:
    return _place(session, handicaps.fixed_points(session.game.rules, protocol.whole(count)))


@_command
def _place_free_handicap(session: Session, count: str) -> str:
    return _place(session, handicaps.free_points(session.game.rules, protocol.whole(count)))


@_command
def _set_free_handicap(session: Session, *names: str) -> None:
    try:
        points = [protocol.vertex(session.game.rules, name) for name in names]
    except ValueError:
        raise ValueError("bad vertex list") from None
    # Sabaki sends Black's stones of any position in this way.
    _place(session, points, is_stated=False)


@_command
def _play(session: Session, colour: str, vertex: str) -> None:
    side = colour_of(colour)
    # Some controllers pass on the other engine's resignation.
    if vertex.lower() != "resign":
        session.play(side, protocol.vertex(session.game.rules, vertex))


@_command
def _genmove(session: Session, colour: str) -> str:
    return move_text(session, session.generate(colour_of(colour))[0])


@_command
def _kgs_genmove_cleanup(session: Session, colour: str) -> str:
    return move_text(session, session.generate(colour_of(colour), cleanup=True)[0])


@_command
def _reg_genmove(session: Session, colour: str) -> str:
    return move_text(session, session.suggest(colour_of(colour))[0])


@_command
def _undo(session: Session) -> None:
    if not (moves := session.game.moves):
        raise ValueError("cannot undo")
    session.go_to(session.game.before(len(moves) - 1))


@_command
def _time_settings(session: Session, main: str, period: str, stones: str) -> None:
    settings = TimeSettings(_seconds(main), _seconds(period), stones=_count(stones))
    is_unlimited = settings.period > 0 and settings.stones == 0
    _set_time(session, None if is_unlimited else settings)


@_command
def _kgs_time_settings(session: Session, system: str, *numbers: str) -> None:
    match system.lower(), numbers:
        case "none", ():
            _set_time(session, None)
        case "absolute", (main,):
            _set_time(session, TimeSettings(_seconds(main)))
        case "byoyomi", (main, period, count):
            _set_time(
                session, TimeSettings(_seconds(main), _seconds(period), periods=_count(count))
            )
        case "canadian", (main, period, count):
            _time_settings(session, main, period, count)
        case _:
            raise ValueError(
                "syntax error: expected none, absolute, byoyomi or canadian, and times"
            )


@_command
def _kata_time_settings(session: Session, system: str, *numbers: str) -> None:
    match system.lower(), numbers:
        case "fischer", (main, increment):
            _set_time(session, TimeSettings(_seconds(main), increment=_seconds(increment)))
        case "fischer-capped", (main, increment, limit, longest):
            # KataGo takes a negative number for no cap.
            caps = (x if (x := protocol.real(word)) >= 0 else math.inf for word in (limit, longest))
            _set_time(session, TimeSettings(_seconds(main), 0, 0, 0, _seconds(increment), *caps))
        case _:
            _kgs_time_settings(session, system, *numbers)


@_command
def _kata_list_time_settings(session: Session) -> str:
    return "none absolute byoyomi canadian fischer fischer-capped"


@_command
def _stop(session: Session) -> None:
    """Any command ends an analysis. This one does nothing else."""


@_command
def _time_left(session: Session, colour: str, time: str, stones: str) -> None:
    side, seconds, count = colour_of(colour), max(protocol.real(time), 0), _count(stones)
    if not session.clocks and not session.has_no_limit:
        # With no settings, this is all that there is to go by.
        _set_time(session, TimeSettings(0, seconds, count) if count else TimeSettings(seconds))
    if clock := session.clocks.get(side):
        clock.set(seconds, count)


@_command
def _final_score(session: Session) -> str:
    return result_by_count(session.count().lead)


@_command
def _final_status_list(session: Session, status: str) -> str:
    if (status := status.lower()) not in ("alive", "dead", "seki"):
        raise ValueError("syntax error: the status is alive, dead or seki")
    from jaxgo.territory import count
    from jaxgo.territory.regions import components, neighbours

    board = session.game.board()
    counted = count(board.state, dead=session.count().dead)  # with the dame as they stand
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
    return "\n".join(_names(session, chain.tolist()) for chain in chains)


@_command
def _showboard(session: Session) -> str:
    state = session.game.board().state
    black, white = np.asarray(state.prisoners)
    return f"\n{render.text(state)}\nBlack (X) has taken {black}, and White (O) {white}"


def _new_game(session: Session, size: tuple[int, int]) -> None:
    session.rules = dataclasses.replace(session.rules, size=size, max_moves=None)  # type: ignore[arg-type]
    session.start(Transcript(session.rules, session.game.komi))
    if clock := session.clocks.get(BLACK):
        session.set_time(clock.settings)


def _place(session: Session, points: list[int], is_stated: bool = True) -> str:
    game, count = session.game, len(points)
    if game.setup or game.moves:
        raise ValueError("board not empty")
    if not 2 <= len(set(points) - {game.rules.pass_move}) == count < game.rules.pass_move:
        raise ValueError("bad vertex list")
    session.stated = Stated(count) if is_stated else None
    session.go_to(Transcript(game.rules, game.komi, tuple((BLACK, point) for point in points)))
    return _names(session, points)


def _name_rules(session: Session, options: dict[str, Any] | None) -> None:
    if options is None:
        raise ValueError(f"unknown rules: choose from {', '.join(NAMED)}")
    session.rules = Rules(session.game.rules.size, **options)
    session.is_named = session.is_strict = True
    session.go_to(session.game.replace(rules=session.rules))


def _set_time(session: Session, settings: TimeSettings | None) -> None:
    # Controllers send all zeros for a game with no clock.
    is_limit = settings and (settings.main > 0 or settings.has_overtime)
    session.set_time(settings if is_limit else None)


def _names(session: Session, points: list[int]) -> str:
    return " ".join(move_name(session.game.rules, point) for point in points)


def _seconds(word: str) -> float:
    return protocol.real(word, 0, 2**31)


def _count(word: str) -> int:
    if (count := protocol.whole(word)) < 0:
        raise ValueError(f"syntax error: {count} is negative")
    return count
