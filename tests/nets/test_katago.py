"""KataGo's files and inputs, against what the real program made of the same."""

import dataclasses
import gzip
import json
import re

import jax
import numpy as np
import pytest
from flax import nnx

import jaxgo
from jaxgo import features, nets
from jaxgo.nets import protocol
from jaxgo.players.network import kind_of
from tests import katago_files as files
from tests.diagrams import same

pytestmark = pytest.mark.usefixtures("unoptimised")
ANSWERS = json.loads(files.ANSWERS.read_text())


def played(rules, komi, moves):
    state = jaxgo.new_game(rules, komi)
    for move in moves:
        state = jaxgo.play(state, jaxgo.parse_move(rules, move))
    return jax.tree.map(lambda x: x[None], state)


@pytest.fixture(scope="module")
def position():
    rules = jaxgo.Rules.named("chinese", (files.ROWS, files.COLS))
    states = played(rules, files.KOMI, files.MOVES.split())
    return jaxgo.legal_moves(states), jax.vmap(features.katago_planes)(states)


def outputs(network, planes):
    graph, params = protocol.split(network)
    return jax.jit(lambda params: protocol.merge(graph, params)(planes))(params)


def test_the_position_lights_every_plane_in_use(position):
    dark = np.flatnonzero(~np.asarray(position[1][0, ..., :22]).any((0, 1)))
    assert dark.tolist() == [7, 8, 20, 21]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name in ("8", "15-human") else pytest.mark.slow)
        for name in files.MODELS
    ],
)
def test_every_version_agrees_with_katago(name, position, tmp_path):
    version, is_human = files.MODELS[name]
    network = nets.load(files.write(tmp_path, version, is_human, is_binary=version % 2))
    if is_human:
        network.set_profile(files.PROFILE)
    (legal, planes), theirs = position, ANSWERS[name]
    found = outputs(network, planes)
    policy = jax.nn.softmax(found.policy, where=legal)[0]
    np.testing.assert_allclose(policy, theirs["policy"] + theirs["policyPass"], atol=2e-5)
    # Black is to move, and KataGo answers for White.
    np.testing.assert_allclose(
        -np.tanh(found.ownership).ravel(), theirs["whiteOwnership"], atol=1e-4
    )
    np.testing.assert_allclose(found.extra.loss, theirs["whiteWin"], atol=2e-5)
    np.testing.assert_allclose(np.tanh(found.value), 1 - 2 * theirs["whiteWin"][0], atol=4e-5)
    if not is_human:
        np.testing.assert_allclose(-found.lead, theirs["whiteLead"], atol=2e-3)
        np.testing.assert_allclose(found.extra.score_square, theirs["whiteScoreSelfplaySq"], 1e-4)
    if version > 8 and not is_human:
        errors = theirs["shorttermWinlossError"], theirs["shorttermScoreError"]
        np.testing.assert_allclose(
            [found.extra.value_error, found.extra.score_error], errors, atol=2e-3
        )


def test_a_profile_of_two_ranks_agrees_with_katago_for_either_colour(position, tmp_path):
    network = nets.load(files.write(tmp_path, 15, is_human=True))
    network.set_profile(files.TWO_RANKS)
    rules, moves = jaxgo.Rules.named("chinese", (files.ROWS, files.COLS)), files.MOVES.split()
    games = [played(rules, files.KOMI, line) for line in (moves, [*moves, "G2"])]
    planes = np.concatenate([jax.vmap(network.features)(game) for game in games])
    found = outputs(network, planes).extra
    np.testing.assert_allclose([found.loss[0], found.win[1]], ANSWERS[files.TWO_RANKS], atol=2e-5)
    with pytest.raises(ValueError, match="two ranks"):
        network(position[1])


def test_a_transformer_is_saved_whole_and_ignores_what_is_off_the_board(position, tmp_path):
    network, planes = nets.load(files.write(tmp_path, 17)), position[1]
    nets.save(network, tmp_path / "saved.safetensors")
    padded = np.pad(planes, [(0, 0), (0, 2), (0, 1), (0, 0)], constant_values=1)
    padded[:, files.ROWS :, :, 0] = padded[:, :, files.COLS :, 0] = 0
    small, large = (
        outputs(network, planes),
        outputs(nets.load(tmp_path / "saved.safetensors"), padded),
    )
    np.testing.assert_allclose(large.lead, small.lead, atol=1e-4)
    np.testing.assert_allclose(large.ownership[:, :-2, :-1], small.ownership, atol=1e-4)


