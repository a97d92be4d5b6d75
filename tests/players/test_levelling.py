"""A won ending is searched as if it were close, and reported as it is."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgo
from jaxgo.players.searching import SearchPlayer
from jaxgo.search import Evaluation, Search, Utility

RULES, KEY = jaxgo.Rules.named("chinese", 5), jax.random.key(0)
DAME = jaxgo.parse_move(RULES, "C1")


def careless(params, key, states):
    """It counts the board as it stands, and likes the dame only while the game is close."""
    mover = jaxgo.to_play(states).astype(jnp.float32)
    lead = jax.vmap(jaxgo.score)(states) * mover
    logits = jnp.zeros((len(lead), RULES.num_moves)).at[:, DAME].set(20 - 4 * jnp.abs(lead))
    ownership = jax.vmap(jaxgo.ownership)(states) * mover[:, None, None]
    return Evaluation(logits, jnp.tanh(lead / 4), lead=lead, ownership=ownership)


@pytest.fixture(scope="module")
def player():
    return SearchPlayer(Search(careless, Utility(), details=True), None, 8)


def ending(colour, lead):
    """The player to move has 14 points to 10, and the last dame to take."""
    stones = np.zeros((5, 5), np.int8)
    stones[:4, 2], stones[3:, 1], stones[:, 3] = colour, colour, -colour
    return jaxgo.from_board(RULES, stones, colour, komi=colour * (4 - lead))


@pytest.mark.parametrize("colour", [jaxgo.BLACK, jaxgo.WHITE])
def test_far_ahead_it_takes_the_last_point_and_tells_the_true_lead(player, colour, unoptimised):
    state = ending(colour, 12.5)
    *_, analysed = player.think(KEY, state)
    *_, played = player.think_to_move(KEY, state, endless=False)
    assert analysed.scores.argmax() != DAME == played.scores.argmax()
    assert played.win_rate > 0.97
    assert played.candidates()[0].lead > 5  # where the search's own is near 0


def deluded(params, key, states):
    """Only after a move does it see that Black has 20 points fewer."""
    return careless(params, key, states.replace(komi=states.komi + 20 * (states.move_number > 0)))


def test_a_loss_that_the_search_finds_is_told_as_one(unoptimised):
    player = SearchPlayer(Search(deluded, Utility(), details=True), None, 8)
    first, *_, last = player.think_to_move(KEY, ending(1, 12.5), endless=False)
    best = last.candidates()[0]
    assert first.win_rate > 0.97 and last.win_rate == best.win_rate < 0.1 and best.lead < -5


def test_in_a_batch_only_the_won_endings_are_levelled(player, unoptimised):
    games = ending(1, 12.5), ending(1, -12.5), jaxgo.new_game(RULES, komi=-12.5)
    ranking = player.rank(KEY, jax.tree.map(lambda *each: jnp.stack(each), *games))
    assert (np.argmax(ranking.scores, 1) == DAME).tolist() == [True, False, False]
    np.testing.assert_allclose(ranking.win_rate, [1, 0, 1], atol=0.02)


def anxious(prior, other, gain, params, key, states):
    """Its lead makes a stone at A5 seem a gain, though it fills a point of territory."""
    found = careless(params, key, states)
    mover, priors = jaxgo.to_play(states), np.full(RULES.num_moves, 1e-6, np.float32)
    priors[[0, other]] = prior, 1 - prior
    lead = gain * (jaxgo.board(states)[:, 0, 0] > 0) * mover.astype(jnp.float32)
    later = np.float32([-20] + [0] * 24 + [-20])
    logits = jnp.where(states.move_number[:, None] == 0, np.log(priors), later)
    return Evaluation(logits, jnp.tanh(lead / gain / 4), lead=lead, ownership=found.ownership)


@pytest.mark.parametrize(
    ("rules", "prior", "other", "gain", "move"),
    [
        ("japanese", 0.15, RULES.pass_move, 1, RULES.pass_move),
        pytest.param("japanese", 0.3, RULES.pass_move, 1, 0, marks=pytest.mark.slow),
        ("japanese", 0.15, RULES.pass_move, 5, 0),
        pytest.param("chinese", 0.15, DAME, 1, DAME, marks=pytest.mark.slow),
        pytest.param("chinese", 0.15, RULES.pass_move, 1, 0, marks=pytest.mark.slow),  # It is free.
    ],
)
def test_a_dear_move_at_home_must_stand_out(rules, prior, other, gain, move, unoptimised):
    search = Search(functools.partial(anxious, prior, other, gain), Utility(), details=True)
    player, stones = SearchPlayer(search, None, 16), jaxgo.board(ending(1, 0))
    state = jaxgo.from_board(jaxgo.Rules.named(rules, 5), stones, komi=8.5)
    *_, analysed = player.think(KEY, state)
    *_, played = player.think_to_move(KEY, state, endless=False)
    assert (analysed.scores.argmax(), played.scores.argmax()) == (0, move)
