"""Preparing a planar graph, once for all weights: embed it, triangulate it and orient it.

A dart is an edge with a direction. Edge k of the triangulation owns darts 2k and 2k + 1.
"""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxgo.territory.ising.model import checked_edges, checked_nodes, optional

LOOP = -1  # the slot of an edge from a node to itself
UNUSED = -2  # the slot of an edge that only pads a batch


class NotPlanar(ValueError):
    """The graph cannot be drawn without crossings."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PlanarGraph:
    """A graph made ready by `planar_graph`, or a batch of them from `stack`. It is a pytree.

    Attributes:
        nodes: int32, the number of nodes.
    """

    nodes: Any
    _edge_slots: Any  # the triangulation's edge that carries each weight
    _potential_slots: Any  # and each potential, on an edge to node `nodes`, the bias node
    _tails: Any  # the node that each dart leaves
    _follows: Any  # the next dart round each dart's triangle

    def __repr__(self) -> str:
        return f"PlanarGraph(nodes={self.nodes}, edges={self._edge_slots.shape[-1]})"


def planar_graph(nodes: int, edges: Any, with_potentials: Iterable[int] = ()) -> PlanarGraph:
    """Prepare a graph for `infer`, `log_partition` and `map_state`.

    Args:
        nodes: How many nodes; they are numbered from 0.
        edges: Pairs of nodes. Loops, parallel edges and several components are allowed.
        with_potentials: The nodes that take a potential. Those of one component must fit on one
            face, because each is joined to one extra node.

    Raises:
        NotPlanar: The graph, or the graph with that extra node, is not planar.
    """
    pairs = [(min(a, b), max(a, b)) for a, b in checked_edges(nodes, edges).tolist()]
    biased = checked_nodes(nodes, with_potentials, "with_potentials").ravel().tolist()
    links = [(node, nodes) for node in biased]
    total = max(nodes + bool(links), 3)
    simple = list(dict.fromkeys(pair for pair in pairs + links if pair[0] != pair[1]))
    faces = _faces(total, simple)
    if faces is None:
        if links and _faces(total, [pair for pair in simple if pair[1] != nodes]) is not None:
            raise NotPlanar("the nodes with potentials do not fit on one face; use JunctionTree")
        raise NotPlanar("the graph is not planar; use JunctionTree or belief_propagation")
    tails, follows = _oriented(*_triangulated(*faces))
    slot = {pair: k for k, pair in enumerate(simple)}
    return PlanarGraph(
        np.int32(nodes),
        np.array([slot.get(pair, LOOP) for pair in pairs], np.int32),
        np.array([slot[pair] for pair in links], np.int32),
        tails,
        follows,
    )


def stack(graphs: Sequence[PlanarGraph]) -> PlanarGraph:
    """Graphs of any sizes as one batch for `jax.vmap`.

    Pad each graph's weights and potentials to the longest; the padding is ignored.
    """
    if not graphs:
        raise ValueError("there are no graphs to stack")
    for graph in graphs:
        require_one_graph(graph)
    darts = max(len(graph._tails) for graph in graphs)

    def padded(slots: list[np.ndarray]) -> np.ndarray:
        most = max(map(len, slots))
        return np.stack([np.pad(s, (0, most - len(s)), constant_values=UNUSED) for s in slots])

    tails, follows = zip(*(_grown(graph, darts) for graph in graphs), strict=True)
    return PlanarGraph(
        np.array([graph.nodes for graph in graphs], np.int32),
        padded([graph._edge_slots for graph in graphs]),
        padded([graph._potential_slots for graph in graphs]),
        np.stack(tails),
        np.stack(follows),
    )


def require_one_graph(graph: PlanarGraph) -> None:
    if not isinstance(graph, PlanarGraph):
        raise TypeError(f"expected the result of planar_graph, not {type(graph).__name__}")
    if np.ndim(graph.nodes):
        raise ValueError("expected one graph, not a batch: use jax.vmap")


def node_count(darts: int) -> int:
    """A triangulation of N nodes has 3N - 6 edges."""
    return darts // 6 + 2


def spanning_tree(tails: Sequence[int], root: int = 0) -> Iterator[tuple[int, int]]:
    """Every node but the root, with the dart that reaches it from its parent; parents first."""
    leaving = collections.defaultdict(list)
    for dart, node in enumerate(tails):
        leaving[node].append(dart)
    queue, seen = [root], {root}
    for node in queue:
        for dart in leaving[node]:
            if (head := tails[dart ^ 1]) not in seen:
                seen.add(head)
                queue.append(head)
                yield head, dart


def _faces(nodes: int, edges: list[tuple[int, int]]) -> tuple[list[int], list[list[int]]] | None:
    """The darts' tails and each face's darts, with the components chained; None if not planar."""
    networkx = optional("networkx")
    graph = networkx.empty_graph(nodes)
    graph.add_edges_from(edges)
    chain = list(itertools.pairwise(min(part) for part in networkx.connected_components(graph)))
    graph.add_edges_from(chain)
    is_planar, embedding = networkx.check_planarity(graph)
    if not is_planar:
        return None
    tails = [node for pair in edges + chain for node in pair]
    waiting = {(tail, tails[dart ^ 1]): dart for dart, tail in enumerate(tails)}
    faces = []
    while waiting:
        (a, b), face = next(iter(waiting)), []
        while (a, b) in waiting:
            face.append(waiting.pop((a, b)))
            a, b = b, embedding[b][a]["cw"]
        faces.append(face)
    return tails, faces


def _triangulated(tails: list[int], faces: list[list[int]]) -> tuple[list[int], list[list[int]]]:
    """Cut corners off each face. A new edge may be parallel to an old one."""
    triangles = []
    for darts in faces:
        face = collections.deque(darts)
        while len(face) > 3:
            a, c = tails[face[0]], tails[face[1] ^ 1]
            if a == c:
                face.rotate(-1)
                continue
            triangles.append([face.popleft(), face.popleft(), len(tails) + 1])
            face.append(len(tails))
            tails += [a, c]
        triangles.append(list(face))
    return tails, triangles


def _oriented(tails: list[int], triangles: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Renumber the darts so that an odd number of even darts enter each node.

    All the terms of the Pfaffian then have one sign.
    """
    entering = collections.Counter(tails[1::2])
    renamed = np.arange(len(tails), dtype=np.int32)
    for node, dart in reversed(list(spanning_tree(tails))):
        if entering[node] % 2 == 0:
            entering[tails[dart]] += 1
            renamed[[dart, dart ^ 1]] = dart ^ 1, dart
    corners = renamed[np.array(triangles)]
    follows = np.empty_like(renamed)
    follows[corners] = np.roll(corners, -1, 1)
    return np.array(tails, np.int32)[renamed], follows


def _grown(graph: PlanarGraph, darts: int) -> tuple[np.ndarray, np.ndarray]:
    """The triangulation with free nodes put inside its triangles until it has this many darts."""
    tails, follows = graph._tails.tolist(), graph._follows.tolist()
    triangles = collections.deque(
        [dart, after, follows[after]]
        for dart, after in enumerate(follows)
        if dart < min(after, follows[after])
    )
    while len(tails) < darts:
        sides, inwards, centre = triangles.popleft(), len(tails), node_count(len(tails))
        for k, side in enumerate(sides):
            tails += [tails[side], centre]
            triangles.append([side, inwards + 2 * ((k + 1) % 3), inwards + 2 * k + 1])
    return _oriented(tails, list(triangles))
