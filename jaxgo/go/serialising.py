"""States in `flax.serialization`, which must be told of each type.

`import jaxgo` leaves Flax alone. So Flax is told when it first meets a state.
"""

import dataclasses
import json
import sys
from typing import Any

import numpy as np

from jaxgo.go.rules import Rules

_FLAX = "flax.serialization"
_registered: set[type] = set()


class Serialisable:
    """A dataclass that Flax can save and restore, whichever was imported first."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # type: ignore[override]
        # Flax asks `isinstance(state, tuple)`, which reads this, just before it looks the type up.
        _register(type(self))
        return type(self)


def _register(kind: type) -> None:
    # Another thread may be part way through importing Flax.
    if kind not in _registered and hasattr(sys.modules.get(_FLAX), "to_bytes"):
        sys.modules[_FLAX].register_serialization_state(kind, _to_dict, _from_dict, override=True)
        _registered.add(kind)


def _to_dict(record: Any) -> dict[str, Any]:
    from flax.serialization import to_state_dict

    return {
        name: _as_bytes(value) if isinstance(value, Rules) else to_state_dict(value)
        for name, value in vars(record).items()
    }


def _from_dict(target: Any, saved: dict[str, Any]) -> Any:
    from flax.serialization import from_state_dict

    fields = dict(vars(target))
    # Other rules could fit the arrays, and would then go on with the game in silence.
    if "rules" in saved.keys() & fields.keys():
        rules = Rules(**json.loads(np.asarray(saved["rules"]).tobytes()))
        if rules != fields.pop("rules"):
            raise ValueError(f"the saved state has {rules}, not {target.rules}")
    return dataclasses.replace(target, **from_state_dict(fields, saved))


def _as_bytes(rules: Rules) -> np.ndarray:
    """As an array, since a state dictionary often goes on to code that takes nothing else."""
    return np.frombuffer(json.dumps(dataclasses.asdict(rules)).encode(), np.uint8)
