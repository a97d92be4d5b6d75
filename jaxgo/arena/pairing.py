"""Playing the games of one pair, many at a time.

Each round, the player with the most games waiting moves in all of them: a player on the device in
one batch, an outside program in a process for each game. That keeps the games in step.

A game's random numbers depend on its row in each batch. So a resumed match goes through the same
rounds as an unbroken one: the games that it already has keep their places, and nobody thinks there.
"""

import collections
import dataclasses
import heapq
import time
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from jax import Array

from jaxgo.arena.boards import Boards
from jaxgo.arena.results import Result, Terms
from jaxgo.arena.schedule import Fixture, openings
from jaxgo.engine.client import ProgramError
from jaxgo.engine.ending import RESIGN, Ending, choose, is_hopeless
from jaxgo.engine.remote import Remote
from jaxgo.engine.transcript import Transcript, letter, result_by_count
from jaxgo.go.rules import BLACK, WHITE
from jaxgo.go.setup import new_game
from jaxgo.go.state import End, State
from jaxgo.players import Player, Program, Thought
from jaxgo.players.base import ranked
from jaxgo.players.view import View


@dataclasses.dataclass
class _Game:
    fixture: Fixture
    transcript: Transcript
    saved: Result | None  # if it has been played before, and only keeps its place
    rounds: int = 0  # in which it was a player's turn
    is_cleanup: bool = False
    breach: int = 0  # the first move that broke rules which its player was not told
    seconds: dict[int, float] = dataclasses.field(default_factory=lambda: {BLACK: 0, WHITE: 0})
    win_rates: dict[int, list[float]] = dataclasses.field(
        default_factory=lambda: {BLACK: [], WHITE: []}
    )

    def player(self, colour: int) -> int:
        return self.fixture.black if colour == BLACK else self.fixture.white


