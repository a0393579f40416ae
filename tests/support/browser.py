"""A real browser: the Chromium on PATH, driven by Playwright."""

import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

DESKTOP = {"width": 1200, "height": 800}
PHONE = {"width": 360, "height": 740}

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
_PATIENCE_MS = 180_000  # for a busy machine


# Not for the session: Playwright keeps an event loop running, which would break asyncio.run.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    assert path, f"These tests need a browser on PATH: one of {', '.join(_NAMES)}."
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        with contextlib.closing(launched):
            yield launched


@pytest.fixture
def open_page(browser):
    """`open_page(url, **context_options)`. A script error or a policy violation fails the test."""
    faults = []

    def on_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with contextlib.ExitStack() as stack:

        def open_url(url, **options):
            context = stack.enter_context(browser.new_context(**{"viewport": DESKTOP, **options}))
            context.set_default_timeout(_PATIENCE_MS)
            page = context.new_page()
            page.on("console", on_console)
            page.on("pageerror", faults.append)
            page.goto(url)
            return page

        yield open_url
    assert faults == []


def overflow(page):
    """By how many pixels the page is wider than the window."""
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")
