"""How well the corpus advises on tasks that it has never seen.

The shipped corpus is split by family. The held-out families are in neither the history nor the
training of the scalers and the similarities.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import print_table
from stackweights.prior import SIMILARITIES, Prior, Task, answer_soi, shipped_prior
from stackweights.prior.answers import SoiAnswer

CASES = [
    ("accuracy", "all meta-features"),
    ("accuracy", "sizes"),
    ("log_loss", "all meta-features"),
    ("log_loss", "sizes"),
    ("roc_auc", "all meta-features"),
    ("rmse", "all meta-features"),
]
SIZES = ("n_samples", "n_features", "n_classes")
OBSERVED = 3
TRIES = 3
CLOSE_ENOUGH = 0.005

Finding = tuple[tuple[str, str], float]  # a table's row and column, and the value on one task


def results_of(task: Task, metric: str) -> dict[str, float]:
    return next((dict(one.results) for one in task.measurements if one.metric == metric), {})


def order_accuracy(answer: SoiAnswer, results: dict[str, float], metric: str) -> float:
    """The share of the untied pairs that are ordered correctly. No ordering earns half."""
    sign = -1 if metric in ("log_loss", "rmse") else 1
    pairs = [(one["better"], one["worse"]) for one in answer["orderings"]]
    lead = sum(np.sign(results[a] - results[b]) for a, b in pairs if {a, b} <= results.keys())
    untied = sum(a > b for a in results.values() for b in results.values())
    return 0.5 + sign * lead / max(untied, 1) / 2


def by_similarity(prior: Prior, task: Task) -> Iterator[Finding]:
    for metric, view in CASES:
        if results := results_of(task, metric):
            meta = {k: v for k, v in task.meta.items() if view != "sizes" or k in SIZES}
            fields = {"meta": meta, "algorithms": list(results), "metric": metric}
            for similarity in SIMILARITIES:
                answer = answer_soi(prior, fields | {"similarity": similarity})
                yield (f"{metric}, {view}", similarity), order_accuracy(answer, results, metric)


def with_observed(prior: Prior, task: Task, rng: np.random.Generator) -> Iterator[Finding]:
    """Three algorithms at random are observed, in the task's own metric."""
    results, metric = dict(task.results), task.metric
    seen = rng.choice(list(results), OBSERVED, replace=False).tolist()
    untried = {name: score for name, score in results.items() if name not in seen}
    for view, meta in (("all meta-features", task.meta), ("no meta-features", {})):
        fields = {"meta": meta, "algorithms": list(results), "metric": metric}
        before = answer_soi(prior, fields)
        after = answer_soi(prior, fields | {"observed": {name: results[name] for name in seen}})
        row = f"{metric}, {view}"
        yield (row, "all pairs, before"), order_accuracy(before, results, metric)
        yield (row, "all pairs, after"), order_accuracy(after, results, metric)
        yield (row, "untried pairs, before"), order_accuracy(before, untried, metric)
        yield (row, "untried pairs, after"), order_accuracy(after, untried, metric)


def searches(prior: Prior, task: Task, rng: np.random.Generator) -> Iterator[Finding]:
    """Whether three more tries come close to the best accuracy."""
    results = dict(task.results)
    fields = {"meta": task.meta, "algorithms": list(results)}
    usual = answer_soi(prior, fields | {"similarity": "uniform"})["ranking"]

    def try_next(tried: list[str]) -> list[str]:
        observed = {name: results[name] for name in tried}
        return answer_soi(prior, fields | {"observed": observed})["try_next"]

    for count in (0, OBSERVED):
        seen = rng.choice(list(results), count, replace=False).tolist()
        in_turn = list(seen)
        for _ in range(TRIES):
            in_turn.append(try_next(in_turn)[0])
        plans = {
            "the corpus's average order": seen + [a for a in usual if a not in seen][:TRIES],
            "the first three of try_next": seen + try_next(seen)[:TRIES],
            "asking again after each": in_turn,
        }
        for plan, tried in plans.items():
            shortfall = max(results.values()) - max(results[name] for name in tried)
            yield (f"{count} observed", plan), shortfall <= CLOSE_ENOUGH + 1e-9


def held_out(corpus: Prior, n_folds: int, seed: int) -> Iterator[tuple[Prior, Task]]:
    rng = np.random.default_rng(seed)
    for problem in ("classification", "regression"):
        part = corpus.about(problem)
        families = rng.permutation(sorted({task.family for task in part.tasks}))
        for fold in np.array_split(families, min(n_folds, len(families))):
            prior = part.without(fold.tolist())
            yield from ((prior, task) for task in part.tasks if task.family in fold)


def with_error(values: list[tuple[str, float]]) -> str:
    """The mean and its standard error, with each family as one independent draw."""
    families, numbers = (np.array(column) for column in zip(*values, strict=True))
    sums = np.bincount(np.unique(families, return_inverse=True)[1], numbers - numbers.mean())
    error = np.sqrt(len(sums) / (len(sums) - 1) * (sums @ sums)) / len(numbers)
    return f"{numbers.mean():.3f} ± {error:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=int, default=10, help="folds of families")
    parser.add_argument("--draws", type=int, default=3, help="of the observed algorithms")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    tables: dict[str, dict[tuple[str, str], list]] = defaultdict(lambda: defaultdict(list))
    for prior, task in held_out(shipped_prior(), arguments.folds, arguments.seed):
        found = [("pairs ordered correctly", by_similarity(prior, task))]
        for _ in range(arguments.draws):
            found.append(("with three observed", with_observed(prior, task, rng)))
            if task.metric == "accuracy":
                found.append(("within 0.5 points of the best", searches(prior, task, rng)))
        for title, findings in found:
            for cell, value in findings:
                tables[title][cell].append((task.family, float(value)))
        is_outside = "outside_corpus" in str(answer_soi(prior, {"meta": task.meta})["warnings"])
        tables["warned"][task.problem, "outside_corpus"].append((task.family, float(is_outside)))
    for title, cells in tables.items():
        rows, columns = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
        lines = ([row, *(with_error(cells[row, column]) for column in columns)] for row in rows)
        print_table([title, *columns], lines)
        print()


if __name__ == "__main__":
    main()
