"""Inference in Ising models: exact on planar graphs, with the usual alternatives beside it.

Each node has a label, 0 or 1. An edge earns its weight when its ends agree, and a node earns its
potential when its label is 1. A labelling's probability is proportional to exp(all that it earns).
Nothing here knows about Go.
"""

from jaxgo.territory.ising.belief import belief_propagation
from jaxgo.territory.ising.cuts import graph_cut
from jaxgo.territory.ising.exact import infer, log_partition
from jaxgo.territory.ising.junction import JunctionTree
from jaxgo.territory.ising.matching import map_state
from jaxgo.territory.ising.model import Inference
from jaxgo.territory.ising.planar import NotPlanar, PlanarGraph, planar_graph, stack

__all__ = [
    "Inference",
    "JunctionTree",
    "NotPlanar",
    "PlanarGraph",
    "belief_propagation",
    "graph_cut",
    "infer",
    "log_partition",
    "map_state",
    "planar_graph",
    "stack",
]
