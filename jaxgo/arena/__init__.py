"""Matches between players, with win rates and Elo ratings."""

from jaxgo.arena.matches import match
from jaxgo.arena.ratings import Estimate, elo, win_rate
from jaxgo.arena.results import Result
from jaxgo.arena.standings import Standing

__all__ = ["Estimate", "Result", "Standing", "elo", "match", "win_rate"]
