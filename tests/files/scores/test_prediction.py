"""Files for `predict`: models are found by name, and rows keep their order and ids."""

import numpy as np
import pandas as pd
import pytest

import stackweights
from stackweights.core.errors import InputError
from stackweights.core.limits import Limits
from stackweights.files import read_evaluation_files, read_predict_files
from support.score_files import MODELS, Sample, as_npy, as_npz, shuffled, sources

TWO, THREE = Sample((0, 1)), Sample(("cat", "dog", "emu"))
RF, SVM = TWO.scores[:, 0, 1], TWO.scores[:, 1, 1]
METHOD = {"name": "type2", "loss": "least_squares", "lambda": 0.01}


def fitted(sample, models=MODELS, method=METHOD, scores=None):
    scores = sample.scores if scores is None else scores
    return stackweights.fit(
        scores, sample.labels, models=models, method=method, evaluate=False
    ).combiner


def predict(combiner, files, **options):
    found = read_predict_files(sources(files), combiner, options, Limits())
    return found, combiner.predict_proba(**found.fields)


def forms(s):
    return {
        "wide, in another order": {"test.csv": dict(reversed(s.wide().items()))},
        "with labels and strangers": {
            "test.csv": {"y": s.labels, **s.wide(), "knn": "failed", "fold": s.folds}
        },
        "per model": {"test_svm.csv": s.narrow(1), "RF_submission.csv": s.narrow(0)},
        "folders": {"svm/test.csv": s.by_class(1), "rf/test.csv": s.by_number(0, "p{}")},
        "given names": {"svm=a.npy": as_npy(s.scores[:, 1]), "rf=svm.npy": as_npy(s.scores[:, 0])},
        "npz": {"test.npz": as_npz(test_svm=s.scores[:, 1], test_rf=s.scores[:, 0])},
        "npz with names": {"test.npz": as_npz(scores=s.scores[:, ::-1], models=MODELS[::-1])},
        "mljar": {
            f"{m}/test.csv": {**s.by_class(j, "prediction_{}"), "label": s.predicted(j)}
            for j, m in enumerate(MODELS)
        },
        "tidymodels": {
            f"{m}.csv": {".pred_class": s.predicted(j), **s.by_class(j, ".pred_{}")}
            for j, m in enumerate(MODELS)
        },
        "long": {
            "test.csv": pd.concat(
                pd.DataFrame({"id": s.ids, "model": MODELS[j], **s.narrow(j)}) for j in (1, 0)
            )
        },
    }


@pytest.mark.parametrize("sample", [TWO, THREE], ids=str)
@pytest.mark.parametrize("form", forms(TWO))
def test_models_are_matched_by_name(form, sample):
    combiner = fitted(sample)
    _, probabilities = predict(combiner, forms(sample)[form])
    np.testing.assert_allclose(probabilities, combiner.predict_proba(sample.scores), atol=1e-12)


@pytest.mark.parametrize("spelling", ["{:08d}", "{}.10", "{}e5", "-{}x", "9007199254740{}"])
def test_ids_and_order_are_the_first_files(spelling):
    ids = np.array([spelling.format(i) for i in TWO.ids])
    first = shuffled({"Id": ids, "target": RF}, 1)
    combiner = fitted(TWO)
    found, probabilities = predict(
        combiner, {"test_rf.csv": first, "test_svm.csv": shuffled({"Id": ids, "target": SVM}, 2)}
    )
    assert (list(found.id_columns), found.ids) == (["Id"], list(first["Id"]))
    np.testing.assert_allclose(probabilities, combiner.predict_proba(TWO.scores)[first.index])


@pytest.mark.parametrize("models", [("model_0", "model_1"), ("lgb", "lgb_oof"), ("weight", "=1+1")])
@pytest.mark.parametrize("row", [(0.25, 0.75), (0, 1), (1, 1)])
def test_a_single_row_is_read_by_the_combiners_names(models, row):
    combiner = fitted(TWO, models)
    found, probabilities = predict(
        combiner, {"new.csv": f"customer,{models[1]},{models[0]}\nC7,{row[1]},{row[0]}\n"}
    )
    assert found.ids == ["C7"]
    np.testing.assert_allclose(probabilities, combiner.predict_proba([row]))


