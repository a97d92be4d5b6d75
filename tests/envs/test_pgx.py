"""The drop-in does what Pgx does, but for the listed differences."""

from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgo
from jaxgo.envs import pgx as ours
from jaxgo.go.state import position_of
from tests.processes import python

pgx = pytest.importorskip("pgx")
FIELDS = ("current_player", "observation", "rewards", "terminated", "truncated", "_step_count")


@jax.numpy_rank_promotion("allow")  # Pgx needs it
def compare(settings, resetting, games=32, steps=150):
    """Play random games in both. Returns how many ended, and how many repeats were masked."""
    from pgx.experimental import auto_reset
    from pgx.go import Go

    envs = ours.Go(**settings), Go(**settings)
    wrappers = (
        (ours.experimental.auto_reset, auto_reset) if resetting else [lambda step, _: step] * 2
    )
    step = [jax.jit(jax.vmap(wrap(e.step, e.init))) for wrap, e in zip(wrappers, envs, strict=True)]
    keys = jax.random.split(jax.random.key(0), (steps + 1, games))
    states = [jax.jit(jax.vmap(env.init))(keys[-1]) for env in envs]
    random, ended, repeats = np.random.default_rng(0), 0, 0
    for key in keys[:-1]:
        mine, theirs = jax.device_get(states)
        for field in FIELDS:
            a, b = getattr(mine, field), getattr(theirs, field)
            assert a.dtype == b.dtype and np.array_equal(a, b), field
        assert not (mine.legal_action_mask & ~theirs.legal_action_mask).any()
        # Where the masks differ, Pgx lets the player lose by a repeat.
        for game, move in np.argwhere(mine.legal_action_mask != theirs.legal_action_mask):
            after = step[1](states[1], np.full(games, move, np.int32), key)
            assert after.rewards[game, theirs.current_player[game]] == -1
            repeats += 1
        moves = (random.random(mine.legal_action_mask.shape) + mine.legal_action_mask).argmax(1)
        states = [
            each(s, moves.astype(np.int32), key) for each, s in zip(step, states, strict=True)
        ]
        ended += np.count_nonzero(mine.rewards[:, 0])
    return ended, repeats


def test_random_games_with_auto_reset():
    ended, repeats = compare({"size": 3, "komi": 0.5}, resetting=True)
    assert ended > 100 and repeats > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"size": 9, "history_length": 3}, {"size": 4, "history_length": 10, "max_terminal_steps": 20}],
)
def test_random_games_past_their_end(settings):
    assert compare(settings, resetting=False, steps=170)[0] == 32


@pytest.mark.slow
def test_pgxs_own_api_test(monkeypatch):
    # Pgx 2.6's random agent fails on a single game, in Pgx's own environments too.
    def act_randomly(key, mask):
        return jax.random.categorical(key, jnp.log(mask.astype(jnp.float32)))

    monkeypatch.setitem(pgx.api_test.__globals__, "act_randomly", jax.jit(act_randomly))
    pgx.api_test(ours.make("go_9x9"), 2)


def test_illegal_moves_ties_truncation_and_pictures():
    env = ours.Go(size=3, komi=0)
    step, start = jax.jit(env.step), env.init(jax.random.key(1))
    black, first = int(start.current_player), step(start, 4)
    assert jaxgo.board(first.game)[1, 1] == jaxgo.BLACK
    assert env.observe(first, black)[1, 1].tolist() == [True] + [False] * 16

    lost = step(first, 4)
    assert (lost.terminated, lost.rewards[black], lost.rewards[1 - black]) == (True, 1, -1)
    tied = step(step(start, 9), 9)
    assert tied.terminated and not tied.rewards.any()
    held = step(first.replace(truncated=jnp.bool_(True)), 0)
    assert (held.legal_action_mask == first.legal_action_mask).all() and held._step_count == 1

    batch = jax.tree.map(lambda x: jnp.stack([x] * 3), first)
    assert len(ElementTree.fromstring(batch.to_svg())) == 3
    with pytest.raises(ValueError, match="go_9x9"):
        ours.make("chess")


