"""A `Program` as PTX, NVIDIA's portable assembly. Each thread runs one lane, and its own loops.

The parameters are the addresses of the arguments' matrix, of any table, and of each result's
matrix. The card's driver compiles the text when it loads it.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxgo.kernels.ordering import with_memory
from jaxgo.kernels.program import Machine, Program

NAME = "jaxgo"
THREADS = 128  # in a block

INSTRUCTIONS = {
    "and": "and.b32",
    "or": "or.b32",
    "xor": "xor.b32",
    "add": "add.s32",
    "sub": "sub.s32",
    "mul": "mul.lo.s32",
    "div": "div.s32",
    "max": "max.s32",
    "min": "min.s32",
    "shift_left": "shl.b32",
    "shift_right_arithmetic": "shr.s32",
    "shift_right_logical": "shr.u32",
    "eq": "set.eq.s32.s32",
    "lt": "set.lt.s32.s32",
    "population_count": "popc.b32",
    "clz": "clz.b32",
}


class Matrix(NamedTuple):
    """A buffer that holds so many elements for each lane."""

    rows: int
    dtype: np.dtype  # of words; or of bytes, for a result that keeps only the low one of each
    axis: int  # of the lanes: 0 for [lanes, rows], and -1 for [rows, lanes]

    def shape(self, lanes: int) -> tuple[int, int]:
        return (lanes, self.rows) if self.axis == 0 else (self.rows, lanes)


def text(program: Program, lanes: int, given: Sequence[Matrix], results: Sequence[Matrix]) -> str:
    """The module. `given` is the arguments' matrix, and then any table, with its lanes first."""
    thread = _Thread(lanes, given, results)
    with_memory(program).run(thread.machine(), [])
    parameters = [f".param .u64 buffer{at}" for at in range(len(given) + len(results))]
    lines = [".version 7.0", ".target sm_60", ".address_size 64"]
    lines += [f".visible .entry {NAME}({', '.join(parameters)})", f".maxntid {THREADS}, 1, 1", "{"]
    lines += [f".reg .{kind} %{_PREFIXES[kind]}<{count}>;" for kind, count in thread.counts.items()]
    return "\n".join([*lines, *thread.lines, "ret;", "}", ""])


_PREFIXES = {"b32": "r", "b64": "a", "pred": "p"}


class _Thread:
    """Writes what one thread does. A value is a register's name, or a number."""

    def __init__(self, lanes: int, given: Sequence[Matrix], results: Sequence[Matrix]) -> None:
        self.lines: list[str] = []
        self.counts = dict.fromkeys(_PREFIXES, 0)
        self._lanes, self._matrices, self._loops = lanes, [*given, *results], itertools.count()
        self._places = [
            (at, row) for at, each in enumerate(results, len(given)) for row in range(each.rows)
        ]
        block, thread = self._word("mov.u32", "%ctaid.x"), self._word("mov.u32", "%tid.x")
        lane = self._word("mad.lo.u32", block, THREADS, thread)
        self.lines.append(f"@{self._new('pred', 'setp.ge.u32', lane, lanes)} ret;")
        self._starts = []  # of the lane's first element, in each buffer
        for at, each in enumerate(self._matrices):
            buffer = self._new("b64", "ld.param.u64", f"[buffer{at}]")
            buffer = self._new("b64", "cvta.to.global.u64", buffer)
            stride = each.dtype.itemsize * (each.rows if each.axis == 0 else 1)
            self._starts.append(self._new("b64", "mad.wide.u32", lane, stride, buffer))

    def machine(self) -> Machine:
        operations: dict[str, Callable[..., Any]] = {
            name: functools.partial(self._word, each) for name, each in INSTRUCTIONS.items()
        }
        operations |= {"select": self._select, "load": self._load}
        operations |= {"read": self._read, "write": self._write}
        return Machine(operations, lambda number: number, self._loop)

    def _new(self, kind: str, instruction: str, *operands: Any) -> str:
        register = f"%{_PREFIXES[kind]}{self.counts[kind]}"
        self.counts[kind] += 1
        self._do(instruction, register, *operands)
        return register

    def _word(self, instruction: str, *operands: Any) -> str:
        return self._new("b32", instruction, *operands)

    def _do(self, instruction: str, *operands: Any) -> None:
        self.lines.append(f"{instruction} {', '.join(map(str, operands))};")

    def _in_register(self, value: Any) -> str:
        return value if isinstance(value, str) else self._word("mov.b32", value)

    def _select(self, flag: str, yes: Any, no: Any) -> str:
        return self._word("selp.b32", yes, no, self._new("pred", "setp.ne.s32", flag, 0))

    def _address(self, buffer: int, row: int) -> str:
        # In 64 bits, which an offset within the brackets does not have.
        each = self._matrices[buffer]
        offset = int(row) * each.dtype.itemsize * (1 if each.axis == 0 else self._lanes)
        return f"[{self._new('b64', 'add.s64', self._starts[buffer], offset)}]"

    def _read(self, row: int) -> str:
        return self._word("ld.global.b32", self._address(0, row))

    def _load(self, start: Any, offset: int) -> str:
        address = self._new("b64", "mad.wide.u32", self._in_register(start), 4, self._starts[1])
        return self._word("ld.global.b32", f"[{address}+{4 * int(offset)}]")

    def _write(self, number: int, word: Any) -> None:
        buffer, row = self._places[number]
        bits = 8 * self._matrices[buffer].dtype.itemsize
        self._do(f"st.global.b{bits}", self._address(buffer, row), self._in_register(word))

    def _loop(
        self, turns: int | None, body: Callable[[list[Any]], list[Any]], first: list[Any]
    ) -> list[Any]:
        if turns is not None:

            def counted(carry: list[Any]) -> list[Any]:
                return [self._word("sub.s32", carry[0], 1), *body(carry[1:])]

            return self._loop(None, counted, [turns, *first])[1:]
        number = next(self._loops)
        carry = [self._word("mov.b32", word) for word in first]
        self.lines.append(f"again{number}:")
        self.lines.append(f"@{self._new('pred', 'setp.eq.s32', carry[0], 0)} bra done{number};")
        # By way of copies, since one carried word may take another's place.
        following = [self._word("mov.b32", word) for word in body(carry)]
        for register, word in zip(carry, following, strict=True):
            self._do("mov.b32", register, word)
        self.lines += [f"bra again{number};", f"done{number}:"]
        return carry
