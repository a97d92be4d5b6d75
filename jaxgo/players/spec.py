"""From a SPEC, such as "uct:simulations=4000", to a player.

To add a kind of player, put a function like this in any module of this package:

    @kind("name")
    def _name(rules: Rules, *, simulations: int = 1000) -> Player:
        return SearchPlayer(Search(Rollouts(), Ucb1()), None, simulations, lanes=16)

Its keyword arguments, each an int, float, bool, str or Literal, are the SPEC's options. The one
that sets its effort is called `simulations`.
"""

import functools
import importlib
import inspect
import math
import pkgutil
import re
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from jaxgo.go.rules import Rules
from jaxgo.players.base import Player, Program
from jaxgo.players.programs import from_command_line

Maker = Callable[..., Player | Program]
_Maker = TypeVar("_Maker", bound=Maker)

_KINDS: dict[str, Maker] = {}
_BEST_WITHOUT_NETWORK = "rave"


def kind(name: str) -> Callable[[_Maker], _Maker]:
    """Register the function that makes the players of this name."""

    def register(maker: _Maker) -> _Maker:
        _KINDS[name] = maker
        return maker

    return register


def make(spec: str, rules: Rules, **defaults: Any) -> Player | Program:
    """The player that a SPEC names, for a board and its rules.

    Args:
        spec: `KIND[:OPTION=VALUE,...]`, where KIND may also be a weights file or a shipped
            network; or `gtp:COMMAND LINE` for an outside program.
        rules: The rules that it will play by.
        defaults: Options for the SPEC to take, if its kind has them and it does not set them.

    Raises:
        ValueError: The SPEC names no player, or has a bad option.
    """
    if spec.startswith("gtp:"):
        return from_command_line(spec.removeprefix("gtp:"))
    name, texts = _split(spec)
    maker = _maker(name, rules)
    wanted = {
        option: parameter.annotation
        for option, parameter in inspect.signature(maker, eval_str=True).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }
    options = {k: value for k, value in defaults.items() if k in wanted and value is not None}
    options = getattr(maker, "keywords", {}) | options  # so that `identity` has them too
    for option, text in texts.items():
        if option not in wanted:
            raise ValueError(f"{name} has no option {option!r}; it has {_listed(wanted)}")
        options[option] = _convert(option, text, wanted[option])
    player = maker(rules, **options)
    if isinstance(player, Player):
        player.is_capped = "simulations" in options
        # Nothing tells when the code of a kind from outside this package has changed.
        if (function := getattr(maker, "func", maker)).__module__.startswith(f"{__package__}."):
            what = player.fingerprint or function.__qualname__
            player.identity = repr((what, rules, sorted(options.items())))
    return player


def board_of(spec: str) -> tuple[int, int] | None:
    """The board of a SPEC's network, if it has one."""
    from jaxgo.players import network

    if spec.startswith("gtp:"):
        return None
    name, texts = _split(spec)
    if name == "alphago":
        name = texts.get("policy") or str(Path(texts.get("run", ""), "policy/weights.safetensors"))
    return None if name in (*kinds(), "best") else network.board_of(name)


def _split(spec: str) -> tuple[str, dict[str, str]]:
    # A path may hold colons of its own.
    name, colon, tail = spec.rpartition(":")
    if not colon or ("=" not in tail and name not in kinds()) or re.search(r"^[^=]*[/\\]", tail):
        return spec, {}
    pairs = [item.partition("=") for item in tail.split(",") if item.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError(f"write the options of {spec!r} as NAME=VALUE, with commas between")
    return name, {option.strip().replace("-", "_"): text.strip() for option, _, text in pairs}


def _maker(name: str, rules: Rules) -> Maker:
    if name in kinds():
        return kinds()[name]
    from jaxgo.players import network

    if name == "best":
        return _maker(network.STRONGEST.get(rules.size, _BEST_WITHOUT_NETWORK), rules)
    if name.endswith(".safetensors") or name in network.shipped() or Path(name).is_file():
        if network.kind_of(name) == "alphago":
            return functools.partial(kinds()["alphago"], policy=name)
        return functools.partial(network.from_weights, name)
    if (weights := Path(name, "weights.safetensors")).is_file():
        raise ValueError(f"{name} is a run's folder: its player is {weights}")
    if Path(name, "policy", weights.name).is_file():
        raise ValueError(f"{name} is a pipeline's folder: its player is alphago:run={name}")
    known = _listed(["best", *kinds(), *network.shipped()])
    raise ValueError(f"no player {name!r}: choose from {known}, a weights file or gtp:COMMAND")


@functools.cache
def kinds() -> dict[str, Maker]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    return _KINDS


def _convert(option: str, text: str, annotation: Any) -> Any:
    if typing.get_origin(annotation) in (types.UnionType, typing.Union):  # X | None
        annotation = typing.get_args(annotation)[0]
    choices: dict[str, Any] = {str(choice): choice for choice in typing.get_args(annotation)}
    if annotation is bool:
        choices = {"true": True, "false": False}
    if choices:
        if text.lower() not in choices:
            raise ValueError(f"{option} must be one of {_listed(choices)}; not {text!r}")
        return choices[text.lower()]
    if annotation is str:
        return text
    try:
        number = annotation(text)
        if math.isfinite(number):
            return number
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{option} must be a {'whole ' * (annotation is int)}number, not {text!r}")


def _listed(names: typing.Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"
