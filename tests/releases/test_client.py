"""`Client` and `Job`."""

import socket

import numpy as np
import pytest

import stackweights
from stackweights import Client, ConflictError, Job, NotFoundError

SIZES = {"n_samples": 500, "n_classes": 2}


@pytest.fixture
def client(url):
    with Client(url=url, api_key=None, timeout=600, retries=1) as opened:
        yield opened


def test_fit_and_predict(client, binary):
    stored = client.fit(scores=binary.scores, labels=binary.labels, method="equal", seed=1)
    labels, probabilities = stored.combiner.predict_with_proba(binary.scores, threshold=0.7)
    for combiner in (stored.id, stored.combiner):
        given = {"combiner": combiner, "scores": binary.scores, "layout": None}
        assert (client.predict(**given, threshold=0.7) == labels).all()
        np.testing.assert_allclose(client.predict_proba(**given), probabilities)
        assert (client.predict_with_proba(**given, threshold=0.7)[0] == labels).all()

    assert stored.id in [item["id"] for item in client.combiners.list()]
    assert client.combiners.get(id=stored.id).report == stored.report
    assert "<html" in client.combiners.report(id=stored.id)
    assert b"SELECT" in client.combiners.export(id=stored.id, format="sql")
    client.combiners.delete(id=stored.id)
    with pytest.raises(NotFoundError) as raised:
        client.combiners.get(stored.id)
    assert (raised.value.code, raised.value.status) == ("combiner_not_found", 404)


def test_jobs(client, binary):
    seen = []
    job = client.submit(scores=binary.scores, labels=binary.labels, method="equal")
    assert isinstance(job, Job)
    result = job.wait(timeout=600, progress=lambda share, stage: seen.append((share, stage)))
    assert (seen[-1][0], type(seen[-1][1])) == (1, str)
    assert client.job(id=job.id).status() == "succeeded"
    with pytest.raises(ConflictError) as raised:
        job.cancel()
    assert raised.value.code == "job_finished"
    watched = client.fit(binary.scores, binary.labels, method="equal", progress=lambda *_: None)
    assert watched.combiner == result.combiner


def test_prior(client, raw_data, has):
    features, labels = raw_data
    meta = client.meta_features(features=features, labels=labels)
    assert meta == pytest.approx(stackweights.meta_features(features, labels))
    names = ["rf", "svm", "knn"]
    options = {"similarity": "cosine", "exclude": ["iris"], "metric": "accuracy"}
    answer = client.soi(SIZES, names, features=features, labels=labels, triples=[names], **options)
    assert sorted(answer["ranking"]) == ["knn", "random_forest", "svm_rbf"]
    assert 0 <= client.similarity(a=SIZES, b=meta, similarity="cosine")["score"] <= 1
    has(client.algorithms()[0], "name aliases variant_of tasks")


def test_tasks(client):
    task = {"name": "from_client", "family": "clients", "results": {"rf": 0.9, "svm": 0.8}}
    assert client.tasks.add(task=task)["name"] == "from_client"
    client.tasks.add(task | {"domain": "finance"}, replace=True)
    listed = client.tasks.list(family="clients", domain="finance")
    assert listed == [client.tasks.get(name="from_client")]
    client.tasks.delete(name="from_client")
    assert client.tasks.add_all(tasks=listed, on_conflict="skip")["added"] == 1


def test_similarity_models(client):
    models = client.similarity_models
    version = models.train(activate=False, seed=1)["version"]
    assert models.list()[0]["version"] == version
    assert models.get(version=version)["active"] is False
    assert models.activate(version=version)["active"] is True


def test_errors_keep_their_classes(client, guarded, new_key, binary, monkeypatch):
    def failure(call, *arguments):
        with pytest.raises(stackweights.StackweightsError) as raised:
            call(*arguments)
        return type(raised.value).__name__, raised.value.code

    assert failure(client.fit, binary.scores, [1] * 120) == ("InputError", "one_class")
    with Client(guarded.url) as stranger:
        assert failure(stranger.algorithms) == ("AuthError", "missing_key")
    monkeypatch.setenv("STACKWEIGHTS_API_KEY", new_key("fit")["key"])
    with Client(guarded.url) as fitter:
        assert failure(fitter.algorithms) == ("ForbiddenError", "missing_scope")
        assert failure(fitter.fit, binary.scores, binary.labels) == ("TimeLimitError", "time_limit")


@pytest.mark.parametrize(("listens", "code"), [(False, "unreachable"), (True, "timeout")])
def test_no_answer(listens, code):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        client = Client(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.3, retries=0)
        with pytest.raises(stackweights.UnavailableError) as raised:
            client.algorithms()
        client.close()
    assert raised.value.code == code
