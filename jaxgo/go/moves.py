"""Playing a move: turns, passes, the end of the game, and the next legal mask."""

import enum
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Integer

from jaxgo import kernels
from jaxgo.go import history, superko
from jaxgo.go.batching import batch_first, batch_last, in_chunks, per_game, stage
from jaxgo.go.bitboard import NOWHERE, Grid, Point, Points, Wide, is_empty, keep_if
from jaxgo.go.chains import Mask, Position, board_of, empty_points, hand_over, mask, place
from jaxgo.go.rules import BLACK, WHITE, Rules, for_play
from jaxgo.go.state import (
    End,
    State,
    grid_of,
    is_over,
    move_limit,
    part_with_entries,
    pass_would_end,
    paused,
    require_one_game,
    with_entries,
)


class Illegal(enum.IntEnum):
    """Why a move may not be played."""

    NOT = 0
    OFF_BOARD = 1
    OCCUPIED = 2
    SUICIDE = 3
    KO = 4
    SUPERKO = 5
    GAME_OVER = 6


def play(state: State, move: Integer[ArrayLike, ""]) -> State:
    """The state after a move: `row * cols + col` from the top left, or `rows * cols` to pass.

    An illegal move leaves the board alone and forfeits the game. A finished game never changes.
    """
    require_one_game(state)
    return _play(state, _as_move(move))


def play_if(state: State, move: ArrayLike, wanted: Array) -> State:
    """`play` where it is wanted, at no cost for keeping the other games as they are."""
    after = play(paused(state, ~wanted), move)
    return after.replace(
        end=jnp.where(wanted, after.end, state.end),
        _legal=jnp.where(wanted, after._legal, state._legal),
    )


def force(state: State, move: ArrayLike) -> State:
    """Play a move as a record has it, even after the end or against the ko and suicide rules.

    A move on a stone or off the board counts as a pass.
    """
    require_one_game(state)
    return _force(state, _as_move(move))


def give_turn(state: State, colour: ArrayLike) -> State:
    """Let a colour move next, with no pass between. A finished game reopens if it can."""
    require_one_game(state)
    return _give_turn(state, jnp.asarray(colour).astype(jnp.int8))


@per_game
def resumed(state: State) -> State:
    """For a network to look at: a game that passes have ended, as if they had not been played."""
    passed = state.end == np.int8(End.PASSES)
    legal = batch_first(_allowed(state.rules, batch_last(state._position), passed))
    return state.replace(
        end=jnp.where(passed, np.int8(End.NOT_YET), state.end),
        last_move=jnp.where(passed, -1, state.last_move),
        _legal=state._legal | legal,
    )


def why_illegal(state: State, move: ArrayLike) -> Array:
    """An `Illegal`: the first reason that applies."""
    require_one_game(state)
    return _why_illegal(state, _as_move(move))


def tolerable_moves(state: State) -> Array:
    """bool[moves]: what some rule set allows. That is all but a ko and a lone stone's suicide."""
    require_one_game(state)
    return grid_of(state).with_pass(_tolerable(state))


def suicidal_points(state: State) -> Array:
    """bool[points]: the empty points that the rule on suicide forbids."""
    require_one_game(state)
    return grid_of(state).unpack(_suicidal(state)).ravel()


def _as_move(move: ArrayLike) -> Array:
    if isinstance(move, str):
        raise TypeError(f"a move is a number, not {move!r}; jaxgo.Game takes moves by name")
    if isinstance(move, int | np.integer) and not isinstance(move, bool):
        return jnp.asarray(min(max(int(move), -1), NOWHERE), jnp.int32)
    move = jnp.asarray(move)
    if move.ndim or not jnp.issubdtype(move.dtype, jnp.integer):
        raise TypeError(f"a move is one integer, not {move.dtype}{list(move.shape)}")
    if move.dtype.itemsize > 4:
        move = jnp.where((move >= 0) & (move < NOWHERE), move, NOWHERE)
    return move.astype(jnp.int32)


@per_game
def _play(state: State, move: Array) -> State:
    return _step(_by_the_rules, state, move)


@per_game
def _force(state: State, move: Array) -> State:
    return _step(_as_recorded, state, move)


