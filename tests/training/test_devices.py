"""Several devices in one process."""

import pytest

from tests.processes import JAXGO, python, run
from tests.training.runs import TINY, result

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def compile_quickly(monkeypatch):
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")


GRADIENTS = f"""
import jax, numpy as np
from jax.sharding import Mesh, PartitionSpec as P
from jaxgo.training import methods
from jaxgo.training.data import replay
from jaxgo.training.run.program import Program
from jaxgo.training.trainer import Collected

trainer = methods.trainer_for({TINY!r}, ["learning.optimiser=sgd", "learning.symmetries=false"])
program = Program(trainer)
state = jax.device_get(program.step(program.init(None), None)[0])
ring = jax.tree.map(jax.numpy.asarray, state.sharded.replay)
places = replay.sample(replay.tickets(ring), jax.random.key(0), 16)
examples = replay.batch_at(ring, places, None, 1)
trainer.source.collect = lambda key, state, batch: Collected(state, lambda *_: batch)

def changes(devices):
    def step(batch):
        after = trainer.step(jax.random.key(0), state._replace(sharded=None), batch)[0]
        return jax.tree.map(jax.numpy.subtract, after.params, state.params)

    specs = dict(in_specs=P("devices"), out_specs=P(), check_vma=False)
    step = jax.shard_map(step, mesh=Mesh(np.array(devices), ("devices",)), **specs)
    return jax.tree.leaves(jax.jit(step)(examples))

for one, other in zip(changes(jax.devices()[:1]), changes(jax.devices())):
    assert np.abs(one).max() > 1e-5
    np.testing.assert_allclose(one, other, rtol=1e-3, atol=2e-7)
print(jax.device_count())
"""


def train(folder, devices, *flags):
    done = run([*JAXGO, "train", TINY, "--out", folder, *flags], JAX_NUM_CPU_DEVICES=str(devices))
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_sharded_gradients_equal_those_of_one_device():
    assert python(GRADIENTS, JAX_NUM_CPU_DEVICES="4") == "4"


def test_a_checkpoint_from_four_devices_resumes_on_one(tmp_path):
    assert "on 4 x" in train(tmp_path, 4, "--stop-at", "2")
    assert "resuming after iteration 2" in train(tmp_path, 1)
    games = [row["games"] for row in result(tmp_path)[1]]
    assert len(games) == 4 and games == sorted(set(games))
