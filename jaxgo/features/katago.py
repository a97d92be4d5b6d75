"""The inputs of KataGo's networks from model version 8 on: 22 planes and 19 global values."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from jaxtyping import Float32

from jaxgo import kernels
from jaxgo.features.laddered import laddered
from jaxgo.features.masking import masked
from jaxgo.features.relabelling import with_stones
from jaxgo.go.batching import batch_first, batch_last, on_own_device, per_game
from jaxgo.go.benson import fill, safe_points
from jaxgo.go.bitboard import Grid, Points, count, is_empty, keep_if, one_of
from jaxgo.go.chains import Position, board_of, breathing_points, empty_points
from jaxgo.go.rules import Rules
from jaxgo.go.scoring import area_komi, areas
from jaxgo.go.state import (
    End,
    State,
    all_points,
    button_holder,
    button_is_free,
    grid_of,
    is_over,
    legal_points,
    part_with_entries,
    pass_would_end,
    point_count,
    position_of,
    recent_stones,
    require_one_game,
    stones_of,
    to_play,
    with_simple_ko,
)

SPATIAL, GLOBAL = 22, 19
LADDER_LIMIT = 1000
_HISTORY = 5


class RuleFlags(NamedTuple):
    """Rules as a network is told them. As arrays, they may differ within a batch."""

    superko: ArrayLike  # 0 for simple ko, 1 for positional and -1 for situational superko
    suicide: ArrayLike
    territory: ArrayLike
    tax: ArrayLike  # 0 for none, 1 for seki and 2 for all
    friendly: ArrayLike  # dead stones come off after two passes, so a pass is no threat

    @classmethod
    def of(cls, rules: Rules) -> "RuleFlags":
        is_tromp_taylor = rules.suicide and rules.ko == "positional"
        return cls(
            superko={"simple": 0, "positional": 1, "situational": -1}[rules.ko],
            suicide=rules.suicide,
            territory=rules.scoring == "territory",
            tax=("none", "seki", "all").index(rules.tax),
            friendly=not is_tromp_taylor,
        )


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class _Flagged(State):
    flags: RuleFlags | None = None


def with_flags(states: State) -> State:
    """A batch for `katago_planes` alone, with the rules for ko, scoring and the tax as data."""
    flags = jax.tree.map(
        lambda flag: jnp.full(states.end.shape, flag, jnp.asarray(flag).dtype),
        RuleFlags.of(states.rules),
    )
    plain = with_simple_ko(states)
    rules = dataclasses.replace(plain.rules, scoring="area", tax="none")
    return _Flagged(**vars(plain.replace(rules=rules)), flags=flags)


@functools.partial(jax.jit, static_argnames=("strict_life", "ladder_limit"))
@on_own_device
def katago_planes(
    state: State,
    flags: RuleFlags | None = None,
    *,
    strict_life: bool = False,
    ladder_limit: int = LADDER_LIMIT,
) -> Float32[Array, "rows cols 41"]:
    """KataGo's 22 planes, and then its 19 global values, each spread over the board.

    | Planes | Hold |
    |---|---|
    | 0 | the board |
    | 1, 2 | the mover's stones, and the opponent's |
    | 3 to 5 | stones whose chain has one, two, and three liberties |
    | 6 | points that ko or superko bars |
    | 9 to 13 | the moves of one to five turns ago |
    | 14 to 16 | laddered stones: now, and one and two turns ago |
    | 17 | the mover's ataris that start a working ladder |
    | 18, 19 | under area scoring, the mover's area and the opponent's |
    | 22 to 26 | whether the moves of one to five turns ago were passes |
    | 27, 40 | the mover's komi divided by 20, and where it lies between two possible results |
    | 28 to 33, 39 | the ko rule (two), suicide, territory scoring, the tax (two), the button |
    | 36 | whether a pass would end the game |

    Args:
        state: One game.
        flags: Other rules to tell the network than the game's own.
        strict_life: Judge pass-alive stones as if suicide were allowed, as some networks ask.
        ladder_limit: The most moves to read for one chain and first move. A chain that is not
            caught by then counts as escaped.
    """
    require_one_game(state)
    rules, grid, position = state.rules, grid_of(state), position_of(state)
    flags = getattr(state, "flags", None) if flags is None else flags
    is_by_area = flags is not None or rules.scoring == "area"
    flags = jax.tree.map(jnp.asarray, RuleFlags.of(rules) if flags is None else flags)
    territory, tax = jnp.asarray(flags.territory), jnp.asarray(flags.tax)

    boards = _boards(state)
    moves, passes, shown, would_end = _history(state, flags, boards)
    ladders = jax.vmap(lambda each: laddered(grid, each, ladder_limit))(_positions(state, boards))
    earlier = [ladders.stones[jnp.minimum(ago, shown.sum())] for ago in (1, 2)]
    nothing = position.ko & 0
    area = _area(strict_life or rules.suicide)(state, tax > 0) if is_by_area else nothing[None]
    area = jnp.broadcast_to(jnp.where(territory, 0, area), (2, grid.words))
    sets = [position.mine, position.theirs, _barred(state), *moves, *area]
    mine, theirs, barred, *played, my_area, their_area = grid.unpack(jnp.stack(sets))
    spatial = [True, mine, theirs, *(ladders.liberties[0] == n for n in (1, 2, 3)), barred]
    spatial += [False, False, *played, ladders.stones[0], *earlier, ladders.working_moves[0]]
    spatial += [my_area, their_area, False, False]

    komi, superko = _komi(state, territory), jnp.asarray(flags.superko)
    phase = (komi - point_count(state)) % 2
    wave = jnp.where(phase < 0.5, phase, jnp.where(phase < 1.5, 1 - phase, phase - 2))
    values = [*passes, komi / 20, superko != 0, superko / 2, flags.suicide, territory, tax > 0]
    values += [tax > 1, 0, 0, would_end, 0, 0, button_is_free(state), jnp.where(territory, 0, wave)]
    planes = jnp.stack([jnp.broadcast_to(plane, rules.size) for plane in spatial], -1)
    whole = jnp.stack([jnp.asarray(value).astype(jnp.float32) for value in values])
    whole = jnp.broadcast_to(whole, (*rules.size, GLOBAL))
    return masked(state, jnp.concatenate([planes.astype(jnp.float32), whole], -1))


def _boards(state: State) -> Points:
    """`[2, words, turns ago]`: the mover's stones and the opponent's. Time serves as a batch."""
    boards = jnp.concatenate([jnp.stack(stones_of(state))[None], recent_stones(state)])
    return batch_last(jnp.where(to_play(state) > 0, boards, boards[:, ::-1]))


def _history(state: State, flags: RuleFlags, boards: Points) -> tuple[Array, Array, Array, Array]:
    """The last moves' points, which were passes, which are shown, and whether a pass would end."""
    grid, after, before = grid_of(state), boards[..., :-1], boards[..., 1:]
    ago = np.arange(after.shape[-1], dtype=np.int32)
    is_theirs = (ago % 2 == 0)[None]
    added, lost = after & ~before, before & ~after
    stone, stray = jnp.where(is_theirs[None], added[::-1], added)
    # A suicide leaves no stone. It was played on the last liberty of those that it took off.
    suicide = grid.beside(jnp.where(is_theirs, lost[1], lost[0])) & ~(before[0] | before[1])
    points = jnp.where(is_empty(stone)[None], suicide & all_points(state)[:, None], stone)
    passes = is_empty((added | lost)[0] | (added | lost)[1])

    # The boards before a set-up are blank, as if one move had brought several stones.
    is_known = (state.move_number > ago) & (state.last_move >= 0)
    is_known &= is_empty(stray) & (passes | (count(points) == 1))
    ended = passes & jnp.pad(passes[:-1], (1, 0))
    if state.rules.button:
        ended &= (ago > 1) | (state.end == np.int8(End.PASSES))
    is_known = jnp.cumsum(~is_known | ended) == 0

    is_same = is_empty((before ^ boards[..., :1])[0] | (before ^ boards[..., :1])[1])
    has_passed_here = (is_known & passes & is_same & (ago % 2 == 1)).any() & (flags.superko == 0)
    is_answer = pass_would_end(state)
    is_hidden = is_answer & ~ended[1] & ~has_passed_here & flags.friendly
    is_hidden &= ~jnp.asarray(flags.territory)
    shown = (is_known & ~is_hidden)[:_HISTORY]
    moves = keep_if(shown, points[:, :_HISTORY]).T
    return moves, shown & passes[:_HISTORY], shown, (is_answer | has_passed_here) & ~is_hidden


