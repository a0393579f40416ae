import copy
import math

import numpy as np
import pytest

from stackweights import Combiner, InputError
from stackweights.core.dataset import Scores
from stackweights.core.fields import Fields
from stackweights.core.target import Target
from stackweights.formulas.blend import BlendFormula

POOL = {"weights": [0.7, 0.3, 0], "exponents": [2, 0.5, 1], "floor": 0.001, "power": 1.2}
OWN_CLASS = [[0.5, 0.25], [-0.2, 0.1], [0, 0]]
CROSSED = [[[0.1, -0.3], [0.2, 0], [0, 0]], [[0, 0.4], [-0.1, 0.6], [0, 0]]]
FORMULA = {
    "components": [
        {"share": 0.4, "offsets": [0.1, -0.1], "linear_pool": POOL},
        {
            "share": 0.3,
            "offsets": [0, 0.2],
            "linear_pool": POOL,
            "log_pool": {"weights": CROSSED, "floor": 0.1},
        },
        {"share": 0.2, "offsets": [0, 0], "log_pool": {"weights": OWN_CLASS, "floor": 0.01}},
        {"share": 0.1, "offsets": [-1, 0]},
    ],
    "margin_scales": [1, 1, 1],
}
MODELS = ["a", "b", "c"]
DOCUMENT = {
    "format": 1,
    "kind": "blend",
    "method": {"name": "auto"},
    "models": MODELS,
    "classes": ["no", "yes"],
    "score_types": dict.fromkeys(MODELS, "probability"),
    **FORMULA,
}
ROW = [[0.8, 0.2], [0.0, 1.0], [0.5, 0.5]]


def shares(values):
    return [value / sum(values) for value in values]


def by_the_manual(p):
    """The documented formula, one number at a time."""
    models, classes, total = range(3), range(2), [0.0, 0.0]
    for part in FORMULA["components"]:
        logits = list(part["offsets"])
        for k in classes:
            if pool := part.get("linear_pool"):
                q = [
                    shares([(pool["floor"] + x) ** pool["exponents"][j] for x in p[j]])
                    for j in models
                ]
                mean = sum(pool["weights"][j] * q[j][k] for j in models)
                logits[k] += pool["power"] * math.log(pool["floor"] + mean)
            if pool := part.get("log_pool"):
                w, z = pool["weights"], np.log(np.add(p, pool["floor"]))
                if np.ndim(w) == 2:
                    logits[k] += sum(w[j][k] * z[j][k] for j in models)
                else:
                    logits[k] += sum(w[k][j][i] * z[j][i] for j in models for i in classes)
        for k, share in enumerate(shares([math.exp(logit) for logit in logits])):
            total[k] += part["share"] * share
    return total


def test_a_blend_follows_the_documented_formula():
    predicted = Combiner.from_dict(DOCUMENT).predict_proba([ROW])
    np.testing.assert_allclose(predicted, [by_the_manual(ROW)], rtol=1e-12)


def test_a_model_with_no_weight_is_not_required():
    combiner = Combiner.from_dict(DOCUMENT)
    assert combiner.required_models == ("a", "b")
    predicted = combiner.predict_proba({"a": [ROW[0]], "b": [ROW[1]]})
    np.testing.assert_allclose(predicted, [by_the_manual(ROW)], rtol=1e-12)


def test_a_blend_writes_what_it_read():
    assert (
        BlendFormula.from_fields(Fields(FORMULA, "combiner"), 3, Target.numbered(2)).to_dict()
        == FORMULA
    )


def test_a_widened_blend_ignores_the_new_models():
    wide = BlendFormula.from_fields(Fields(FORMULA, "combiner"), 3, Target.numbered(2)).widen(
        np.array([3, 0, 1]), 4
    )
    scores = np.array([[ROW[1], ROW[2], [0.99, 0.01], ROW[0]]])
    np.testing.assert_allclose(
        wide.apply(Scores(scores, ("probability",) * 4))[1], [by_the_manual(ROW)]
    )
    assert wide.used().tolist() == [True, False, False, True]


@pytest.mark.parametrize(
    ("path", "value", "field"),
    [
        ((), [], "components"),
        ((), None, "components"),
        ((0,), "pool", "components[0]"),
        ((0, "share"), 0.5, "components"),
        ((0, "share"), -0.4, "components[0].share"),
        ((0, "share"), None, "components[0].share"),
        ((0, "offsets"), [0, 0, 0], "components[0].offsets"),
        ((0, "linear"), POOL, "components[0].linear"),
        ((0, "linear_pool", "weights"), [1, -1, 1], "components[0].linear_pool.weights"),
        ((0, "linear_pool", "exponents"), [1, 1e308, 1], "components[0].linear_pool.exponents"),
        ((0, "linear_pool", "floor"), 0, "components[0].linear_pool.floor"),
        ((0, "linear_pool", "power"), None, "components[0].linear_pool.power"),
        ((2, "log_pool", "weights"), [1, 1, 1], "components[2].log_pool.weights"),
        ((2, "log_pool", "weights"), [[math.nan, 0]] * 3, "components[2].log_pool.weights"),
        ((2, "log_pool", "floor"), "small", "components[2].log_pool.floor"),
    ],
)
def test_a_damaged_document_is_refused_by_field(path, value, field):
    document = place = copy.deepcopy(DOCUMENT)
    *parents, last = ("components", *path)
    for key in parents:
        place = place[key]
    place[last] = value
    with pytest.raises(InputError) as caught:
        Combiner.from_dict(document)
    assert caught.value.field == f"combiner.{field}"
