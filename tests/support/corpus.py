"""Small corpora whose answers are known."""

import numpy as np

from stackweights.prior import Task


def planted_tasks(count=60, seed=0):
    """`knn` beats `lda` on large tasks and loses on small ones. The domain follows the size."""
    rng = np.random.default_rng(seed)
    tasks = []
    for i in range(count):
        large = i % 2 == 1
        n_samples = float(np.exp(rng.normal(10 if large else 5, 0.4)))
        meta = {
            "n_samples": n_samples,
            "samples_per_feature": n_samples / rng.integers(5, 50),
            "missing_share": rng.uniform(),
            "binary_share": rng.uniform(),
        }
        results = {"knn": 0.8 if large else 0.6, "lda": 0.7}
        tasks.append(
            Task(f"t{i:02}", domain="big" if large else "small", meta=meta, results=results)
        )
    return tasks


def task_fields(name="mine", **changes):
    """A task as a user would post it."""
    return {
        "name": name,
        "meta": {"n_samples": 1000, "n_features": 24, "n_classes": 2},
        "metric": "accuracy",
        "results": {"decision_tree": 0.9, "random_forest": 0.7, "house_net": 0.8},
        **changes,
    }


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def signed_reliability(answer, a, b):
    """Q(a ≻ b) in an answer of `/soi`."""
    found = {(one["better"], one["worse"]): one["reliability"] for one in answer["orderings"]}
    return found[a, b] if (a, b) in found else -found[b, a]
