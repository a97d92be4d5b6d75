"""Runs PTX text as NVIDIA's manual (Parallel Thread Execution ISA) defines it. It imports no jaxgo.

It knows the integer instructions, and refuses all else. A register is a vector over all the
threads. Threads that have branched apart take turns, the one furthest behind first. Where a card
would do something undefined or fatal, this raises `Fault`; what is not yet written holds noise.
"""

import collections
import functools
import re

import numpy as np

FIRST_ADDRESS = 0x7F00_0000_0000
APART = 1 << 40  # buffers lie so far apart that an address cut to 32 bits hits none
STORAGE = {"b32": np.uint32, "b64": np.uint64, "pred": np.bool_}
TESTS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "ge": np.greater_equal}


class Fault(Exception):
    pass


def dtype_of(kind):
    return np.dtype(f"{'i' if kind[0] == 's' else 'u'}{int(kind[1:]) // 8}")


def divide(a, b):
    if (b == 0).any():
        raise Fault("division by zero")
    a, b = a.astype(np.int64), b.astype(np.int64)
    return abs(a) // abs(b) * np.sign(a) * np.sign(b)


def shift(direction, a, amount):
    """An amount beyond the width counts as the width."""
    return direction(a.astype(np.int64), np.minimum(amount, np.uint32(32)))


def leading_zeros(a):
    for step in (1, 2, 4, 8, 16):
        a = a | a >> np.uint32(step)
    return np.bitwise_count(~a)


def meaning(opcode):
    """The function, the type of its result, and those of its operands."""
    match opcode.split("."):
        case ["mov", "b32" | "u32" as kind] | ["cvta", "to", "global", "u64" as kind]:
            return np.positive, kind, [kind]
        case ["and" | "or" | "xor" as name, "b32"]:
            return getattr(np, f"bitwise_{name}"), "b32", ["b32"] * 2
        case ["add" | "sub" | "max" | "min" | "div" as name, "s32" | "u32" | "s64" as kind]:
            table = {"add": np.add, "sub": np.subtract, "max": np.maximum, "min": np.minimum}
            return table.get(name, divide), kind, [kind] * 2
        case ["mul", "lo", "s32" | "u32" as kind]:
            return np.multiply, kind, [kind] * 2
        case ["mad", "lo" | "wide" as part, "s32" | "u32" as kind]:
            whole = kind if part == "lo" else kind[0] + "64"
            return lambda a, b, c: a.astype(c.dtype) * b + c, whole, [kind, kind, whole]
        case ["shl", "b32" as kind]:
            return functools.partial(shift, np.left_shift), kind, [kind, "u32"]
        case ["shr", "b32" | "u32" | "s32" as kind]:
            return functools.partial(shift, np.right_shift), kind, [kind, "u32"]
        case ["popc", "b32"]:
            return np.bitwise_count, "u32", ["b32"]
        case ["clz", "b32"]:
            return leading_zeros, "u32", ["b32"]
        case ["set", test, "s32" | "u32", "s32" | "u32" as kind] if test in TESTS:
            return lambda a, b: np.negative(TESTS[test](a, b).view(np.int8)), "s32", [kind] * 2
        case ["setp", test, "s32" | "u32" as kind] if test in TESTS:
            return TESTS[test], "pred", [kind] * 2
        case ["selp", "b32"]:
            return lambda a, b, flag: np.where(flag, a, b), "b32", ["b32", "b32", "pred"]
    raise Fault(f"unknown instruction {opcode}")


