from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
import sqlalchemy as sa

from stackweights.core.errors import ConflictError, NotFoundError
from stackweights.prior import Prior, Task, shipped_prior
from stackweights.prior.similarity.model import SimilarityModel, train_similarity
from stackweights.service.storage import corpus, corpus_models, corpus_tasks
from stackweights.service.storage.corpus import load_prior
from stackweights.service.storage.database import Database
from stackweights.service.storage.schema import open_database
from support.corpus import planted_tasks


def task(name, score=1.0):
    return Task(name, results={"a": score, "b": 0.5})


def names(database):
    return {one.name for one in load_prior(database).tasks}


def test_a_new_database_holds_the_shipped_prior(database):
    prior = load_prior(database)
    assert (prior.state, prior.version) == (shipped_prior().state, 1)
    assert load_prior(database) is prior


def test_another_process_sees_each_change(database, database_url):
    with closing(Database(database_url)) as other:
        first = load_prior(other).state
        name = "Robert'); DROP TABLE corpus_tasks; -- é"
        corpus_tasks.add_task(database, task(name))
        assert task(name) in load_prior(other).tasks
        assert corpus_tasks.put_task(database, task(name, 0.1))
        assert task(name, 0.1) in load_prior(other).tasks
        corpus_tasks.delete_tasks(database, [name])
        assert load_prior(other).state == first

        model = train_similarity(planted_tasks(12))
        assert corpus_models.save_model(database, model, activate=False)["version"] == 2
        assert load_prior(other).version == 1
        corpus_models.activate_model(database, 2)
        assert (load_prior(other).version, load_prior(other).model.digest) == (2, model.digest)
        assert [one["active"] for one in corpus_models.list_models(other)] == [True, False]


def test_seeding_never_overwrites_or_brings_back(database, database_url, monkeypatch):
    corpus_tasks.delete_tasks(database, ["iris"])
    corpus_tasks.put_task(database, task("wine"))
    corpus_tasks.add_task(database, task("taken"))
    before = load_prior(database)
    open_database(database_url).close()
    assert load_prior(database) is before

    newer = [*shipped_prior().tasks, task("taken", 0.0), task("fresh")]
    monkeypatch.setattr(corpus, "shipped_prior", lambda: Prior(newer, SimilarityModel(0, 0)))
    open_database(database_url).close()
    after = load_prior(database)
    assert after.state == Prior([*before.tasks, task("fresh")], SimilarityModel(0, 0)).state
    assert len(corpus_models.list_models(database)) == 2


@pytest.mark.parametrize("trained", [False, True])
def test_an_upgrade_renews_only_what_nobody_touched(database_url, monkeypatch, trained):
    shipped = shipped_prior()
    # Release 0.1.0 had neither regressions nor ROC AUC.
    old = [
        replace(t, other_metrics=t.other_metrics[:1]) for t in shipped.about("classification").tasks
    ]
    with monkeypatch.context() as patch:
        patch.setattr(corpus, "shipped_prior", lambda: Prior(old, SimilarityModel(0, 0)))
        with closing(open_database(database_url)) as database:
            changed = replace(corpus_tasks.load_task(database, "sonar"), domain="mine")
            corpus_tasks.put_task(database, changed)
            corpus_tasks.delete_tasks(database, ["pima"])
            if trained:
                corpus_models.save_model(database, SimilarityModel(0, 1), activate=True)
                corpus_models.activate_model(database, 1)
    with closing(open_database(database_url)) as database:
        prior = load_prior(database)
        kept = [task for task in shipped.tasks if task.name not in ("sonar", "pima")]
        assert prior.tasks == Prior([*kept, changed]).tasks
        assert prior.version == (1 if trained else 2)
        assert corpus_models.list_models(database)[0]["taught_by"] == "results"
        old_export = [task for task in old if task.name not in ("sonar", "pima")]
        counts = corpus_tasks.import_tasks(database, old_export, "error")
        assert (counts["unchanged"], load_prior(database).state) == (160, prior.state)


def test_an_import_counts_what_it_did(database):
    corpus_tasks.import_tasks(database, [task("same"), task("other")], "error")
    again = [task("same"), task("other", 0.2), task("new")]
    with pytest.raises(ConflictError, match="'other'"):
        corpus_tasks.import_tasks(database, again, "error")
    assert "new" not in names(database)
    counts = corpus_tasks.import_tasks(database, again, "skip")
    assert counts == {"added": 1, "replaced": 0, "skipped": 1, "unchanged": 1}
    assert corpus_tasks.load_task(database, "other") == task("other")
    assert corpus_tasks.import_tasks(database, again, "replace")["replaced"] == 1
    assert corpus_tasks.load_task(database, "other") == task("other", 0.2)


def test_a_change_that_fails_midway_changes_nothing(database):
    before = load_prior(database)
    with pytest.raises(sa.exc.IntegrityError):
        corpus_tasks.import_tasks(database, [task("iris"), task("x"), task("x")], "replace")
    with pytest.raises(NotFoundError):
        corpus_tasks.delete_tasks(database, ["iris", "no\0such\ud800"])
    assert load_prior(database) is before
    assert corpus_tasks.load_task(database, "iris") in before.tasks


def test_writers_at_once_lose_nothing_and_readers_see_whole_imports(database):
    def write(number):
        batch = [task(f"{number}.{i}") for i in range(100)]
        corpus_tasks.import_tasks(database, [*batch, task("shared", number)], "replace")
        version = corpus_models.save_model(database, SimilarityModel(0, number), True)["version"]
        return version, (len(names(database)) - len(shipped_prior().tasks)) % 100

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(write, range(6))) == [(version, 1) for version in range(2, 8)]
    assert len(names(database)) == len(shipped_prior().tasks) + 601


def test_only_a_stored_model_of_this_extractor_can_be_activated(database):
    for version in (0, 7, 10**30):
        with pytest.raises(NotFoundError):
            corpus_models.activate_model(database, version)
    corpus_models.save_model(database, replace(SimilarityModel(0, 0), meta_version=99), False)
    with pytest.raises(ConflictError, match="Train a new one"):
        corpus_models.activate_model(database, 2)
    assert load_prior(database).version == 1
