"""In a mixed batch, each game is the same game as on a board of its own."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import jaxgo
from jaxgo import (
    End,
    Rules,
    analysis,
    features,
    kernels,
    nets,
    render,
    search,
    sgf,
    symmetry,
    territory,
)
from jaxgo.envs import pgx
from jaxgo.go.benson import unconditional_life
from jaxgo.go.framing import framed_moves
from jaxgo.playout import patterns
from jaxgo.search.clusters import move_clusters
from jaxgo.search.priors import prior_logits
from tests import katago_files
from tests.oracle import Oracle, owners

pytestmark = pytest.mark.usefixtures("unoptimised")

SIZES = [(2, 3), (3, 3), (5, 2), (1, 4), (5, 5), (4, 5)]
WHOLE = Rules(5, mixed=True)


def own_rules(rules, size):
    return dataclasses.replace(rules, size=size, mixed=False, max_moves=None)


def own_moves(flags, size, whole):
    points = np.asarray(flags)[..., :-1].reshape(*flags.shape[:-1], *whole)
    points = points[..., : size[0], : size[1]].reshape(*flags.shape[:-1], -1)
    return np.concatenate([points, flags[..., -1:]], -1)


def own_move(move, size, whole):
    row, col = divmod(int(move), whole[1])
    return size[0] * size[1] if row == whole[0] else row * size[1] + col


def own_points(values, size):
    """The game's own part of an array whose rest must be blank."""
    own = np.asarray(values)[: size[0], : size[1]]
    assert np.count_nonzero(own) == np.count_nonzero(values)
    return own


@functools.partial(jax.jit, static_argnums=(2, 3))
def random_games(rules, sizes, turns, passing=-1.5):
    """Every state of each game, and its moves."""

    def step(state, key):
        logits = jnp.where(jaxgo.legal_moves(state), 0.0, -jnp.inf).at[-1].set(passing)
        move = jax.random.categorical(key, logits)
        return jaxgo.play(state, move), (state, move)

    def game(key, size):
        return jax.lax.scan(step, jaxgo.new_game(rules, size=size), jax.random.split(key, turns))[1]

    return jax.vmap(game)(jax.random.split(jax.random.key(0), len(sizes)), sizes)


def check_against_the_oracle(rules, copies):
    sizes = SIZES * copies
    states, moves = random_games(rules, np.array(sizes), rules.max_moves + 1)

    def look(state):
        by_territory = state.replace(rules=dataclasses.replace(rules, scoring="territory"))
        seen = jaxgo.legal_moves, jaxgo.board, jaxgo.ownership, jaxgo.is_over, jaxgo.score
        return *(each(state) for each in seen), jaxgo.score(by_territory)

    reasons, seen = set(), jax.device_get((moves, *jax.jit(jax.vmap(jax.vmap(look)))(states)))
    for size, *record in zip(sizes, *seen, strict=True):
        oracle = Oracle(by_area := own_rules(rules, size))
        for move, legal, stones, owner, over, *scores in zip(*record, strict=True):
            own = own_moves(legal, size, rules.size)
            assert (own == oracle.legal_moves()).all() and own.sum() == legal.sum()
            assert (own_points(stones, size) == oracle.board).all()
            assert (own_points(owner, size) == owners(oracle.board)).all()
            assert over == oracle.is_over
            oracle.rules = dataclasses.replace(by_area, scoring="territory")
            assert scores[1] == oracle.score()
            oracle.rules = by_area
            assert scores[0] == oracle.score()
            if over:
                break
            reasons |= {oracle.why_illegal(m) for m in np.flatnonzero(~own)}
            oracle.play(own_move(move, size, rules.size))
    return reasons, set(np.asarray(states.end)[:, -1].tolist())


def test_a_mixed_batch_agrees_with_the_oracle():
    reasons, ends = check_against_the_oracle(WHOLE, 8)
    assert reasons == {"occupied", "suicide", "ko", "superko"}
    assert ends == {End.PASSES, End.MOVE_LIMIT}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ko", "suicide", "button"),
    [(ko, suicide, False) for ko in ("simple", "positional", "situational") for suicide in (0, 1)]
    + [("simple", True, True), ("situational", False, True)],
)
def test_every_combination(ko, suicide, button):
    rules = Rules((5, 6), ko, suicide, button=button, mixed=True)
    assert "ko" in check_against_the_oracle(rules, 5)[0]


