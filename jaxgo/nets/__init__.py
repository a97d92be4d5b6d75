"""Flax NNX networks, and their weights files."""

from jaxgo._tensors import shipped
from jaxgo.nets.alphago import AlphaGoArchitecture, AlphaGoNetwork
from jaxgo.nets.conv import convolve
from jaxgo.nets.evaluation import evaluator
from jaxgo.nets.resnet import Architecture, Network, Outputs
from jaxgo.nets.weights import load, save

__all__ = [
    "AlphaGoArchitecture",
    "AlphaGoNetwork",
    "Architecture",
    "Network",
    "Outputs",
    "convolve",
    "evaluator",
    "load",
    "save",
    "shipped",
]
