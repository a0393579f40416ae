"""Fitting on the root page, in a real browser against a real server."""

import numpy as np
import pytest
from playwright.sync_api import expect

from support.browser import drop, overflow, tab_to, texts
from support.file_cases import NAMES, Study, as_workbook
from support.http import endless_body
from support.pages import answer_behind, expect_reading, fitted, saved, unique

AWKWARD = ["<img src=x>", "a'; --", "«metric»"]


@pytest.fixture
def frame():
    return Study(n_rows=120).frame()


@pytest.fixture
def wide_file(frame, tmp_path):
    return saved(frame, tmp_path / "oof.csv")


def one_model(frame, name, path):
    return saved(frame[["id"]].assign(prediction=frame[name]), path)


def set_option(page, label, value):
    control = page.get_by_label(label, exact=True)
    control.evaluate("control => control.closest('details')?.setAttribute('open', '')")
    is_choice = control.evaluate("control => control.tagName") == "SELECT"
    (control.select_option if is_choice else control.fill)(value)


def test_files_of_one_name_are_all_listed_named_and_removable(server, visit, frame, tmp_path):
    page = visit(server.url)
    for count, name in enumerate(NAMES, 1):
        drop(page, one_model(frame, name, tmp_path / name / "oof.csv"))
        expect(page.locator("#files > li")).to_have_count(count)
    drop(page, saved(frame[["id", "target"]], tmp_path / "truth.csv"))
    expect_reading(page, "3 models, 120 labelled rows, 2 classes")
    page.get_by_label("Remove oof.csv").nth(1).click()
    names = page.get_by_label("Model name of oof.csv")
    names.nth(0).fill("lgb")
    names.nth(1).fill("<b>xgb")
    set_option(page, "Method", "equal")
    assert overflow(page) == 0
    report = fitted(page, server)["report"]
    losses = -np.log(np.abs(1 - frame[["target"]].to_numpy() - frame[["boost", "net"]])).mean()
    scores = {name: model["score"] for name, model in report["models"].items()}
    assert scores == pytest.approx({"lgb": losses["boost"], "<b>xgb": losses["net"]}, rel=1e-3)


def test_dropped_folders_name_the_models(server, open_page, frame, tmp_path):
    for name in NAMES:
        one_model(frame, name, tmp_path / name / "oof.csv")
    page = open_page(server.url)
    drop(
        page,
        *(tmp_path / name for name in NAMES),
        saved(frame[["id", "target"]], tmp_path / "y.csv"),
    )
    expect_reading(page, "3 models")
    shown = [page.get_by_label(f"Model name of {name}/oof.csv").input_value() for name in NAMES]
    assert shown == NAMES


def test_roles_are_shown_before_the_fit_and_can_be_changed(server, visit, frame, tmp_path):
    features = frame[["id"]].assign(age=np.linspace(0.1, 0.9, 120), churned=frame["target"])
    page = visit(server.url)
    drop(page, saved(frame.drop(columns="target"), tmp_path / "oof.csv"))
    drop(page, saved(features, tmp_path / "people.csv"))
    expect_reading(page, "4 models")
    expect(page.get_by_label("Role of people.csv")).to_have_value("scores")
    chosen = page.get_by_label("Role of column churned").locator("option:checked")
    expect(chosen).to_have_text("Label (auto)")
    page.get_by_label("Role of people.csv").select_option("Labels")
    expect_reading(page, "3 models")
    page.get_by_label("Role of column net").select_option("Ignored")
    page.get_by_label("Role of column churned").select_option("Label")
    page.get_by_label("Model name of column forest").fill("trees")
    page.keyboard.press("Tab")
    expect_reading(page, "2 models")
    set_option(page, "Method", "equal")
    assert overflow(page) == 0
    answer = fitted(page, server)
    assert answer["combiner"]["models"] == ["boost", "trees"]
    assert "label_column_guessed" not in [warning["code"] for warning in answer["warnings"]]


def test_a_picture_is_called_one_and_a_workbook_fits(server, visit, frame, tmp_path):
    page = visit(server.url)
    page.screenshot(path=tmp_path / "scores.png")
    drop(page, tmp_path / "scores.png")
    expect_reading(page, "is a picture, not a table")
    page.get_by_label("Remove scores.png").click()
    (tmp_path / "scores.xlsx").write_bytes(as_workbook(frame))
    drop(page, tmp_path / "scores.xlsx")
    expect_reading(page, "Ready for classification")
    assert fitted(page, server)["combiner"]["models"] == NAMES


