"""Input planes for networks. Each function takes one game."""

from jaxgo.features.go import go_planes
from jaxgo.features.liberties import liberties
from jaxgo.features.zero import observe

__all__ = ["go_planes", "liberties", "observe"]
