"""The pages of what is stored: the list, a combiner's, a name's and the prior's."""

from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from stackweights import Combiner, fit
from support.browser import drop, overflow, tab_to, texts
from support.file_cases import NAMES, Study
from support.pages import saved, store_fit, unique


def report_url(server, answer):
    return f"{server.url}/combiners/{answer['id']}/report"


def pointed_to(server, alias):
    return server.client.get(f"/aliases/{quote(alias)}").json()["reference"]


def point(server, alias, reference):
    server.client.put(f"/aliases/{quote(alias)}", json={"combiner": reference}).raise_for_status()


def download_predictions(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the predictions").press("Enter")
    return pd.read_csv(download.value.path())


@pytest.fixture
def name(server):
    """With two versions: one model alone, then all three."""
    own = unique("<i>churn #1?")
    store_fit(server, name=own, method="best_single")
    store_fit(server, name=own, method="auto", prior=False)
    return own


def test_the_list_tells_ten_fits_apart_and_is_searched(server, visit):
    stem = unique("<i>sales")
    answers = [store_fit(server, name=f"{stem} {'ab'[j % 2]}", seed=j) for j in range(10)]
    point(server, f"{stem} a@production", f"{stem} a@4")
    page = visit(server.url)
    page.get_by_label("Search").fill(stem)
    expect(page.locator("#shown")).to_have_text("1 to 10 of 10")
    references = [f"{answer['name']}@{answer['version']}" for answer in answers]
    assert sorted(texts(page, "#stored bdi")) == sorted(references)
    page.get_by_label("Search").fill(f"{stem} production")
    row = page.locator("#stored tbody tr")
    expect(row).to_have_count(1)
    score = answers[6]["report"]["held_out"]["combiner"]["log_loss"]
    for shown in (f"{stem} a@4", "production", f"{score:.4f}"):
        expect(row.get_by_text(shown)).to_be_visible()
    created = server.client.get("/combiners", params={"search": answers[6]["id"]}).json()
    expect(row.locator("time")).to_have_attribute("datetime", created["items"][0]["created_at"])
    assert overflow(page) == 0
    row.get_by_role("link", name="All versions").click()
    expect(page.locator("h1")).to_have_text(f"{stem} a")


def test_new_files_are_scored_on_the_combiners_page(server, visit, tmp_path):
    answer, fresh = store_fit(server, method="greedy", models=NAMES), Study(50, seed=1).frame()
    page = visit(report_url(server, answer))
    for model in NAMES:
        drop(page, saved(fresh[["id"]].assign(p=fresh[model]), tmp_path / model / "test.csv"))
    expect(page.locator("#files > li")).to_have_count(3)
    page.click("#predict")
    expect(page.locator("#predict-error")).to_contain_text("“Model name”")
    for j, model in enumerate(NAMES):
        page.get_by_label("Model name of").nth(j).fill(model)
    page.click("#predict")
    predicted = download_predictions(page)
    labels, probabilities = Combiner.from_dict(answer).predict_with_proba(fresh[NAMES])
    assert (predicted["id"].tolist(), predicted["label"].tolist()) == (
        list(fresh["id"]),
        list(labels),
    )
    np.testing.assert_allclose(predicted[["0", "1"]], probabilities)


def test_a_regression_is_scored_with_intervals_and_a_model_down(server, open_page, tmp_path):
    study = Study(n_rows=200)
    answer = store_fit(server, scores=study.logits.tolist(), labels=study.logits.mean(1).tolist())
    fresh = pd.DataFrame({"id": ["=1+1", "b"], "boost": [1.5, 0.5], "net": [2.5, -0.25]})
    page = open_page(report_url(server, answer))
    drop(page, saved(fresh, tmp_path / "new.csv"))
    page.get_by_text("Options", exact=True).click()
    page.get_by_label("Gaps").select_option("skip")
    page.get_by_label("Coverage").fill("0.9")
    page.keyboard.press("Enter")
    predicted, combiner = download_predictions(page), Combiner.from_dict(answer)
    assert predicted["id"].tolist() == ["'=1+1", "b"]
    with pytest.warns(UserWarning, match="coverage_not_guaranteed"):
        ends = combiner.predict_interval(fresh[["boost", "net"]], 0.9, missing="skip")
    assert "may fall short of “Coverage”" in page.inner_text("#predicted")
    np.testing.assert_allclose(predicted[["lower", "upper"]].T, ends)


def test_calibration_only_leads_to_a_fit_of_one_model(server, open_page):
    study = Study(n_rows=1000)
    timid = 0.3 * study.logits[:, :1] + study.rng.normal(size=(1000, 3)) * [0, 0.3, 0.3]
    scores, labels = (1 / (1 + np.exp(-timid))).tolist(), study.labels.tolist()
    answer = store_fit(server, scores=scores, labels=labels, method="auto", prior=False)
    assert answer["report"]["verdict"]["code"] == "calibration_only"
    page = open_page(report_url(server, answer))
    assert "max_models" not in page.inner_text("main")
    expect(page.locator("#remedy")).to_contain_text("boost")
    page.locator("#remedy a").click()
    expect(page.get_by_label("Most models")).to_be_visible()
    expect(page.get_by_label("Most models")).to_have_value("1")


def test_a_combiner_without_its_report_has_a_page(server, visit):
    body = {"combiner": store_fit(server)["combiner"]}
    page = visit(report_url(server, server.client.post("/combiners", json=body).json()))
    assert texts(page, "#weights tbody th") == NAMES
    expect(page.locator("#predict")).to_be_visible()


def test_a_deleted_combiners_report_says_so_with_a_way_back(server, visit):
    answer = store_fit(server)
    server.client.delete(f"/combiners/{answer['id']}").raise_for_status()
    page = visit(report_url(server, answer))
    expect(page.locator("h1")).to_contain_text("deleted")
    assert overflow(page) == 0
    page.get_by_role("link", name="Back to all combiners").click()
    expect(page.get_by_label("Search")).to_be_visible()


def test_a_names_page_compares_promotes_and_rolls_back(server, visit, name, tmp_path):
    alias, page = f"{name}@production", visit(f"{server.url}/names/{quote(name)}")
    items = server.client.get("/combiners", params={"name": name}).json()["items"]
    drawn = [note.rpartition(" ")[2] for note in texts(page, ".plot circle title")]
    assert drawn == [f"{item['score']:.4f}" for item in reversed(items)]

    page.get_by_label("Version", exact=True).select_option("version 1")
    tab_to(page, page.get_by_role("button", name="Promote"))
    page.keyboard.press("Enter")
    expect(page.locator("#moved")).to_have_text(f"{alias} now points to {name}@1.")

    drop(page, saved(Study(400, seed=9).frame(), tmp_path / "week.csv"))
    page.get_by_label("Baseline").select_option("production")
    page.click("#compare")
    expect(page.locator("#compared .callout.good")).to_contain_text(f"'{name}@2' beats")
    page.get_by_role("button", name="Promote to production").click()
    expect(page.locator("#versions tr:has(.alias) a")).to_have_text("Version 2")
    assert pointed_to(server, alias) == f"{name}@2"

    tab_to(page, page.get_by_role("button", name="Roll back production"))
    page.keyboard.press("Enter")
    expect(page.locator("#versions tr:has(.alias) a")).to_have_text("Version 1")
    assert pointed_to(server, alias) == f"{name}@1"
    assert page.locator("i").count() == 0


def test_a_stale_page_does_not_overwrite_anothers_promotion(server, open_page, name):
    alias = f"{name}@production"
    point(server, alias, f"{name}@1")
    page = open_page(f"{server.url}/names/{quote(name)}")
    point(server, alias, f"{name}@2")
    page.get_by_label("Version", exact=True).select_option("version 1")
    page.get_by_role("button", name="Promote").click()
    expect(page.locator("#alias-error")).to_contain_text("Someone else")
    expect(page.locator("#aliases a")).to_have_text(f"{name}@2")
    assert pointed_to(server, alias) == f"{name}@2"


def test_the_priors_page_ranks_algorithms_for_a_dropped_table(server, visit, tmp_path):
    table = Study(n_rows=150).frame(id=None)
    path = saved(table[NAMES].assign(churned=table["target"]), tmp_path / "data.csv")
    advice = server.client.post("/soi", files={"file": path.read_bytes()}).json()
    page = visit(server.url)
    page.get_by_role("link", name="Prior").click()
    page.wait_for_url("**/prior")
    drop(page, path)
    expect(page.locator("#ranking bdi")).to_have_text(advice["ranking"])
    assert texts(page, "#neighbours bdi") == [one["task"] for one in advice["neighbours"]] != []
    expect(page.locator("#advice-warnings")).to_contain_text("“Label column”")


def test_with_keys(start_server, open_page, tmp_path):
    server = start_server(auth="required")
    key, read_only = server.create_key(), server.create_key("read")
    by_key = {"Authorization": f"Bearer {key}"}

    def log_in(password):
        return open_page(server.url, http_credentials={"username": "", "password": password})

    assert "invalid_key" in log_in("not-a-key").inner_text("body")
    reader = log_in(read_only)
    expect(reader.locator("#none-stored")).to_be_visible()
    drop(reader, saved(Study().frame(), tmp_path / "oof.csv"))
    expect(reader.locator("#reading")).to_contain_text("scope fit")
    for path in ("/prior", "/names/churn", "/combiners/churn@1/report"):
        assert server.client.get(path).status_code == 401
    assert server.client.post("/pages/predictions").status_code == 401

    # This server is the test's own, so it can also page through a known list.
    body = {"combiner": fit(Study().scores, Study().labels, method="equal").to_dict()}
    ids = [
        server.client.post("/combiners", json=body, headers=by_key).json()["id"] for _ in range(21)
    ]
    page = log_in(key)
    expect(page.locator("#shown")).to_have_text("1 to 20 of 21")
    page.click("#older")
    expect(page.locator("#shown")).to_have_text("21 to 21 of 21")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#shown")).to_have_text("1 to 20 of 20")
    assert {link.get_attribute("title") for link in page.locator("#stored a").all()} == set(ids[1:])

    page.locator("#stored a").first.click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Save report").click()
    kept = download.value.path().read_text(encoding="utf-8")
    assert 'id="verdict"' in kept
    assert "export?format" not in kept
    assert "<script" not in kept
    with page.expect_download() as download:
        page.get_by_role("link", name="SQL").click()
    assert download.value.suggested_filename == f"combiner_{ids[-1]}.sql"
