"""`predict --like`, and large files in batches."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest

import stackweights
import stackweights.files
from support.score_files import MODELS, Sample, as_csv, shuffled, write

TWO, WORDS, THREE = Sample((0, 1)), Sample(("ham", "spam")), Sample(("cat", "dog", "emu"))


def prepared(sample):
    options = {"models": MODELS, "method": "equal", "evaluate": False}
    combiner = stackweights.fit(sample.scores, sample.labels, **options).combiner
    combiner.save("c.json")
    write({"test.csv": {"id": sample.ids, **sample.wide()}})
    return combiner.predict_with_proba(sample.scores)


@pytest.mark.parametrize(
    ("sample", "cells", "flags", "expected"),
    [
        (TWO, {"target": 0.5}, "", [1]),
        (TWO, {"target": 0.0}, "", [1]),
        (TWO, {"target": 0}, "", [1]),
        (TWO, {"target": 0}, "--like-values labels", ["label"]),
        (TWO, {"Survived": TWO.labels}, "", ["label"]),
        (WORDS, {"kind": "ham"}, "", ["label"]),
        (WORDS, {"ham": 0.5}, "", [0]),
        (THREE, {"kind": "cat"}, "", ["label"]),
        (THREE, {"Class_emu": 1, "Class_cat": 0, "Class_dog": 0}, "", [2, 0, 1]),
    ],
)
def test_the_sample_gives_the_columns_and_the_order(run, sample, cells, flags, expected):
    labels, probabilities = prepared(sample)
    template = shuffled({"Key": [f"{i:06d}" for i in sample.ids], **cells})
    write({"sample.csv": template})
    outcome = run(f"predict c.json test.csv --like sample.csv {flags}")
    written = pd.read_csv(io.StringIO(outcome.out), dtype={"Key": str})
    assert list(written) == list(template)
    assert list(written["Key"]) == list(template["Key"])
    for heading, k in zip(cells, expected, strict=True):
        values = labels if k == "label" else probabilities[:, k]
        assert list(written[heading]) == list(values[template.index])


def test_a_guess_between_labels_and_probabilities_is_told(run):
    prepared(TWO)
    write({"sample.csv": {"id": TWO.ids, "target": 0}})
    assert "--like-values" in run("predict c.json test.csv --like sample.csv").err


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ({"id": THREE.ids + 7, "kind": "cat"}, "'1337' in data row 48"),
        ({"id": THREE.ids, "cat": 0.5, "fox": 0.5}, "'fox'"),
        ({"kind": ["cat"] * 5}, "5 rows, for 48"),
    ],
)
def test_a_sample_that_does_not_fit_is_refused(run, template, words):
    prepared(THREE)
    write({"sample.csv": template})
    outcome = run("predict c.json test.csv --like sample.csv --out entry.csv")
    assert (outcome.status, words in outcome.err.splitlines()[-1]) == (1, True)


@pytest.fixture
def small_batches(monkeypatch):
    reader = partial(stackweights.files.read_predict_batches, batch_bytes=300)
    return lambda: monkeypatch.setattr(stackweights.files, "read_predict_batches", reader)


SAVED = {
    "plain": as_csv,
    "no ids": lambda frame: as_csv(frame.drop(columns="id")),
    "parquet": lambda frame: frame.to_parquet(index=False),
    "untidy": lambda frame: (
        f"Scores\n\n{frame.to_csv(index=False, sep=';', decimal=',')}48 rows\n".encode("utf-16")
    ),
}


@pytest.mark.parametrize("out", ["p.csv.gz", "p.parquet"])
@pytest.mark.parametrize("way", SAVED)
def test_batches_give_what_the_whole_file_gives(run, small_batches, way, out):
    prepared(THREE)
    ids = [f'row\n"{i}"' for i in THREE.ids]
    write({"test": SAVED[way](pd.DataFrame({"id": ids, **THREE.wide()}))})
    load = pd.read_parquet if "parquet" in out else pd.read_csv
    assert "48 rows" in run(f"predict c.json test --out {out}").err
    whole = load(out)
    small_batches()
    assert "in batches" in run(f"predict c.json test --out {out}").err
    pd.testing.assert_frame_equal(load(out), whole)


def test_a_fault_in_a_late_batch_names_its_row_and_leaves_no_file(run, small_batches, tmp_path):
    prepared(TWO)
    write({"test.csv": {**TWO.wide(), "svm": np.where(TWO.rows == 45, np.inf, 0.5)}})
    small_batches()
    assert "data row 45" in run("predict c.json test.csv --out p.csv").err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c.json", "test.csv"]


def test_rows_of_several_folds_are_averaged_however_large_the_file(run, small_batches):
    _, probabilities = prepared(TWO)
    rounds = [pd.DataFrame({"id": TWO.ids, "fold": k, **TWO.wide()}) for k in range(2)]
    write({"test.csv": pd.concat(rounds)})
    small_batches()
    written = pd.read_csv(io.StringIO(run("predict c.json test.csv").out))
    np.testing.assert_allclose(written["1"], probabilities[:, 1])
