"""Teaching a network from game records, or from KataGo's rows: the move, and the result."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgo.features.katago import GLOBAL, SPATIAL
from jaxgo.go.setup import new_game
from jaxgo.go.state import to_play
from jaxgo.nets.protocol import planes_of
from jaxgo.playout import playouts
from jaxgo.training import losses, recipe, strength
from jaxgo.training.data import positions, rows
from jaxgo.training.data.batch import Batch
from jaxgo.training.data.dataset import NO_RESULT
from jaxgo.training.data.records import Records, RecordSource, as_recorded
from jaxgo.training.network import (
    NetworkModel,
    Residual,
    blind_loss,
    model_for,
    network_trainer,
    objective_for,
)
from jaxgo.training.trainer import Given, Metrics, Trainer, measured_in

_FINAL_PLAYOUTS = 16
_VALIDATION_BATCH = 64


class Recipe(recipe.Recipe):
    game: recipe.MixedGame = recipe.MixedGame()
    network: Residual = Residual()
    learning: losses.HeadWeights = losses.HeadWeights()
    evaluation: strength.Opponents = strength.Opponents()
    records: Records = Records()

    def check(self, is_new: bool) -> None:
        self.game.check()


class Results(RecordSource):
    """Records whose results are learned too."""

    def komis(self) -> dict[str, float]:
        # A few games of a large komi teach too little to go by.
        komis = np.abs(np.nan_to_num(self.games.columns.komi[: self.games.counts[0]]))
        return {"largest_komi": float(np.quantile(komis, 0.95, method="higher"))}

    def examples(self, draw: positions.Draw) -> Batch:
        return positions.flattened(examples_of(jax.random.key(0), draw))

    def caveats(self) -> list[str]:
        winners = self.games.columns.winner[: self.games.counts[0]]
        unknown = int((winners == NO_RESULT).sum())
        note = f"{unknown:,} of {len(winners):,} games lack a komi or a result, so teach no value"
        if doubted := self.games.doubted:
            note += (
                f". {doubted:,} of them have komi 0 in a data set of format 1, where that may "
                "mean unknown: rebuild it with `jaxgo dataset`"
            )
        return [note] if unknown else []


def trainer(recipe: Recipe, given: Given) -> Trainer:
    model = model_for(recipe, given, recipe.network.architecture(recipe.game.rules.size))
    source: Results | rows.RowSource
    if files := rows.files_among(recipe.records.files):
        _require_katagos_inputs(model)
        source = rows.RowSource(recipe, files)
    else:
        source = Results(recipe, examples_of)
        if recipe.learning.ownership_weight:
            model.komis = source.komis
    matches = strength.Matches(recipe, model)
    loss = recipe.learning.objective

    @jax.jit
    def validate(params: Any, data: Any) -> Metrics:
        def measure(chosen: Array) -> Metrics:
            batch = jax.tree.map(lambda x: x[chosen], examples)
            return model.validate(objective_for(given, loss), params, batch)

        examples = source.examples(data)
        parts = -(-(count := len(examples.weight)) // _VALIDATION_BATCH)
        # As small as will do, because the first examples fill the last part, and count twice.
        measured = lax.map(measure, jnp.resize(jnp.arange(count), (parts, -(-count // parts))))
        return jax.tree.map(jnp.mean, measured)

    def evaluate(key: Array, params: Any, data: Any) -> dict[str, float]:
        means = measured_in(validate(params, data))
        return {f"validation_{name}": mean for name, mean in means.items()} | matches(key, params)

    more: Any = {"blind_losses": blind_loss(recipe), "illustrate": matches.write_sample}
    more["opponents"] = matches.opponents
    return network_trainer(recipe, given, model, source, loss, evaluate=evaluate, **more)


def _require_katagos_inputs(model: NetworkModel) -> None:
    def planes(params: Any) -> Array:
        return planes_of(
            model.network(params), jax.vmap(lambda _: new_game(model.rules))(jnp.arange(1))
        )

    # A human-style network has one more, which it can do without.
    if (count := jax.eval_shape(planes, model.params).shape[-1]) - SPATIAL - GLOBAL not in (0, 1):
        raise ValueError(
            f"KataGo's rows hold its {SPATIAL + GLOBAL} planes, and this network takes {count}: "
            "set network.kind=katago, or give a network whose features are katago_planes"
        )


def examples_of(key: Array, draw: positions.Draw) -> Batch:
    """`[games, wanted]` examples. Ownership comes from playouts of each last position."""
    games, points = draw.games, draw.games.stones[0].size
    # Before the closing passes, because a finished game has no playouts.
    turns = lax.broadcasted_iota(jnp.int32, games.moves.shape, 1)
    last = jnp.where(games.moves != points, turns + 1, 0).max(1, keepdims=True)
    found = positions.replay(draw._replace(numbers=jnp.concatenate([last, draw.numbers], 1)))
    finals = jax.tree.map(lambda x: x[:, 0], found.states)
    batch = as_recorded(games, jax.tree.map(lambda x: x[:, 1:], found))
    keys = jax.random.split(key, len(last))
    owner = jax.vmap(functools.partial(playouts, games=_FINAL_PLAYOUTS))(keys, finals).ownership

    mover = to_play(batch.states).astype(jnp.float32)
    return batch._replace(
        score=(owner.sum((1, 2)) - games.komi)[:, None] * mover,
        ownership=owner[:, None] * mover[..., None, None],
    )
