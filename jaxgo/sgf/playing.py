"""Playing main lines as they stand, in batches.

A record may do what the rules do not. Every replay is made of three steps: `force`, `hand_over`
and `edit`. The GTP engine and the web page take them one at a time, in `engine.board`.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int8, Int16

from jaxgo.go.framing import framed_moves, framed_points
from jaxgo.go.moves import force, give_turn, why_illegal
from jaxgo.go.rules import Rules, for_play
from jaxgo.go.setup import from_board
from jaxgo.go.state import (
    End,
    State,
    board,
    is_over,
    mixed_size,
    move_limit,
    to_play,
    with_counts_of,
)
from jaxgo.sgf.packing import Setup, Setups, packing


@packing("stones")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class MainLine:
    """The fields of a `Record` that bear on play."""

    komi: float | None
    handicap: int
    stones: Int8[np.ndarray, "rows cols"]
    moves: Int16[np.ndarray, " length"]
    colours: Int8[np.ndarray, " length"]
    to_play: int
    setups: Sequence[Setup]


def hand_over(state: State, colour: Int8[Array, ""]) -> State:
    """Let a colour move, even out of turn or after two passes. No pass is invented."""
    # A player's own pass is not one that it could answer to end the game.
    is_own_pass = (colour != to_play(state)) & (state.last_move == state.rules.pass_move)
    state = give_turn(state, colour)
    return state.replace(last_move=jnp.where(is_own_pass, -1, state.last_move))


def edit(state: State, stones: Int8[Array, "rows cols"]) -> State:
    """Put other stones on the board. The history for superko starts afresh; the counts go on."""
    kept: Any = {"handicap": state.handicap, "size": mixed_size(state)}
    edited = from_board(state.rules, stones, to_play(state), state.komi, **kept)
    return with_counts_of(edited, state)


class Faults(NamedTuple):
    """Each game's first illegal move, and the `Illegal` that says why. Both are 0 for none."""

    number: Any
    reason: Any


def play_lines(rules: Rules, games: Sequence[MainLine], stops: np.ndarray) -> tuple[State, Faults]:
    """Each game after its number of moves in `stops`, on the host.

    They are played in stretches: each game up to its next set-up, and then all those set-ups.
    """
    sizes = np.array([game.stones.shape for game in games], np.int32)
    if (unfit := (sizes > rules.size if rules.mixed else sizes != rules.size).any(1)).any():
        raise ValueError("the rules are for {}x{}, not {}x{}".format(*rules.size, *sizes[unfit][0]))
    if rules.mixed:
        games = [_framed(game, rules.size) for game in games]
    if stops.max() > rules.max_moves:
        raise ValueError(f"a game has {stops.max()} moves, but max_moves is {rules.max_moves}")
    moves = np.zeros((len(games), rules.max_moves + 1), np.int16)
    turns = np.zeros(moves.shape, np.int8)  # who is given the turn before each move; 0 for nobody
    for row, game in enumerate(games):
        count = min(len(game.moves), moves.shape[1])
        moves[row, :count], turns[row, :count] = game.moves[:count], game.colours[:count]
        if count <= rules.max_moves and not (count and game.to_play != game.colours[-1]):
            turns[row, count] = game.to_play
    playing = for_play(rules)
    komi = np.array([game.komi or 0 for game in games], np.float32)
    handicap = np.array([game.handicap for game in games], np.int32)
    stones = np.stack([game.stones for game in games])
    states = _start(playing, komi, handicap, stones, turns[:, 0], sizes)
    if rules.mixed and (is_long := stops > (limits := move_limit(jax.device_get(states)))).any():
        row = is_long.argmax()
        most = np.broadcast_to(limits, stops.shape)[row]
        raise ValueError(f"a game has {stops[row]} moves, but its board's max_moves is {most}")
    faults = Faults(np.zeros(len(games), np.int32), np.zeros(len(games), np.int8))
    waiting = [iter(game.setups) for game in games]
    while True:
        stuck = np.asarray(states.end) == End.BAD_SETUP
        due = {
            row: setup
            for row, left in enumerate(waiting)
            if not stuck[row] and (setup := next(left, None)) and setup.after <= stops[row]
        }
        until = np.where(stuck, states.move_number, stops)
        until[list(due)] = [setup.after for setup in due.values()]
        states, faults = jax.device_get(_advance(states, faults, moves, turns, until))
        if not due:
            return states.replace(rules=rules), faults
        stones = np.array(board(states))
        for row, setup in due.items():
            stones[row] = np.where(setup.points, setup.stones, stones[row])
        states = _edit_some(np.isin(np.arange(len(games)), list(due)), states, stones)


