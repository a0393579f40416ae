"""The root page and the served report, in a real browser against a real server."""

import csv
import re

import pytest
from playwright.sync_api import expect

from support.browser import PHONE, overflow
from support.simulated import simulate

MODELS = ["<script>", "a'; --", "$x^2$", "=1+1"]
REPORT = re.compile(r"/combiners/\w+/report$")


def write_table(path, columns):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


@pytest.fixture
def wide_file(tmp_path):
    scores, labels = simulate(120, len(MODELS))
    columns = {
        "id": range(120),
        "target": labels,
        **dict(zip(MODELS, scores[..., 1].T, strict=True)),
    }
    return write_table(tmp_path / "<b>oof.csv", columns)


def store_fit(server, shape=(20, 2, 2), **headers):
    scores, labels = simulate(*shape)
    body = {"scores": scores.tolist(), "labels": labels.tolist(), "method": "equal"}
    answer = server.client.post("/fit-weights", json=body | {"evaluate": False}, headers=headers)
    return answer.raise_for_status().json()


def upload(page, *paths):
    page.set_input_files("#chooser", paths)
    page.click("#fit")


def drop(page, *paths):
    """As the operating system does, which Playwright has no call for."""
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 200, "data": data})


def test_an_upload_leads_to_its_report(server, open_page, wide_file):
    page = open_page(server.url, viewport=PHONE)
    upload(page, wide_file)
    page.wait_for_url(REPORT)
    answer = server.client.get(page.url.removesuffix("/report")).json()
    expect(page.locator("h1")).to_have_text(answer["report"]["verdict"]["message"])
    assert sorted(page.locator("#importance bdi").all_text_contents()) == sorted(MODELS)
    roles = [row.split("\t") for row in page.locator("#columns tbody tr").all_inner_texts()]
    assert roles[:2] == [["<b>oof.csv", "id", "id"], ["<b>oof.csv", "target", "label"]]
    assert roles[2][1:] == ["<script>", "score of <script> for class 1"]
    assert page.locator("script").count() == overflow(page) == 0

    with page.expect_download() as download:
        page.get_by_role("link", name="SQL").click()
    assert download.value.suggested_filename == f"combiner_{answer['id']}.sql"
    page.get_by_role("link", name="All combiners").click()
    expect(page.locator(f"#stored a[title='{answer['id']}']")).to_be_visible()
    assert overflow(page) == 0


def test_dropped_files_and_folders_name_the_models(server, open_page, tmp_path):
    scores, labels = simulate(60, 2)
    for j, folder in enumerate(("forest", "boost")):
        columns = {"id": range(60), "prediction": scores[:, j, 1]}
        write_table(tmp_path / folder / "oof.csv", columns)
    truth = write_table(tmp_path / "truth.csv", {"id": range(60), "target": labels})
    stray = write_table(tmp_path / "stray.csv", {"note": ["not a model"]})
    page = open_page(server.url)
    drop(page, tmp_path / "forest", tmp_path / "boost", truth, stray)
    page.get_by_label("Remove stray.csv").click()
    page.select_option("[name=method]", "equal")
    page.select_option("[name=metric]", "brier")
    page.click("#fit")
    page.wait_for_url(REPORT)
    assert sorted(page.locator("#importance bdi").all_text_contents()) == ["boost", "forest"]
    expect(page.locator(".facts")).to_contain_text(re.compile("Brier score.*equal", re.DOTALL))


def test_an_error_is_shown_at_its_field_and_the_files_are_kept(server, open_page, wide_file):
    page = open_page(server.url)
    page.click("#fit")
    expect(page.locator("#fit-error")).to_contain_text("Choose at least one file")
    page.fill("[name=label_column]", "<i>truth")
    upload(page, wide_file)
    expect(page.locator("#fit-error")).to_contain_text("<i>truth")
    expect(page.locator("[name=label_column]")).to_have_attribute("aria-invalid", "true")
    page.fill("[name=label_column]", "target")
    page.click("#fit")
    page.wait_for_url(REPORT)


def test_a_fit_can_be_cancelled(server, open_page, wide_file):
    page = open_page(server.url)
    page.route("**/fit-weights", lambda route: None)  # never answers
    upload(page, wide_file)
    expect(page.locator("#fit")).to_be_disabled()
    with page.expect_event("requestfailed"):
        page.click("#cancel")
    expect(page.locator("#fit")).to_be_enabled()
    expect(page.locator("#fit-error")).to_be_hidden()


def test_with_keys(start_server, open_page, wide_file):
    server = start_server(auth="required")
    key, read_only = server.create_key(), server.create_key("read")

    def log_in(password):
        return open_page(server.url, http_credentials={"username": "", "password": password})

    assert "invalid_key" in log_in("not-a-key").inner_text("body")
    reader = log_in(read_only)
    expect(reader.locator("#none-stored")).to_be_visible()
    upload(reader, wide_file)
    expect(reader.locator("#fit-error")).to_contain_text("scope fit")

    page = log_in(key)
    upload(page, wide_file)
    page.wait_for_url(REPORT)
    with page.expect_download() as download:
        page.get_by_role("link", name="Save report").click()
    saved = download.value.path().read_text(encoding="utf-8")
    assert 'id="verdict"' in saved
    assert "export?format" not in saved
    assert server.client.get(page.url).status_code == 401

    # This server is the test's own, so it can also page through a known list.
    ids = [store_fit(server, Authorization=f"Bearer {key}")["id"] for _ in range(20)]
    page.goto(server.url)
    expect(page.locator("#shown")).to_have_text("1 to 20 of 21")
    assert {link.get_attribute("title") for link in page.locator("#stored a").all()} == set(ids)
    page.click("#older")
    expect(page.locator("#shown")).to_have_text("21 to 21 of 21")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#shown")).to_have_text("1 to 20 of 20")


def test_the_root_page_holds_no_data(server):
    before = server.client.get("/").text
    store_fit(server)
    assert server.client.get("/").text == before


def test_the_policy_allows_only_the_pages_own_code(server):
    root = server.client.get("/").headers["content-security-policy"]
    report = server.client.get(f"/combiners/{store_fit(server)['id']}/report")
    for policy in (root, report.headers["content-security-policy"]):
        assert policy.startswith("default-src 'none'")
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
    assert "script-src" not in report.headers["content-security-policy"]


def test_a_large_fit_is_written_out_in_another_process(server):
    answer = store_fit(server, shape=(6, 500, 2))
    path = f"/combiners/{answer['id']}"
    assert len(server.client.get(path).content) > 64 * 1024
    assert "500 of 500" in server.client.get(f"{path}/report").text
    assert server.client.get(f"{path}/export").json() == answer["combiner"]


@pytest.mark.parametrize("path", ["report", "export?format=sql"])
def test_an_unknown_combiner(server, path):
    answer = server.client.get(f"/combiners/nothing/{path}")
    assert (answer.status_code, answer.json()["error"]["code"]) == (404, "combiner_not_found")


def test_an_unknown_format(server):
    answer = server.client.get(f"/combiners/{store_fit(server)['id']}/export?format=pmml")
    assert (answer.status_code, answer.json()["error"]["field"]) == (422, "format")
    assert "onnx" in answer.json()["error"]["message"]
