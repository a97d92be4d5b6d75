"""Records reach the residual network as they were played, and each device gets its own."""

from pathlib import Path

import jax
import numpy as np
import pytest

import jaxgo
from jaxgo import sgf, training
from jaxgo.training import methods
from jaxgo.training.data import dataset, positions
from jaxgo.training.data.collecting import collect
from jaxgo.training.methods import supervised
from jaxgo.training.trainer import measured_in
from tests.diagrams import same, stones
from tests.processes import python
from tests.training.games import random_game, record_of

SAMPLE = Path(__file__).parents[1] / "samples" / "dataset-format-1.safetensors"
CHANGES = [f"records.files={SAMPLE}", "game.size=5", "learning.batch=6", "learning.updates=3"]

SHARDS = f"""
import jax, numpy as np
from jaxgo.training import methods
from jaxgo.training.run.program import Program

trainer = methods.trainer_for("9x9-records", {CHANGES!r})
trainer.source.load()
shards = Program(trainer).data_for(7, None).numbers.addressable_shards
assert np.array_equal(np.concatenate([x.data for x in shards]), trainer.source.chunk(7).numbers)
print([shard.data.shape for shard in shards])
"""


def opened(*changes):
    trainer = methods.trainer_for("9x9-records", [*CHANGES, *changes])
    trainer.source.load()
    return trainer


def test_a_chunk_follows_from_the_seed_and_the_iteration():
    trainer = opened()
    first, second = trainer.source.chunk(1), trainer.source.chunk(2)
    assert same(opened().source.chunk(2), second) and not same(first, second)
    assert not same(opened("seed=1").source.chunk(2), second)


@pytest.mark.slow
def test_minibatches_hold_the_oracles_boards_with_their_moves_and_results(tmp_path, unoptimised):
    games, wanted = [random_game(seed, 8) for seed in range(2)], set()
    sgf.write(tmp_path / "games.sgf", [record for record, _ in games])
    for seed, (record, boards) in enumerate(games):
        for n, (move, board) in enumerate(zip(record.moves.tolist(), boards, strict=True)):
            wanted.add((np.int8(board).tobytes(), move, (-1) ** (seed + n)))
    batches = training.minibatches(tmp_path / "games.sgf", 201, part="all")
    batch = next(batches)
    boards = [board.tobytes() for board in np.asarray(jax.vmap(jaxgo.board)(batch.states))]
    columns = boards, batch.policy.argmax(1).tolist(), batch.value.tolist()
    assert len(boards) == 201 and set(zip(*columns, strict=True)) == wanted
    assert not same(batch, next(batches))
    with pytest.raises(ValueError, match="none falls in the test part"):
        training.minibatches(tmp_path / "games.sgf", 8, part="test")


@pytest.mark.slow
def test_each_device_gets_its_share_of_a_chunk():
    assert python(SHARDS, JAX_NUM_CPU_DEVICES="2") == "[(3, 4), (3, 4)]"


@pytest.mark.slow
def test_examples_have_their_games_result_for_their_own_mover():
    """Black has two eyes or more everywhere, so every playout leaves it the whole board."""
    board = stones(".X.X. XXXXX .X.X. XXXXX .X.X.")
    records = [record_of([0, 25, 25], board, result=1.0), record_of([2, 25], board)]
    games = collect(records, None, print, validation=0, test=0)
    draw = positions.Draw(games.games(np.arange(2)), np.int32([[0, 1], [0, 1]]))
    found = jax.jit(supervised.examples_of)(jax.random.key(0), draw)
    assert found.policy.argmax(2).tolist() == [[0, 25], [2, 25]]
    assert found.reply.sum(2).tolist() == [[1, 1], [1, 0]]
    assert found.value[0].tolist() == [1, -1] and found.score[0].tolist() == [22.5, -22.5]
    assert found.ownership[0].mean((1, 2)).tolist() == [1, -1]
    assert games.columns.winner[1] == dataset.NO_RESULT
    assert found.has_result.tolist() == [[True, True], [False, False]]

    trainer = opened("network.blocks=1", "network.channels=4")
    params = jax.jit(trainer.model.init)(jax.random.key(0))
    unknown = jax.tree.map(lambda x: x[1], found)
    losses = jax.jit(trainer.gradient)(jax.random.key(0), params, unknown, 0)[2]
    assert losses["policy_loss"].total > 0 == losses["value_loss"].total
    assert measured_in(losses).keys() & {"policy_loss", "value_loss", "score_loss"} == {
        "policy_loss"
    }
