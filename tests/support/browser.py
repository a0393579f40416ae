"""A real browser: the Chromium on PATH, driven by Playwright."""

import contextlib
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

DESKTOP = {"width": 1200, "height": 800}
PHONE = {"width": 390, "height": 800}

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
    """`open_page(url, **options)`. A script error, policy violation or outside request fails."""
    faults = []

    def on_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def on_request(sent, home):
        if urlsplit(sent.url).netloc not in ("", urlsplit(home).netloc):
            faults.append(f"A request to {sent.url}")

    with contextlib.ExitStack() as stack:

        def open_url(url, **options):
            context = stack.enter_context(browser.new_context(**{"viewport": DESKTOP, **options}))
            context.set_default_timeout(_PATIENCE_MS)
            page = context.new_page()
            page.on("console", on_console)
            page.on("pageerror", faults.append)
            page.on("request", lambda sent: on_request(sent, url))
            page.goto(url)
            return page

        yield open_url
    assert faults == []


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def visit(request, open_page):
    """`open_page` at each width. A page that ends up wider than its window fails the test."""
    pages = []

    def visit_url(url, **options):
        pages.append(open_page(url, viewport=request.param, **options))
        return pages[-1]

    yield visit_url
    assert [overflow(page) for page in pages] == [0] * len(pages)


def drop(page, *paths):
    """As the operating system does, which Playwright has no call for."""
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 200, "y": 200, "data": data})


def tab_to(page, target):
    """Reach a control with the Tab key alone."""
    target.wait_for()
    for _ in range(200):
        if target.evaluate("control => control === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}.")


def texts(page, selector):
    return [text.strip() for text in page.locator(selector).all_text_contents()]


def overflow(page):
    """By how many pixels the page is wider than the window."""
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")
