"""The state of a game, and what can be read from it."""

import dataclasses
import enum
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float32, Int8, Int32

from jaxgo.go.bitboard import Grid
from jaxgo.go.chains import Position
from jaxgo.go.history import History
from jaxgo.go.planes import within
from jaxgo.go.rules import BLACK, Rules, usual_limit
from jaxgo.go.serialising import Serialisable

RECENT = 7  # earlier boards kept for the network's input


class End(enum.IntEnum):
    """Why a game ended: the values of `State.end`."""

    NOT_YET = 0
    PASSES = 1  # two in a row
    MOVE_LIMIT = 2
    FORFEIT = 3  # the player to move tried an illegal move
    BAD_SETUP = 4  # `from_board` met an impossible position under `jit`, where it cannot raise


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class State(Serialisable):
    """One game, as a pytree. Make one with `new_game` or `from_board`.

    Attributes:
        rules: The rules. They are static, so the games of a batch share them.
        komi: float32. It may differ within a batch.
        handicap: int32, the number of handicap stones.
        move_number: int32, the moves played so far, passes included.
        last_move: int32; -1 before the first move.
        prisoners: int32[2], the stones that Black and that White have taken.
        end: int8, an `End`.
    """

    rules: Rules = dataclasses.field(metadata={"static": True})
    komi: Float32[Array, "*batch"]
    handicap: Int32[Array, "*batch"]
    move_number: Int32[Array, "*batch"]
    last_move: Int32[Array, "*batch"]
    prisoners: Int32[Array, "*batch 2"]
    end: Int8[Array, "*batch"]
    _to_play: Array
    _position: Position
    _legal: Array  # a set of points, worked out by the move before
    _recent: Array  # [RECENT, 2, words]: Black's and White's stones, newest first
    _history: History | None  # only under superko
    _button: Array | None = None  # only with one: its taker's colour x the move's number, or 0
    _size: Array | None = None  # only under mixed rules: [2], the game's own rows and columns

    def replace(self, **changes: Any) -> "State":
        """A copy with some fields changed, such as `komi`."""
        return dataclasses.replace(self, **changes)

    def __repr__(self) -> str:
        return f"State({self.rules}, komi={self.komi}, move_number={self.move_number})"


def grid_of(state: State) -> Grid:
    return Grid(*state.rules.size)


def require_one_game(state: State) -> None:
    if not isinstance(state, State):
        raise TypeError(f"expected a jaxgo.State, not {type(state).__name__}")
    if state.end.ndim:
        raise ValueError(f"expected one game, not a batch of shape {state.end.shape}: use jax.vmap")


def mixed_size(state: State) -> Array | None:
    """`board_size` under mixed rules, and else None."""
    return state._size


def point_count(state: State) -> Any:
    """The points on each game's board: a plain number, unless the rules are mixed."""
    size = state._size
    return state.rules.pass_move if size is None else size[..., 0] * size[..., 1]


def move_limit(state: State) -> Any:
    """The number of moves at which each game ends."""
    limit = state.rules.max_moves
    is_usual = limit == usual_limit(state.rules.pass_move)
    return usual_limit(point_count(state)) if is_usual else limit


def stones_of(state: State) -> tuple[Array, Array]:
    """Black's stones and White's, as sets."""
    black = (state._to_play == BLACK)[..., None]
    mine, theirs = state._position.mine, state._position.theirs
    return jnp.where(black, mine, theirs), jnp.where(black, theirs, mine)


def position_of(state: State) -> Position:
    """The stones and chains as sets, seen by the player to move."""
    return state._position


def legal_points(state: State) -> Array:
    """The set of points where the mover may play."""
    return state._legal


def position_in_play(state: State) -> Position:
    """`position_of`, with every empty point that the game's rules ban marked as a ko.

    Code that knows only simple ko then obeys superko for one move.
    """
    mine, theirs, *_ = position = state._position
    return position._replace(ko=all_points(state) & ~(mine | theirs | state._legal))


def all_points(state: State) -> Array:
    """The set of the points on the game's own board."""
    if (board := state._position.board) is not None:
        return board
    return jnp.broadcast_to(grid_of(state).board[:, 0], state._legal.shape)


