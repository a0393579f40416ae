"""Scores that are not what they seem reach the fit's checks, which answer in flags."""

import numpy as np
import pytest

from support.file_cases import NAMES, Study
from support.score_files import shuffled, write

STUDY = Study()


def answer(run, **changes):
    write({"oof.csv": STUDY.frame(**changes)})
    outcome = run("fit oof.csv --json --out c.json")
    return outcome.json, outcome.err


def loss(document):
    return document["report"]["held_out"]["combiner"]["log_loss"]


def test_a_fold_that_was_never_filled(run):
    _, said = answer(run, boost=np.where(STUDY.folds == 1, 0, STUDY.scores[:, 0]), fold=STUDY.folds)
    warning = next(line for line in said.splitlines() if "--missing" in line)
    assert "'boost'" in warning
    assert "120" in warning


@pytest.mark.parametrize("sentinel", [-9999, 1e6])
def test_one_wild_score(run, sentinel):
    clean, _ = answer(run, boost=STUDY.logits[:, 0])
    wild = STUDY.logits[:, 0].copy()
    wild[np.argmax(STUDY.labels == (sentinel < 0))] = sentinel
    found, said = answer(run, boost=wild)
    assert loss(found) < 1.1 * loss(clean)
    assert any("'boost'" in line for line in said.splitlines() if line.startswith("Warning"))


def test_tiny_margins(run):
    clean, _ = answer(run, boost=STUDY.logits[:, 0])
    found, _ = answer(run, boost=STUDY.logits[:, 0] * 1e-4)
    assert loss(found) == pytest.approx(loss(clean), rel=0.01)


def test_scores_that_are_all_in_sample(run):
    misses = np.random.default_rng(0).uniform(0, 0.3, (3, STUDY.n_rows))
    found, _ = answer(run, **dict(zip(NAMES, abs(STUDY.labels - misses), strict=True)))
    assert "in_sample_scores" in [warning["code"] for warning in found["warnings"]]


def test_probabilities_where_the_fit_had_logits(run):
    answer(run, boost=STUDY.logits[:, 0])
    write({"test.csv": STUDY.frame(target=None)})
    (warning,) = run("predict c.json test.csv --json").json["warnings"]
    assert (warning["code"], "'boost'" in warning["message"]) == ("score_shift", True)


def test_a_feature_is_named_once(run):
    _, said = answer(run, age=np.random.default_rng(0).uniform(18, 80, STUDY.n_rows))
    assert said.count("--ignore-column") == 1


def test_a_message_about_a_row_gives_its_id(run):
    amounts = 10 + STUDY.logits
    labels = np.where(np.arange(STUDY.n_rows) == 17, 0, amounts.mean(axis=1))
    ids = [f"house{i}" for i in range(STUDY.n_rows)]
    frame = STUDY.frame(id=ids, target=labels, **dict(zip(NAMES, amounts.T, strict=True)))
    write({"oof.csv": shuffled(frame)})
    assert "has the id 'house17'" in run("fit oof.csv --metric mape").err
    frame.loc[30, "boost"] = 1e6
    write({"oof.csv": shuffled(frame)})
    assert "has the id 'house30'" in run("fit oof.csv --method equal").err


def test_counts_that_are_read_as_votes_name_the_problem(run):
    rng = np.random.default_rng(0)
    rates = rng.gamma(2, 1.5, STUDY.n_rows)
    counts = {name: rng.poisson(rates).clip(0, 9) for name in ("target", *NAMES)}
    found, said = answer(run, **counts)
    assert found["report"]["problem"] == "classification"
    assert "set --problem to regression" in said


def test_a_prediction_does_not_speak_of_weights(run):
    weights = np.linspace(50, 90, STUDY.n_rows)
    assert "--weight-column" in answer(run, weight=weights)[1]
    assert run("predict c.json oof.csv --json").json["warnings"] == []
