"""Each registered problem is stored, served and evaluated as the library has it."""

import importlib
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import stackweights
from stackweights import InputError
from stackweights.problems.choosing import problem_names


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except InputError as error:
        return error.code


@pytest.mark.parametrize("problem", problem_names())
def test_the_service_gives_what_the_library_gives(client, problem):
    example = importlib.import_module(f"support.problems.{problem}").example(200, 0)
    example["problem"] = problem
    scores, labels, name = example["scores"], example["labels"], f"each {problem}"
    ours = stackweights.fit(**example, method="equal").combiner
    assert client.fit(**example, method="equal", name=name).combiner == ours
    (listed,) = client.combiners.list(name=name)
    assert (listed["problem"], listed["n_classes"]) == (problem, len(ours.classes) or None)
    assert client.combiners.upload(client.combiners.get(f"{name}@1"), name)["version"] == 2
    for call, extra in {
        "predict": (),
        "predict_proba": (),
        "predict_sets": (0.9,),
        "predict_interval": (0.9,),
    }.items():
        np.testing.assert_equal(
            outcome(getattr(client, call), f"{name}@2", scores, *extra),
            outcome(getattr(ours, call), scores, *extra),
        )
    assert client.evaluate([ours], scores, labels) == stackweights.evaluate([ours], scores, labels)


def test_a_frame_of_labels_keeps_its_columns_names(client):
    example = importlib.import_module("support.problems.multilabel").example(200, 0)
    labels = pd.DataFrame(example["labels"]).add_prefix("tag ")
    fitted = client.fit(example["scores"], labels, method="equal", evaluate=False)
    assert fitted.combiner.classes == tuple(labels)
    found = [
        client.evaluate([fitted.id], example["scores"], frame)
        for frame in (labels, labels.iloc[:, ::-1])
    ]
    assert found[0] == found[1]


def test_a_half_life_may_be_a_timedelta(client):
    example = importlib.import_module("support.problems.classification").example(200, 0)
    example |= {"time": pd.date_range("2024-01-01", periods=200), "half_life": timedelta(30, 0.5)}
    options = {"method": "greedy", "evaluate": False}
    assert (
        client.fit(**example, **options).combiner == stackweights.fit(**example, **options).combiner
    )
