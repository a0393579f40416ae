"""Combiner files and databases of every release still open, and mean what they meant."""

import contextlib
import gzip
import json
import sqlite3
from pathlib import Path

import numpy as np
import psycopg
import pytest
import sqlalchemy as sa

from stackweights import Combiner, FitResult, fit
from stackweights.formulas.decision import DECISIONS
from stackweights.formulas.formula import FORMULAS
from stackweights.report import render_report
from stackweights.service.storage.combiners import list_combiners, load_stored
from stackweights.service.storage.corpus import load_prior
from stackweights.service.storage.database import Database
from stackweights.service.storage.schema import RELEASE, open_database
from support.http import fit_body, wait_for_job
from support.release_combiners import answer_to
from support.service import find_key

RELEASES = Path(__file__).parents[2] / "releases"
FOLDERS = sorted(path.parent for path in RELEASES.glob("*/expected.json"))
FILES = sorted(RELEASES.glob("*/combiners/*.json"))


def expected_of(release):
    return json.loads((release / "expected.json").read_text())


def check_predictions(combiner, case):
    for request, expected in case.get("exchanges", ()):
        answer = answer_to(combiner, request)
        for name, value in expected.items():
            if name in ("probabilities", "predictions", "lower", "upper"):
                np.testing.assert_allclose(answer[name], value, rtol=1e-9, atol=1e-12)
            else:
                assert answer[name] == value
    if "exchanges" not in case:
        check_labels_and_probabilities(combiner, case)


def check_labels_and_probabilities(combiner, case):
    labels, probabilities = combiner.predict_with_proba(case["scores"])
    assert labels.tolist() == case["labels"]
    np.testing.assert_allclose(probabilities, case["probabilities"], rtol=1e-9, atol=1e-12)


def restore(release, back_end, url):
    script = gzip.decompress((release / f"{back_end}.sql.gz").read_bytes()).decode()
    if back_end == "sqlite":
        with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(script)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(script)


def test_this_release_has_left_a_file_of_every_kind():
    documents = [
        json.loads(path.read_text()) for path in (RELEASES / RELEASE / "combiners").iterdir()
    ]
    assert {one["kind"] for one in documents} == {formula.kind for formula in FORMULAS}
    rules = {one["decision"]["rule"] for one in documents if "decision" in one}
    assert rules == {decision.rule for decision in DECISIONS}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_a_combiner_file_predicts_as_it_did(path):
    check_predictions(Combiner.load(path), expected_of(path.parents[1])["combiners"][path.stem])


@pytest.mark.parametrize("release", FOLDERS, ids=lambda path: path.name)
def test_a_database_keeps_its_combiners_tasks_and_keys(release, database_url):
    back_end = "sqlite" if database_url.startswith("sqlite") else "postgres"
    expected = expected_of(release)[back_end]
    restore(release, back_end, database_url)
    with contextlib.closing(open_database(database_url)) as database:
        stored = load_stored(database, expected["combiner_id"])
        result = FitResult.from_dict(json.loads(stored.answer))
        check_predictions(result.combiner, expected["case"])
        assert "random_forest" in render_report(result)
        assert "our_task" in {task.name for task in load_prior(database).tasks}
        assert find_key(database, expected["key"]).scopes == ("read",)


def rows_of(database, table):
    with database.read() as connection:
        found = connection.execute(sa.text(f"SELECT * FROM {table}")).mappings()
        return {row["id"]: dict(row) for row in found}


@pytest.mark.parametrize("release", FOLDERS, ids=lambda path: path.name)
def test_combiners_keep_every_column_and_the_jobs_that_made_them(release, database_url):
    restore(release, "sqlite" if database_url.startswith("sqlite") else "postgres", database_url)
    with contextlib.closing(Database(database_url)) as released:
        with released.write() as connection:
            link = "UPDATE jobs SET combiner_id = (SELECT min(id) FROM combiners)"
            assert connection.execute(sa.text(link)).rowcount
        combiners, jobs = rows_of(released, "combiners"), rows_of(released, "jobs")
    with contextlib.closing(open_database(database_url)) as database:
        assert rows_of(database, "jobs").keys() == jobs.keys()
        now = rows_of(database, "combiners")
        assert all(row.items() <= now[key].items() for key, row in combiners.items())
        listed = list_combiners(database, 100, 0).items
        name = None if release.name == "0.1.0" else "pets"
        assert {(one.problem, one.name) for one in listed} == {("classification", name)}


@pytest.mark.parametrize("release", FOLDERS, ids=lambda path: path.name)
def test_a_job_that_was_queued_still_runs(release, database_url, start_server, start_worker):
    back_end = "sqlite" if database_url.startswith("sqlite") else "postgres"
    restore(release, back_end, database_url)
    if back_end == "postgres":
        start_worker(wait=False, database_url=database_url)
    server = start_server(database_url=database_url)
    job = wait_for_job(server, f"/jobs/{expected_of(release)[back_end]['queued_job']}")
    if alias := expected_of(release)[back_end].get("alias"):
        found = server.client.get(f"/aliases/{alias}").json()["combiner"]
        assert found == expected_of(release)[back_end]["combiner_id"]
    expected = fit(**fit_body()).combiner.weights
    np.testing.assert_allclose(job["result"]["combiner"]["weights"], expected, rtol=1e-12)


@pytest.mark.parametrize(
    "path", sorted(RELEASES.glob("*/tasks.jsonl")), ids=lambda p: p.parent.name
)
def test_an_exported_corpus_is_imported(path, start_server):
    client = start_server().client
    client.post("/tasks/import", content=path.read_bytes()).raise_for_status()
    assert client.get("/tasks/our_task").json()["results"]["random_forest"] == 0.9
