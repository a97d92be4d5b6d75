"""Where handicap stones go."""

import contextlib

import numpy as np

from jaxgo.engine.instinct import lines
from jaxgo.go.rules import Rules
from jaxgo.go.setup import handicap_moves


def fixed_points(rules: Rules, count: int) -> list[int]:
    with contextlib.suppress(ValueError):
        if count >= 2:
            return handicap_moves(rules, count)
    raise ValueError("invalid number of stones")


def free_points(rules: Rules, count: int) -> list[int]:
    """The fixed points as far as they go, then each as far from the others as it can be."""
    if not 2 <= count < rules.pass_move:
        raise ValueError("invalid number of stones")
    points: list[int] = []
    for fixed in (min(count, 4), min(count, 9)):
        with contextlib.suppress(ValueError):
            points = handicap_moves(rules, fixed)
    places = np.indices(rules.size).reshape(2, -1, 1)
    height = np.minimum(lines(rules.size), 2)
    while len(points) < count:
        apart = np.hypot(*(places - places[:, points, 0][:, None])).min(1, initial=rules.pass_move)
        points.append(int(np.argmax(apart * (1 + height) ** 2)))
    return points