def _step(function: Callable[..., Any], state: State, move: Array) -> State:
    """Run one of the two below. They only read the history, and say what to enter, and where."""
    bare, entries = part_with_entries(state.replace(rules=for_play(state.rules)))
    games = jnp.arange(len(move), dtype=jnp.int32)
    if kernels.fit(grid_of(state).words, state, move):
        after, entry, moved = kernels.as_kernel(function, bare, move, axis=0, table=entries)
    else:
        after, entry, moved = in_chunks(function, (bare, move, games), entries)
    after = after.replace(rules=state.rules)
    if entries is None:
        return after
    number = after.move_number
    is_new = moved & (number <= state.rules.max_moves)
    # No stone is legal, but XLA cannot know: so it reads the entries first, and need not copy them.
    is_new &= after._legal[:, 0] & after._position.mine[:, 0] == 0
    return with_entries(after, history.write(entries, games, number, entry, is_new))


def _by_the_rules(state: State, move: Array, *past: Any) -> tuple[State, Array | None, Array]:
    grid = grid_of(state)
    point = grid.point_of(move)
    allowed = (move == state.rules.pass_move) | _holds(grid, batch_last(state._legal), point)
    moved = allowed & ~is_over(state)
    stopped = jnp.where(is_over(state), state.end, np.int8(End.FORFEIT))
    point = jnp.where(moved, point, NOWHERE)
    return *_settle(*_advance(state, point, moved, stopped, state.rules.suicide), *past), moved


def _as_recorded(state: State, move: Array, *past: Any) -> tuple[State, Array | None, Array]:
    grid = grid_of(state)
    point = grid.point_of(move)
    empty = _holds(grid, empty_points(grid, batch_last(state._position)), point)
    point = jnp.where(empty, point, NOWHERE)
    moved = jnp.ones_like(empty)
    return *_settle(*_advance(state, point, moved, state.end, suicide=True), *past), moved


@stage
def _holds(grid: Grid, points: Points, point: Point) -> Array:
    return ~is_empty(points & grid.only(point))


def _advance(
    state: State, point: Point, moved: Array, stopped: Array, suicide: bool
) -> tuple[State, Position]:
    """Play in the games that `moved`. The others stay as they are, with the end `stopped`."""
    rules, grid = state.rules, grid_of(state)
    before, moves = batch_last(state._position), mask(moved)
    position, taken = place(grid, before, point, suicide, moves)

    move = grid.move_of(point)
    number = state.move_number + moved.astype(jnp.int32)
    end = jnp.where(number >= move_limit(state), np.int8(End.MOVE_LIMIT), np.int8(End.NOT_YET))
    passes = move == rules.pass_move
    end = jnp.where(passes & pass_would_end(state), np.int8(End.PASSES), end)
    if (button := state._button) is not None:
        takes = moved & passes & (button == 0)
        button = jnp.where(takes, number * state._to_play.astype(jnp.int32), button)
    # The stones of a suicide are the opponent's prisoners.
    gain = (taken * state._to_play.astype(jnp.int32))[:, None] * np.array(
        [[BLACK, WHITE]], np.int32
    )
    recent = batch_last(state._recent)
    if (past := state._history) is not None:
        oldest = keep_if(moved, recent[-1, 0] | recent[-1, 1])
        past = past._replace(used=past.used | batch_first(oldest))
    recent = _one_later(recent, before.mine, before.theirs, mask(state._to_play == BLACK), moves)
    state = state.replace(
        move_number=number,
        last_move=jnp.where(moved, move, state.last_move),
        prisoners=state.prisoners + jnp.maximum(gain, 0),
        end=jnp.where(moved, end, stopped),
        _to_play=jnp.where(moved, -state._to_play, state._to_play),
        _recent=batch_first(recent),
        _history=past,
        _button=button,
    )
    return state, position


@stage
def _one_later(recent: Array, mine: Points, theirs: Points, is_black: Mask, moves: Mask) -> Array:
    """The recent boards, with this one in front where there is a move."""
    swap = (mine ^ theirs) & is_black
    later = jnp.concatenate([jnp.stack([theirs ^ swap, mine ^ swap])[None], recent[:-1]])
    return recent ^ ((recent ^ later) & moves[None, None])


@per_game
def begin(state: State) -> State:
    """Enter a first position in its history, and work out its legal moves."""
    position = batch_last(state._position)
    if (past := state._history) is not None:
        sides, size = (position.mine, position.theirs), batch_last(state._size)
        entry = history.entry_of(state.rules, past.symmetry, *sides, state._to_play, size)
        state = with_entries(state, past.entries.at[:, :, 0, 0, 0].set(entry.T))
    return state.replace(_legal=batch_first(_allowed(state.rules, position, ~is_over(state))))


