"""Sound files are read right whatever surrounds their scores. Others get a proper refusal."""

import contextlib
import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stackweights
from stackweights.core.errors import InputError
from stackweights.core.limits import Limits
from stackweights.files import read_fit_files, read_npz, read_predict_files, read_raw_data
from stackweights.fitting.request import parse_request
from support.file_cases import as_feather, as_json_lines, as_workbook
from support.score_files import MODELS, SAVED, Sample, as_csv, as_npy, as_npz, read, sources

LIMITS = Limits(cells=100_000, unpacked_bytes=10**7)
SAMPLE = Sample((0, 1))
COMBINER = stackweights.fit(
    SAMPLE.scores, SAMPLE.labels, models=MODELS, method="equal", evaluate=False
).combiner
FRAME = pd.DataFrame({"id": SAMPLE.ids, "y": SAMPLE.labels, **SAMPLE.wide()})[:8]
SOUND_FILES = [
    as_csv(FRAME),
    as_csv(FRAME, sep=";", decimal=",").decode().encode("utf-16"),
    gzip.compress(as_csv(FRAME), mtime=0),
    FRAME.astype({"id": str}).to_parquet(),
    as_feather(FRAME),
    as_json_lines(FRAME),
    as_workbook(FRAME),
    as_npy(SAMPLE.scores[:8]),
    as_npz(scores=SAMPLE.scores[:8], labels=SAMPLE.labels[:8], options='{"seed": 1}'),
    b"@relation r\n@attribute y {0,1}\n@attribute 'rf' real\n@data\n0,0.25\n1,'0.5'\n",
]
HEADINGS = st.sampled_from(
    [
        *("", "id", "ID", ".row", "rowIndex", "row_ids", "Resample", "pred", "obs", "target"),
        *("label", "fold", "repeat", "model", ".config", "weight", "time", "rf", "svm", "rf_0"),
        *("rf_1", "rf_2", "rf_a", "rf_b", "p0", "p1", "0", "1", "a", "b", "prediction", "rf_pred"),
        *(".pred_a", "prediction_0_for_a_1_for_b", "worker", "task", "quantile", "value", "loss"),
        *("label:a", "label:b", "rf_q10", "rf_q90", "Class"),
    ]
)
CELLS = st.sampled_from(
    [
        ["0", "1"],
        ["0", "1", "2"],
        ["a", "b"],
        ["a", "b", "NA", ""],
        ["0.25", "0.75"],
        ["0.5", "", "inf", "x"],
        list("123456789"),
        ["true", "false"],
        ["1e400", "-1.5", "1,234"],
        [""],
        ['"[0.25, 0.75]"', "[1 0]", ""],
        ["# 1", "total"],
        ["1"],
        ['"', "é", "=1+1", "'"],
    ]
)
OPTIONS = st.dictionaries(
    st.sampled_from(
        [
            "id_column",
            "label_column",
            "model_column",
            "weight_column",
            "time_column",
            "group_column",
            "fold_column",
            "score_columns",
            "ignore_columns",
            "positive_class",
        ]
    ),
    HEADINGS,
    max_size=1,
) | st.sampled_from(
    [{}, {"by_position": True}, {"classes": ["a", "b", "c"]}, {"classes": [1, "a"]}]
)


@st.composite
def tables(draw, n_rows):
    names = draw(st.lists(HEADINGS, min_size=1, max_size=6))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    columns = [np.resize(rng.permutation(draw(CELLS)), n_rows) for _ in names]
    if draw(st.booleans()):
        names += ["y", "rf", "svm"]
        columns += [
            np.resize(cells, n_rows) for cells in (["0", "1"], ["0.25", "0.5"], ["0.5", "1"])
        ]
    return "\n".join(map(",".join, [names, *zip(*columns, strict=True)])).encode()


@st.composite
def damaged(draw):
    content = bytearray(draw(st.sampled_from(SOUND_FILES)))
    for _ in range(draw(st.integers(1, 3))):
        place = draw(st.integers(0, len(content)))
        content[place : place + draw(st.integers(0, 2))] = draw(st.binary(max_size=2))
    return bytes(content)


ARRAYS = st.sampled_from(
    [
        np.array(3),
        np.zeros(0),
        np.arange(4) % 2,
        np.array(["a", "b"] * 2),
        np.full((4, 2), 0.5),
        np.full((4, 3), np.nan),
        np.full((4, 2, 2), 0.5),
        np.array([["a", "b"]] * 4),
        np.array(MODELS),
        np.eye(2, dtype=bool)[[0, 1, 0, 1]],
        np.arange(4).astype("datetime64[D]"),
        np.full(4, 0.25),
    ]
)
ARRAY_NAMES = st.sampled_from(
    [
        "scores",
        "labels",
        "y",
        "models",
        "classes",
        "id",
        "rf",
        "svm",
        "options",
        "scores/rf",
        "layout",
    ]
)
NUMPY_FILES = ARRAYS.map(as_npy) | st.dictionaries(ARRAY_NAMES, ARRAYS).map(lambda a: as_npz(**a))


