"""Check the SGF reader, the writer and the scorer on folders of real games. Needs sgfmill.

python benchmarks/sgf_records.py check FOLDER...      replay and rewrite, against sgfmill
python benchmarks/sgf_records.py score FOLDER...      count with the marked dead stones
python benchmarks/sgf_records.py speed FOLDER...      reading time, against sgfmill
python benchmarks/sgf_records.py growth FOLDER        reading time, for ten times the input
python benchmarks/sgf_records.py terms FOLDER...      infer the rules and komi that files state
"""

import argparse
import collections
import gc
import itertools
import re
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import jax
import numpy as np
from sgfmill import sgf as mill
from sgfmill import sgf_grammar, sgf_moves

import jaxgo
from jaxgo import sgf


def by_size_and(key: Callable, records: Iterable, at_once: int = 4096) -> Iterator[list]:
    """Lists of records that can be replayed together."""
    records = iter(records)
    while chunk := list(itertools.islice(records, at_once)):
        groups = collections.defaultdict(list)
        for record in chunk:
            groups[record.size, key(record)].append(record)
        yield from groups.values()


def mill_ending(path: Path) -> tuple[np.ndarray, int] | None:
    """By sgfmill: the final board and the first illegal move (0: none). None if it refuses."""
    try:
        board, plays = sgf_moves.get_setup_and_moves(mill.Sgf_game.from_bytes(path.read_bytes()))
    except ValueError:
        return None
    illegal, banned = [], None
    for number, (colour, point) in enumerate(plays, 1):
        ko = None
        if point and board.get(*point):
            illegal.append(number)
        elif point:
            ko = board.play(*point, colour)
            if (colour, point) == banned or not board.get(*point):
                illegal.append(number)
        banned = ("w" if colour == "b" else "b", ko)
    stones = [[{"b": 1, "w": -1, None: 0}[p] for p in row] for row in board.board[::-1]]
    return np.array(stones), min(illegal, default=0)


def same_in_mill(tree: sgf.Tree, coarse: sgf_grammar.Coarse_game_tree) -> bool:
    """Whether sgfmill finds the same nodes, properties and variations."""

    def plain(value: bytes) -> str:
        return sgf_grammar.text_value(value).decode()

    def spaced(value: str) -> str:  # sgfmill turns tabs into spaces
        return value.translate({9: " ", 11: " ", 12: " "})

    return (
        [{name: [*map(spaced, values)] for name, values in node.items()} for node in tree.nodes]
        == [{name: [*map(plain, raw)] for name, raw in node.items()} for node in coarse.sequence]
        and len(tree.variations) == len(coarse.children)
        and all(map(same_in_mill, tree.variations, coarse.children))
    )


def check(folder: str) -> None:
    counts, seconds = collections.Counter(), 0.0
    records = sgf.stream(folder, on_error=lambda error: print("unreadable:", error))
    for games in by_size_and(lambda record: record.rules().max_moves, records):
        rules = games[0].rules(ko="simple", suicide=False)
        start = time.process_time()
        played = sgf.replay(games, rules)
        boards = np.asarray(jaxgo.board(played.states))
        seconds += time.process_time() - start
        for game, stones, number, reason in zip(games, boards, *played[1:], strict=True):
            text = sgf.to_text(game).encode()
            theirs = mill_ending(Path(game.file))
            faults = {
                f"illegal ({reason})": number,
                "sgfmill refuses": theirs is None,
                "BOARD DIFFERS": theirs and (theirs[0] != stones).any(),
                "ILLEGAL MOVE DIFFERS": theirs and theirs[1] != number,
                "READS BACK CHANGED": sgf.parse(text) != [game],
                "CHANGED IN SGFMILL": not same_in_mill(game.tree, sgf_grammar.parse_sgf_game(text)),
            }
            found = [fault for fault, is_found in faults.items() if is_found]
            counts.update(["games", *found])
            counts.update(moves=len(game.moves))
            if found:
                print(game.file, number or "", *found, *game.warnings, flush=True)
    print(folder, dict(counts), f"replay took {seconds:.0f} s with compilation")


