"""Listening for the page."""

import ipaddress
import secrets
import socket
from collections.abc import Sequence

import uvicorn

from jaxgo.go.rules import Rules
from jaxgo.web.guard import Guard
from jaxgo.web.players import Players
from jaxgo.web.routes import Routes


class Server:
    """Takes its port at once, and answers from `run` on.

    Args:
        host: The address to listen on. On any but loopback, `url` carries a key.
        port: With 0, any free one.
        players: SPECs to offer, before the built-in players.
        rules: The first board.

    Raises:
        ValueError: A SPEC names no player, or the port cannot be had.
    """

    def __init__(self, host: str, port: int, players: Sequence[str], rules: Rules) -> None:
        offered = Players(players, rules)
        self._socket = _listen(host, port)
        self._routes = Routes(offered, rules)
        self.url, key = url_and_key(*self._socket.getsockname()[:2])
        config = uvicorn.Config(
            Guard(self._routes.app, host, key),
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            limit_concurrency=100,
            timeout_graceful_shutdown=2,
        )
        self._server = _Uvicorn(config, self._routes)

    def run(self, finish: bool = True) -> None:
        """Answer until Ctrl-C or `stop`.

        Args:
            finish: Wait for a compilation under way before returning. Python cannot shut down
                safely during one, so without this, leave by `os._exit`.
        """
        try:
            self._server.run([self._socket])
        finally:
            self._routes.close(wait=finish)

    def stop(self) -> None:
        self._server.should_exit = True


class _Uvicorn(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, routes: Routes) -> None:
        super().__init__(config)
        self._routes = routes

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._routes.close(wait=False)  # or Uvicorn would wait for the searches
        await super().shutdown(sockets)


def url_and_key(address: str, port: int) -> tuple[str, str | None]:
    """Where to find a server that listens here. Off loopback, it needs a key."""
    parsed = ipaddress.ip_address(address)
    key = None if parsed.is_loopback else secrets.token_urlsafe(12)
    if parsed.is_unspecified:
        address = "127.0.0.1" if parsed.version == 4 else "::1"
    name = f"[{address}]" if parsed.version == 6 else address
    return f"http://{name}:{port}/" + (f"#{key}" if key else ""), key


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port < 1 << 16:
        raise ValueError(f"a port goes from 0 to 65535, not {port}")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise ValueError(f"cannot listen on {host}, port {port}: {cause}") from None