def _framed(game: MainLine, shape: tuple[int, int]) -> MainLine:
    setups = Setups(
        Setup(after, framed_points(points, shape), framed_points(stones, shape))
        for after, points, stones in game.setups
    )
    rows, cols = game.stones.shape
    stones, moves = framed_points(game.stones, shape), framed_moves(game.moves, (rows, cols), shape)
    return MainLine(game.komi, game.handicap, stones, moves, game.colours, game.to_play, setups)


def why_bad_setup(state: State) -> tuple[str, str]:
    """The cause and the place of an `End.BAD_SETUP`."""
    place = f"after move {state.move_number}" if state.move_number else "before the first move"
    try:
        from_board(state.rules, board(state), size=mixed_size(state))
    except ValueError as error:
        return f"in the stones set up, {error}", place
    return "in the stones set up, a chain has no liberty", place


@jax.jit
def _start(rules: Rules, *games: Array) -> State:
    def one(komi: Array, handicap: Array, stones: Array, colour: Array, size: Array) -> State:
        return from_board(rules, stones, colour, komi, handicap=handicap, size=size)

    return jax.vmap(one)(*games)


@jax.jit
def _edit_some(where: Array, states: State, stones: Array) -> State:
    return _choose(where, jax.vmap(edit)(states, stones), states)


def _choose(where: Array, chosen: State, other: State) -> State:
    def leaf(a: Array, b: Array) -> Array:
        return jnp.where(where.reshape(-1, *[1] * (a.ndim - 1)), a, b)

    return jax.tree.map(leaf, chosen, other)


@jax.jit
def _advance(
    states: State, faults: Faults, moves: Array, turns: Array, until: Array
) -> tuple[State, Faults]:
    """Play each game on until its move number is `until`.

    Holding a game still would copy its history at every move. So each is saved when it arrives,
    in order of arrival, and then passes while the others go on.
    """
    games = jnp.arange(len(until), dtype=jnp.int32)
    remaining = until - states.move_number
    order = jnp.argsort(remaining)

    def step(_: Array, carry: tuple[State, Faults]) -> tuple[State, Faults]:
        states, faults = carry
        live = states.move_number < until
        number = jnp.minimum(states.move_number, until - 1)
        move = jnp.where(live, moves[games, number].astype(jnp.int32), states.rules.pass_move)
        reason = jax.vmap(why_illegal)(states, move)
        first = live & (reason != 0) & (faults.number == 0)
        faults = Faults(
            jnp.where(first, number + 1, faults.number), jnp.where(first, reason, faults.reason)
        )
        states = jax.vmap(force)(states, move)
        return _hand_over_all(states, jnp.where(live, turns[games, number + 1], 0)), faults

    def arrive(rank: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        played, states, faults, saved = carry
        game = order[rank]
        states, faults = lax.fori_loop(played, remaining[game], step, (states, faults))
        saved = jax.tree.map(lambda kept, now: kept.at[game].set(now[game]), saved, states)
        return remaining[game], states, faults, saved

    _, _, faults, saved = lax.fori_loop(
        0, len(until), arrive, (jnp.int32(0), states, faults, states)
    )
    return saved, faults


def _hand_over_all(states: State, turn: Array) -> State:
    """Give the turn where a record has a move out of turn, or goes on after two passes."""
    needed = (turn != 0) & ((turn != to_play(states)) | is_over(states))

    def give(states: State) -> State:
        return _choose(needed, jax.vmap(hand_over)(states, turn), states)

    return lax.cond(needed.any(), give, lambda states: states, states)
