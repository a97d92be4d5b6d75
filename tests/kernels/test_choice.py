"""When a kernel runs: the setting, the self-test, and the program that it is part of."""

import functools
import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxgo import _traces, kernels
from jaxgo.bench import report
from jaxgo.kernels import cuda, ptx, self_test
from tests.diagrams import same
from tests.processes import python

ROOT = Path(__file__).parents[2]
REAL_CALL = jax.ffi.ffi_call
WORDS = np.arange(-12, 12, dtype=np.int32).reshape(2, 3, 4)


def halves(words):
    return words >> 1


def as_the_rules_do(words):
    return kernels.as_kernel(halves, words) if kernels.fit(1, words) else halves(words)


@pytest.fixture(autouse=True)
def by_default(monkeypatch):
    monkeypatch.delenv("JAXGO_KERNELS", raising=False)


def test_the_setting(monkeypatch):
    assert kernels.are_on() == bool(cuda.cards())
    monkeypatch.setenv("JAXGO_KERNELS", "on")
    with kernels.using("off"):
        assert not kernels.are_on()
    assert kernels.are_on()
    monkeypatch.setenv("JAXGO_KERNELS", "maybe")
    with pytest.raises(ValueError, match="on or off"):
        kernels.are_on()


def test_a_card_is_tested_once_even_from_inside_a_trace(card, caplog):
    mesh = jax.make_mesh((1,), ("games",))
    inner = jax.vmap(lambda words: as_the_rules_do(words))
    spread = jax.shard_map(inner, in_specs=jax.P("games"), out_specs=jax.P("games"))
    with jax.set_mesh(mesh), jax.enable_x64():
        found = jax.jit(spread)(jax.device_put(WORDS, jax.P("games")))
    assert same(found, WORDS >> 1) and card == [256] * 12 + [128]
    assert kernels.are_on() and len(card) == 13 and not caplog.messages


def test_switched_off_a_card_is_not_tested(card):
    with kernels.using("off"):
        assert same(as_the_rules_do(WORDS), WORDS >> 1) and not card


@pytest.mark.parametrize("name", ptx.INSTRUCTIONS)
def test_the_self_test_tries_every_instruction(card, monkeypatch, name):
    right = ptx.INSTRUCTIONS[name]
    near = {"shr.s32": "shr.u32", "shr.u32": "shr.s32", "set.lt.s32.s32": "set.lt.s32.u32"}
    near |= {"popc.b32": "clz.b32", "clz.b32": "popc.b32"}
    near |= {f"{x}.s32": f"{x}.u32" for x in ("div", "max", "min")}
    monkeypatch.setitem(
        ptx.INSTRUCTIONS, name, near.get(right, "add.s32" if name == "xor" else "xor.b32")
    )
    monkeypatch.setattr(self_test, "_AXES", (0,))
    # The load's index comes from an `and`.
    wanted = "illegal address" if name == "and" else "wrong results"
    assert wanted in self_test.fault_of(cuda.cards()[0])


def without_copies(patch):
    word = ptx._Thread._word

    def lazily(self, instruction, *operands):
        is_copy = instruction == "mov.b32" and f"mov.b32 {operands[0]}, " in "".join(self.lines)
        return operands[0] if is_copy else word(self, instruction, *operands)

    patch.setattr(ptx._Thread, "_word", lazily)


def in_the_text(right, wrong):
    text = ptx.text
    return lambda patch: patch.setattr(ptx, "text", lambda *x: text(*x).replace(right, wrong))


def with_no_such_call(patch):
    patch.setattr(jax.ffi, "ffi_call", REAL_CALL)  # which a CPU lacks


@pytest.mark.parametrize(
    ("plant", "reason"),
    [
        (in_the_text("shr.s32", "shr.u32"), "wrong results"),
        (in_the_text("+12]", "+8]"), "wrong results"),
        (in_the_text(", 200;", ", 128;"), "wrong results"),
        (without_copies, "wrong results"),
        (with_no_such_call, "did not run"),
    ],
)
def test_a_fault_fails_the_self_test_and_xla_serves(card, monkeypatch, caplog, plant, reason):
    plant(monkeypatch)
    for setting in (None, "on"):
        with kernels.using(setting):
            assert same(jax.jit(lambda words: as_the_rules_do(words))(WORDS), WORDS >> 1)
    assert 128 not in card
    (line,) = caplog.messages
    assert reason in line and "XLA's path" in line and "\n" not in line


def test_a_failed_self_test_fails_the_report_and_no_kernel_is_called_equal(card, monkeypatch):
    monkeypatch.setitem(ptx.INSTRUCTIONS, "max", "max.u32")
    monkeypatch.setattr(report.Report, "_contests", lambda _: [])
    page = report.Report("a card", [3], [], with_pgx=False)
    (row,) = page.run(0)
    assert page.has_failed and row.startswith("| self-test | | **failed**")


