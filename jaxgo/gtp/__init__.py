"""The Go Text Protocol, version 2: an engine for any player, and a client for other programs.

The engine's layers, in reading order: `protocol` is the wire, `commands` and `engine` are what is
said on it, `table` is the game, and `thinker` and `clock` decide how long a move takes.
"""

from jaxgo.gtp.client import Client, ProgramError
from jaxgo.gtp.engine import serve

__all__ = ["Client", "ProgramError", "serve"]
