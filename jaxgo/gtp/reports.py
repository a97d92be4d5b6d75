"""The arguments and the lines of `lz-analyze` and `kata-analyze`."""

import dataclasses
import math

import numpy as np

from jaxgo.analysis import Analysis
from jaxgo.go.coordinates import move_name
from jaxgo.go.rules import Rules
from jaxgo.gtp import protocol
from jaxgo.players import Candidate

_SHORTEST_INTERVAL = 0.02
# KataGo's switches for figures that we do not have, and may leave out.
_IGNORED = ("minmoves", "ownershipstdev", "movesownership", "movesownershipstdev", "pvvisits")


@dataclasses.dataclass
class Request:
    """What a controller asked to see."""

    rules: Rules
    is_kata: bool
    colour: int
    interval: float = 1.0
    most_moves: int | None = None
    has_ownership: bool = False
    has_root: bool = False
    hidden: set[int] = dataclasses.field(default_factory=set)

    def read(self, arguments: list[str]) -> "Request":
        """Take in `[colour] [centiseconds] [key value]...`."""
        words = [word.lower() for word in reversed(arguments)]
        try:
            while words:
                self._read_one(words.pop(), words)
        except IndexError:
            raise ValueError("syntax error: the last argument lacks its value") from None
        return self

    def _read_one(self, word: str, rest: list[str]) -> None:
        if word in ("b", "w", "black", "white"):
            self.colour = protocol.colour(word)
        elif word == "interval" or not word.isalpha():
            centiseconds = protocol.real(rest.pop() if word == "interval" else word, 0)
            self.interval = max(centiseconds / 100, _SHORTEST_INTERVAL)
        elif word == "maxmoves":
            self.most_moves = max(protocol.whole(rest.pop()), 1)
        elif word == "ownership":
            self.has_ownership = _switch(rest.pop()) and self.is_kata
        elif word == "rootinfo":
            self.has_root = _switch(rest.pop()) and self.is_kata
        elif word in ("allow", "avoid"):
            colour, names, _ = protocol.colour(rest.pop()), rest.pop(), protocol.whole(rest.pop())
            moves = {
                protocol.vertex(self.rules, n) for n in names.split(",") if n and n != "resign"
            }
            if colour == self.colour:
                self.hidden |= (
                    moves if word == "avoid" else set(range(self.rules.num_moves)) - moves
                )
        elif word in (*_IGNORED, "pvedgevisits"):
            rest.pop()
        else:
            raise ValueError(f"syntax error: no analysis option {word[:20]!r}")

    def line(self, analysis: Analysis, owners: np.ndarray | None = None) -> str:
        """One report; empty if no move has been tried yet. All is for the player to move."""
        shown = [move for move in analysis.candidates if move.move not in self.hidden]
        parts = [self._info(move, order) for order, move in enumerate(shown[: self.most_moves])]
        if parts and self.has_root:
            parts.append(f"rootInfo visits {analysis.visits} winrate {analysis.win_rate:.6f}")
        if parts and owners is not None:
            parts += ["ownership", *(f"{owner + 0:.3f}" for owner in self.colour * owners.ravel())]
        return " ".join(parts)

    def _info(self, move: Candidate, order: int) -> str:
        # Two standard errors of a coin's rate.
        bound = max(move.win_rate - 1 / math.sqrt(move.visits), 0.0)
        rate, prior, lcb = (
            f"{share:.6f}" if self.is_kata else str(round(10_000 * share))
            for share in (move.win_rate, move.prior, bound)
        )
        line = " ".join(move_name(self.rules, step) for step in move.line)
        return (
            f"info move {move_name(self.rules, move.move)} visits {move.visits} winrate {rate} "
            f"prior {prior} lcb {lcb} order {order} pv {line}"
        )


def _switch(word: str) -> bool:
    if word not in ("true", "false"):
        raise ValueError(f"syntax error: {word[:20]!r} is neither true nor false")
    return word == "true"
