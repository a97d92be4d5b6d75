"""`jaxgo serve`."""

import dataclasses
import os
import sys
import webbrowser
from typing import Annotated

import tyro


@dataclasses.dataclass
class Options:
    """Serve a page to play and review games on. It needs the `web` extra.

    Example: jaxgo serve --open --player gnugo --player runs/5x5/weights.safetensors
    """

    player: Annotated[list[str], tyro.conf.UseAppendAction] = dataclasses.field(
        default_factory=list
    )
    """One more player for the page to offer: a weights file, python:MODULE.FUNCTION, gnugo,
    'gtp:COMMAND LINE', or a search with options. Repeat it for several. The first is the first
    opponent."""
    size: str = "9"
    """The first board, such as 19 or 5x7."""
    host: str = "127.0.0.1"
    """The address to listen on. With 0.0.0.0 other devices can join, by a link with a key."""
    port: int = 8361
    """With 0, any free port."""
    open: bool = False
    """Open the page in a browser."""


def run(options: Options) -> None:
    from jaxgo._traces import keep_traces
    from jaxgo.go.coordinates import parse_size
    from jaxgo.go.rules import Rules
    from jaxgo.web.server import Server

    rules = Rules.named("chinese", parse_size(options.size))
    server = Server(options.host, options.port, options.player, rules)
    keep_traces()
    # A board must not wait its turn behind the thread that traces a search.
    sys.setswitchinterval(0.0005)
    print(server.url, flush=True)
    if options.host in ("0.0.0.0", "::", ""):
        print("On another device, put this machine's address in that link.", file=sys.stderr)
    print("Ctrl-C stops the server.", file=sys.stderr, flush=True)
    if options.open:
        webbrowser.open(server.url)
    try:
        server.run(finish=False)
    except KeyboardInterrupt:
        # A compilation may be under way in another thread, and is not worth waiting for.
        os._exit(130)
