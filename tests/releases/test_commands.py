"""The commands, their flags, outputs and exit statuses."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import stackweights

READING = """--id-column --fold-column --model-column --score-column --ignore-column --by-position
    --decimal --encoding --layout --url --api-key --out --json"""
FLAGS = {
    "": "--version",
    "demo": "",
    "fit": f"""{READING} --labels --report --method --set --metric --fpr --classes --positive-class
        --score-type --max-models --cost --max-cost --algorithm --meta --features --ordering
        --no-prior --no-evaluate --no-store --seed --label-column --group-column --time-column
        --weight-column --models --detach""",
    "predict": f"{READING} --threshold --verbatim",
    "export": "--format --out --url --api-key",
    "wait": "--url --out --report --json --api-key",
    "serve": "--host --port",
    "worker": "",
    "migrate": "",
    "soi": """--meta --algorithms --label-column --similarity --exclude --metric --triples --json
        --url --api-key""",
    "keys create": "--scope --json",
    "keys list": "--json",
    "keys revoke": "",
    "corpus list": "--family --domain --json",
    "corpus show": "",
    "corpus add": "--data --label-column --replace",
    "corpus delete": "",
    "corpus import": """--data --label-column --metric --higher-is-better --lower-is-better
        --keep-zeros --prefix --on-conflict""",
    "corpus export": "--out --family --domain",
    "corpus train": "--activate --seed",
    "corpus models": "--json",
    "corpus activate": "",
}


@pytest.fixture
def files(command, binary, raw_data):
    binary.frame.to_csv("oof.csv", index=False)
    binary.frame.drop(columns="target").to_csv("new.csv", index=False)
    binary.frame[["id", "target"]].to_csv("train.csv", index=False)
    features = pd.DataFrame(raw_data[0], columns=list("abcd"))
    features.assign(target=raw_data[1]).to_csv("data.csv", index=False)


@pytest.mark.parametrize("name", FLAGS)
def test_help_lists_the_flags(command, has, monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "200")
    has(re.findall("--[a-z-]+", command(f"{name} --help").out), f"--help {FLAGS[name]}")


def test_version_and_statuses(command):
    assert stackweights.__version__ in command("--version").out
    assert command("fit --colour red", status=2).err.startswith("Error: ")
    assert command("fit absent.csv", status=1).err.startswith("Error: ")


@pytest.mark.usefixtures("files")
def test_the_fields_of_a_fit_as_flags(command, has):
    answer = command(
        """fit new.csv --labels train.csv --json --method ensemsp --set lambda1=2 --set lambda2=1
        --fpr 0.1 --classes 0,1 --positive-class 1
        --score-type rf=probability --max-models 2 --cost rf=1 --cost svm=1 --cost knn=9
        --max-cost 5 --algorithm svm=svm_linear --meta n_features=4 --features data.csv
        --ordering rf,svm,0.5 --no-prior --no-evaluate --no-store --seed 3"""
    ).json
    has(answer, "id combiner report warnings")
    report, method = answer["report"], answer["combiner"]["method"]
    assert (method["name"], method["lambda1"], method["lambda2"]) == ("ensemsp", 2, 1)
    assert (report["metric"], report["fpr"], report["held_out"]) == ("recall_at_fpr", 0.1, None)
    assert report["orderings"][0]["reliability"] == 0.5
    assert report["importance"]["knn"] == 0
    assert report["columns"]


@pytest.mark.usefixtures("files")
def test_fit_predict_and_export(command, binary, has):
    Path("method.json").write_text('{"name": "greedy", "rounds": 5}')
    fit = "fit oof.csv --method method.json --metric f1 --out c.json --report r.html"
    assert "svm" in command(fit).out
    assert "<html" in Path("r.html").read_text()
    expected = stackweights.Combiner.load("c.json").predict(binary.scores, threshold=0.8)
    assert command("predict c.json new.csv").out.startswith("id,label,0,1\n0,")
    command("predict c.json new.csv --threshold 0.8 --verbatim --out p.csv.gz")
    assert (pd.read_csv("p.csv.gz")["label"] == expected).all()
    command("predict c.json new.csv --threshold 0.8 --out p.parquet")
    assert (pd.read_parquet("p.parquet")["label"] == expected).all()
    has(command("predict c.json new.csv --json").json, "ids labels probabilities classes warnings")
    assert "SELECT" in command("export c.json --format sql").out
    command("export c.json --out c.py")
    assert "def predict_proba" in Path("c.py").read_text()


@pytest.mark.usefixtures("files")
def test_on_a_service(command, url):
    job = command(f"fit oof.csv --method equal --url {url} --detach").out.strip()
    answer = command(f"wait {job} --url {url} --json --out c.json --report r.html").json
    assert stackweights.Combiner.load("c.json").to_dict() == answer["combiner"]
    stored = f"{answer['id']} --url {url}"
    assert command(f"predict {stored} new.csv").out == command("predict c.json new.csv").out
    assert command(f"export {stored} --format json").json == answer["combiner"]


@pytest.mark.usefixtures("files")
def test_soi(command):
    answer = command(
        """soi data.csv --label-column target --meta n_samples:500 --algorithms rf,svm,knn
        --similarity cosine --exclude iris --metric log_loss --triples rf>svm>knn --json"""
    ).json
    assert sorted(answer["ranking"]) == ["knn", "random_forest", "svm_rbf"]
    assert answer["triples"][0]["order"] == ["random_forest", "svm_rbf", "knn"]


@pytest.mark.usefixtures("files")
def test_corpus(command):
    assert "revision" in command("migrate").out
    task = {"name": "mine", "family": "own", "domain": "finance", "results": {"rf": 1, "svm": 0.5}}
    Path("task.json").write_text(json.dumps(task))
    command("corpus add task.json --data data.csv --label-column target --replace")
    assert command("corpus show mine").json["meta"]["n_features"] == 4
    command("corpus export --family own --domain finance --out own.json")
    command("corpus delete mine")
    command("corpus show mine", status=1)
    command("corpus import own.json --on-conflict skip")
    assert "mine" in command("corpus list --family own --domain finance --json").out
    Path("results.csv").write_text("dataset,rf,svm\nloans,0.3,0\n")
    command("corpus import results.csv --prefix a/ --metric cost --lower-is-better --keep-zeros")
    assert command("corpus show a/loans").json["higher_is_better"] is False
    command("corpus activate 1")
    assert '"version"' in command("corpus models --json").out
