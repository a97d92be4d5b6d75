"""Matches between players, with win rates and Elo ratings, and fixed ladders to rate them on."""

from jaxgo.arena.duels import Duel, duel, random_policy
from jaxgo.arena.ladders import Ladder, Rung, ladder
from jaxgo.arena.matches import match
from jaxgo.arena.placing import Rating, rate
from jaxgo.arena.ratings import Estimate, elo, win_rate
from jaxgo.arena.results import Result
from jaxgo.arena.standings import Standing

__all__ = [
    "Duel",
    "Estimate",
    "Ladder",
    "Rating",
    "Result",
    "Rung",
    "Standing",
    "duel",
    "elo",
    "ladder",
    "match",
    "random_policy",
    "rate",
    "win_rate",
]
