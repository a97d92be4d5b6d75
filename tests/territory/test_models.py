"""The graphs, the features and the fitting, against worked examples and plain loops."""

import itertools

import numpy as np
import pytest

from jaxgo.territory import crf, fitting, ising, labelled, mrf, parameters, regions
from jaxgo.territory.inputs import inputs
from tests.territory.positions import EXAMPLE, board, random_boards, walled_games


def edge_names(graph):
    return " ".join(f"{a}-{b}" for a, b in graph.edges)


def test_the_graphs_of_the_worked_example():
    blocks = regions.block_graph(EXAMPLE[None])
    assert ["".join(map(str, row)) for row in blocks.regions[0]] == [
        "01234",
        "51234",
        "61234",
        "71134",
        "78134",
    ]
    assert edge_names(blocks) == "0-1 0-5 1-2 1-3 1-5 1-6 1-7 1-8 2-3 3-4 5-6 6-7 7-8"
    groups = regions.group_graph(EXAMPLE[None])
    members = [set(blocks.regions[groups.regions == k]) for k in range(groups.nodes)]
    assert members == [{0, 1, 8}, {2}, {3, 4}, {5}, {6}, {7}]
    assert len(groups.edges) == 8
    assert regions.common_fate_graph(EXAMPLE[None]).nodes == 3 + (EXAMPLE == 0).sum()


@pytest.mark.parametrize(
    "make", [regions.common_fate_graph, regions.block_graph, regions.group_graph]
)
def test_every_graph_is_planar(make):
    for stones in random_boards(5, (7, 9)):
        graph = make(stones[None])
        ising.planar_graph(graph.nodes, graph.edges)


def plain_features(stones):
    graph = regions.block_graph(stones[None])
    region = dict(np.ndenumerate(graph.regions[0]))
    side = regions.nearest_colour(stones[None])[0]
    kind = {u: 0 if stones[p] else 1 if side[p] else 2 for p, u in region.items()}
    counts = np.zeros((graph.nodes, graph.nodes, 5))
    for (row, col), u in region.items():
        near = [region.get((row + a, col + b)) for a, b in ((0, 1), (1, 0), (0, -1), (-1, 0))]
        for v in range(graph.nodes):
            counts[u, v, near.count(v)] += 1
    table = np.zeros((len(graph.edges), 8, 34))
    for slots, edge in zip(table, graph.edges, strict=True):
        for u, v in (edge, edge[::-1]):
            others = np.zeros((3, 8))
            for w in set(range(graph.nodes)) - {u, v}:
                others[kind[w]] += [*counts[u, w, 1:], *counts[w, u, 1:]]
            slots[3 * kind[u] + kind[v]] += [1, *counts[u, u], *counts[u, v, 1:], *others.ravel()]
    return np.log1p(table.reshape(len(table), -1))


def test_the_features_match_plain_loops():
    boards = random_boards(4, (6, 7))
    expected = np.concatenate([plain_features(stones) for stones in boards])
    for colours in (boards, -boards):
        np.testing.assert_allclose(crf.features(colours)[1].toarray(), expected)
    np.testing.assert_allclose(*(crf.group_features(x)[1].toarray() for x in (boards, -boards)))
    wall_to_neutral = np.expm1(crf.features(EXAMPLE[None])[1].toarray()[2].reshape(8, 34))
    np.testing.assert_allclose(wall_to_neutral[2, :10], [1, 0, 2, 4, 0, 0, 4, 0, 0, 0])
    np.testing.assert_allclose(wall_to_neutral[6, 6:10], [2, 1, 0, 0])


def test_the_networks_inputs_ignore_colour():
    boards = random_boards(4, (9, 9))
    (ours, _), (theirs, _) = inputs(boards), inputs(-boards)
    np.testing.assert_array_equal(ours.features, theirs.features)
    np.testing.assert_array_equal(ours.side, -theirs.side)


