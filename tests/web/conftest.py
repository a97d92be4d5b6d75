import threading

import httpx
import pytest

from jaxgo import Rules
from jaxgo.web.server import Server


@pytest.fixture(scope="session")
def url():
    """A server on loopback, whose first game is on 5x5 against random moves."""
    server = Server("127.0.0.1", 0, ["random", "uct:simulations=200"], Rules.named("chinese", 5))
    thread = threading.Thread(target=server.run)
    thread.start()
    yield server.url
    server.stop()
    thread.join()


@pytest.fixture
def client(url):
    headers = {"x-jaxgo-key": "none"}
    with httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False) as client:
        yield client
