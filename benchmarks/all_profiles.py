"""Send every profile through a running service, and its test rows through `/predict`.

Each fit is a plain JSON request with the method's defaults. It passes if the solver reports an
optimum, the report has held-out figures, and the predictions are those of the returned weights.
Passes are kept in `--log`, so a second run repeats only what is missing or failed.
"""

import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from benchmarks.harness import load_profile, parser_with_data, print_table, profile_names
from benchmarks.servers import Server

METHODS = ("type1", "type2", "type3", "lpboost")
CLASS_SCORES = {1: "njk,j->nk", 2: "njk,jk->nk", 3: "njl,kjl->nk"}
HEADER = ["method", "passed", "median s", "longest s", "held-out accuracy", "test accuracy"]

Record = dict[str, Any]


class CheckFailed(Exception):
    """The service refused a request, or its answer is wrong."""


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--url", help="a service to use, in place of starting one")
    parser.add_argument("--log", type=Path, default=Path("all_profiles.jsonl"))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    arguments = parser.parse_args()
    names = profile_names(arguments.data)
    if not names:
        parser.error(f"{arguments.data} has no profiles/*.npz")
    passed = read_log(arguments.log)
    wanted = [(name, method) for name in names for method in arguments.methods]
    with service_at(arguments.url) as url, httpx.Client(base_url=url, timeout=None) as client:
        for name, method in (job for job in wanted if job not in passed):
            try:
                record = check(client, load_profile(arguments.data, name), method)
            except CheckFailed as failure:
                print(f"FAILED {name}, {method}: {failure}", flush=True)
                continue
            passed[name, method] = {"profile": name, "method": method, **record}
            with arguments.log.open("a") as log:
                print(json.dumps(passed[name, method]), file=log)
    records = [passed[job] for job in wanted if job in passed]
    print_table([*HEADER, "warnings"], summarise(records, len(names)))
    sys.exit(len(records) < len(wanted))


@contextmanager
def service_at(url: str | None) -> Iterator[str]:
    if url is not None:
        yield url
        return
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), warm_up=True)
        try:
            yield server.wait().url
        finally:
            server.stop()


def read_log(path: Path) -> dict[tuple[str, str], Record]:
    records = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    return {(record["profile"], record["method"]): record for record in records}


def check(client: httpx.Client, profile: dict[str, np.ndarray], method: str) -> Record:
    body = {field: profile[field].tolist() for field in ("scores", "labels", "folds")}
    body |= {"models": profile["names"].tolist(), "method": method}
    started = time.perf_counter()
    answer = post(client, "/fit-weights", body)
    seconds = time.perf_counter() - started
    test_scores, report = profile["test_scores"], answer["report"]
    prediction = post(
        client, "/predict", {"combiner": answer["id"], "scores": test_scores.tolist()}
    )
    client.delete(f"/combiners/{answer['id']}").raise_for_status()
    if report["solver"]["status"] != "optimal" or report["held_out"] is None:
        raise CheckFailed(f"solver {report['solver']}, held_out {report['held_out']}")
    check_prediction(answer["combiner"], test_scores, prediction)
    return {
        "seconds": seconds,
        "held_out": report["held_out"]["combiner"]["accuracy"],
        "test": float(np.mean(prediction["labels"] == profile["test_labels"])),
        "warnings": sorted({warning["code"] for warning in answer["warnings"]}),
    }


def post(client: httpx.Client, path: str, body: Record) -> Record:
    response = client.post(path, json=body)
    if response.status_code != 200:
        raise CheckFailed(f"{path} answered {response.status_code}: {response.text[:300]}")
    return response.json()


def check_prediction(combiner: Record, scores: np.ndarray, prediction: Record) -> None:
    weights = np.array(combiner["weights"])
    class_scores = np.einsum(CLASS_SCORES[weights.ndim], scores, weights)
    chosen = [combiner["classes"].index(label) for label in prediction["labels"]]
    if not np.allclose(class_scores[np.arange(len(scores)), chosen], class_scores.max(axis=1)):
        raise CheckFailed("a label is not the class with the highest score")
    shares = np.array(prediction["probabilities"], dtype=float)
    if shares.shape != class_scores.shape or shares.min() < 0 or not np.allclose(shares.sum(1), 1):
        raise CheckFailed("the probabilities are not a distribution over the classes")


def summarise(records: list[Record], n_profiles: int) -> Iterator[list[str]]:
    for method in METHODS:
        if own := [record for record in records if record["method"] == method]:
            seconds = [record["seconds"] for record in own]
            warnings = Counter(code for record in own for code in record["warnings"])
            yield [
                method,
                f"{len(own)} of {n_profiles}",
                f"{statistics.median(seconds):.2f}",
                f"{max(seconds):.1f}",
                *(f"{statistics.mean(r[key] for r in own):.4f}" for key in ("held_out", "test")),
                ", ".join(f"{code} {count}" for code, count in warnings.most_common()),
            ]


if __name__ == "__main__":
    main()
