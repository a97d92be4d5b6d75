"""Addresses in the emitted text, and the interpreter's own eye for faults."""

import jax.numpy as jnp
import numpy as np
import pytest

from jaxgo import kernels
from jaxgo.kernels import ptx
from jaxgo.kernels.program import Builder, Program, Register
from tests.kernels.interpreter import Fault, Launch

WORD, BYTE = np.dtype(np.int32), np.dtype(np.int8)


def small_text(lanes, axis, rows=3):
    """From the last argument and a table: their sum in each row of words, and a row of bytes."""
    build, arguments = Builder(), [Register() for _ in range(rows)]
    total = build("add", arguments[-1], build("load", 1, 1))
    program = Program(arguments, build.body, [total] * (rows + 1))
    given = [ptx.Matrix(rows, WORD, axis), ptx.Matrix(3, WORD, 0)]
    results = [given[0], ptx.Matrix(1, BYTE, axis)]
    return ptx.text(program, lanes, given, results), [*given, *results]


@pytest.mark.parametrize("axis", [0, -1])
def test_buffers_of_more_than_four_gigabytes(axis, tmp_path):
    lanes = 2**29 + 5
    text, matrices = small_text(lanes, axis)
    # Sparse files, of which only the last block's pages are touched.
    buffers = [
        np.memmap(tmp_path / str(at), x.dtype, "w+", shape=x.shape(lanes))
        for at, x in enumerate(matrices)
    ]
    words, sums, low = (x if axis == 0 else x.T for x in (buffers[0], *buffers[2:]))
    words[-5:, 2], buffers[1][-5:, 2] = np.arange(5), 1000
    Launch(text, ptx.NAME, [lanes // 128], 128).run(buffers[:2], buffers[2:])
    assert sums[-6:].T.tolist() == [[0, 1000, 1001, 1002, 1003, 1004]] * 3
    assert low[-6:, 0].tolist() == [0, -24, -23, -22, -21, -20]
    for file in tmp_path.iterdir():
        file.unlink()


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("@%p0 ret;", "", "illegal address"),
        ("st.global.b8", "st.global.b32", "illegal address"),
        ("+4]", "+2]", "misaligned"),
        ("[buffer2]", "[buffer0]", "into an operand"),
        (".reg .pred %p<1>;", "", "not declared"),
        ("add.s64", "add.s32", "not of type"),
        ("add.s32", "add.f32", "unknown instruction"),
    ],
)
def test_the_interpreter_refuses_what_a_card_would(right, wrong, fault):
    text, matrices = small_text(5, 0)
    buffers = [np.zeros(x.shape(5), x.dtype) for x in matrices]
    Launch(text, ptx.NAME, [0], 128).run(buffers[:2], buffers[2:])
    with pytest.raises(Fault, match=fault):
        Launch(text.replace(right, wrong), ptx.NAME, [0], 128).run(buffers[:2], buffers[2:])


def test_no_index_leads_out_of_a_lanes_own_table(card):
    table = jnp.arange(4 * 3 * 2, dtype=jnp.uint32).reshape(4, 3, 2)

    def read(row, games, table):
        return kernels.look_up(table, games, row)

    with kernels.using("on"):
        found = kernels.as_kernel(read, np.int32([-(2**31), 1, 2, 2**30]), axis=0, table=table)
    assert found.tolist() == [[0, 1], [8, 9], [16, 17], [22, 23]]
