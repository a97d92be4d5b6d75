"""Fitting the random fields: L-BFGS on the likelihood, with a Gaussian prior of variance 1.

The loss is log Z less what the true labels earn. Its gradient is the features times the excess of
the marginals over the true labels.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import optimize, sparse

from jaxgo.territory import crf, ising, mrf, regions
from jaxgo.territory.labelled import Games

_AT_ONCE = 50  # games in one graph: few enough for the tables to stay in the cache


class Term(NamedTuple):
    """Some games' part of the loss. Rows are the edges, and then any nodes with features."""

    features: sparse.csr_array
    targets: np.ndarray
    infer: Callable[[np.ndarray], tuple[float, np.ndarray]]  # log Z and the marginals


def crf_terms(
    games: Games, inference: Literal["junction", "kasteleyn", "belief"] = "junction"
) -> list[Term]:
    """The first two kinds of inference are exact. Group graphs are narrow: the first is faster."""
    terms = []
    for part in _parts(games, 1 if inference == "kasteleyn" else _AT_ONCE):
        graph, table = crf.group_features(part.boards)
        infer: Callable[[np.ndarray], ising.Inference]
        if inference == "junction":
            infer = ising.JunctionTree(graph.nodes, graph.edges).infer
        elif inference == "kasteleyn":
            infer = functools.partial(ising.infer, ising.planar_graph(graph.nodes, graph.edges))
        else:
            pull = crf.anchors(graph, part.boards)
            infer = functools.partial(
                ising.belief_propagation, graph.nodes, graph.edges, potentials=pull
            )
        terms.append(Term(table, _targets(graph, part)[0], functools.partial(_of_edges, infer)))
    return terms


def mrf_terms(games: Games, inference: Literal["belief", "cut"] = "belief") -> list[Term]:
    """The grid is too wide for exact marginals. With cuts, the loss is a structured hinge."""
    terms = []
    for part in _parts(games, _AT_ONCE if inference == "belief" else 4):
        graph, coupling, pull = mrf.features(part.boards)
        columns = np.append(coupling, np.full(len(pull), mrf.COUPLINGS))
        values = np.append(np.ones(len(coupling)), pull)
        table = sparse.csr_array((values, (np.arange(len(values)), columns)))
        agree, black = _targets(graph, part)
        infer = functools.partial(_by_belief if inference == "belief" else _by_cut, graph, black)
        terms.append(Term(table, np.append(agree, black), infer))
    return terms


def loss(parameters: np.ndarray, terms: Sequence[Term]) -> tuple[float, np.ndarray]:
    """The loss and its gradient."""
    value, gradient = parameters @ parameters / 2, parameters.copy()
    for table, targets, infer in terms:
        weights = table @ parameters
        log_z, marginals = infer(weights)
        value += log_z - targets @ weights
        gradient += (marginals - targets) @ table
    return float(value), gradient


def fit(terms: Sequence[Term], iterations: int, *, least: float | None = None) -> np.ndarray:
    """The parameters, from 0. None goes below `least`, as a graph cut needs."""
    # The curvature at 0. Features are correlated, so whitening by it saves most iterations.
    size = terms[0].features.shape[1]
    curvature = np.eye(size) + sum((t.features.T @ t.features).toarray() for t in terms) / 4
    if least is not None:
        curvature = np.diag(np.diag(curvature))  # so that bounds stay bounds
    basis = np.linalg.inv(np.linalg.cholesky(curvature)).T

    def whitened(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(basis @ point, terms)
        return value, gradient @ basis

    bounds = None if least is None else [(least / scale, None) for scale in np.diag(basis)]
    options = {"maxiter": iterations, "maxfun": 2 * iterations, "maxcor": 50}
    found = optimize.minimize(
        whitened, np.zeros(size), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return basis @ found.x


def descend(terms: Sequence[Term], iterations: int) -> np.ndarray:
    """The parameters by Rprop, which needs the gradient alone.

    On the grid, belief propagation's log Z is too far out to guide a line search.
    """
    parameters = before = np.zeros(terms[0].features.shape[1])
    steps = np.full(len(parameters), 0.1)
    for _ in range(iterations):
        slope = np.sign(loss(parameters, terms)[1])
        steps = np.minimum(steps * np.where(slope * before < 0, 0.5, 1.2), 0.2)
        parameters, before = parameters - steps * slope, slope
    return parameters


def _parts(games: Games, size: int) -> list[Games]:
    order = np.arange(len(games.boards))
    return [games.take(order[start : start + size]) for start in order[::size]]


def _targets(graph: regions.Graph, games: Games) -> tuple[np.ndarray, np.ndarray]:
    """Whether each edge agrees and each node is Black's. Where nobody owns a node, a half."""
    owner = np.sign(regions.total(graph.regions, games.owners))
    return (1 + owner[graph.edges].prod(1)) / 2, (1 + owner) / 2


def _of_edges(
    infer: Callable[[np.ndarray], ising.Inference], weights: np.ndarray
) -> tuple[float, np.ndarray]:
    found = infer(weights)
    return float(found.log_partition), np.asarray(found.edges)


def _by_cut(
    graph: regions.Graph, black: np.ndarray, values: np.ndarray
) -> tuple[float, np.ndarray]:
    """In place of log Z, the most that a labelling earns if each wrong point earns 1 more."""
    weights, potentials = np.split(values, [-graph.nodes])
    labels = ising.graph_cut(graph.nodes, graph.edges, weights, potentials + 1 - 2 * black)
    seen = np.append(np.equal(*labels[graph.edges.T]), labels).astype(np.float64)
    return seen @ values + np.abs(labels - black).sum(), seen


def _by_belief(graph: regions.Graph, _: np.ndarray, values: np.ndarray) -> tuple[float, np.ndarray]:
    found = ising.belief_propagation(graph.nodes, graph.edges, *np.split(values, [-graph.nodes]))
    return found.log_partition, np.append(found.edges, found.nodes)