@pytest.mark.parametrize("axis", [0, -1])
def test_vmap_makes_one_launch(card, axis):
    def each(words, other):
        return kernels.as_kernel(jnp.subtract, words, other, axis=axis)

    twice = jax.vmap(jax.vmap(each, (0, None)), (None, 0))
    assert same(twice(WORDS, WORDS), WORDS[None] - WORDS[:, None]) and card == [128]


def test_no_games_and_no_jit(card):
    assert kernels.as_kernel(halves, WORDS[..., :0]).shape == (2, 3, 0) and not card
    with jax.disable_jit():
        assert same(kernels.as_kernel(halves, WORDS), WORDS >> 1) and card == [128]


def test_the_way_is_chosen_when_the_program_is_lowered():
    traced = jax.jit(lambda words: kernels.as_kernel(halves, words)).trace(WORDS)
    for platform in ("cuda", "cpu", "tpu", "rocm"):
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        assert ("custom_call" in text, cuda.TARGET in text) == (platform == "cuda",) * 2
    with kernels.using("on"):
        exported = jax.export.export(jax.jit(as_the_rules_do), platforms=("cuda", "cpu"))(WORDS)
        assert same(exported.call(WORDS), WORDS >> 1)
        assert jax.export.export(jax.jit(as_the_rules_do), platforms=("cuda",))(WORDS)


def test_the_commands_keep_traces_with_their_kernels(monkeypatch, tmp_path):
    monkeypatch.setattr(_traces, "_folder", tmp_path)
    monkeypatch.setattr(
        jax.export, "export", functools.partial(jax.export.export, platforms=["cuda"])
    )
    for is_on in (True, False, True):
        monkeypatch.setattr(kernels, "are_on", lambda is_on=is_on: is_on)
        kept = jax.jit(_traces.cached_export(as_the_rules_do, "halves")).trace(WORDS)
        assert (cuda.TARGET in kept.lower(lowering_platforms=("cuda",)).as_text()) == is_on
    assert len(list(tmp_path.iterdir())) == 2


ON_TWO_CARDS = """
import jax, jaxgo, numpy as np, pytest
from jaxgo import kernels
from tests.kernels import card

card.insert(pytest.MonkeyPatch())
mesh, split = jax.make_mesh((2,), ("games",), (jax.sharding.AxisType.Auto,)), jax.P("games")
states = jax.tree.map(lambda x: np.stack([x] * 4), jaxgo.new_game(jaxgo.Rules(3)))

def step(states, moves):
    after = jax.vmap(jaxgo.play)(states, moves)
    return after, jax.vmap(jaxgo.score)(after)

found, spread = [], jax.NamedSharding(mesh, split)
by_hand = jax.shard_map(step, mesh=mesh, in_specs=split, out_specs=split)
for function in (jax.jit(by_hand), jax.jit(step), jax.jit(step, in_shardings=spread)):
    program = function.lower(states, np.arange(4)).compile()
    card.launches.clear()
    found.append(jax.device_get(program(states, np.arange(4))))
    print(len(card.launches), jax.tree.all(jax.tree.map(np.array_equal, found[0], found[-1])))
"""


@pytest.mark.slow
def test_on_two_cards_in_a_fresh_process():
    """Each card runs its share. Where XLA divides the work, it takes its own path."""
    settings = {"JAX_NUM_CPU_DEVICES": "2", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    said = python(ON_TWO_CARDS, ROOT, JAX_PLATFORMS="cpu", **settings)
    assert said.splitlines() == ["4 True", "2 True", "0 True"]


IN_TWO_PROCESSES = """
import sys, jax, pytest
from jax._src.distributed import global_state
from jaxgo import _traces, kernels
from jaxgo.bench import report
from jaxgo.kernels import consensus, ptx, self_test
from tests.kernels import card

address, number = sys.argv[1], int(sys.argv[2])
jax.config.update("jax_cpu_collectives_implementation", None)
jax.distributed.initialize(
    address, 2, number, coordinator_bind_address=address, cluster_detection_method="deactivate"
)
card.insert(pytest.MonkeyPatch())

def verdict(name):
    consensus._FOLDER = name
    self_test._verdict.cache_clear()
    print(name, kernels.are_on(), file=sys.stderr)

verdict("sound")
with pytest.MonkeyPatch.context() as patch:
    if number == 1:
        patch.setitem(ptx.INSTRUCTIONS, "max", "max.u32")
    verdict("faulty")
consensus._PATIENCE = 1
if number == 0:
    verdict("late")
global_state.client.wait_at_barrier("one has decided", 600_000)
if number == 1:
    verdict("late")
"""


@pytest.mark.slow
def test_the_processes_of_a_run_take_kernels_all_or_none(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, "-c", IN_TWO_PROCESSES, address]
    both = [
        subprocess.Popen([*command, x], cwd=ROOT, stderr=subprocess.PIPE, text=True) for x in "01"
    ]
    try:
        for said in [process.communicate(timeout=300)[1] for process in both]:
            assert "sound True" in said, said
            assert "in process 1, the self-test gave wrong results on cpu\nfaulty False" in said
            assert "in process 1, no self-test was run in time\nlate False" in said
    finally:
        for process in both:
            process.kill()
