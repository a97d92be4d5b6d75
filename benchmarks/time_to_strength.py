"""The CPU time of a whole `jaxgo train` from an empty cache, and its raw policy's rating.

taskset -c 0 python benchmarks/time_to_strength.py RECIPE [--set KEY=VALUE ...] [--checkout FOLDER]

With a checkout, that version of jaxgo trains in place of the installed one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from jaxgo import arena
from jaxgo._cache import keeping_compilations
from jaxgo.players.spec import board_of


def train(arguments: list[str], folder: str, checkout: Path | None) -> float:
    variables = os.environ | {"XDG_CACHE_HOME": folder}
    variables.pop("JAX_COMPILATION_CACHE_DIR", None)
    if checkout:
        variables["PYTHONPATH"] = str(checkout.resolve())
        # By its name, it would find the installed recipe.
        if (own := checkout.resolve() / "train" / f"{arguments[0]}.toml").is_file():
            arguments = [str(own), *arguments[1:]]
    command, start = [sys.executable, "-m", "jaxgo", "train", *arguments], sum(os.times()[2:4])
    subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, check=True)
    return sum(os.times()[2:4]) - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--set", nargs="+", default=[])
    parser.add_argument("--checkout", type=Path)
    parser.add_argument("--out", type=Path, help="a new folder, to keep the run in")
    parser.add_argument("--games", type=int, default=384, help="for the rating")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, keeping_compilations():
        out = (options.out or Path(folder, "run")).resolve()
        changes = [f"--set={change}" for change in options.set]
        seconds = train([options.recipe, f"--out={out}", *changes], folder, options.checkout)
        player = f"{out / 'weights.safetensors'}:simulations=0"
        rating = arena.rate(player, "{}x{}".format(*board_of(player)), options.games)
    found = {"recipe": options.recipe, "set": options.set, "seconds": round(seconds)}
    print(json.dumps(found | {"elo": rating.elo, "elo_interval": rating.elo_interval}))


if __name__ == "__main__":
    main()
