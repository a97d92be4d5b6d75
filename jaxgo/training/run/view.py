"""A run as its caller sees it: after each iteration, and at the end."""

import dataclasses
from typing import Any

from flax import nnx

from jaxgo._files import Place


@dataclasses.dataclass(repr=False)
class Run:
    """What `train` leaves, and what its `callback` is shown. Of a pipeline, the last step that ran.

    Attributes:
        network: The trained module, as its file holds it, with dropout off. The methods `rollout`
            and `ownership` give their arrays.
        metrics: A dictionary for each iteration, from the first.
        folder: Where the run lives.
        memory: The actor's. A callback may set it to other arrays of the same shapes.
    """

    network: Any
    metrics: list[dict[str, float]]
    folder: Place
    memory: Any = None

    @property
    def params(self) -> Any:
        """The network's arrays, as an actor is given them."""
        if not isinstance(self.network, nnx.Module):
            return self.network
        return nnx.to_pure_dict(nnx.state(self.network, nnx.Not(nnx.RngState)))

    def __repr__(self) -> str:
        return f"Run({type(self.network).__name__}, {len(self.metrics)} iterations, {self.folder})"
