"""A run in two processes. They talk over loopback, or between network namespaces of their own."""

import contextlib
import json
import os
import shutil
import socket
import subprocess

import pytest

from jaxgo.training.run.folder import progress, saved_iterations
from tests.processes import JAXGO
from tests.training.runs import TINY, result

pytestmark = pytest.mark.slow

ADDRESSES = {"first": "10.0.0.1", "second": "10.0.0.2"}
AS_HOST = 'hostname "$0" && mount --bind "$HOME/hosts" /etc/hosts && exec "$@"'


@pytest.fixture
def start(tmp_path):
    """Starts processes, each with a home of its own, and ends those that are left."""
    started = []

    def start(command, name, **options):
        (home := tmp_path / name).mkdir(exist_ok=True)
        env = {k: x for k, x in os.environ.items() if "CACHE" not in k and "proxy" not in k.lower()}
        env |= {"HOME": str(home), "JAX_NUM_CPU_DEVICES": "1"}
        env["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        started.append(subprocess.Popen(command, env=env, cwd=home, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def training(coordinator, number, *flags):
    own = ["--coordinator", coordinator, "--processes", "2", "--process-id", str(number)]
    return [*JAXGO, "train", TINY, "--json", *own, *map(str, flags)]


def outputs(processes):
    return [(process.communicate(timeout=600)[0], process.returncode) for process in processes]


def loopback():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def two_hosts(start, tmp_path):
    """Trains on two hosts that have one cable between them. As on Debian, each knows itself as
    loopback."""

    def enter(holder):
        return ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]

    def hold(*unshare):
        holder = start([*unshare, "--net", "sh", "-c", "echo && exec sleep 3600"], "first")
        if holder.stdout.readline() != "\n":
            pytest.skip("needs user and network namespaces")
        return holder

    if not all(map(shutil.which, ("ip", "nsenter", "unshare"))):
        pytest.skip("needs ip, nsenter and unshare")
    first = hold("unshare", "--map-root-user")
    holders = dict(zip(ADDRESSES, (first, hold(*enter(first), "unshare")), strict=True))
    cable = f"ip link add first type veth peer name second netns {holders['second'].pid}"
    subprocess.run([*enter(first), *cable.split()], check=True)
    for name, address in ADDRESSES.items():
        script = f"ip link set lo up; ip addr add {address}/24 dev {name}; ip link set {name} up"
        subprocess.run([*enter(holders[name]), "sh", "-ec", script], check=True)
        known = {"localhost": "127.0.0.1"} | ADDRESSES | {name: "127.0.1.1"}
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "hosts").write_text("".join(f"{x} {k}\n" for k, x in known.items()))

    def train(folder):
        flags = ["--out", folder, "--set", "checkpoint_seconds=0", "--set", "iterations=12"]
        own = ["unshare", "--uts", "--mount", "sh", "-c", AS_HOST]
        return [
            start([*enter(holder), *own, name, *training("first:9000", number, *flags)], name)
            for number, (name, holder) in enumerate(holders.items())
        ]

    return train


def test_two_hosts_resume_bit_for_bit_after_one_is_killed(two_hosts, tmp_path):
    first, second = two_hosts(run := tmp_path / "run")
    next(x for x in first.stdout if x.startswith("{") and json.loads(x)["iteration"] == 4)
    # The survivor would stop by itself, but only after JAX's heartbeat has timed out.
    for process in (second, first):
        process.kill()
        process.wait()
    # With only the oldest checkpoint left, it must repeat what it had gone on to.
    before, (*newer, oldest) = result(run)[1], saved_iterations(run)
    for iteration in newer:
        shutil.rmtree(run / "checkpoints" / str(iteration))
    (said, status), other = outputs(two_hosts(run))
    assert status == other[1] == 0 and f"resuming after iteration {oldest}" in said, (said, other)
    assert len(before) > oldest + 1 and result(run)[1][: len(before)] == before
    assert progress(run) == 12
    assert not list(tmp_path.glob("*/.cache/jaxgo/*-cache"))  # which only the first would have


def test_hosts_that_do_not_share_the_folder_are_refused(start):
    address = loopback()
    for said, status in outputs([start(training(address, n), f"home{n}") for n in (0, 1)]):
        assert status == 1 and "the hosts do not share runs/tiny" in said, said


def test_a_failure_in_one_process_saves_the_run_in_all(start, tmp_path):
    address, (reader, writer) = loopback(), os.pipe()
    os.close(reader)  # Its first report has nobody to go to.
    with contextlib.closing(os.fdopen(writer)) as broken:
        commands = [training(address, number, "--out", tmp_path / "run") for number in (0, 1)]
        processes = [start(commands[0], "a", stdout=broken, stderr=None), start(commands[1], "b")]
    (_, first), (said, second) = outputs(processes)
    assert (first, second) == (141, 1) and "another process of the run has failed" in said
    assert progress(tmp_path / "run") == 1
