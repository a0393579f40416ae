"""Combiners that are equally good by symmetry, for a test and for a benchmark."""

import numpy as np
from scipy.special import expit

from stackweights import Combiner, evaluate

_FOR_CLASSES = {"format": 1, "kind": "linear", "classes": [0, 1]}
_FOR_NUMBERS = {"format": 2, "kind": "weighted_values", "problem": "regression", "intercept": [0]}


def claims_between_equals(runs, n_rows, challengers, metric, *, group_size=1, lead=0.0, **special):
    """In how many runs a gain is claimed. Each combiner leans on another of models that are alike.

    `lead` makes the first challenger's model the better one, to measure the power instead.
    """
    n_models, claims = challengers + 1, 0
    described, draw = (_FOR_NUMBERS, _numbers) if "degrees" in special else (_FOR_CLASSES, _classes)
    described = described | {"models": [f"m{j}" for j in range(n_models)]}
    mixes = 0.8 * np.eye(n_models) + 0.2 / n_models
    combiners = [Combiner.from_dict(described | {"weights": mix.tolist()}) for mix in mixes]
    groups = np.arange(n_rows) // group_size
    given = {"metric": metric, "groups": groups if group_size > 1 else None}
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        # Within a group, each model's skill is off in the same direction.
        skill = 1 + rng.normal(0, 0.5, (n_rows, n_models))[groups] + lead * np.eye(n_models)[1]
        found = evaluate(combiners, *draw(rng, skill, **special), **given)
        claims += found["verdict"]["code"] == "better"
    return claims


def _classes(rng, skill, positives=0.5):
    labels = (rng.random(len(skill)) < positives).astype(int)
    labels[:2] = 0, 1
    noise = rng.normal(size=(len(skill), 1)) + rng.normal(size=skill.shape)
    logits = (2 * labels[:, None] - 1) * skill + noise + np.log(positives / (1 - positives))
    return expit(logits), labels


def _numbers(rng, skill, degrees):
    """Errors from Student's t, whose tails are the heavier the fewer the `degrees`."""
    labels = rng.normal(size=len(skill))
    return labels[:, None] + rng.standard_t(degrees, skill.shape) * np.exp(-skill), labels
