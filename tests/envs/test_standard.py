import functools

import numpy as np
import pytest

gymnasium = pytest.importorskip("gymnasium")
pytest.importorskip("pettingzoo")

from gymnasium.utils.env_checker import check_env  # noqa: E402
from pettingzoo.test import api_test, render_test, seed_test  # noqa: E402

import jaxgo  # noqa: E402
from jaxgo.envs import pettingzoo  # noqa: E402
from tests.processes import python  # noqa: E402

NAME = "jaxgo.envs.gymnasium:jaxgo/Go-v0"


@pytest.mark.filterwarnings("ignore::UserWarning")  # advice that no board game can follow
def test_pettingzoos_api_test():
    api_test(pettingzoo.env(size=5, render_mode="ansi"), num_cycles=200)


def test_pettingzoos_render_test_and_seed_test(capsys):
    render_test(functools.partial(pettingzoo.env, size=5))
    assert "A B C D E" in capsys.readouterr().out
    seed_test(functools.partial(pettingzoo.env, size=5), num_cycles=10)


def test_each_agent_sees_its_own_side_and_gets_its_own_reward():
    env = pettingzoo.GoEnv(5)
    env.reset()
    env.step(12)
    assert env.observe("black_0")["observation"][2, 2, [0, 1, 16]].tolist() == [1, 0, 1]
    assert env.observe("white_0")["observation"][2, 2, [0, 1, 16]].tolist() == [0, 1, 0]
    env.step(25)
    env.step(25)
    assert env.rewards == {"black_0": 1, "white_0": -1} and all(env.terminations.values())
    assert env.infos["white_0"] == {"end": jaxgo.End.PASSES}


def test_gymnasiums_check_env():
    check_env(gymnasium.make(NAME, size=5, colour="random").unwrapped)


def test_an_agent_that_only_passes_loses_every_game_with_either_colour():
    envs = gymnasium.make_vec(NAME, 4, size=5, colour="random")
    planes, _ = envs.reset(seed=0)
    ended, colours = np.zeros(4, bool), []
    for _ in range(120):
        restarted = ended
        planes, rewards, ended, _, info = envs.step(np.full(4, 25))
        assert (rewards == -1.0 * ended).all() and not planes[..., 0].any()
        assert (
            info["action_mask"][~ended, :-1].sum(1) <= 25 - planes[~ended, ..., 1].sum((1, 2))
        ).all()
        for game in planes[restarted]:
            colours.append(game[0, 0, 16])
            assert game[..., 1].sum() == 1 - colours[-1]
    assert len(colours) > 10 and set(colours) == {0, 1}


def test_a_mask_resets_only_its_games_and_info_says_why_one_ended():
    envs = gymnasium.make_vec(NAME, 4, size=5)
    envs.reset(seed=0)
    before, *_ = envs.step(np.full(4, 12))
    after, info = envs.reset(options={"reset_mask": np.arange(4) == 0})
    assert not after[0, ..., :16].any() and (after[1:] == before[1:]).all()
    assert envs.action_masks()[:, 12].tolist() == [True, False, False, False]
    *_, info = envs.step(np.full(4, 12))
    assert info["end"].tolist() == [jaxgo.End.NOT_YET, *[jaxgo.End.FORFEIT] * 3]


@pytest.mark.slow
@pytest.mark.parametrize("before", ["", "jaxgo.new_game(jaxgo.Rules(3))"])
def test_workers_in_other_processes_play_the_same_games(before):
    script = f"""
import os, signal, gymnasium, jaxgo.envs.gymnasium
os.setsid()  # so that a hang ends the workers too
signal.signal(signal.SIGALRM, lambda *_: os.killpg(os.getpid(), signal.SIGKILL))
signal.alarm(150)
{before}
for mode in ("async", "sync"):
    envs = gymnasium.make_vec("jaxgo/Go-v0", 2, size=5, vectorization_mode=mode)
    envs.reset(seed=0)
    planes, *_ = envs.step([12, 6])
    print(planes[..., :2].sum(), planes.nonzero()[1].tolist())
    envs.close()
"""
    forked, here = python(script).splitlines()
    assert forked == here and here.startswith("4 ")


def test_bad_arguments():
    with pytest.raises(RuntimeError, match="reset"):
        gymnasium.make(NAME, size=5).unwrapped.action_masks()
    with pytest.raises(ValueError, match="colour"):
        gymnasium.make(NAME, size=5, colour="red")
    with pytest.raises(ValueError, match="integer"):
        gymnasium.make(NAME, size=5).unwrapped.step(1.5)
