"""Combiners that are equally good by symmetry, for a test and for a benchmark."""

import numpy as np
from scipy.special import expit

from stackweights import Combiner, evaluate


def claims_between_equals(
    runs, n_rows, challengers, metric, *, positives=0.5, group_size=1, lead=0.0
):
    """In how many runs a gain is claimed. Each combiner leans on another of models that are alike.

    `lead` makes the first challenger's model the better one, to measure the power instead.
    """
    n_models, claims = challengers + 1, 0
    described = {"format": 1, "kind": "linear", "classes": [0, 1]}
    described["models"] = [f"m{j}" for j in range(n_models)]
    mixes = 0.8 * np.eye(n_models) + 0.2 / n_models
    combiners = [Combiner.from_dict(described | {"weights": mix.tolist()}) for mix in mixes]
    groups = np.arange(n_rows) // group_size
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        labels = (rng.random(n_rows) < positives).astype(int)
        labels[:2] = 0, 1
        # Within a group, each model's skill is off in the same direction.
        skill = 1 + rng.normal(0, 0.5, (n_rows, n_models))[groups] + lead * np.eye(n_models)[1]
        noise = rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, n_models))
        logits = (2 * labels[:, None] - 1) * skill + noise + np.log(positives / (1 - positives))
        given = {"metric": metric, "groups": groups if group_size > 1 else None}
        claims += evaluate(combiners, expit(logits), labels, **given)["verdict"]["code"] == "better"
    return claims
