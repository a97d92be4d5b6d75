"""Finds the subcommand, parses its flags and turns bad input into one line."""

import importlib
import io
import os
import pkgutil
import sys
from types import ModuleType

import tyro

import jaxgo.cli
from jaxgo._cache import keeping_compilations
from jaxgo._compiling import announce_waits, trace_quickly
from jaxgo.cli._output import describe, printable

_TELLING = ("gtp", "review", "serve", "solve", "train")  # of their waits, by themselves


def main(arguments: list[str] | None = None) -> None:
    """Run `jaxgo` and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Names come in every script, and the terminal may not have them all.
        sys.stdout.reconfigure(errors="backslashreplace")
    name, *flags = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print(_usage())
        return
    if name == "--version":
        from importlib.metadata import version

        print("jaxgo", version("jaxgo"))
        return
    if name not in _names():
        sys.exit(f"jaxgo: no command '{printable(name)}'; choose from {', '.join(_names())}")
    try:
        command, config = _command(name), (tyro.conf.FlagCreatePairsOff,)
        options = tyro.cli(command.Options, args=flags, prog=f"jaxgo {name}", config=config)
        if arguments is None:  # A caller's process is left alone.
            trace_quickly()
            # A GUI shows an engine's stderr.
            if name == "analysis" or (sys.stderr.isatty() and name not in _TELLING):
                announce_waits(lambda: print(f"jaxgo {name}: compiling...", file=sys.stderr))
        with keeping_compilations():
            sys.exit(command.run(options))
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if os.environ.get("JAXGO_TRACEBACK"):
            raise
        sys.exit(f"jaxgo {name}: {describe(error)}")
    except KeyboardInterrupt:
        sys.exit(130)


def _names() -> list[str]:
    modules = pkgutil.iter_modules(jaxgo.cli.__path__)
    return [module.name for module in modules if not module.name.startswith("_")]


def _command(name: str) -> ModuleType:
    return importlib.import_module(f"jaxgo.cli.{name}")


def _usage() -> str:
    rows = [f"  {name:<10}{_command(name).Options.__doc__.splitlines()[0]}" for name in _names()]
    head = ["usage: jaxgo COMMAND [--help]", "", "The game of Go in JAX.", ""]
    return "\n".join([*head, *rows, "", "Example: jaxgo playouts --size 9 --games 10000"])
