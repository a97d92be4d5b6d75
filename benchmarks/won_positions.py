"""The points that players give away in a move, when they are far ahead on 9x9.

python benchmarks/won_positions.py RECORDS SPEC... [--reference katago:b10] [--rules japanese]

Endings come from the last 12 moves of real games, with komi moved to put the mover 15 points ahead.
Handicap positions come from games of the reference's policy with 3 stones, with Black to move.
The reference judges each move beside its own favourite, under the komi that makes the game even.
"""

import argparse
import itertools
from pathlib import Path

import jax
import numpy as np

import jaxgo
from jaxgo import nets, players, sgf
from jaxgo.players.view import look

BATCH, AHEAD = 96, 15

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("records", type=Path)
parser.add_argument("specs", nargs="+")
parser.add_argument("--reference", default="katago:b10")
parser.add_argument("--rules", default="japanese")
parser.add_argument("--batches", type=int, default=3, help=f"of {BATCH} positions of each kind")
options = parser.parse_args()
rules, reference = jaxgo.Rules.named(options.rules, 9), nets.load(options.reference)
play = jax.jit(jax.vmap(jaxgo.play))
set_up = jax.jit(jax.vmap(lambda stones, colour: jaxgo.from_board(rules, stones, colour, 0.5)))


def lead(states: jaxgo.State) -> np.ndarray:
    """The mover's."""
    return np.mean([nets.predict(reference, states, symmetry=s).lead for s in (0, 5)], 0)


def with_lead(states: jaxgo.State, wanted: float) -> jaxgo.State:
    for _ in range(2):
        extra = np.round(lead(states) - wanted) * np.asarray(jaxgo.to_play(states))
        states = states.replace(komi=states.komi + extra)
    return states


def endings(number: int) -> jaxgo.State:
    records = sgf.stream(*sorted(options.records.glob("*.sgf"))[: 3 * BATCH * (number + 1)])
    long = (record for record in records if len(record.moves) >= 40)
    chosen = itertools.islice(long, number * BATCH, (number + 1) * BATCH)
    cuts = [game.state(move=len(game.moves) - 1 - at % 12) for at, game in enumerate(chosen)]
    stones, colours = ([read(cut) for cut in cuts] for read in (jaxgo.board, jaxgo.to_play))
    return with_lead(set_up(np.stack(stones), np.stack(colours)), AHEAD)


def handicaps(number: int) -> jaxgo.State:
    stones = np.zeros((BATCH, 9, 9), np.int8)
    stones[:, [2, 6, 6], [6, 2, 6]] = jaxgo.BLACK
    states = set_up(stones, np.full(BATCH, jaxgo.WHITE, np.int8))
    for turn in range(7 + 10 * number):
        logits = nets.predict(reference, states).logits
        states = play(states, jax.random.categorical(jax.random.key(turn), logits))
    return states


def best(scores: np.ndarray, states: jaxgo.State) -> np.ndarray:
    """An engine never fills its own eyes."""
    allowed = np.pad(look(states).sensible, [(0, 0), (0, 1)], constant_values=True)
    return np.where(allowed, scores, -np.inf).argmax(1).astype(np.int32)


made = {spec: players.make(spec, rules) for spec in options.specs}
for kind in (endings, handicaps):
    losses: dict[str, list[np.ndarray]] = {spec: [] for spec in made}
    for number in range(options.batches):
        states = kind(number)
        even = with_lead(states, 0)
        left = lead(play(even, best(nets.predict(reference, even).logits, even)))
        for spec, player in made.items():
            moves = best(player.rank(jax.random.key(number), states).scores, states)
            losses[spec].append(lead(play(even, moves)) - left)
    for spec, parts in losses.items():
        lost = np.concatenate(parts)
        error = lost.std(ddof=1) / len(lost) ** 0.5
        print(f"{kind.__name__:9} {spec:45} {lost.mean():.2f} +- {error:.2f} ({len(lost)})")