def _positions(state: State, boards: Points) -> Position:
    """The position now, and one and two turns ago, along a first axis."""
    grid, then, before = grid_of(state), boards[..., 1:3], boards[..., 2:4]
    earlier = jax.vmap(with_stones, (None, None, -1))(grid, position_of(state), then)

    # A ko: one stone took one, and has no friend and no other liberty beside it.
    new = then & ~before
    taken = (before[0] | before[1]) & ~(then[0] | then[1])
    foes = jnp.where(is_empty(new[0])[None], then[0], then[1])
    is_ko = (count(taken) == 1) & (count(new[0] | new[1]) == 1)
    is_ko &= is_empty(grid.beside(new[0] | new[1]) & all_points(state)[:, None] & ~foes & ~taken)
    earlier = earlier._replace(ko=keep_if(is_ko, taken).T)
    return jax.tree.map(lambda x, y: jnp.concatenate([x[None], y]), position_of(state), earlier)


def _barred(state: State) -> Array:
    grid, position = grid_of(state), jax.tree.map(lambda x: x[..., None], position_of(state))
    playable = breathing_points(grid, position)
    if state.rules.suicide:
        playable |= grid.beside(position.mine) & empty_points(grid, position)
    return jnp.where(is_over(state), 0, playable[:, 0] & ~legal_points(state))


