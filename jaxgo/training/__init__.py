"""Training: a whole run in one call, or self-play, a buffer and records for a loop of your own."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxgo.training import losses
    from jaxgo.training.api import train
    from jaxgo.training.data.actors import Choice, search_actor
    from jaxgo.training.data.batch import Batch
    from jaxgo.training.data.records import minibatches
    from jaxgo.training.data.replay import Replay
    from jaxgo.training.data.selfplay import selfplay
    from jaxgo.training.data.trajectory import Trajectory
    from jaxgo.training.run.divergence import Diverged
    from jaxgo.training.run.view import Run
    from jaxgo.training.trainer import Mean

__all__ = [
    "Batch",
    "Choice",
    "Diverged",
    "Mean",
    "Replay",
    "Run",
    "Trajectory",
    "losses",
    "minibatches",
    "search_actor",
    "selfplay",
    "train",
]

_HOMES = "data.batch data.actors data.selfplay data.replay data.records run.divergence trainer api"


def __getattr__(name: str) -> Any:
    """Imported on first use, since the commands that only read a run need no Flax or Optax."""
    if name == "losses":
        return importlib.import_module(f"{__name__}.losses")
    for home in _HOMES.split() if name in __all__ else ():
        if hasattr(module := importlib.import_module(f"{__name__}.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
