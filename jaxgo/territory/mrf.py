"""The Markov random field on the grid of Stern, Graepel and MacKay (2004).

It has six parameters. Four couple neighbours: two empty points, a stone and an empty point, like
stones, and unlike stones. A stone is drawn to its own colour by the fifth, once for each neighbour.
The sixth would draw empty points to one colour, and symmetry makes it 0.
"""

import numpy as np

from jaxgo.territory import ising, regions

COUPLINGS = 4


def grid(boards: np.ndarray) -> regions.Graph:
    """A node for each point."""
    numbers = np.arange(boards.size).reshape(boards.shape)
    pairs = ((numbers[:, :-1], numbers[:, 1:]), (numbers[:, :, :-1], numbers[:, :, 1:]))
    edges = np.concatenate([np.stack(pair, -1).reshape(-1, 2) for pair in pairs])
    return regions.Graph(numbers, boards.size, edges)


def features(boards: np.ndarray) -> tuple[regions.Graph, np.ndarray, np.ndarray]:
    """The grid, the coupling that each edge takes, and each point's multiple of the fifth."""
    graph = grid(boards)
    a, b = boards.ravel()[graph.edges.T]
    degree = np.bincount(graph.edges.ravel(), minlength=graph.nodes)
    return graph, np.abs(a) + np.abs(b) + (a * b < 0), degree * boards.ravel()


def by_belief(parameters: np.ndarray, boards: np.ndarray) -> np.ndarray:
    """Each point's expected owner, by loopy belief propagation."""
    return 2 * ising.belief_propagation(*_model(parameters, boards)).nodes.reshape(boards.shape) - 1


def by_cut(parameters: np.ndarray, boards: np.ndarray) -> np.ndarray:
    """The most probable owners, by a graph cut. No coupling may be negative."""
    labels = np.stack([ising.graph_cut(*_model(parameters, stones[None])) for stones in boards])
    return (2.0 * labels.reshape(boards.shape) - 1) * boards.any((1, 2), keepdims=True)


def _model(
    parameters: np.ndarray, boards: np.ndarray
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    graph, coupling, pull = features(boards)
    return graph.nodes, graph.edges, parameters[coupling], parameters[COUPLINGS] * pull
