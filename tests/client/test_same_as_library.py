"""Whatever the library takes, the client takes, with the same result or the same error."""

import io
import itertools
import socket

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import stackweights
from stackweights import FitResult, InputError
from stackweights.client.encoding import encode_npz
from support.simulated import simulate

SCORES, CODES = simulate(60, 3, 3)
PAIRS, BITS = simulate(60, 3, 2)
CLASSES = np.array(["NA", "a/b", "é"])
WORDS = CLASSES[CODES]
BY_NAME = {name: SCORES[:, j] for j, name in enumerate(["rf", "out/svm.npy", "file"])}
DAYS = pd.Series(pd.date_range("2024-01-01", periods=60))
FLAT = {f"{m}_{c}": SCORES[:, j, k] for j, m in enumerate("xyz") for k, c in enumerate(CLASSES)}
LATE_START = np.where(np.arange(60)[:, None, None] < 7, np.nan, SCORES)
ORDINAL = {"problem": "ordinal", "method": "equal"}

REQUESTS = {
    "array": (SCORES, CODES, {}),
    "float32": (SCORES.astype(np.float32), CODES.astype(np.uint8), {}),
    "nested lists": (SCORES.tolist(), WORDS.tolist(), {"models": ["a", "b", "c"]}),
    "list of outputs": (list(BY_NAME.values()), WORDS, {"models": np.array(["a", "b", "c"])}),
    "list of rows": (list(SCORES), CODES.tolist(), {}),
    "dict": (BY_NAME, pd.Series(WORDS, dtype="category"), {}),
    "odd names": ({"a\\b": SCORES[:, 0], "line\nbreak": SCORES[:, 1], 7: SCORES[:, 2]}, CODES, {}),
    "votes": ({"p": SCORES[:, 0], "v": CLASSES[SCORES[:, 1].argmax(1)]}, pl.Series(WORDS), {}),
    "object votes": ({"p": SCORES[:, 0], "v": pd.Series(WORDS[::-1], dtype=object)}, WORDS, {}),
    "pandas": (pd.DataFrame(PAIRS[:, :, 1], columns=list("abc")), pd.Series(BITS == 1), {}),
    "unnamed frame": (pd.DataFrame(PAIRS[:, :, 1]), pd.DataFrame({"y": 2 * BITS - 1}), {}),
    "polars": (pl.DataFrame(FLAT), WORDS, {}),
    "two-level columns": (
        pd.concat({m: pd.DataFrame(s, columns=CLASSES) for m, s in BY_NAME.items()}, axis=1),
        WORDS,
        {},
    ),
    "frame per model": (
        {"a": pd.DataFrame(PAIRS[:, 0, ::-1], columns=[True, False]), "b": PAIRS[:, 1, 1]},
        (BITS == 1).tolist(),
        {},
    ),
    "float labels": (PAIRS, BITS.astype(float), {"positive_class": np.float64(0)}),
    "digits as text": (PAIRS, BITS.astype(str).astype(object), {}),
    "large integers": (PAIRS, (BITS + 2**60).tolist(), {}),
    "layout": (SCORES.transpose(0, 2, 1), CODES, {"layout": "sample_class_model"}),
    "leading gaps": (LATE_START, CODES, {"time": DAYS}),
    "zoned time": (SCORES, CODES, {"time": DAYS.dt.tz_localize("Asia/Tokyo")}),
    "periods": (SCORES, CODES, {"time": DAYS.dt.to_period("W"), "half_life": "P14D"}),
    "row fields": (
        SCORES,
        CODES,
        {"sample_weight": list(range(1, 61)), "groups": [f"g{i // 4}" for i in range(60)]},
    ),
    "masked": (np.ma.array(SCORES, mask=np.isnan(LATE_START)), CODES, {"missing": "skip"}),
    "masked votes": (np.ma.masked_equal(SCORES.argmax(2), 0), CODES, {"missing": "skip"}),
    "frame of words": (SCORES, pd.DataFrame({"y": WORDS}), {}),
    "ordered": (SCORES, pd.Categorical(WORDS, CLASSES[::-1], ordered=True), ORDINAL),
    "enum": (SCORES, pl.Series(WORDS, dtype=pl.Enum(CLASSES[::-1].tolist())), ORDINAL),
    "output for each label": (
        {model: [PAIRS[:, j], PAIRS[::-1, j]] for j, model in enumerate("abc")},
        sparse.csr_matrix(np.column_stack([BITS, BITS[::-1]])),
        {"method": "equal"},
    ),
    "list of such outputs": (
        [[PAIRS[:, j], PAIRS[::-1, j]] for j in range(3)],
        np.column_stack([BITS, BITS[::-1]]),
        {"method": "equal"},
    ),
    "options": (
        BY_NAME,
        CODES,
        {
            "method": {"name": "type1", "loss": "least_squares", "lambda": np.float32(0.25)},
            "costs": pd.Series([1, 2, 3], list(BY_NAME)),
            "max_cost": np.int64(3),
            "classes": np.arange(3),
        },
    ),
}


