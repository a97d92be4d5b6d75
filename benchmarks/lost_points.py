"""The points that a player gave away in a match, by passing or by playing in its own territory.

python benchmarks/lost_points.py MATCH PLAYER [--reference katago:b10]

The reference compares each such move with its own choice, under all the symmetries. Komi is moved
to make the game even, since a network is careless about points once a game is decided.
"""

import argparse
import collections
import json
from pathlib import Path

import jax
import numpy as np

import jaxgo
from jaxgo import nets, sgf
from jaxgo.go.moves import give_turn
from jaxgo.territory import regions

VIEWS = np.arange(8)
OWNED, LOSS = 0.9, 0.75  # of the ownership; and points, which are whole but for the noise

play, score = jax.jit(jaxgo.play), jax.jit(jaxgo.score)


def seen(network: object, state: jaxgo.State, views: np.ndarray = VIEWS) -> tuple[np.ndarray, ...]:
    """The policy, and Black's lead and ownership."""
    states, mover = jax.tree.map(lambda x: np.stack([x] * len(views)), state), jaxgo.to_play(state)
    found = jax.device_get(nets.predict(network, states, symmetry=views))
    return found.policy.mean(0), found.lead.mean() * mover, found.ownership.mean(0) * mover


def home(state: jaxgo.State, owners: np.ndarray) -> np.ndarray:
    """bool[moves]: the points that only the mover's living stones surround."""
    stones, mover = np.asarray(jaxgo.board(state)), int(jaxgo.to_play(state))
    area = regions.owners((stones * (stones * owners > -OWNED))[None])[0]
    return np.append((area == mover) & (owners * mover > OWNED), False)


def loss(network: object, state: jaxgo.State, move: int) -> float:
    """What a pass or a move at home costs. Nothing, where the reference is no more active."""
    colour, passing = int(jaxgo.to_play(state)), state.rules.pass_move
    policy, lead, owners = seen(network, state)
    for _ in range(2):
        state = state.replace(komi=state.komi + np.float32(np.round(lead)))
        policy, lead, owners = seen(network, state)
    best, would_end = int(policy.argmax()), bool(state.last_move == passing)
    if best == move or (home(state, owners)[best] and (move != passing or would_end)):
        return 0.0

    def lead_after(move: int) -> float:
        if move != passing:
            return float(seen(network, play(state, move))[1])
        if would_end:
            return float(score(play(state, move), jaxgo.board(state) * owners < 0))
        # After a pass, a network expects the dead stones to be counted as alive.
        return float(seen(network, give_turn(state, np.int8(-colour)))[1])

    return colour * (lead_after(best) - lead_after(move))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("match", type=Path)
    parser.add_argument("player", help="as the records name it")
    parser.add_argument("--reference", default="katago:b10")
    options = parser.parse_args()
    network, totals = nets.load(options.reference), collections.Counter()
    for record in sgf.stream(*sorted(options.match.glob("*.sgf"))):
        colour = {record.black: jaxgo.BLACK, record.white: jaxgo.WHITE}[options.player]
        faults = []
        for turn in np.flatnonzero(record.colours == colour).tolist():
            state, move = record.state(move=turn), int(record.moves[turn])
            is_pass = move == state.rules.pass_move
            if not (is_pass or home(state, seen(network, state, VIEWS[:1])[2])[move]):
                continue
            totals["passes" if is_pass else "moves at home"] += 1
            if (lost := loss(network, state, move)) > LOSS:
                faults.append((turn + 1, jaxgo.move_name(state.rules, move), round(lost, 1)))
                totals["early passes" if is_pass else "needless moves"] += 1
                totals["points lost"] += lost
        totals.update({"games": 1, "games with a loss": int(bool(faults))})
        if faults:
            print(record.file, *faults)
    print(json.dumps(totals))


if __name__ == "__main__":
    main()
