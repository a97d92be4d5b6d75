"""The games in flight, as one batch on the device."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxgo._traces import unoptimised_jit
from jaxgo.go.moves import force, give_turn
from jaxgo.go.state import State, paused, to_play
from jaxgo.players.view import View, look

_LEAST_BATCH = 4  # A smaller one saves less than its compilation costs.


class Boards:
    """A fixed number of slots, so that nothing is compiled twice as games come and go."""

    def __init__(self, start: State, slots: int) -> None:
        self._start = start
        self.states = jax.tree.map(lambda x: np.repeat(np.asarray(x)[None], slots, 0), start)
        self._slots = slots
        self._views: View | None = None

    def view(self, slot: int) -> View:
        self._views = self._views or look(self.states)
        return View(*(field[slot] for field in self._views))

    def state(self, slot: int) -> State:
        return _take(self.states, slot)

    def only(self, slots: list[int], is_wanted: list[bool], size: int = 0) -> State:
        """These games, padded to `size` or to one of two sizes. Those not wanted are finished."""
        # Padding costs a network as much as a game does, and a few long games end most matches.
        small = self._slots // 4
        size = size or (small if small >= max(len(slots), _LEAST_BATCH) else self._slots)
        wanted = np.pad(is_wanted, (0, size - len(slots)))
        return _only(self.states, np.resize(np.array(slots, np.int32), size), wanted)

    def restart(self, slot: int) -> None:
        self.states, self._views = _put(self.states, slot, self._start), None

    def reopen(self, slot: int) -> None:
        """Let a game that ended in two passes go on to two more."""
        state = _resume(self.state(slot)).replace(last_move=self._start.last_move)
        self.states, self._views = _put(self.states, slot, state), None

    def play(self, moves: dict[int, int]) -> None:
        """Play a move in each of these slots. The caller has checked it."""
        every = np.array([moves.get(slot, 0) for slot in range(self._slots)], np.int32)
        self.states, self._views = _play(self.states, every, self._mask(list(moves))), None

    def _mask(self, slots: list[int]) -> np.ndarray:
        return np.isin(np.arange(self._slots), slots)


@unoptimised_jit
def _resume(state: State) -> State:
    return give_turn(state, to_play(state))


@unoptimised_jit
def _take(states: State, slot: Array) -> State:
    return jax.tree.map(lambda x: x[slot], states)


@unoptimised_jit
def _put(states: State, slot: Array, state: State) -> State:
    return jax.tree.map(lambda batch, x: batch.at[slot].set(x), states, state)


@unoptimised_jit
def _only(states: State, slots: Array, wanted: Array) -> State:
    return paused(jax.tree.map(lambda x: x[slots], states), ~wanted)


@unoptimised_jit
def _play(states: State, moves: Array, wanted: Array) -> State:
    def step(state: State, move: Array, wanted: Array) -> State:
        return jax.tree.map(lambda new, old: jnp.where(wanted, new, old), force(state, move), state)

    return jax.vmap(step)(states, moves, wanted)
