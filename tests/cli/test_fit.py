import io
import json
import re
import socket
import sys
from pathlib import Path

import numpy as np
import pytest

import stackweights
from support.score_files import MODELS, Sample, as_csv, shuffled, write, write_competition

SAMPLE = Sample(("cat", "dog", "emu"))
FIT = "fit oof_rf.csv oof_svm.csv"
QUICK = f"{FIT} --method type2 --set loss=least_squares --set lambda=0.01"
METHOD = {"name": "type2", "loss": "least_squares", "lambda": 0.01}


@pytest.fixture(autouse=True)
def files(run):
    write_competition(SAMPLE)


def clean_fit(**fields):
    return stackweights.fit(SAMPLE.scores, SAMPLE.labels, models=MODELS, **fields)


def test_the_output_has_roles_verdict_weights_and_held_out_scores(run):
    outcome = run(f"{QUICK} --out c.json --report r.html")
    clean = clean_fit(method=METHOD)
    lines = [re.sub(" +", " ", line.strip()) for line in outcome.out.splitlines()]
    assert lines[:4] == [
        "oof_rf.csv (48 rows; commas)",
        "id id",
        "target label",
        "cat, dog, emu model rf, classes cat, dog, emu",
    ]
    assert clean.report["verdict"]["message"] in lines
    assert "svm " + " ".join(f"{w:.4f}" for w in clean.combiner.weights[1]) in lines
    assert f"equal weights {clean.report['held_out']['equal']['accuracy']:.4f}" in "\n".join(lines)
    assert stackweights.Combiner.load("c.json") == clean.combiner
    assert "oof_svm.csv" in Path("r.html").read_text()


def test_json_is_all_that_goes_to_standard_output(run):
    outcome = run(f"{FIT} --json")
    assert list(outcome.json) == ["id", "combiner", "report", "warnings"]
    assert outcome.json["combiner"] == clean_fit().combiner.to_dict()
    assert outcome.json["report"]["columns"][2]["class"] == "cat"
    assert "model rf" in outcome.err


@pytest.mark.parametrize(
    ("flags", "fields"),
    [
        (
            "--method greedy --set rounds=3 --metric brier --seed 4",
            {"method": {"name": "greedy", "rounds": 3}, "metric": "brier", "seed": 4},
        ),
        ('--method {"name":"greedy"} --max-models 1', {"method": "greedy", "max_models": 1}),
        (
            "--method greedy --cost rf=5 --cost svm=1 --max-cost 2",
            {"method": "greedy", "costs": {"rf": 5, "svm": 1}, "max_cost": 2},
        ),
        (
            "--method equal --score-type svm=margin",
            {"method": "equal", "score_types": {"svm": "margin"}},
        ),
        (
            "--method ensemsp --set lambda1=2 --set lambda2=50 --ordering svm,rf,0.9 --no-prior",
            {
                "method": {"name": "ensemsp", "lambda1": 2, "lambda2": 50},
                "prior": False,
                "orderings": [{"better": "svm", "worse": "rf", "reliability": 0.9}],
            },
        ),
        (
            "--method best_single --fpr 0.2",
            {"method": "best_single", "metric": {"name": "recall_at_fpr", "fpr": 0.2}},
        ),
    ],
)
def test_flags_become_the_fields_of_the_request(run, flags, fields):
    answer = run(f"{FIT} --json --no-evaluate {flags}").json
    clean = clean_fit(evaluate=False, **fields)
    assert answer["combiner"] == clean.combiner.to_dict()
    assert (answer["report"]["metric"], answer["report"]["held_out"]) == (
        clean.report["metric"],
        None,
    )


def test_the_prior_gets_algorithms_and_the_data_sets_meta_features(run):
    features = {"width": SAMPLE.scores[:, 0, 0], "kind": SAMPLE.predicted(1)}
    write({"data.csv": {"target": SAMPLE.labels, **features}})
    flags = "--method ensemsp --set lambda1=2 --set lambda2=1 --algorithm svm=knn --no-evaluate"
    prior = run(f"{FIT} --json {flags} --features data.csv").json["report"]["prior"]
    method = {"name": "ensemsp", "lambda1": 2, "lambda2": 1}
    clean = clean_fit(method=method, algorithms={"svm": "knn"}, features=features, evaluate=False)
    assert prior["neighbours"] == clean.report["prior"]["neighbours"] != []