def test_the_helpers_are_pgxs(tmp_path):
    from pgx.experimental import act_randomly

    key = jax.random.key(3)
    masks = jax.random.bernoulli(key, 0.5, (64, 26))
    assert (ours.act_randomly(key, masks) == act_randomly(key, masks)).all()
    ours.save_svg(ours.Go(size=3).init(key), tmp_path / "game.svg", scale=2)
    assert ElementTree.parse(tmp_path / "game.svg").getroot().tag.endswith("svg")


def test_pgxs_names_are_here():
    assert set(pgx.__all__) - set(dir(ours)) == {"api_test"}
    assert set(pgx.experimental.__all__) <= set(dir(ours.experimental))
    assert set(ours.available_envs()) == {name for name in pgx.available_envs() if "go_" in name}
    assert ours.__version__.split(".")[0] == pgx.__version__.split(".")[0]


def test_an_animation_has_a_frame_for_each_state(tmp_path):
    env = ours.Go(size=3)
    start = env.init(jax.random.key(0))
    states = [start, start.replace(_game=jaxgo.from_board(start.game.rules, np.eye(3)))]
    ours.save_svg_animation(states, tmp_path / "game.svg", frame_duration_seconds=2)
    frames = ElementTree.parse(tmp_path / "game.svg").getroot()
    assert [len(frame.findall(".//{*}circle")) for frame in frames] == [0, 3]
    times = [(frame[-1].get("keyTimes"), frame[-1].get("dur")) for frame in frames]
    assert times == [("0;0;0.5", "4s"), ("0;0.5;1", "4s")]
    with pytest.raises(ValueError, match="a picture or more"):
        ours.save_svg_animation([], tmp_path / "game.svg")


@pytest.mark.slow
def test_the_baseline_sees_in_an_observation_what_the_network_sees_in_the_game():
    env, model = ours.make("go_9x9"), ours.make_baseline_model("go_9x9_jaxgo")
    network, step = jaxgo.nets.load("jaxgo-9x9"), jax.jit(jax.vmap(env.step))
    states = jax.vmap(env.init)(jax.random.split(jax.random.key(0), 8))
    states, alike, kos = jax.device_get(states), [], 0
    for number, key in enumerate(jax.random.split(jax.random.key(1), 130)):
        logits, values = model(states.observation)
        seen, mask = jaxgo.nets.predict(network, states.game), states.legal_action_mask
        same = np.isclose(jax.nn.softmax(logits, where=mask), seen.policy, atol=1e-4).all(1)
        alike += list((same & np.isclose(values, seen.value, atol=1e-4))[~states.terminated])
        kos += np.count_nonzero(position_of(states.game).ko)
        # One game starts with a pass, and another with a move and a pass.
        states = step(states, ours.act_randomly(key, mask).at[number].set(81, mode="drop"))
    assert len(alike) > 800 and kos > 0 and all(alike)
    with pytest.raises(ValueError, match=r"9, 9, 17\), not \(9, 9, 17\)"):
        model(states.observation[0])


@pytest.mark.parametrize("name", ["go_9x9_v0", "hex_v0"])
def test_our_network_does_not_pass_for_one_of_pgxs(name):
    with pytest.raises(ValueError, match="go_9x9_jaxgo"):
        ours.make_baseline_model(name)


def test_it_does_not_import_pgx():
    assert python("import sys, jaxgo.envs.pgx; print('pgx' in sys.modules)") == "False"


def test_a_batch_is_observed_game_by_game():
    env = ours.make("go_3x3")
    states = jax.vmap(env.init)(jax.random.split(jax.random.key(0), 17))  # as many as the planes
    players = np.arange(17) % 2
    assert (env.observe(states, players) == jax.vmap(env.observe)(states, players)).all()
