"""The players that search without a network."""

from typing import Literal

from jaxgo import search
from jaxgo.go.rules import Rules
from jaxgo.players.base import Player
from jaxgo.players.searching import SearchPlayer
from jaxgo.players.spec import kind

_LANES = 128  # smaller batches of playouts cost more each
_Playouts = Literal["light", "heavy"]


def _player(select: search.Select, playouts: str, simulations: int) -> Player:
    rollouts = search.Rollouts(heavy=playouts == "heavy", amaf=isinstance(select, search.Rave))
    return SearchPlayer(search.Search(rollouts, select), None, simulations, _LANES, repr(rollouts))


@kind("uct")
def _uct(
    rules: Rules,
    *,
    simulations: int = 1000,
    playouts: _Playouts = "light",
    exploration: float = search.Ucb1.exploration,
) -> Player:
    return _player(search.Ucb1(exploration), playouts, simulations)


@kind("rave")
def _rave(
    rules: Rules,
    *,
    simulations: int = 10_000,
    playouts: _Playouts = "heavy",
    equivalence: float = search.Rave.equivalence,
    prior: float = search.Rave.prior,
    exploration: float = search.Rave.exploration,
) -> Player:
    return _player(search.Rave(equivalence, prior, exploration), playouts, simulations)


@kind("variance")
def _variance(
    rules: Rules,
    *,
    simulations: int = 1000,
    playouts: _Playouts = "light",
    exploration: float = search.MeanVariance.exploration,
) -> Player:
    return _player(search.MeanVariance(exploration), playouts, simulations)


@kind("thompson")
def _thompson(rules: Rules, *, simulations: int = 1000, playouts: _Playouts = "light") -> Player:
    return _player(search.Thompson(), playouts, simulations)


@kind("gittins")
def _gittins(
    rules: Rules,
    *,
    simulations: int = 1000,
    playouts: _Playouts = "light",
    discount: float = search.Gittins.discount,
) -> Player:
    return _player(search.Gittins(discount), playouts, simulations)


@kind("clusters")
def _clusters(
    rules: Rules,
    *,
    simulations: int = 1000,
    playouts: _Playouts = "light",
    exploration: float = search.Clustered.exploration,
) -> Player:
    return _player(search.Clustered(exploration), playouts, simulations)
