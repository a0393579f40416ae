"""`/evaluate` answers what the library does, in every form of body."""

import json
from functools import partial

import numpy as np
import pytest

import stackweights
from stackweights import Client, ConflictError, InputError, NotFoundError
from stackweights.metrics.users.declaration import Metric
from support.http import ASYNC, error_of, metric, wait_for_job
from support.simulated import simulate

SCORES, LABELS = simulate(900, 3, 2, seed=3)
NAME = "compared"
REFERENCES = [f"{NAME}@live", f"{NAME}@2"]
FRESH = {"scores": SCORES[300:].tolist(), "labels": LABELS[300:].tolist()}


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as opened:
        yield opened


@pytest.fixture(scope="module")
def fits(client):
    options = {"name": NAME, "evaluate": False}
    first = client.fit(SCORES[:300], LABELS[:300], method="min", **options)
    second = client.submit(SCORES[:300], LABELS[:300], method="greedy", **options).wait()
    assert [(one.name, one.version) for one in (first, second)] == [(NAME, 1), (NAME, 2)]
    client.aliases.set(REFERENCES[0], first.id)
    return [first, second]


def figures(evaluation):
    return [(one["metrics"], one["gain"]) for one in evaluation["results"]], evaluation["models"]


def test_references_documents_and_jobs_give_the_librarys_figures(server, client, fits):
    expected = stackweights.evaluate(fits, **FRESH)
    body = {"combiners": REFERENCES, **FRESH}
    answer = server.client.post("/evaluate", json=body).json()
    assert [(one["combiner"], one["id"]) for one in answer["results"]] == [
        (reference, fit.id) for reference, fit in zip(REFERENCES, fits, strict=True)
    ]
    assert figures(answer) == figures(expected)
    assert client.evaluate(REFERENCES, SCORES[300:], LABELS[300:]) == answer
    listed = list(SCORES[300:].transpose(1, 0, 2))
    assert figures(client.evaluate(fits, listed, LABELS[300:])) == figures(expected)
    queued = server.client.post("/evaluate", json=body, headers=ASYNC)
    assert wait_for_job(server, queued.headers["location"])["result"] == answer


def test_errors_name_the_field(server, client, fits):
    with pytest.raises(NotFoundError, match="The latest is 2") as raised:
        client.evaluate([f"{NAME}@3"], **FRESH)
    assert raised.value.field == "combiners"
    with pytest.raises(InputError, match="Did you mean 'groups'"):
        client.evaluate(REFERENCES, **FRESH, group=np.arange(600))
    with pytest.raises(InputError, match="'combiners' has 2"):
        client.evaluate([REFERENCES[0], 2], **FRESH)
    own = Metric(np.dot, higher_is_better=True)
    for call in (client.fit, partial(client.evaluate, REFERENCES)):
        with pytest.raises(InputError, match="no code is sent"):
            call(**FRESH, metric=own)
    for headers in ({}, ASYNC):
        response = server.client.post("/evaluate", json=FRESH, headers=headers)
        assert error_of(response, 422)["field"] == "combiners"


def test_the_client_promotes_rolls_back_and_uploads(client, fits):
    alias = f"{NAME}@canary"
    stored = client.combiners.upload(fits[1], "a copy")
    assert client.combiners.get("a copy@1").report == fits[1].report
    assert client.combiners.upload(fits[0].combiner)["name"] is None
    client.aliases.set(alias, f"{NAME}@1")
    assert client.aliases.set(alias, "a copy@1", expected=fits[0].id)["combiner"] == stored["id"]
    with pytest.raises(ConflictError):
        client.aliases.rollback(alias, expected=fits[0].id)
    assert client.aliases.rollback(alias) == client.aliases.get(alias)
    assert [one["alias"] for one in client.aliases.list(name=NAME)] == [alias, REFERENCES[0]]
    client.aliases.delete(alias)
    listed = client.combiners.list(name=NAME)
    assert [(one["version"], one["aliases"]) for one in listed] == [(2, []), (1, REFERENCES[:1])]


@pytest.mark.parametrize(
    "damage", [{"models": {}}, {"verdict": 3}, {"rows": 10**30}, {"metric": "\0"}], ids=str
)
def test_an_upload_whose_report_could_not_be_shown_is_refused(server, fits, damage):
    answer = json.loads(json.dumps(fits[0].to_dict()))
    answer["report"] |= damage
    error = error_of(server.client.post("/combiners", json={"combiner": answer}), 422)
    assert error["field"].startswith("combiner.report")


def test_gaps_and_shifted_scores_reach_the_caller_and_the_counters(server, client):
    scores = {name: SCORES[:, j, 1] for j, name in enumerate(("rf", "svm", "knn"))}
    margins = {name: np.log(part / (1 - part)) for name, part in scores.items()}
    combiner = client.fit(margins, LABELS, method="equal", name="watched", evaluate=False).combiner
    down = margins | {"rf": np.where(np.arange(900) < 7, np.nan, margins["rf"])}
    served = client.predict_proba("watched@1", down, missing="skip")
    np.testing.assert_array_equal(served, combiner.predict_proba(down, missing="skip"))
    with pytest.warns(UserWarning, match="'svm'.*score_shift"):
        client.predict("watched@1", margins | {"svm": scores["svm"]})
    counters = ("predictions", "missing_model_rows", "score_shift")
    labels = {"name": "watched", "version": "1"}
    counts = [metric(server, f"stackweights_{one}_total", **labels) for one in counters]
    assert counts == [1_800, 7, 1]
