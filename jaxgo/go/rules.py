"""Rule sets. They are static: each one is a compilation of its own."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any, Literal, ParamSpec, get_args

import jax

BLACK = 1
WHITE = -1
EMPTY = 0

MAX_SIZE = 52  # the largest board that SGF can name

Ko = Literal["simple", "positional", "situational"]
Scoring = Literal["area", "territory"]
Compensation = Literal["none", "n", "n-1"]
Tax = Literal["none", "seki", "all"]
Ties = Literal["draw", "black"]
Name = Literal[
    "chinese", "japanese", "korean", "aga", "new-zealand", "tromp-taylor", "ing", "stone-scoring"
]

NAMED: dict[str, dict[str, Any]] = {
    "chinese": {"ko": "positional", "compensation": "n"},
    "japanese": {"ko": "simple", "scoring": "territory"},
    "korean": {"ko": "simple", "scoring": "territory"},
    "aga": {"ko": "situational", "compensation": "n-1"},
    "new-zealand": {"ko": "situational", "suicide": True},
    "tromp-taylor": {"ko": "positional", "suicide": True},
    "ing": {"ko": "situational", "suicide": True, "compensation": "n", "ties": "black"},
    "stone-scoring": {"ko": "simple", "tax": "all"},
}

_Arguments = ParamSpec("_Arguments")


def _renewing_defaults(init: Callable[_Arguments, None]) -> Callable[_Arguments, None]:
    """Let a default that `dataclasses.replace` carries over be worked out anew.

    It passes the caller's changes first, and then the other fields in order, from `_replaced` on.
    """

    @functools.wraps(init)
    def renewed(*args: Any, **given: Any) -> None:
        if "_replaced" in given:
            carried = list(given)[list(given).index("_replaced") :]
            old = given.pop("_replaced")
            usual = {"tax": usual_tax(old.scoring), "max_moves": usual_limit(old.pass_move)}
            given |= {k: None for k, x in usual.items() if k in carried and given[k] == x}
        init(*args, **given)

    return renewed


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, init=False)
class Rules:
    """A board's shape and the rules played on it.

    Under `dataclasses.replace`, a `tax` or a `max_moves` that is the default, and is not named,
    follows the new scoring or size.

    Args:
        size: The side of a square board, or `(rows, cols)`; each from 1 to 52.
        ko: "simple" bans retaking a ko at once. "positional" bans any earlier board, and
            "situational" any earlier board with the same player to move.
        suicide: Whether a chain of two or more stones may take its own last liberty.
        scoring: "area" counts stones and territory; "territory" counts territory and prisoners.
        compensation: The points that White gets for n handicap stones.
        tax: "seki" leaves the eyes of a seki uncounted, and "all" also takes two points from every
            other group. The default is "seki" under territory scoring, and else "none".
        ties: With "black", Black wins a level count, as under Ing's rules.
        button: Whether the first pass earns half a point, and does not count towards the end.
        max_moves: The game ends after this many moves, passes included. The default is three
            times the number of points, and at least 64.
        mixed: Whether each game has a size of its own, up to `size`, so that one batch and one
            compilation hold them all. Its board lies at the top left of the arrays. Moves and the
            pass are numbered as on the whole board. A `max_moves` that is the whole board's default
            stands for each game's own default.
    """

    _replaced: dataclasses.InitVar[Any] = dataclasses.field(
        default=property(lambda self: self), kw_only=True
    )
    size: tuple[int, int]
    ko: Ko
    suicide: bool
    scoring: Scoring
    compensation: Compensation
    tax: Tax
    ties: Ties
    button: bool
    max_moves: int
    mixed: bool

    @_renewing_defaults
    def __init__(
        self,
        size: int | tuple[int, int] = 19,
        ko: Ko = "positional",
        suicide: bool = False,
        scoring: Scoring = "area",
        *,
        compensation: Compensation = "none",
        tax: Tax | None = None,
        ties: Ties = "draw",
        button: bool = False,
        max_moves: int | None = None,
        mixed: bool = False,
    ) -> None:
        rows, cols = _shape(size)
        limit = usual_limit(rows * cols) if max_moves is None else _whole("max_moves", max_moves)
        if limit < 1:
            raise ValueError(f"max_moves must be at least 1, not {limit}")
        fields = {
            "size": (rows, cols),
            "ko": _one_of("ko", ko, get_args(Ko)),
            "suicide": bool(_one_of("suicide", suicide, (False, True))),
            "scoring": _one_of("scoring", scoring, get_args(Scoring)),
            "compensation": _one_of("compensation", compensation, get_args(Compensation)),
            "tax": usual_tax(scoring) if tax is None else _one_of("tax", tax, get_args(Tax)),
            "ties": _one_of("ties", ties, get_args(Ties)),
            "button": bool(_one_of("button", button, (False, True))),
            "max_moves": limit,
            "mixed": bool(_one_of("mixed", mixed, (False, True))),
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    @classmethod
    def named(cls, name: str, size: int | tuple[int, int] = 19, **changes: Any) -> "Rules":
        """A rule set by its name, with any changes.

        The names are "chinese", "japanese", "korean", "aga", "new-zealand", "tromp-taylor", "ing"
        and "stone-scoring".
        """
        return cls(size, **{**NAMED[_one_of("the rule set", name, tuple(NAMED))], **changes})

    @property
    def rows(self) -> int:
        return self.size[0]

    @property
    def cols(self) -> int:
        return self.size[1]

    @property
    def pass_move(self) -> int:
        """The move that passes, which is also the number of points."""
        return self.rows * self.cols

    @property
    def num_moves(self) -> int:
        """The length of a legal mask or a policy: every point, then the pass."""
        return self.rows * self.cols + 1


_UsualTax = str  # Pickles of rules from commit cee9038 name it.


def usual_tax(scoring: str) -> Tax:
    return "seki" if scoring == "territory" else "none"


def usual_limit(points: Any) -> Any:
    """The default `max_moves`, for a number of points or an array of them."""
    return 3 * points + (64 - 3 * points) * (points < 22)


def _shape(size: Any) -> tuple[int, int]:
    sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if len(sides) != 2:
        raise ValueError(f"size must be a number or (rows, cols), not {size!r}")
    rows, cols = (_whole("size", side) for side in sides)
    if not (1 <= rows <= MAX_SIZE and 1 <= cols <= MAX_SIZE):
        raise ValueError(f"boards go from 1x1 to {MAX_SIZE}x{MAX_SIZE}, not {rows}x{cols}")
    return rows, cols


def _whole(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ValueError(f"{name} must be a whole number, not {value!r}") from None


def for_play(rules: Rules) -> Rules:
    """Just what bears on moves, so that rules that differ in counting share a compilation."""
    kept: Any = {"button": rules.button, "max_moves": rules.max_moves, "mixed": rules.mixed}
    return Rules(rules.size, rules.ko, rules.suicide, **kept)


def require_one_size(rules: Rules, what: str) -> None:
    if rules.mixed:
        raise ValueError(f"{what} needs rules for one board size, not mixed ones")


def _one_of(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}; not {value!r}")
    return value
