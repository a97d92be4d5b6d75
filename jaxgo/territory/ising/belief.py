"""Loopy belief propagation: exact on trees, and an approximation elsewhere."""

from typing import Any

import numpy as np
from scipy.special import expit

from jaxgo.territory.ising.model import Inference, checked_edges, checked_values


def belief_propagation(
    nodes: int, edges: Any, weights: Any, potentials: Any = None, *, rounds: int = 50
) -> Inference:
    """Bethe's log Z and marginals, after parallel updates that each go halfway. On the host.

    `stable` says whether the messages had settled. `potentials` has one entry for every node;
    without any, no message moves, and each edge is judged alone.
    """
    pairs = checked_edges(nodes, edges)
    weights = checked_values(weights, len(pairs), "weights")
    potentials = checked_values(potentials, nodes, "potentials")
    proper = pairs[:, 0] != pairs[:, 1]
    ends, weight = pairs[proper].T, weights[proper][None]

    # Messages and beliefs are log odds of label 1. messages[k] go to ends[k].
    def beliefs(messages: np.ndarray) -> np.ndarray:
        return potentials + np.bincount(ends.ravel(), messages.ravel(), nodes)

    messages = step = np.zeros(ends.shape)
    for _ in range(rounds):
        sent = (beliefs(messages)[ends] - messages)[::-1]
        step = (_softplus(sent + weight) - _softplus(sent - weight) - weight - messages) / 2
        messages = messages + step

    belief = beliefs(messages)
    a, b = belief[ends] - messages
    same, different = weight[0] + _softplus(a + b), np.logaddexp(a, b)
    degree = np.bincount(ends.ravel(), minlength=nodes)
    log_z = np.logaddexp(same, different).sum() - ((degree - 1) * _softplus(belief)).sum()
    agree = np.ones(len(pairs))
    agree[proper] = expit(same - different)
    settled = bool(np.abs(step).max(initial=0) < 1e-4)
    return Inference(log_z + weights[~proper].sum(), agree, expit(belief), settled)


def _softplus(x: np.ndarray) -> np.ndarray:
    # Several times as fast as np.logaddexp(0, x), which is not vectorised.
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
