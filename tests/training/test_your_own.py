"""A caller's own network, loss and start positions, through `training.train`."""

import functools
import logging
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import jaxgo
from jaxgo import nets, training
from jaxgo.cli._main import main
from jaxgo.training import methods, optimiser, recipe
from jaxgo.training.run import folder, loop
from jaxgo.training.run.program import Program
from jaxgo.training.trainer import Given
from tests.diagrams import same
from tests.networks import Mine
from tests.oracle import Oracle
from tests.training.runs import TINY

RULES = jaxgo.Rules(3, max_moves=12)


def starts(*openings):
    return [jaxgo.Game(rules=RULES, komi=2.5).play(*moves.split()).state for moves in openings]


def wish(outputs, batch, value=-0.8):
    """It outweighs the recipe's loss."""
    return 100 * jnp.square(outputs.value - value).mean()


def train(folder, **changes):
    given = {"network": Mine(size=3), "loss": wish, "starts": starts("B2", "B2 A1 A2")}
    given["settings"] = {"learning.updates": 16, "learning.rate": 0.05, "learning.batch": 32}
    return training.train(TINY, out=folder, **given | changes)


@pytest.fixture(scope="module")
def whole(tmp_path_factory, unoptimised):
    """A run, whose program later runs borrow."""
    with pytest.MonkeyPatch.context() as patch:
        programs = []

        def program(trainer, make=loop.Program):
            programs.append(programs[0] if programs else make(trainer))
            return programs[0]

        patch.setattr(loop, "Program", program)
        yield train(tmp_path_factory.mktemp("whole"))


def arrays(network):
    return nnx.to_pure_dict(nnx.state(network, nnx.Any(nnx.Param, nnx.BatchStat)))


@pytest.mark.slow
def test_the_weights_and_statistics_learn_from_the_extra_loss_and_the_starts(whole):
    before, after = arrays(Mine(size=3)), arrays(whole.network)
    assert not any(jax.tree.leaves(jax.tree.map(np.allclose, before, after)))
    assert whole.metrics[-1]["extra_loss"] < whole.metrics[0]["extra_loss"] / 3
    states = jax.tree.map(lambda *each: jnp.stack(each), *starts("B2", "B2 A1"))
    np.testing.assert_allclose(nets.predict(whole.network, states).value, np.tanh(-0.8), atol=0.2)
    buffer = np.load(whole.folder / "checkpoints/4/shard-0.npz")
    assert buffer["sharded-replay-states-move_number"].min() == 1
    assert set(buffer["sharded-replay-states-komi"].ravel()) == {2.5}


@pytest.mark.slow
def test_it_resumes_bit_for_bit_and_leaves_the_callers_things_alone(whole, tmp_path, capsys):
    def settings():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return handlers, logging.getLogger("absl").level, dict(jax.config.values)

    network, seen, before = Mine(size=3), [], settings()
    paused = train(tmp_path, network=network, stop_at=2, report=lambda _: seen.append(settings()))
    assert len(paused.metrics) == 2 and seen == [before] * 2
    assert same(arrays(network), arrays(Mine(size=3))) and not network.dropout.deterministic
    assert capsys.readouterr().err.startswith("training ")
    assert same(arrays(train(tmp_path, progress=False).network), arrays(whole.network))
    assert capsys.readouterr() == ("", "")
    stored = nets.load(tmp_path / "weights.safetensors", into=Mine(1, size=3))
    assert same(arrays(stored), arrays(whole.network))


class OtherPlanes(Mine):
    def features(self, state):
        return super().features(state)[..., ::-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: {"network": Mine(size=3, width=9)}, r"network \(first.bias was \(8,\), .* \(9,\)"),
        (lambda: {"network": OtherPlanes(size=3)}, "network .*computes something else"),
        (lambda: {"loss": functools.partial(wish, value=-0.7)}, "loss .*computes something else"),
        (lambda: {"loss": None}, "loss .*it had wish, and now has none"),
        (lambda: {"starts": starts("B2", "B2 A1 C2")}, "other starts"),
    ],
)
def test_it_never_resumes_with_something_else(whole, change, message):
    with pytest.raises(ValueError, match=message):
        train(whole.folder, **change())


@pytest.mark.slow
def test_a_network_of_another_seed_is_told_that_the_run_has_its_own_weights(whole):
    with pytest.warns(UserWarning, match="goes on from its own weights"):
        assert same(
            arrays(train(whole.folder, network=Mine(1, size=3)).network), arrays(whole.network)
        )


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--out", "again"]])
def test_the_command_cannot_take_over_a_run_of_a_callers_network(
    whole, flags, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="it had Mine, and now has none"):
        main(["train", str(whole.folder), *flags])


