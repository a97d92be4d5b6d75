"""Playouts as an evaluator, the heavy policy, and the selection rules."""

import dataclasses
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from scipy import ndimage

import jaxgo
from jaxgo import search
from jaxgo.go.batching import batch_first, batch_last
from jaxgo.go.state import grid_of
from jaxgo.playout import heavy
from jaxgo.search.clusters import move_clusters
from tests import oracle
from tests.search.helpers import KEY, PASS, RULES, batch, check_tree, one_game

pytestmark = pytest.mark.slow

# Each side's three stones have one liberty, and whoever captures first wins.
RACE = "B3 C3 B4 C4 B2 C2 D3 A3 D4 A4 D2 A2 C5 B5"
RULE_SET = (
    search.Ucb1(),
    search.Rave(),
    search.MeanVariance(),
    search.Thompson(),
    search.Gittins(),
    search.Clustered(),
)


@dataclasses.dataclass(frozen=True)
class ByHandicap:
    """Every rule in one compilation: a game's handicap says which."""

    annotate = RULE_SET[-1].annotate

    def __call__(self, key, tree, node, depth):
        return lax.switch(tree.embeddings.handicap[0], RULE_SET, key, tree, node, depth)


@pytest.fixture(scope="module")
def positions():
    """Each position of some random games, with the oracle's board for the player to move."""
    rng, states, boards = np.random.default_rng(0), [], []
    for _ in range(6):
        game = jaxgo.Game(rules=RULES)
        while len(game.moves) < 28 and (points := game.legal_moves()[:-1]):
            states.append(game.play(str(rng.choice(points))).state)
            boards.append(game.board * game.to_play)
    return jax.tree.map(lambda *each: np.stack(each), *states), boards


def test_every_rule_finds_the_winning_capture():
    states = batch(*[RACE] * len(RULE_SET), komi=0.5)
    states = states.replace(handicap=jnp.arange(len(RULE_SET), dtype=jnp.int32))
    rollouts = search.Rollouts(heavy=True, amaf=True)
    found = search.uct(KEY, states, 600, select=ByHandicap(), rollouts=rollouts, leaves=2)
    assert [jaxgo.move_name(RULES, move) for move in found.action] == ["C1"] * len(RULE_SET)
    assert len({tuple(row.tolist()) for row in found.action_weights}) == len(RULE_SET)
    tree = one_game(found.search_tree, 1)
    check_tree(tree, RACE, komi=0.5)
    seen, total = tree.extra_data.amaf[0]
    assert (seen >= tree.children_visits[0]).all() and (abs(total) <= seen).all()
    assert total[found.action[1]] > 0.5 * seen[found.action[1]]


def test_light_rollouts_win_as_often_as_the_reference():
    state = jaxgo.new_game(jaxgo.Rules(9, "simple"))
    states = jax.tree.map(lambda x: np.repeat(np.asarray(x)[None], 8000, 0), state)
    _, value, played = jax.jit(search.Rollouts(amaf=True))(None, KEY, states)
    assert (value > 0).mean() == pytest.approx(0.4217, abs=0.018)
    assert np.corrcoef(played[:, 40], value)[0, 1] > 0.05


def test_rollouts_neither_pass_into_a_loss_nor_fill_an_eye():
    walls = "C3 D3 C2 D2 C4 D4 C1 D1 C5 D5"
    states = batch(f"{walls} pass", f"{walls} A1 pass", "A2 E5 B1 E4", komi=0.5)
    allowed = np.isfinite(jax.jit(search.Rollouts().at_root)(None, KEY, states)[0])
    assert not allowed[0, PASS] and allowed[0].sum() == 15
    assert np.flatnonzero(allowed[1]).tolist() == [PASS]
    assert not allowed[2, [jaxgo.parse_move(RULES, "A1"), PASS]].any() and allowed[2].sum() == 20


def matches_a_pattern(stones, row, col):
    signs = {"x": "[O.]", "o": "[X.]", ".": r"\.", "?": "."}
    drawn = zip(*(line.split() for line in heavy.PATTERNS.strip().splitlines()), strict=True)
    pattern = "|".join("".join(signs.get(c, c) for c in "".join(rows)) for rows in drawn)
    near = np.pad(stones, 1, constant_values=2)[row : row + 3, col : col + 3]
    return any(
        re.fullmatch(pattern, "".join(names[cell] for cell in np.rot90(side, turns).ravel()))
        for names in (".X#O", ".O#X")
        for side in (near, near.T)
        for turns in range(4)
    )


def test_the_heavy_policy_sees_what_the_oracle_sees(positions):
    states, boards = positions
    grid = grid_of(states)

    @jax.jit
    def look(states):
        position, last = batch_last(states._position), grid.point_of(states.last_move)
        random = jax.random.bits(KEY, last.shape, jnp.uint32) | 1  # never the light move
        sets = [grid.unpack(batch_first(points)) for points in heavy.tactics(grid, position)]
        return *sets, grid.move_of(heavy.heavy_policy(grid, position, last, random))

    answered = 0
    for game, (captures, escapes, shapes, move) in enumerate(
        zip(*jax.device_get(look(states)), strict=True)
    ):
        stones, last = boards[game], divmod(int(states.last_move[game]), 5)
        in_atari = {
            point
            for point in np.ndindex(5, 5)
            if stones[point] and len(oracle.liberties(stones, point)) == 1
        }
        for point in zip(*np.nonzero(stones == 0), strict=True):
            near = oracle.neighbours((5, 5), point)
            ataris = {stones[each] for each in near if each in in_atari}
            breathes = sum(stones[each] == 0 for each in near) > 1
            breathes |= any(stones[each] == 1 and each not in in_atari for each in near)
            assert captures[point] == (-1 in ataris)
            assert escapes[point] == (1 in ataris and breathes)
            assert shapes[point] == (breathes and matches_a_pattern(stones, *point))
        legal = np.asarray(jaxgo.legal_moves(states))[game]
        assert legal[move]
        urgent = (captures | escapes).ravel() & legal[:-1]
        if urgent.any() and in_atari & {last, *oracle.neighbours((5, 5), last)}:
            answered += 1
            assert urgent[move]
    assert answered > 20


def test_clusters_are_the_regions_nearest_each_colour(positions):
    states, boards = positions
    for clusters, stones in zip(
        np.asarray(jax.jit(jax.vmap(move_clusters))(states)), boards, strict=True
    ):
        far = [ndimage.distance_transform_cdt(stones != side, "taxicab") for side in (1, -1)]
        side = np.sign(np.subtract(*(np.where(each < 0, 99, each) for each in far)))
        for point in np.ndindex(5, 5):
            row, col = min(oracle.region(side, point)[0])
            assert clusters[5 * point[0] + point[1]] == 5 * row + col
        assert clusters[PASS] == PASS
