"""The game of Go in JAX.

The functions here are pure and take one game: use `jax.vmap` for a batch.
"""

import importlib
import importlib.util
from types import ModuleType

from jaxgo import _sources, symmetry  # noqa: F401
from jaxgo.features import observe
from jaxgo.game import Game, IllegalMove
from jaxgo.go.coordinates import move_name, parse_move
from jaxgo.go.moves import play
from jaxgo.go.restarts import restart_finished
from jaxgo.go.rules import BLACK, EMPTY, WHITE, Rules
from jaxgo.go.scoring import outcome, ownership, score
from jaxgo.go.setup import from_board, new_game
from jaxgo.go.state import (
    End,
    State,
    board,
    board_size,
    is_over,
    legal_moves,
    on_board,
    to_play,
    with_simple_ko,
)
from jaxgo.playout import Playouts, playouts

__all__ = [
    "BLACK",
    "EMPTY",
    "WHITE",
    "End",
    "Game",
    "IllegalMove",
    "Playouts",
    "Rules",
    "State",
    "board",
    "board_size",
    "from_board",
    "is_over",
    "legal_moves",
    "move_name",
    "new_game",
    "observe",
    "on_board",
    "outcome",
    "ownership",
    "parse_move",
    "play",
    "playouts",
    "restart_finished",
    "score",
    "symmetry",
    "to_play",
    "with_simple_ko",
]


def __getattr__(name: str) -> ModuleType:
    """Import `jaxgo.sgf`, `jaxgo.search` and the like on first use: some take seconds."""
    if name.isidentifier() and name[0] != "_" and importlib.util.find_spec(f"jaxgo.{name}"):
        return importlib.import_module(f"jaxgo.{name}")
    raise AttributeError(f"module 'jaxgo' has no attribute {name!r}")
