"""What the methods that learn from game records have in common: the stream of positions."""

import itertools
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from jaxgo._files import local_copy
from jaxgo.go.rules import Rules
from jaxgo.go.state import to_play
from jaxgo.sgf.errors import SgfError
from jaxgo.training.data import collecting, dataset, positions, provenance, rows
from jaxgo.training.data.batch import Batch, for_users
from jaxgo.training.recipe import MixedGame, Section
from jaxgo.training.trainer import Collected, Source, TrainState, share


class Records(Section):
    """The `[records]` section. `files` is one data set, or any SGF files, folders and archives."""

    files: tuple[str, ...] = ()
    per_game: int = Field(default=4, ge=1, le=1024)
    validation_share: float = Field(default=collecting.SHARE, ge=0.001, le=0.9)
    validation_positions: int = Field(default=4096, ge=1)

    def check(self) -> None:
        if not self.files:
            raise ValueError("name the games to learn from, as with --set records.files=games.zip")

    def open(self, size: tuple[int, int], mixed: bool = False) -> dataset.DataSet:
        """The data set. One that is made from SGF is held in memory."""
        if rows.files_among(self.files):
            raise ValueError(
                "KataGo's rows hold no games, so only the method supervised takes them"
            )
        games = _games_in(self.files, size, validation=self.validation_share, mixed=mixed)
        if (games.columns.sizes is not None) != mixed:
            holds, needs = (
                ("one size", "`jaxgo dataset --mixed`") if mixed else ("mixed sizes", "game.sizes")
            )
            raise ValueError(f"{self.files[0]} holds games of {holds}: this needs {needs}")
        if mixed and games.size != size:
            cause = "is for boards up to {}x{}".format(*games.size)
            raise ValueError(f"{self.files[0]} {cause}: make one with --mixed --size {size[0]}")
        if games.size != size:
            raise ValueError(
                "{} holds {}x{} games, and game.size is {}x{}".format(
                    *self.files, *games.size, *size
                )
            )
        for part in ("training", "validation"):
            if not games.part(part):
                raise ValueError(
                    f"of {sum(games.counts)} games, none falls in the {part} part: "
                    "give more games, or change the validation share"
                )
        return games