class NoPass(Mine):
    def __call__(self, planes):
        policy, value = super().__call__(planes)
        return policy[:, :-1], value


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: {"network": NoPass(size=3)}, r"policy of shape \(8, 10\) .* not \(8, 9\)"),
        (lambda: {"network": Mine}, "must be a Flax NNX module"),
        (lambda: {"loss": lambda outputs, batch: outputs.value}, r"a scalar, not shape \(8,\)"),
        (lambda: {"starts": jaxgo.Game(5).state}, "starts are 5x5, and game.size is 3x3"),
        (lambda: {"starts": starts("pass pass")}, "not over"),
        (lambda: {"settings": {"method": "rollout"}}, "rollout takes no network"),
        (lambda: {"settings": {"iteration": 3}}, "did you mean iterations"),
    ],
)
def test_bad_input_is_named_before_the_folder_is_made(tmp_path, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        train(tmp_path / "run", **change())
    assert not (tmp_path / "run").exists()


def test_a_network_with_no_lead_is_trained_without_the_score_utility():
    table = recipe.read(TINY, {"selfplay.score_utility": 0.3})
    (note,) = methods.trainer_of(table, {}, Given(Mine(size=3))).source.caveats()
    assert "score_utility" in note and not methods.trainer_of(table, {}).source.caveats()


def test_a_run_records_no_setting_that_it_does_not_use(tmp_path):
    def recorded(name, changes, *given):
        trainer = methods.trainer_of(recipe.read(TINY, changes), {}, Given(*given))
        with folder.claim(tmp_path / name, trainer.recipe.table(), trainer.unused):
            return folder.stored_settings(tmp_path / name)

    plain, mixed = recorded("plain", {}), recorded("mixed", {"game.sizes": [2, 3]})
    shape = {f"network.{key}" for key in ("kind", "blocks", "channels", "planes", "pooling")}
    shape |= {"network.normalised", "network.isotropic", "network.activation"}
    assert plain.keys() - recorded("own", {}, Mine(size=3)).keys() == shape
    assert plain.keys() - mixed.keys() == {"game.size"}
    again = methods.trainer_of(recipe.changed("mixed", mixed), mixed)
    assert again.recipe.game.sizes == (2, 3)


@pytest.mark.parametrize(
    ("changes", "rates"),
    [
        ({}, {0: 0.02, 25: 0.51, 50: 1, 200: 1, 300: 0.55, 400: 0.1}),
        ({"learning.warm_up": 0}, {0: 1}),
        ({"learning.warm_up": 100}, {50: 0.51, 100: 1}),
        ({"iterations": 4}, {0: 0.02, 3: 1, 4: 1}),
    ],
)
def test_the_rate_warms_up_as_the_recipe_says(changes, rates):
    table = recipe.read(TINY, {"iterations": 200, "learning.rate": 1.0}, changes)
    rate = methods.trainer_of(table, {}).optimiser.rate
    assert {done: float(rate(done)) for done in rates} == pytest.approx(rates, rel=1e-5)


def test_muon_takes_a_transformers_matrices():
    layer = nnx.eval_shape(lambda: nnx.MultiHeadAttention(4, 32, decode=False, rngs=nnx.Rngs(0)))
    as_matrix = functools.partial(optimiser.as_matrix, dense=True)
    found = jax.tree.map_with_path(as_matrix, nnx.to_pure_dict(nnx.state(layer, nnx.Param)))
    assert found["query"] == {"kernel": ((0,), (1, 2)), "bias": None}
    assert found["out"]["kernel"] == ((0, 1), (2,))


@pytest.mark.slow
def test_selfplays_arrays_are_those_of_its_games_on_the_oracles_board():
    states = jax.vmap(functools.partial(jaxgo.new_game, RULES))(jnp.array([0.0, 2.5, -3.0]))
    evaluate, params = nets.evaluator(Mine(size=3))
    play = functools.partial(training.selfplay, evaluate, moves=30, simulations=4)
    found = jax.device_get(jax.jit(play)(params, jax.random.key(0), states))
    boards = np.asarray(jax.vmap(jax.vmap(jaxgo.board))(found.states))
    for lane, komi in enumerate(states.komi.tolist()):
        game, turns = Oracle(RULES, komi), []
        for time, move in enumerate(found.moves[:, lane].tolist()):
            assert np.array_equal(boards[time, lane], game.board)
            assert found.policy[time, lane][game.legal_moves()].sum() == pytest.approx(1)
            turns.append((time, game.to_play))
            game.play(move)
            assert found.ends[time, lane] == game.is_over
            for then, mover in turns if game.is_over else ():
                assert found.scores[then, lane] == mover * game.score()
                assert found.outcomes[then, lane] == mover * np.sign(game.score())
            if game.is_over:
                game, turns = Oracle(RULES, komi), []
        assert found.finished[:, lane].sum() == 30 - len(turns) >= 18
        assert found.last.move_number[lane] == len(turns)


class Masked(nnx.Module):
    def __init__(self):
        self.linear = nnx.Linear(9 * 16, 11, rngs=nnx.Rngs(0))
        self.mask = nnx.Variable(jnp.array([0.0] * 10 + [-jnp.inf]))
        self.keys = nnx.Variable(jnp.array([123456789, 16777217], jnp.int32))

    def __call__(self, planes):
        hidden = self.linear(planes.reshape(len(planes), -1))
        hidden += jax.nn.softmax(hidden + self.mask[...][None])
        return hidden[:, :10], hidden[:, 10]


@pytest.mark.slow
def test_buffers_come_through_whole_and_a_penalty_that_is_mostly_zero_is_known(tmp_path):
    def hinge(outputs, batch, weight=1.0):
        return weight * jax.nn.relu(jnp.abs(outputs.policy) - 10).mean()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "Program", Program)
        train(tmp_path, network=Masked(), loss=hinge, stop_at=1)
    stored = nets.load(tmp_path / "weights.safetensors", into=Masked())
    assert stored.keys[...].tolist() == [123456789, 16777217] and stored.mask[-1] == -np.inf
    with pytest.raises(ValueError, match="another loss"):
        train(tmp_path, network=Masked(), loss=functools.partial(hinge, weight=100.0))
