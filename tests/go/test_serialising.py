"""States go through Flax and Orbax, and their games go on as they would have."""

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest
from flax import serialization

import jaxgo
from jaxgo.envs import pgx
from tests.processes import python

RULES = jaxgo.Rules(2)


def by_flax(saved, target, _):
    return serialization.from_bytes(target, serialization.to_bytes(saved))


def by_orbax(saved, target, folder):
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(folder / "saved", saved)
        return checkpointer.restore(folder / "saved", target)


def by_both(saved, target, folder):
    dictionaries = map(serialization.to_state_dict, (saved, target))
    return serialization.from_state_dict(target, by_orbax(*dictionaries, folder))


@pytest.mark.parametrize("through", [by_flax, by_orbax, by_both])
def test_a_restored_game_remembers_its_positions(through, tmp_path):
    game = jaxgo.Game(rules=RULES, komi=0.5).play("A2", "B1", "B2", "A1", "A2")
    start = pgx.Go(size=2).init(jax.random.key(0))
    saved = {"own": game.state, "pgx": start.replace(_step_count=np.ones((), np.int32))}
    restored = through(saved, {"own": jaxgo.new_game(RULES), "pgx": start}, tmp_path)
    assert jax.tree.all(jax.tree.map(np.array_equal, restored, saved))
    # After White's B2, Black's A2 would bring back the board of the first move.
    after = jaxgo.play(restored["own"], 1)
    assert jaxgo.legal_moves(after).tolist() == [False] * 4 + [True] and not jaxgo.is_over(after)


def test_other_rules_are_refused():
    saved = jaxgo.new_game(RULES)
    with pytest.raises(ValueError, match=r"has Rules.*suicide=False.*, not .*suicide=True"):
        by_flax(saved, saved.replace(rules=jaxgo.Rules(2, suicide=True)), None)


def test_a_state_may_be_made_before_flax_is_imported():
    script = """import jaxgo
state = jaxgo.new_game(jaxgo.Rules(2))
from flax import serialization
print(serialization.from_bytes(state, serialization.to_bytes(state)).rules.size)"""
    assert python(script) == "(2, 2)"


def test_importing_jaxgo_installs_no_import_hook():
    script = """import sys, jax
before = [*sys.meta_path, *sys.path_hooks]
import jaxgo
print([*sys.meta_path, *sys.path_hooks] == before, "flax" in sys.modules)"""
    assert python(script) == "True False"
