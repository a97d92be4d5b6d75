"""Ordering a program's steps so that few words are alive at once.

An unrolled function works on one whole array after another, and holds every argument from the
start and every result to the end. A thread has 255 registers, and the assembler moves steps only
a short way. So here a word is read when it is first needed, and written as soon as it is known.
"""

import collections
from collections.abc import Iterable, Sequence

from jaxgo.kernels.program import Loop, Program, Register, Step, Word


def with_memory(program: Program) -> Program:
    """The same work, with a `read(row)` for each argument and a `write(row, word)` for results."""
    reads = [Step(word, "read", (row,)) for row, word in enumerate(program.arguments)]
    writes = [Step(Register(), "write", pair) for pair in enumerate(program.results)]
    return Program((), _ordered([*reads, *program.body, *writes], ()), ())


def _ordered(body: list[Step | Loop], results: Sequence[Word]) -> list[Step | Loop]:
    """Depth first from each goal. A step that needs no more registers than it frees never waits."""
    body = [x._replace(body=_ordered(x.body, x.next)) if isinstance(x, Loop) else x for x in body]
    maker = {word: at for at, step in enumerate(body) for word in _made(step)}
    needs = [[word for word in dict.fromkeys(_read(step)) if word in maker] for step in body]
    readers: dict[Word, set[int]] = collections.defaultdict(set)
    for at, words in enumerate(needs):
        for word in words:
            readers[word].add(at)
    kept, placed = set(results), dict[int, None]()

    def missing(at: int) -> list[int]:
        return [maker[word] for word in needs[at] if maker[word] not in placed]

    def is_write(at: int) -> bool:
        return isinstance(step := body[at], Step) and step.operation == "write"

    def is_free(at: int) -> bool:
        frees = any(len(readers[word]) == 1 and word not in kept for word in needs[at])
        return isinstance(body[at], Step) and (frees or is_write(at)) and not missing(at)

    def place(first: int) -> None:
        candidates = [first]
        while candidates:
            at = candidates.pop()
            if at not in placed and (at == first or is_free(at)):
                placed[at] = None
                for word in needs[at]:
                    readers[word].discard(at)
                last_read = (word for word in needs[at] if len(readers[word]) == 1)
                for word in (*last_read, *_made(body[at])):
                    candidates += sorted(readers[word], reverse=True)

    goals = [at for at, step in enumerate(body) if isinstance(step, Loop)]
    goals += [*filter(is_write, range(len(body))), *(maker[x] for x in results if x in maker)]
    stack = goals[::-1]
    while stack:
        if before := missing(stack[-1]):
            stack.append(before[0])
        else:
            place(stack.pop())
    return [body[at] for at in placed]


def _made(step: Step | Loop) -> Sequence[Word]:
    return step.carried if isinstance(step, Loop) else [step.result]


def _read(step: Step | Loop) -> Iterable[Word]:
    if isinstance(step, Step):
        return step.operands
    words = [*step.first, *(word for inner in step.body for word in _read(inner)), *step.next]
    own = set(step.carried)
    return [word for word in words if word not in own]
