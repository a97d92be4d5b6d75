"""`jaxgo gtp`."""

import dataclasses
import os
import sys

from jaxgo.cli._output import private_stdout
from jaxgo.go.rules import Name


@dataclasses.dataclass
class Options:
    """Speak the Go Text Protocol on stdin and stdout, for a GUI or a server.

    Example: printf 'boardsize 9\\ngenmove b\\nshowboard\\n' | jaxgo gtp --simulations 200
    """

    player: str = "best"
    """random, a search such as uct, a network's name or file, python:MODULE.FUNCTION, gnugo, or
    'gtp:COMMAND LINE'. Options follow a colon. The default is the strongest that ships for the
    board's size."""
    simulations: int | None = None
    """For each move. By default the player's own number, or on a clock as many as fit."""
    size: str | None = None
    """The board, until the controller sets one. By default the player's own, or else 19."""
    komi: float | None = None
    """The komi, until the controller sets one. By default a snapshot's own, or else 7.5."""
    rules: Name | None = None
    """The rules for ko, suicide and the count. Until somebody names them, the engine keeps to the
    Chinese ones, and accepts any move that some rule set allows."""
    resign: float = 0.02
    """Resign when the win rate stays under this. With 0, never."""
    lag: float = 0.5
    """The seconds kept in hand on the clock, for a slow connection."""
    seed: int | None = None
    """Makes games with no clock repeatable."""
    claim_version: str | None = None
    """The answer to `version`. Lizzie wants 0.17."""
    claim_name: str = "jaxgo"
    """The answer to `name`. Lizzie shows the lead and ownership if it begins with KataGo."""


def run(options: Options) -> None:
    from jaxgo.go.coordinates import parse_size
    from jaxgo.go.rules import Rules

    # A move must not wait its turn behind the thread that traces the search.
    sys.setswitchinterval(0.0005)
    sink = private_stdout()
    from jaxgo._traces import keep_traces
    from jaxgo.gtp import serve
    from jaxgo.players.spec import board_of

    keep_traces()
    given = parse_size(options.size) if options.size else None
    size = given or board_of(options.player) or 19
    status = 0
    try:
        serve(
            os.fdopen(os.dup(0), "rb"),
            sink,
            options.player,
            simulations=options.simulations,
            rules=Rules.named(options.rules, size) if options.rules else None,
            size=given,
            komi=options.komi,
            resign=options.resign,
            lag=options.lag,
            seed=options.seed,
            version=options.claim_version,
            name=options.claim_name,
            finish=False,
        )
    except BrokenPipeError:
        status = 141
    except KeyboardInterrupt:
        status = 130
    # A compilation may be under way in another thread, and is not worth waiting for.
    sys.stderr.flush()
    os._exit(status)
