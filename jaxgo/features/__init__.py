"""Input planes for networks, and ladders. Each function takes one game."""

from jaxgo.features.alphago import alphago_planes
from jaxgo.features.go import go_planes
from jaxgo.features.katago import katago_planes
from jaxgo.features.ladders import Ladders, ladders
from jaxgo.features.liberties import liberties
from jaxgo.features.tactics import tactical_planes
from jaxgo.features.zero import observe

__all__ = [
    "Ladders",
    "alphago_planes",
    "go_planes",
    "katago_planes",
    "ladders",
    "liberties",
    "observe",
    "tactical_planes",
]