def score(folder: str) -> None:
    counts = collections.defaultdict(collections.Counter)
    marked = (r for r in sgf.stream(folder) if r.territory is not None and r.margin is not None)
    for games in by_size_and(lambda record: record.rules(ko="simple"), marked, at_once=10_000):
        states = sgf.replay(games, games[0].rules(ko="simple")).states
        dead = np.stack([game.territory for game in games]) * np.asarray(jaxgo.board(states)) < 0
        for game, lead in zip(games, np.asarray(jax.vmap(jaxgo.score)(states, dead)), strict=True):
            counts[game.rules_name].update(games=1, agree=int(lead == game.margin))
            if lead != game.margin:
                print(f"{game.file}: recorded {game.margin:+g}, counted {lead:+g}")
    for name, count in counts.items():
        print(f"{name}: {count['agree']} of {count['games']}")


def cost_of_stones(game: sgf.Record) -> int:
    """By how much the game's rules lower Black's lead in area, apart from komi and seki."""
    rules = game.rules()
    if rules.scoring == "territory":
        return int(game.stones.sum() + game.colours[game.moves < rules.pass_move].sum())
    return max({"none": 0, "n": game.handicap, "n-1": game.handicap - 1}[rules.compensation], 0)


def terms(folder: str) -> None:
    """On every second file. The others are those on which the inference was worked out."""
    counts = collections.defaultdict(collections.Counter)
    for path in sorted(map(str, Path(folder).rglob("*.sgf")))[1::2]:
        data = Path(path).read_bytes()
        [game] = sgf.parse(data)
        for hidden in ("RU", "KM", "RU|KM"):
            asks_rules, asks_komi = "RU" in hidden and game.names_rules, b"KM[" in data
            if not asks_rules and not (hidden == "KM" and asks_komi):
                continue
            [guess] = sgf.parse(re.sub(rf"\b({hidden})\[.*?\]".encode(), b"", data))
            count = counts[hidden]
            count["games"] += 1
            if asks_rules:
                count["scoring right"] += guess.rules().scoring == game.rules().scoring
                count["count alike"] += cost_of_stones(guess) == cost_of_stones(game)
                count["are by area"] += game.rules().scoring == "area"
            if "KM" in hidden and asks_komi and guess.komi is not None:
                count.update({"komi given": 1, "komi right": int(guess.komi == game.komi)})
    for hidden, count in counts.items():
        print(f"{folder}, without {hidden}: {dict(count)}")


def least_seconds(readers: list[Callable], files: list, rounds: int = 3) -> list[float]:
    best = [float("inf")] * len(readers)
    for _, (place, read) in itertools.product(range(rounds), enumerate(readers)):
        gc.collect()
        start = time.process_time()
        for data in files:
            read(data)
        best[place] = min(best[place], time.process_time() - start)
    return best


def speed(folder: str) -> None:
    paths = sorted(Path(folder).rglob("*.sgf"))
    files = [path.read_bytes() for path in paths[:: max(1, len(paths) // 300)][:300]]
    readers = [
        sgf.parse,
        lambda data: sgf_moves.get_setup_and_moves(mill.Sgf_game.from_bytes(data)),
    ]
    ours, theirs = least_seconds(readers, files)
    print(f"{folder}: {len(files)} games, {len(files) / ours:.0f}/s, {theirs / ours:.2f}x sgfmill")


def growth(folder: str) -> None:
    game = min(Path(folder).rglob("*.sgf")).read_bytes()
    shapes = {
        "a collection": lambda n: game * (n // 100),
        "a commented game": lambda n: b"(" + b";B[aa]C[a \\] b]" * n + b")",
        "nested variations": lambda n: b"(;B[aa]C[]" * n + b")" * n,
    }
    for name, make in shapes.items():
        # Equal work on both sides, or only the short run escapes being interrupted.
        ten_small, large = least_seconds(
            [
                lambda make: [sgf.parse(make(3_000)) for _ in range(10)],
                lambda make: sgf.parse(make(30_000)),
            ],
            [make],
        )
        print(f"ten times {name}: {10 * large / ten_small:.1f} times as long")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (check, score, terms, speed, growth)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folders", nargs="+")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        jobs[arguments.job](folder)
