"""What the tests of the service's pages share."""

import re
import uuid

from playwright.sync_api import expect

from support.file_cases import NAMES, Study

REPORT = re.compile(r"/combiners/\w+/report$")


def unique(stem):
    """A name that no other test of the shared server has."""
    return f"{stem} {uuid.uuid4().hex[:6]}"


def saved(frame, path):
    path.parent.mkdir(exist_ok=True)
    frame.to_csv(path, index=False)
    return path


def store_fit(server, **fields):
    study = Study(n_rows=200)
    body = {"scores": study.scores.tolist(), "labels": study.labels.tolist(), "models": NAMES}
    body |= {"method": "equal", "learn": False, **fields}
    return server.client.post("/fit-weights", json=body).raise_for_status().json()


def expect_reading(page, text):
    """Wait until what the page says of its files is current, and has this in it."""
    expect(page.locator("#reading[aria-busy=false]")).to_contain_text(text)


def fitted(page, server):
    """Press the button, and give the stored answer that the page leads to."""
    page.click("#fit")
    return answer_behind(page, server)


def answer_behind(page, server):
    page.locator("#verdict, #fit-error:visible").wait_for()
    assert REPORT.search(page.url), page.inner_text("#fit-error")
    return server.client.get(page.url.removesuffix("/report")).json()