@functools.cache
def pairs(size, whole):
    """Positions from a few games, as a mixed batch and on their own board."""
    rules, turns = Rules(whole, mixed=True), 2 * size[0] * size[1]
    mixed, moves = random_games(rules, np.array([size] * 4), turns, -4.0)
    moves = np.vectorize(lambda move: own_move(move, size, rules.size))(moves)
    start = jaxgo.new_game(Rules(size))
    alone = jax.vmap(lambda x: jax.lax.scan(lambda s, m: (jaxgo.play(s, m), s), start, x)[1])(moves)
    return jax.tree.map(lambda x: x[:, 3::5].reshape(-1, *x.shape[2:]), (mixed, alone))


def assert_same_planes(function, size=(5, 4), whole=7):
    found, wanted = map(jax.jit(jax.vmap(function)), pairs(size, whole))
    assert np.any(wanted)
    for each, its in zip(np.asarray(found), np.asarray(wanted), strict=True):
        np.testing.assert_allclose(own_points(each, size), its, atol=1e-5)


@pytest.mark.parametrize("function", [jaxgo.observe, features.go_planes, unconditional_life])
def test_planes(function):
    assert_same_planes(function)


@pytest.mark.slow
@pytest.mark.parametrize(
    "function", [features.alphago_planes, features.katago_planes, features.tactical_planes]
)
def test_planes_that_read_ahead(function):
    assert_same_planes(function, (7, 6), 9)


@pytest.mark.slow
def test_final_counts_and_what_guides_a_search():
    size, whole = (5, 4), (7, 7)
    mixed, alone = pairs(size, 7)

    def counts(state):
        changes = {"scoring": "territory"}, {"tax": "all"}
        states = (state.replace(rules=dataclasses.replace(state.rules, **x)) for x in changes)
        return [jaxgo.score(each, np.zeros(state.rules.size, bool)) for each in states]

    np.testing.assert_array_equal(*map(jax.vmap(counts), (mixed, alone)))
    by_patterns = functools.partial(patterns.logits, patterns.load())
    for function in by_patterns, lambda states: jnp.pad(prior_logits(states), [(0, 0), (0, 1)]):
        found = own_moves(function(mixed), size, whole)
        np.testing.assert_allclose(found, function(alone), atol=1e-5)
    found, wanted = map(jax.vmap(move_clusters), (mixed, alone))
    assert (own_moves(found, size, whole) == framed_moves(np.asarray(wanted), size, whole)).all()


def assert_same_outputs(network, turn):
    mixed, alone = pairs((5, 4), 7)
    found, wanted = (nets.predict(network, states, symmetry=turn) for states in (mixed, alone))
    close = functools.partial(np.testing.assert_allclose, atol=2e-4, rtol=1e-4)
    close(own_moves(found.policy, (5, 4), (7, 7)), wanted.policy)
    close([own_points(each, (5, 4)) for each in found.ownership], wanted.ownership)
    close([found.value, found.lead], [wanted.value, wanted.lead])


def test_a_networks_outputs():
    assert_same_outputs(nets.load("records-9x9"), 3)


@pytest.mark.slow
def test_an_isotropic_networks_outputs():
    shape = nets.Architecture((7, 7), 2, 4, isotropic=True, activation="hard_swish")
    assert_same_outputs(nets.Network(shape, rngs=nnx.Rngs(0)), 3)


@pytest.mark.slow
def test_a_katago_networks_outputs(tmp_path):
    assert_same_outputs(nets.load(katago_files.write(tmp_path)), 1)


def test_a_network_for_one_size_refuses():
    network = nets.AlphaGoNetwork(nets.AlphaGoArchitecture((7, 7), 2, 2), rngs=nnx.Rngs(0))
    with pytest.raises(ValueError, match="for 7x7, not mixed sizes"):
        network.masked(jnp.zeros((1, 7, 7, 49)), jnp.ones((1, 7, 7), bool))


