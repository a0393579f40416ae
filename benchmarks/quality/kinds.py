"""Dataset of other kinds, trained on the features of the given ones.

`boosted`: 40 closely related LightGBM models. `experts`: one model per class, each trained on
data in which its class is the majority. As in the given profiles, scores are 5-fold out-of-fold,
and test scores are the mean of the five fold models.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.harness import load_profile

Trainer = Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]

_MOST_FITTING_ROWS = 1_000
_CHECKPOINTS = (15, 30, 60, 100)


def suits(kind: str, profile: dict[str, np.ndarray]) -> bool:
    """Whether the set is large enough to split again, and cheap enough to train on."""
    n_rows, n_features = profile["features"].shape
    n_classes = profile["scores"].shape[2]
    if kind == "boosted":
        return n_rows >= 400 and n_classes <= 5 and n_features <= 80
    return n_rows >= 250 and 3 <= n_classes <= 11 and n_features <= 80


def build(kind: str, data: Path, name: str) -> dict[str, np.ndarray]:
    from sklearn.model_selection import StratifiedKFold, train_test_split

    profile = load_profile(data, name)
    n_classes = profile["scores"].shape[2]
    size = min(_MOST_FITTING_ROWS, len(profile["labels"]) // 2)
    features, test_features, labels, test_labels = train_test_split(
        profile["features"],
        profile["labels"],
        train_size=size,
        stratify=profile["labels"],
        random_state=0,
    )
    held_out, tested, rows = [], [], []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(features, labels):
        scored = np.concatenate([features[test], test_features])
        scores = TRAINERS[kind](features[train], labels[train], scored, n_classes)
        held_out.append(scores[: len(test)])
        tested.append(scores[len(test) :])
        rows.append(test)
    return {
        "scores": np.concatenate(held_out)[np.argsort(np.concatenate(rows))],
        "labels": labels,
        "test_scores": np.mean(tested, axis=0),
        "test_labels": test_labels,
    }


def _boosted(
    features: np.ndarray, labels: np.ndarray, scored: np.ndarray, n_classes: int
) -> np.ndarray:
    """[m, 40, N] from ten random settings, each stopped at four points."""
    import lightgbm

    rng = np.random.default_rng(0)
    objective = {"objective": "multiclass", "num_class": n_classes} if n_classes > 2 else {}
    rows = lightgbm.Dataset(
        features, labels, params={"max_bin": 63, "feature_pre_filter": False, "verbose": -1}
    )
    scores = []
    for seed in range(10):
        settings = {
            "objective": "binary",
            "learning_rate": np.exp(rng.uniform(np.log(0.03), np.log(0.2))),
            "num_leaves": int(rng.choice([4, 6, 10, 16])),
            "min_data_in_leaf": int(rng.choice([5, 10, 20])),
            "feature_fraction": rng.uniform(0.4, 1),
            "extra_trees": seed % 3 == 0,
            "seed": seed,
            "num_threads": 1,
            "force_col_wise": True,
            "verbose": -1,
        }
        model = lightgbm.train(settings | objective, rows, _CHECKPOINTS[-1])
        scores += [model.predict(scored, num_iteration=n, num_threads=1) for n in _CHECKPOINTS]
    stacked = np.stack(scores, axis=1)
    return stacked if n_classes > 2 else np.stack([1 - stacked, stacked], axis=2)


def _experts(
    features: np.ndarray, labels: np.ndarray, scored: np.ndarray, n_classes: int
) -> np.ndarray:
    """[m, N, N] from small forests, each on one class and a quarter of the other rows."""
    from sklearn.ensemble import RandomForestClassifier

    rng = np.random.default_rng(0)
    scores = np.zeros((len(scored), n_classes, n_classes))
    for k in range(n_classes):
        own = labels == k
        rows = own | (rng.random(len(labels)) < 0.25)
        weights = np.where(own[rows], 2 * (rows & ~own).sum() / max(1, own.sum()), 1.0)
        forest = RandomForestClassifier(20, min_samples_leaf=2, random_state=k)
        forest.fit(features[rows], labels[rows], sample_weight=weights)
        scores[:, k, forest.classes_] = forest.predict_proba(scored)
    return scores


TRAINERS: dict[str, Trainer] = {"boosted": _boosted, "experts": _experts}