def recent_stones(state: State) -> Array:
    """uint32[RECENT, 2, words]: Black's and White's stones on the boards before, newest first."""
    return state._recent


def without_history(state: State) -> State:
    """The state for a network to look at, whose inputs may name the ko rule. Never a user's."""
    return state.replace(_history=None)


def with_simple_ko(state: State) -> State:
    """The game, or a batch, without its record for superko, which is most of its bytes.

    Its legal moves stay as they are. Later ones obey simple ko, and its rules say so.
    """
    return without_history(state).replace(rules=dataclasses.replace(state.rules, ko="simple"))


def bare(state: State) -> State:
    """With no rules for ko or the count, so that what reads neither is compiled once for all."""
    own = state.rules
    rules = Rules(own.size, "simple", own.suicide, button=own.button, mixed=own.mixed)
    return without_history(state).replace(rules=rules)


def part_with_entries(state: State) -> tuple[State, Array | None]:
    """The state without its history's entries, and those; None under simple ko."""
    if state._history is None:
        return state, None
    if state._history.entries is None:
        raise ValueError("a search tree's node has no history of its own: use search.states_at")
    return with_entries(state, None), state._history.entries


def with_entries(state: State, entries: Any) -> State:
    """The inverse of `part_with_entries`."""
    history = state._history
    return state if history is None else state.replace(_history=history._replace(entries=entries))


def with_counts_of(state: State, earlier: State) -> State:
    """A position that was set up in the course of a game, with that game's counts."""
    counts = ("move_number", "prisoners", "_button")
    return state.replace(**{name: getattr(earlier, name) for name in counts})


def paused(state: State, wanted: Array) -> State:
    """The game as if it were over, with no legal point, where that is wanted."""
    end = jnp.where(wanted, np.int8(End.MOVE_LIMIT), state.end)
    return state.replace(end=end, _legal=jnp.where(wanted[..., None], 0, state._legal))


def to_play(state: State) -> Int8[Array, "*batch"]:
    """Whose move it is: int8, `BLACK` or `WHITE`."""
    return state._to_play


def is_over(state: State) -> Bool[Array, "*batch"]:
    """Whether the game has ended. `state.end` says why."""
    return state.end != int(End.NOT_YET)


def pass_would_end(state: State) -> Array:
    """Whether the last move was a pass that another would answer. Taking the button is not."""
    passed = state.last_move == state.rules.pass_move
    if state._button is None:
        return passed
    return passed & (state._button != 0) & (jnp.abs(state._button) != state.move_number)


def button_is_free(state: State) -> Array:
    """Whether the rules have a button, and nobody has taken it yet."""
    return state._to_play == 0 if state._button is None else state._button == 0


def button_holder(state: State) -> Array:
    """int8: who has the button's half point, or 0 if the rules have none. Until then, the mover."""
    if state._button is None:
        return state._to_play * np.int8(0)
    return jnp.where(state._button == 0, state._to_play, jnp.sign(state._button).astype(jnp.int8))


def board_size(state: State) -> Int32[Array, "*batch 2"]:
    """int32[2]: the rows and columns of the game's own board."""
    if state._size is not None:
        return jnp.asarray(state._size)
    return jnp.broadcast_to(jnp.array(state.rules.size, jnp.int32), state.prisoners.shape)


@jax.jit
def on_board(state: State) -> Bool[Array, "*batch rows cols"]:
    """bool[rows, cols]: the points of the game's own board. Only mixed rules leave any out."""
    return within(state.rules.size, board_size(state))


@jax.jit
def board(state: State) -> Int8[Array, "*batch rows cols"]:
    """The stones: int8[rows, cols] of `BLACK` (+1), `WHITE` (-1) and `EMPTY` (0)."""
    black, white = (grid_of(state).unpack(stones) for stones in stones_of(state))
    return black.astype(jnp.int8) - white.astype(jnp.int8)


@jax.jit
def legal_moves(state: State) -> Bool[Array, "*batch moves"]:
    """bool[rows * cols + 1]: the moves that `play` accepts. The last, the pass, is always set."""
    return grid_of(state).with_pass(state._legal)