@pytest.mark.slow
def test_real_networks_give_the_reference_outputs(data):
    folder = data("katago")
    for line in (folder / "outputs.jsonl").read_text().splitlines():
        case = json.loads(line)
        rules = jaxgo.Rules.named(case["rules"].removesuffix("-ogs"), case["size"])
        states = played(rules, case["komi"], case["moves"])
        seen, white = (
            nets.predict(nets.load(folder / case["network"]), states),
            -jaxgo.to_play(states),
        )
        np.testing.assert_allclose(seen.policy[0], case["policy"], atol=5e-5)
        np.testing.assert_allclose((1 + white * seen.value) / 2, case["whiteWin"], atol=5e-5)
        np.testing.assert_allclose(white * seen.lead, case["whiteLead"], atol=1e-3)
        np.testing.assert_allclose(
            white * seen.ownership.ravel(), case["whiteOwnership"], atol=1e-4
        )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: whole[:-9], "ends too soon"),
        (lambda whole: gzip.compress(whole)[:5000], "ends too soon"),
        (lambda whole: whole + b"more", "goes on after"),
        (lambda whole: b"(;GM[1]SZ[19])", "does not begin as"),
        (lambda whole: whole.replace(b"tiny\n8", b"tiny\n5"), "version is 5"),
        (lambda whole: whole.replace(b"5\n5\n22\n8\n", b"5\n5\n60000\n60000\n"), "more than"),
        (lambda whole: whole.replace(b"gpool_block", b"other_block"), "unknown kind"),
        (lambda whole: whole[:-5] + b"\0\0\xc0\x7f\n", "NaN"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(damage, cause, tmp_path):
    (path := tmp_path / "bad.bin.gz").write_bytes(damage(files.content()))
    with pytest.raises(ValueError, match=cause):
        nets.load(path)


@pytest.mark.parametrize("name", ["net.bin.gz.1", "net", "NET.BIN", "net.safetensors"])
def test_a_network_is_told_by_its_content(name, tmp_path):
    content = files.content(is_binary=name != "net")
    (path := tmp_path / name).write_bytes(gzip.compress(content) if "gz" in name else content)
    assert nets.load(path).architecture.version == 8
    assert kind_of(str(path)) == "katago"


@pytest.mark.parametrize("name", ["x.onnx", "x.bin.gz", "x.PT"])
def test_a_name_that_promises_another_format_is_refused(name, tmp_path):
    with pytest.raises(ValueError, match=re.escape(name)):
        nets.save(nets.load("jaxgo-9x9"), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("model", [(8, False), (12, False), (15, True), (16, False), (17, False)])
def test_a_network_is_written_back_in_katagos_format(model, tmp_path):
    network = nets.load(files.write(tmp_path, *model))
    nets.save(network, path := tmp_path / "tuned.bin.gz")
    assert gzip.decompress(path.read_bytes()).split()[1:4] == [b"%d" % model[0], b"22", b"19"]
    assert same(protocol.split(nets.load(path))[1], protocol.split(network)[1])
    assert nets.load(path).architecture == network.architecture


def test_weights_do_not_go_into_a_network_with_another_activation(tmp_path):
    network = nets.load(files.write(tmp_path))
    nets.save(network, path := tmp_path / "relu.safetensors")
    assert nets.load(path, into=network) is network
    network.architecture = dataclasses.replace(network.architecture, activation="mish")
    with pytest.raises(ValueError, match="its activation is relu, not mish"):
        nets.load(path, into=network)


@pytest.mark.slow
def test_heads_that_katago_needs_are_filled_in_and_change_nothing(position, tmp_path):
    network = nets.KataGoNetwork(nets.KataGoArchitecture.nested(1, 8), rngs=nnx.Rngs(0))
    nets.save(network, path := tmp_path / "tuned.bin")
    written = nets.load(path)
    shape = written.architecture
    assert (shape.version, shape.policies, shape.scores, shape.policy_width) == (15, 2, 6, 32)
    ours, theirs = (outputs(each, position[1]) for each in (network, written))
    for head in ("policy", "value", "ownership", "lead"):
        np.testing.assert_allclose(getattr(theirs, head), getattr(ours, head), atol=1e-5)