def without_timing(result):
    document = result.to_dict()
    return document | {"id": None, "report": {**document["report"], "solver": None}}


@pytest.mark.parametrize(("scores", "labels", "fields"), REQUESTS.values(), ids=REQUESTS)
def test_a_fit_and_its_predictions(client, scores, labels, fields, monkeypatch):
    fields = {"method": "weighted_vote", **fields}
    local, remote = (fit(scores, labels, **fields) for fit in (stackweights.fit, client.fit))
    assert isinstance(remote, FitResult)
    assert without_timing(remote) == without_timing(local)
    assert list(map(type, remote.combiner.classes)) == list(map(type, local.combiner.classes))

    scores = SCORES if scores is LATE_START else scores
    expected = local.combiner.predict_with_proba(scores, layout=fields.get("layout"))
    for combiner, most_in_json in itertools.product((remote.id, local.combiner), (0, 10**6)):
        monkeypatch.setattr("stackweights.client.encoding._MOST_SMALL_CELLS", most_in_json)
        found = client.predict_with_proba(combiner, scores, layout=fields.get("layout"))
        np.testing.assert_array_equal(found[0], expected[0], strict=True)
        np.testing.assert_allclose(found[1], expected[1], atol=1e-12)


def test_one_row_of_a_frame_is_matched_by_name(client):
    frame = pd.DataFrame(PAIRS[:, :, 1], columns=list("abc"))
    fit = client.fit(frame, BITS, method="weighted_vote")
    row, expected = frame.iloc[5, ::-1], fit.combiner.predict_proba(frame)[[5]]
    np.testing.assert_allclose(fit.combiner.predict_proba(row), expected)
    np.testing.assert_allclose(client.predict_proba(fit.id, row), expected)


def test_the_default_method_and_a_threshold(client):
    local, remote = stackweights.fit(PAIRS, BITS), client.fit(PAIRS, BITS, store=False)
    assert remote.id is None
    positive = client.predict_proba(remote.combiner, PAIRS)[:, 1]
    np.testing.assert_allclose(positive, local.combiner.predict_proba(PAIRS)[:, 1], atol=1e-9)
    strict = client.predict(remote.combiner, PAIRS, threshold=0.9)
    np.testing.assert_array_equal(strict, positive > 0.9)


TABLE = {
    "size": [None, *SCORES[1:, 0, 0].tolist()],
    "colour": [*WORDS[:-1].tolist(), None],
    "ward": (np.arange(60) % 5).tolist(),
}


@pytest.mark.parametrize(
    "features",
    [
        SCORES[:, 0],
        sparse.csr_array(SCORES[:, 0].round()),
        TABLE,
        pd.DataFrame(TABLE).astype({"ward": "category"}),
        pd.DataFrame(SCORES[:, 0], columns=list("abc")),
        pl.DataFrame(TABLE),
        pa.table(TABLE),
    ],
    ids=lambda features: type(features).__name__,
)
def test_meta_features(client, features):
    assert client.meta_features(features, CODES) == stackweights.meta_features(features, CODES)


@pytest.mark.parametrize(
    ("scores", "labels", "fields"),
    [
        (np.where(SCORES > 0.9, np.inf, SCORES), CODES, {}),
        ([[0.5, float("inf")], [None, 0.1]], [0, 1], {}),
        ([[[0.5, 0.5]], [[1.0]]], [0, 1], {}),
        (SCORES, CODES[:-1], {}),
        (SCORES, [True, 1, 2] * 20, {}),
        (SCORES, [None, *WORDS[1:]], {}),
        (SCORES, None, {}),
        (list(BY_NAME.values()), CODES, {"models": ["a", "b"]}),
        (pd.DataFrame(FLAT), pd.Series(WORDS)[::-1], {}),
        (SCORES, CODES, {"methd": "auto"}),
        (SCORES, CODES, {"method": {"name": "type1", "lambda": float("nan")}}),
        (SCORES, CODES, {"seed": object()}),
    ],
)
def test_bad_input(client, scores, labels, fields):
    refusals = []
    for fit in (stackweights.fit, client.fit):
        with pytest.raises(InputError) as refusal:
            fit(scores, labels, **fields)
        refusals.append((refusal.value.code, refusal.value.field))
    assert refusals[0] == refusals[1]


@pytest.mark.parametrize("scores", [SCORES, SCORES.tolist(), BY_NAME, pl.DataFrame(FLAT)])
def test_scores_travel_in_binary(scores):
    with np.load(io.BytesIO(encode_npz({"scores": scores, "labels": CODES}))) as sent:
        assert sent["options"].tobytes() == b"{}"
        assert sum(sent[name].nbytes for name in sent if "scores" in name) == SCORES.nbytes


def test_a_service_on_this_machine_is_reached_past_a_proxy(server, monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with stackweights.Client(server.url, retries=0) as client:
            assert client.fit(PAIRS, BITS, method="equal", store=False).combiner.kind == "rule"
