"""The Go Text Protocol, version 2: an engine for any player, and a client for other programs.

In reading order: `protocol` is the wire, `session` is what a controller has said so far, and
`commands` and `server` translate between that and `jaxgo.engine`.
"""

from jaxgo.engine.client import Client, ProgramError
from jaxgo.gtp.server import serve

__all__ = ["Client", "ProgramError", "serve"]
