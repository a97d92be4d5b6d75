"""What the algorithms share: their result, and the checks on their arguments."""

import importlib
import operator
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np


class Inference(NamedTuple):
    """The partition function and the marginals.

    Attributes:
        log_partition: log Z.
        edges: For each edge, the probability that its ends agree.
        nodes: For each node that takes a potential, the probability that its label is 1.
        stable: Whether the algorithm's own check passed.
    """

    log_partition: Any
    edges: Any
    nodes: Any
    stable: Any


def checked_edges(nodes: int, edges: Any) -> np.ndarray:
    """`edges` as int[edges, 2]."""
    if operator.index(nodes) < 0:
        raise ValueError(f"the number of nodes must not be negative, not {nodes}")
    pairs = checked_nodes(nodes, edges, "edges")
    if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2):
        raise ValueError(f"edges must be pairs of nodes, not an array of shape {pairs.shape}")
    return pairs.reshape(-1, 2)


def checked_nodes(nodes: int, numbers: Any, name: str) -> np.ndarray:
    """An array of node numbers."""
    numbers = np.asarray(numbers if hasattr(numbers, "shape") else list(numbers))
    if numbers.size and not np.issubdtype(numbers.dtype, np.integer):
        raise ValueError(f"{name} must hold whole numbers, not {numbers.dtype}")
    if (outside := numbers[(numbers < 0) | (numbers >= nodes)]).size:
        raise ValueError(f"{name} names node {outside[0]}, but the graph has {nodes} nodes")
    return numbers.astype(np.int64)


def checked_values(values: Any, count: int, name: str) -> np.ndarray:
    """float64[count]; zeros for None."""
    values = np.zeros(count) if values is None else np.asarray(values, np.float64)
    if values.shape != (count,):
        raise ValueError(f"expected {count} {name}, not an array of shape {values.shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"the {name} must be finite")
    return values


def optional(package: str) -> ModuleType:
    """A package of the `ising` extra."""
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise ImportError(
            f"planar inference needs {package}: install jaxgo's `ising` extra"
        ) from error
