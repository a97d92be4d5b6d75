"""Recipes: TOML files, with changes laid over them, read into checked and frozen settings.

Until it is checked, a recipe is a `Table` of dotted names, as a run's `recipe.json` is.
"""

import contextlib
import difflib
import math
import os
import tomllib
import typing
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import pydantic
from pydantic import Field

from jaxgo.go.coordinates import parse_size
from jaxgo.go.rules import MAX_SIZE, Ko, Rules

VERSION = 1
# The keys of `[network]` that a `start_from` file fills in.
SHAPE = ("blocks", "channels", "planes", "pooling", "isotropic", "activation")

Table = dict[str, Any]
Dtype = Literal["float32", "bfloat16"]
_Section = TypeVar("_Section", bound="Section")

_WARM_UP = "learning.warm_up"
_WANTED = {  # by pydantic's name for the fault
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a number",
    "bool_type": "true or false",
    "string_type": "text in quotes",
    "model_type": "a section",
    "greater_than_equal": "at least {ge}",
    "less_than_equal": "at most {le}",
    "literal_error": "{expected}",
}


class Section(pydantic.BaseModel):
    """A recipe, or a part of one."""

    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True
    )

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        return _meant(cls.model_fields[str(info.field_name)].annotation, value)

    def table(self) -> Table:
        """Every setting, as JSON holds it."""
        return flattened(self.model_dump(mode="json"))


class Recipe(Section):
    """What every method's recipe has. Each method adds its own sections."""

    version: int = VERSION
    method: str = "alphazero"
    description: str = ""
    seed: int = Field(default=0, ge=0, le=2**31 - 1)
    iterations: int = Field(default=100, ge=1)
    checkpoint_seconds: float = Field(default=300.0, ge=0)
    evaluate_every: int = Field(default=10, ge=1)

    def derived(self) -> Table:
        """The defaults that follow from other settings, so that changing one keeps it sound."""
        learning: Any = getattr(self, "learning", None)
        defaults: Table = getattr(getattr(self, "network", None), "derived", dict)()
        if hasattr(learning, "warm_up"):
            defaults[_WARM_UP] = learning.usual_warm_up(self.iterations * learning.updates)
        if hasattr(learning, "final_rate"):
            usual = type(learning)()
            final = usual.final_rate * learning.rate / usual.rate
            defaults["learning.final_rate"] = float(f"{final:.6g}")
        return defaults

    def check(self, is_new: bool) -> None:
        """Refuse settings that do not go together."""


class Game(Section):
    """The `[game]` section. Training counts by area."""

    size: tuple[int, ...] = (9,)
    komi: float = 7.5
    ko: Ko = "positional"
    suicide: bool = False
    max_moves: int = Field(default=0, ge=0)

    @pydantic.field_validator("size", mode="before")
    @classmethod
    def _sides(cls, size: Any) -> Any:
        if not isinstance(size, str):
            return size
        rows, cols = parse_size(size)
        return rows if rows == cols else (rows, cols)

    @property
    def rules(self) -> Rules:
        size: Any = self.size[0] if len(self.size) == 1 else self.size
        return Rules(size, self.ko, self.suicide, max_moves=self.max_moves or None)


class MixedGame(Game):
    """The `[game]` section of a method whose batches may mix square boards.

    `sizes` takes the place of `size`, and `shares` says how often each comes.
    """

    sizes: tuple[Annotated[int, Field(ge=1, le=MAX_SIZE)], ...] = ()
    shares: tuple[Annotated[int, Field(ge=1, le=100)], ...] = ()

    @property
    def rules(self) -> Rules:
        if not self.sizes:
            return super().rules
        limit = self.max_moves or None
        return Rules(max(self.sizes), self.ko, self.suicide, max_moves=limit, mixed=True)

    def check(self) -> None:
        if self.shares and len(self.shares) != len(self.sizes):
            raise ValueError("game.shares needs one number for each of game.sizes")
        if len(set(self.sizes)) < len(self.sizes):
            raise ValueError("game.sizes names a size twice: give game.shares instead")

    @property
    def sides(self) -> np.ndarray:
        """Each size, as many times as its share."""
        return np.repeat(np.array(self.sizes, np.int32), self.shares or 1)


def embedded() -> dict[str, Any]:
    """The recipes that come with jaxgo, by name."""
    files = sorted(resources.files("jaxgo.recipes").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): file for file in files if file.name.endswith(".toml")}


