import itertools
import re
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial import Delaunay
from scipy.special import logsumexp

from jaxgo.territory import ising
from jaxgo.territory.ising import junction

K4 = list(itertools.combinations(range(4), 2))
K5 = list(itertools.combinations(range(5), 2))
SIX = [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (3, 4), (0, 1)]
SIX_WEIGHTS = [1, 2, -1.5, 0.5, -1, -2, 0.5]


def statistics(labels, edges):
    edges = np.reshape(edges, (-1, 2)).astype(int)
    return np.concatenate([labels[..., edges[:, 0]] == labels[..., edges[:, 1]], labels], -1)


def earned(labels, edges, weights, potentials=None):
    potentials = np.zeros(labels.shape[-1]) if potentials is None else potentials
    return statistics(labels, edges) @ np.append(weights, potentials)


def brute_force(nodes, edges, weights, potentials=None):
    """log Z, the edges' and the nodes' marginals, the best score, and the edges' covariance."""
    labels = (np.arange(1 << nodes)[:, None] >> np.arange(nodes)[None]) & 1
    scores, seen = earned(labels, edges, weights, potentials), statistics(labels, edges)
    chances = np.exp(scores - logsumexp(scores))
    means = chances @ seen
    covariance = (seen.T * chances) @ seen - np.outer(means, means)
    count = len(edges)
    return logsumexp(scores), means[:count], means[count:], scores.max(), covariance[:count, :count]


