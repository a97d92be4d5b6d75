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


def is_at_home(state: jaxgo.State, owners: np.ndarray, move: int) -> bool:
    """Whether only the mover's living stones surround the point. `owners` is the mover's."""
    stones = np.asarray(jaxgo.board(state) * jaxgo.to_play(state))
    alive = stones * (stones * owners.reshape(stones.shape) > -OWNED)
    return bool(regions.owners(alive[None]).flat[move] > 0 and owners[move] > OWNED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("match", type=Path)
    parser.add_argument("player", help="as the records name it")
    parser.add_argument("--reference", default="katago:b10")
    options = parser.parse_args()
    network, play = nets.load(options.reference), jax.jit(jaxgo.play)

    def seen(state: jaxgo.State, views: np.ndarray = VIEWS) -> tuple[np.ndarray, ...]:
        states = jax.tree.map(lambda x: np.stack([x] * len(views)), state)
        found = nets.predict(network, states, symmetry=views)
        return found.policy.mean(0), found.lead.mean(), found.ownership.mean(0).ravel()

    def black_lead(state: jaxgo.State, move: int) -> float:
        after = play(state, move)
        if jaxgo.is_over(after):  # A network knows only games that go on.
            after = give_turn(after, jaxgo.to_play(after))
        return float(seen(after)[1] * jaxgo.to_play(after))

    totals = collections.Counter()
    for record in sgf.stream(*sorted(options.match.glob("*.sgf"))):
        colour = {record.black: jaxgo.BLACK, record.white: jaxgo.WHITE}[options.player]
        faults = []
        for turn in np.flatnonzero(record.colours == colour).tolist():
            state, move = record.state(move=turn), int(record.moves[turn])
            _, lead, owners = seen(state, VIEWS[:1])
            is_pass = move == state.rules.pass_move
            if not (is_pass or is_at_home(state, owners, move)):
                continue
            for _ in range(2):
                state = state.replace(komi=state.komi + np.float32(np.round(lead * colour)))
                policy, lead, _ = seen(state)
            loss = colour * (black_lead(state, int(policy.argmax())) - black_lead(state, move))
            totals["passes" if is_pass else "moves at home"] += 1
            if loss > LOSS:
                faults.append((turn + 1, jaxgo.move_name(state.rules, move), round(loss, 1)))
                totals["early passes" if is_pass else "needless moves"] += 1
        totals.update({"games": 1, "games with a loss": int(bool(faults))})
        if faults:
            print(record.file, *faults)
    print(json.dumps(totals))


if __name__ == "__main__":
    main()
