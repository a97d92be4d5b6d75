"""The settings whose defaults follow from others, so that changing one keeps a recipe sound."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from jaxgo.training.recipe import Section, build, flatten, meant

_PLAY_OUT_EVERY = 4
_REINFORCE_RATE = 0.0006  # At the usual rate, the policy gains at first and then collapses.


def completed(
    kind: type[Section], table: dict[str, Any], stored: Mapping[str, Any], prefix: str = ""
) -> Section:
    """A table's recipe. A run that is resumed keeps the defaults that it has `stored`."""
    settings, plain = flatten(build(kind, table, prefix)), flatten(kind())
    for name, default in _defaults(settings, plain):
        section, key = name.split(".")
        value = stored.get(name, plain[name]) if stored else default
        if key not in (own := table.get(section, {})):
            table = {**table, section: {**own, key: value}}
            settings[name] = value  # Later defaults follow from it.
    wait, total = settings.get("selfplay.learn_after", 0), settings["iterations"]
    if wait >= total and not stored:
        raise ValueError(
            f"selfplay.learn_after is {wait} and iterations is {total}, so the run would learn "
            "nothing: lower the first, or raise the second"
        )
    return build(kind, table, prefix)


def _defaults(settings: dict[str, Any], plain: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """`plain` has the dataclasses' own defaults."""
    if settings["method"] == "reinforce":
        yield "learning.rate", _REINFORCE_RATE
    if final := plain.get("learning.final_rate"):
        final = float(f"{final * settings['learning.rate'] / plain['learning.rate']:.6g}")
        yield "learning.final_rate", final
    if "selfplay.pass_after" in settings:
        size = settings["game.size"]
        points = math.prod(size * 2 if len(size) == 1 else size)
        length = min(points, settings["game.max_moves"] or points)  # of a usual game, about
        guards = {
            "pass_after": length // 2,
            "learn_after": min(length // settings["selfplay.moves"], settings["iterations"] // 4),
            "play_out_every": _PLAY_OUT_EVERY,
        }
        yield from ((f"selfplay.{key}", value) for key, value in guards.items())


def merged(*tables: dict[str, Any]) -> dict[str, Any]:
    """Later tables over earlier ones. An earlier value that they make unsound is dropped."""
    whole: dict[str, Any] = {}
    for table in tables:
        for key, value in table.items():
            is_section = isinstance(value, dict) and isinstance(whole.get(key), dict)
            whole[key] = merged(whole[key], value) if is_section else value
        if _number(whole, "final_rate") > _number(table, "rate") and "final_rate" not in table:
            del whole["final_rate"]
        is_trained = isinstance(net := table.get("network"), dict) and net.get("start_from")
        waits = [_number(each.get("selfplay"), "learn_after") for each in (whole, table)]
        is_too_long = waits[0] >= _number(table, "iterations")
        if (is_too_long or (is_trained and waits[0] == 0)) and math.isnan(waits[1]):
            whole["selfplay"] = {k: v for k, v in whole["selfplay"].items() if k != "learn_after"}
    return whole


def _number(section: Any, key: str) -> float:
    """NaN if there is none. `build` will name a value of the wrong kind."""
    value = meant(section.get(key)) if isinstance(section, dict) else None
    return value if isinstance(value, int | float) else math.nan
