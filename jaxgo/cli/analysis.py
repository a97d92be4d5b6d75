"""`jaxgo analysis`."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Annotated

import tyro

from jaxgo.cli._output import private_stdout


@dataclasses.dataclass
class Options:
    """Speak KataGo's JSON analysis protocol on stdin and stdout, for KaTrain and the like.

    Example: jaxgo analysis --player katago:b10
    """

    player: Annotated[str, tyro.conf.arg(metavar="SPEC")] = "best"
    """A network's name or file, or any other player that searches."""
    visits: int | None = None
    """For a query with no maxVisits; by default 400."""
    human_model: Annotated[str | None, tyro.conf.arg(metavar="FILE")] = None
    """A human-style network, which gives humanPolicy for a query's humanSLProfile."""
    seed: int | None = None
    """For the searches."""
    winrates_as: Annotated[str | None, tyro.conf.arg(metavar="SIDE")] = None
    """black, white or sidetomove (the default): whose win rates, leads and ownership to give."""
    config: Annotated[Path | None, tyro.conf.arg(metavar="FILE", aliases=["-config"])] = None
    """KataGo's own configuration, for its reportAnalysisWinratesAs, maxVisits and maxTime."""


def run(options: Options) -> None:
    sink = private_stdout()
    from jaxgo._traces import keep_traces
    from jaxgo.queries import serve

    keep_traces()
    human = None
    if options.human_model:
        from jaxgo import nets

        human = nets.load(options.human_model)
    source = os.fdopen(os.dup(0), "rb")
    text = options.config.read_text("utf-8-sig", "replace") if options.config else ""
    settings = dict(re.findall(r"^\s*(\w+)\s*=\s*([^#\s]+)", text, re.MULTILINE))
    flags = {"reportAnalysisWinratesAs": options.winrates_as, "maxVisits": options.visits}
    settings |= {name: value for name, value in flags.items() if value is not None}
    serve(source, sink, options.player, human=human, seed=options.seed, settings=settings)
