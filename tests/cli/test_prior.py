import gzip
import json

import numpy as np
import pytest

from stackweights.cli import main
from stackweights.prior import compute_meta, shipped_prior, soi
from support.corpus import codes, signed_reliability, task_fields

FEATURES = np.random.default_rng(0).normal(size=(30, 2)).round(3)
LABELS = ["yes" if value > 0 else "no" for value in FEATURES[:, 0]]
TABLE = "a,b,target\n" + "".join(
    f"{a},{b},{y}\n" for (a, b), y in zip(FEATURES, LABELS, strict=True)
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command on a database of its own, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STACKWEIGHTS_DATABASE_URL", f"sqlite:///{tmp_path / 'corpus.db'}")

    def command(line, status=0):
        assert main(line.split()) == status, capsys.readouterr()
        return capsys.readouterr()

    return command


def test_soi_needs_no_database_and_makes_none(run, tmp_path, monkeypatch):
    monkeypatch.delenv("STACKWEIGHTS_DATABASE_URL")
    for variable in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    printed = run("soi --meta n_samples:1000 --meta n_classes:2 --algorithms tree,rf,mine")
    assert printed.out.startswith("Ranking: random_forest > decision_tree\n")
    assert "'mine'" in printed.err
    assert list(tmp_path.iterdir()) == []


def test_soi_from_a_raw_data_file_here_or_on_a_server(run, tmp_path, server):
    (tmp_path / "data.csv").write_text(TABLE)
    expected = soi(features=FEATURES, labels=LABELS)
    assert json.loads(run("soi data.csv --json").out) == expected
    assert "Adjacent pairs" in run("soi data.csv").out
    remote = server.client.post("/soi", json={"meta": compute_meta(FEATURES, LABELS)}).json()
    assert json.loads(run(f"soi data.csv --json --url {server.url}").out) == remote


def test_soi_says_what_to_try_next(run):
    first = soi(observed={"rf": 0.81, "lr": 0.85}, domain="image")["try_next"][0]
    printed = run("soi --observed rf:0.81 --observed lr:0.85 --domain image").out
    assert f"best so far: {first} (" in printed


def test_the_life_of_a_task(run, tmp_path):
    (tmp_path / "task.json").write_text(json.dumps(task_fields(meta={"n_classes": 7})))
    (tmp_path / "data.csv").write_text(TABLE)
    assert run("corpus add task.json").out == "Tasks: 1 added.\n"
    assert "--replace" in run("corpus add task.json --data data.csv", status=1).err
    run("corpus add task.json --data data.csv --replace")
    meta = json.loads(run("corpus show mine").out)["meta"]
    assert meta == compute_meta(FEATURES, LABELS) | {"n_classes": 7}
    assert run("corpus list --family mine").out.splitlines()[1].split()[2:5] == ["30", "2", "7"]

    run("corpus export --out all.json")
    run("corpus delete mine iris")
    assert (
        codes(json.loads(run("soi --algorithms house_net,rf --json").out))[0] == "unknown_algorithm"
    )
    kept = len(shipped_prior().tasks) - 1
    assert run("corpus import all.json").out == f"Tasks: 2 added, {kept} unchanged.\n"
    assert run("corpus export").out == (tmp_path / "all.json").read_text()

    assert "corpus activate 2" in run("corpus train").out
    run("corpus activate 2")
    assert run("corpus models").out.splitlines()[1].split()[:2] == ["2", "yes"]
    assert json.loads(run("soi --meta n_classes:2 --json").out)["similarity"]["version"] == 2


def test_a_wide_table_with_a_folder_of_data_sets(run, tmp_path):
    (tmp_path / "results.csv").write_text(
        "dataset,alpha,beta,gamma\nMy-Set,90,80,0\niris,70,,75.5\nfailed,0,,60\n"
    )
    (tmp_path / "sets").mkdir()
    (tmp_path / "sets/my_set.csv.gz").write_bytes(gzip.compress(TABLE.encode()))
    (tmp_path / "sets/MANIFEST.csv").write_text("name,family,domain\nMy-Set,ours,text\n")
    assert "--prefix" in run("corpus import results.csv --data sets", status=1).err
    run("corpus show My-Set", status=1)

    printed = run("corpus import results.csv --data sets --prefix paper/")
    assert printed.out == "Tasks: 2 added.\n"
    assert "left out: 'failed'" in printed.err
    assert "No data set was found for 'iris'" in printed.err
    mine, iris = (json.loads(run(f"corpus show paper/{name}").out) for name in ("My-Set", "iris"))
    assert (mine["family"], mine["domain"], iris["family"]) == ("ours", "text", "iris")
    assert (mine["results"], mine["meta"]) == (
        {"alpha": 90, "beta": 80},
        compute_meta(FEATURES, LABELS),
    )
    answer = json.loads(run("soi --algorithms alpha,beta,gamma --json").out)
    assert answer["ranking"] == ["gamma", "alpha", "beta"]


def test_a_zero_is_a_score_where_lower_is_better(run, tmp_path):
    (tmp_path / "errors.csv").write_text("task;domain;n_samples;alpha;beta\none;text;500;0;0,25\n")
    assert run("corpus import errors.csv --metric error").err == ""
    answer = json.loads(run("soi --algorithms alpha,beta --json").out)
    assert signed_reliability(answer, "alpha", "beta") == 1
    assert json.loads(run("corpus show one").out)["meta"] == {"n_samples": 500}


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("r.csv", "task,a,b\nx,1,2\nx,3,4\n", "a name of its own"),
        ("r.csv", "task,a,b\nx,1,2\ny,3,oops\n", "'oops'"),
        ("r.csv", "task,a,b\nx,1,2\ny,3,inf\n", "the row of 'y'"),
        ("r.csv", "task,a,a\nx,1,2\n", "two columns named 'a'"),
        ("r.csv", "task,a\nx,1\n", "no row with two results"),
        ("r.json", "{", "r.json"),
        ("r.json", '[{"name": "x"}]', "compares nothing"),
    ],
)
def test_a_failed_import_says_why_and_changes_nothing(run, tmp_path, file, content, said):
    (tmp_path / file).write_text(content)
    assert said in run(f"corpus import {file}", status=1).err
    assert "No task is named" in run("corpus show x", status=1).err
