import json

import pytest

import stackweights
from stackweights import Client, Combiner, ConflictError, InputError, NotFoundError
from stackweights.client import resources
from support.processes import Server
from support.service import running
from support.simulated import simulate

SCORES, LABELS = simulate(40)
SIZES = {"n_samples": 1000, "n_features": 24, "n_classes": 2}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A client of a service whose corpus these tests may change."""
    with running(Server, tmp_path_factory.mktemp("own")) as start, Client(start().url) as client:
        yield client


def task(name, **fields):
    return {"name": name, "meta": SIZES, "results": {"mine": 0.9, "yours": 0.8}, **fields}


def test_stored_combiners(own, monkeypatch):
    monkeypatch.setattr(resources, "_PAGE", 2)
    fits = [own.fit(SCORES, LABELS, method=name) for name in ("equal", "max", "vote")]
    assert [item["id"] for item in own.combiners.list()] == [fit.id for fit in reversed(fits)]
    first = fits[0]
    assert own.combiners.get(first.id) == first
    assert Combiner.from_dict(json.loads(own.combiners.export(first.id, "json"))) == first.combiner
    assert "model_3" in own.combiners.report(first.id)
    own.combiners.delete(first.id)
    with pytest.raises(NotFoundError):
        own.predict(first.id, SCORES)


def test_the_prior_answers_as_the_library_does(client):
    for question in (
        {"meta": SIZES, "similarity": "cosine", "triples": [("rf", "svm", "knn")]},
        {"features": SCORES[:, :, 0], "labels": LABELS, "exclude": ["german"]},
    ):
        answers = [
            ask(algorithms=["rf", "svm", "knn"], **question)
            for ask in (client.soi, stackweights.soi)
        ]
        assert len(answers[0]["orderings"]) == 3
        assert answers[0] == answers[1]
    far = {"n_samples": 20, "n_features": 3000, "n_classes": 90}
    assert client.similarity(SIZES, SIZES)["score"] > client.similarity(SIZES, far)["score"]
    assert "rf" in {alias for one in client.algorithms() for alias in one["aliases"]}


@pytest.mark.parametrize("name", ["churn", "a/b", "50% ?#é", "v1.2"])
def test_a_task_is_added_replaced_and_deleted_whatever_its_name(own, name):
    def winner():
        return [one["better"] for one in own.soi(SIZES, ["mine", "yours"])["orderings"]]

    own.tasks.add(task(name))
    assert winner() == ["mine"]
    with pytest.raises(ConflictError):
        own.tasks.add(task(name))
    own.tasks.add(task(name, results={"mine": 0.1, "yours": 0.2}), replace=True)
    assert (own.tasks.get(name)["name"], winner()) == (name, ["yours"])
    own.tasks.delete(name)
    assert winner() == []


def test_a_name_cannot_leave_its_collection(own):
    with pytest.raises(NotFoundError):
        own.tasks.get("../health")
    with pytest.raises(InputError, match="'id' is null"):
        own.combiners.get(None)


def test_a_list_of_tasks_is_an_export(own):
    tasks = own.tasks.list(family="heart")
    assert len(tasks) > 1
    for one in tasks:
        own.tasks.delete(one["name"])
    with pytest.raises(InputError):
        own.tasks.add_all([*tasks, task("bad", meta={"n_sample": 3})])
    assert own.tasks.list(family="heart") == []
    assert own.tasks.add_all(iter(tasks))["added"] == len(tasks)
    assert own.tasks.list(family="heart") == tasks


def test_a_similarity_model_is_trained_and_activated(own):
    models = own.similarity_models
    version = models.train(seed=3)["version"]
    assert (models.get(version)["seed"], models.get(version)["active"]) == (3, False)
    models.activate(version)
    assert [one["version"] for one in models.list() if one["active"]] == [version]
    assert own.soi(SIZES)["similarity"]["version"] == version
