"""Time control, on a clock that the test turns."""

import math

import numpy as np
import pytest

import jaxgo
from jaxgo.engine.clock import Clock, TimeSettings
from jaxgo.gtp import commands
from jaxgo.gtp.session import Session

LAG = 0.5


def moves(settings, count, points=361):
    """The seconds of each move, for a player that takes all that it is allowed."""
    clock, times = Clock(settings, LAG), []
    for number in range(count):
        stones = np.arange(points) >= max(points - 2 * number, 20)
        times.append(clock.allowance(stones).thinking + 0.01)
        clock.spend(times[-1])
    return times


@pytest.mark.parametrize(("main", "points"), [(10, 81), (10, 361), (600, 361)])
def test_absolute_time_lasts_the_longest_game(main, points):
    times = moves(TimeSettings(main), 3 * points // 2, points)
    assert sum(times) < main
    assert max(times) < main / 20


def test_main_time_is_spread_and_byo_yomi_is_used_but_never_overrun():
    times, left = moves(TimeSettings(3600, 30, periods=3), 200), 3600
    for seconds in times:
        assert seconds < left + 30
        left = max(left - seconds, 0)
    assert max(times) < 3600 / 20
    assert 25 < times[-1] < 30


def test_canadian_periods_are_used_but_never_overrun():
    times = moves(TimeSettings(0, 300, stones=25), 100)
    assert all(270 < sum(times[first : first + 25]) < 300 for first in range(0, 100, 25))


def allowance(*lines):
    session = Session("random", jaxgo.Rules(9), None, 0, LAG, np.random.default_rng(0), 7.5, True)
    for name, *arguments in map(str.split, lines):
        commands.COMMANDS[name](session, *arguments)
    clock = session.clocks.get(jaxgo.BLACK)
    return clock and clock.allowance(np.zeros(81)).waiting


@pytest.mark.parametrize("line", ["time_settings 0 1 0", "kgs-time_settings none"])
def test_no_limit(line):
    assert allowance("time_settings 10 0 0", line, "time_left b 0 0") is None


def test_the_controllers_clock_is_believed():
    assert allowance("time_settings 600 0 0", "time_left b 2 0") < 0.1
    assert allowance("time_settings 600 300 25", "time_left b 10 5") < 2
    assert 25 < allowance("kgs-time_settings byoyomi 3600 30 3", "time_left b 30 2") < 30
    assert allowance("time_left b 4 0") < 4


@pytest.mark.parametrize(("most", "longest"), [(math.inf, math.inf), (20, 4)])
def test_an_increment_is_used_and_the_time_never_runs_out(most, longest):
    times, left = moves(TimeSettings(10, increment=5, most=most, longest=longest), 300), 10
    for seconds in times:
        assert seconds < min(left, longest)
        left = min(left - seconds + 5, most)
    assert sum(times) > 300 * (min(5, longest) - 2 * LAG)
