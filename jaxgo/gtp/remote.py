"""An outside program as a player: it is told the game so far, then asked for a move."""

import dataclasses

import numpy as np

from jaxgo.go.coordinates import move_name, parse_move
from jaxgo.go.rule_names import katago_json, rules_name
from jaxgo.go.rules import BLACK, Rules
from jaxgo.gtp.board import Replayer
from jaxgo.gtp.client import Client, ProgramError
from jaxgo.gtp.transcript import Transcript, letter, setup_of
from jaxgo.players.base import Program
from jaxgo.players.endgame import RESIGN

_CLEANUP = "kgs-genmove_cleanup"


class Remote:
    """Keeps a program's board in step with a transcript, and restarts it after a fault."""

    def __init__(self, program: Program, timeout: float) -> None:
        self._program, self._timeout = program, timeout
        self._client: Client | None = None
        self._told: Transcript | None = None
        self._seed: int | None = None
        self._has_started = False
        self.knows_rules = program.knows_rules  # settled when a game starts

    def move(self, game: Transcript, colour: int, legal: np.ndarray, cleanup: bool = False) -> int:
        """The program's move, which is legal, or RESIGN."""
        client = self.tell(game)
        verb = _CLEANUP if cleanup and client.knows(_CLEANUP) else "genmove"
        self._told = None
        answer = client.send(f"{verb} {letter(colour)}")
        if answer.lower() == "resign":
            return RESIGN
        try:
            move = parse_move(game.rules, answer)
        except ValueError:
            raise ProgramError(f"answered '{verb}' with {answer[:40]!r}", "illegal") from None
        if not legal[move]:
            raise ProgramError(f"played {answer}, which is illegal", "illegal")
        self._told = game.after(colour, move)
        return move

    def dead_stones(self, game: Transcript) -> np.ndarray | None:
        """The stones that the program takes for dead, if it can say."""
        client = self.tell(game)
        if not client.knows("final_status_list"):
            return None
        dead = np.zeros(game.rules.num_moves, bool)
        try:
            names = client.send("final_status_list dead").split()
            dead[[parse_move(game.rules, name) for name in names]] = True
        except (ProgramError, ValueError) as error:
            if isinstance(error, ProgramError) and error.fault != "refusal":
                raise
            return None
        return dead[:-1].reshape(game.rules.size)

    def can_clean_up(self, game: Transcript) -> bool:
        return self.tell(game).knows(_CLEANUP)

    def tell(self, game: Transcript) -> Client:
        """Send what the program does not know of the game."""
        told, self._told = self._told, None
        if told is None or not game.continues(told):
            self._start(game)
            told = game.first(0)
        assert self._client
        for number, (colour, move) in enumerate(game.moves[len(told.moves) :], len(told.moves) + 1):
            try:
                self._client.send(f"play {letter(colour)} {move_name(game.rules, move)}")
            except ProgramError as error:
                if error.fault != "refusal" or self.knows_rules:
                    raise
                # Its own rules forbid the move, so it is shown the board after it.
                self._start(_as_set_up(game.first(number)))
        self._told = game
        return self._client

    def new_game(self, seed: int) -> None:
        """Start the next game afresh, and from this seed if the program takes one."""
        self._told, self._seed = None, seed

    def close(self, at_once: bool = False) -> None:
        client, self._client, self._told = self._client, None, None
        if client:
            client.kill() if at_once else client.close()

    def _start(self, game: Transcript) -> None:
        client = self._client = self._client or Client(self._program.command, self._timeout)
        rows, cols = game.rules.size
        resize = f"boardsize {rows}" if rows == cols else f"rectangular_boardsize {cols} {rows}"
        try:
            client.send(resize)
        except ProgramError as error:
            # Not a lost game: no game can be played.
            if error.fault == "refusal" or not self._has_started:
                raise ValueError(str(error)) from None
            raise
        self._has_started = True
        client.send("clear_board")
        self.knows_rules = self._program.knows_rules or _name_rules(client, game.rules)
        # No other program has a rule for ties.
        wins_ties = game.rules.ties == "black" and game.komi % 1 == 0
        client.send(f"komi {game.komi - wins_ties / 2:g}")
        if self._seed is not None and client.knows("set_random_seed"):
            client.send(f"set_random_seed {self._seed}")
        names = [(colour, move_name(game.rules, move)) for colour, move in game.setup]
        if len(names) == game.handicap > 1 and all(colour == BLACK for colour, _ in names):
            client.send("set_free_handicap " + " ".join(name for _, name in names))
        else:
            for colour, name in names:
                client.send(f"play {letter(colour)} {name}")


def _name_rules(client: Client, rules: Rules) -> bool:
    """Whether the program could be told the rules."""
    lines = [f"kata-set-rules {katago_json(rules)}"]
    if name := rules_name(rules, handicap=0):
        lines.append(f"kgs-rules {name.replace('-', '_')}")
    for line in lines:
        try:
            if client.knows(line.split()[0]):
                client.send(line)
                return True
        except ProgramError as error:
            if error.fault != "refusal":
                raise
    return False


def _as_set_up(game: Transcript) -> Transcript:
    stones = Replayer().board(game).view.stones
    return dataclasses.replace(game, setup=setup_of(stones), moves=())
