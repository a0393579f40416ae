"""`fit` and `predict` on files of each problem and with gaps, beside the library on arrays."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import stackweights
from support.file_cases import FORMATS, NAMES, Study
from support.other_targets import (
    FLAGS,
    IDS,
    LEVELS,
    PRICES,
    TOPICS,
    Hub,
    chances,
    crowd,
    estimates,
    quantiles,
)
from support.score_files import shuffled, write

STUDY = Study(n_rows=150)
GAPS = np.random.default_rng(0).random(STUDY.scores.shape) < 0.25
GAPPY = np.where(GAPS, np.nan, STUDY.scores)


def table(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def fitted(run, words):
    outcome = run(f"fit {words} --no-evaluate --out c.json")
    assert outcome.status == 0, outcome.err
    return stackweights.Combiner.load("c.json")


def library(scores, labels, **options):
    return stackweights.fit(scores, labels, evaluate=False, **options).combiner


def gappy_files(form):
    frame = STUDY.frame(**dict(zip(NAMES, GAPPY.T, strict=True)))
    if form == "absent rows":
        files = {f"{name}.csv": shuffled(frame[["id", name]].dropna()) for name in NAMES}
        return files | {"labels.csv": frame[["id", "target"]]}
    if form == "long":
        return {"oof.csv": frame.melt(["id", "target"], NAMES, "model", "score").dropna()}
    return {f"oof.{form}": FORMATS[form](frame)}


@pytest.mark.parametrize("form", [*FORMATS, "absent rows", "long"])
def test_gaps_in_every_form(run, form):
    write(files := gappy_files(form))
    names = " ".join(files)
    assert "--missing" in run(f"fit {names}").error
    combiner = fitted(run, f"{names} --missing skip --method greedy")
    scored = ~GAPS.all(axis=1)
    options = {"models": NAMES, "missing": "skip", "method": "greedy"}
    expected = library(GAPPY[scored], STUDY.labels[scored], **options).predict_proba(GAPPY)[:, 1]
    np.testing.assert_allclose(
        combiner.predict_proba(GAPPY)[scored, 1], expected[scored], atol=0.01
    )
    written = table(run(f"predict c.json {names.replace('labels.csv', '')}")).set_index("id")
    own = combiner.predict_proba(GAPPY)[:, 1]
    np.testing.assert_allclose(written["1"][STUDY.ids[scored]], own[scored])


@pytest.mark.parametrize("abstention", [-1, 9, "n/a", "skip"])
def test_abstentions(run, abstention):
    write({"oof.csv": STUDY.frame(**STUDY.votes(abstention))})
    assert any(flag in run("fit oof.csv").error for flag in ("--abstain", "--missing"))
    combiner = fitted(run, f"oof.csv --abstain {abstention} --method equal")
    votes = {name: cast.astype(float) for name, cast in STUDY.votes(np.nan).items()}
    expected = library(votes, STUDY.labels, missing="skip", method="equal")
    assert combiner.score_types == expected.score_types == ("vote",) * 3
    written = table(run("predict c.json oof.csv"))
    np.testing.assert_allclose(written["1"], expected.predict_proba(votes)[:, 1])


def test_a_model_that_is_down(run):
    write({"oof.csv": STUDY.frame(), "test.csv": STUDY.frame(boost=None)})
    combiner = fitted(run, "oof.csv")
    assert "--missing" in run("predict c.json test.csv").error
    outcome = run("predict c.json test.csv --missing skip")
    others = dict(zip(NAMES[1:], STUDY.scores.T[1:], strict=True))
    expected = combiner.predict_proba(others, missing="skip")[:, 1]
    np.testing.assert_allclose(table(outcome)["1"], expected)
    assert "No file has scores of 'boost'" in outcome.err


@pytest.mark.parametrize("labels", [PRICES, PRICES.astype(int)], ids=["fractions", "whole"])
def test_regression(run, labels):
    sample = shuffled({"Id": IDS, "SalePrice": 180_000})
    write({"oof.csv": {"Id": IDS, "target": labels, **estimates()}, "sample.csv": sample})
    assert fitted(run, "oof.csv").problem == "regression"
    expected = library(estimates(), labels).predict(estimates())
    written = table(run("predict c.json oof.csv"))
    assert list(written) == ["Id", "prediction"]
    np.testing.assert_allclose(written["prediction"], expected)
    entry = table(run("predict c.json oof.csv --like sample.csv"))
    np.testing.assert_allclose(entry["SalePrice"], expected[sample.index])


def test_quantiles(run):
    columns = {
        f"{n}_q{q}": own[:, k] for n, own in quantiles().items() for k, q in enumerate(LEVELS)
    }
    write({"oof.csv": {"y": PRICES, **columns}})
    fitted(run, "oof.csv")
    written = table(run("predict c.json oof.csv"))
    assert list(written) == ["id", "q0.1", "q0.5", "q0.9"]
    expected = library(quantiles(), PRICES, levels=LEVELS).predict(quantiles())
    np.testing.assert_allclose(written.iloc[:, 1:], expected)


def test_a_forecast_hub(run):
    hub = Hub()
    write({"forecasts.csv": hub.forecasts, "observed.csv": hub.observed})
    combiner = fitted(run, "forecasts.csv --labels observed.csv --time-column origin_date")
    outcome = run("predict c.json forecasts.csv")
    written = hub.keys.merge(pd.read_csv(io.StringIO(outcome.out), dtype={"location": str}))
    np.testing.assert_allclose(written[["q0.1", "q0.5", "q0.9"]], combiner.predict(hub.scores))


def test_a_crowd_without_labels(run):
    votes, truth, cast = crowd()
    write({"votes.csv": votes})
    combiner = fitted(run, "votes.csv --method dawid_skene")
    written = table(run("predict c.json votes.csv")).set_index("task").loc[IDS]
    assert list(written["label"]) == list(combiner.predict(cast))
    assert (written["label"] == truth).mean() > 0.8


@pytest.mark.parametrize(
    "grades", [[1, 2, 3, 4], [0.5, 1.5, 2.5, 3.5], ["poor", "fair", "good", "superb"]], ids=str
)
def test_ordered_classes_from_numbers_and_from_class_scores(run, grades):
    rng = np.random.default_rng(0)
    places = rng.integers(4, size=len(IDS))
    labels, first = np.array(grades)[places], 0 if isinstance(grades[0], str) else grades[0]
    logits = 2 * np.eye(4)[places] + rng.normal(size=(len(IDS), 4))
    scores = {
        "net": (np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)).round(6),
        "ridge": (first + places + rng.normal(0, 0.6, len(IDS))).round(4),
    }
    by_class = {f"net_{grade}": scores["net"][:, k] for k, grade in enumerate(grades)}
    write({"oof.csv": {"y": labels, **by_class, "ridge": scores["ridge"]}})
    fitted(run, f"oof.csv --problem ordinal --classes {','.join(map(str, grades))}")
    expected = library(scores, labels, problem="ordinal", classes=grades)
    written = table(run("predict c.json oof.csv"))
    assert list(written["label"]) == list(expected.predict(scores))
    np.testing.assert_allclose(written.iloc[:, 2:], expected.predict_proba(scores), atol=1e-9)


def test_several_labels(run):
    files = {
        f"{name}.csv": {"id": IDS, **dict(zip(TOPICS, own.T, strict=True))}
        for name, own in (chances() | {"labels": FLAGS}).items()
    }
    write(files | {"sample.csv": {"id": IDS, **dict.fromkeys(reversed(TOPICS), 0.5)}})
    fitted(run, " ".join(files))
    labels, probabilities = library(chances(), FLAGS, classes=TOPICS).predict_with_proba(chances())
    written = table(run("predict c.json cnn.csv svm.csv"))
    np.testing.assert_array_equal(written[[f"label:{topic}" for topic in TOPICS]], labels)
    np.testing.assert_allclose(written[TOPICS], probabilities)
    entry = table(run("predict c.json cnn.csv svm.csv --like sample.csv"))
    np.testing.assert_allclose(entry.iloc[:, 1:], probabilities[:, ::-1])


@pytest.mark.parametrize("is_served", [False, True])
def test_coverage(run, server, is_served):
    words = "predict c.json oof.csv --coverage 0.9" + f" --url {server.url}" * is_served
    write({"oof.csv": {"y": PRICES, **estimates()}})
    assert run("fit oof.csv --out c.json").status == 0
    bounds = stackweights.Combiner.load("c.json").predict_interval(estimates(), 0.9)
    np.testing.assert_allclose(table(run(words))[["lower", "upper"]].T, bounds)
    write({"oof.csv": STUDY.frame()})
    assert run("fit oof.csv --out c.json").status == 0
    sets = stackweights.Combiner.load("c.json").predict_sets(STUDY.scores, 0.9)
    assert list(map(json.loads, table(run(words))["set"])) == sets


def test_one_level_needs_no_heading(run):
    amounts = 10 + STUDY.logits
    columns = dict(zip(NAMES, amounts.T, strict=True))
    write({"oof.csv": STUDY.frame(target=amounts.max(axis=1), **columns)})
    combiner = fitted(run, "oof.csv --levels 0.9 --method equal")
    assert (combiner.levels, combiner.models) == ((0.9,), tuple(NAMES))
    found = table(run("predict c.json oof.csv"))["q0.9"]
    np.testing.assert_allclose(found, amounts.mean(axis=1))
    assert "the file is CSV" in run("predict c.json oof.csv --out out.xlsx").err


def test_learning_is_a_switch(run):
    write({"oof.csv": STUDY.frame()})
    assert "Only a stored fit is learned" in run("fit oof.csv --learn --no-store").err
    assert fitted(run, "oof.csv --no-learn --no-store").models == tuple(NAMES)
