"""Who may use the server, and how much they may send.

A browser lets any site's page send requests to a local port. Three things stop them here. The
routes want a header that a foreign page can set only after a preflight, which is never granted.
`Origin` must be ours. And `Host` must be an address or our own name, so that a site cannot become
our origin by pointing its name at this machine.
"""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

KEY_HEADER = "x-jaxgo-key"
MOST_BYTES = 8 << 20  # of a request: the largest file that opens, as JSON

_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "object-src 'none'; require-trusted-types-for 'script'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


class Guard:
    """ASGI middleware.

    Args:
        app: What it guards.
        host: The name or address that the server listens on.
        key: What the routes want in `KEY_HEADER`. With None, any value will do.
    """

    def __init__(self, app: ASGIApp, host: str, key: str | None) -> None:
        self._app, self._names, self._key = app, {"localhost", host.lower()}, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._app
        if refusal := self._refusal(scope):
            answer = JSONResponse({"detail": refusal[1]}, refusal[0])
        await answer(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not self._is_ours(host):
            return 403, "this server does not answer to that name; use the address that it printed"
        if headers.get("origin") not in (None, f"http://{host}"):
            return 403, "only this server's own page may use it"
        # With a length given, the HTTP layer passes on no more than that.
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not re.fullmatch("[0-9]{1,20}", length):
            return 411, "a request must give its length"
        if int(length) > MOST_BYTES:
            return 413, f"a request may hold {MOST_BYTES >> 20} MiB at most"
        if scope["method"] in ("GET", "HEAD"):  # the page's own files, and nothing else
            return None
        if (key := headers.get(KEY_HEADER)) is None:
            return 403, "only this server's own page may use it"
        if self._key and not hmac.compare_digest(key.encode(), self._key.encode()):
            return 403, "the key is wrong; open the whole address that `jaxgo serve` printed last"
        return None

    def _is_ours(self, host: str) -> bool:
        name = re.sub(r":[0-9]+$", "", host.lower())
        try:
            ipaddress.ip_address(name.removeprefix("[").removesuffix("]"))
        except ValueError:
            return name in self._names
        return True
