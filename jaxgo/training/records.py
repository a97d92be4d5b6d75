"""Game records as a data set on the device.

Only the moves are kept. A position is played out again each time it is drawn, which costs far less
than the network's look at it, and lets a whole archive fit in memory.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo import sgf
from jaxgo.go.moves import force
from jaxgo.go.rules import BLACK, Rules
from jaxgo.go.setup import new_game
from jaxgo.go.state import State, legal_moves, to_play
from jaxgo.playout import playouts
from jaxgo.training.learning import Examples

_FINAL_PLAYOUTS = 16
_CHUNK = 512


class Games(NamedTuple):
    """Even games from the empty board. Results are Black's."""

    moves: Array  # int16[games, length]
    lengths: Array
    komi: Array
    winner: Array
    ownership: Array  # float16[games, rows, cols], from playouts of the last position


def read(paths: Sequence[str], size: tuple[int, int]) -> list[sgf.Record]:
    """The games that can be learned from, each once: even, with a result, colours alternating."""
    games = {}
    for record in sgf.stream(*paths):
        turns = record.colours
        is_plain = len(turns) and (turns[::2] == BLACK).all() and (turns[1::2] != BLACK).all()
        is_even = not (record.setups or record.stones.any())
        if record.size == size and record.winner is not None and is_plain and is_even:
            games[record.moves.tobytes()] = record
    return list(games.values())


def is_held_out(record: sgf.Record, share: float) -> bool:
    """Decided by the moves alone, so that no order or choice of files moves a game across."""
    digest = hashlib.sha256(record.moves.astype("<i2").tobytes()).digest()
    return int.from_bytes(digest[:4]) < share * 2**32


def stack(records: Sequence[sgf.Record], rules: Rules) -> Games:
    arrays = sgf.to_arrays(records)
    owners = []
    for start in range(0, len(records), _CHUNK):
        chosen = np.arange(start, start + _CHUNK) % len(records)
        owners.append(_final_ownership(rules, arrays.moves[chosen], arrays.lengths[chosen]))
    ownership = np.concatenate(owners)[: len(records)]
    fields = (arrays.moves, arrays.lengths, arrays.komi, arrays.winner, ownership)
    return Games(*map(jnp.asarray, fields))


@jax.jit
def _final_ownership(rules: Rules, moves: Array, lengths: Array) -> Array:
    # Before the closing passes, because a finished game has no playouts.
    numbers = jnp.arange(1, 1 + moves.shape[1])
    stops = jnp.where((moves != rules.pass_move) & (numbers <= lengths[:, None]), numbers, 0)
    states = positions(rules, moves, stops.max(1), jnp.zeros(len(moves)))
    keys = jax.random.split(jax.random.key(0), len(moves))
    played = jax.vmap(lambda key, state: playouts(key, state, _FINAL_PLAYOUTS))(keys, states)
    return played.ownership.astype(jnp.float16)


def positions(rules: Rules, moves: Array, numbers: Array, komi: Array) -> State:
    """Each game after its number of moves. Records keep their own ko rules, so this has simple."""
    simple = Rules(rules.size, "simple", rules.suicide, max_moves=moves.shape[1] + 1)

    def advance(number: Array, states: State) -> State:
        moved = jax.vmap(force)(states, moves[:, number])
        return jax.tree.map(
            lambda *pair: jax.vmap(jnp.where)(number < numbers, *pair), moved, states
        )

    start = jax.vmap(lambda komi: new_game(simple, komi))(komi)
    return lax.fori_loop(0, numbers.max(), advance, start)


def draw(games: Games, rules: Rules, key: Array, size: int) -> Examples:
    """A uniform sample of the positions in which a move was made."""
    ends = jnp.cumsum(games.lengths)
    rank = jax.random.randint(key, (size,), 0, ends[-1])
    game = jnp.searchsorted(ends, rank, side="right")
    drawn = jax.tree.map(lambda x: x[game], games)
    number = rank - ends[game] + drawn.lengths
    states = positions(rules, drawn.moves, number, drawn.komi)

    def made(number: Array) -> Array:
        move = jnp.where(number < drawn.lengths, drawn.moves[jnp.arange(size), number], -1)
        return jax.nn.one_hot(move, rules.num_moves, dtype=jnp.float32)

    mover, policy = to_play(states).astype(jnp.float32), made(number)
    ownership = drawn.ownership.astype(jnp.float32)
    return Examples(
        states=states,
        policy=policy,
        reply=made(number + 1),
        value=drawn.winner * mover,
        score=(ownership.sum((1, 2)) - drawn.komi) * mover,
        ownership=ownership * mover[:, None, None],
        weight=(policy * legal_moves(states)).sum(1),  # an illegal move teaches nothing
    )
