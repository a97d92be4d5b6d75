"""`jaxgo rate`."""

import dataclasses
from typing import Annotated

import tyro

from jaxgo.cli._output import out, print_json, printable, progress_bar


@dataclasses.dataclass
class Options:
    """Place players on a fixed Elo scale, where the raw policy of KataGo's b6c96 has 2000.

    Example: jaxgo rate selfplay-9x9:simulations=0 gnugo
    """

    players: Annotated[tyro.conf.Positional[list[str]], tyro.conf.arg(metavar="SPEC...")]
    """As for `jaxgo match`. A network searches unless it has :simulations=0, which is far
    quicker."""
    size: str | None = None
    """The board, 7, 9, 13 or 19, or a ladder's name such as 9x9-v1. By default the board that
    the player's network learned on, or else 9."""
    games: int | None = None
    """For each player. By default, as many as narrow its interval to 160 Elo."""
    seed: int = 0
    """For the players' chances. The openings are fixed."""
    batch: int = 32
    """The most games in flight."""
    jobs: int | None = None
    """How many copies of an outside program run. By default, one for each core."""
    timeout: float = 120.0
    """The seconds that an outside program may take to answer."""
    json: bool = False
    """Print one JSON object for each player."""


def run(options: Options) -> None:
    from jaxgo._traces import keep_traces
    from jaxgo.arena import ladder, rate
    from jaxgo.arena.placing import described
    from jaxgo.players import make
    from jaxgo.players.spec import board_of

    keep_traces()
    if not options.players:
        raise ValueError("name at least one player")
    ladders = [
        ladder(options.size or "{}x{}".format(*board_of(spec) or (9, 9)))
        for spec in options.players
    ]
    # A bad SPEC is met before any game is played.
    entries = list(zip(options.players, ladders, strict=True))
    for spec, its_ladder in entries:
        make(spec, its_ladder.rules)
    for spec, its_ladder in entries:
        with progress_bar() as bar:
            task = bar.add_task(printable(spec), total=options.games)
            rating = rate(
                spec,
                its_ladder,
                options.games,
                seed=options.seed,
                batch=options.batch,
                jobs=options.jobs,
                timeout=options.timeout,
                on_result=lambda _: bar.advance(task),  # noqa: B023
            )
        if options.json:
            print_json(dataclasses.asdict(rating))
        else:
            figure = described(rating.elo, *rating.elo_interval)
            out.print(printable(f"{spec}: {figure} on {rating.ladder}, from {rating.games} games"))