def test_the_options_of_linear_the_metric_gaps_and_budgets(server, visit, frame, tmp_path):
    frame.loc[5:20, "boost"] = np.nan
    name, page = unique("options"), visit(server.url)
    drop(page, saved(frame, tmp_path / "oof.csv"))
    expect_reading(page, "“Gaps”")
    expect(page.get_by_label("Penalty")).to_be_hidden()
    options = {"Name": name, "Problem": "classification", "Gaps": "skip", "Method": "linear"}
    options |= {"Weights": "1", "Loss": "least_squares", "Penalty": "elastic_net"}
    options |= {"Share of L1": "0.25", "Strength (lambda)": "0.01", "Constraint": "nonnegative"}
    options |= {"Metric": "recall_at_fpr", "False-positive rate": "0.2", "Most models": "2"}
    options |= {"Each model's cost": "boost=1, forest=9, net=1", "Most cost": "5"}
    for label, value in options.items():
        set_option(page, label, value)
    expect_reading(page, "Ready")
    assert overflow(page) == 0
    answer = fitted(page, server)
    method = {"type": 1, "loss": "least_squares", "penalty": "elastic_net", "l1_ratio": 0.25}
    method |= {"lambda": 0.01, "constraint": "nonnegative"}
    assert answer["combiner"]["method"].items() >= method.items()
    assert (answer["name"], answer["report"]["metric_parameters"]) == (name, {"fpr": 0.2})
    assert answer["report"]["models"]["forest"]["unused"]["reason"] == "over_budget"
    assert texts(page, "tr:has(bdi:text-is('boost')) [data-label=Coverage]") == ["86.7%"]
    server.client.delete(f"/combiners/{answer['id']}").raise_for_status()


def test_the_choices_follow_the_problem_that_the_files_imply(server, open_page, frame, tmp_path):
    page = open_page(server.url)
    drop(page, saved(frame.assign(target=frame[NAMES].mean(axis=1)), tmp_path / "oof.csv"))
    expect_reading(page, "Ready for regression")
    offered = texts(page, "[name=metric] option:enabled, [name=method] option:enabled")
    assert {"RMSE", "median"} <= set(offered)
    assert not {"log loss", "type2"} & set(offered)


def test_messages_name_controls_and_users_text_stays_text(server, open_page, tmp_path):
    frame = Study(n_rows=120).frame(AWKWARD, weight=np.linspace(1, 2, 120))
    page = open_page(server.url)
    page.click("#fit")
    expect(page.locator("#fit-error")).to_contain_text("Choose at least one file")
    drop(page, saved(frame, tmp_path / "<i>oof.csv"))
    expect_reading(page, "the column role “Ignored”")
    assert set(AWKWARD) < set(texts(page, "#files bdi"))
    for typed, message in (("two", "“Most models” must be a number"), ("0", "“Most models” is 0")):
        set_option(page, "Most models", typed)
        page.click("#fit")
        expect(page.locator("#fit-error")).to_contain_text(message)
        expect(page.locator("[name=max_models][aria-invalid=true]")).to_be_focused()
    set_option(page, "Most models", "")
    assert page.locator("img, i").count() == 0
    fitted(page, server)
    assert sorted(texts(page, "#importance bdi")) == sorted(AWKWARD)
    assert "the column role “Ignored”" in page.inner_text("#warnings")
    assert "ignore_columns" not in page.inner_text("main")
    assert page.locator("img, i").count() == 0


def test_a_fit_by_keyboard_alone(server, open_page, wide_file):
    page = open_page(server.url)
    # Playwright takes a moment to start catching the dialog, so it is asked to before the key.
    with page.expect_file_chooser() as opened:
        tab_to(page, page.locator("#chooser"))
        page.keyboard.press("Space")
    opened.value.set_files(wide_file)
    tab_to(page, page.get_by_label("Role of column net"))
    page.keyboard.press("i")
    page.keyboard.press("g")
    expect_reading(page, "2 models")
    expect(page.get_by_label("Role of column net")).to_be_focused()
    tab_to(page, page.locator("#fit"))
    page.keyboard.press("Enter")
    assert answer_behind(page, server)["combiner"]["models"] == NAMES[:2]


def test_a_long_fit_shows_its_progress_and_can_be_cancelled(server, visit, tmp_path):
    endless = endless_body()
    np.savez(tmp_path / "oof.npz", scores=endless["scores"], labels=endless["labels"])
    page = visit(server.url)
    drop(page, tmp_path / "oof.npz")
    expect_reading(page, "8 models")
    for label, value in {"Method": "type3", "Penalty": "lp", "Power (p)": "1.5"}.items():
        set_option(page, label, value)
    with page.expect_response("**/fit-weights") as queued:
        page.click("#fit")
    job = f"/jobs/{queued.value.json()['id']}"
    expect(page.locator("#stage")).to_contain_text("Fitting")
    # This fit would take minutes to get further.
    later = server.client.get(job).json() | {"stage": "validating", "progress": 0.4}
    page.route(
        f"**{job}",
        lambda route: (
            route.fulfill(json=later) if route.request.method == "GET" else route.fallback()
        ),
    )
    expect(page.locator("#stage")).to_have_text("Validating, 40%")
    expect(page.locator("progress")).to_have_js_property("position", 0.4)
    assert overflow(page) == 0
    expect(page.locator("#cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#fit")).to_be_focused()
    expect(page.locator("#fit-error")).to_be_hidden()
    assert server.client.get(job).json()["status"] == "cancelled"


def test_a_fit_that_no_worker_takes_can_skip_the_queue(
    start_server, postgres_url, open_page, wide_file
):
    server = start_server(database_url=postgres_url)
    page = open_page(server.url)
    drop(page, wide_file)
    set_option(page, "Method", "equal")
    with page.expect_response("**/fit-weights") as queued:
        page.click("#fit")
    job = f"/jobs/{queued.value.json()['id']}"
    page.get_by_role("button", name="Fit without the queue").click()
    assert answer_behind(page, server)["combiner"]["models"] == NAMES
    assert server.client.get(job).json()["status"] == "cancelled"
