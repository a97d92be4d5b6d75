"""The buffer gives back the games that were put in, as the oracle's board saw them."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgo
from jaxgo import arena, sgf, training
from jaxgo.training import Choice, Replay
from jaxgo.training.data import replay
from jaxgo.training.data.batch import transformed
from jaxgo.training.data.trajectory import records_of
from tests.oracle import Oracle

pytestmark = pytest.mark.usefixtures("unoptimised")

RULES, KOMIS, KEY = jaxgo.Rules(3, max_moves=12), (0.5, -2.0, 3.5), jax.random.key(0)
CALLS, MOVES, WINDOW, HORIZON = 9, 5, 32, 3
draw = jax.jit(Replay.draw, static_argnums=2, static_argnames="horizon")
add = jax.jit(Replay.add)


def actor(evaluate, params, key, states, time):
    """Random moves. A position's value tells when it was played, and every fifth is left out."""
    time = 0 if time is None else time
    move = jax.random.categorical(key, jnp.log(jaxgo.legal_moves(states)))
    value = jnp.full(len(move), time / 64)
    return Choice(move, jax.nn.one_hot(move, 10), value, time % 5 != 4), time + 1


def new_games():
    return jax.vmap(functools.partial(jaxgo.new_game, RULES))(jnp.array(KOMIS))


@jax.jit
def play(key, states, memory=None):
    return training.selfplay(
        arena.random_policy, None, key, states, MOVES, actor=actor, memory=memory
    )


@pytest.fixture(scope="module")
def played(unoptimised):
    """A buffer that has wrapped round, all that was played, and each (lane, time)'s whole game."""
    states, buffer, memory, calls = new_games(), Replay.empty(new_games(), WINDOW), None, []
    for key in jax.random.split(KEY, CALLS):
        games = play(key, states, memory)
        states, memory, buffer = games.last, games.memory, add(buffer, games)
        calls.append(games.per_move())
    whole, truth = jax.tree.map(lambda *parts: np.concatenate(parts), *calls), {}
    for lane, komi in enumerate(KOMIS):
        game, turns = Oracle(RULES, komi), []
        for time, move in enumerate(whole.moves[:, lane].tolist()):
            turns.append((time, move, game.to_play, np.array(game.board)))
            game.play(move)
            if game.is_over:
                truth |= {(lane, turn[0]): (turns[n:], game) for n, turn in enumerate(turns)}
                game, turns = Oracle(RULES, komi), []
    return buffer, whole, truth


def identities(batch):
    times = np.rint(64 * batch.ahead.values[0]).astype(int)
    return list(zip(map(KOMIS.index, batch.states.komi.tolist()), times.tolist(), strict=True))


def test_positions_have_their_games_results_and_futures_across_calls(played):
    buffer, whole, truth = played
    batch = jax.device_get(draw(buffer, KEY, 2000, horizon=HORIZON, value_lambda=0.5))
    kept = {at for at in truth if at[1] >= CALLS * MOVES - WINDOW and at[1] % 5 != 4}
    assert set(identities(batch)) == kept and buffer.size == len(kept)
    assert not all(whole.finished[time, lane] for lane, time in kept)
    ahead, boards = batch.ahead, np.asarray(jaxgo.board(batch.ahead.states))
    for at, row in dict(zip(identities(batch), range(2000), strict=True)).items():
        turns, game = truth[at]
        for k in range(HORIZON + 1):
            time, move, mover, board = turns[min(k, len(turns) - 1)]
            assert np.array_equal(boards[k, row], board) and ahead.moves[k, row] == move
            assert (ahead.values[k, row], ahead.ends[k, row]) == (time / 64, k >= len(turns) - 1)
            assert ahead.scores[k, row] == mover * game.score()
        target = turns[-1][2] * np.sign(game.score())
        for time, *_ in reversed(turns):
            target = -(time / 64 + target) / 2
        mover, replies = turns[0][2], [turn[1] for turn in turns[1:2]]
        assert batch.value[row] == pytest.approx(-target, abs=1e-6)
        assert batch.ownership[row].sum() == mover * (game.score() + KOMIS[at[0]])
        assert np.flatnonzero(batch.reply[row]).tolist() == replies


def test_the_future_is_turned_with_the_planes(played):
    batch = draw(played[0], KEY, 2000, horizon=HORIZON, value_lambda=0.5)
    batch = batch._replace(planes=jaxgo.board(batch.states)[..., None])
    batch = jax.jit(transformed)(batch, jnp.arange(2000) % 8)
    ahead, boards = batch.ahead, jaxgo.board(batch.ahead.states)
    assert (boards[0] == batch.planes[..., 0]).all() and (
        ahead.policy.argmax(2) == ahead.moves
    ).all()
    after = jaxgo.board(jax.vmap(jax.vmap(jaxgo.play))(ahead.states, ahead.moves))
    assert (after[:-1] == boards[1:])[~ahead.ends[:-1]].all()
    assert (ahead.ownership[0] == batch.ownership).all()


