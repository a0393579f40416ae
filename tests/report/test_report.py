"""The report as a file, in a browser with no network."""

import dataclasses
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from stackweights import Metric
from stackweights.core.errors import Notice
from stackweights.evaluation.findings import not_assessed
from stackweights.fitting.run import fit
from stackweights.report import render_report
from stackweights.report.wording import VERDICTS
from support.browser import PHONE, overflow, texts
from support.problems import MODELS, PROBLEMS, example
from support.simulated import simulate

AWKWARD = ["<script>alert(1)</script>", "a'; --", "$x^2$", "=1+1", '"><img src=x>', "{{ 7*7 }}"]
SECTIONS = ["gain", "importance", "weights", "correlation", "curve", "calibration", "fit"]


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


def number(text):
    return float(text.replace("−", "-").rstrip("%"))


def test_the_verdict_comes_first_and_every_section_follows(show, result):
    warned = dataclasses.replace(result, warnings=[Notice("some_code", "Mind the gap.")])
    page = show(warned)
    ids = page.eval_on_selector_all("section", "all => all.map(section => section.id)")
    assert ids == ["verdict", "warnings", *SECTIONS]
    assert texts(page, "#verdict .lead") == [result.report["verdict"]["message"]]
    assert texts(page, "#warnings li") == ["Mind the gap. some_code"]


def test_it_refers_to_nothing_outside_itself(show, result):
    page = show(result)
    assert page.locator("script, [src], [href]:not([href^='data:'])").count() == 0
    assert "url(" not in page.content()
    expect(page.locator("#verdict")).to_have_css("border-top-width", "4px")


def test_the_figures_are_those_of_the_fit(show, result):
    page, report = show(result), result.report
    baselines = ("best_single", "equal", "base_rate")  # equal weights calibrate nothing
    gains = [report["gain"][name]["estimate"] for name in baselines]
    assert list(map(number, texts(page, ".gain strong"))) == pytest.approx(gains, abs=5e-5)
    scores = [report["held_out"][name]["log_loss"] for name in ("combiner", *baselines)]
    assert list(map(number, texts(page, ".chosen td"))) == pytest.approx(scores, abs=5e-5)
    assert texts(page, ".chosen .best")[0] == f"{min(scores):.4f}"
    assert texts(page, ".measured span") == ["25.0%"] * 4
    for label, key in (("Alone", "score"), ("If down", "score_if_down")):
        expected = [model[key] for model in report["models"].values()]
        shown = texts(page, f"[data-label='{label}']")
        assert list(map(number, shown)) == pytest.approx(expected, abs=5e-5)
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
    report = result.report | {"gain": {"best_single": gain}, "gain_split": None}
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
    assert page.locator("#gain").count() == bool(sized.report["held_out"])
    assert not {"None", "nan"} & set(page.inner_text("main").split())
    page.eval_on_selector_all("details", "all => all.forEach(fold => fold.open = true)")
    assert overflow(page) == 0


@pytest.mark.parametrize("code", VERDICTS)
def test_the_headline_is_one_sentence_with_one_number(result, code):
    report = result.report | {"verdict": {"code": code, "message": "Reworded at will."}}
    if code == "not_evaluated":
        report |= not_assessed("no reason")
    (headline,) = re.findall(
        "<h1>(.*)</h1>", render_report(dataclasses.replace(result, report=report))
    )
    assert len(re.findall(r"\d[\d.]*", headline)) == (code != "not_evaluated")
    assert headline.endswith(".")
    assert ". " not in headline


def test_recalibration_is_not_shown_as_combining(show):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1500)
    timid = 0.6 * (2 * labels - 1 + rng.normal(size=1500))
    logits = timid[:, None] + rng.normal(size=(1500, 3)) * [0, 0.3, 0.3]
    copied = fit(1 / (1 + np.exp(-logits)), labels, models=["rf", "b", "c"], prior=False)
    page, split = show(copied), copied.report["gain_split"]
    parts = [
        split["calibration"],
        split["combining"],
        copied.report["gain"]["best_single"]["estimate"],
    ]
    assert list(map(number, texts(page, ".split strong"))) == pytest.approx(parts, abs=5e-5)
    widths = [bar.bounding_box()["width"] for bar in page.locator(".split rect").all()]
    assert widths[1] / widths[0] == pytest.approx(abs(parts[1] / parts[0]), abs=0.002)
    assert "calibrating one model, “rf”" in page.inner_text("h1")
    assert "--max-models 1" in page.inner_text("#remedy")


