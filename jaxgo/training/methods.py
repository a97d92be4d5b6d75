"""From a recipe to its trainer."""

import importlib
from collections.abc import Sequence

from jaxgo.training import recipe
from jaxgo.training.trainer import Trainer

# method -> (module, class)
_METHODS = {
    "alphazero": ("alphazero", "AlphaZero"),
    "supervised": ("supervised", "Supervised"),
    "ownership": ("ownership", "Ownership"),
}


def trainer_for(source: str, changes: Sequence[str] = ()) -> Trainer:
    """The trainer of a recipe file or an embedded recipe, with `section.key=value` changes."""
    table = recipe.read_table(source)
    for change in changes:
        recipe.override(table, change)
    if (version := table.get("version", recipe.VERSION)) != recipe.VERSION:
        raise ValueError(f"{source} has version {version!r}; this jaxgo reads {recipe.VERSION}")
    method = table.get("method", recipe.Recipe.method)
    if method not in tuple(_METHODS):
        raise ValueError(f"method must be one of {', '.join(_METHODS)}; not {method!r}")
    module, name = _METHODS[method]
    kind = getattr(importlib.import_module(f"jaxgo.training.{module}"), name)
    return kind(recipe.build(kind.Recipe, table))
