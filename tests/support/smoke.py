"""One use of each dependency, through the installed package. `scripts/test-lowest` runs this."""

import contextlib
import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import stackweights
from support.http import ASYNC, wait_for_job
from support.postgres import Postgres
from support.problems import PROBLEMS, example
from support.processes import Server, Worker
from support.simulated import simulate

SCORES, LABELS = simulate(600, 3, 2)
CONIC = {"name": "type1", "penalty": "lp", "p": 1.5, "lambda": 0.01}
EXPECTED = stackweights.fit(SCORES, LABELS).combiner.predict_proba(SCORES)


def use_the_library():
    for method in ("auto", "type2", "lpboost", "ensemsp", "greedy", CONIC):
        combiner = stackweights.fit(SCORES, LABELS, method=method, evaluate=False).combiner
        assert np.mean(combiner.predict(SCORES) == LABELS) > 0.6, method
    members = [("linear", LogisticRegression()), ("bayes", GaussianNB())]
    features = SCORES[:, :, 1]
    assert (
        stackweights.StackedClassifier(members).fit(features, LABELS).score(features, LABELS) > 0.6
    )


def fit_each_problem(folder):
    for problem in PROBLEMS:
        fields = example(problem)
        combiner = stackweights.fit(**fields).combiner
        combiner.save(path := folder / f"{problem}.json")
        loaded, scores = stackweights.Combiner.load(path), fields["scores"]
        np.testing.assert_array_equal(loaded.predict(scores), combiner.predict(scores))


def use_the_command(folder):
    table = pa.table({"label": LABELS, **{name: SCORES[:, i, 1] for i, name in enumerate("abc")}})
    pyarrow.parquet.write_table(table, folder / "oof.parquet")
    pyarrow.csv.write_csv(table, folder / "oof.csv")
    for line in (
        "--help",
        "fit --help",
        "fit oof.parquet --out fit.json",
        "predict fit.json oof.csv --out predictions.csv",
    ):
        command = [sys.executable, "-m", "stackweights", *line.split()]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    assert pyarrow.csv.read_csv(folder / "predictions.csv").num_rows == len(LABELS)


def use_the_service(server, folder):
    client = server.wait().client
    body = json.dumps({"scores": SCORES.tolist(), "labels": LABELS.tolist()}).encode()
    headers = ASYNC | {"Content-Encoding": "gzip"}
    queued = client.post("/fit-weights", content=gzip.compress(body), headers=headers)
    stored = wait_for_job(server, queued.raise_for_status().headers["location"])["result"]["id"]
    answer = client.post("/predict", json={"combiner": stored, "scores": SCORES.tolist()})
    np.testing.assert_allclose(answer.json()["probabilities"], EXPECTED)
    upload = {"files": ("oof.csv", (folder / "oof.csv").read_bytes())}
    client.post("/fit-weights", files=upload, data={"name": "smoke"}).raise_for_status()
    of_combiner = (f"/combiners/{stored}/{end}" for end in ("report", "export?format=onnx"))
    for path in ("/", "/ready", "/metrics", "/docs", "/openapi.json", "/combiners", *of_combiner):
        client.get(path).raise_for_status()
    assert stackweights.Client(server.url).fit(SCORES, LABELS).id
    assert not server.events("internal_error"), server.log()


def main():
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        use_the_library()
        fit_each_problem(folder)
        use_the_command(folder)
        url = stack.enter_context(Postgres()).create_database()
        stack.callback(Worker(folder, database_url=url).stop)
        for settings in ({"warm_up": True}, {"database_url": url}):
            stack.callback((server := Server(folder, **settings)).stop)
            use_the_service(server, folder)
    print("The library, the command and the service work.")


if __name__ == "__main__":
    main()
