import numpy as np

import jaxgo
from jaxgo import Game, Rules, features
from tests.oracle import Oracle, liberties, owners


def positions(moves=70):
    """A random game, as the state, the oracle, and every board so far."""
    state, oracle, random = Game(5).state, Oracle(Rules(5)), np.random.default_rng(0)
    boards = [oracle.board]
    while len(boards) < moves and not oracle.is_over:
        yield state, oracle, boards
        move = int(random.choice(np.flatnonzero(oracle.legal_moves())))
        state = jaxgo.play(state, move)
        oracle.play(move)
        boards.append(oracle.board)
    assert len(boards) > 25


def test_the_17_planes():
    for state, oracle, boards in positions():
        recent = ([np.zeros((5, 5))] * 7 + boards)[::-1][:8]
        planes = [board == side * oracle.to_play for board in recent for side in (1, -1)]
        planes.append(np.full((5, 5), oracle.to_play == jaxgo.BLACK))
        assert (jaxgo.observe(state) == np.stack(planes, -1)).all()


def test_liberties_and_the_go_planes():
    for state, oracle, _ in positions():
        board, mover = oracle.board, oracle.to_play
        counts = np.zeros((5, 5), int)
        for point in zip(*np.nonzero(board), strict=True):
            counts[point] = len(liberties(board, point))
        assert (features.liberties(state) == counts).all()

        planes, empty = np.asarray(features.go_planes(state)), board == 0
        expected = {1: board == mover, 2: board == -mover, 3: counts == 1, 5: counts == 3}
        expected[6] = empty & ~oracle.legal_moves()[:-1].reshape(5, 5)
        expected[7] = (np.arange(25) == [-1, *oracle.moves][-1]).reshape(5, 5)
        expected[10] = empty & (owners(board) == mover)
        expected[12] = -mover * 7.5 / 15
        expected[13] = oracle.moves[-1:] == [25]
        for plane, values in expected.items():
            assert np.allclose(planes[..., plane], values), plane
