"""An outside program as a player: it is told the game so far, then asked for a move."""

import numpy as np

from jaxgo.engine.board import Edit
from jaxgo.engine.client import Client, ProgramError
from jaxgo.engine.clock import Clock
from jaxgo.engine.ending import RESIGN
from jaxgo.engine.transcript import Transcript, letter
from jaxgo.go.coordinates import move_name, parse_move
from jaxgo.go.rule_names import katago_json, rules_name
from jaxgo.go.rules import BLACK, Rules
from jaxgo.players.base import Program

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

    def move(
        self, game: Transcript, legal: np.ndarray, cleanup: bool, clock: Clock | None = None
    ) -> int:
        """The program's move, which is legal, or RESIGN."""
        try:
            client, colour = self.tell(game), letter(game.to_play)
            if clock and client.knows("time_left"):
                _tell_time(client, colour, clock)
            verb = _CLEANUP if cleanup and client.knows(_CLEANUP) else "genmove"
            told, self._told = self._told, None
            if (answer := client.send(f"{verb} {colour}")).lower() == "resign":
                return RESIGN
            try:
                move = parse_move(game.rules, answer)
            except ValueError:
                raise ProgramError(f"answered '{verb}' with {answer[:40]!r}", "illegal") from None
            if not legal[move]:
                raise ProgramError(f"played {answer}, which is illegal", "illegal")
        except ProgramError:
            self.close(at_once=True)  # The next move starts it again.
            raise
        self._told = told and told.after(game.to_play, move)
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
        # GTP has no way to edit a game under way, so it starts anew at the last set-up.
        edits = [number for number, step in enumerate(game.steps, 1) if isinstance(step, Edit)]
        game, told, self._told = game.restarted(max(edits, default=0)), self._told, None
        if told is None or game.replace(steps=game.steps[: len(told.steps)]) != told:
            self._start(told := game.replace(steps=()))
        assert self._client
        for number, (colour, move) in enumerate(game.moves[len(told.moves) :], len(told.moves) + 1):
            try:
                self._client.send(f"play {letter(colour)} {move_name(game.rules, move)}")
            except ProgramError as error:
                if error.fault != "refusal" or self.knows_rules:
                    raise
                # Its own rules forbid the move, so it is shown the board after it.
                self._start(game.restarted(number))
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


def _tell_time(client: Client, colour: str, clock: Clock) -> None:
    # Byo-yomi goes as periods of one stone, which every program knows.
    settings = clock.settings
    stones = max(settings.stones, 1) * settings.has_overtime
    client.send(f"time_settings {int(settings.main)} {int(settings.period)} {stones}")
    is_main = clock.main > 0 or not stones
    left = (clock.main, 0) if is_main else (max(clock.period, 0), max(clock.stones, 1))
    client.send(f"time_left {colour} {int(left[0])} {left[1]}")
