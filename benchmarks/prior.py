"""How often each similarity orders two algorithms correctly on a task that it has never seen.

The shipped corpus is split by family. The held-out families are in neither the history nor the
training of the scaler and the similarities.
"""

import argparse
import itertools
from collections import defaultdict

import numpy as np

from benchmarks.harness import print_table
from stackweights.prior import SIMILARITIES, Prior, Task, answer_soi, shipped_prior

VIEWS = {
    "all meta-features": None,
    "rows, features, classes": ("n_samples", "n_features", "n_classes"),
    "rows, classes": ("n_samples", "n_classes"),
}
GAIN_TARGET = 0.05


def order_accuracy(prior: Prior, task: Task, metric: str, view: str, similarity: str) -> float:
    """The share of the task's untied pairs that are ordered correctly. No ordering earns half."""
    measured = next(one for one in task.measurements if one.metric == metric)
    sign = 1 if measured.higher_is_better else -1
    scores = {name: sign * score for name, score in measured.results.items()}
    meta = {name: task.meta[name] for name in VIEWS[view] or task.meta}
    fields = {"meta": meta, "algorithms": list(scores), "similarity": similarity, "metric": metric}
    orderings = answer_soi(prior, fields)["orderings"]
    lead = sum(np.sign(scores[one["better"]] - scores[one["worse"]]) for one in orderings)
    untied = sum(a > b for a in scores.values() for b in scores.values())
    return 0.5 + lead / untied / 2


def held_out_accuracies(
    corpus: Prior, n_folds: int | None, metrics: list[str]
) -> tuple[dict[tuple[str, str, str], np.ndarray], list[str]]:
    """[tasks] accuracies by metric, view and similarity, and each task's family."""
    families = np.random.default_rng(0).permutation(sorted({t.family for t in corpus.tasks}))
    accuracies, scored = defaultdict(list), []
    for fold in np.array_split(families, min(n_folds or len(families), len(families))):
        prior = corpus.without(fold.tolist())
        for task in (task for task in corpus.tasks if task.family in fold):
            scored.append(task.family)
            for case in itertools.product(metrics, VIEWS, SIMILARITIES):
                accuracies[case].append(order_accuracy(prior, task, *case))
    return {key: np.array(values) for key, values in accuracies.items()}, scored


def with_error(values: np.ndarray, families: list[str], sign: str = "") -> str:
    """The mean and its standard error, with each family as one independent draw."""
    sums = np.bincount(np.unique(families, return_inverse=True)[1], values - values.mean())
    error = np.sqrt(len(sums) / (len(sums) - 1) * (sums @ sums)) / len(values)
    return f"{values.mean():{sign}.3f} ± {error:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, help="folds of families (default: one per family)")
    parser.add_argument("--metrics", nargs="+", default=["accuracy", "log_loss"])
    arguments = parser.parse_args()
    accuracies, families = held_out_accuracies(shipped_prior(), arguments.folds, arguments.metrics)
    print(f"{len(families)} tasks in {len(set(families))} families\n")
    learned = [name for name in SIMILARITIES if name != "uniform"]
    rows = []
    for metric, view in ((metric, view) for metric in arguments.metrics for view in VIEWS):
        uniform = accuracies[metric, view, "uniform"]
        gains = {name: accuracies[metric, view, name] - uniform for name in learned}
        best = max(gain.mean() for gain in gains.values())
        cells = [
            f"{accuracies[metric, view, name].mean():.3f} ({with_error(gain, families, '+')})"
            for name, gain in gains.items()
        ]
        met = (best >= GAIN_TARGET, gains["mlpu"].mean() >= 0)
        verdicts = ["yes" if one else "no" for one in met]
        rows.append([metric, view, with_error(uniform, families), *cells, *verdicts])
    targets = [f"best gain ≥ {GAIN_TARGET}", "mlpu ≥ uniform"]
    print_table(["ordered by", "given", "uniform", *learned, *targets], rows)


if __name__ == "__main__":
    main()
