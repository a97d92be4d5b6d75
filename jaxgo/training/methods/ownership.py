"""Teaching the ownership network from finished games whose dead stones are known.

Positions of all sizes lie in one graph, and a batch is as many as fit in so many nodes. Most
games are soon easy, so each is drawn more often the greater its last loss was.
"""

import contextlib
import functools
import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from pydantic import Field

from jaxgo._files import local_copy
from jaxgo.territory import labelled, network, parameters, regions
from jaxgo.territory.inputs import Inputs, inputs
from jaxgo.training import recipe
from jaxgo.training.optimiser import warmed_up
from jaxgo.training.trainer import (
    Collected,
    Given,
    Metrics,
    Model,
    Optimiser,
    Source,
    Trainer,
    TrainState,
    gradient_of,
)

_EMPTY_WEIGHT = 0.1  # of an empty point in the loss; a lone stone has 1
_UNMARKED = 0.005  # the chance that a dead block is not marked
_EASY, _HARD = 0.05, 3.0  # the losses between which a position's chance of being drawn varies


class Data(recipe.Section):
    """The `[data]` section. `late` and `middle` weigh earlier positions against final ones."""

    folders: tuple[str, ...] = ()
    late: float = Field(default=0.3, ge=0)
    middle: float = Field(default=0.03, ge=0)


class Net(recipe.Section):
    """The `[network]` section."""

    layers: int = Field(default=8, ge=1, le=64)
    channels: int = Field(default=32, ge=2, le=1024)
    start_from: str = ""

    def derived(self) -> recipe.Table:
        """Trained weights bring their shape."""
        shape = Net().layers, Net().channels
        with contextlib.suppress(OSError, ValueError):  # A resumed run needs no such file.
            if self.start_from:
                shape = network.load(local_copy(self.start_from))["biases"].shape
        return {"network.layers": shape[0], "network.channels": shape[1]}


