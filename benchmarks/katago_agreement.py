"""How far jaxgo's evaluation of KataGo networks is from that of the real program.

python benchmarks/katago_agreement.py KATAGO NETWORK... --records FOLDER [--positions 20]

The positions are from the 19x19, 13x13 and 9x9 records under FOLDER, some with a handicap, under
every named rule set. Rectangles are the corners of 19x19 games. Some positions follow a pass.
"""

import argparse
import contextlib
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

import jaxgo
from jaxgo import nets, search, sgf
from jaxgo.gtp import Client

CONFIG = """rules = tromp-taylor
numSearchThreads = 1
maxVisits = 1
ponderingEnabled = false
logAllGTPCommunication = false
logSearchInfo = false
rootPolicyOptimism = 0
playoutDoublingAdvantage = 0
dynamicPlayoutDoublingAdvantageCapPerOppLead = 0
assumeMultipleStartingBlackMovesAreHandicap = false
"""
BUTTON = {"ko": "situational", "compensation": "n-1", "button": True}
CASES = [  # KataGo's name for the rules, and the rules
    ("chinese-ogs", jaxgo.Rules.named("chinese", 19)),
    ("japanese", jaxgo.Rules.named("japanese", 19)),
    ("aga", jaxgo.Rules.named("aga", 19)),
    ("stone-scoring", jaxgo.Rules.named("stone-scoring", 19)),
    ("tromp-taylor", jaxgo.Rules.named("tromp-taylor", 13)),
    ("korean", jaxgo.Rules.named("korean", 9)),
    ("new-zealand", jaxgo.Rules.named("new-zealand", 9)),
    ("aga-button", jaxgo.Rules(9, **BUTTON)),
    ("chinese-ogs", jaxgo.Rules.named("chinese", (11, 14))),
    ("japanese", jaxgo.Rules.named("japanese", (8, 6))),
]


def games(rules: jaxgo.Rules, records: list[sgf.Record], count: int) -> Iterator[tuple]:
    """States, each with the commands that set it up."""
    rows, cols = rules.size
    side = rows if rows == cols else 19
    records = [record for record in records if record.size == (side, side)]
    handicapped = [record for record in records if record.stones.any()] or records
    for number in range(count):
        record = random.choice(records if number % 4 else handicapped)
        stones = record.stones[:rows, :cols] > 0
        stones &= stones.sum() > 1
        komi, handicap = random.choice([7.5, 7, 6.5, 0.5, -3]), int(stones.sum())
        first = jaxgo.WHITE if handicap else jaxgo.BLACK
        state = jaxgo.from_board(rules, stones.astype(np.int8), first, komi, handicap=handicap)
        names = " ".join(jaxgo.move_name(rules, move) for move in np.flatnonzero(stones))
        commands = [f"komi {komi}", *[f"set_free_handicap {names}"] * (handicap > 0)]
        length = random.choice([random.randint(0, len(record.moves)), len(record.moves)])
        places = (divmod(int(move), side) for move in record.moves[:length])
        moves = [row * cols + col for row, col in places if row < rows and col < cols]
        for move in moves + [rules.pass_move] * (number % 5 == 0):
            if jaxgo.legal_moves(state)[move]:
                colour = "B" if jaxgo.to_play(state) > 0 else "W"
                commands.append(f"play {colour} {jaxgo.move_name(rules, move)}")
                state = jaxgo.play(state, move)
        yield state, commands


def raw_nn(katago: Client, name: str, rules: jaxgo.Rules, commands: list[str]) -> dict:
    board = "rectangular_boardsize {1} {0}".format(*rules.size)
    for command in (board, "clear_board", f"kata-set-rules {name}", *commands):
        katago.send(command)
    fields: dict[str, list[float]] = {}
    for word in katago.send("kata-raw-nn 0").split():
        if word[0].isalpha() and word != "NAN":
            numbers = fields[word] = []
        else:
            numbers.append(float(word))
    return {name: np.nan_to_num(numbers) for name, numbers in fields.items()}


def errors(ours: search.Evaluation, white: float, theirs: dict) -> dict[str, float]:
    policy = np.append(theirs["policy"], theirs["policyPass"])
    return {
        "win_rate": abs(white * ours.value - theirs["whiteWin"] + theirs["whiteLoss"])[0] / 2,
        "policy": abs(ours.policy - policy).max(),
        "ownership": abs(white * ours.ownership.ravel() - theirs["whiteOwnership"]).max(),
        "lead": abs(white * ours.lead - theirs["whiteLead"])[0],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("katago")
    parser.add_argument("networks", nargs="+")
    parser.add_argument("--records", type=Path, required=True)
    parser.add_argument("--positions", type=int, default=20, help="for each board and rule set")
    parser.add_argument("--cases", type=int, default=len(CASES))
    options = parser.parse_args()
    jax.config.update("jax_default_matmul_precision", "highest")
    random.seed(0)
    records = [sgf.read(file)[0] for file in sorted(options.records.rglob("*.sgf"))]
    cases = [
        (*case, list(games(case[1], records, options.positions))) for case in CASES[: options.cases]
    ]
    for path in options.networks:
        network, found = nets.load(path), []
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path("raw.cfg").write_text(CONFIG)
            with Client([options.katago, "gtp", "-model", path, "-config", "raw.cfg"]) as katago:
                for name, rules, positions in cases:
                    states = jax.tree.map(lambda *x: np.stack(x), *(each[0] for each in positions))
                    seen = nets.predict(network, states)
                    for number, (state, commands) in enumerate(positions):
                        ours = jax.tree.map(lambda x, n=number: x[n], seen)
                        theirs = raw_nn(katago, name, rules, commands)
                        found.append(errors(ours, -float(jaxgo.to_play(state)), theirs))
                        if found[-1]["policy"] > 2e-4 or found[-1]["lead"] > 5e-3:
                            print(name, rules.size, found[-1], commands[-6:], sep="\n")
        worst = {name: float(max(each[name] for each in found)) for name in found[0]}
        print(json.dumps({"network": Path(path).name, "positions": len(found), **worst}))


if __name__ == "__main__":
    main()
