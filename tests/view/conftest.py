"""Each test of a page runs in Chromium and in Firefox."""
import contextlib
import functools

import pytest

from devkit import chromium, firefox
from helpers.pages import Page

BROWSERS = {"chromium": (chromium.chromium_path, chromium.browser), "firefox": (firefox.firefox_path, firefox.browser)}


def pytest_generate_tests(metafunc):
    if "tab" in metafunc.fixturenames:
        stage = pytest.mark.once if metafunc.definition.get_closest_marker("firefox") else pytest.mark.long
        metafunc.parametrize("tab", ["chromium", pytest.param("firefox", marks=stage)], indirect=True)


@pytest.fixture(scope="session")
def browsers():
    """Gives the one tab of a browser, which is started at its first use."""
    with contextlib.ExitStack() as started:
        @functools.cache
        def tab_of(name):
            path, start = BROWSERS[name]
            if not path():
                pytest.skip(f"{name} is not installed")
            return started.enter_context(start(Page))

        yield tab_of


@pytest.fixture
def tab(request, browsers):
    """It is blank afterwards, so that no page takes time from the tests that follow."""
    page = browsers(request.param)
    yield page
    page.driver.load("about:blank")


@pytest.fixture
def show(sonde, tab):
    """Writes and opens a page. Whatever the test then does, the page must stay silent and ask for nothing."""
    path = sonde.directory / "profile.html"

    def check():
        tab.evaluate("0")
        assert tab.complaints == []
        assert {url for url in tab.requests if not url.startswith("data:")} <= {path.resolve().as_uri()}

    def write_and_open(*flags, command="export", **look):
        if path.exists():
            check()
        sonde(command, "-o", path.name, *flags)
        tab.open(path, **look)
        return tab

    yield write_and_open
    if path.exists():
        check()
