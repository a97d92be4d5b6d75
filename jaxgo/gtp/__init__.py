"""The Go Text Protocol, version 2."""

from jaxgo.gtp.client import Client, ProgramError

__all__ = ["Client", "ProgramError"]
