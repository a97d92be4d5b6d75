"""A match: every pair of players, a number of games each."""

import contextlib
import itertools
import operator
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from jaxgo._machine import cores
from jaxgo.arena.pairing import Pairing
from jaxgo.arena.results import Result, Terms, fixture_of, held
from jaxgo.arena.schedule import round_robin
from jaxgo.arena.standings import Standing, distinct, standings
from jaxgo.go.rules import Rules
from jaxgo.players import Player, make
from jaxgo.players.spec import Spec, fingerprint_of, name_of


def match(
    specs: Sequence[Spec],
    rules: Rules,
    games: int,
    *,
    komi: float = 7.5,
    out: str | os.PathLike[str] | None = None,
    opening: int = 2,
    resign: float = 0.0,
    seed: int = 0,
    batch: int = 32,
    jobs: int | None = None,
    timeout: float = 120.0,
    on_result: Callable[[Result], None] | None = None,
) -> list[Standing]:
    """Play a round robin, and return the players' standings in the order given.

    Args:
        specs: Two or more players, each a SPEC or an instance; see `jaxgo.players.make`.
        rules: The board and its rules.
        games: How many games each pair plays.
        komi: What White adds to the count.
        out: A folder for the games and results. A match found there goes on where it stopped.
        opening: How many random moves start each game.
        resign: A player on the device resigns when its win rate stays under this.
        seed: For the openings and the players.
        batch: The most games in flight. An outside program runs once for each. A match that is
            resumed with the same `games` keeps its own.
        jobs: How many outside programs think at once; by default, one for each core.
        timeout: The seconds that an outside program may take to answer.
        on_result: Called with each game's result, those found in `out` first.
    """
    jobs = cores() if jobs is None else jobs
    games, batch = operator.index(games), operator.index(batch)
    if isinstance(specs, Spec) or len(specs) < 2:
        raise ValueError("a match needs two players or more")
    for name, value in (("games", games), ("batch", batch), ("jobs", jobs), ("timeout", timeout)):
        if not value > 0:
            raise ValueError(f"{name} must be more than 0, not {value}")
    made = {spec: make(spec, rules) for spec in specs if isinstance(spec, str)}
    players = [made[spec] if isinstance(spec, str) else make(spec, rules) for spec in specs]
    given = tuple(map(name_of, specs))
    names = distinct(given)
    fingerprints = tuple(map(fingerprint_of, specs, players)) if out is not None else ()
    terms = Terms(given, fingerprints, rules, komi, opening, resign, seed)
    results: list[Result] = []

    def note(result: Result) -> None:
        results.append(result)
        if on_result:
            on_result(result)

    with contextlib.ExitStack() as stack:
        folder = None if out is None else stack.enter_context(held(Path(out), terms, games, batch))
        if folder:
            batch = folder.batch
            stack.callback(lambda: folder.note_players(list(map(fingerprint_of, specs, players))))
        saved = {fixture_of(result): result for result in folder.results} if folder else {}
        schedule = round_robin(len(specs), games)
        for fixture in itertools.chain(*schedule):
            if fixture in saved:
                note(saved[fixture])
        for fixtures in schedule:
            if all(fixture in saved for fixture in fixtures):
                continue
            is_batched = any(isinstance(players[place], Player) for place in fixtures[0].pair)
            waves = -(-len(fixtures) // (batch if is_batched else min(batch, jobs)))
            slots = -(-len(fixtures) // waves)
            pairing = Pairing(terms, players, fixtures, saved, slots, jobs, timeout)
            with contextlib.closing(pairing.play()) as finished:
                for result, transcript in finished:
                    if folder:
                        comment = f"{result.ending}: {result.detail}".removesuffix(": ")
                        sides = {"black": names[result.black], "white": names[result.white]}
                        folder.add(result, transcript.to_sgf(result.result, comment, **sides))
                    note(result)
    return standings(names, results)