def test_whole_margins_are_not_taken_for_votes():
    sample = Sample((-1, 1))
    combiner = fitted(sample, scores=4 * sample.scores[:, :, 1] - 2)
    _, probabilities = predict(combiner, {"new.csv": "rf,svm\n-1,1\n1,1\n"})
    np.testing.assert_allclose(probabilities, combiner.predict_proba([[-1.0, 1.0], [1.0, 1.0]]))


def test_a_model_that_is_not_needed_may_be_absent_or_broken():
    combiner = fitted(TWO, method="best_single")
    assert combiner.required_models == ("rf",)
    expected = combiner.predict_proba(TWO.scores)
    for others in ({}, {"test_svm.csv": {"id": [1, 2], "p": [np.nan, 0.5]}}):
        found, probabilities = predict(
            combiner, {**others, "test_rf.csv": {"id": TWO.ids, "p": RF}}
        )
        np.testing.assert_array_equal(probabilities, expected)
        assert found.ids == list(map(str, TWO.ids))


@pytest.mark.parametrize(
    ("sample", "files", "words"),
    [
        (
            TWO,
            {"test_rf.csv": {"p": RF}, "test_knn.csv": {"p": SVM}},
            "model 'svm'; they have 'rf', 'knn'",
        ),
        (TWO, {"test.csv": {"rf": RF, "svm": SVM}, "test_rf.csv": {"p": RF}}, "Model 'rf' is both"),
        (TWO, {"test.csv": "rf,svm\n0.5,0.5\n0.5,\n"}, "no value in data row 2"),
        (TWO, {"rf.csv": THREE.by_number(0, "p{}"), "svm.csv": {"p": SVM}}, "class '2'"),
        (THREE, {"test.csv": {"rf": RF, "svm": SVM}}, "for 3 classes"),
        (THREE, {"a.npz": as_npz(scores=THREE.scores, classes=THREE.classes[::-1])}, "in order"),
    ],
)
def test_what_does_not_fit_the_combiner_is_refused(sample, files, words):
    with pytest.raises(InputError) as caught:
        predict(fitted(sample), files)
    assert words in caught.value.message


@pytest.mark.parametrize("text", ["rf\n0.5\n\n0.25\n", "rf,svm\n0.5,0.5\n,\n0.25,0.5\n"])
def test_an_empty_row_without_an_id_is_not_dropped_in_silence(text):
    found, probabilities = predict(fitted(TWO, method="best_single"), {"new.csv": text})
    assert len(probabilities) == 2
    assert [warning.code for warning in found.warnings] == ["rows_skipped"]


@pytest.mark.parametrize("heading", ["{model}_{name}", "{name}_{model}", "oof_{model}_{name}"])
@pytest.mark.parametrize(
    "classes", [("b", "c", "class"), ("test", "train", "val"), ("pred", "prob", "score")]
)
def test_classes_may_be_named_like_the_words_that_headings_drop(classes, heading):
    sample = Sample(classes)
    columns = {
        heading.format(model=model, name=name): sample.scores[:, j, k]
        for j, model in enumerate(MODELS)
        for k, name in enumerate(classes)
    }
    combiner = fitted(sample)
    found, probabilities = predict(combiner, {"new.csv": columns})
    np.testing.assert_allclose(probabilities, combiner.predict_proba(sample.scores), atol=1e-9)
    assert not found.warnings


def test_predicted_labels_in_place_of_probabilities_are_noticed():
    found, _ = predict(fitted(TWO), {"new.csv": {"rf": RF, "svm": SVM.round().astype(int)}})
    [warning] = found.warnings
    assert warning.code == "hard_labels"
    assert "'svm'" in warning.message


@pytest.mark.parametrize("is_broken", [False, True])
def test_an_evaluation_gets_the_labels_and_the_spare_models_that_are_sound(is_broken):
    svm = np.where(is_broken & (TWO.rows == 3), np.nan, SVM)
    files = sources({"new.csv": {"id": TWO.ids, "rf": RF, "svm": svm, "age": 80 * RF}})
    (labels,) = sources({"y.csv": TWO.labels_file()})
    combiners = [fitted(TWO, method="best_single")]
    fields = read_evaluation_files(files, combiners, {"labels": labels}, Limits()).fields
    scores = {"rf": RF} if is_broken else {"rf": RF, "svm": SVM}
    np.testing.assert_equal(fields, {"scores": scores, "labels": TWO.labels})
