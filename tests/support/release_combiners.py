"""A combiner of every kind and decision rule, each with what it predicts."""

import json

import numpy as np

import stackweights
from support.problems import example, ordinal
from support.simulated import simulate, with_gaps

CLASSES = np.array(["cat", "dog", "é"])
# Each kind of combiner, shape of weights and rule of decision: classes, and the fit's fields.
FITS = {
    "blend": (3, {}),
    "blend_threshold": (2, {"metric": "f1"}),
    "blend_offsets": (3, {"metric": "balanced_accuracy"}),
    "blend_off_centre": (3, {}),
    "rule_off_centre": (3, {"method": "equal"}),
    "linear_type1": (2, {"method": "type1"}),
    "linear_type2": (3, {"method": "type2"}),
    "linear_type3": (3, {"method": "type3"}),
    "ensemsp": (2, {"method": "ensemsp"}),
    "greedy": (3, {"method": "greedy"}),
    "ranks": (3, {"method": "rank_mean"}),
    "least_cost": (3, {"metric": {"name": "cost", "matrix": [[0, 1, 1], [3, 0, 1], [5, 2, 0]]}}),
    **{
        f"rule_{rule}": (3, {"method": rule})
        for rule in ("equal", "product", "max", "min", "median", "vote", "weighted_vote")
    },
}


def mixed_scores(n_rows, n_classes, seed, is_off_centre=False):
    """One model of each score type, and the labels."""
    scores, labels = simulate(n_rows, 4, n_classes, seed=seed)
    by_model = {
        "random_forest": scores[:, 0].round(4),
        "svm": (np.log(scores[:, 1]) + 1).round(4),
        "mlp": (100 * scores[:, 2]).round(2),
        "decision_tree": CLASSES[scores[:, 3].argmax(axis=1)],
    }
    if is_off_centre:
        by_model["svm"][:, 0] += 30
        by_model["mlp"][:, 1:] /= 10_000
    return {name: part.tolist() for name, part in by_model.items()}, CLASSES[labels].tolist()


def prediction_case(combiner, is_off_centre=False):
    scores = mixed_scores(6, len(combiner.classes), 1, is_off_centre)[0]
    labels, probabilities = combiner.predict_with_proba(scores)
    return {"scores": scores, "labels": labels.tolist(), "probabilities": probabilities.tolist()}


def write_classifiers(folder):
    expected = {}
    for name, (n_classes, fields) in FITS.items():
        is_off_centre = name.endswith("off_centre")
        data = mixed_scores(300, n_classes, 0, is_off_centre)
        types = {"mlp": "percent"}
        combiner = stackweights.fit(*data, evaluate=False, score_types=types, **fields).combiner
        combiner.save(folder / f"{name}.json")
        expected[name] = prediction_case(combiner, is_off_centre)
    return expected


def other_fits():
    """By name, the fields of a fit."""
    classes, labels = example("classification"), example("multilabel")
    votes = with_gaps(classes["scores"].argmax(axis=2), 0.3)
    numbers, grades = ordinal.numbers(200, 0, 4)
    earlier = stackweights.fit(**example("classification", 500, seed=3))
    return {
        "gaps": classes | {"scores": with_gaps(classes["scores"], 0.3), "missing": "skip"},
        "vote_blend": classes | {"scores": votes, "missing": "skip", "method": "dawid_skene"},
        "mixture": example("classification", 30) | {"related": [earlier]},
        "graded": {"scores": numbers, "labels": grades, "problem": "ordinal"},
        "graded_classes": example("ordinal"),
        **{
            f"labels_{m}": labels | {"method": m, "metric": "f1"}
            for m in ("auto", "greedy", "linear")
        },
        **{
            f"{problem}_{method}": example(problem) | {"method": method}
            for problem in ("regression", "quantile")
            for method in ("auto", "median", "linear")
        },
    }


def answer_to(combiner, request):
    """As JSON, without the warnings, whose words may change."""
    answer = {**combiner._answer(request), "warnings": None}
    return json.loads(json.dumps(answer, default=lambda array: array.tolist()))


def write_others(folder):
    """Each is asked about complete rows, about rows with gaps, and for coverage if it gives any."""
    expected = {}
    for name, fields in other_fits().items():
        combiner = stackweights.fit(**fields).combiner
        combiner.save(folder / f"{name}.json")
        rows = fields["scores"][:6].round(4)
        gappy = with_gaps(rows, 0.3, seed=1)
        requests = [{"scores": rows}, {"scores": gappy, "missing": "skip"}]
        if "conformal" in combiner.to_dict():
            requests.append({"scores": rows, "coverage": 0.8})
        for request in requests:
            request["scores"] = np.where(
                np.isnan(request["scores"]), None, request["scores"]
            ).tolist()
        expected[name] = {"exchanges": [[one, answer_to(combiner, one)] for one in requests]}
    return expected
