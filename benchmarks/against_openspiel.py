"""RAVE against OpenSpiel's C++ MCTS bot on 9x9, one game at a time, at equal CPU time.

Our player has a fixed number of playouts. The bot gets as many as it can run in the time that ours
has used on average. OpenSpiel keeps the score: every stone counts as alive. Run it on one core.
"""

import argparse
import time

import jax
import numpy as np
import pyspiel

import jaxgo
from jaxgo import players
from jaxgo.players.base import batch_of_one

RULES, KOMI = jaxgo.Rules(9), 7.5
HOPELESS = 0.03  # either side resigns after three win rates in a row under this


class Side:
    def __init__(self) -> None:
        self.seconds, self.moves, self.playouts = 0.0, 0, 0

    def note(self, began: float, playouts: int) -> None:
        self.seconds += time.process_time() - began
        self.moves += 1
        self.playouts += playouts

    def __str__(self) -> str:
        return (
            f"{self.seconds / self.moves:.4f} s, {self.playouts / self.moves:.0f} playouts a move"
        )


class Ours(Side):
    def __init__(self, playouts: int) -> None:
        super().__init__()
        self.each, self.player = playouts, players.make(f"rave:simulations={playouts}", RULES)
        self.move(jaxgo.new_game(RULES, KOMI), None)  # compiles
        super().__init__()

    def move(self, state: jaxgo.State, _: object) -> tuple[int, float]:
        began, key = time.process_time(), jax.random.key(self.moves)
        scores, rate = jax.device_get(self.player.rank(key, batch_of_one(state)))
        self.note(began, self.each)
        return int(scores[0].argmax()), float(rate[0])


class Theirs(Side):
    def __init__(self, rival: Ours, exploration: float) -> None:
        super().__init__()
        self.rival, self.exploration, self.speed = rival, exploration, 5000.0

    def move(self, state: jaxgo.State, twin: pyspiel.State) -> tuple[int, float]:
        allowance = self.rival.seconds / self.rival.moves if self.rival.moves else 0.05
        owed = np.clip(allowance * self.moves - self.seconds, -allowance / 2, allowance / 2)
        playouts = max(int((allowance + owed) * self.speed), 100)
        rollouts = pyspiel.RandomRolloutEvaluator(1, self.moves)
        settings = (self.exploration, playouts, 1000, True, self.moves, False)
        began = time.process_time()
        root = pyspiel.MCTSBot(twin.get_game(), rollouts, *settings).mcts_search(twin)
        self.speed = min(root.explore_count / (time.process_time() - began), 2 * self.speed)
        self.note(began, root.explore_count)
        # OpenSpiel allows a repetition, and calls the game a tie.
        legal = np.asarray(jaxgo.legal_moves(state))
        best = root.best_child()
        if not legal[mirrored(best.action)]:
            allowed = [child for child in root.children if legal[mirrored(child.action)]]
            best = max(allowed, key=lambda child: child.explore_count)
        return mirrored(best.action), (best.total_reward / max(best.explore_count, 1) + 1) / 2


def mirrored(move: int) -> int:
    """OpenSpiel counts rows from the bottom."""
    row, col = divmod(move, RULES.cols)
    return move if move == RULES.pass_move else (RULES.rows - 1 - row) * RULES.cols + col


def play(black: Ours | Theirs, white: Ours | Theirs) -> float:
    """The result for Black."""
    game = pyspiel.load_game("go", {"board_size": RULES.rows, "komi": KOMI})
    state, twin, rates = jaxgo.new_game(RULES, KOMI), game.new_initial_state(), ([], [])
    while not twin.is_terminal():
        side = twin.current_player()
        move, rate = (black, white)[side].move(state, twin)
        rates[side].append(rate)
        if len(rates[side]) > 10 and max(rates[side][-3:]) < HOPELESS:
            return 1.0 if side else -1.0
        state = jaxgo.play(state, move)
        twin.apply_action(mirrored(move))
    return twin.returns()[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=100)
    parser.add_argument("--playouts", type=int, default=256)
    parser.add_argument("--exploration", type=float, default=2.0, help="the bot's uct_c")
    options = parser.parse_args()
    ours = Ours(options.playouts)
    theirs, wins = Theirs(ours, options.exploration), 0
    for number in range(options.games):
        wins += (-play(theirs, ours) if number % 2 else play(ours, theirs)) > 0
        print(f"won {wins} of {number + 1}; ours: {ours}; OpenSpiel: {theirs}", flush=True)


if __name__ == "__main__":
    main()
