"""Helpers for writing positions down and comparing them."""

import jax
import numpy as np


def stones(diagram):
    """Rows of X, O and '.', with spaces between the rows."""
    return np.array([["O.X".index(mark) - 1 for mark in row] for row in diagram.split()], np.int8)


def same(one, other):
    """Whether two pytrees are equal, bit for bit."""
    return jax.tree.all(jax.tree.map(np.array_equal, one, other))
