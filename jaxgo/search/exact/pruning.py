"""The searches that skip what cannot change the value: alpha-beta, Scout and MTD(f)."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from jaxgo.search.exact.games import Solution, TwoPlayerGame, horizon, legal_children, stuck
from jaxgo.search.exact.table import GUESS, PROOF, Bound, Path, Support, Table

TABLE_SIZE = 500_000

# A value; why the true one is no lower, and no higher, if that is known; and the move, if any.
Found = tuple[float, Support | None, Support | None, Any]


def alpha_beta(
    game: TwoPlayerGame,
    depth: int | None = None,
    *,
    window: tuple[float, float] = (-math.inf, math.inf),
    fail_hard: bool = False,
    table: int = 0,
) -> Solution:
    """Negamax that leaves a node as soon as one move refutes the way to it.

    Args:
        game: The game.
        depth: How many moves to look ahead; by default, to the end.
        window: A value outside this range is only bounded.
        fail_hard: Such a bound is the window's edge. By default it is the best that was found.
        table: How many nodes the transposition table holds.
    """
    if not window[0] < window[1]:
        raise ValueError(f"a window runs from a lower value to a higher one, not {window}")
    searcher, root = Searcher(game, table, fail_hard=fail_hard), Root(game, game.root())
    return searcher.solution(root, searcher.within(root, horizon(depth), *window), depth)


def scout(game: TwoPlayerGame, depth: int | None = None, *, table: int = 0) -> Solution:
    """Alpha-beta that only tests whether each later move beats the best, and measures it if so."""
    searcher, root = Searcher(game, table, scouts=True), Root(game, game.root())
    return searcher.solution(root, searcher.within(root, horizon(depth)), depth)


def mtdf(
    game: TwoPlayerGame, depth: int | None = None, *, guess: float = 0.0, table: int = TABLE_SIZE
) -> Solution:
    """Close in on the value from a guess, by null-window searches that share a table."""
    if not math.isfinite(guess):
        raise ValueError(f"the guess must be a finite number, not {guess}")
    searcher, root = Searcher(game, table), Root(game, game.root())
    return searcher.solution(root, searcher.close_in(root, horizon(depth), guess), depth)


class Root:
    """A node to search from, with what is proved of it.

    Attributes:
        lower: Its value is at least this.
        upper: And at most this.
        sure_move: A move that reaches `lower`, if one is known.
    """

    def __init__(self, game: TwoPlayerGame, node: Any) -> None:
        self.node = node
        self.lower, self.upper = (
            (game.value(node),) * 2 if game.is_over(node) else game.bounds(node)
        )
        self.sure_move: Any = None


class Searcher:
    """Fail-soft alpha-beta, which also finds what each bound rests on.

    Attributes:
        pause: Called before each expansion. It may raise to end the search, and the searcher.
    """

    def __init__(
        self, game: TwoPlayerGame, table: int, *, scouts: bool = False, fail_hard: bool = False
    ) -> None:
        self.game, self.table, self.path = game, Table(table), Path()
        self._has_table, self._scouts, self._fail_hard = table > 0, scouts, fail_hard
        self.nodes = 0
        self.pause: Callable[[], None] = lambda: None
        for position in game.earlier():
            self.path.enter(position)

    def within(
        self, root: Root, depth: float, alpha: float = -math.inf, beta: float = math.inf
    ) -> tuple[float, Any]:
        """One search: its value and its move."""
        value, low, high, move = self._search(root.node, depth, alpha, beta, needs_move=True)
        if low and low.is_proof and value >= root.lower:
            root.lower, root.sure_move = value, move
        if high and high.is_proof:
            root.upper = min(root.upper, value)
            if value == -math.inf:  # No move can fail high, and none is worse than another.
                root.sure_move = move
        return value, move

    def close_in(self, root: Root, depth: float, guess: float) -> tuple[float, Any]:
        """MTD(f). The move comes from the last search that failed high."""
        lower, upper, move = -math.inf, root.upper, None
        value = min(max(guess, root.lower), root.upper)
        while lower < upper:
            beta = math.nextafter(value, math.inf) if value == lower else value
            value, tried = self.within(root, depth, math.nextafter(beta, -math.inf), beta)
            if value >= beta or move is None:
                move = tried
            lower, upper = (value, upper) if value >= beta else (lower, value)
        return lower, move

    def _search(
        self, node: Any, depth: float, alpha: float, beta: float, needs_move: bool = False
    ) -> Found:
        game = self.game
        self.nodes += 1
        if game.is_over(node):
            return game.value(node), PROOF, PROOF, None
        least, most = game.bounds(node)
        if not needs_move:
            if least >= beta or least == most:
                return least, PROOF, PROOF if least == most else None, None
            if most <= alpha:
                return most, None, PROOF, None

        position, key = game.position(node), game.key(node) if self._has_table else None
        self.path.enter(position)
        entry = self.table.find(key) if self._has_table else None
        found: Found | None = None
        if entry and not needs_move:
            found = self._recall(entry.lowers, entry.uppers, depth, alpha, beta)
        if found is None and depth <= 0:
            value = min(max(game.value(node), least), most)
            found = value, GUESS, GUESS, None
        if found is None:
            self.pause()
            hint = entry.move if entry else None
            found = self._try_moves(node, position, hint, depth, alpha, beta, most)
            if self._has_table:
                value, low, high, move = found
                lower, upper = (why and Bound(value, depth, why) for why in (low, high))
                self.table.store(key, lower, upper, move)  # type: ignore[arg-type]
        self.path.leave()
        return found

    def _recall(
        self, lowers: list[Bound], uppers: list[Bound], depth: float, alpha: float, beta: float
    ) -> Found | None:
        low = self._first([bound for bound in lowers if bound.value >= beta], depth)
        high = self._first([bound for bound in uppers if bound.value <= alpha], depth)
        if high and (not low or high.support.is_proof):
            return high.value, None, high.support, None
        if low:
            return low.value, low.support, None, None
        for bound in lowers:
            if bound.value > alpha and self._first([bound], depth):
                high = self._first([each for each in uppers if each.value == bound.value], depth)
                if high:
                    return bound.value, bound.support, high.support, None
        return None

    def _first(self, bounds: list[Bound], depth: float) -> Bound | None:
        for bound in bounds:
            if (bound.support.is_proof or bound.depth >= depth) and self.path.allows(bound.support):
                return bound
        return None

    def _try_moves(
        self,
        node: Any,
        position: Hashable,
        hint: Any,
        depth: float,
        alpha: float,
        beta: float,
        most: float,
    ) -> Found:
        game, past = self.game, self.path.positions
        children = game.children(node)
        hint = self._refutation(children, beta, hint)
        if hint is not None:
            children = sorted(children, key=lambda pair: pair[0] != hint)
        best: tuple[float, Support | None, Any, Hashable | None] | None = None
        is_proof, needs, avoids, has_upper = True, set(), 0, True
        floor = alpha
        for move, child in children:
            reached = game.position(child)
            if reached is not None and game.may_repeat(move):
                reached = None
            if reached in past:
                needs.add(reached)
                continue
            null = math.nextafter(floor, math.inf) if self._scouts and best else beta
            value, low, high, _ = self._search(child, depth - 1, -null, -floor)
            if null < beta and floor < -value < beta:
                value, low, high, _ = self._search(child, depth - 1, -beta, -floor)
            if best is None or -value > best[0]:
                best = -value, high, move, reached
            if -value >= beta or (-value >= most and high):
                has_upper = False
                break
            floor = max(floor, -value)
            if low:
                is_proof, avoids = is_proof and low.is_proof, avoids | low.avoids
                needs.update(low.needs)
            else:
                has_upper = False
        if best is None:
            raise stuck(node)

        # The node's own position has been played on every path to it.
        value, low, move, reached = best
        if low and (reached is not None or position in low.needs):
            own = 0 if reached is None else self.path.bit(reached)
            low = Support(low.is_proof, low.needs - {position}, low.avoids | own)
        needs.discard(position)
        high = Support(is_proof, frozenset(needs) or PROOF.needs, avoids) if has_upper else None
        high = PROOF if value >= most else high
        if self._fail_hard and not alpha <= value <= beta:
            return (beta, low, None, move) if value > beta else (alpha, None, high, move)
        return value, low, high, move

    def _refutation(self, children: Sequence[tuple[Any, Any]], beta: float, otherwise: Any) -> Any:
        """A move that is already proved to cut off. An estimate might pre-empt it."""
        game = self.game
        for move, child in children if self._has_table else ():
            if game.position(child) in self.path.positions and not game.may_repeat(move):
                continue
            if (game.value(child) if game.is_over(child) else game.bounds(child)[1]) <= -beta:
                return move
            entry = self.table.find(game.key(child))
            if entry and self._first([b for b in entry.uppers if b.value <= -beta], math.inf):
                return move
        return otherwise

    def line(self, root: Root, first: Any, longest: float) -> tuple[Any, ...]:
        """A move, and then the table's favourites."""
        line: list[Any] = []
        node, move, past = root.node, first, {*self.game.earlier()}
        while move is not None and len(line) < longest and not self.game.is_over(node):
            past.add(self.game.position(node))
            after = [n for m, n in legal_children(self.game, node, past) if m == move]
            if not after:
                break
            line.append(move)
            node = after[0]
            entry = self.table.find(self.game.key(node)) if self._has_table else None
            move = entry.move if entry else None
        return tuple(line)

    def solution(self, root: Root, found: tuple[float, Any], depth: int | None) -> Solution:
        """With only the first move of the line, since a cut-off says nothing of the rest."""
        value, move = found
        if root.lower == root.upper and root.sure_move is not None:
            value, move = root.lower, root.sure_move
        moves = () if move is None else (move,)
        return Solution(value, root.lower, root.upper, moves, moves, self.nodes, depth)
