import dataclasses

import jax
import numpy as np
import pytest
from flax import nnx

from jaxgo import nets, training
from jaxgo.territory import network
from jaxgo.training import methods, optimiser, recipe
from jaxgo.training.methods import pipeline
from jaxgo.training.run.program import Program
from jaxgo.training.strength import labelled
from tests.training.runs import TINY


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("selfplay.simulation=3", "selfplay.simulation: did you mean simulations"),
        ("simulations=8", "did you mean selfplay.simulations or evaluation"),
        ("self_play.games=3", "did you mean selfplay"),
        ("selfplay.games=0", "at least 1"),
        ("selfplay.games=1.5", "a whole number"),
        ("learning.rate=nan", "a number"),
        ("learning.symmetries=1", "true or false"),
        ("selfplay.search=uct", "must be gumbel or puct"),
        ("game=9", "must be a section"),
        ("game.size=60", "52x52"),
        ("game.size=big", "not a board size"),
        ("method=magic", "alphazero"),
        ("selfplay.learn_after=4", "would learn nothing"),
        ("version=2", "version"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        methods.trainer_for(TINY, [change])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("jaxgo-9x9", "add --set network.blocks=6$"),
        ("alphago-19x19", "not a residual one"),
        ("jaxgo-9X9", "shipped network .*jaxgo-9x9"),
    ],
)
def test_a_start_that_does_not_fit_is_explained(source, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        changes = [f"network.start_from={source}", "network.blocks=2"]
        methods.trainer_for(TINY, changes).model.first_params()


@pytest.mark.parametrize(
    ("change", "value"),
    [
        ("learning.rate=.001", 0.001),
        ("learning.rate=1.", 1.0),
        ("game.size=9x9", [9]),
        ("game.size=5x7", [5, 7]),
        ("iterations=1e3", 1000),
        ("learning.symmetries=False", False),
        ("description=2024", "2024"),
        ("description=007", "007"),
        ("description=1.10", "1.10"),
        ("description=true", "true"),
        ('description="1"', "1"),
        ("network.start_from=2016_01", "2016_01"),
        ("seed=007", 7),
        ("version=1", 1),
        ("game.size=[5, 7]", [5, 7]),
        ("description=2024-05-01", "2024-05-01"),
    ],
)
def test_a_setting_is_read_as_people_write_it(change, value):
    found = methods.trainer_for(TINY, [change]).recipe.table()[change.partition("=")[0]]
    assert found == value and type(found) is type(value)


@pytest.mark.parametrize("name", [TINY, "5x5", "9x9-cpu", "dqn-5x5", "alphago-rollout"])
def test_a_lower_rate_takes_the_final_rate_down_with_it(name):
    changes = ["learning.rate=1e-5", *["records.files=games"] * (name == "alphago-rollout")]
    assert 0 < methods.trainer_for(name, changes).recipe.learning.final_rate < 1e-5
    chosen = methods.trainer_for(name, ["learning.final_rate=0.5", *changes])
    assert chosen.recipe.learning.final_rate == 0.5


def test_a_lower_rate_does_so_in_a_pipeline_too(tmp_path):
    table = recipe.read("alphago-paper", {"policy.learning.rate": 1e-5})
    assert pipeline.recipe_of("policy", table, {}, tmp_path, "games").learning.final_rate == 1e-6


def test_the_guards_are_on_unless_a_recipe_sets_them(tmp_path):
    (tmp_path / "r.toml").write_text("version = 1\nlearning.rate = 0.001")
    found = methods.trainer_for(str(tmp_path / "r.toml")).recipe
    play = found.selfplay
    assert (play.pass_after, play.learn_after, play.play_out_every) == (40, 2, 4)
    assert found.learning.final_rate == 1e-4


@pytest.mark.parametrize(
    ("text", "files"), [("2016_01", ["2016_01"]), ("[1e3, 2016_01, 'a']", ["1e3", "2016_01", "a"])]
)
def test_files_with_names_like_numbers_keep_them(text, files):
    found = methods.trainer_for("9x9-records", [f"records.files={text}"]).recipe.records
    assert list(found.files) == files


def test_the_wait_for_the_buffer_leaves_most_of_a_new_run_to_learn_in():
    def wait(name, change, stored):
        return methods.trainer_of(
            recipe.read(name, recipe.assignments([change])), stored
        ).recipe.selfplay.learn_after

    assert (wait(TINY, "selfplay.moves=2", {}), wait("5x5", "iterations=2", {})) == (1, 0)
    assert wait(TINY, "selfplay.moves=2", {"selfplay.learn_after": 4}) == 4
    assert wait("9x9-gpu", "iterations=4", {}) == 1


def test_reinforce_has_a_lower_rate_of_its_own(tmp_path):
    found = pipeline.recipe_of("reinforce", {}, {}, tmp_path, "games").learning
    assert (found.rate, found.final_rate) == (0.0006, 0.00006)


def test_trained_weights_wait_for_the_buffer_to_fill():
    def wait(*changes):
        return methods.trainer_for("9x9-cpu", changes).recipe.selfplay.learn_after

    start = "network.start_from=selfplay-9x9"
    assert (wait(), wait(start), wait(start, "selfplay.learn_after=0")) == (0, 5, 0)


def test_trained_weights_bring_their_shape(tmp_path):
    def model(name, *changes):
        return methods.trainer_for(name, changes).model

    new = model("7x7")
    nets.save(nets.Network(new.architecture, rngs=nnx.Rngs(0)), file := tmp_path / "w.safetensors")
    plain = model("9x9-cpu", "network.start_from=selfplay-9x9")
    assert (plain.architecture.isotropic, plain.symmetries) == (False, True)
    assert (new.architecture.isotropic, new.symmetries) == (True, False)
    assert plain.architecture == nets.load("selfplay-9x9").architecture
    grown = model("9x9-gpu", f"network.start_from={file}").architecture
    assert grown == dataclasses.replace(new.architecture, size=(9, 9))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_saved_on_windows(tmp_path, encoding):
    (tmp_path / "r.toml").write_bytes('description = "été"\r\nseed = 3\r\n'.encode(encoding))
    assert methods.trainer_for(str(tmp_path / "r.toml")).recipe.description == "été"


def test_the_default_optimiser_takes_a_step():
    rule = optimiser.optimiser(optimiser.Learning(), 1).rule
    params = {"kernel": np.ones((3, 3, 2, 2), np.float32), "bias": np.ones(2, np.float32)}
    changes = jax.jit(rule.update)(params, rule.init(params), params)[0]
    assert all((change < 0).all() for change in changes.values())


def test_opponents_with_one_file_name_stay_apart():
    names = ("random", "a/weights.safetensors", "b/weights.safetensors")
    assert tuple(labelled(names)) == names


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["7x7", "7x7-plain", "mixed", "9x9-cpu", "9x9-gpu", "9x9-zero", "19x19-gpu", "19x19-hosts"],
)
def test_a_self_play_recipe_traces_and_its_state_has_the_documented_size(name):
    state = Program(methods.trainer_for(name)).blank_state()
    megabytes = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(state)) / 1e6
    page = (recipe.embedded()[name].parent / "README.md").read_text()
    row = next(line for line in page.splitlines() if line.startswith(f"| `{name}`"))
    assert f"| {megabytes:,.0f} MB |" in row
    # The largest searches would be refused on one small device.
    program = Program(methods.trainer_for(name, ["selfplay.games=8", "network.blocks=2"]))
    assert "loss" in jax.eval_shape(program.step, program.blank_state(), None)[1]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["9x9-zero", "19x19-gpu", "19x19-hosts"])
def test_a_large_recipe_runs_when_scaled_down(name, tmp_path, unoptimised):
    small = {"network.blocks": 2, "network.channels": 8, "game.max_moves": 12, "iterations": 3}
    small |= {"selfplay.games": 4, "selfplay.moves": 16, "selfplay.window": 64}
    small |= {"selfplay.simulations": 16, "learning.batch": 8, "learning.updates": 4}
    run = training.train(name, settings=small | {"evaluation.games": 2}, out=tmp_path)
    assert len(run.metrics) == 3 and run.metrics[-1]["gradient_norm"] > 0
    first, last = (nets.load(tmp_path / "snapshots" / f"{n}.safetensors") for n in (1, 3))
    assert nets.fingerprint(first) != nets.fingerprint(last)


def test_trained_ownership_weights_bring_their_shape(tmp_path):
    file = tmp_path / "own.safetensors"
    model = methods.trainer_for("ownership", ['data.folders=["games"]']).model
    model.save(network.random_params(jax.random.key(0), 3, 8), file, "")
    changes = ['data.folders=["games"]', f"network.start_from={file}"]
    assert methods.trainer_for("ownership", changes).model.first_params()["biases"].shape == (3, 8)
