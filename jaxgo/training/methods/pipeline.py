"""AlphaGo's steps in a row, from game records to a player. Each is a run in a folder of its own."""

import contextlib
import tempfile
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

from pydantic import Field

from jaxgo._files import Place, exists, local_copy, resolved, write_atomically
from jaxgo.training import methods, recipe
from jaxgo.training.data import dataset
from jaxgo.training.data.records import Records
from jaxgo.training.run import hosts
from jaxgo.training.run.folder import claim, progress, stored_settings
from jaxgo.training.trainer import Model, Trainer

GAMES = "games.safetensors"
# Each step, in order, and the steps that learn from it.
_STEPS = {"policy": ("reinforce", "value"), "rollout": (), "reinforce": ("value",), "value": ()}


class Recipe(recipe.Section):
    """The settings that go to every step that has them. Each step has a section besides."""

    version: int = recipe.VERSION
    method: str = "pipeline"
    description: str = ""
    seed: int = 0
    checkpoint_seconds: float = Field(default=300.0, ge=0)
    game: recipe.Game = recipe.Game()
    records: Records = Records()


def steps(
    table: recipe.Table, folder: Place, say: Callable[[str], None]
) -> Generator[tuple[str, Trainer], None, None]:
    """Each step's name and trainer. Train it in `folder / name` before asking for the next."""
    shared = {key: value for key, value in table.items() if key.partition(".")[0] not in _STEPS}
    whole = recipe.build(Recipe, shared)
    whole.records.check()
    is_sgf = not dataset.is_data_set(local_copy(whole.records.files[0]))
    home = resolved(folder)
    source = str(home / GAMES) if is_sgf else whole.records.files[0]
    # A slip in the last step's settings, or bad records, should not wait for hours.
    recipes = {step: recipe_of(step, table, shared, home, source) for step in _STEPS}
    _check_order(recipes, folder)
    games = None
    hosts.check_shared(folder)
    with hosts.together():
        if hosts.leads() and not (is_sgf and exists(folder / GAMES)):
            games = whole.records.open(whole.game.rules.size)

    # With the steps' own settings, the folder is enough to resume from.
    own = {key: value for key, value in table.items() if key not in shared}
    with contextlib.ExitStack() as stack:
        with hosts.together():
            if hosts.leads():
                stack.enter_context(claim(folder, whole.table() | own))
            if games and is_sgf:
                with tempfile.TemporaryDirectory() as drafts:
                    dataset.save(games, draft := Path(drafts, GAMES))
                    write_atomically(source, draft.read_bytes())
                say(f"{sum(games.counts):,} games are in {folder / GAMES}")
        del games
        for step, settings in recipes.items():
            yield step, methods.module_of(step).trainer(settings, methods.NOTHING)


def recipe_of(
    step: str, table: recipe.Table, shared: recipe.Table, home: Place, source: str
) -> Any:
    """In rising rank: the recipe that it names, shared settings, its own, and its input files."""
    if step in table:
        raise ValueError(f"{step} must be a section, not {table[step]!r}")
    kind, prefix = methods.module_of(step).Recipe, f"{step}."
    own = {key.removeprefix(prefix): x for key, x in table.items() if key.startswith(prefix)}
    base = recipe.read(str(own.pop("recipe"))) if "recipe" in own else {}
    inherited = {key: x for key, x in shared.items() if key.partition(".")[0] in kind.model_fields}
    weights = {name: str(home / name / Model.file) for name in ("policy", "reinforce")}
    inputs = {
        "reinforce": {"network.start_from": weights["policy"]},
        "value": {
            "selfplay.policy": weights["reinforce"],
            "selfplay.opening_policy": weights["policy"],
        },
    }.get(step, {"records.files": source})
    whole = recipe.merged(base, inherited, own, inputs, {"method": step})
    if step == "value" and (trunk := str(whole.get("network.start_from"))) in weights:
        whole["network.start_from"] = weights[trunk]
    return recipe.checked(kind, whole, stored_settings(home / step), prefix)


def _check_order(recipes: dict[str, recipe.Recipe], folder: Place) -> None:
    done = {step: progress(folder / step) for step in _STEPS}
    for step, pupils in _STEPS.items():
        begun = [str(folder / pupil) for pupil in pupils if done[pupil]]
        if begun and done[step] < recipes[step].iterations:
            raise ValueError(
                f"the {step} step has more to do, but later steps have learned from it: "
                f"remove {' and '.join(begun)}, or restore {step}.iterations"
            )
