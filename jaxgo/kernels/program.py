"""Programs over 32-bit words: straight lines of simple operations, and loops.

Every word is an int32, and a flag is 0 or -1. A shift is always by less than 32, and a division
is by a positive constant. "load" reads the lane's own row of a table, at a word plus a constant.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np


class Register:
    """A word that is not known until the program runs."""

    __slots__ = ()


Word: TypeAlias = Register | int


class Step(NamedTuple):
    result: Register
    operation: str
    operands: tuple[Word, ...]


class Loop(NamedTuple):
    """It runs `turns` times; or, with None, while the first carried word is set in any lane."""

    turns: int | None
    carried: Sequence[Register]  # These hold the results too.
    first: Sequence[Word]
    body: list["Step | Loop"]
    next: Sequence[Word]


class Machine(NamedTuple):
    """What runs a program. Its values are vectors of words, one for each lane."""

    operations: dict[str, Callable[..., Any]]
    constant: Callable[[int], Any]
    loop: Callable[[int | None, Callable[[list[Any]], list[Any]], list[Any]], list[Any]]


def _unsigned(words: Any) -> np.ndarray:
    return np.asarray(words).view(np.uint32)


NUMPY: dict[str, Callable[..., Any]] = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": lambda a, b: (a - np.fmod(a, b)) // b,
    "max": np.maximum,
    "min": np.minimum,
    "shift_left": np.left_shift,
    "shift_right_arithmetic": np.right_shift,
    "shift_right_logical": lambda a, b: (_unsigned(a) >> _unsigned(b)).view(np.int32),
    "eq": lambda a, b: -(a == b).astype(np.int32),
    "lt": lambda a, b: -(a < b).astype(np.int32),
    "select": lambda flag, a, b: np.where(flag, a, b),
    "population_count": lambda a: np.bitwise_count(_unsigned(a)).astype(np.int32),
    "clz": lambda a: 32 - np.frexp(_unsigned(a).astype(np.float64))[1].astype(np.int32),
}
# The operand that changes nothing. A commutative operation has its constant second.
_NEUTRAL = {"and": -1, "mul": 1, "div": 1} | dict.fromkeys(
    ("or", "xor", "add", "sub", "shift_left", "shift_right_arithmetic", "shift_right_logical"), 0
)
_COMMUTATIVE = frozenset({"and", "or", "xor", "add", "mul", "max", "min", "eq"})


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
    arguments: Sequence[Register]
    body: list[Step | Loop]
    results: Sequence[Word]

    def run(self, machine: Machine, arguments: Sequence[Any]) -> list[Any]:
        values = dict(zip(self.arguments, arguments, strict=True))
        return _run(machine, self.body, values, self.results)

    def with_numpy(self, words: Any, table: Any = None) -> np.ndarray:
        """From int32[arguments, lanes] to int32[results, lanes], an operation at a time."""

        def loop(turns: int | None, body: Callable[..., list[Any]], carry: list[Any]) -> list[Any]:
            for _ in range(turns or 0):
                carry = body(carry)
            while turns is None and carry[0].any():
                carry = body(carry)
            return carry

        words = np.asarray(words)
        lanes, operations = np.arange(words.shape[1]), dict(NUMPY)
        if table is not None:
            rows = np.asarray(table).view(np.int32).reshape(len(lanes), -1)
            operations["load"] = lambda start, offset: rows[lanes, start + offset]
        machine = Machine(operations, lambda word: np.full(len(lanes), word, np.int32), loop)
        return np.stack(self.run(machine, list(words)))


def _run(
    machine: Machine, body: list[Step | Loop], values: dict[Any, Any], results: Sequence[Word]
) -> list[Any]:
    def vectors(words: Sequence[Word]) -> list[Any]:
        return [machine.constant(word) if isinstance(word, int) else values[word] for word in words]

    def turn(loop: Loop) -> Callable[[list[Any]], list[Any]]:
        return lambda carry: _run(
            machine, loop.body, values | dict(zip(loop.carried, carry, strict=True)), loop.next
        )

    for step in body:
        if isinstance(step, Step):
            operands = (np.int32(x) if isinstance(x, int) else values[x] for x in step.operands)
            values[step.result] = machine.operations[step.operation](*operands)
        else:
            last = machine.loop(step.turns, turn(step), vectors(step.first))
            values.update(zip(step.carried, last, strict=True))
    return vectors(results)


class Builder:
    """Writes a program. It folds constants, and computes nothing twice."""

    def __init__(self) -> None:
        self.body: list[Step | Loop] = []
        self._known: dict[tuple[Any, ...], Register] = {}

    def __call__(self, operation: str, *operands: Word) -> Word:
        if operation in _COMMUTATIVE and isinstance(operands[0], int):
            operands = operands[::-1]
        if (folded := _folded(operation, *operands)) is not None:
            return folded
        if (key := (operation, *operands)) not in self._known:
            self._known[key] = Register()
            self.body.append(Step(self._known[key], operation, operands))
        return self._known[key]

    def loop(
        self,
        turns: int | None,
        first: Sequence[Word],
        body: Callable[[Sequence[Word]], Sequence[Word]],
    ) -> Sequence[Word]:
        carried = [Register() for _ in first]
        with self._inside() as steps:
            following = body(carried)
        self.body.append(Loop(turns, carried, first, steps, following))
        return carried

    def steps_for(self, results: Sequence[Word]) -> tuple[list[Step | Loop], set[Word]]:
        """The steps that these words depend on, and every word that is read."""
        read = set(results)
        return _needed(self.body, read), read

    @contextlib.contextmanager
    def _inside(self) -> Iterator[list[Step | Loop]]:
        outside = self.body, self._known
        self.body, self._known = [], dict(self._known)
        yield self.body
        self.body, self._known = outside


def _folded(operation: str, *operands: Word) -> Word | None:
    """The result, if it takes no work when the program runs."""
    if operation != "load" and all(isinstance(operand, int) for operand in operands):
        return int(NUMPY[operation](*(np.array([x], np.int32) for x in operands))[0])
    match operation, *operands:
        case "select", int(flag), _, _:
            return operands[1 if flag else 2]
        case "select", _, yes, no if yes == no:
            return operands[1]
        case _, _, int(other) if _NEUTRAL.get(operation) == other:
            return operands[0]
        case ("and" | "mul", _, 0) | ("or", _, -1):
            return operands[1]
        case "shift_left" | "shift_right_arithmetic" | "shift_right_logical", 0, _:
            return 0
    return None


def _needed(body: list[Step | Loop], wanted: set[Word]) -> list[Step | Loop]:
    """The steps that the wanted words depend on. What those read joins `wanted`."""
    kept: list[Step | Loop] = []
    for step in reversed(body):
        if isinstance(step, Loop):
            wanted.update(step.first, step.next)
            kept.append(step._replace(body=_needed(step.body, wanted)))
        elif step.result in wanted:
            wanted.update(step.operands)
            kept.append(step)
    return kept[::-1]
