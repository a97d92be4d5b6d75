"""What a controller has said so far: the game, its terms and the clocks."""

import copy
import dataclasses
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxgo.engine.clock import Clock, TimeSettings
from jaxgo.engine.ending import RESIGN
from jaxgo.engine.engine import Engine, Engines
from jaxgo.engine.search import Limit
from jaxgo.engine.transcript import Transcript, letter, result_by_count
from jaxgo.go.rules import BLACK, WHITE, Rules
from jaxgo.players import Thought
from jaxgo.players.spec import Spec
from jaxgo.sgf import Record

if TYPE_CHECKING:
    from jaxgo.territory import Count


class Stated(NamedTuple):
    """A handicap that holds whatever follows, until an undo leaves fewer moves than these."""

    handicap: int
    moves: int = 0


@dataclasses.dataclass
class Session:
    """The first fields are the arguments of `jaxgo.gtp.serve`."""

    player: Spec
    rules: Rules  # of a new game; a record may have its own
    simulations: int | None
    resign: float
    lag: float
    random: np.random.Generator
    komi: float | None  # if somebody has named one
    is_named: bool  # whether somebody has named the rules

    def __post_init__(self) -> None:
        self.engines, self.clocks = Engines(1), dict[int, Clock]()
        self.has_no_limit = False  # as the controller has said
        self.loaded: str | None = None  # a file that holds more than saving its game would
        self._resigned: tuple[Transcript, int] | None = None
        self.start(Transcript(self.rules, 7.5 if self.komi is None else self.komi))

    def start(
        self, game: Transcript, stated: Stated | None = None, record: Record | None = None
    ) -> None:
        """Take up another game, which may come from a record."""
        self.stated = stated  # or else the game's first stones show its handicap
        self.is_strict = self.is_named or bool(record and record.names_rules)
        # The changes to the rules that the game's moves have needed.
        self._leniency: dict[str, Any] = {"ko": "simple"} if record and not self.is_strict else {}
        self._record = record
        self._counted: tuple[Transcript, Count] | None = None
        self.go_to(game)

    def go_to(self, game: Transcript) -> None:
        """Change the game, and forget how it was going."""
        self._set(game)
        self._win_rates: dict[int, list[float]] = {BLACK: [], WHITE: []}

    def set_time(self, settings: TimeSettings | None) -> None:
        self.clocks = {c: Clock(settings, self.lag) for c in (BLACK, WHITE)} if settings else {}
        self.has_no_limit = not settings

    def engine(self, rules: Rules | None = None) -> Engine:
        return self.engines.get("", self.player, rules or self.game.rules, self.simulations)

    def play(self, colour: int, move: int) -> None:
        start = time.monotonic()
        self.engine()
        view = self.game.turned(colour).open_board().view
        if not (view.legal if self.is_strict else view.tolerable)[move]:
            raise ValueError("illegal move")
        self._set(self.game.after(colour, move))
        if not view.legal[move]:
            is_suicide = not self.game.board().view.stones.flat[move]
            self._leniency |= {"ko": "simple"} | ({"suicide": True} if is_suicide else {})
        # A controller has already started the other side's clock.
        if clock := self.clocks.get(-colour):
            clock.spend(time.monotonic() - start, is_move=False)

    def suggest(
        self, colour: int, bans: np.ndarray | None = None, **options: Any
    ) -> tuple[int, Thought]:
        """`Engine.move`. Nothing is played, and the clock is left as it was."""
        start, engine = time.monotonic(), self.engine()
        if clock := copy.copy(self.clocks.get(colour)):
            clock.spend(time.monotonic() - start, is_move=False)
        limit = Limit(clock=clock, bans=bans)
        return engine.move(self.game.turned(colour), self.random, limit, **options)

    def generate(
        self,
        colour: int,
        bans: np.ndarray | None = None,
        cleanup: bool = False,
        on_thought: Callable[[Thought], object] = bool,
    ) -> tuple[int, Thought]:
        """Think and play, or resign."""
        start, rates = time.monotonic(), self._win_rates[colour]
        options = {"resign": self.resign, "cleanup": cleanup, "on_thought": on_thought}
        move, thought = self.suggest(colour, bans, win_rates=rates, **options)
        rates.append(thought.win_rate)
        if move == RESIGN:
            self._resigned = self.game, colour
        else:
            # Once the engine has answered White, or played as White, the set-up is over.
            has_begun = colour == WHITE or any(mover == WHITE for mover, _ in self.game.moves)
            if has_begun and not self.stated:
                self.stated = Stated(self.game.handicap, len(self.game.moves) + 1)
            self._set(self.game.after(colour, move))
        if clock := self.clocks.get(colour):
            clock.spend(time.monotonic() - start)
        return move, thought

    def count(self) -> "Count":
        """By a loaded record's marks, while the stones are those that it ends with."""
        from jaxgo.territory import count

        if not self._counted or self._counted[0] != self.game:
            record, said = self._record, {}
            if record and (marks := self._marks()) is not None:
                said = {"marks": marks, "result": record.result}
            self._counted = self.game, count(self.game.board().state, **said)  # type: ignore[arg-type]
        return self._counted[1]

    def to_sgf(self) -> str:
        """Under rules that allow its moves. One that was counted or resigned has its result."""
        game, record, result = self.game, self._record, None
        is_counted = self._counted and self._counted[0] == game
        is_recorded = record and Transcript.of(record, game.rules, 0).moves == game.moves
        if record and is_recorded and record.result and record.margin is None:
            result = record.result  # a resignation, or a loss on time
        elif is_counted or (len(game.moves) > 1 and game.board().view.end):
            result = result_by_count(self.count().lead)
        elif self._resigned and self._resigned[0] == game:
            result = f"{letter(-self._resigned[1])}+R"
        elif record and is_recorded and record.komi == game.komi:
            result = record.result
        lenient = game.replace(rules=dataclasses.replace(game.rules, **self._leniency))
        return lenient.to_sgf(result, territory=self._marks())

    def _marks(self) -> np.ndarray | None:
        if not (record := self._record) or record.territory is None:
            return None
        end = Transcript.of(record, self.game.rules, 0).without_move_limit().board()
        is_same = np.array_equal(end.view.stones, self.game.board().view.stones)
        return record.territory if is_same else None

    def _set(self, game: Transcript) -> None:
        game, stated = game.without_move_limit(), self.stated
        if stated and len(game.moves) < stated.moves:
            stated = self.stated = None
        self.game = game.replace(handicap=stated.handicap) if stated else game.with_shown_handicap()
