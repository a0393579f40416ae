import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stackweights
from stackweights.exports import FORMATS, export_combiner
from support.score_files import Sample, write, write_competition

FIT = "fit oof_rf.csv oof_svm.csv --method equal --no-evaluate --out c.json"
PREDICT = "predict c.json test_rf.csv test_svm.csv"


def fitted(run, classes):
    sample = Sample(classes)
    write_competition(sample)
    assert run(FIT).status == 0
    return sample, stackweights.Combiner.load("c.json")


def rows_of(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("classes", [(0, 1), (False, True), (-1, 1), ("NA", 'a,"b"', "é")], ids=str)
def test_fit_then_predict_makes_a_competition_entry(run, classes):
    sample, combiner = fitted(run, classes)
    outcome = run(PREDICT)
    header, *rows = rows_of(outcome.out)
    assert header == ["Id", "label", *map(str, classes)]
    assert [row[0] for row in rows] == [f"{i:06d}" for i in sample.ids]
    assert [row[1] for row in rows] == list(map(str, combiner.predict(sample.scores)))
    probabilities = [list(map(float, row[2:])) for row in rows]
    np.testing.assert_array_equal(probabilities, combiner.predict_proba(sample.scores))
    assert "model svm" in outcome.err


@pytest.mark.parametrize("name", ["p.csv", "p.csv.gz", "p.parquet"])
def test_the_ending_of_out_picks_the_format(run, name):
    sample, combiner = fitted(run, ("ham", "spam"))
    assert run(f"{PREDICT} --threshold 0.9 --out {name}").out == ""
    frame = pd.read_parquet(name) if "parquet" in name else pd.read_csv(name, dtype={"Id": str})
    assert frame["Id"][0] == "001001"
    assert list(frame["label"]) == list(combiner.predict(sample.scores, threshold=0.9))


def test_formulas_stay_text_in_a_spreadsheet(run):
    classes = ("<script>", "=1+1", "@SUM(A1)")
    sample, _ = fitted(run, classes)
    ids = ["=2+2", "-x7Kq", "+cmd|a", "-5", *sample.ids[4:]]
    write({"test.csv": {"id": ids, **sample.wide()}})
    outcome = run("predict c.json test.csv")
    header, *rows = rows_of(outcome.out)
    assert header[2:] == ["<script>", "'=1+1", "'@SUM(A1)"]
    assert {row[1] for row in rows} == set(header[2:])
    assert [row[0] for row in rows[:4]] == ["'=2+2", "-x7Kq", "'+cmd|a", "-5"]
    assert "--verbatim" in outcome.err
    header, *rows = rows_of(run("predict c.json test.csv --verbatim").out)
    assert (tuple(header[2:]), rows[0][0]) == (classes, "=2+2")


def test_rows_without_ids_are_numbered_and_headings_stay_distinct(run):
    sample, _ = fitted(run, ("id", "label"))
    write({"test.csv": sample.wide()})
    header, *rows = rows_of(run("predict c.json test.csv").out)
    assert header == ["id", "label", "p_id", "p_label"]
    assert [row[0] for row in rows[:2]] == ["0", "1"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("predict c.json test_rf.csv", "model 'svm'"),
        ("predict test_rf.csv test_svm.csv", "not valid JSON"),
        ("predict none.json test_rf.csv", "none.json: No such file"),
        (f"{PREDICT} --threshold 2", "--threshold is 2.0"),
        (f"{PREDICT} --out c.json", "also an input"),
        ("export c.json", "--format"),
        ("export c.json --format onx", "Did you mean 'onnx'?"),
    ],
)
def test_errors_are_short_and_name_the_fix(run, words, expected):
    fitted(run, (0, 1))
    assert expected in run(words).error


@pytest.mark.parametrize("format", FORMATS)
def test_export_writes_the_format_that_the_file_is_named_for(run, format):
    _, combiner = fitted(run, (0, 1))
    path = Path("exported").with_suffix(FORMATS[format].suffix)
    assert run(f"export c.json --out {path}").status == 0
    assert path.read_bytes() == export_combiner(combiner, format)


def test_an_id_in_two_columns_stays_in_two(run):
    sample, _ = fitted(run, (0, 1))
    write({"test.csv": {"user": "u1", "item": sample.ids, **sample.wide()}})
    header, first, *_ = rows_of(
        run("predict c.json test.csv --id-column user --id-column item").out
    )
    assert (header[:3], first[:2]) == (["user", "item", "label"], ["u1", "1001"])