class Pairing:
    """The fixtures of two players, and the slots that they are played in.

    A ladder has its own `_may_start`, `_rank`, `_choose` and `_end_games`.
    """

    def __init__(
        self,
        terms: Terms,
        players: Sequence[Player | Program],
        fixtures: Sequence[Fixture],
        saved: Mapping[Fixture, Result],
        slots: int,
        jobs: int,
        timeout: float,
    ) -> None:
        self._terms, self._players, self._jobs = terms, players, jobs
        self._waiting, self._saved = collections.deque(fixtures), saved
        self._openings = openings(
            terms.rules, terms.opening, fixtures[-1].number // 2 + 1, terms.seed
        )
        self._random = np.random.default_rng([terms.seed, *fixtures[0]])
        self._boards = Boards(new_game(terms.rules, terms.komi), slots)
        self._free = list(range(slots))
        self._games: dict[int, _Game] = {}
        self._finished: list[tuple[Result, Transcript]] = []
        self._remotes = {
            (place, slot): Remote(program, timeout)
            for place in fixtures[0].pair
            if isinstance(program := players[place], Program)
            for slot in range(slots)
        }

    def play(self) -> Generator[tuple[Result, Transcript], None, None]:
        """Each game as it ends."""
        pool = ThreadPoolExecutor(self._jobs)
        try:
            self._fill_slots()
            while self._games:
                self._round(pool)
                self._end_games()
                while self._finished:
                    yield self._finished.pop(0)
                self._fill_slots()
            list(pool.map(Remote.close, self._remotes.values()))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for remote in self._remotes.values():
                remote.close(at_once=True)

    def _may_start(self, fixture: Fixture) -> bool:
        return True

    def _rank(self, player: Player, key: Array, slots: list[int]) -> tuple[np.ndarray, np.ndarray]:
        is_wanted = [not self._games[slot].saved for slot in slots]
        return ranked(player, key, self._boards.only(slots, is_wanted))

    def _choose(self, slot: int, player: Player, thought: Thought) -> int:
        game, view, rules = self._games[slot], self._boards.view(slot), self._terms.rules

        def ending() -> Ending:
            return Ending(self._boards.state(slot), view)

        move = int(np.flatnonzero(view.legal)[np.argmax(thought.scores[view.legal])])
        if player.uses_endgame:
            move = choose(player, rules, thought, view, ending, game.is_cleanup)
        may_resign = not game.is_cleanup and move != rules.pass_move
        rates = game.win_rates[self._colour(slot)]
        return RESIGN if may_resign and is_hopeless(rates, self._terms.resign, view, 0) else move

    def _end_games(self) -> None:
        for slot, game in list(self._games.items()):
            if game.saved and game.rounds >= _rounds(game.saved, self._terms.opening):
                self._vacate(slot)
            elif not game.saved and self._boards.view(slot).end:
                self._count(slot)

    def _fill_slots(self) -> None:
        while self._waiting and self._free and self._may_start(self._waiting[0]):
            # The lowest, so that it does not matter in which order games ended within a round.
            slot, fixture = heapq.heappop(self._free), self._waiting.popleft()
            transcript = Transcript(self._terms.rules, self._terms.komi)
            self._games[slot] = game = _Game(fixture, transcript, self._saved.get(fixture))
            self._boards.restart(slot)
            for place in game.fixture.pair:
                if remote := self._remotes.get((place, slot)):
                    remote.new_game(int(self._random.integers(1, 2**31)))

    def _round(self, pool: ThreadPoolExecutor) -> None:
        slots = [slot for slot, game in self._games.items() if game.rounds < self._terms.opening]
        if slots:
            moves = {slot: self._opening_move(slot) for slot in self._unplayed(slots)}
        else:
            movers = {slot: game.player(self._colour(slot)) for slot, game in self._games.items()}
            place = collections.Counter(movers.values()).most_common(1)[0][0]
            slots = [slot for slot, mover in movers.items() if mover == place]
            player = self._players[place]
            if isinstance(player, Player):
                moves = self._batch_moves(player, slots)
            else:
                moves = self._outside_moves(place, self._unplayed(slots), pool)
        for slot, move in list(moves.items()):
            if move == RESIGN:
                self._lose(slot, self._colour(slot), "R", "resignation")
                del moves[slot]
            else:
                game = self._games[slot]
                game.transcript = game.transcript.after(self._colour(slot), move)
        for slot in self._games.keys() & slots:
            self._games[slot].rounds += 1
        if moves:
            self._boards.play(moves)

    def _unplayed(self, slots: list[int]) -> list[int]:
        return [slot for slot in slots if not self._games[slot].saved]

    def _opening_move(self, slot: int) -> int:
        order = self._openings[self._games[slot].fixture.number // 2]
        allowed = order[self._boards.view(slot).sensible[order]]
        return int(allowed[0]) if len(allowed) else self._terms.rules.pass_move

    def _batch_moves(self, player: Player, slots: list[int]) -> dict[int, int]:
        seed, unplayed = self._random.integers(2**31), self._unplayed(slots)
        if not unplayed:
            return {}
        start = time.monotonic()
        scores, win_rates = self._rank(player, jax.random.key(seed), slots)
        seconds = (time.monotonic() - start) / len(unplayed)
        moves = {}
        for slot in unplayed:
            row, game, colour = slots.index(slot), self._games[slot], self._colour(slot)
            game.seconds[colour] += seconds
            game.win_rates[colour].append(rate := float(win_rates[row]))
            moves[slot] = self._choose(slot, player, Thought(scores[row], rate))
        return moves

    def _outside_moves(
        self, place: int, slots: list[int], pool: ThreadPoolExecutor
    ) -> dict[int, int]:
        def ask(slot: int, view: View) -> int | ProgramError:
            game, colour, start = self._games[slot], int(view.to_play), time.monotonic()
            try:
                remote = self._remotes[place, slot]
                remote.tell(game.transcript)
                # It cannot be held to rules that it could not be told.
                allowed = view.legal if remote.knows_rules else view.tolerable
                move = remote.move(game.transcript, allowed, game.is_cleanup)
                if move != RESIGN and not view.legal[move]:
                    game.breach = game.breach or len(game.transcript.moves) + 1
                return move
            except ProgramError as error:
                return error
            finally:
                game.seconds[colour] += time.monotonic() - start
                game.win_rates[colour].append(np.nan)

        moves = {}
        answers = list(pool.map(ask, slots, [self._boards.view(slot) for slot in slots]))
        for slot, answer in zip(slots, answers, strict=True):
            if isinstance(answer, ProgramError):
                self._forfeit(slot, self._colour(slot), answer)
            else:
                moves[slot] = answer
        return moves

    def _count(self, slot: int) -> None:
        game, state, view = self._games[slot], self._boards.state(slot), self._boards.view(slot)
        at_limit = len(game.transcript.moves) >= state.rules.max_moves
        # A player on the device claims nothing, and nobody does once the game is played out.
        nothing = np.zeros(state.rules.size, bool)
        claims: list[np.ndarray | None] = []
        can_play_on = not at_limit
        for colour in () if game.is_cleanup and can_play_on else (BLACK, WHITE):
            remote = self._remotes.get((game.player(colour), slot))
            try:
                claims.append(remote.dead_stones(game.transcript) if remote else nothing)
                can_play_on &= remote.can_clean_up(game.transcript) if remote else True
            except ProgramError as error:
                return self._forfeit(slot, colour, error)
        if (lead := settle(state, claims, can_play_on)) is None:
            game.is_cleanup = True
            return self._boards.reopen(slot)
        ending = "played out" if game.is_cleanup else "count"
        ending = "move limit" if view.end == End.MOVE_LIMIT else ending
        self._finish(slot, int(np.sign(lead)), result_by_count(lead), ending, "")

    def _forfeit(self, slot: int, colour: int, error: ProgramError) -> None:
        self._remotes[self._games[slot].player(colour), slot].close(at_once=True)
        self._lose(slot, colour, "T" if error.fault == "timeout" else "F", error.fault, str(error))

    def _lose(self, slot: int, colour: int, how: str, ending: str, detail: str = "") -> None:
        self._finish(slot, -colour, f"{letter(-colour)}+{how}", ending, detail)

    def _finish(self, slot: int, winner: int, text: str, ending: str, detail: str) -> None:
        game = self._vacate(slot)
        if game.breach and not detail:
            detail = f"a program that knows other rules broke ours at move {game.breach}"
        seconds = round(game.seconds[BLACK], 4), round(game.seconds[WHITE], 4)
        turns = len(game.win_rates[BLACK]), len(game.win_rates[WHITE])
        moves = len(game.transcript.moves)
        result = Result(*game.fixture, winner, text, ending, detail, moves, seconds, turns)
        self._finished.append((result, game.transcript))

    def _vacate(self, slot: int) -> _Game:
        heapq.heappush(self._free, slot)
        return self._games.pop(slot)

    def _colour(self, slot: int) -> int:
        return WHITE if self._games[slot].rounds % 2 else BLACK


def _rounds(result: Result, opening: int) -> int:
    """How many rounds a game took part in. Its last may have brought no move."""
    return min(opening, result.moves) + sum(result.turns)


def settle(state: State, claims: Sequence[np.ndarray | None], can_play_on: bool) -> float | None:
    """Black's lead at the end, or None if the game must be played out.

    Args:
        state: The finished game.
        claims: The stones that each player takes for dead; None from one that cannot say. With no
            claims, the game has been played out, and every stone is alive.
        can_play_on: Whether both players know how to capture what they claim.
    """
    from jaxgo.territory import count

    made = [claim for claim in claims if claim is not None]
    if not claims or (len(made) == 2 and made[0].any() and (made[0] == made[1]).all()):
        return count(state, dead=made[0] if made else np.zeros(state.rules.size)).score
    lead = count(state).score
    is_disputed = any(np.sign(count(state, dead=claim).score) != np.sign(lead) for claim in made)
    # Under territory scoring, a capture that the opponent answers with a pass costs points.
    return None if is_disputed and can_play_on and state.rules.scoring == "area" else lead
