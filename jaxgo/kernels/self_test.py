"""Before its first kernel, a process tries a small one on its own card, against NumPy."""

import contextlib
import functools
import logging
import threading
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxgo.kernels import consensus, cuda
from jaxgo.kernels.program import NUMPY, Builder, Program, Register, Word
from jaxgo.kernels.ptx import Matrix

_EDGES = (0, 1, 2, 31, 32, 255, 256, 2**31 - 1, -(2**31), -32, -7, -1)
_LANES = 200  # a block, and a part of one
_TABLE = 11  # words for each lane
_BYTES = 3  # the last results are narrow
_AXES = (0, -1) * 3  # With five launches or more, XLA uses a command buffer, as in a real program.

_one_at_a_time = threading.Lock()


def fault() -> str:
    """Nothing if the cards, those of the other processes too, run kernels correctly."""
    with _one_at_a_time:
        return _verdict()


def fall_back(reason: str) -> None:
    """Say in one line why there is no kernel."""
    line = " ".join(reason.split())[:300]
    logging.getLogger("jaxgo").warning("jaxgo takes XLA's path in place of kernels: %s", line)


@functools.cache
def _verdict() -> str:
    # The first use of a card takes most of its memory, so the one in use stands for its kind.
    in_use, kinds = jax.config.values["jax_default_device"], dict[str, Any]()
    for card in sorted(cuda.cards(), key=lambda card: card != in_use):
        kinds.setdefault(card.device_kind, card)
    # The caller may be deep in a trace, under a mesh. Those belong to its thread.
    faults = ["the self-test did not finish"]

    def test() -> None:
        with jax.transfer_guard("allow"):
            faults[0] = next(filter(None, map(fault_of, kinds.values())), "")

    with contextlib.suppress(RuntimeError):  # Python starts no thread while it shuts down.
        (apart := threading.Thread(target=test)).start()
        apart.join()
    if found := consensus.fault_of_any(faults[0]):
        fall_back(found)
    return found


def fault_of(card: Any) -> str:
    """What is wrong with kernels on this card; nothing if it passes."""
    arguments, right = cases()
    try:
        given = jax.device_put(arguments, card)
        program = jax.jit(lambda given: launches(given)).lower(given).compile()  # not to be kept
        # A command buffer is recorded at the first call, and given new addresses at the second.
        found = jax.device_get([program(given), program(jax.device_put(_rotated(arguments), card))])
    except Exception as error:  # XLA lacks the call, or the driver refuses the text.
        return f"the self-test did not run on {card.device_kind}: {type(error).__name__}: {error}"
    if jax.tree.all(jax.tree.map(np.array_equal, found, [right, _rotated(right)])):
        return ""
    return f"the self-test gave wrong results on {card.device_kind}"


def _rotated(cases: list[Any]) -> list[Any]:
    """Other cases of the same shapes."""
    return cases[2:] + cases[:2]


def launches(given: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """Nothing else, so that XLA has no code of its own to compile or to tune."""
    program, found = _program(), []
    rows = {"int32": len(program.results) - _BYTES, "int8": _BYTES}
    for axis, arguments in zip(_AXES, given, strict=True):
        results = [Matrix(count, np.dtype(dtype), axis) for dtype, count in rows.items()]
        found.append(list(cuda.run(program, results, axis, *arguments)))
    return found


def cases() -> tuple[list[Any], list[Any]]:
    """The arguments of `launches`, and its right results."""
    pairs = [_case(seed, axis) for seed, axis in enumerate(_AXES)]
    return [arguments for arguments, _ in pairs], [results for _, results in pairs]


def _case(seed: int, axis: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    random = np.random.default_rng(seed).integers(-(2**31), 2**31, (_LANES, 2 + _TABLE), np.int32)
    words, table = random[:, :2].T.copy(), random[:, 2:].copy()
    words[:, : len(_EDGES) ** 2] = np.reshape(np.meshgrid(_EDGES, _EDGES), (2, -1))
    right = _program().with_numpy(words, table)
    matrices = [words, right[:-_BYTES], right[-_BYTES:].astype(np.int8)]
    words, *results = (np.ascontiguousarray(x.T if axis == 0 else x) for x in matrices)
    return [words, table], results


@functools.cache
def _program() -> Program:
    """Every operation, a load and two loops. No argument can make it stray or go on for ever."""
    build, a, b = Builder(), Register(), Register()
    bits = build("and", b, 31)
    operands: dict[str, tuple[Word, ...]] = {"div": (a, 7), "select": (build("lt", a, 0), b, -5)}
    operands |= {"population_count": (a,), "clz": (a,)}
    operands |= {name: (a, bits) for name in NUMPY if name.startswith("shift_")}
    results = [build(name, *operands.get(name, (a, b))) for name in NUMPY]
    # Some drivers for capability 9.0 merge these into one instruction, and get it wrong.
    negated = build("sub", 0, a)
    results += [build("min", build("max", x, low), 77) for x, low in ((a, 0), (negated, b))]
    results += [build("max", a, negated), build("max", build("sub", a, b), 0)]

    def swap(pair: Sequence[Word]) -> list[Word]:
        return [build("add", *pair), pair[0]]

    def turn(carry: Sequence[Word]) -> list[Word]:
        is_on, left, *pair = carry
        later = build.loop(3, pair, swap)
        left = build("shift_right_logical", left, 1)
        pair = [build("select", is_on, *both) for both in zip(later, pair, strict=True)]
        return [build("lt", 0, left), left, *pair]

    results += build.loop(None, [build("lt", 0, bits), bits, a, b], turn)[2:]
    results += [build("load", build("and", a, 7), _TABLE - 8), build("sub", -(2**31), a), 12345]
    return Program((a, b), build.body, [*results, a, build("eq", a, b), -2])