@pytest.mark.slow
def test_playouts_make_the_same_moves():
    mixed, alone = pairs((5, 4), 7)
    found, wanted = map(
        jax.vmap(lambda s: jaxgo.playouts(jax.random.key(1), s, 16)), (mixed, alone)
    )
    np.testing.assert_array_equal([found.score, found.length], [wanted.score, wanted.length])
    np.testing.assert_array_equal(
        [own_points(x, (5, 4)) for x in found.ownership], wanted.ownership
    )


@pytest.mark.slow
def test_heavy_rollouts_and_kernels():
    mixed, alone = pairs((5, 4), 7)

    def run(states):
        moves = jaxgo.legal_moves(states).argmax(1)
        found = search.Rollouts(heavy=True)(None, jax.random.key(2), states)
        return found.lead, jax.vmap(jaxgo.play)(states, moves)

    by_xla = jax.jit(run)(mixed)
    np.testing.assert_array_equal(by_xla[0], jax.jit(run)(alone)[0])
    with kernels.using("on"):
        jax.tree.map(np.testing.assert_array_equal, jax.jit(run)(mixed), by_xla)


@pytest.mark.slow
def test_a_search_finds_each_boards_centre_and_stays_on_it():
    states = jax.vmap(lambda size: jaxgo.new_game(WHOLE, 0.5, size=size))(np.array([3, 4, 5]))
    found = search.puct(search.Rollouts(), None, jax.random.key(0), states, 600, noise=0.0)
    assert found.action[0] == 1 * 5 + 1
    assert not np.asarray(found.action_weights)[~np.asarray(jaxgo.legal_moves(states))].any()


@pytest.mark.slow
def test_a_turned_game_stays_at_the_top_left_and_keeps_superko():
    sizes = np.array([(2, 3), (3, 1)] * 24)
    states, moves = random_games(WHOLE, sizes, 24, -2.5)
    turns = np.arange(len(sizes)) // 2 % 8

    @jax.jit
    @jax.vmap
    def both(states, moves, turn):
        """From the eighth move on: the legal moves and boards, turned after and before play."""
        size, start = jaxgo.board_size(states)[0], jax.tree.map(lambda x: x[8], states)

        def step(state, move):
            after = jaxgo.play(state, symmetry.transform_move(WHOLE, move, turn, size))
            return after, (jaxgo.legal_moves(state), jaxgo.board(state))

        def turned(state):
            legal = symmetry.transform_policy(WHOLE, jaxgo.legal_moves(state), turn, size)
            return legal, symmetry.transform_planes(jaxgo.board(state), turn, size=size)

        end, found = jax.lax.scan(step, symmetry.transform_state(start, turn), moves[8:])
        return found, jax.vmap(turned)(jax.tree.map(lambda x: x[8:], states)), jaxgo.board_size(end)

    found, wanted, turned_sizes = both(states, moves, turns)
    jax.tree.map(np.testing.assert_array_equal, found, wanted)
    assert (turned_sizes == np.where(turns[:, None] >= 4, sizes[:, ::-1], sizes)).all()
    assert symmetry.transform_move(WHOLE, 1, 3, (2, 3)) == 1 * 5 + 1
    with pytest.raises(ValueError, match="give its board_size"):
        symmetry.transform_move(WHOLE, 1, 3)


def test_handicap_and_size_under_vmap():
    rules = Rules(13, "simple", mixed=True)
    cases = [(13, 9), (13, 5), (9, 6), (8, 4), (5, 1), (8, 5), (5, 2), (9, -1), (14, 0), (0, 0)]
    start = jax.vmap(lambda size, n: jaxgo.new_game(rules, handicap=n, size=size))
    states = start(*np.array(cases).T)
    assert states.end.tolist() == [End.NOT_YET] * 5 + [End.BAD_SETUP] * 5
    assert jaxgo.to_play(states)[:5].tolist() == [-1, -1, -1, -1, 1]
    places = [np.argwhere(stones).tolist() for stones in jaxgo.board(states)]
    assert places[0] == [[row, col] for row in (3, 6, 9) for col in (3, 6, 9)]
    assert places[1] == [[3, 3], [3, 9], [6, 6], [9, 3], [9, 9]]
    assert places[2] == [[row, col] for row in (2, 4, 6) for col in (2, 6)]
    assert places[3:5] == [[[2, 2], [2, 5], [5, 2], [5, 5]], []]
    assert jaxgo.on_board(states).sum((1, 2))[:5].tolist() == [169, 169, 81, 64, 25]