class Launch:
    """One entry of a module, bound to the registers of some blocks' threads."""

    def __init__(self, text, name, blocks, threads):
        head = r"\.version \d+\.\d+\s+\.target sm_\d+\s+\.address_size 64\s+\.visible \.entry "
        found = re.fullmatch(
            head + rf"{name}\((.*?)\)\s*(?:\.maxntid (\d+), 1, 1)?\s*\{{(.*)\}}\s*", text, re.S
        )
        if not found or threads > int(found[2] or 1024):
            raise Fault(f"no entry {name} for blocks of {threads}")
        self.parameters = re.findall(r"\.param \.u64 (\w+)", found[1])
        self.count = len(blocks) * threads
        self.noise = np.random.default_rng(0).integers(2**63, size=self.count, dtype=np.uint64)
        self.declared = {}
        self.registers = {
            "%ctaid.x": np.repeat(np.array(blocks, np.uint32), threads),
            "%tid.x": np.tile(np.arange(threads, dtype=np.uint32), len(blocks)),
        }
        # A stretch runs straight through, and then may jump: (instructions, guard, target).
        self.stretches, self.labels, straight = [], {}, []
        for label, statement in re.findall(r"\s*(?:(\w+):|([^;]+);)", found[3]):
            if declaration := re.fullmatch(r"\.reg \.(\w+) (%[a-z]+)<(\d+)>", statement):
                self.declared[declaration[2]] = STORAGE[declaration[1]], int(declaration[3])
            elif jump := re.fullmatch(r"(?:@(%\w+) )?(?:ret|bra (\w+))", statement):
                guard = self.operand(jump[1], "pred") if jump[1] else True
                self.stretches.append((straight, guard, jump[2]))
                straight = []
            elif label:
                self.stretches.append((straight, False, None))
                straight, self.labels[label] = [], len(self.stretches)
            else:
                straight.append(self.instruction(*statement.split(" ", 1)))
        if straight:
            raise Fault("the entry does not end with ret")

    def operand(self, text, kind):
        """A view of a register, or a number."""
        dtype = np.dtype(bool) if kind == "pred" else dtype_of(kind)
        if not text.startswith("%"):
            if not re.fullmatch(r"0|-?[1-9]\d*", text):
                raise Fault(f"{text} is no decimal number")
            return np.array([int(text) % 2**64], np.uint64).astype(dtype)
        if text not in self.registers:
            prefix, number = re.fullmatch(r"(%[a-z]+)(\d+)", text).groups()
            storage, count = self.declared.get(prefix, (None, 0))
            if int(number) >= count:
                raise Fault(f"{text} is not declared")
            self.registers[text] = self.noise.astype(storage)
        if self.registers[text].itemsize != dtype.itemsize:
            raise Fault(f"{text} is not of type {kind}")
        return self.registers[text].view(dtype)

    def instruction(self, opcode, operands):
        """A function of the threads that are active."""
        first, *others = operands.split(", ")
        match opcode.split("."):
            case ["ld", "param", "u64"]:
                buffer = self.parameters.index(others[0].strip("[]"))
                target, address = self.operand(first, "u64"), FIRST_ADDRESS + buffer * APART
                return lambda active: np.copyto(target, np.uint64(address), where=active)
            case ["ld", "global", "b32"]:
                return functools.partial(self.load, self.operand(first, "b32"), self.at(*others))
            case ["st", "global", "b8" | "b32" as kind]:
                # A register may be wider than what is stored; its low bits are taken.
                value = self.operand(*others, "b32")
                return functools.partial(self.store, value, self.at(first), dtype_of(kind))
        function, result, kinds = meaning(opcode)
        target = self.operand(first, result)
        sources = [self.operand(*pair) for pair in zip(others, kinds, strict=True)]
        if isinstance(function, np.ufunc):
            return lambda active: function(*sources, out=target, where=active)
        return lambda active: np.copyto(target, function(*sources), "unsafe", active)

    def at(self, text):
        register, offset = re.fullmatch(r"\[(%\w+)(?:\+(-?\d+))?\]", text).groups("0")
        if not -(2**31) <= int(offset) < 2**31:
            raise Fault(f"the offset in {text} has more than 32 bits")
        return self.operand(register, "s64"), int(offset)

    def reach(self, place, dtype, active):
        """The buffer's number, its elements, and the active threads' indices in them."""
        addresses = place[0][active] + (place[1] - FIRST_ADDRESS)
        number = int(addresses[0]) // APART
        offsets = addresses - number * APART
        if not 0 <= number < len(self.memory) or not (
            offsets.min() >= 0 and offsets.max() + dtype.itemsize <= self.memory[number].size
        ):
            raise Fault("illegal address")
        if (offsets % dtype.itemsize).any():
            raise Fault("misaligned address")
        memory = self.memory[number]
        return (
            number,
            memory[: memory.size & -dtype.itemsize].view(dtype),
            offsets // dtype.itemsize,
        )

    def load(self, target, place, active):
        _, elements, indices = self.reach(place, target.dtype, active)
        target[active] = elements[indices]

    def store(self, value, place, dtype, active):
        number, elements, indices = self.reach(place, dtype, active)
        if number < self.inputs:
            raise Fault("a store into an operand")
        elements[indices] = value[active].astype(dtype)

    def run(self, operands, results):
        """Fill the results, which are C-contiguous arrays."""
        if len(operands) + len(results) != len(self.parameters):
            raise Fault("the wrong number of buffers")
        self.memory = [np.ravel(x).view(np.uint8) for x in (*operands, *results)]
        self.inputs = len(operands)
        waiting = collections.defaultdict(lambda: np.zeros(self.count, bool))
        waiting[0] |= True
        while waiting:
            active = waiting.pop(number := min(waiting))
            instructions, guard, label = self.stretches[number]
            for instruction in instructions:
                instruction(active)
            if (staying := active & ~np.asarray(guard)).any():
                waiting[number + 1] |= staying
            if label and (jumping := active & guard).any():
                waiting[self.labels[label]] |= jumping
