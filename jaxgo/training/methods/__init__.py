"""The methods. Each is a module with a `Recipe` and a function `trainer(recipe, given)`."""

import dataclasses
import importlib
from typing import Any

import optax

from jaxgo.training import recipe
from jaxgo.training.trainer import Given, Optimiser, Trainer

_ANY = ("optimiser", "callback", "name")
_LOSSES = (*_ANY, "objective", "loss")
# Each method, and what a caller may bring to it.
METHODS = {
    "alphazero": (*_LOSSES, "network", "starts", "actor", "memory"),
    "supervised": (*_LOSSES, "network"),
    "dqn": (*_LOSSES, "network"),
    "policy": (*_LOSSES, "network"),
    "rollout": _ANY,
    "reinforce": _LOSSES,
    "value": (*_LOSSES, "network"),
    "ownership": _ANY,
    "distil": (*_LOSSES, "network"),
    "pipeline": (),  # several of the others in a row, with no trainer of its own
}
NOTHING = Given()
# Not ownership, whose weight also says whether that head can be trusted.
_HEADS = ("value", "score", "reply", "soft_policy", "lead")
_OF_OPTIMISER = ("optimiser", "rate", "final_rate", "warm_up", "weight_decay", "damping")


def module_of(method: Any, given: Given = NOTHING) -> Any:
    if method not in tuple(METHODS):
        raise ValueError(f"method must be one of {', '.join(METHODS)}; not {method!r}")
    for name, value in given._asdict().items():
        if value is not None and name not in METHODS[method]:
            others = ", ".join(each for each, takes in METHODS.items() if name in takes)
            raise ValueError(f"the method {method} takes no {name}; these do: {others}")
    return importlib.import_module(f"{__name__}.{method}")


def trainer_of(table: recipe.Table, stored: recipe.Table, given: Given = NOTHING) -> Trainer:
    """`stored` is the settings of the run that is to be resumed, if there is one."""
    module = module_of(table.get("method", "alphazero"), given)
    trainer = module.trainer(recipe.checked(module.Recipe, table, stored), given)
    changes: dict[str, Any] = {"given": given, "replaced": [*trainer.replaced]}
    if (rule := given.optimiser) is not None:
        if isinstance(rule, optax.MultiSteps):  # It takes the loss too, but does not say so.
            rule = optax.GradientTransformationExtraArgs(rule.init, rule.update)
        changes["optimiser"] = Optimiser(rule)
        changes["replaced"] += [f"learning.{key}" for key in _OF_OPTIMISER]
    if given.objective is not None:
        changes["blind_losses"] = {}  # Nothing is known of its scale.
        changes["replaced"] += [f"learning.{head}_weight" for head in _HEADS]
    return dataclasses.replace(trainer, **changes)


def trainer_for(source: str, changes: list[str] | tuple[str, ...] = ()) -> Trainer:
    """The trainer of a new run, with `section.key=value` changes to its recipe."""
    return trainer_of(recipe.read(source, recipe.assignments(changes)), {})
