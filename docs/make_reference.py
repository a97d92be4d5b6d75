"""Write docs/reference.md from the docstrings of every public name."""

import dataclasses
import enum
import functools
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("reference.md")
MODULES = """
jaxgo jaxgo.symmetry jaxgo.render jaxgo.features jaxgo.playout.patterns jaxgo.sgf jaxgo.nets
jaxgo.search jaxgo.search.bandits jaxgo.search.exact jaxgo.territory jaxgo.territory.ising
jaxgo.players jaxgo.arena jaxgo.analysis jaxgo.review jaxgo.gtp jaxgo.envs.pgx jaxgo.envs.pettingzoo
jaxgo.envs.gymnasium jaxgo.training jaxgo.training.losses
"""


def page() -> str:
    modules = MODULES.split()
    parts = [
        "# API reference",
        "`python docs/make_reference.py` writes this page from the docstrings. A name that is not "
        "here is private.",
        " · ".join(f"[{name}](#{name.replace('.', '')})" for name in modules),
    ]
    for name in modules:
        module = importlib.import_module(name)
        parts += [f"## {name}", _markdown(module).partition("\n\nIn reading order")[0]]
        members = {each: getattr(module, each) for each in sorted(module.__all__, key=str.lower)}
        values = []
        for each, member in members.items():
            if _is_documented(member):
                parts += _entry(each, member)
            elif not inspect.ismodule(member):
                values.append(f"`{each}`")
        if values:
            parts.append(f"Constants and types: {', '.join(values)}.")
    return "\n\n".join(filter(None, parts)) + "\n"


def _is_documented(member: Any) -> bool:
    return hasattr(member, "__qualname__") and member.__module__.startswith("jaxgo")


def _entry(name: str, member: Any) -> Iterator[str]:
    yield f"### `{name}{_signature(member)}`"
    yield _markdown(member)
    if inspect.isclass(member) and issubclass(member, enum.Enum):
        yield ", ".join(f"`{each.name}`" for each in member)
    elif inspect.isclass(member):
        for each, method in vars(member).items():
            method = getattr(method, "__func__", method)
            is_property = isinstance(method, property | functools.cached_property)
            if not each.startswith("_") and (is_property or _is_documented(method)):
                yield f"#### `{name}.{each}{'' if is_property else _signature(method)}`"
                yield _markdown(method)


def _signature(member: Any) -> str:
    """Without annotations, whose text differs between versions of JAX."""
    if inspect.isclass(member) and issubclass(member, enum.Enum | BaseException):
        return ""
    # Flax's metaclass hides a constructor's arguments.
    called = vars(member).get("__init__", member) if inspect.isclass(member) else member
    parameters = inspect.signature(called).parameters.values()
    if dataclasses.is_dataclass(member) and any(each.name.startswith("_") for each in parameters):
        return ""
    shown = [
        each.replace(annotation=each.empty, default=_Default(each.default))
        if each.default is not each.empty
        else each.replace(annotation=each.empty)
        for each in parameters
        if each.name not in ("self", "cls")
    ]
    return str(inspect.Signature(shown))


@dataclasses.dataclass
class _Default:
    value: Any

    def __repr__(self) -> str:
        return getattr(self.value, "__name__", None) or repr(self.value)


def _markdown(member: Any) -> str:
    """A docstring, with its Google-style sections as lists."""
    text = inspect.cleandoc(member.__doc__ or "")

    def section(found: re.Match[str]) -> str:
        body = re.sub(r"\n +", " ", textwrap.dedent(found[2]))
        items, count = re.subn(r"^([\w*, ]+): ", r"- `\1`: ", body, flags=re.MULTILINE)
        return f"{found[1]}:\n\n{items}" if count else f"{found[1]}: {body}"

    return re.sub(r"^(Args|Attributes|Raises|Returns):\n((?: +.*\n?)+)", section, text, flags=re.M)


if __name__ == "__main__":
    PAGE.write_text(page())
