import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import jaxgo
from jaxgo import _tensors, nets, training
from jaxgo.go.evaluation import Evaluation
from jaxgo.training import methods, recipe
from jaxgo.training.data.batch import transformed
from jaxgo.training.methods.distil import labels, method
from jaxgo.training.run import identity
from tests import katago_files

TINY = {"iterations": 4, "positions.boards": ["5"], "positions.games": [16], "positions.rounds": 2}
TINY |= {"positions.moves": [24], "learning.batch": 16, "learning.updates": 40}
TINY |= {"network.blocks": 1, "network.channels": 16}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["teacher.network="], "name the teacher"),
        (["positions.games=[8, 8]"], "a number for each board"),
        (["positions.games=[8, 8, 1]"], "at least two games"),
        (["positions.boards=huge"], "not a board size"),
    ],
)
def test_a_bad_recipe_is_explained(changes, message):
    with pytest.raises(ValueError, match=message):
        methods.trainer_for("distil-cpu", changes)


def test_a_student_that_equals_its_teacher_has_no_loss_under_any_symmetry(unoptimised):
    class Copier(nnx.Module):
        def __call__(self, planes):
            stones = planes[..., 0]
            policy = jnp.pad(stones.reshape(len(planes), -1), [(0, 0), (0, 1)])
            return nets.Outputs(policy, stones.mean((1, 2)), stones, lead=stones.sum((1, 2)))

    planes = 2.0 * np.random.default_rng(0).integers(0, 2, (8, 3, 2, 1)).astype(np.float32)

    @jax.jit
    def loss(shift):
        said = Copier()(planes)
        seen = Evaluation(
            said.policy, jnp.tanh(said.value), None, said.lead, jnp.tanh(said.ownership)
        )
        stored = labels.padded(labels.packed(planes, seen, jax.nn.log_softmax(said.policy)), (3, 3))
        stored = stored._replace(
            value=jnp.tanh(said.value * 6 / 9), ownership=jnp.roll(stored.ownership, shift, 1)
        )
        batch = transformed(labels.as_batch(stored), jnp.arange(8))
        return method.Learning().objective(Copier()(batch.planes), batch, 0)[0]

    assert abs(loss(0)) < 1e-3 and loss(1) > 1


@pytest.mark.slow
def test_a_katago_file_teaches_several_boards_and_the_run_resumes(tmp_path):
    settings = TINY | {"teacher.network": str(katago_files.write(tmp_path))}
    settings |= {
        "positions.boards": ["5", "4"],
        "positions.games": [8, 8],
        "positions.moves": [24, 8],
        # A short first iteration, so that its validation is of a student that knows little.
        "iterations": 20,
        "learning.updates": 8,
    }
    training.train("distil-cpu", settings=settings, out=tmp_path / "run", stop_at=2)
    run = training.train(tmp_path / "run")
    assert run.metrics[-1]["validation_loss"] < run.metrics[0]["validation_loss"] / 2
    assert isinstance(run.network, nets.KataGoNetwork) and len(run.metrics) == 20
    story = _tensors.header_of(run.folder / "weights.safetensors")["description"]
    assert "model-labelled, by tiny.bin.gz" in story


@pytest.mark.slow
@pytest.mark.parametrize("planes", ["go", "tactical"])
def test_your_own_network_learns_a_shipped_ones_moves(planes, tmp_path):
    pupil = nets.Network(nets.Architecture((5, 5), 2, 16, planes), rngs=nnx.Rngs(0))
    settings = TINY | {
        "teacher.network": "jaxgo-9x9",
        "learning.updates": 100,
        "positions.games": [96],
    }
    run = training.train("distil-cpu", network=pupil, settings=settings, out=tmp_path)
    states = jax.vmap(lambda _: jaxgo.new_game(jaxgo.Rules(5)))(jnp.arange(64))
    for key in jax.random.split(jax.random.key(0), 6):
        moves = jax.random.categorical(key, jnp.log(jaxgo.legal_moves(states)[:, :-1]))
        states = jax.vmap(jaxgo.play)(states, moves)
    taught, before, after = (
        nets.predict(network, states).policy
        for network in (nets.load("jaxgo-9x9"), pupil, run.network)
    )
    assert np.abs(after - taught).sum() < 0.8 * np.abs(before - taught).sum()
    assert run.network.largest_komi == 11.5


def test_a_run_knows_its_teacher_by_the_weights_in_its_file(tmp_path):
    def hashes(seed):
        nets.save(nets.Network(nets.Architecture((5, 5), 1, 4), rngs=nnx.Rngs(seed)), file)
        trainer = methods.trainer_of(recipe.read("distil-cpu", settings), {})
        trainer.source.load()
        return identity.checked_inputs(tmp_path, trainer)

    file = tmp_path / "teacher.safetensors"
    settings = TINY | {"teacher.network": str(file), "network.kind": "resnet"}
    identity.note(tmp_path, {}, first := hashes(0), 0)
    (tmp_path / "checkpoints" / "1").mkdir(parents=True)
    (tmp_path / "checkpoints" / "1" / "notes.json").touch()
    assert hashes(0) == first
    with pytest.raises(ValueError, match=r"teacher.network \(.*teacher.safetensors\) has changed"):
        hashes(1)