def minibatches(
    files: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    batch: int,
    *,
    part: str = "training",
    seed: int = 0,
    per_game: int = 4,
    size: int | tuple[int, int] | None = None,
    mixed: bool = False,
) -> Iterator[Batch]:
    """Batches of recorded positions, without end. Every position is as likely.

    Each has `states`, `legal`, the moves as `policy` and `reply`, `value`, `has_result` and
    `weight`. None is turned. KataGo's rows have no `states`, but `planes`, `ownership`, `score`,
    `lead` and `head_weights`.

    Args:
        files: A data set; SGF files, folders and archives; or KataGo's `.npz` files and folders.
        batch: The positions in each.
        part: "training", "validation", "test" or "all".
        seed: The same one gives the same batches.
        per_game: How many positions are taken from each game that is drawn.
        size: Which games of SGF files to read; by default, those of the commonest board. Of
            KataGo's rows, those that fit in it are read; by default, all.
        mixed: Read those of every size that fits in `size`, under mixed rules.
    """
    if min(batch, per_game) < 1:
        raise ValueError(f"batch and per_game must be at least 1, not {batch} and {per_game}")
    if part not in (parts := (*dataset.PARTS, "all")):
        raise ValueError(f"part must be one of {', '.join(parts)}; not {part!r}")
    paths = [files] if isinstance(files, str | os.PathLike) else files
    board = None if size is None else Rules(size).size
    if stored := rows.files_among(paths):
        places = (found := rows.read(stored, board)[0]).part(part)
        samples = (rows.sample(found, places, [seed, n], batch) for n in itertools.count())
        return (rows.as_batch(each, board) for each in samples)
    games = _games_in(paths, board, mixed=mixed)
    if not (chosen := games.part(part)):
        raise ValueError(f"of {sum(games.counts)} games, none falls in the {part} part")
    count = -(-batch // per_game)
    draws = (positions.sample(games, chosen, [seed, n], count, per_game) for n in itertools.count())
    return (_minibatch(draw, batch) for draw in draws)


@jax.jit(static_argnums=1)
def _minibatch(draw: positions.Draw, size: int) -> Batch:
    found = positions.flattened(as_recorded(draw.games, positions.replay(draw)))
    return jax.tree.map(lambda x: x[:size], for_users(found))


def as_recorded(games: dataset.Games, found: positions.Positions) -> Batch:
    """`[games, wanted]` positions, with the targets that their records hold."""
    mover, winner = to_play(found.states).astype(jnp.float32), games.winner[:, None]
    has_result = jnp.broadcast_to(winner != dataset.NO_RESULT, mover.shape)
    moves = jnp.stack([found.move, found.reply])
    policy, reply = jax.nn.one_hot(moves, found.states.rules.num_moves, dtype=jnp.float32)
    value, weight = jnp.where(has_result, winner * mover, 0), jnp.ones_like(mover)
    return Batch(found.states, policy, value, reply=reply, weight=weight, has_result=has_result)


def _games_in(paths: Sequence[Any], size: Any, **options: Any) -> dataset.DataSet:
    for path in (files := [local_copy(path) for path in paths]):
        os.stat(path)
    return collecting.games_in(files, size, _warn, **options)


def _warn(reason: str, error: SgfError) -> None:
    if reason == "unreadable":
        warnings.warn(f"skipped {error}", stacklevel=2)


class RecordSource(Source):
    """Streams positions of a recipe's `records`. `load` gives a fixed draw for validation.

    Args:
        recipe: It has `game`, `records`, `learning.batch` and `learning.updates`.
        examples: (key, draw) -> what the loss wants, as arrays `[games, wanted, ...]`.
    """

    def __init__(self, recipe: Any, examples: Callable[[Array, positions.Draw], Any]) -> None:
        recipe.records.check()
        self._recipe, self._examples = recipe, examples
        self.splits = {"learning.batch": recipe.learning.batch}

    def load(self) -> positions.Draw:
        settings, game = self._recipe.records, self._recipe.game
        self.games = settings.open(game.rules.size, game.rules.mixed)
        parts = ("training", "validation") if game.rules.mixed else ()
        self._chances = {part: _chances(self.games, part, game) for part in parts}
        return self._sample("validation", [0], settings.validation_positions, 1)

    def inputs(self) -> dict[str, Any]:
        return {"records.files": self.games.columns}

    def game_keys(self) -> np.ndarray:
        return provenance.keys_of(self.games, self.games.part("training"))

    def chunk(self, iteration: int) -> positions.Draw:  # type: ignore[override]
        learning, seed = self._recipe.learning, [self._recipe.seed, iteration]
        return self._sample("training", seed, learning.batch * learning.updates, jax.device_count())

    def collect(self, key: Array, state: TrainState, data: positions.Draw) -> Collected:
        learning, (examples_key, order_key) = self._recipe.learning, jax.random.split(key)
        examples = positions.flattened(self._examples(examples_key, data))
        order = jax.random.permutation(order_key, data.numbers.size)
        order = order[: learning.updates * share(learning.batch)].reshape(learning.updates, -1)
        return Collected(state, lambda key, n, _: jax.tree.map(lambda x: x[order[n]], examples))

    def _sample(self, part: str, seed: list[int], wanted: int, shares: int) -> positions.Draw:
        per_game = self._recipe.records.per_game
        count = -(-wanted // (shares * per_game)) * shares
        chosen, chances = self.games.part(part), self._chances.get(part)
        return positions.sample(self.games, chosen, seed, count, per_game, chances)


def _chances(games: dataset.DataSet, name: str, game: MixedGame) -> np.ndarray:
    """For each game of a part. Without shares, every position of those sizes is as likely."""
    part, columns = games.part(name), games.columns
    lengths = np.diff(columns.starts[part.start : part.stop + 1])
    chances, sizes = np.zeros(len(part)), np.asarray(columns.sizes)[part.start : part.stop]
    for number, side in enumerate(game.sizes):
        own = lengths * (sizes == side).all(1)
        if name == "training" and not own.any():
            raise ValueError(f"game.sizes has {side}, but no game to train on is {side}x{side}")
        chances += own * game.shares[number] / max(own.sum(), 1) if game.shares else own
    if not chances.any():
        raise ValueError(f"no game of game.sizes falls in the {name} part: give more games")
    return chances / chances.sum()