def test_names_labels_and_classes_from_arguments(run):
    two = Sample((0, 1))
    write({"a=b.csv": {"id": two.ids, "p": 1 - two.scores[:, 0, 1]}})
    write({"train.csv": shuffled({"id": two.ids, "age": two.ids % 7, "churn": two.labels})})
    flags = "--labels train.csv --label-column churn --positive-class 0 --method equal --json"
    answer = run(f"fit =1+1=a=b.csv a=b.csv {flags}").json
    assert answer["combiner"]["models"] == ["=1+1", "a=b"]
    assert answer["combiner"]["positive_class"] == 0
    assert answer["report"]["held_out"]["combiner"]["roc_auc"] > 0.8


def test_standard_input_is_a_file(run, monkeypatch):
    table = as_csv({"y": SAMPLE.labels, **SAMPLE.wide()})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(table)))
    assert run("fit - --method equal --json").json["combiner"]["models"] == list(MODELS)


def test_progress_shows_only_on_a_terminal(run, monkeypatch):
    assert run(QUICK).err == ""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    outcome = run(f"{QUICK} --json")
    assert re.search(r"\d+%", outcome.err)
    assert outcome.json["combiner"]["kind"] == "linear"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("missing.csv", "'missing.csv' does not exist"),
        ("--method typ2", "Did you mean 'type2'?"),
        ("--method type2 --set lambda=-1", "lambda"),
        ("--method {", "not a JSON object"),
        ("--method missing.json", "missing.json: No such file"),
        ("--set lambda", "NAME=VALUE"),
        ("--positive-class fox", "--positive-class is 'fox'"),
        ("--classes cat,dog", "--classes"),
        ("--metric recall_at_fpr", "--fpr"),
        ("--ordering rf", "BETTER,WORSE"),
        ("--out nowhere/c.json", "folder that does not exist"),
        ("--out oof_rf.csv", "also an input"),
        ("--detach", "needs --url"),
        ("--url localhost:eighty", "localhost:eighty"),
    ],
)
def test_errors_are_short_and_name_the_fix(run, flags, words):
    outcome = run(f"{FIT} --json {flags}")
    assert words in outcome.error
    assert outcome.out == ""


def test_limits_are_settings(run, monkeypatch):
    monkeypatch.setenv("STACKWEIGHTS_MAX_CELLS", "100")
    assert "STACKWEIGHTS_MAX_CELLS" in run(FIT).error


def test_a_service_that_is_down_is_one_line(run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert url in run(f"{FIT} --json --url {url}").error


def test_a_service_gives_what_a_local_fit_gives(run, server):
    local = run(f"{QUICK} --json").json
    remote = run(f"{QUICK} --json --url {server.url}").json
    uploads = [("files", (name, Path(name).read_bytes())) for name in FIT.split()[1:]]
    uploaded = server.client.post(
        "/fit-weights", files=uploads, data={"options": json.dumps({"method": METHOD})}
    ).json()
    for answer in (remote, uploaded):
        np.testing.assert_allclose(answer["combiner"]["weights"], local["combiner"]["weights"])
        assert answer["report"]["columns"] == local["report"]["columns"]
    assert run(f"{QUICK} --json --no-store --url {server.url}").json["id"] is None

    predict = f"predict {remote['id']} test_rf.csv test_svm.csv --json --url {server.url}"
    np.testing.assert_allclose(
        run(predict).json["probabilities"],
        clean_fit(method=METHOD).combiner.predict_proba(SAMPLE.scores),
    )
    assert run(f"export {remote['id']} --format json --url {server.url}").json == remote["combiner"]


def test_a_detached_fit_can_be_waited_for_with_a_key(run, start_server, monkeypatch):
    server = start_server(auth="required")
    assert "key" in run(f"{QUICK} --json --url {server.url}").error
    key = server.create_key("read", "fit")
    job = run(f"{QUICK} --detach --url {server.url} --api-key {key}").out.strip()
    monkeypatch.setenv("STACKWEIGHTS_API_KEY", key)
    assert run(f"wait {job} --url {server.url} --out c.json").status == 0
    expected = clean_fit(method=METHOD).combiner.weights
    np.testing.assert_allclose(stackweights.Combiner.load("c.json").weights, expected)
