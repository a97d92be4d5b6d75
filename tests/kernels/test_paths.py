"""Playouts, rollouts and steps are the same, bit for bit, in PTX and on XLA's path."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgo
from jaxgo import Rules, kernels, search
from jaxgo.go.moves import Illegal, why_illegal
from jaxgo.go.restarts import swap_if
from jaxgo.kernels import cuda, ptx
from jaxgo.playout import engine
from jaxgo.search import fixed
from tests.diagrams import same
from tests.go.test_against_oracle import crowded
from tests.search import helpers

KEY = jax.random.key(0)
LONG = [pytest.mark.long]
pytestmark = pytest.mark.usefixtures("unoptimised")


@pytest.fixture
def agree(request):
    """Compare the paths, and see that only one ran a kernel: on a card, or else interpreted."""
    is_real = bool(cuda.cards())
    launches = [] if is_real else request.getfixturevalue("card")

    def agree(function, *arguments, fits=True):
        results = []
        for setting in ("off", "on"):
            with kernels.using(setting):
                program = jax.jit(function).lower(*arguments).compile()
                launches.clear()  # of the self-test
                results.append(jax.device_get(program(*arguments)))
            has_run = cuda.TARGET in program.as_text() if is_real else bool(launches)
            assert has_run == (setting == "on" and fits)
        assert same(*results), "the paths differ"
        return results[0]

    return agree


def positions(rules):
    """The empty board, and a crowded one after no pass, one and two."""
    full = jaxgo.from_board(rules, crowded(rules.size, 0), jaxgo.WHITE, komi=0.0, handicap=2)
    passed = jaxgo.play(full, rules.pass_move)
    states = [jaxgo.new_game(rules), full, passed, jaxgo.play(passed, rules.pass_move)]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *states)


def playouts_of_each(states):
    return jax.vmap(lambda state: jaxgo.playouts(KEY, state, 25))(states)


def random_games(states, moves):
    """A game that ends begins again. One move in 32 is drawn blindly, and may be illegal."""

    def move(now, key):
        blind, chance, choice = jax.random.split(key, 3)
        legal = jax.random.categorical(choice, jnp.where(jaxgo.legal_moves(now), 0, -jnp.inf))
        anything = jax.random.randint(blind, legal.shape, -1, now.rules.num_moves + 1)
        chosen = jnp.where(jax.random.bernoulli(chance, 1 / 32, legal.shape), anything, legal)
        after = jax.vmap(jaxgo.play)(now, chosen)
        return jax.vmap(swap_if)(jaxgo.is_over(now), states, after), after

    return jax.lax.scan(move, states, jax.random.split(KEY, moves))[1]


def repeats(states):
    """How many moves superko alone bans."""
    flat = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), states)
    reasons = jax.vmap(jax.vmap(why_illegal, (None, 0)), (0, None))
    return int((reasons(flat, np.arange(flat.rules.pass_move)) == Illegal.SUPERKO).sum())


def steps_agree(agree, rules):
    states = jax.tree.map(lambda x: np.repeat(x[None], 200, 0), jaxgo.new_game(rules))
    played = agree(lambda states: random_games(states, 40), states)
    assert {jaxgo.End.PASSES, jaxgo.End.FORFEIT} <= set(played.end.ravel().tolist())
    assert (repeats(played) > 0) == (rules.ko != "simple")


def test_steps(agree):
    steps_agree(agree, Rules((2, 3)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ko", "suicide", "button"),
    [
        ("simple", False, True),
        ("positional", True, False),
        ("situational", False, True),
        pytest.param("simple", True, False, marks=LONG),
        pytest.param("positional", False, True, marks=LONG),
        pytest.param("situational", True, False, marks=LONG),
    ],
)
def test_steps_under_other_rules(agree, ko, suicide, button):
    steps_agree(agree, Rules((2, 3), ko, suicide, button=button))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["chinese", "japanese"])
def test_the_search_of_fixed_shape_grows_the_same_trees(monkeypatch, name):
    games = helpers.batch("", "C3 pass", "B2 C2 A1", rules=Rules.named(name, 5))
    opinion = helpers.Opinion(spread=2.0, on_pass=1.0)

    def grow(games):
        found = search.gumbel(helpers.evaluate, opinion, KEY, games, 40, considered=4)
        tree, used = found.search_tree, found.search_tree.node_visits > 0
        boards = jnp.where(used[..., None, None], jaxgo.board(tree.embeddings), 0)
        return found.action, found.action_weights, tree.replace(embeddings=boards, extra_data=None)

    walked = jax.jit(grow)(games)
    monkeypatch.setattr(fixed, "on_accelerators", lambda tree, grow, walk: grow(tree))
    assert same(walked, jax.jit(lambda games: grow(games))(games))
    tree = walked[2]
    assert (tree.children_visits * (tree.children_discounts == 0)).max() > 1


def test_playouts_in_several_waves(agree, monkeypatch):
    monkeypatch.setattr(engine, "kernel_width", lambda grid: 64)
    result = agree(playouts_of_each, positions(Rules((5, 7), "simple")))
    assert len(np.unique(result.score)) > 10


def test_cycles_are_cut_off_alike(agree):
    state = jaxgo.new_game(Rules(2, "simple"))
    assert agree(lambda state: jaxgo.playouts(KEY, state, 500), state).capped.any()


def test_a_fault_that_the_self_test_has_missed_shows(agree, card, monkeypatch):
    assert not kernels.self_test.fault()
    monkeypatch.setitem(ptx.INSTRUCTIONS, "population_count", "clz.b32")
    with pytest.raises(AssertionError, match="the paths differ"):
        agree(lambda state: jaxgo.playouts(KEY, state, 500), jaxgo.new_game(Rules(2, "simple")))


def test_under_a_users_shard_map_with_x64(agree):
    mesh, split = jax.make_mesh((1,), ("games",), (jax.sharding.AxisType.Auto,)), jax.P("games")
    states = positions(Rules((5, 7), "simple"))
    with jax.enable_x64():
        agree(jax.shard_map(playouts_of_each, mesh=mesh, in_specs=split, out_specs=split), states)


def everything(states):
    rollouts = search.Rollouts(heavy=True, amaf=True)
    return playouts_of_each(states), rollouts(None, KEY, states), random_games(states, 40)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "ko"),
    [
        pytest.param(size, ko, marks=[] if (size, ko) == ("mixed", "situational") else LONG)
        for size in (7, (2, 17), "mixed")
        for ko in ("simple", "positional", "situational")
    ],
)
def test_every_kernel(agree, size, ko):
    """Of 140 games, so that the last block is partial."""
    rules = Rules(6, ko, mixed=True) if size == "mixed" else Rules(size, ko)

    def start(number):
        sides = jnp.stack([2 + number % 5, 2 + number % 3]) if rules.mixed else None
        return jaxgo.new_game(rules, size=sides)

    with kernels.using("off"):
        played = jax.jit(lambda x: random_games(jax.vmap(start)(x), 70))(np.arange(2))
    states = jax.tree.map(lambda x: np.reshape(x, (140, *x.shape[2:])), played)
    agree(everything, states)


@pytest.mark.slow
@pytest.mark.parametrize(
    "size",
    [(19, 19), (17, 2)]
    + [pytest.param(size, marks=LONG) for size in [(1, 1), (9, 9), (2, 47), (20, 20)]],
)
def test_boards(agree, size):
    states = jax.vmap(lambda board: jaxgo.from_board(Rules(size), board))(
        np.stack([np.zeros(size, np.int8), crowded(size, 0)])
    )
    agree(lambda x: (playouts_of_each(x), random_games(x, 30)), states, fits=size != (20, 20))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "japanese",
        "stone-scoring",
        *(pytest.param(x, marks=LONG) for x in ("chinese", "new-zealand")),
    ],
)
def test_rule_sets(agree, name):
    agree(playouts_of_each, positions(Rules.named(name, 4)))


@pytest.mark.slow
def test_light_rollouts(agree):
    rollouts = search.Rollouts(amaf=True)
    agree(lambda states: rollouts(None, KEY, states), positions(Rules.named("japanese", 6)))
