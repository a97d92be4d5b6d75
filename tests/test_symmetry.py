import jax
import numpy as np
import pytest

import jaxgo
from jaxgo import Game, Rules, symmetry
from tests.diagrams import same


def seen(state):
    return jaxgo.board(state), jaxgo.legal_moves(state), jaxgo.observe(state), state.last_move


def turned_game(rules, moves, turn):
    return Game(rules=rules).play(*(int(symmetry.transform_move(rules, m, turn)) for m in moves))


def numbers(names):
    return [jaxgo.parse_move(Rules(5), name) for name in names.split()]


def test_the_symmetries_are_the_flips_and_rotations():
    planes = np.arange(25).reshape(5, 5)
    expected = {np.rot90(side, k).tobytes() for side in (planes, planes.T) for k in range(4)}
    turned = [np.asarray(symmetry.transform_planes(planes, turn), int) for turn in range(8)]
    assert {each.tobytes() for each in turned} == expected
    for turn, each in enumerate(turned):
        assert (symmetry.transform_planes(each, symmetry.inverse(turn)) == planes).all()


@pytest.mark.parametrize("rules", [Rules(5), Rules((2, 3))])
def test_policies_and_moves_turn_alike(rules):
    moves = np.arange(rules.num_moves)
    for turn in range(symmetry.count(rules)):
        policy = symmetry.transform_policy(rules, moves, turn)
        assert (policy[symmetry.transform_move(rules, moves, turn)] == moves).all()


@pytest.mark.parametrize("turn", range(8))
def test_the_ko_point_and_the_recent_boards_turn_with_the_stones(turn):
    moves = numbers("B5 C5 A4 B4 E1 A5")
    state = symmetry.transform_state(Game(5).play(*moves).state, turn)
    assert same(seen(state), seen(turned_game(Rules(5), moves, turn).state))
    assert not jaxgo.legal_moves(state)[symmetry.transform_move(Rules(5), 1, turn)]


@pytest.mark.parametrize("turns", [(1, 0), (5, 6), (6, 3), (4, 7)])
def test_superko_remembers_positions_from_before_a_turn(turns):
    def move(number, *turns):
        for turn in turns:
            number = symmetry.transform_move(Rules(5), number, turn)
        return int(number)

    *opening, sent, returned, repeat = numbers("A5 A4 C4 B4 D5 C5 B5 C5 A5")
    state = symmetry.transform_state(Game(5).play(*opening).state, turns[0])
    state = symmetry.transform_state(jaxgo.play(state, move(sent, turns[0])), turns[1])
    with pytest.raises(jaxgo.IllegalMove, match="superko"):
        Game.from_state(state).play(move(returned, *turns), move(repeat, *turns))


def test_a_symmetry_may_be_traced():
    planes = np.arange(9).reshape(3, 3)
    batch = jax.vmap(symmetry.transform_planes, (None, 0))(planes, np.arange(8))
    assert same(list(batch), [symmetry.transform_planes(planes, turn) for turn in range(8)])


def test_a_rectangle_has_no_transpose():
    with pytest.raises(ValueError, match="0 to 3"):
        symmetry.transform_planes(np.zeros((2, 3)), 4)


@pytest.mark.parametrize(
    "shape", [(4, 9, 9), (9, 9, 9), (9, 9, 9, 17), (4, 9, 9, 17), (4, 5, 7), (4, 17, 17)]
)
def test_a_batch_of_planes_is_refused_or_turned_game_by_game(shape):
    batch = np.arange(np.prod(shape)).reshape(shape)
    with pytest.raises(ValueError, match="may be a batch"):
        symmetry.transform_planes(batch, 1)
    assert (symmetry.transform_planes(batch, 1, batch_axes=1) == batch[:, ::-1]).all()
    assert (symmetry.transform_planes(batch, 1, batch_axes=0) == batch[::-1]).all()


@pytest.mark.parametrize("shape", [(17, 17, 17), (5, 17, 17), (5, 7, 16), (9, 9, 3)])
def test_one_games_planes_need_no_word(shape):
    planes = np.random.default_rng(0).random(shape) < 0.5
    assert (symmetry.transform_planes(planes, 2) == planes[:, ::-1]).all()
