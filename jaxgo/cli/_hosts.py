"""Joining the processes of a run on several hosts.

Debian maps a host's own name to loopback. Whatever listens under that name is out of the other
hosts' reach, and JAX's coordinator and its links between CPUs both would.
"""

import ipaddress
import socket

import jax
from jax.extend.backend import register_backend_factory

from jaxgo._cache import local_folder

_PATIENCE = 300_000  # milliseconds, as JAX has for all processes to arrive


def join(coordinator: str | None, processes: int, number: int) -> None:
    """With no coordinator, JAX finds the others by itself."""
    if local_folder():
        # Only process 0 fills it. When that skips a compilation, others wait for its autotuning.
        jax.config.update("jax_enable_compilation_cache", False)
    if coordinator is None:
        return jax.distributed.initialize()
    host, _, port = coordinator.rpartition(":")
    if not (host := host.strip("[]")) or not port.isdecimal():
        raise ValueError(f"--coordinator must be HOST:PORT, not {coordinator!r}")
    if not 0 <= number < processes:
        raise ValueError(f"--process-id must be below --processes, {processes}")
    try:
        address = str(socket.getaddrinfo(host, port)[0][4][0])
    except socket.gaierror as error:
        raise ValueError(f"cannot find the coordinator {host}: {error.strerror}") from error
    is_own_name = _is_loopback(address) and host not in (address, "localhost")
    jax.distributed.initialize(
        coordinator,
        processes,
        number,
        cluster_detection_method="deactivate",
        coordinator_bind_address=None if is_own_name else coordinator,
    )
    if jax.config.values["jax_cpu_collectives_implementation"] == "gloo":
        _link_cpus(address, processes, number)


def _link_cpus(coordinator: str, processes: int, number: int) -> None:
    """Have Gloo listen where this host meets the others. JAX has no public way to tell it."""
    from jax._src import distributed, xla_bridge
    from jaxlib._jax import make_gloo_tcp_collectives

    client = distributed.global_state.client
    assert client is not None
    client.key_value_set(f"jaxgo/coordinator/{number}", coordinator)
    keys = (f"jaxgo/coordinator/{each}" for each in range(processes))
    seen = (client.blocking_key_value_get(key, _PATIENCE) for key in keys)
    target = next((address for address in seen if not _is_loopback(address)), coordinator)
    family = socket.AF_INET6 if ":" in target else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((target, 9))  # This picks a route, and sends nothing.
        links = make_gloo_tcp_collectives(client, hostname=probe.getsockname()[0])
    register_backend_factory("cpu", lambda: xla_bridge.make_cpu_client(links), fail_quietly=False)


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback
