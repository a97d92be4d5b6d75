"""From a recipe to its trainer."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any

from jaxgo.training import defaults, recipe
from jaxgo.training.trainer import Trainer

# method -> (module, class)
_METHODS = {
    "alphazero": ("alphazero", "AlphaZero"),
    "supervised": ("supervised", "Supervised"),
    "ownership": ("ownership", "Ownership"),
    "rollout": ("rollout", "Rollout"),
    "policy": ("policy", "Policy"),
    "reinforce": ("reinforce", "Reinforce"),
    "value": ("value", "Value"),
    "dqn": ("dqn", "Dqn"),
}
PIPELINE = "pipeline"  # several methods in a row


def trainer_for(source: str, changes: Sequence[str] = ()) -> Trainer:
    """The trainer of a recipe file or an embedded recipe, with `section.key=value` changes."""
    return trainer_of(table_for(source, changes), {})


def trainer_of(table: dict[str, Any], stored: Mapping[str, Any]) -> Trainer:
    """`stored` is the settings of the run that is to be resumed, if there is one."""
    kind = trainer_class(table.get("method", recipe.Recipe.method))
    return kind(defaults.completed(kind.Recipe, table, stored))


def table_for(source: str, changes: Sequence[str] = ()) -> dict[str, Any]:
    changed: dict[str, Any] = {}
    for change in changes:
        recipe.override(changed, change)
    table = defaults.merged(recipe.read_table(source), changed)
    if (version := recipe.meant(table.get("version", recipe.VERSION))) != recipe.VERSION:
        raise ValueError(f"{source} has version {version!r}; this jaxgo reads {recipe.VERSION}")
    return table


def trainer_class(method: Any) -> type[Trainer]:
    if method not in tuple(_METHODS):
        raise ValueError(f"method must be one of {', '.join(_METHODS)}, {PIPELINE}; not {method!r}")
    module, name = _METHODS[method]
    return getattr(importlib.import_module(f"jaxgo.training.{module}"), name)