def triangulation(rng, nodes):
    corners = Delaunay(rng.random((nodes, 2))).simplices
    return np.unique(np.sort(corners[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)


def random_tree(rng, nodes):
    return np.array([(node, rng.integers(node)) for node in range(1, nodes)])


def random_planar(rng, kind):
    nodes = int(rng.integers(6, 13))
    edges = triangulation(rng, nodes)
    if kind == "tree":
        edges = random_tree(rng, nodes)
    elif kind == "sparse":
        edges = edges[rng.random(len(edges)) < 0.45]
    elif kind == "parallel":
        edges = np.concatenate([edges, rng.choice(edges, 5)[:, ::-1], [(2, 2), (0, 0)]])
    elif kind in ("components", "bridge"):
        edges = np.concatenate([triangulation(rng, 3), 3 + triangulation(rng, nodes - 3)])
        edges = np.concatenate([edges, [(0, 3)]]) if kind == "bridge" else edges
    return nodes, rng.permutation(nodes)[edges]


@pytest.fixture(scope="module")
def graphs():
    rng = np.random.default_rng(0)
    kinds = ["full", "tree", "sparse", "parallel", "components", "bridge"]
    return [random_planar(rng, kind) for kind in kinds * 10] + [(0, []), (1, []), (2, [(1, 0)])]


def draw_weights(rng, count, strength):
    return np.full(count, strength, float) if strength < 0 else rng.uniform(-1, 1, count) * strength


@pytest.mark.parametrize("strength", [1, 5, 20, -30, 300, 3000])
def test_a_batch_of_graphs_matches_brute_force(graphs, strength):
    rng = np.random.default_rng(abs(strength))
    batch = ising.stack([ising.planar_graph(*graph) for graph in graphs])
    most = max(len(edges) for _, edges in graphs)
    weights = np.stack([draw_weights(rng, most, strength) for _ in graphs])
    with jax.enable_x64(True):
        found = jax.tree.map(np.asarray, jax.vmap(ising.infer)(batch, weights))
    for k, (nodes, edges) in enumerate(graphs):
        log_z, agree, *_ = brute_force(nodes, edges, weights[k, : len(edges)])
        np.testing.assert_allclose(found.log_partition[k], log_z, rtol=0, atol=1e-7)
        np.testing.assert_allclose(found.edges[k, : len(edges)], agree, rtol=0, atol=1e-7)
        assert not found.edges[k, len(edges) :].any()
    if strength in (1, 5, 20):
        assert found.stable.all()  # so the Pfaffian gave these, not the fallback
    if strength == 3000:
        assert not found.stable.all()


@pytest.mark.parametrize("strength", [1, 1e-9, -30, 1e6])
def test_matching_finds_the_best_labelling(graphs, strength):
    rng = np.random.default_rng(1)
    for nodes, edges in graphs:
        weights = draw_weights(rng, len(edges), strength)
        labels = ising.map_state(ising.planar_graph(nodes, edges), weights)
        best = brute_force(nodes, edges, weights)[3]
        assert earned(labels, edges, weights) == pytest.approx(best, abs=1e-9 * abs(strength))


@pytest.mark.parametrize(
    ("nodes", "edges", "weights", "log_z", "agree", "best"),
    [
        (
            3,
            [(0, 1), (1, 2), (2, 0)],
            np.log([2, 3, 5]),
            4.3820266347,
            [0.8, 0.825, 0.875],
            np.log(30),
        ),
        (
            6,
            SIX,
            SIX_WEIGHTS,
            5.1866751721,
            [
                0.636068082,
                0.7742371907,
                0.1844675197,
                0.6141154065,
                0.4358571643,
                0.119202922,
                0.636068082,
            ],
            2.5,
        ),
        (4, K4, [-40] * 6, -78.2082405308, [1 / 3] * 6, -80),
    ],
)
def test_worked_examples(nodes, edges, weights, log_z, agree, best):
    graph = ising.planar_graph(nodes, edges)
    found = ising.infer(graph, weights)
    assert float(found.log_partition) == pytest.approx(log_z, abs=1e-9)
    np.testing.assert_allclose(found.edges, agree, rtol=0, atol=1e-9)
    assert found.stable
    assert earned(ising.map_state(graph, weights), edges, weights) == pytest.approx(best)
    assert not jax.config.jax_enable_x64


def test_derivatives_under_jit_with_x64_off():
    graph = ising.planar_graph(4, K4)
    rng = np.random.default_rng(2)
    weights = np.float32([rng.normal(size=6), [-900, -900, -901, -900, -902, -900]])

    def everything(weights):
        log_z = lambda weights: ising.log_partition(graph, weights)  # noqa: E731
        return ising.infer(graph, weights), jax.grad(log_z)(weights), jax.hessian(log_z)(weights)

    found, slopes, curvatures = jax.jit(jax.vmap(everything))(jnp.asarray(weights))
    assert found.edges.dtype == slopes.dtype == np.float32
    assert found.stable.tolist() == [True, False]
    for k in range(2):
        log_z, agree, _, _, covariance = brute_force(4, K4, weights[k].astype(float))
        np.testing.assert_allclose(found.log_partition[k], log_z, rtol=1e-6)
        np.testing.assert_allclose(slopes[k], agree, atol=1e-6)
        np.testing.assert_allclose(curvatures[k], covariance, atol=1e-6)


def test_potentials_on_an_outerplanar_graph():
    rng = np.random.default_rng(3)
    edges = [(k, (k + 1) % 6) for k in range(6)] + [(0, 2), (0, 3), (6, 7)]
    order = rng.permutation(8)
    graph = ising.planar_graph(8, edges, with_potentials=order)
    for _ in range(10):
        weights, potentials = rng.normal(size=9) * 2, rng.normal(size=8) * 2
        log_z, agree, ones, best, _ = brute_force(8, edges, weights, potentials)
        found = ising.infer(graph, weights, potentials[order])
        np.testing.assert_allclose(found.log_partition, log_z, atol=1e-9)
        np.testing.assert_allclose(found.edges, agree, atol=1e-9)
        np.testing.assert_allclose(found.nodes, ones[order], atol=1e-9)
        labels = ising.map_state(graph, weights, potentials[order])
        assert earned(labels, edges, weights, potentials) == pytest.approx(best)


@pytest.mark.slow
def test_a_large_graph_agrees_with_the_junction_tree():
    rng = np.random.default_rng(4)
    edges = triangulation(rng, 80)
    weights = draw_weights(rng, len(edges), 10)
    graph, tree = ising.planar_graph(80, edges), ising.JunctionTree(80, edges)
    found, expected = ising.infer(graph, weights), tree.infer(weights)
    assert found.stable
    np.testing.assert_allclose(found.log_partition, expected.log_partition, rtol=0, atol=1e-7)
    np.testing.assert_allclose(found.edges, expected.edges, rtol=0, atol=1e-7)
    best = earned(tree.map_state(weights), edges, weights)
    assert earned(ising.map_state(graph, weights), edges, weights) == pytest.approx(best)


@pytest.mark.parametrize("order", ["min-fill", "plain"])
def test_the_junction_tree_matches_brute_force(graphs, order):
    rng = np.random.default_rng(5)
    for nodes, edges in [*graphs, (5, K5)]:
        weights, potentials = rng.normal(size=len(edges)) * 50, rng.normal(size=nodes) * 3
        tree = ising.JunctionTree(nodes, edges, order)
        *expected, best, _ = brute_force(nodes, edges, weights, potentials)
        for mine, theirs in zip(tree.infer(weights, potentials), expected, strict=False):
            np.testing.assert_allclose(mine, theirs, rtol=0, atol=1e-9)
        labels = tree.map_state(weights, potentials)
        assert earned(labels, edges, weights, potentials) == pytest.approx(best)


def test_min_fill_eliminates_a_star_from_its_leaves():
    star = [(0, leaf) for leaf in range(1, 9)]
    assert ising.JunctionTree(9, star).width == 1
    assert ising.JunctionTree(9, star, "plain").width == 8


def test_belief_propagation_is_exact_on_trees():
    rng = np.random.default_rng(6)
    for _ in range(10):
        edges = np.concatenate([random_tree(rng, 9), [(3, 3)]])
        weights, potentials = rng.normal(size=9) * 20, rng.normal(size=10) * 20
        found = ising.belief_propagation(10, edges, weights, potentials, rounds=200)
        for mine, theirs in zip(
            found[:3], brute_force(10, edges, weights, potentials), strict=False
        ):
            np.testing.assert_allclose(mine, theirs, rtol=0, atol=1e-8)
        assert found.stable
        assert not ising.belief_propagation(10, edges, weights, potentials, rounds=2).stable


def test_a_graph_cut_finds_the_best_labelling(graphs):
    rng = np.random.default_rng(7)
    for nodes, edges in [*graphs, (5, K5)]:
        weights, potentials = rng.random(len(edges)), rng.normal(size=nodes) * 2
        labels = ising.graph_cut(nodes, edges, weights, potentials)
        best = brute_force(nodes, edges, weights, potentials)[3]
        assert earned(labels, edges, weights, potentials) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ising.planar_graph(5, K5), "not planar"),
        (lambda: ising.planar_graph(6, itertools.product([0, 1, 2], [3, 4, 5])), "not planar"),
        (lambda: ising.planar_graph(4, K4, range(4)), "one face"),
        (lambda: ising.planar_graph(3, K4), "node 3"),
        (lambda: ising.planar_graph(3, [(0, 1, 2)]), "pairs"),
        (lambda: ising.planar_graph(3, [(0, 1.5)]), "whole numbers"),
        (lambda: ising.infer(ising.planar_graph(4, K4), [1, 2]), "expected 6 weights"),
        (lambda: ising.infer(ising.planar_graph(4, K4), [np.inf] * 6), "finite"),
        (lambda: ising.infer(ising.planar_graph(4, K4), [1] * 6, [1] * 4), "0 potentials"),
        (lambda: ising.map_state(ising.stack([ising.planar_graph(4, K4)]), [1] * 6), "batch"),
        (lambda: ising.graph_cut(4, K4, [-1] * 6), "negative"),
        (lambda: ising.JunctionTree(40, itertools.combinations(range(40), 2)), "too wide"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_no_answer_is_an_error(monkeypatch):
    monkeypatch.setattr(junction, "_MOST_ENTRIES", 4)
    with pytest.raises(FloatingPointError, match="too wide"):
        ising.infer(ising.planar_graph(4, K4), [-900] * 6)


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(ImportError, match="`ising` extra"):
        ising.planar_graph(4, K4)


def test_a_tpu_is_not_asked_for_the_bits_of_a_float64():
    graph = ising.planar_graph(5, SIX)
    program = jax.jit(lambda x: ising.infer(graph, x)).lower(np.float32(SIX_WEIGHTS)).as_text()
    assert "f64" in program and not re.search("bitcast_convert.*f64", program)
