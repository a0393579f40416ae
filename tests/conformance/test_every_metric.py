"""What holds for every registered metric. One with parameters needs `examples` on each."""

import dataclasses
import pickle
from functools import cache

import numpy as np
import pytest
from pydantic import TypeAdapter

import stackweights
from stackweights.core.limits import Limits
from stackweights.core.target import Truth
from stackweights.fitting.request import parse_request
from stackweights.metrics.choosing import read_metric
from stackweights.metrics.metric import METRICS, Trial
from support.problems import example

each_metric = pytest.mark.parametrize(
    "kind",
    sorted(METRICS, key=lambda kind: (kind.problem, kind.name)),
    ids=lambda kind: f"{kind.problem}-{kind.name}",
)


def asked(kind):
    declared = TypeAdapter(kind).json_schema() if dataclasses.is_dataclass(kind) else {}
    parameters = declared.get("properties", {})
    return {"name": kind.name} | {name: one["examples"][0] for name, one in parameters.items()}


@cache
def predicted(kind):
    """The metric, the truth, and the mean model's prediction."""
    request = parse_request(example(kind.problem) | {"metric": asked(kind)}, Limits())
    data, metric = request.data, request.metric
    prediction = request.problem.baselines(data, metric).mean_of(range(4)).predict(data)
    return metric, Truth(data.labels, data.weights, data.target), prediction


@each_metric
def test_its_names_find_it(kind):
    for name in (kind.name, *kind.aliases):
        assert type(read_metric(asked(kind) | {"name": name}, [kind.problem])) is kind


@each_metric
def test_an_informed_prediction_beats_a_shuffled_one(kind):
    metric, truth, prediction = predicted(kind)
    shuffled = prediction.take(np.random.default_rng(0).permutation(len(truth.labels)))
    assert metric.loss(truth, *prediction) < metric.loss(truth, *shuffled)


@each_metric
def test_a_weight_of_two_is_a_repeated_row(kind):
    metric, truth, prediction = predicted(kind)
    counts = np.random.default_rng(0).integers(1, 4, len(truth.labels))
    rows = np.repeat(np.arange(len(counts)), counts)
    weighted = Truth(truth.labels, counts / counts.sum(), truth.target)
    repeated = metric.score(Truth.of(truth, rows), *prediction.take(rows))
    assert metric.score(weighted, *prediction) == pytest.approx(repeated, rel=1e-9)


@each_metric
def test_its_other_forms_agree_with_its_score(kind):
    metric, truth, prediction = predicted(kind)
    score = metric.score(truth, *prediction)
    assert metric.scorer(Trial(truth, prediction))(truth.weights) == pytest.approx(score)
    assert pickle.loads(pickle.dumps(metric)).score(truth, *prediction) == score
    if (rows := metric.row_scores(truth, *prediction)) is not None:
        assert truth.weights @ rows == pytest.approx(score)


@each_metric
@pytest.mark.parametrize("method", ["auto", "greedy"])
def test_a_fit_is_reported_in_it(kind, method):
    report = stackweights.fit(**example(kind.problem), metric=asked(kind), method=method).report
    kind = type(predicted(kind)[0])
    held_out = {name: scores[kind.name] for name, scores in report["held_out"].items()}
    gain = held_out["combiner"] - held_out["base_rate"]
    assert (report["metric"], report["higher_is_better"]) == (kind.name, kind.higher_is_better)
    assert report["gain"]["base_rate"]["estimate"] == pytest.approx(
        gain if kind.higher_is_better else -gain
    )
    assert report["gain"]["base_rate"]["estimate"] > 0
    assert kind.title in report["verdict"]["message"]
