"""A 32-bit mixer, for hashes and for the playouts' random numbers."""

from typing import TypeVar

import jax
import numpy as np

Words = TypeVar("Words", jax.Array, np.ndarray)


def mix(words: Words) -> Words:
    """A permutation of uint32 in which each bit flips every other half of the time.

    The constants are those of Chris Wellons's lowbias32.
    """
    words = (words ^ (words >> 16)) * np.uint32(0x7FEB352D)
    words = (words ^ (words >> 15)) * np.uint32(0x846CA68B)
    return words ^ (words >> 16)