def _komi(state: State, territory: Array) -> Array:
    """The mover's. Under territory scoring, every stone that was placed has cost a point."""
    rules = state.rules
    komi = area_komi(state)
    if rules.scoring == "area":
        black, white = (lax.population_count(s).sum(dtype=jnp.int32) for s in stones_of(state))
        placed = black - white + state.prisoners[1] - state.prisoners[0]
        komi += jnp.where(territory, placed, 0).astype(jnp.float32)
    komi += jnp.where(button_is_free(state), button_holder(state), 0).astype(jnp.float32) / 2
    if rules.ties == "black":
        komi = jnp.where(komi % 1 == 0, komi - 0.5, komi)
    reach = point_count(state) + 20
    return jnp.clip(-komi * to_play(state).astype(jnp.float32), -reach, reach)


@functools.cache
def _area(strict: bool) -> Callable[[State, Array], Array]:
    def area(states: State, is_taxed: Array) -> Array:
        grid, position = grid_of(states), batch_last(position_of(states))
        stones, safe = jnp.stack([position.mine, position.theirs]), safe_points(states, strict)
        safe = jnp.where((to_play(states) > 0)[None, None], safe, safe[::-1]) & stones
        safe |= _enclosed(grid, stones, safe, board_of(grid, position))
        owned = safe | (areas(grid, stones, position.board) & ~safe[::-1])
        # A group that touches a dame or has a chain in atari may be in seki.
        dame = ~(owned[0] | owned[1]) & board_of(grid, position)
        doubts = (stones & position.atari[None]) | grid.beside(dame)[None]
        seki = fill(grid, keep_if(is_taxed[None], doubts), owned)
        return batch_first(owned & ~(seki & ~stones))

    def either_way(states: State, is_taxed: Array) -> Array:
        if kernels.fit(grid_of(states).words, states, is_taxed):
            return kernels.as_kernel(area, part_with_entries(states)[0], is_taxed, axis=0)
        return area(states, is_taxed)

    return per_game(either_way)


def _enclosed(grid: Grid, stones: Points, alive: Points, board: Any) -> Points:
    """Each colour's regions with dead stones: only live chains border them, and no eye fits."""
    rest = ~stones & board[None]
    inner = rest & ~grid.beside(stones)
    # Most regions fail at once, with two inner points side by side.
    failed = fill(grid, grid.beside(stones & ~alive) | (inner & grid.beside(inner)), rest)
    regions = keep_if(~is_empty(alive), rest & ~failed)

    def judge_one(carry: tuple[Points, Points]) -> tuple[Points, Points]:
        regions, waiting = carry
        region = fill(grid, grid.only(one_of(waiting)), regions)
        return regions & ~keep_if(count(region & inner) > 1, region), waiting & ~region

    return lax.while_loop(lambda carry: carry[1].any(), judge_one, (regions, regions & inner))[0]
