"""What each of the engine's rules for endings gives, by leaving it out.

python benchmarks/endings.py FOLDER [--games 48] [--back 6] [--against gnugo] [--players SPEC...]

FOLDER holds finished 9x9 games. The engine takes over `--back` moves before the end, with each
colour in turn. Komi is set so that the players' own ending would win for it by half a point, or in
every third game lose by five and a half. Its opponent is GNU Go, or one that only passes.
"""

import argparse
import collections
import contextlib
import functools
import itertools
import json
from collections.abc import Iterator
from unittest.mock import patch

import jax
import numpy as np

from jaxgo import Rules, players
from jaxgo.engine import ending
from jaxgo.engine.remote import Remote
from jaxgo.engine.transcript import Transcript
from jaxgo.territory import count, labelled

LONGEST = 60  # moves that are played at most
Ending, NOWHERE = ending.Ending, np.zeros(81, bool)
WITHOUT = {
    "nothing": contextlib.nullcontext,
    "the opening": lambda: patch.object(ending, "_OPENING", 0),
    "giving up": lambda: patch.object(ending, "_HOPELESS", 0),
    "dame": lambda: patch.object(Ending, "can_fill", lambda *_: False),
    "reading": lambda: patch.object(Ending, "can_fill", lambda *_: True),
    "captures": lambda: patch.object(Ending, "captures", lambda *_: NOWHERE),
    "wasted moves": lambda: patch.object(Ending, "wasted", lambda *_: NOWHERE),
    "defences": lambda: patch.object(Ending, "defences", lambda *_: NOWHERE),
}


@functools.cache
def leads(game: Transcript) -> np.ndarray:
    """Black's, with the dead stones off and with every stone alive."""
    state = game.board().state
    return np.array([count(state).score, count(state, dead=NOWHERE.reshape(9, 9)).score])


def starts(folder: str, part: str, back: int, rules: Rules) -> Iterator[tuple[Transcript, int]]:
    """Games, and the engine's colour."""
    for number, record in enumerate(labelled.read(folder).part(part).records):
        game, colour = Transcript.of(record, rules, 0), (-1) ** number
        last = max(n for n, (_, move) in enumerate(game.moves, 1) if move != rules.pass_move)
        game = game.before(last)
        komi = leads(game)[0] - colour * (0.5 if number % 3 else -5.5)
        yield game.before(last - back).replace(komi=float(komi)), colour


def measure(
    spec: str, against: str, rules: Rules, games: list[tuple[Transcript, int]]
) -> Iterator[dict]:
    player, remote = players.make(spec, rules), Remote(players.make("gnugo:level=5", rules), 600)
    counted = functools.cache(lambda game: Ending(*game.board()[:2]))

    # Most endings are the same under each variant, so they are thought about once.
    @functools.cache
    def thought(game: Transcript) -> players.Thought:
        player.forget()
        *_, last = player.think(jax.random.key(0), game.board().state)
        return players.Thought(last.scores, last.win_rate)

    def ours(game: Transcript) -> int:
        view = game.board().view
        return ending.choose(player, rules, thought(game), view, lambda: counted(game), False)

    @functools.cache
    def gnugo(game: Transcript) -> int:
        move = remote.move(game, game.board().view.legal, False)
        return rules.pass_move if move == ending.RESIGN else move

    theirs = gnugo if against == "gnugo" else lambda _: rules.pass_move
    for rule, without in WITHOUT.items():
        totals: collections.Counter[str] = collections.Counter()
        with without():
            for game, colour in games:
                first = len(game.moves)
                while not game.board().view.end and len(game.moves) < first + LONGEST:
                    game = game.after(
                        game.to_play, (ours if game.to_play == colour else theirs)(game)
                    )
                lead, standing = (colour * leads(game)).tolist()
                stones = sum(c == colour and m != rules.pass_move for c, m in game.moves[first:])
                totals.update(wins=int(lead > 0), points=lead, stones=stones)
                totals.update(wins_by_both=int(min(lead, standing) > 0))
        yield {"player": spec, "rules": rules.scoring, "without": rule, **totals}
    remote.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--games", type=int, default=48)
    parser.add_argument("--back", type=int, default=6)
    parser.add_argument("--against", choices=["gnugo", "passes"], default="gnugo")
    parser.add_argument("--rules", nargs="+", default=["japanese", "chinese"])
    parser.add_argument("--part", default="validation")
    usual = ["best:simulations=32", "best:simulations=0", "rave:simulations=300"]
    parser.add_argument("--players", nargs="+", default=usual)
    options = parser.parse_args()
    for rules in (Rules.named(name, 9) for name in options.rules):
        every = starts(options.folder, options.part, options.back, rules)
        games = list(itertools.islice(every, options.games))
        for spec in options.players:
            for row in measure(spec, options.against, rules, games):
                print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
