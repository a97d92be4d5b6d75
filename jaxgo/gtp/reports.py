"""The arguments and the lines of `lz-analyze` and `kata-analyze`."""

import dataclasses
import math

import numpy as np

from jaxgo.engine.search import Analysis, bans, ownership
from jaxgo.engine.transcript import Transcript, colour_of
from jaxgo.go.coordinates import move_name
from jaxgo.go.rules import Rules
from jaxgo.gtp import protocol
from jaxgo.players import Candidate

_SHORTEST_INTERVAL = 0.02
# KataGo's switches for figures that we do not have, and may leave out.
_IGNORED = ("minmoves", "ownershipstdev", "movesownershipstdev", "pvvisits")


@dataclasses.dataclass
class Request:
    """What a controller asked to see."""

    game: Transcript
    is_kata: bool
    interval: float = 1.0
    most_moves: int | None = None
    has_ownership: bool = False
    has_moves_ownership: bool = False
    has_root: bool = False
    may_play_out: bool = True  # for the ownership, if the search has none
    bans: np.ndarray | None = None
    _avoided: list[tuple[int, np.ndarray, int]] = dataclasses.field(default_factory=list)
    _allowed: dict[int, tuple[np.ndarray, int]] = dataclasses.field(default_factory=dict)

    def read(self, arguments: list[str]) -> "Request":
        """Take in `[colour] [centiseconds] [key value]...`."""
        words = [word.lower() for word in reversed(arguments)]
        try:
            while words:
                self._read_one(words.pop(), words)
        except IndexError:
            raise ValueError("syntax error: the last argument lacks its value") from None
        others = [(colour, ~moves, depth) for colour, (moves, depth) in self._allowed.items()]
        self.bans = bans(self.game.rules, self._avoided + others)
        return self

    def _read_one(self, word: str, rest: list[str]) -> None:
        if word in ("b", "w", "black", "white"):
            self.game = self.game.turned(colour_of(word))
        elif word == "interval" or not word.isalpha():
            centiseconds = protocol.real(rest.pop() if word == "interval" else word, 0)
            self.interval = max(centiseconds / 100, _SHORTEST_INTERVAL)
        elif word == "maxmoves":
            self.most_moves = max(protocol.whole(rest.pop()), 1)
        elif word == "ownership":
            self.has_ownership = _switch(rest.pop()) and self.is_kata
        elif word == "movesownership":
            self.has_moves_ownership = _switch(rest.pop()) and self.is_kata
        elif word == "rootinfo":
            self.has_root = _switch(rest.pop()) and self.is_kata
        elif word in ("allow", "avoid"):
            colour, moves = colour_of(rest.pop()), _listed(self.game.rules, rest.pop())
            depth = protocol.whole(rest.pop())
            if word == "allow":  # Several lists add up.
                before, deepest = self._allowed.get(colour, (moves, 0))
                self._allowed[colour] = moves | before, max(depth, deepest)
            else:
                self._avoided.append((colour, moves, depth))
        elif word in (*_IGNORED, "pvedgevisits"):
            rest.pop()
        else:
            raise ValueError(f"syntax error: no analysis option {word[:20]!r}")

    def line(self, analysis: Analysis) -> str:
        """One report; empty if no move has been tried yet. All is for the player to move."""
        shown = analysis.candidates
        if self.bans is not None:  # A user's own search may not know of them.
            shown = [move for move in shown if not self.bans[int(self.game.to_play < 0), move.move]]
        parts = [self._info(move, order) for order, move in enumerate(shown[: self.most_moves])]
        if parts and self.has_root:
            rate = f"winrate {analysis.win_rate:.6f}"
            parts.append(f"rootInfo visits {analysis.visits} {rate}{self._lead(analysis.lead)}")
        if parts and self.has_ownership and (self.may_play_out or analysis.ownership is not None):
            parts.append(f"ownership {_listing(ownership(analysis, self.game))}")
        return " ".join(parts)

    def _info(self, move: Candidate, order: int) -> str:
        # Two standard errors of a coin's rate.
        bound = max(move.win_rate - 1 / math.sqrt(move.visits), 0.0)
        rate, prior, lcb = (
            f"{share:.6f}" if self.is_kata else str(round(10_000 * share))
            for share in (move.win_rate, move.prior, bound)
        )
        line = " ".join(names := [move_name(self.game.rules, step) for step in move.line])
        if self.has_moves_ownership and move.ownership is not None:
            line += f" movesOwnership {_listing(move.ownership)}"
        return (
            f"info move {names[0]} visits {move.visits} winrate {rate}"
            f"{self._lead(move.lead)} prior {prior} lcb {lcb} order {order} pv {line}"
        )

    def _lead(self, lead: float) -> str:
        # Older GUIs read the lead under the second name.
        has_lead = self.is_kata and math.isfinite(lead)
        return f" scoreLead {lead:.3f} scoreMean {lead:.3f}" if has_lead else ""


def _listing(owners: np.ndarray) -> str:
    return " ".join(f"{owner + 0:.3f}" for owner in owners.ravel())


def _listed(rules: Rules, names: str) -> np.ndarray:
    """bool[moves], from a list such as "A1,pass,C3:D5", where a colon makes a rectangle."""
    listed = np.zeros(rules.num_moves, bool)
    for name in set(names.split(",")) - {"", "resign"}:
        corners = [protocol.vertex(rules, corner) for corner in name.split(":", 1)]
        if len(corners) > 1 and rules.pass_move in corners:
            raise ValueError("syntax error: a pass is no corner of a rectangle")
        rows, cols = np.divmod(corners, rules.cols)
        for row in range(rows.min(), rows.max() + 1):
            listed[row * rules.cols + cols.min() : row * rules.cols + cols.max() + 1] = True
    return listed


def _switch(word: str) -> bool:
    if word not in ("true", "false"):
        raise ValueError(f"syntax error: {word[:20]!r} is neither true nor false")
    return word == "true"
