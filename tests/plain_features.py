"""AlphaGo's planes and ladders, read plainly from the oracle's board."""

import jax
import numpy as np

import jaxgo
from jaxgo.go.moves import force
from tests.oracle import Oracle, is_eye, liberties, put, region


def points(marked):
    return [tuple(point) for point in np.argwhere(marked).tolist()]


def rescues(board, prey):
    """The liberties of the chains in atari that touch this one."""
    touching = [liberties(board, near) for near in region(board, prey)[1] if board[near]]
    return {point for each in touching if len(each) == 1 for point in each}


def is_caught(boards, prey, hunting):
    """Minimax with no pruning and no limit. `boards` is the line so far; a cycle is an escape."""
    board = boards[-1]
    breaths = liberties(board, prey)
    if hunting and len(breaths) != 2:
        return len(breaths) < 2
    if any(np.array_equal(board, earlier) for earlier in boards[-3::-2]):
        return False
    colour = -board[prey] if hunting else board[prey]
    moves = breaths if hunting else breaths | rescues(board, prey)
    lines = ((move, put(board, move, colour)) for move in sorted(moves))
    legal = (after for move, after in lines if after[move] and (after != boards[-2]).any())
    results = (is_caught([*boards, after], prey, not hunting) for after in legal)
    return any(results) if hunting else all(results)


def ladders(board, mover, legal):
    captures, escapes = np.zeros((2, *board.shape), bool)
    for prey in {min(region(board, stone)[0]) for stone in points(board)}:
        breaths, hunting = liberties(board, prey), board[prey] != mover
        if len(breaths) == 1 + hunting:
            for move in breaths if hunting else breaths | rescues(board, prey):
                after = put(board, move, mover)
                if legal[move] and after[move]:
                    works = is_caught([board, after], prey, not hunting) == hunting
                    (captures if hunting else escapes)[move] |= works
    return captures, escapes


def planes(oracle):
    board, mover = oracle.board, oracle.to_play
    legal = oracle.legal_moves()[:-1].reshape(board.shape)
    since, breaths, taken, in_atari, afterwards, sensible = np.zeros((6, *board.shape), int)
    for point in points(board):
        move, latest = point[0] * board.shape[1] + point[1], oracle.moves[::-1]
        since[point] = latest.index(move) + 1 if move in latest else 8
        breaths[point] = len(liberties(board, point))
    for point in points(legal):
        after = put(board, point, mover)
        taken[point] = (board == -mover).sum() - (after == -mover).sum()
        afterwards[point] = len(liberties(after, point)) if after[point] else 0
        in_atari[point] = len(region(after, point)[0]) if afterwards[point] == 1 else 0
        sensible[point] = not is_eye(board, point, mover)
    result = [board == mover, board == -mover, board == 0, np.ones(board.shape)]
    for counts in (since, breaths, taken, in_atari, afterwards):
        result += [np.minimum(counts, 8) == count for count in range(1, 9)]
    result += [*ladders(board, mover, legal), sensible, np.zeros(board.shape)]
    return np.stack(result, -1).astype(bool)


def random_games(rules, games, seed=0):
    """Lists of moves: legal, never in an own eye, and now and then a pass."""
    random = np.random.default_rng(seed)
    for _ in range(games):
        oracle = Oracle(rules)
        while not oracle.is_over and len(oracle.moves) < 2 * rules.pass_move:
            order = [] if random.random() < 0.03 else random.permutation(rules.pass_move).tolist()
            good = (
                move
                for move in order
                if not oracle.why_illegal(move)
                and not is_eye(oracle.board, divmod(move, rules.cols), oracle.to_play)
            )
            oracle.play(next(good, rules.pass_move))
        yield oracle.moves


def positions(rules, games, every):
    """A batch of states and their oracles: every so many positions of some lists of moves."""
    states, oracles = [], []
    for number, moves in enumerate(games):
        state, oracle = jaxgo.new_game(rules), Oracle(rules)
        for move in moves:
            state = force(state, move)
            oracle.play(int(move))
            if len(oracle.moves) % every == number % every:
                states.append(jax.device_get(state))
                oracles.append(oracle.copy())
    return jax.tree.map(lambda *leaves: np.stack(leaves), *states), oracles
