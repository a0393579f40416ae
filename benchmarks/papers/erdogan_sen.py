"""Rerun Tables I and II of Erdogan and Sen: python -m benchmarks.papers.erdogan_sen --data FOLDER

Each cell is test accuracy in percent: our mean ± standard error over repeats, then (the paper's).
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import stackweights
from benchmarks.papers.cache import Arrays, cached
from benchmarks.papers.erdogan_sen_learners import SCENARIOS, SETS, base_scores
from benchmarks.papers.published import ERDOGAN_SEN
from benchmarks.papers.tables import cell, parse_arguments, section, wins

REPEATS = 5
LAMBDAS = np.logspace(-5, -1, 9)
COMBINERS = [(loss, kind) for loss in ("least_squares", "hinge") for kind in (1, 2, 3)]
COLUMNS = ["EW", "LS 1", "LS 2", "LS 3", "hinge 1", "hinge 2", "hinge 3"]
TABLES = {"experts": "Table I, one expert per class", "kinds": "Table II, six kinds of model"}
CHOICES = {"honest": "λ by cross-validation", "oracle": "λ chosen on the test set, as in the paper"}

# What is subtracted from what, as groups of columns that are each averaged.
CONTRASTS = {
    "hinge − equal weights": ([4, 5, 6], [0]),
    "least squares − equal weights": ([1, 2, 3], [0]),
    "hinge − least squares": ([4, 5, 6], [1, 2, 3]),
    "hinge: type 2 − type 1": ([5], [4]),
    "hinge: type 2 − type 3": ([5], [6]),
    "hinge: type 3 − type 1": ([6], [4]),
    "least squares: type 3 − types 1 and 2": ([3], [1, 2]),
}


def accuracy_of(base: Arrays, method: Any) -> float:
    fitted = stackweights.fit(
        base["scores"], base["labels"], method=method, folds=base["folds"], evaluate=False
    )
    return 100 * float(np.mean(fitted.combiner.predict(base["test_scores"]) == base["test_labels"]))


def run_combiners(base: Arrays) -> Arrays:
    """The accuracy of each column, with λ chosen in each of the two ways."""
    equal = accuracy_of(base, "equal")
    honest, oracle = [equal], [equal]
    for loss, kind in COMBINERS:
        method = {"name": "linear", "type": kind, "loss": loss}
        honest.append(accuracy_of(base, method))
        tried = [accuracy_of(base, method | {"lambda": value}) for value in LAMBDAS]
        oracle.append(max(honest[-1], *tried))
    single = (base["test_scores"].argmax(axis=2) == base["test_labels"][:, None]).mean(axis=0)
    return {"honest": np.array(honest), "oracle": np.array(oracle), "single": 100 * single.max()}


def measure(data: Path, cache: Path, scenario: str, repeats: int) -> Arrays:
    """Each of the results of `run_combiners` as [set, repeat, ...]."""
    runs = []
    for name in SETS:
        for repeat in range(repeats):
            print(f"{scenario}, {name}, repeat {repeat}", file=sys.stderr)
            base = base_scores(data, cache, scenario, name, repeat)
            path = cache / "erdogan_sen" / "combiners" / f"{scenario}-{name}-{repeat}.npz"
            runs.append(cached(path, partial(run_combiners, base)))
    return {
        key: np.reshape([run[key] for run in runs], (len(SETS), repeats, *value.shape))
        for key, value in runs[0].items()
    }


def accuracy_rows(scenario: str, results: Arrays, choice: str) -> Iterator[list[str]]:
    for name, ours, single in zip(SETS, results[choice], results["single"], strict=True):
        yield [name, *map(cell, ours.T, ERDOGAN_SEN[scenario][name]), cell(single)]


def contrast(table: np.ndarray, first: list[int], second: list[int]) -> np.ndarray:
    return table[..., first].mean(axis=-1) - table[..., second].mean(axis=-1)


def contrast_rows(scenario: str, results: Arrays) -> Iterator[list[str]]:
    published = np.array([ERDOGAN_SEN[scenario][name] for name in SETS])
    for title, sides in CONTRASTS.items():
        row = [title]
        for choice in CHOICES:
            gains = contrast(results[choice], *sides)
            row += [cell(gains.mean(axis=0), sign="+"), wins(gains.mean(axis=1))]
        theirs = contrast(published, *sides)
        yield [*row, f"{theirs.mean():+.2f}", wins(theirs)]


def main() -> None:
    arguments = parse_arguments(__doc__, "erdogan_sen", REPEATS)
    print(f"Test accuracy in percent: ours ± standard error of {arguments.repeats} repeats (paper)")
    for scenario in SCENARIOS:
        results = measure(arguments.data, arguments.cache, scenario, arguments.repeats)
        for choice, how in CHOICES.items():
            header = ["set", *COLUMNS, "best model on the test set"]
            section(f"{TABLES[scenario]}: {how}", header, accuracy_rows(scenario, results, choice))
        sources = ("cross-validated λ", "test-set λ", "paper")
        header = ["difference", *(text for one in sources for text in (one, "sets +/=/−"))]
        section(f"{TABLES[scenario]}: mean differences", header, contrast_rows(scenario, results))
        optimism = (results["oracle"] - results["honest"])[..., 1:].mean(axis=(0, 2))
        print(f"\nChoosing λ on the test set adds {cell(optimism)} points on average.")


if __name__ == "__main__":
    main()