@contextlib.contextmanager
def read_or_refused():
    """A refusal is whole sentences, and names no flag: these readers also serve uploads."""
    try:
        yield
    except InputError as error:
        message = error.message
    else:
        return
    assert message.endswith((".", "?"))
    assert not re.search(r" --[a-z]", message)


def check_readers(contents, options):
    files = list(zip(["oof_rf.csv", "labels.csv", "svm/oof.csv"], contents, strict=False))
    with read_or_refused():
        found = read_fit_files(files, options, LIMITS)
        data = parse_request(found.fields, LIMITS).data
        assert np.isfinite(data.scores).all()
        assert {role.file for role in found.roles} == {name for name, _ in files}
    with read_or_refused():
        given = {k: v for k, v in options.items() if k not in ("classes", "positive_class")}
        found = read_predict_files(files, COMBINER, given, LIMITS)
        np.testing.assert_allclose(COMBINER.predict_proba(found.fields["scores"]).sum(axis=1), 1)
    with read_or_refused():
        data = read_raw_data(files[0], None, LIMITS)
        assert {len(values) for values in data.features.values()} == {len(data.labels)}
    with read_or_refused():
        assert "options" not in read_npz(contents[0], LIMITS)


def assert_reads_the_sample(files, sample, combiner=None, **options):
    data = parse_request(read(files, **options).fields, LIMITS).data
    order = [[name.lower() for name in data.models].index(name) for name in MODELS]
    assert (data.n_models, data.target.classes) == (len(MODELS), sample.classes)
    np.testing.assert_array_equal(data.labels, sample.codes)
    np.testing.assert_allclose(data.scores[:, order], sample.scores, atol=1e-12)
    if combiner is not None:
        found = read_predict_files(sources(files), combiner, options, LIMITS)
        expected = combiner.predict_proba(sample.scores)
        np.testing.assert_allclose(combiner.predict_proba(**found.fields), expected, atol=1e-12)


BOOKKEEPING = {
    "fold": SAMPLE.folds,
    "comment": "checked",
    "run": 7,
    "sample_weight": 1.5,
    "timestamp": "2024-05-01",
    "patient_id": SAMPLE.rows % 5,
}


@settings(max_examples=60)
@given(
    sample=st.sampled_from([SAMPLE, Sample(("ham", "spam")), Sample(("a", "total", "é"))]),
    id_heading=st.sampled_from(["id", "Row ID", "customer_id", "key"]),
    label_heading=st.sampled_from(["target", "y", "Label", "y_true", "class"]),
    extras=st.sets(st.sampled_from(list(BOOKKEEPING))),
    way=st.sampled_from(list(SAVED)),
    random=st.randoms(use_true_random=False),
)
def test_documented_headings_are_read_in_any_order(
    sample, id_heading, label_heading, extras, way, random
):
    columns = {id_heading: sample.ids, label_heading: sample.labels, **sample.wide()}
    columns |= {name: BOOKKEEPING[name] for name in sorted(extras)}
    frame = pd.DataFrame(columns)[random.sample(list(columns), len(columns))]
    assert_reads_the_sample({"oof.csv": SAVED[way](frame)}, sample)


@settings(max_examples=60)
@given(st.dictionaries(HEADINGS.filter(lambda name: name not in ("", *MODELS)), CELLS, max_size=5))
def test_options_overrule_any_other_columns(others):
    columns = {name: np.resize(cells, len(SAMPLE.ids)) for name, cells in others.items()}
    files = {"oof.csv": {**columns, "n": SAMPLE.ids, "churn": SAMPLE.labels, **SAMPLE.wide()}}
    options = {"id_column": "n", "label_column": "churn", "ignore_columns": list(others) or None}
    assert_reads_the_sample(files, SAMPLE, COMBINER, **options)


@pytest.mark.parametrize("content", SOUND_FILES, ids=range(len(SOUND_FILES)))
def test_the_files_to_be_damaged_are_sound(content):
    is_bare = content.startswith(b"\x93NUMPY")
    options = {"labels": ("y.npy", as_npy(SAMPLE.labels[:8]))} if is_bare else {}
    labels = read_fit_files([("oof", content)], options, LIMITS).fields["labels"]
    assert list(labels) == ([0, 1] if content.startswith(b"@") else list(SAMPLE.labels[:8]))


@settings(max_examples=100)
@given(st.integers(1, 6).flatmap(lambda n: st.lists(tables(n), min_size=1, max_size=3)), OPTIONS)
def test_tables_of_any_columns(contents, options):
    check_readers(contents, options)


@settings(max_examples=100)
@given(st.lists(NUMPY_FILES, min_size=1, max_size=3), OPTIONS)
def test_arrays_of_any_shape(contents, options):
    check_readers(contents, options)


@settings(max_examples=120)
@given(damaged() | st.binary(max_size=40) | st.text('01a,;.\t\n\r"# ', max_size=40).map(str.encode))
def test_damaged_and_random_files(content):
    check_readers([content], {})
