"""An engine's state: the game, the clocks and the player. It knows nothing of the wire."""

import copy
import dataclasses
import time
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxgo.go.handicap import handicap_shown
from jaxgo.go.rules import BLACK, WHITE, Rules
from jaxgo.gtp.board import Board, Replayer
from jaxgo.gtp.clock import Clock, TimeSettings
from jaxgo.gtp.seat import Ask, Seat
from jaxgo.gtp.starts import resized
from jaxgo.gtp.transcript import Transcript, letter, result_by_count
from jaxgo.players import endgame
from jaxgo.players.spec import Spec
from jaxgo.sgf import Record

if TYPE_CHECKING:
    from jaxgo.territory import Count

_LONGEST_GAME = 20_000  # moves


@dataclasses.dataclass(frozen=True)
class Manner:
    """How the engine plays; see `jaxgo.gtp.serve`."""

    player: Spec
    simulations: int | None
    resign: float
    lag: float


class Stated(NamedTuple):
    """A handicap that holds whatever follows, until an undo leaves fewer moves than these."""

    handicap: int
    moves: int = 0


class Table:
    def __init__(
        self, manner: Manner, rules: Rules, komi: float, seed: int | None, is_named: bool = True
    ) -> None:
        self.rules, self.is_named = rules, is_named  # of a new game; a record may have its own
        self.is_strict = is_named  # whether a controller's moves are held to this game's rules
        self.stated: Stated | None = None  # or else the game's first stones show its handicap
        self.leniency: dict[str, Any] = {}  # the changes to the rules that its moves have needed
        self.has_komi = False  # as the controller has said
        self.loaded: str | None = None  # a file that holds more than saving its game would
        self.random = np.random.default_rng(seed)
        self._manner = manner
        self._replayer = Replayer()
        self._seats: list[Seat] = []  # The last is in use. The others may still be compiling.
        self._counted: tuple[Transcript, Count] | None = None
        self._marked: tuple[Transcript, Record] | None = None  # a loaded game, for its marks
        self._resigned: tuple[Transcript, int] | None = None
        self.clocks: dict[int, Clock] = {}
        self.has_no_limit = False  # as the controller has said
        self.go_to(Transcript(rules, komi))

    def go_to(self, game: Transcript, to_play: int | None = None) -> None:
        """Take up any game, with no memory of how the last one was going."""
        self._set(game, to_play)
        self._win_rates: dict[int, list[float]] = {BLACK: [], WHITE: []}

    def new_game(self) -> None:
        self.rules = resized(self.rules, self.game.rules.size)
        self.is_strict, self.stated, self.leniency = self.is_named, None, {}
        self.take_marks(None)
        self.go_to(Transcript(self.rules, self.game.komi))
        self.clocks = {colour: Clock(clock.settings) for colour, clock in self.clocks.items()}

    def take_marks(self, record: Record | None) -> None:
        """Count the game as it now stands by this record's marks, if it has any."""
        self._marked = (self.game, record) if record else None
        self._counted = None

    def name_rules(self, options: dict[str, Any]) -> None:
        """Put these rules in force, for this game too."""
        self.rules = Rules(self.game.rules.size, **options)
        self.is_named = self.is_strict = True
        self.go_to(dataclasses.replace(self.game, rules=self.rules), self.to_play)

    def set_time(self, settings: TimeSettings | None) -> None:
        self.clocks = {c: Clock(settings) for c in (BLACK, WHITE)} if settings else {}
        self.has_no_limit = not settings

    def board(self, colour: int | None = None) -> Board:
        """The position; with `colour`, open for that side to move."""
        board = self._replayer.board(self.game)
        return board.turned(colour) if colour else board

    def seat(self) -> Seat:
        rules = self.game.rules
        if not self._seats or self._seats[-1].rules != rules:
            seat = Seat(self._manner.player, self._manner.simulations, rules)
            for old in self._seats:
                old.close()
            self._seats = [*(old for old in self._seats if old.is_busy()), seat]
        return self._seats[-1]

    def play(self, colour: int, move: int) -> None:
        start = time.monotonic()
        self.seat()
        view = self.board(colour).view
        if not (view.legal if self.is_strict else view.tolerable)[move]:
            raise ValueError("illegal move")
        self._set(self.game.after(colour, move))
        if not view.legal[move]:
            is_suicide = not self.board().view.stones.flat[move]
            self.leniency |= {"ko": "simple"} | ({"suicide": True} if is_suicide else {})
        # A controller has already started the other side's clock.
        if clock := self.clocks.get(-colour):
            clock.spend(time.monotonic() - start, is_move=False)

    def suggest(self, colour: int, ask: Ask) -> tuple[int, float]:
        """A move and its win rate. Nothing is played, and the clock is left as it was."""
        start = time.monotonic()
        seat, board = self.seat(), self.board(colour)
        if clock := copy.copy(self.clocks.get(colour)):
            clock.spend(time.monotonic() - start, is_move=False)
        lag = self._manner.lag
        return seat.move(self.game, board, clock, lag, self.random, ask)

    def generate(self, colour: int, ask: Ask) -> int:
        """Think and play. Returns the move, or `RESIGN`."""
        start = time.monotonic()
        move, win_rate = self.suggest(colour, ask)
        rates = self._win_rates[colour]
        rates.append(win_rate)
        gave_handicap = colour == WHITE and self.game.handicap > 1
        may_resign = not ask.cleanup and ask.avoid is None
        if may_resign and endgame.is_hopeless(
            rates, self._manner.resign, self.board().view.stones, gave_handicap
        ):
            move = endgame.RESIGN
        if move == endgame.RESIGN:
            self._resigned = self.game, colour
        else:
            # Once the engine has answered White, or played as White, the set-up is over.
            has_begun = colour == WHITE or any(mover == WHITE for mover, _ in self.game.moves)
            if has_begun and not self.stated:
                self.stated = Stated(self.game.handicap, len(self.game.moves) + 1)
            self._set(self.game.after(colour, move))
        if clock := self.clocks.get(colour):
            clock.spend(time.monotonic() - start)
        return move

    def count(self) -> "Count":
        """As `jaxgo score` counts the same game."""
        from jaxgo.territory.counting import count, count_marked, is_finished

        if not self._counted or self._counted[0] != self.game:
            state, record = self.board().state, None
            if self._marked and self.game.has_stones_of(self._marked[0]):
                record = self._marked[1]
            if record and record.territory is not None and is_finished(state, record.result):
                counted = count_marked(state, record.territory, record.margin)
            else:
                counted = count(state)
            self._counted = self.game, counted
        return self._counted[1]

    def result(self) -> str | None:
        """The result for a record, if the game has been counted, passed out or resigned."""
        if self.game.has_ended or (self._counted and self._counted[0] == self.game):
            return result_by_count(self.count().score)
        if self._resigned and self._resigned[0] == self.game:
            return f"{letter(-self._resigned[1])}+R"
        return None

    def record(self) -> str:
        """The game as SGF, under rules that allow its moves."""
        rules = dataclasses.replace(self.game.rules, **self.leniency)
        return dataclasses.replace(self.game, rules=rules).to_sgf(
            self.result(), to_play=self.to_play
        )

    def close(self, wait: bool) -> None:
        for seat in self._seats:
            seat.close(wait)

    def _set(self, game: Transcript, to_play: int | None = None) -> None:
        if len(game.moves) > _LONGEST_GAME:
            raise ValueError(f"a game may have at most {_LONGEST_GAME:,} moves")
        # GTP has no move limit, so ours gives way before a search would run into it.
        while len(game.moves) + 8 > game.rules.max_moves:
            longer = resized(game.rules, game.rules.size, 4 * game.rules.max_moves)
            game = dataclasses.replace(game, rules=longer)
        if self.stated and len(game.moves) < self.stated.moves:
            self.stated = None
        shown = handicap_shown(game.stones(), game.moves)
        game = dataclasses.replace(game, handicap=self.stated.handicap if self.stated else shown)
        self.game, self.to_play = game, to_play or game.to_play