def read(source: str | os.PathLike[str], *changes: Mapping[str, Any]) -> Table:
    """A recipe file, or an embedded recipe by name, with changes."""
    file = Path(source) if Path(source).is_file() else embedded().get(str(source))
    if file is None:
        raise ValueError(f"no recipe file {source}; the embedded ones are {', '.join(embedded())}")
    content = file.read_bytes()
    try:
        is_utf16 = content[:2] in (b"\xff\xfe", b"\xfe\xff")
        table = tomllib.loads(content.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise ValueError(f"{source} is not TOML in UTF-8: {error}") from error
    if not table:
        raise ValueError(f"{source} is empty")
    return changed(source, table, *changes)


def changed(source: object, table: Mapping[str, Any], *changes: Mapping[str, Any]) -> Table:
    table = merged(*map(flattened, (table, *changes)))
    if (version := _meant(int, table.get("version", VERSION))) != VERSION:
        raise ValueError(f"{source} has version {version!r}; this jaxgo reads {VERSION}")
    return table


def assignments(texts: Iterable[str]) -> Table:
    """The changes in `section.key=value` texts. `007` stays text until its setting is known."""
    changes = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise ValueError(f"expected KEY=VALUE, not {text!r}")
        changes[name.strip()] = _unquoted(value)
    return changes


def flattened(table: Mapping[str, Any], prefix: str = "") -> Table:
    flat: Table = {}
    for key, value in table.items():
        name = f"{prefix}{key}"
        flat |= flattened(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def merged(*tables: Table) -> Table:
    """Later tables over earlier ones. An earlier value that they make unsound is dropped."""

    def number(table: Table, name: str) -> float:
        value = _meant(float, table.get(name))  # `build` will name one of the wrong kind.
        return value if isinstance(value, int | float) else math.nan

    def is_unsound(name: str, value: float, table: Table) -> bool:
        if name.endswith("final_rate"):
            return value > number(table, name.replace("final_", ""))
        is_hasty = value == 0 and bool(table.get("network.start_from"))
        return name == "selfplay.learn_after" and (is_hasty or value >= number(table, "iterations"))

    whole: Table = {}
    for table in tables:
        if "game.size" in table and "game.sizes" in whole:
            whole |= {"game.sizes": [], "game.shares": []}
        if table.get("network.start_from") not in (None, "", whole.get("network.start_from")):
            whole = {k: v for k, v in whole.items() if k.removeprefix("network.") not in SHAPE}
        whole = {k: v for k, v in whole.items() if not is_unsound(k, number(whole, k), table)}
        whole |= table
    return whole


def checked(kind: type[Recipe], table: Table, stored: Table, prefix: str = "") -> Any:
    """A table's recipe. A run that is resumed keeps the defaults that it has `stored`."""
    defaults = build(kind, table, prefix).derived()
    if stored:
        # A run that has not stored one had the field's own default, but the derived warm-up.
        kept = defaults.keys() & {*stored, _WARM_UP}
        defaults = {name: stored.get(name, defaults[name]) for name in kept}
    recipe = build(kind, defaults | table, prefix)
    recipe.check(is_new=not stored)
    return recipe


def build(kind: type[_Section], table: Table, prefix: str = "") -> _Section:
    """A section from a table. The first fault is raised, as one line."""
    nested: Table = {}
    for name, value in table.items():
        *sections, key = name.split(".")
        inner = nested
        for section in sections:
            if not isinstance(inner := inner.setdefault(section, {}), dict):
                raise ValueError(f"{prefix}{section} must be a section, not {inner!r}")
        inner[key] = value
    try:
        return kind.model_validate(nested)
    except pydantic.ValidationError as error:
        raise ValueError(_explained(kind, error.errors()[0], prefix)) from None


def _explained(kind: Any, fault: Any, prefix: str) -> str:
    *sections, key = names = [part for part in fault["loc"] if isinstance(part, str)]
    name, context = prefix + ".".join(names), fault.get("ctx", {})
    if fault["type"] in _WANTED:
        wanted = _WANTED[fault["type"]].format(**context).replace("'", "")
        return f"{name} must be {wanted}, not {fault['input']!r}"
    if fault["type"] != "extra_forbidden":
        return f"{name}: {context.get('error', fault['msg'])}"
    for section in sections:
        kind = kind.model_fields[section].annotation
    fields = kind.model_fields
    inner = {name: getattr(field.annotation, "model_fields", ()) for name, field in fields.items()}
    near = [f"{section}.{key}" for section, keys in inner.items() if key in keys]
    near = near or difflib.get_close_matches(key, fields, 1)
    guesses = " or ".join(reversed(near))
    hint = f"did you mean {guesses}?" if near else f"the keys are {', '.join(fields)}"
    return f"unknown recipe key {name}: {hint}"


def _meant(wanted: Any, value: Any) -> Any:
    """A value as people write it: `1e3` or "007" for a whole number, or one item for a list."""
    if typing.get_origin(wanted) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_meant(typing.get_args(wanted)[0], item) for item in items)
    if typing.get_origin(wanted) is Annotated:
        wanted = typing.get_args(wanted)[0]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str) and wanted in (int, float, bool):
        value = _typed(value)
    return int(value) if wanted is int and type(value) is float and value.is_integer() else value


def _unquoted(text: str) -> Any:
    value = _typed(text)
    if isinstance(value, list) and not all(isinstance(item, str) for item in value):
        items = text.strip()[1:-1].strip().removesuffix(",").split(",")
        if len(items) == len(value) and not any(isinstance(item, list | dict) for item in value):
            return [_unquoted(item.strip()) for item in items]
    return value if isinstance(value, str | list | dict) else text


def _typed(text: str) -> Any:
    """A value as TOML or Python would write it, or else text."""
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"True": True, "False": False}.get(text, text)
