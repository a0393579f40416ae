"""Scores that are not what they seem reach the fit's checks, which answer in flags."""

import numpy as np
import pytest

from support.file_cases import NAMES, Study
from support.score_files import write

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
