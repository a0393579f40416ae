"""The report as a file, in a browser with no network."""

import dataclasses

import numpy as np
import pytest
from playwright.sync_api import expect

from stackweights.core.errors import Notice
from stackweights.fitting.run import fit
from stackweights.report import render_report
from support.browser import PHONE, overflow
from support.simulated import simulate

AWKWARD = ["<script>alert(1)</script>", "a'; --", "$x^2$", "=1+1", '"><img src=x>', "{{ 7*7 }}"]
SECTIONS = ["gain", "importance", "weights", "correlation", "curve", "calibration", "prior", "fit"]


@pytest.fixture
def show(open_page, tmp_path):
    def show_report(result, **options):
        path = tmp_path / "report.html"
        path.write_text(render_report(result), encoding="utf-8")
        return open_page(path.as_uri(), offline=True, **options)

    return show_report


@pytest.fixture(scope="module")
def result():
    scores, labels = simulate(300, 4, 3)
    return fit(scores, labels, models=["a", "b", "c", "d"], method="equal")


def texts(page, selector):
    return [text.strip() for text in page.locator(selector).all_text_contents()]


def number(text):
    return float(text.replace("−", "-").rstrip("%"))


def test_the_verdict_comes_first_and_every_section_follows(show, result):
    warned = dataclasses.replace(result, warnings=[Notice("some_code", "Mind the gap.")])
    page = show(warned)
    ids = page.eval_on_selector_all("section", "all => all.map(section => section.id)")
    assert ids == ["verdict", "warnings", *SECTIONS]
    assert texts(page, "h1") == [result.report["verdict"]["message"]]
    assert texts(page, "#warnings li") == ["Mind the gap. some_code"]


def test_it_refers_to_nothing_outside_itself(show, result):
    page = show(result)
    assert page.locator("script, [src], [href]:not([href^='data:'])").count() == 0
    assert "url(" not in page.content()
    expect(page.locator("#verdict")).to_have_css("border-top-width", "4px")


def test_the_figures_are_those_of_the_fit(show, result):
    page, report = show(result), result.report
    gains = [report["gain"][name]["estimate"] for name in ("best_single", "equal", "base_rate")]
    assert list(map(number, texts(page, ".gain strong"))) == pytest.approx(gains, abs=5e-5)
    scores = [report["held_out"][name]["log_loss"] for name in report["held_out"]]
    assert list(map(number, texts(page, ".chosen td"))) == pytest.approx(scores, abs=5e-5)
    assert texts(page, ".chosen .best")[0] == f"{min(scores):.4f}"
    assert texts(page, ".measured span") == ["25.0%"] * 4
    first_row = texts(page, "#correlation tbody tr:first-child td")[1:]
    expected = report["error_correlation"]["matrix"][0][1:]
    assert list(map(number, first_row)) == pytest.approx(expected, abs=0.0051)
    assert page.locator("#curve circle").count() == len(report["model_curve"])
    assert page.locator("#calibration circle").count() == len(report["calibration"]["bins"])


@pytest.mark.parametrize(
    ("interval", "claimed", "reading"),
    [
        ((0.01, 0.05), True, "better"),
        ((-0.01, 0.03), False, "no clear gain"),
        ((-3, -1), False, "worse"),
    ],
)
def test_an_interval_is_drawn_where_it_lies(show, result, interval, claimed, reading):
    gain = {"estimate": sum(interval) / 2, "interval": interval, "claimed": claimed}
    report = result.report | {"gain": {"best_single": gain}}
    page = show(dataclasses.replace(result, report=report))
    low, high, zero = (
        page.locator(f".interval {line}").evaluate(f"line => line.{end}.baseVal.value")
        for line, end in ((".range", "x1"), (".range", "x2"), (".zero", "x1"))
    )
    assert high > low
    assert (low - zero) / (high - zero) == pytest.approx(interval[0] / interval[1], rel=0.01)
    assert texts(page, ".gain .outcome") == [reading]


@pytest.mark.parametrize(
    ("shape", "fields"),
    [
        ((200, 1, 2), {}),
        ((200, 2, 2), {"metric": {"name": "recall_at_fpr", "fpr": 0.1}}),
        ((200, 100, 2), {"method": "equal"}),
        ((500, 2, 100), {"method": "equal"}),
        ((2, 2, 2), {}),
        ((100, 3, 3), {"evaluate": False, "metric": "f1"}),
    ],
)
def test_any_size_fits_a_phone(show, shape, fields):
    models = [f"{'gradient_boosting_' * 4}{j}" for j in range(shape[1])]
    sized = fit(*simulate(*shape), models=models, **fields)
    page = show(sized, viewport=PHONE)
    assert sorted(texts(page, "#importance bdi")) == sorted(models)
    assert page.locator("section").count() >= len(SECTIONS) + 1
    assert page.locator(".gain").count() == (3 if sized.report["held_out"] else 0)
    assert not {"None", "nan"} & set(page.inner_text("main").split())
    page.eval_on_selector_all("details", "all => all.forEach(fold => fold.open = true)")
    assert overflow(page) == 0


def test_names_stay_text(show):
    scores, labels = simulate(120, 6, 6)
    orderings = [{"better": AWKWARD[0], "worse": AWKWARD[4]}]
    named = {"models": AWKWARD, "classes": AWKWARD, "orderings": orderings}
    method = {"name": "ensemsp", "lambda1": 2, "lambda2": 1}
    ordered = show(fit(scores, np.array(AWKWARD)[labels], method=method, **named))
    assert texts(ordered, ".orderings td") == [AWKWARD[0], AWKWARD[4], "1.00", "yes"]
    page = show(fit(scores, np.array(AWKWARD)[labels], **named))
    assert texts(page, "#weights thead th") == AWKWARD
    assert sorted(texts(page, "#importance bdi")) == sorted(AWKWARD)
    titles = page.eval_on_selector_all("#correlation thead th", "all => all.map(th => th.title)")
    assert sorted(titles) == sorted(AWKWARD)
    assert all(name in texts(page, "#curve svg title")[-1] for name in AWKWARD)
    assert page.locator("script, img").count() == ordered.locator("script, img").count() == 0


def test_the_prior_shows_its_orderings_and_nearest_tasks(show):
    models = ["random_forest", "decision_tree", "naive_bayes"]
    guided = fit(*simulate(100, 3, 2), models=models, method="ensemsp", evaluate=False)
    page, report = show(guided), guided.report
    tasks = [neighbour["task"] for neighbour in report["prior"]["neighbours"]]
    assert texts(page, ".neighbours td:first-child") == tasks != []
    assert page.locator(".orderings tbody tr").count() == len(report["orderings"]) > 0