def test_priorities_set_the_chances_and_a_new_search_the_targets(played):
    def drawn(buffer):
        return draw(buffer, KEY, 2000, horizon=HORIZON, value_lambda=1.0, importance=1.0)

    places = np.unique(drawn(played[0]).places)
    priority = np.zeros(len(places))
    priority[:2], policy = (1, 3), np.eye(10)[[7, 8]]
    buffer = played[0].update(places, priority=priority)
    batch = drawn(buffer.update(places[:2], policy=policy, value=np.array([0.25, -0.5])))
    is_second = np.asarray(batch.places == places[1])
    assert set(batch.places.tolist()) == set(places[:2]) and buffer.size == 2
    assert is_second.mean() == pytest.approx(0.75, abs=0.04)
    np.testing.assert_allclose(batch.weight, np.where(is_second, 1 / 3, 1), rtol=1e-6)
    assert (batch.policy.argmax(1) == 7 + is_second).all()
    assert (batch.ahead.values[0] == np.where(is_second, -0.5, 0.25)).all()
    assert not drawn(Replay.empty(new_games(), WINDOW)).weight.any()


def test_a_game_that_is_given_up_does_not_get_the_next_ones_result():
    buffer, first = Replay.empty(new_games(), WINDOW), play(KEY, new_games())
    buffer, states, count = add(buffer, first), new_games(), (first.finished & first.searched).sum()
    for key in jax.random.split(KEY, 3):
        buffer, states = add(buffer, games := play(key, states)), games.last
    ended = 3 * MOVES - states.move_number  # of which every fifth is left out
    assert first.last.move_number.any() and buffer.size == count + (ended - ended // 5).sum()


def test_games_become_records(played):
    buffer, whole, truth = played
    games = list({id(game): game for _, game in truth.values()}.values())
    records = sgf.parse(sgf.to_text(whole.records()))
    finished = [record for record in records if "RE" in record.tree.nodes[0]]
    assert len(finished) == len(games) < len(records)

    for record, game in zip(finished, games, strict=True):
        last = record.state()
        assert np.array_equal(jaxgo.board(last), game.board) and record.komi == game.komi
        assert (record.margin or 0) == game.score()
    newest = records_of(jax.jit(replay.latest_games, static_argnums=1)(buffer, 2), only_first=True)
    assert [sgf.to_text(record) for record in newest] == [
        sgf.to_text([record for record in finished if record.komi == komi][-1])
        for komi in KOMIS[:2]
    ]


def test_the_record_of_a_games_later_part_gives_its_result_by_territory():
    rules = jaxgo.Rules.named("japanese", 3, max_moves=12)
    start = functools.reduce(jaxgo.play, (3, 6, 7), jaxgo.new_game(rules, 0.5))
    assert start.prisoners.tolist() == [1, 0]
    games = play(KEY, play(KEY, jax.tree.map(lambda x: jnp.stack([x] * 3), start)).last)
    counted = [record for record in games.records() if record.margin is not None]
    assert counted and all(jaxgo.score(each.state()) == each.margin for each in counted)


def test_an_illegal_move_loses_and_an_early_pass_is_replaced():
    def stubborn(evaluate, params, key, states, move):
        moves = jnp.full(len(KOMIS), move)
        return Choice(moves, jnp.tile(jnp.arange(10.0) / 45, (len(KOMIS), 1)), moves * 0.0), move

    @jax.jit
    def run(move):
        settings = {"actor": stubborn, "memory": move, "pass_after": 2}
        return training.selfplay(arena.random_policy, None, KEY, new_games(), MOVES, **settings)

    games = run(9)
    assert games.moves[:4, 0].tolist() == [8, 7, 9, 9]
    np.testing.assert_allclose(games.policy[0, 0], [*np.arange(9) / 36, 0], atol=1e-6)
    games = run(4)  # White plays on Black's stone, and would otherwise lead with komi 3.5.
    games = games._replace(scores=-games.scores, memory=jnp.int32(0))
    batch = draw(
        add(Replay.empty(new_games(), WINDOW), games), KEY, 2000, horizon=HORIZON, value_lambda=1.0
    )
    assert (batch.value == jaxgo.to_play(batch.states)).all()
    assert "RE[B+F]" in sgf.to_text(games.records()[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda choice: choice, r"must return \(training.Choice, memory\), not Choice\(move=int"),
        (lambda choice: (choice._replace(policy=choice.policy[:, 1:]), 0), r"\(3, 10\), not .*9\]"),
        (lambda choice: (choice._replace(move=choice.value), 0), "move must be an integer"),
        (lambda choice: (choice, choice.value), r"memory as int32\[\], not float32\[3\]"),
        (lambda choice: (choice, "text"), "pytree of arrays"),
    ],
)
def test_a_wrong_return_gets_one_line(change, message):
    def wrong(*arguments):
        return change(actor(*arguments)[0])

    with pytest.raises((ValueError, TypeError), match=message):
        training.selfplay(arena.random_policy, None, KEY, new_games(), actor=wrong, memory=0)
