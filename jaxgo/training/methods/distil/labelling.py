"""The games in which a teacher labels positions, many at a time on one board.

Each lane follows a record in strides, so that its labels differ. At some move the teacher takes
over, for a short detour or to the end of the game, and then the lane starts another. Rules, komi
and the quality of play are drawn for each game.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array, lax

from jaxgo.features.katago import RuleFlags
from jaxgo.go.evaluation import Evaluation
from jaxgo.go.moves import play
from jaxgo.go.rules import Rules
from jaxgo.go.setup import from_board
from jaxgo.go.state import State, is_over, legal_moves, to_play
from jaxgo.nets import protocol
from jaxgo.nets.counting import evaluation_of
from jaxgo.training.methods.distil import labels
from jaxgo.training.methods.distil.starts import BLANK, Starts

_RULES = {
    "chinese": 0.3,
    "japanese": 0.4,
    "aga": 0.07,
    "new-zealand": 0.05,
    "tromp-taylor": 0.13,
    "stone-scoring": 0.05,
}
_OTHER_RULES = 0.15  # of the labels, so that each way of scoring sees the other's endings
_NO_HISTORY = 0.1  # of the labels, as when a position is set up or scored
_TEMPERATURES = (0.6, 0.8, 1.0, 1.0, 1.15, 1.3)  # one for each colour
_FAIR_KOMI, _WILD_KOMI = 0.45, 0.2  # of the games
_BLANK_START, _ENDING = 0.05, 0.25  # of the games where there are records; the rest are detours
_DETOUR = 16  # moves at most
_AT_ONCE, _AT_ONCE_ON_CPU = 2048, 16  # positions in one call of the teacher


class Lanes(NamedTuple):
    states: State
    game: Array  # among the starts
    cut: Array  # the move at which the teacher takes over
    stop: Array
    rule_set: Array
    temperatures: Array  # [lanes, 2]
    is_fair: Array  # komi follows the lead, so that the game stays close


@dataclasses.dataclass(frozen=True, eq=False)
class Labeller:
    """`held_out` lanes, the first, take their records from the validation part."""

    rules: Rules
    lanes: int
    held_out: int
    teacher: protocol.Graph
    student: nnx.Module  # only its `features` are used
    dtype: str
    largest_komi: float
    ladder_limit: int

    def idle(self, key: Array, starts: Starts) -> Lanes:
        """Lanes for a first call of `step`."""
        shapes = jax.eval_shape(self._new_games, key, starts)
        return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)

    @functools.partial(jax.jit, static_argnums=0)
    def step(
        self, key: Array, params: Any, starts: Starts, lanes: Lanes
    ) -> tuple[Lanes, labels.Labels, Array]:
        """Label a position in each lane. The flag says whether the planes could be stored."""
        keys = jax.random.split(key, 5)
        lanes = self._advanced(keys[0], starts, lanes)
        states = lanes.states
        planes, seen = self._label(keys[1], params, lanes)
        policy = jax.nn.log_softmax(seen.logits, where=legal_moves(states))
        shape = getattr(self.student, "architecture", None)
        is_graded = getattr(shape, "planes", None) == "tactical"
        found = labels.packed(planes, seen, policy, is_graded)

        mover = to_play(states)
        heat = jnp.where(mover > 0, lanes.temperatures[:, 0], lanes.temperatures[:, 1])
        chosen = jax.random.categorical(keys[2], policy / heat[:, None]).astype(jnp.int32)
        moves = jnp.where(states.move_number < lanes.cut, _recorded(starts, lanes), chosen)
        noise = jax.random.normal(keys[3], mover.shape) * (1 + math.sqrt(self.rules.pass_move) / 10)
        fair = self._as_komi(states.komi + found.lead * mover + noise)
        states = states.replace(komi=jnp.where(lanes.is_fair, fair, states.komi))
        is_exact = is_graded | (labels.unpacked(found)[0] == planes).all()
        return lanes._replace(states=jax.vmap(play)(states, moves)), found, is_exact

    def _advanced(self, key: Array, starts: Starts, lanes: Lanes) -> Lanes:
        """Replace the games that are done, and take a stride in those that follow a record."""
        keys, is_first = jax.random.split(key), lanes.stop == 0
        is_done = is_over(lanes.states) | (lanes.states.move_number >= lanes.stop)
        lanes = _where(is_done, self._new_games(keys[0], starts), lanes)
        # The first stride is long, or a short run would see only openings.
        longest = jnp.where(is_first, 2 * lanes.cut, max(self.rules.pass_move // 24, 2))
        stride = jax.random.randint(keys[1], longest.shape, 0, longest, jnp.int32)
        stride = jnp.minimum(stride, lanes.cut - lanes.states.move_number)

        def follow(turn: Array, states: State) -> State:
            moves = _recorded(starts, lanes._replace(states=states))
            return _where(turn < stride, jax.vmap(play)(states, moves), states)

        return lanes._replace(states=lax.fori_loop(0, stride.max(), follow, lanes.states))

    def _new_games(self, key: Array, starts: Starts) -> Lanes:
        shape, points = (self.lanes,), self.rules.pass_move
        stones, first, _, lengths, ends = map(jnp.asarray, starts)
        kind, blank, one, other, cut, detour, komi_kind, usual, heat = jax.random.uniform(
            key, (9, *shape), jnp.float32
        )
        keys = jax.random.split(jax.random.fold_in(key, 1), 3)
        part = (np.arange(self.lanes) < self.held_out).astype(np.int32)
        low, count = ends[part], ends[part + 1] - ends[part]
        one, other = (low + (each * count).astype(jnp.int32) for each in (one, other))
        is_blank, is_ending = (kind < _BLANK_START) | (count == 0), kind > 1 - _ENDING
        # A longer record is likelier to have been counted, and leaves less to play.
        game = jnp.where(is_ending & (lengths[other] > lengths[one]), other, one)
        game = jnp.where(is_blank, (blank * BLANK).astype(jnp.int32), game)
        cut = (jnp.where(is_ending, 1, cut) * lengths[game]).astype(jnp.int32)
        stop = cut + 1 + (detour * _DETOUR).astype(jnp.int32)

        has_handicap = stones[game].any((1, 2))
        komi = jnp.where(has_handicap, 9 * usual**3, 5.25 + 2.5 * usual)
        wild = jax.random.normal(keys[0], shape) * (3 + points / 8) * heat
        komi = self._as_komi(komi + jnp.where(komi_kind < _WILD_KOMI, wild, 0))
        set_up = jax.vmap(functools.partial(from_board, self.rules))
        return Lanes(
            states=set_up(stones[game], first[game], komi),
            game=game,
            cut=cut,
            stop=jnp.where(is_blank | is_ending, 2 * points + 20, stop),
            rule_set=_rule_sets(keys[1], shape),
            temperatures=jax.random.choice(
                keys[2], jnp.array(_TEMPERATURES, jnp.float32), (*shape, 2)
            ),
            is_fair=komi_kind > 1 - _FAIR_KOMI,
        )

    def _as_komi(self, points: Array) -> Array:
        limit = min(self.largest_komi, self.rules.pass_move)
        return jnp.clip(jnp.round(2 * points) / 2, -limit, limit).astype(jnp.float32)

    def _label(self, key: Array, params: Any, lanes: Lanes) -> tuple[Array, Evaluation]:
        """The student's planes, and the teacher's evaluation."""
        keys, states, shape = jax.random.split(key, 3), lanes.states, (self.lanes,)
        hides, switches = jax.random.uniform(keys[0], (2, *shape))
        states = states.replace(last_move=jnp.where(hides < _NO_HISTORY, -1, states.last_move))
        rule_set = jnp.where(switches < _OTHER_RULES, _rule_sets(keys[1], shape), lanes.rule_set)
        teacher = protocol.merge(self.teacher, params, self.dtype)
        # Other networks see only the games' own rules, which count by area.
        can_be_told = [takes_flags(each) for each in (teacher, self.student)]
        table = [RuleFlags.of(Rules.named(name)) for name in _RULES]
        rule_set = rule_set * all(can_be_told)
        flags = jax.tree.map(lambda *values: jnp.array(values)[rule_set], *table)

        def planes_for(network: Any) -> Array:
            if not takes_flags(network):
                return protocol.planes_of(network, states)
            features = functools.partial(network.features, ladder_limit=self.ladder_limit)
            return jax.vmap(features)(states, flags)

        planes = planes_for(teacher)
        symmetries = protocol.random_symmetries(keys[2], states)
        size = math.gcd(self.lanes, _AT_ONCE_ON_CPU if jax.default_backend() == "cpu" else _AT_ONCE)
        outputs = lax.map(
            lambda part: dataclasses.replace(
                protocol.forward(teacher, part[0], part[1], self.dtype), extra=None
            ),
            jax.tree.map(lambda x: x.reshape(-1, size, *x.shape[1:]), (planes, symmetries)),
        )
        outputs = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), outputs)
        is_shared = all(can_be_told) and (
            teacher.architecture.strict_life == self.student.architecture.strict_life  # type: ignore[attr-defined]
        )
        return planes if is_shared else planes_for(self.student), evaluation_of(states, outputs)


def takes_flags(network: nnx.Module) -> bool:
    return getattr(network, "takes_flags", False)


def _rule_sets(key: Array, shape: tuple[int, ...]) -> Array:
    shares = np.array(list(_RULES.values()), np.float32)
    return jax.random.choice(key, len(_RULES), shape, p=shares).astype(jnp.int32)


def _recorded(starts: Starts, lanes: Lanes) -> Array:
    moves = jnp.asarray(starts.moves).at[lanes.game, lanes.states.move_number].get(mode="clip")
    return moves.astype(jnp.int32)


def _where(wanted: Array, new: Any, old: Any) -> Any:
    return jax.tree.map(lambda x, y: jax.vmap(jnp.where)(wanted, x, y), new, old)
