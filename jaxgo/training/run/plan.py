"""From a recipe's name to the trainers to run. Reading imports little, so faults show at once."""

import os
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax

from jaxgo._buckets import in_bucket
from jaxgo._files import Place, place
from jaxgo.training import recipe
from jaxgo.training.run.folder import RECIPE, stored_settings

if TYPE_CHECKING:
    from jaxgo.training.trainer import Given, Trainer


def read(
    source: str | os.PathLike[str], out: str | os.PathLike[str] | None, changes: Mapping[str, Any]
) -> tuple[recipe.Table, Place]:
    """The settings and the folder. A run's own folder serves as its recipe."""
    home = place(source)
    if not _is_run(source):
        return recipe.read(source, changes), place(out or Path("runs", home.stem))
    if not (stored := stored_settings(home)):
        raise ValueError(f"{source} is not a training run: it has no {RECIPE}")
    if stored.get("method") == "pipeline" and not any(
        "." in key and key.split(".")[0] not in ("game", "records") for key in stored
    ):
        # Before pipelines kept their steps' settings, only the steps that had begun did.
        for step in ("policy", "rollout", "reinforce", "value"):
            if not (own := stored_settings(home / step)):
                raise ValueError(f"{source} does not record its {step} step: name its recipe")
            stored |= {f"{step}.{key}": value for key, value in own.items()}
    return recipe.changed(source, stored, changes), place(out or home)


def stages(
    source: Any, table: recipe.Table, folder: Place, given: "Given", say: Callable[[str], None]
) -> Generator[tuple[str, "Trainer"], None, None]:
    """Each trainer, and its subfolder: none, but in a pipeline. Run it before taking the next."""
    from jaxgo.training import methods
    from jaxgo.training.run.identity import check_brought

    if _is_run(source):
        check_brought(place(source), given)
    module = methods.module_of(table.get("method", "alphazero"), given)
    if hasattr(module, "steps"):
        yield from module.steps(table, folder, say)
    else:
        yield "", methods.trainer_of(table, stored_settings(folder), given)


def _is_run(source: str | os.PathLike[str]) -> bool:
    is_embedded = isinstance(source, str) and source in recipe.embedded()
    return not is_embedded and (in_bucket(source) or Path(source).is_dir())


def announcement(source: object, folder: Place) -> str:
    kind = jax.devices()[0].device_kind
    return f"training {source} in {folder}, on {jax.device_count()} x {kind}; compiling first"
