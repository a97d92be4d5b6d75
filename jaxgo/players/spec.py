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
import os
import pkgutil
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from jaxgo._downloads import NETWORKS
from jaxgo._fingerprint import fingerprint
from jaxgo._tensors import shipped
from jaxgo.go.rules import Rules, require_one_size
from jaxgo.players import options, snapshots
from jaxgo.players.base import Player, Program
from jaxgo.players.programs import from_command_line

Spec = str | Player | Program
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


def make(spec: Spec, rules: Rules, **defaults: Any) -> Player | Program:
    """The player that a SPEC names, for a board and its rules.

    Args:
        spec: `KIND[:OPTION=VALUE,...]`, where KIND may also be a weights file, a shipped network,
            a training run's folder, `RUN@ITERATION` for its snapshot, or
            `python:MODULE.FUNCTION` for a function from the rules to a player; or
            `gtp:COMMAND LINE` for an outside program. A player is its own SPEC.
        rules: The rules that it will play by.
        defaults: Options for the SPEC to take, if its kind has them and it does not set them.

    Raises:
        ValueError: The SPEC names no player, or has a bad option.
    """
    require_one_size(rules, "a player")
    if not isinstance(spec, str):
        return _fitting(spec, rules, "a player must be")
    if spec.startswith("gtp:"):
        return from_command_line(spec.removeprefix("gtp:"))
    maker, chosen = read(spec, rules, **defaults)
    player = _fitting(maker(rules, **chosen), rules, f"{spec} must return")
    if isinstance(player, Player):
        player.name = spec
        player.is_capped |= "simulations" in chosen
        # Nothing tells when the code of a kind from outside this package has changed.
        if (function := getattr(maker, "func", maker)).__module__.startswith(f"{__package__}."):
            what = player.fingerprint or function.__qualname__
            player.identity = repr((what, rules, sorted(chosen.items())))
    return player


def read(spec: str, rules: Rules, **defaults: Any) -> tuple[Maker, dict[str, Any]]:
    """The function that makes a SPEC's player, and its options. No player is made."""
    name, texts = _split(spec)
    maker = _maker(name, rules)
    wanted = options.options_of(maker)
    chosen = {k: value for k, value in defaults.items() if k in wanted and value is not None}
    chosen = getattr(maker, "keywords", {}) | chosen | options.read(name, maker, texts)
    if missing := [k for k, p in wanted.items() if p.default is p.empty and k not in chosen]:
        raise ValueError(f"{name} needs the option {missing[0]}, as in {name}:{missing[0]}=VALUE")
    return maker, chosen


def analyst(spec: Spec, rules: Rules, simulations: int | None) -> Player:
    """The search of a SPEC's player. Raises `ValueError` if it has none."""
    made = make(spec, rules, simulations=simulations)
    if not isinstance(made, Player) or (found := made.analyst()) is None:
        raise ValueError("this needs a player that searches, such as a network or uct")
    return found


def check_analyst(spec: Spec, simulations: int | None) -> None:
    """Refuse a bad SPEC before any board is known. Some players suit only a few boards."""
    rules = Rules(board_of(spec) or 19)
    read(str(spec), rules) if is_python(spec) else analyst(spec, rules, simulations)


def name_of(spec: Spec) -> str:
    """What results call a player."""
    if isinstance(spec, Program):
        return f"gtp:{Path(spec.command[0]).name}"
    return spec if isinstance(spec, str) else spec.name or type(spec).__name__


def fingerprint_of(spec: Spec, player: Player | Program) -> str:
    """What tells the SPEC's player from another of the same name."""
    if isinstance(spec, str) and not is_python(spec):
        return player.fingerprint
    if isinstance(player, Player) and player.identity:
        return fingerprint(player.identity)
    return player.fingerprint or fingerprint(player)


def is_python(spec: Spec) -> bool:
    return isinstance(spec, str) and spec.startswith("python:")


def board_of(spec: Spec) -> tuple[int, int] | None:
    """The board of a SPEC's network, if it has one."""
    from jaxgo.players import network

    if not isinstance(spec, str):
        return getattr(spec, "size", None)
    if spec.startswith(("gtp:", "python:")):
        return None
    name, texts = _split(spec)
    if name == "alphago":
        name = texts.get("policy") or str(Path(texts.get("run", ""), "policy/weights.safetensors"))
    return None if name in (*kinds(), "best") else network.board_of(_file_of(name))


def komi_of(spec: Spec) -> float | None:
    """The komi that a SPEC brings, as a run's snapshot does."""
    is_file = isinstance(spec, str) and not spec.startswith(("gtp:", "python:"))
    return snapshots.komi_of(_split(str(spec))[0]) if is_file else None


def _fitting(player: Any, rules: Rules, must: str) -> Player | Program:
    if not isinstance(player, Player | Program):
        hint = "; players.from_network makes one of a network"
        raise ValueError(f"{must} a jaxgo.players.Player, not a {type(player).__name__}{hint}")
    if (size := board_of(player)) and size != rules.size:
        raise ValueError("{} is for {}x{}, not {}x{}".format(name_of(player), *size, *rules.size))
    return player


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
    if is_python(name):
        return _imported(name.removeprefix("python:"))
    from jaxgo.players import network

    if name == "best":
        return _maker(network.strongest(rules.size) or _BEST_WITHOUT_NETWORK, rules)
    name = _file_of(name)
    if name.endswith(".safetensors") or network.kind_of(name) or Path(name).is_file():
        if network.kind_of(name) == "alphago":
            return functools.partial(kinds()["alphago"], policy=name)
        return functools.partial(network.from_weights, name)
    if Path(name, "policy", snapshots.WEIGHTS).is_file():
        raise ValueError(f"{name} is a pipeline's folder: its player is alphago:run={name}")
    known = ["best", *kinds(), *shipped(), *NETWORKS]
    raise ValueError(
        f"no player {name!r}:{options.did_you_mean(name, known)} choose from "
        f"{options.listed(known)}, a weights file, python:MODULE.FUNCTION or gtp:COMMAND"
    )


def _file_of(name: str) -> str:
    weights = Path(name, snapshots.WEIGHTS)
    is_run = name not in shipped() and weights.is_file()
    return str(weights) if is_run else snapshots.file_of(name)


@functools.cache
def kinds() -> dict[str, Maker]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    return _KINDS


def _imported(name: str) -> Maker:
    module, _, function = name.rpartition(".")
    if not module or not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f"write python:MODULE.FUNCTION, as in python:mine.player; not {name!r}")
    # As under `python -m`. An installed command does not look in the working folder.
    if os.getcwd() not in sys.path and "" not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        maker = getattr(importlib.import_module(module), function, None)
    except (ImportError, SyntaxError) as error:
        raise ValueError(f"cannot import {module} for python:{name}: {error}") from error
    if not callable(maker):
        raise ValueError(f"{module} has no function {function!r} to make a player")
    try:
        inspect.signature(maker).bind_partial(None)
    except (TypeError, ValueError):
        raise ValueError(f"python:{name} must take the rules as its first argument") from None
    return maker
