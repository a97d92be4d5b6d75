"""AlphaGo's steps in a row, from game records to a player. Each is a run in a folder of its own."""

import contextlib
import dataclasses
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import jax
from jax.experimental.multihost_utils import sync_global_devices

from jaxgo.training import dataset, defaults, methods, recipe
from jaxgo.training.folder import claim, progress, stored_settings
from jaxgo.training.learner import WEIGHTS
from jaxgo.training.network_trainer import Game
from jaxgo.training.records import Records
from jaxgo.training.trainer import Trainer

GAMES = "games.safetensors"
# Each step, in order, and the steps that learn from it.
_STEPS = {"policy": ("reinforce", "value"), "rollout": (), "reinforce": ("value",), "value": ()}


@dataclasses.dataclass(frozen=True)
class PipelineRecipe:
    """The settings that go to every step that has them. Each step has a section besides."""

    version: int = recipe.VERSION
    method: str = methods.PIPELINE
    description: str = ""
    seed: int = 0
    checkpoint_seconds: float = recipe.Recipe.checkpoint_seconds
    game: Game = dataclasses.field(default_factory=Game)
    records: Records = dataclasses.field(default_factory=Records)


def steps(
    table: dict[str, Any], folder: Path, say: Callable[[str], None]
) -> Generator[tuple[str, Trainer], None, None]:
    """Each step's name and trainer. Train it in `folder / name` before asking for the next."""
    shared = {key: value for key, value in table.items() if key not in _STEPS}
    whole = recipe.build(PipelineRecipe, shared)
    whole.records.check()
    is_sgf = not dataset.is_data_set(whole.records.files[0])
    home = folder.resolve()
    source = str(home / GAMES) if is_sgf else whole.records.files[0]
    # A slip in the last step's settings, or bad records, should not wait for hours.
    recipes = {step: _recipe(step, table, shared, home, source) for step in _STEPS}
    _check_order(recipes, folder)
    games = None
    if jax.process_index() == 0 and not (is_sgf and (folder / GAMES).exists()):
        games = whole.records.open(whole.game.rules.size)

    with claim(folder, whole) if jax.process_index() == 0 else contextlib.nullcontext():
        if games and is_sgf:
            dataset.save(games, source)
            say(f"{sum(games.counts):,} games are in {folder / GAMES}")
        del games
        sync_global_devices("records")
        for step, settings in recipes.items():
            yield step, methods.trainer_class(step)(settings)


def _recipe(
    step: str, table: dict[str, Any], shared: dict[str, Any], home: Path, source: str
) -> recipe.Recipe:
    """In rising rank: the recipe that it names, shared settings, its own, and its input files."""
    if not isinstance(own := table.get(step, {}), dict):
        raise ValueError(f"{step} must be a section, not {own!r}")
    own, kind = dict(own), methods.trainer_class(step).Recipe
    base = methods.table_for(str(own.pop("recipe"))) if "recipe" in own else {}
    policy, reinforced = (str(home / name / WEIGHTS) for name in ("policy", "reinforce"))
    inputs: dict[str, Any] = {
        "reinforce": {"network": {"start_from": policy}},
        "value": {"selfplay": {"policy": reinforced, "opening_policy": policy}},
    }.get(step, {"records": {"files": source}})
    fields = {field.name for field in dataclasses.fields(kind)}
    inherited = {key: value for key, value in shared.items() if key in fields}
    merged = defaults.merged(base, inherited, own, inputs, {"method": step})
    stored = stored_settings(home / step)
    settings: Any = defaults.completed(kind, merged, stored, f"{step}.")
    if step == "value" and settings.network.start_from in ("policy", "reinforce"):
        trunk = {"start_from": str(home / settings.network.start_from / WEIGHTS)}
        return defaults.completed(kind, defaults.merged(merged, {"network": trunk}), stored)
    return settings


def _check_order(recipes: dict[str, recipe.Recipe], folder: Path) -> None:
    done = {step: progress(folder / step) for step in _STEPS}
    for step, pupils in _STEPS.items():
        begun = [str(folder / pupil) for pupil in pupils if done[pupil]]
        if begun and done[step] < recipes[step].iterations:
            raise ValueError(
                f"the {step} step has more to do, but later steps have learned from it: "
                f"remove {' and '.join(begun)}, or restore {step}.iterations"
            )
