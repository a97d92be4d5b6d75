"""The rules of Go, written to be plainly right. It shares no code with jaxgo."""

import copy

import numpy as np


def neighbours(shape, point):
    row, col = point
    near = [(row - 1, col), (row + 1, col), (row, col - 1), (row, col + 1)]
    return [(r, c) for r, c in near if 0 <= r < shape[0] and 0 <= c < shape[1]]


def region(board, point):
    """The points joined to `point` that hold what it holds, and the points on their border."""
    inside, border, todo = {point}, set(), [point]
    while todo:
        for near in neighbours(board.shape, todo.pop()):
            if board[near] != board[point]:
                border.add(near)
            elif near not in inside:
                inside.add(near)
                todo.append(near)
    return inside, border


def liberties(board, point):
    return {near for near in region(board, point)[1] if board[near] == 0}


def put(board, point, colour):
    """The board after a stone is placed and the chains without liberties are taken off."""
    board = board.copy()
    board[point] = colour
    enemies = [near for near in neighbours(board.shape, point) if board[near] == -colour]
    for stone in [*enemies, point]:
        if board[stone] and not has_liberty(board, stone):
            for dead in region(board, stone)[0]:
                board[dead] = 0
    return board


def has_liberty(board, point):
    beside_empty = any(board[near] == 0 for near in neighbours(board.shape, point))
    return beside_empty or bool(liberties(board, point))


def owners(board):
    owner = board.copy()
    for point in zip(*np.nonzero(board == 0), strict=True):
        if owner[point] == 0:
            inside, border = region(board, point)
            colours = {board[near] for near in border}
            for each in inside:
                owner[each] = next(iter(colours)) if len(colours) == 1 else 2
    return np.where(owner == 2, 0, owner)


def is_eye(board, point, colour):
    beside = neighbours(board.shape, point)
    corners = [(point[0] + r, point[1] + c) for r in (-1, 1) for c in (-1, 1)]
    corners = [(r, c) for r, c in corners if 0 <= r < board.shape[0] and 0 <= c < board.shape[1]]
    enemies = sum(board[corner] == -colour for corner in corners)
    return all(board[near] == colour for near in beside) and enemies <= (len(corners) == 4)


class Oracle:
    def __init__(self, rules, komi=7.5, board=None, to_play=1, handicap=0):
        self.rules, self.komi, self.to_play = rules, komi, to_play
        self.board = np.zeros(rules.size, np.int8) if board is None else np.array(board, np.int8)
        self.past = [(self.board.tobytes(), to_play)]
        self.moves, self.handicap = [], handicap
        self.button = 0  # who has taken it
        self.prisoners = {1: 0, -1: 0}

    def copy(self):
        return copy.deepcopy(self)

    @property
    def is_over(self):
        passes = self.moves.count(self.board.size) - abs(self.button)
        passed_twice = self.moves[-2:] == [self.board.size] * 2 and passes >= 2
        return passed_twice or len(self.moves) >= self.rules.max_moves

    def why_illegal(self, move):
        if move == self.board.size:
            return None
        point = divmod(move, self.board.shape[1])
        if self.board[point]:
            return "occupied"
        after = put(self.board, point, self.to_play)
        stones = after.tobytes()
        if after[point] == 0 and (not self.rules.suicide or stones == self.board.tobytes()):
            return "suicide"
        if len(self.past) > 1 and self.past[-2] == (stones, -self.to_play) and after[point]:
            return "ko"
        sides = {"simple": [], "situational": [-self.to_play], "positional": [1, -1]}
        if any((stones, side) in self.past for side in sides[self.rules.ko]):
            return "superko"
        return None

    def legal_moves(self):
        points = [not self.is_over and not self.why_illegal(m) for m in range(self.board.size)]
        return np.array([*points, True])

    def play(self, move):
        if move != self.board.size:
            point = divmod(move, self.board.shape[1])
            placed = self.board.copy()
            placed[point] = self.to_play
            self.board = put(self.board, point, self.to_play)
            for colour in (1, -1):
                self.prisoners[colour] += int(((placed == -colour) & (self.board == 0)).sum())
        elif self.rules.button and not self.button:
            self.button = self.to_play
        self.to_play = -self.to_play
        self.moves.append(move)
        self.past.append((self.board.tobytes(), self.to_play))

    def score(self, dead=None):
        dead = np.zeros(self.board.shape, bool) if dead is None else dead
        board = np.where(dead, 0, self.board)
        owner = owners(board)
        lead = owner.sum()
        if self.rules.scoring == "territory":
            taken = self.prisoners[1] - self.prisoners[-1] - self.board[dead].sum()
            lead = owner[board == 0].sum() + taken
        if self.rules.tax == "all":  # right only where every group has two eyes
            groups = {min(region(owner, p)[0]) for p in zip(*np.nonzero(owner), strict=True)}
            lead -= 2 * sum(int(owner[point]) for point in groups)
        if self.rules.button:
            lead += (self.button or self.to_play) / 2
        if self.handicap > 1:
            lead -= {"none": 0, "n": self.handicap, "n-1": self.handicap - 1}[
                self.rules.compensation
            ]
        lead -= self.komi
        return 0.5 if lead == 0 and self.rules.ties == "black" else lead