def test_the_loss_is_the_same_by_kasteleyn_and_has_the_right_gradient():
    games = labelled.Games([None], EXAMPLE[None], np.arange(25).reshape(1, 5, 5) == 10)
    point, step = np.random.default_rng(0).normal(size=(2, crf.FEATURES)) / 3
    terms = fitting.crf_terms(games)
    value, gradient = fitting.loss(point, terms)
    other = fitting.loss(point, fitting.crf_terms(games, "kasteleyn"))
    assert other[0] == pytest.approx(value)
    np.testing.assert_allclose(other[1], gradient, atol=1e-8)
    ahead, behind = (fitting.loss(point + h * step, terms)[0] for h in (1e-5, -1e-5))
    assert (ahead - behind) / 2e-5 == pytest.approx(gradient @ step, rel=1e-5)


@pytest.mark.parametrize(
    ("fit", "predict"),
    [
        (
            lambda games: fitting.fit(fitting.crf_terms(games), 20),
            lambda found, boards: crf.ownership(found, boards, crf.by_matching),
        ),
        (
            lambda games: fitting.fit(fitting.crf_terms(games, "belief"), 10),
            lambda found, boards: crf.ownership(found, boards, crf.by_belief),
        ),
        (lambda games: fitting.descend(fitting.mrf_terms(games), 20), mrf.by_belief),
        (lambda games: fitting.fit(fitting.mrf_terms(games, "cut"), 15, least=0), mrf.by_cut),
    ],
    ids=["crf", "crf-belief", "mrf", "mrf-cut"],
)
def test_a_field_learns_from_one_size_and_serves_another(fit, predict):
    found, unseen = fit(walled_games(24, 9)), walled_games(10, 11, seed=1)
    assert labelled.errors(unseen, predict(found, unseen.boards) * unseen.boards < 0).block < 5
    assert labelled.errors(unseen, unseen.dead & False).block > 25


def test_the_four_errors():
    games = walled_games(2, 9)._replace(
        boards=np.stack([EXAMPLE] * 2), dead=np.arange(50).reshape(2, 5, 5) % 25 == 10
    )
    guess = games.dead.copy()
    guess[0] = EXAMPLE > 0
    # Two of six blocks and seven of 24 stones are wrong, and White wins the first game.
    assert labelled.errors(games, guess) == pytest.approx((100 / 3, 700 / 24, 50, 50))


def test_a_game_stays_in_its_part_however_it_is_turned():
    games = walled_games(60, 9)
    turned = games._replace(boards=np.rot90(games.boards, 1, (1, 2)).copy())
    parts = [games.part(name).records for name in ("test", "validation", "training")]
    assert sorted(map(id, itertools.chain(*parts))) == sorted(map(id, games.records))
    assert list(map(id, turned.part("test").records)) == list(map(id, parts[0]))


def test_pass_alive_needs_two_real_eyes():
    two_eyes = board(". X . X .", "X X X X X", ". . . . .", ". . . . .")
    false_eye = board(". X . X O", "X X X O O", ". . . O .", ". . . . .")
    found = regions.pass_alive(np.stack([two_eyes, false_eye]))
    assert found[0, :2].all()
    assert found.sum() == 10


def test_a_file_of_format_1_loads(tmp_path):
    header = (
        rb'{"__metadata__":{"jaxgo":"{\"format\": 1, \"kind\": \"fields\"}"},'
        rb'"mrf":{"dtype":"F32","shape":[5],"data_offsets":[0,20]}}'
    )
    path = tmp_path / "fields.safetensors"
    path.write_bytes(
        len(header).to_bytes(8, "little") + header + np.arange(5, dtype="<f4").tobytes()
    )
    assert parameters.load(path, "fields")["mrf"].tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match="not 'ownership'"):
        parameters.load(path, "ownership")
    path.write_bytes(path.read_bytes().replace(b": 1", b": 2"))
    with pytest.raises(ValueError, match="format is 2"):
        parameters.load(path, "fields")
