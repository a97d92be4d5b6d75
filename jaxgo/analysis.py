"""What a player makes of a position, for a GUI, a web page or a script."""

from collections.abc import Callable, Iterator

from jaxgo.engine.search import Analysis, Limit, expected_owners, reports, search
from jaxgo.go.rules import require_one_size
from jaxgo.go.state import State, is_over, require_one_game
from jaxgo.players import Player

__all__ = ["Analysis", "analyse", "expected_owners"]


def analyse(
    player: Player,
    state: State,
    *,
    interval: float = 0.5,
    until: Callable[[], bool] | None = None,
    seed: int = 0,
) -> Iterator[Analysis]:
    """Search a position, with a report now and then and one at the end.

    Args:
        player: One that searches, from `jaxgo.players.make`. It keeps its tree between calls.
        state: One game that is not over.
        interval: The seconds between reports.
        until: Asked some 50 times a second whether to stop. Without it, the search stops after
            the player's own number of simulations.
        seed: For the search.

    Raises:
        ValueError: The player does not search, or the game is over.
    """
    require_one_game(state)
    require_one_size(state.rules, "a player")
    analyst = player.analyst() if isinstance(player, Player) else None
    if analyst is None:
        raise ValueError("an analysis needs a player that searches, such as uct or a network")
    if is_over(state):
        raise ValueError("the game is over, so there is nothing to analyse")
    limit = Limit(endless=until is not None, stop=until or bool)
    return reports(search(analyst, state, seed, limit), interval)
