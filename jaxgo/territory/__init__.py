"""Dead stones and territory at the end of a game."""

from jaxgo.territory.methods import dead_stones

__all__ = ["dead_stones"]
