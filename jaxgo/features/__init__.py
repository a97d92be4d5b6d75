"""Input planes for networks."""

from jaxgo.features.zero import observe

__all__ = ["observe"]
