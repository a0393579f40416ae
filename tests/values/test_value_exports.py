"""Each export gives the library's numbers, on rows with gaps and wild scores too."""

import numpy as np
import onnxruntime
import pytest

import stackweights
from stackweights.exports import export_combiner
from support.problems import MODELS, example
from support.runtimes import load_python, query_postgres, query_sqlite

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIT, QUANTILES = example("regression"), example("quantile")


def with_gaps(fields, share=0.3):
    scores = fields["scores"].copy()
    scores[np.random.default_rng(0).random(scores.shape[:2]) < share] = np.nan
    return fields | {"scores": scores, "missing": "skip"}


CASES = {
    "auto": FIT,
    "auto on logarithms": FIT | {"metric": "rmsle"},
    "auto with grades": FIT | {"labels": (FIT["labels"] / 10).round() * 10, "metric": "mae"},
    "auto with bounds": FIT | {"labels": FIT["labels"].clip(45, 58)},
    "auto with a cutoff": FIT | {"labels": FIT["labels"] * (FIT["labels"] > 50), "metric": "smape"},
    "auto with lines": FIT | {"scores": FIT["scores"] * [100, -1, 1, 1]},
    "auto of one model": FIT | {"max_models": 1},
    "auto with gaps": with_gaps(FIT),
    "median": FIT | {"method": "median"},
    "best single": FIT | {"method": "best_single", "metric": "poisson"},
    "greedy with gaps": with_gaps(FIT) | {"method": "greedy"},
    "quantiles by auto": QUANTILES,
    "quantiles by auto with gaps": with_gaps(QUANTILES),
    "quantiles with lines": QUANTILES | {"scores": QUANTILES["scores"] * [[9], [-1], [1], [1]]},
    "quantiles by median": QUANTILES | {"method": "median"},
    "quantiles by level": QUANTILES | {"method": {"name": "linear", "type": 2, "lambda": 1e-3}},
}


def columns_of(scores, levels):
    suffixes = [f"_{level}" for level in levels] or [""]
    cells = np.where(np.isnan(scores), None, scores).reshape(len(scores), len(MODELS), -1)
    return {
        model + suffix: cells[:, j, k].tolist()
        for j, model in enumerate(MODELS)
        for k, suffix in enumerate(suffixes)
    }


@pytest.mark.parametrize("missing", ["error", "skip"])
@pytest.mark.parametrize("case", CASES)
def test_every_export_agrees_with_the_library(case, missing, postgres_url):
    combiner = stackweights.fit(**CASES[case], evaluate=False).combiner
    assert stackweights.Combiner.from_dict(combiner.to_dict()) == combiner
    rng = np.random.default_rng(1)
    scores = np.nan_to_num(CASES[case]["scores"][:60], nan=50)
    scores[:20] += rng.normal(0, 30, scores[:20].shape)
    scores[20, 0], scores[21, 1] = 1e9, -9999
    scores = with_gaps({"scores": scores}, 0.5)["scores"] if missing == "skip" else scores
    expected = combiner.predict(scores, missing=missing)

    def export(kind):
        return export_combiner(combiner, kind, missing)

    session = onnxruntime.InferenceSession(export("onnx"), providers=["CPUExecutionProvider"])
    shape = (len(scores), *session.get_inputs()[0].shape[1:])
    columns = columns_of(scores, combiner.levels)
    tables = (
        query_sqlite(export("sql"), columns),
        query_postgres(postgres_url, export("sql"), columns),
    )
    for found in (
        load_python(export("python"))["predict"](scores),
        session.run(["predictions"], {"scores": scores.reshape(shape)})[0],
        *([row[1:] for row in rows] for _, rows in tables),
    ):
        np.testing.assert_allclose(np.reshape(found, expected.shape), expected, 1e-9, 1e-9)
