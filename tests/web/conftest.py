import contextlib
import os
import shutil
import threading

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from jaxgo import Rules
from jaxgo.web.server import Server
from tests.web.pages import says

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
# Each new window would load its address bar's pop-ups, which takes as long as a short test.
POP_UPS = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI"
# Chromium takes only the last list of features, so ours repeats Playwright's.
PLAYWRIGHTS = (
    "AimEnabled,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,"
    "HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,"
    "OptimizationHints,PaintHolding,PreconnectToSearch,ThirdPartyStoragePartitioning"
)
PATIENCE = 300_000  # milliseconds: a search may have to compile on a busy machine


@pytest.fixture(scope="session")
def serve():
    """`with serve() as url` runs a server on loopback, whose first game is 5x5 against random."""

    @contextlib.contextmanager
    def serve(port=0, players=("random", "uct:simulations=200")):
        server = Server("127.0.0.1", port, list(players), Rules.named("chinese", 5))
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield server.url
        finally:
            server.stop()
            thread.join()

    return serve


@pytest.fixture(scope="session")
def url(serve):
    with serve() as url:
        yield url


@pytest.fixture
def client(url):
    headers = {"x-jaxgo-key": "none"}
    with httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("JAXGO_CI") else pytest.skip)("needs Chromium on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        flags = [f"--disable-{name}" for name in (*QUIET, f"features={POP_UPS},{PLAYWRIGHTS}")]
        yield playwright.chromium.launch(executable_path=path, args=flags, timeout=PATIENCE)


@pytest.fixture
def visit(browser, url):
    """Opens the page, in a new browser or in a new tab `beside` another.

    A script's error or a request to elsewhere fails the test.
    """
    faults, contexts = [], []

    def visit(first_words="Your move", beside=None, url=url, **device):
        if not beside:
            contexts.append(browser.new_context(reduced_motion="reduce", **device))
        page = (beside.context if beside else contexts[-1]).new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        home = url.partition("#")[0]
        page.on("request", lambda sent: home in sent.url or faults.append(sent.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        says(page, first_words)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
