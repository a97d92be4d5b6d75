"""Recipes: TOML files read into dataclasses, with every key and value checked."""

import contextlib
import dataclasses
import datetime
import difflib
import math
import tomllib
import typing
from importlib import resources
from pathlib import Path
from typing import Any, Literal, TypeVar

VERSION = 1

Section = TypeVar("Section")


def setting(default: Any, least: float | None = None, most: float | None = None) -> Any:
    """A number in a recipe, with its bounds."""
    return dataclasses.field(default=default, metadata={"least": least, "most": most})


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What every method's recipe has. Each method adds its own sections."""

    version: int = VERSION
    method: str = "alphazero"
    description: str = ""
    seed: int = setting(0, 0, 2**31 - 1)
    iterations: int = setting(100, 1)
    checkpoint_seconds: float = setting(300.0, 0)
    evaluate_every: int = setting(10, 1)


def embedded() -> dict[str, Any]:
    """The recipes that come with jaxgo, by name."""
    files = sorted(resources.files("jaxgo.recipes").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): file for file in files if file.name.endswith(".toml")}


def read_table(source: str) -> dict[str, Any]:
    """The contents of a recipe file, or of an embedded recipe by name."""
    file = Path(source) if Path(source).is_file() else embedded().get(source)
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
    return table


def override(table: dict[str, Any], assignment: str) -> None:
    """Apply `section.key=value`."""
    name, equals, text = assignment.partition("=")
    if not equals:
        raise ValueError(f"expected KEY=VALUE, not {assignment!r}")
    *sections, key = name.strip().split(".")
    for section in sections:
        table = table.setdefault(section, {})
        if not isinstance(table, dict):
            raise ValueError(f"{section} is not a section of a recipe")
    table[key] = _given(text)


class _Unquoted(str):
    """What was typed, such as `007`. Only the setting's type tells if it is text or a number."""


def _given(text: str) -> Any:
    value = _typed(text)
    if isinstance(value, list) and not all(isinstance(item, str) for item in value):
        items = text.strip()[1:-1].strip().removesuffix(",").split(",")
        if len(items) == len(value) and not any(isinstance(item, list | dict) for item in value):
            return [_given(item.strip()) for item in items]
    return value if isinstance(value, str | list | dict) else _Unquoted(text)


def meant(value: Any) -> Any:
    """A value of a table, for a setting that is not text."""
    return _typed(value) if isinstance(value, _Unquoted) else value


def _typed(text: str) -> Any:
    """A value as TOML or Python would write it, or else text."""
    with contextlib.suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(f"value = {text}")["value"]
        return text if isinstance(value, datetime.date | datetime.time) else value
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return {"True": True, "False": False}.get(text, text)


def build(kind: type[Section], table: Any, prefix: str = "") -> Section:
    """A recipe or one of its sections, from a table."""
    if not isinstance(table, dict):
        raise ValueError(f"{prefix[:-1]} must be a section, not {table!r}")
    fields = {field.name: field for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    hints, values = typing.get_type_hints(kind), {}
    for key, value in table.items():
        if key not in fields:
            sections = {
                name: hint for name, hint in hints.items() if dataclasses.is_dataclass(hint)
            }
            near = [f"{name}.{key}" for name, hint in sections.items() if hasattr(hint, key)]
            near = near or difflib.get_close_matches(key, fields, 1)
            hint = f"did you mean {near[0]}?" if near else f"the keys are {', '.join(fields)}"
            raise ValueError(f"unknown recipe key {prefix}{key}: {hint}")
        if isinstance(meant(value), str) and (parse := fields[key].metadata.get("parse")):
            value = parse(value)
        value = values[key] = _value(hints[key], value, prefix + key)
        least, most = (fields[key].metadata.get(bound) for bound in ("least", "most"))
        if least is not None and value < least:
            raise ValueError(f"{prefix}{key} must be at least {least}, not {value}")
        if most is not None and value > most:
            raise ValueError(f"{prefix}{key} must be at most {most}, not {value}")
    return kind(**values)


def _value(hint: Any, value: Any, name: str) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return build(hint, value, name + ".")
    if origin is Literal:
        if value not in arguments:
            raise ValueError(f"{name} must be one of {', '.join(arguments)}; not {value!r}")
        return value
    if origin is tuple:
        return tuple(
            _value(arguments[0], item, name)
            for item in (value if isinstance(value, list) else [value])
        )
    if hint is str and isinstance(value, str):
        return str(value)
    value = meant(value)
    if hint is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if hint is int and type(value) is float and value.is_integer():
        return int(value)
    if hint is float or type(value) is not hint:
        wanted = {
            int: "a whole number",
            float: "a number",
            bool: "true or false",
            str: "text in quotes",
        }
        raise ValueError(f"{name} must be {wanted[hint]}, not {value!r}")
    return value


def flatten(recipe: Any, prefix: str = "") -> dict[str, Any]:
    """Every setting by its dotted name, as JSON would hold it."""
    flat: dict[str, Any] = {}
    for field in dataclasses.fields(recipe):
        value = getattr(recipe, field.name)
        if dataclasses.is_dataclass(value):
            flat |= flatten(value, f"{prefix}{field.name}.")
        else:
            flat[prefix + field.name] = list(value) if isinstance(value, tuple) else value
    return flat
