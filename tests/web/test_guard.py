"""Who may use the server, and what a request may name."""

import asyncio
import contextlib
import re
import sys
from pathlib import Path

import httpx
import pytest
from starlette.responses import Response

import jaxgo.web
from jaxgo import Rules
from jaxgo.cli._main import main
from jaxgo.cli.serve import Options
from jaxgo.web.guard import MOST_BYTES, Guard
from jaxgo.web.players import Players
from jaxgo.web.server import url_and_key

TERMS = {"rows": 5, "cols": 5, "rules": "Chinese", "komi": 0.5, "handicap": 0, "first": "B"}


def status(headers, key=None, method="POST"):
    """What the guard makes of a request. No socket is involved."""

    async def send():
        transport = httpx.ASGITransport(Guard(Response(), "goban", key))
        async with httpx.AsyncClient(transport=transport) as client:
            return await client.request(method, "http://127.0.0.1:1/api/move", headers=headers)

    return asyncio.run(send()).status_code


def test_only_the_page_itself_may_ask(client, url):
    assert client.post("api/options", headers={"origin": url.rstrip("/")}).status_code == 200
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        assert client.post("api/options", headers={"origin": origin}).status_code == 403
    # What a form or a simple fetch can send, and the preflight for anything more.
    del client.headers["x-jaxgo-key"]
    for response in (client.post("api/options"), client.options("api/options")):
        assert response.status_code == 403
        assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize("host", ["localhost:1", "[::1]:1", "127.0.0.1", "Goban:80"])
def test_its_own_names_are_answered(host):
    assert status({"host": host, "origin": f"http://{host}", "x-jaxgo-key": ""}) == 200


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1.other.example:1", ""])
def test_a_name_pointed_at_this_machine_is_refused(host):
    assert status({"host": host, "origin": f"http://{host}", "x-jaxgo-key": ""}) == 403
    assert status({"host": host}, method="GET") == 403


def test_off_loopback_a_key_is_needed():
    assert url_and_key(Options().host, 1) == ("http://127.0.0.1:1/", None)
    url, key = url_and_key("0.0.0.0", 1)
    assert url.endswith(f"/#{key}") and key != url_and_key("0.0.0.0", 1)[1]
    assert [status({"x-jaxgo-key": given}, key) for given in (key, "none", "")] == [200, 403, 403]


def test_a_request_is_bounded_before_it_is_read():
    assert status({"x-jaxgo-key": "", "content-length": str(MOST_BYTES + 1)}) == 413
    assert status({"x-jaxgo-key": "", "transfer-encoding": "chunked"}) == 411


def test_a_request_names_no_program_path_or_option(client, tmp_path):
    mark = tmp_path / "ran"
    for player in (f"gtp:touch {mark}", "gnugo", "a.safetensors", "uct:simulations=9999999"):
        for route in ("prepare", "move", "analyse"):
            question = {"terms": TERMS, "nodes": [{}], "player": player}
            assert "no such player" in client.post(f"api/{route}", json=question).json()["detail"]
    assert not mark.exists()
    for path in ("..%2Froutes.py", "%2E%2E", "..%5Croutes.py", "docs", "openapi.json"):
        assert client.get(path).status_code == 404


def test_the_names_on_offer_hide_folders():
    specs = [f"gtp:{sys.executable} {folder}/bot.py" for folder in ("/a", "/b")]
    menu = Players(specs, Rules(5)).menu
    first, second, *others = menu
    assert "/" not in first + second and "bot" not in first and menu[first] != menu[second]
    assert {"best", "rave", "random"} <= set(others)


def test_the_page_may_load_nothing_from_elsewhere(client):
    for path in Path(jaxgo.web.__file__).with_name("page").iterdir():
        response = client.get(path.name)
        assert response.content == path.read_bytes()
        assert set(re.findall(r"https?://[^/]*", response.text)) <= {"http://www.w3.org"}
    policy = client.get("").headers["content-security-policy"]
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy


def test_the_command_names_what_is_wrong(url, monkeypatch):
    monkeypatch.setattr("jaxgo.cli._main.keeping_compilations", contextlib.nullcontext)
    port = str(httpx.URL(url).port)
    for flags, cause in (([], f"port {port}: .*in use"), (["--player", "nobody"], "no player")):
        with pytest.raises(SystemExit, match=cause):
            main(["serve", "--port", port, *flags])
    monkeypatch.setitem(sys.modules, "fastapi", None)
    for name in ("jaxgo.web", "jaxgo.web.server"):
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(SystemExit, match="`web` extra"):
        main(["serve", "--port", port])