@pytest.mark.slow
def test_the_drop_in_takes_a_komi_and_a_handicap_for_each_game():
    env, keys = pgx.Go(size=7), jax.random.split(jax.random.key(0), 2)
    plain = jax.vmap(env.init)(keys)
    states = jax.vmap(env.init)(keys, np.array([7.5, 0.5]), np.array([0, 2]))
    jax.tree.map(lambda x, y: np.testing.assert_array_equal(x[0], y[0]), states, plain)
    assert states.current_player[1] == 1 - plain.current_player[1]
    assert states.observation[1].sum((0, 1)).tolist() == [0, 2, *[0] * 14, 49]
    assert (states.legal_action_mask[1].sum(), states.game.komi[1]) == (48, 0.5)


def test_bad_sizes_and_what_needs_one_size():
    state = jaxgo.new_game(WHOLE, size=(2, 3))
    assert jaxgo.play(state, 3).end == End.FORFEIT
    assert render.text(jaxgo.play(state, 6)) == "   A B C\n 2 . . .\n 1 . X ."
    alone = jaxgo.play(jaxgo.new_game(Rules((2, 3))), 4)
    assert render.svg(jaxgo.play(state, 6)) == render.svg(alone)
    written = sgf.from_moves(WHOLE, [(1, 6), (-1, 25)], size=jaxgo.board_size(state))
    assert (written.size, written.moves.tolist()) == ((2, 3), [4, 6])
    for call, cause in [
        (lambda: jaxgo.new_game(WHOLE, size=6), "6x6 game does not fit rules for 5x5"),
        (lambda: jaxgo.new_game(Rules(5), size=4), "needs mixed=True"),
        (lambda: jaxgo.new_game(WHOLE, size=2.5), "whole number"),
        (lambda: jaxgo.from_board(WHOLE, np.eye(5), size=4), "off the game's 4x4 board"),
        (lambda: symmetry.transform_move(WHOLE, 0, 1, np.ones((2, 2), int)), "one game's size"),
        (lambda: sgf.from_moves(WHOLE, [(1, 6)]), "needs the game's size"),
        (lambda: sgf.from_moves(WHOLE, [(1, 3)], size=3), "off the game's 3x3 board"),
        (
            lambda: next(analysis.analyse(jaxgo.players.make("random", Rules(5)), state)),
            "one board size",
        ),
        (lambda: territory.count(state), "one board size"),
        (lambda: search.exact.solve(state), "one board size"),
        (lambda: jaxgo.players.make("random", WHOLE), "one board size"),
        (lambda: jaxgo.Game.from_state(state), "one board size"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


@pytest.mark.slow
def test_records_of_several_sizes_replay_together():
    games = sgf.parse("(;SZ[3];B[ba];W[aa];B[ab];W[];AB[cc];B[bb])(;SZ[4:2];B[db];W[db])(;SZ[5])")
    played = sgf.replay(games, WHOLE)
    with pytest.raises(ValueError, match="70 moves, but its board's max_moves is 64"):
        sgf.replay([*games[:2], *sgf.parse("(;SZ[2]" + ";B[aa];W[bb]" * 35 + ")")], WHOLE)
    assert played.reasons == (None, "occupied", None)
    assert jaxgo.board_size(played.states).tolist() == [[3, 3], [2, 4], [5, 5]]
    assert own_points(jaxgo.board(played.states)[0], (3, 3)).tolist() == [
        [0, 1, 0],
        [1, 1, 0],
        [0, 0, 1],
    ]