class Learning(recipe.Section):
    """The `[learning]` section. `nodes` is a batch's size on each device."""

    nodes: int = Field(default=1024, ge=64)
    updates: int = Field(default=250, ge=1)
    rate: float = Field(default=0.004, ge=0)
    warm_up: int = Field(default=100, ge=0)
    weight_decay: float = Field(default=0.05, ge=0)

    def usual_warm_up(self, updates: int) -> int:
        return min(100, updates // 10 + 1)


class Recipe(recipe.Recipe):
    data: Data = Data()
    network: Net = Net()
    learning: Learning = Learning()

    def check(self, is_new: bool) -> None:
        if not self.data.folders:
            raise ValueError("data.folders must name folders of games whose dead stones are known")


class Positions(NamedTuple):
    """Labelled positions. In `graph`, each position's nodes are numbered from 0."""

    graph: Inputs
    owner: Any  # [nodes], at the game's end
    weight: Any  # [nodes]
    nodes: Any  # [positions], how many each has
    edges: Any  # [positions]
    share: Any  # [positions], its weight in the loss


class GraphNetwork(Model):
    file = "ownership.safetensors"

    def __init__(self, net: Net) -> None:
        self._net = net

    def init(self, key: Array) -> Any:
        return network.random_params(key, self._net.layers, self._net.channels)

    def first_params(self) -> Any:
        if not (net := self._net).start_from:
            return None
        params = network.load(local_copy(net.start_from))
        if params["biases"].shape != (net.layers, net.channels):
            raise ValueError(f"{net.start_from} has not {net.layers} layers of {net.channels}")
        return params

    def save(self, params: Any, path: Path, description: str) -> None:
        parameters.save(path, "ownership", params, description)

    def load(self, path: str) -> Any:
        return network.load(path)


class HardPositions(Source):
    """Each device keeps the last loss of every position."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._validation: dict[str, labelled.Games] = {}
        self._boards: list[np.ndarray] = []

    def load(self) -> Positions:
        random, parts, self._boards = np.random.default_rng(self._recipe.seed), [], []
        for folder in map(os.path.expandvars, self._recipe.data.folders):
            everything = labelled.read(folder)
            if len((held := everything.part("validation")).records):
                self._validation[Path(folder).name] = held
            if not (games := everything.part("training").settled()).records:
                raise ValueError(
                    f"{folder} has too few games: the training part has no settled one"
                )
            parts += stages(games, self._recipe.data, random)
            self._boards.append(games.boards)
        data = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
        if (most := max(data.nodes.max(), data.edges.max() // 2)) >= self._recipe.learning.nodes:
            raise ValueError(f"learning.nodes must be over {most}, to hold the largest position")
        return data

    def inputs(self) -> dict[str, Any]:
        return {"data.folders": self._boards}

    def init(self, key: Array, params: Any, data: Positions) -> tuple[None, Array]:
        return None, jnp.full((jax.device_count(), len(data.nodes)), _HARD, jnp.float32)

    def collect(self, key: Array, state: TrainState, data: Positions) -> Collected:
        room, updates = self._recipe.learning.nodes, self._recipe.learning.updates
        # A position drawn more often counts for less each time, though not in full proportion.
        need = jnp.clip(state.sharded[0], _EASY, _HARD) ** 0.75
        chances = data.share * need
        drawn = jax.random.choice(key, len(chances), (updates, room // 32), p=chances)
        discount = ((chances.sum() / data.share.sum()) / need) ** 0.5
        firsts = [jnp.cumsum(counts) - counts for counts in (data.nodes, data.edges)]

        def draw(key: Array, number: Array, params: Any) -> Any:
            chosen = drawn[number]
            return *_batch(data, firsts, chosen, room), chosen, discount[chosen]

        return Collected(state, draw)

    def finish(self, state: TrainState, measured: Metrics) -> tuple[TrainState, Metrics]:
        def note(losses: Array, update: Metrics) -> tuple[Array, None]:
            return losses.at[0, update["places"]].set(update["losses"], mode="drop"), None

        losses = lax.scan(note, state.sharded, measured)[0]
        return state._replace(sharded=losses), {"loss": measured["loss"].mean()}

    def validate(self, key: Array, params: Any, data: Any) -> dict[str, float]:
        metrics = {}
        for name, games in self._validation.items():
            dead = network.ownership(params, games.boards) * games.boards < 0
            errors = labelled.errors(games, dead)
            metrics[f"validation_{name}_stone_error"] = errors.stone / 100
            metrics[f"validation_{name}_game_accuracy"] = 1 - errors.game / 100
        return metrics


def trainer(recipe: Recipe, given: Given) -> Trainer:
    learning, steps = recipe.learning, recipe.iterations * recipe.learning.updates
    decay = optax.linear_schedule(
        learning.rate, learning.rate / 100, steps - steps // 4, steps // 4
    )
    rate = warmed_up(decay, learning.warm_up, first=0.0)
    stacked = optax.contrib.MuonDimensionNumbers(1, 2)
    muon = optax.contrib.muon(
        rate,
        weight_decay=learning.weight_decay,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=functools.partial(
            jax.tree.map, lambda array: stacked if array.ndim == 3 else None
        ),
    )
    return Trainer(
        recipe,
        GraphNetwork(recipe.network),
        source := HardPositions(recipe),
        gradient_of(_loss),
        Optimiser(optax.chain(optax.clip_by_global_norm(1.0), muon), rate),
        source.validate,
        {"loss": 100 * math.log(2)},
    )


def _loss(params: Any, batch: Any) -> tuple[Array, Metrics]:
    """Beside the mean, each position's own loss, and its place; one out of range if it has none."""
    graph, owner, weight, source, chosen, discount = batch
    odds, is_stone = network.log_odds(params, graph), graph.features[:, 0] > 0
    target = _likely_owner(lax.stop_gradient(odds), owner, graph.side * is_stone)
    each = weight * optax.sigmoid_binary_cross_entropy(odds, target)
    loss = (each * discount[source]).sum() * 100 / len(each)
    of_stones = 2 * weight * jnp.abs(target - jax.nn.sigmoid(odds)) * is_stone
    losses, present = (jax.ops.segment_sum(x, source, len(chosen)) for x in (of_stones, weight))
    places = jnp.where(present > 0, chosen, jnp.iinfo(jnp.int32).max)
    return loss, {"loss": loss, "losses": losses, "places": places}


def _likely_owner(odds: Array, owner: Array, stone: Array) -> Array:
    """The chance that Black owns each node, given that players leave some dead stones unmarked."""
    is_unmarked = stone * owner > 0
    return jnp.where(is_unmarked, jax.nn.sigmoid(odds - stone * np.log(_UNMARKED)), (owner + 1) / 2)


def stages(games: labelled.Games, data: Data, random: np.random.Generator) -> list[Positions]:
    """Each game's final position, one from its last eighth, and one from before."""
    lengths = np.array([len(record.moves) for record in games.records])
    owners, found = games.owners, [(games.boards, 1.0)]
    for share, low, high in ((data.late, 7 / 8, 1.0), (data.middle, 0.0, 7 / 8)):
        if share:
            moves = (lengths * random.uniform(low, high, len(lengths))).astype(int)
            found.append((labelled.boards_of(games.records, moves), share))
    return [
        _positions(boards[start : start + 256], owners[start : start + 256], share)
        for boards, share in found
        for start in range(0, len(boards), 256)
    ]


def _positions(boards: np.ndarray, owners: np.ndarray, share: float) -> Positions:
    graph, nodes = inputs(boards)
    starts, sizes = nodes[:, 0, 0].astype(np.int32), regions.total(nodes)
    counts = np.diff(starts, append=len(sizes)).astype(np.int32)
    offset = np.repeat(starts, counts)[:, None]
    edges = np.diff(np.searchsorted(graph.edges[:, 0], starts), append=len(graph.edges))
    return Positions(
        graph._replace(pools=graph.pools - offset, edges=graph.edges - offset[graph.edges[:, 0]]),
        (regions.total(nodes, owners) / sizes).astype(np.float32),
        np.where(graph.features[:, 0] > 0, sizes**0.25, _EMPTY_WEIGHT).astype(np.float32),
        counts,
        edges.astype(np.int32),
        np.full(len(boards), share, np.float32),
    )


def _batch(
    data: Positions, firsts: list[Array], chosen: Array, room: int
) -> tuple[Inputs, Array, Array, Array]:
    """As many of the chosen as fit: their graph, and each node's owner, weight and position."""
    node_ends, edge_ends = jnp.cumsum(data.nodes[chosen]), jnp.cumsum(data.edges[chosen])
    fits, offsets = (node_ends < room) & (edge_ends <= 2 * room), node_ends - data.nodes[chosen]

    def places(ends: Array, first: Array, size: int) -> tuple[Array, Array, Array]:
        place = jnp.arange(size, dtype=jnp.int32)
        source = (place[:, None] >= ends[None, :-1]).sum(1)
        start = jnp.append(0, ends)[source]
        is_used = fits[source] & (place < ends[-1])
        return source, jnp.where(is_used, first[chosen[source]] + place - start, 0), is_used

    def renumbered(pairs: Array, source: Array, is_used: Array) -> Array:
        return jnp.where(is_used[:, None], pairs + offsets[source, None], room - 1)

    source, node, is_node = places(node_ends, firsts[0], room)
    edge_source, edge, is_edge = places(edge_ends, firsts[1], 2 * room)
    graph = Inputs(
        data.graph.features[node],
        data.graph.side[node],
        renumbered(data.graph.pools[node], source, is_node),
        renumbered(data.graph.edges[edge], edge_source, is_edge),
    )
    return graph, data.owner[node], data.weight[node] * is_node, source