PLOTS = {
    "classification": ("Probability of the likeliest class", "the class frequencies"),
    "ordinal": ("Probability of the likeliest class", "the class frequencies"),
    "multilabel": ("Predicted probability of a label", "the label frequencies"),
    "regression": ("Mean prediction", "a constant prediction"),
    "quantile": ("Level", "the labels' own quantiles"),
}


@pytest.mark.parametrize("problem", PROBLEMS)
def test_each_problem_has_its_own_words_and_plot(show, problem):
    own = fit(**example(problem, n_rows=150), method="greedy")
    page, (axis, base_rate) = show(own, viewport=PHONE), PLOTS[problem]
    assert texts(page, "#calibration .across") == [axis]
    assert page.locator("#calibration circle").count() == len(own.report["calibration"]["bins"])
    assert base_rate in texts(page, ".gain h3")[-1]
    assert set(texts(page, "#weights tbody th")) == set(own.combiner.required_models) <= set(MODELS)
    if not own.combiner.classes:
        assert not re.search("class|probabilit", page.text_content("main"), re.IGNORECASE)
    assert overflow(page) == 0


def test_a_base_rate_that_scores_about_zero_adds_no_decimals(show):
    own = fit(**example("regression", n_rows=150), method="equal", metric="r2")
    assert texts(show(own), ".facts dd")[0] == f"{own.report['held_out']['combiner']['r2']:.4f}"


def test_what_earlier_fits_lend_is_shown(show):
    earlier = fit(*simulate(600, seed=1), models=MODELS, prior=False, evaluate=False)
    guided = fit(*simulate(40), models=MODELS, related=[earlier.combiner], evaluate=False)
    (lender,) = guided.report["prior"]["borrowed"]["lenders"]
    assert texts(show(guided), ".lenders td")[1:] == ["4", f"{lender['trust']:.1%}"]


def test_a_users_metric_keeps_its_direction(show):
    def hits(truth, predicted):
        return np.mean(truth == predicted)

    metric = Metric(hits, higher_is_better=True, needs="labels")
    page = show(fit(*simulate(100), metric=metric, method="equal"))
    assert "hits, higher is better" in page.inner_text("#fit")
    assert number(texts(page, ".chosen .best")[0]) == max(map(number, texts(page, ".chosen td")))


def test_without_labels_it_shows_coverage_and_no_score(show):
    votes = simulate(200, 3)[0].argmax(axis=2).astype(float)
    votes[:50, 0] = np.nan
    page = show(fit(votes, classes=[0, 1], missing="skip", method="dawid_skene"))
    assert page.inner_text("h1").startswith("Without labels")
    assert texts(page, ".models thead th") == ["Model", "Importance", "Coverage"]
    assert sorted(texts(page, "[data-label=Coverage]")) == ["100.0%", "100.0%", "75.0%"]
    assert page.locator("#gain, #calibration, #curve").count() == 0


def test_of_sixty_models_the_important_ones_are_legible_and_the_rest_folded(visit, tmp_path):
    models = [f"boosting_{j}" for j in range(60)]
    method = {"name": "type2", "loss": "least_squares", "lambda": 1}
    wide = fit(*simulate(200, 60, 3), models=models, method=method, evaluate=False)
    wide.to_html(tmp_path / "report.html")
    page = visit((tmp_path / "report.html").as_uri())
    ranked = sorted(models, key=lambda name: -wide.report["importance"][name])
    assert texts(page, "#importance bdi:visible") == ranked[:10]
    assert texts(page, "#weights tbody th:visible") == ranked[:10]
    first = wide.combiner.weights[models.index(ranked[0])]
    shown = texts(page, "#weights tbody tr:first-child td:visible")
    assert list(map(number, shown)) == pytest.approx(first, abs=5e-4)
    assert page.locator("#weights tbody :is(td, span):visible").evaluate_all(
        """cells => cells.every(cell => parseFloat(getComputedStyle(cell).fontSize) >= 12
            && cell.scrollWidth <= cell.clientWidth
            && cell.getBoundingClientRect().right <= innerWidth)"""
    )
    page.locator("#weights summary").press("Enter")
    assert texts(page, "#weights tbody th:visible") == ranked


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
