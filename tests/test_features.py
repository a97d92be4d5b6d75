import numpy as np

import jaxgo
from jaxgo import Game, Rules, features
from tests.oracle import Oracle, liberties, neighbours, owners, region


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


def as_if_played(board, point, colour):
    board, taken = board.copy(), set()
    for near in neighbours(board.shape, point):
        if board[near] == -colour and len(liberties(board, near)) == 1:
            taken |= region(board, near)[0]
    board[point] = colour
    for stone in taken:
        board[stone] = 0
    return len(taken), len(region(board, point)[0]), len(liberties(board, point))


def test_the_tactical_planes():
    seen = np.zeros(20, bool)
    for state, oracle, _ in positions():
        board, expected = oracle.board, np.zeros((5, 5, 2, 2, 5))
        for point in np.ndindex(5, 5):
            for side, colour in enumerate((oracle.to_play, -oracle.to_play)):
                if board[point] == -colour:
                    continue
                taken, size, free = as_if_played(board, point, colour)
                counts = [2 * n / (n + 3) for n in (taken, size, free)]
                expected[point][side, int(board[point] != 0)] = [*counts, free == 1, free == 2]
        planes = np.asarray(features.tactical_planes(state))
        np.testing.assert_allclose(planes[..., :16], features.go_planes(state), atol=1e-6)
        np.testing.assert_allclose(planes[..., 16:], expected.reshape(5, 5, 20), atol=1e-6)
        seen |= planes[..., 16:].any((0, 1))
    assert seen.all()