@per_game
def _give_turn(state: State, colour: Array) -> State:
    position = hand_over(batch_last(state._position), mask(colour != state._to_play))
    at_limit = state.move_number >= move_limit(state)
    end = jnp.where(at_limit, np.int8(End.MOVE_LIMIT), np.int8(End.NOT_YET))
    end = jnp.where(state.end == np.int8(End.BAD_SETUP), state.end, end)
    games, entries = jnp.arange(len(end), dtype=jnp.int32), part_with_entries(state)[1]
    state = state.replace(end=end, _to_play=colour)
    return _settle(state, position, games, entries, in_turn=False)[0]


def _settle(
    state: State,
    position: Position,
    games: Array | None = None,
    entries: Array | None = None,
    in_turn: bool = True,
) -> tuple[State, Array | None]:
    """Store a position with its legal moves. Also returns its entry, if there is a history."""
    rules, entry = state.rules, None
    legal = _allowed(rules, position, ~is_over(state))
    if games is not None and entries is not None and (past := state._history) is not None:
        sides, size = (position.mine, position.theirs), batch_last(state._size)
        turn = superko.Turn(position, state._to_play, state.move_number, past.symmetry, games, size)
        entry = history.entry_of(rules, past.symmetry, *sides, turn.colour, size)
        boards = _earlier_boards(*batch_last((state._recent, past.used)))[int(in_turn) :]
        legal = superko.without_repeats(rules, entries, turn, entry, boards, legal, in_turn)
    state = state.replace(_position=batch_first(position), _legal=batch_first(legal))
    return state, batch_first(entry)


@stage
def _earlier_boards(recent: Array, used: Array) -> Points:
    return jnp.concatenate([recent[:, 0] | recent[:, 1], used[None]])


def _placeable(rules: Rules, position: Position, banned: Points) -> Points:
    """The points that are not banned, and where the rule on suicide lets a stone be played."""
    return _supported(rules, position, _support(rules, position), banned)


@stage
def _support(rules: Rules, position: Position) -> Wide:
    """What a new stone must have beside it. With suicide allowed, any friend will do."""
    grid, (mine, theirs, atari, *_) = Grid(*rules.size), position
    useless = theirs & ~atari if rules.suicide else (theirs & ~atari) | (mine & atari)
    return grid.with_margins(~useless & board_of(grid, position))


@stage
def _supported(rules: Rules, position: Position, support: Wide, banned: Points) -> Points:
    grid = Grid(*rules.size)
    return empty_points(grid, position) & grid.around(support) & ~banned


def _allowed(rules: Rules, position: Position, live: Array) -> Points:
    return _placeable(rules, position, _banned(position.ko, live))


@stage
def _banned(ko: Points, live: Array) -> Points:
    return ko | (live.astype(jnp.uint32) - 1)[None]


@per_game
def _tolerable(state: State) -> Array:
    position, rules = batch_last(state._position), Rules(state.rules.size, suicide=True)
    return batch_first(_placeable(rules, position, position.ko))


@per_game
def _suicidal(state: State) -> Array:
    position = batch_last(state._position)
    placeable = _placeable(state.rules, position, position.ko & 0)
    return batch_first(empty_points(grid_of(state), position) & ~placeable)


@per_game
def _why_illegal(state: State, move: Array) -> Array:
    grid, position = grid_of(state), batch_last(state._position)
    point = grid.point_of(move)
    reasons = {
        Illegal.GAME_OVER: is_over(state),
        Illegal.NOT: (move == state.rules.pass_move)
        | _holds(grid, batch_last(state._legal), point),
        Illegal.OFF_BOARD: ~_holds(grid, board_of(grid, position), point),
        Illegal.OCCUPIED: ~_holds(grid, empty_points(grid, position), point),
        Illegal.SUICIDE: ~_holds(grid, _placeable(state.rules, position, position.ko & 0), point),
        Illegal.KO: _holds(grid, position.ko, point),
    }
    codes = [np.int8(reason) for reason in reasons]
    return jnp.select(list(reasons.values()), codes, np.int8(Illegal.SUPERKO))
