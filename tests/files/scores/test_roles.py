"""Which role each column gets, and the options that overrule it."""

import numpy as np
import pytest

from stackweights.core.errors import InputError
from support.score_files import MODELS, N_ROWS, Sample, as_npy, as_npz, read, request_of, shuffled

TWO, WORDS, THREE = Sample((0, 1)), Sample(("ham", "spam")), Sample(("cat", "dog", "emu"))
RF, SVM = TWO.scores[:, 0, 1], TWO.scores[:, 1, 1]
BASE = {"id": TWO.ids, "target": TWO.labels, "rf": RF, "svm": SVM}


def roles(found):
    return {role.column: role.role for role in found.roles}


def codes(found):
    return [warning.code for warning in found.warnings]


def refusal(files, **options):
    with pytest.raises(InputError) as caught:
        request_of(files, **options)
    return caught.value


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("Unnamed: 0", np.arange(N_ROWS), "ignored"),
        ("n", np.arange(N_ROWS) + 1.0, "ignored"),
        ("kfold", TWO.folds, "fold"),
        ("Fold", TWO.folds % 2, "fold"),
        ("part", TWO.folds, "ignored"),
        ("pred", TWO.predicted(0), "ignored"),
        ("y_pred", TWO.predicted(0), "ignored"),
        ("rf_pred", TWO.predicted(0), "ignored"),
        ("rf_class", TWO.predicted(0), "ignored"),
        ("loss", -np.log(RF), "ignored"),
        ("is_correct", TWO.predicted(0) == TWO.labels, "ignored"),
        ("age", TWO.ids % 30 + 18, "ignored"),
        ("run", 1, "ignored"),
        ("patient_id", TWO.ids % 9, "ignored"),
        ("comment", "checked", "ignored"),
        ("notes", np.nan, "ignored"),
        ("timestamp", TWO.ids + 0.5, "ignored"),
        ("sample_weight", RF + 1, "weight"),
    ],
)
def test_bookkeeping_is_never_a_score(name, values, role):
    found = read({"oof.csv": {name: values, **BASE}})
    assert roles(found) == {
        name: role,
        "id": "id",
        "target": "label",
        "rf": "score",
        "svm": "score",
    }
    assert found.fields["models"] == ["rf", "svm"]


def test_a_column_that_might_be_scores_is_not_dropped_in_silence():
    percentages = np.round(100 * SVM).astype(int)
    files = {"oof.csv": {**BASE, "svm": percentages}}
    (warning,) = read(files).warnings
    assert "'svm'" in warning.message
    assert "'score_columns'" in warning.message
    data = request_of(files, score_columns="svm").data
    assert data.score_types == ("probability", "percent")
    np.testing.assert_array_equal(data.scores[:, 1, 1], percentages)


@pytest.mark.parametrize("sample", [TWO, WORDS, THREE, Sample((-1, 1))], ids=str)
def test_votes_of_one_model_work_beside_scores_of_others(sample):
    data = request_of(
        {"oof.csv": {"y": sample.labels, **sample.wide(), "tree": sample.predicted(1)}}
    ).data
    assert data.score_types == ("probability", "probability", "vote")
    np.testing.assert_array_equal(data.scores[:, 2].argmax(1), sample.scores[:, 1].argmax(1))


@pytest.mark.parametrize(
    "classes",
    [
        ("NA", "class"),
        ("a_b", "b", "é"),
        (False, True),
        (-1, 1),
        (-1, 0, 1),
        (0.0, 1.0),
        ("01", "1", "x"),
        ("<script>", "=1+1", "a'; --"),
        ("A", "B", "C"),
        ("label", "target", "y"),
    ],
    ids=str,
)
def test_classes_come_back_as_they_were_written(classes):
    sample = Sample(classes)
    columns = {
        "truth": sample.labels,
        **sample.by_class(0, "rf_{}"),
        **sample.by_class(1, "svm_{}"),
    }
    request = request_of({"oof.csv": columns})
    assert repr(request.data.target.classes) == repr(classes)
    assert request.data.models == ("rf", "svm")
    np.testing.assert_array_equal(request.data.scores, sample.scores)


@pytest.mark.parametrize(
    "heading", ["rf.{}", "rf {}", "rf[{}]", "rf ({})", "{}_rf", "RF-{}", "prob_rf_{}", "prob_{}_rf"]
)
def test_spellings_of_model_and_class(heading):
    data = request_of({"oof.csv": {"y": THREE.labels, **THREE.by_class(0, heading)}}).data
    assert [name.lower() for name in data.models] == ["rf"]
    np.testing.assert_array_equal(data.scores[:, 0], THREE.scores[:, 0])


@pytest.mark.parametrize(
    "names",
    [
        ("model_0", "model_1"),
        ("lgb_1", "lgb_2"),
        ("p1", "p2"),
        ("pred_0", "pred_1"),
        ("lgb", "lgb_1"),
        ("model_x", "model_y"),
        ("logit", "rf"),
        ("=1+1", "$x^2$"),
    ],
)
def test_two_models_are_not_taken_for_two_classes(names):
    data = request_of({"oof.csv": {"target": TWO.labels, names[0]: RF, names[1]: SVM}}).data
    assert data.models == names
    np.testing.assert_array_equal(data.scores, TWO.scores)


def test_two_columns_of_logits_are_one_model():
    logits = np.log(TWO.scores[:, 0])
    data = request_of({"oof.csv": {**BASE, "net_0": logits[:, 0], "net_1": logits[:, 1]}}).data
    assert (data.models[2:], data.score_types[2]) == (("net",), "margin")


def test_a_lone_column_names_its_class():
    ham = WORDS.scores[:, :, 0]
    request = request_of(
        {"oof.csv": {"y": WORDS.labels, "rf_ham": ham[:, 0], "svm_ham": ham[:, 1]}}
    )
    assert request.data.target.classes[request.data.positive] == "ham"
    np.testing.assert_array_equal(request.data.scores, WORDS.scores)
    mixed = request_of({"oof.csv": {"y": WORDS.labels, "rf_ham": ham[:, 0], "svm_spam": SVM}})
    np.testing.assert_array_equal(mixed.data.scores, WORDS.scores)
    numbered = request_of({"oof.csv": {"y": TWO.labels, "rf_prob_0": 1 - RF, "svm_prob_1": SVM}})
    np.testing.assert_array_equal(numbered.data.scores, TWO.scores)


def test_an_implied_positive_class_is_still_reported():
    request = request_of({"oof.csv": {"y": WORDS.labels, "rf": RF}})
    assert [warning.code for warning in request.warnings] == ["positive_class_implied"]


@pytest.mark.parametrize("heading", ["rf_{}", "{}"])
def test_a_class_with_a_column_but_no_row_is_kept(heading):
    rows = THREE.labels != "dog"
    columns = {"y": THREE.labels, **THREE.by_class(0, heading)}
    request = request_of({"rf.csv": {name: values[rows] for name, values in columns.items()}})
    assert request.data.target.classes == THREE.classes
    np.testing.assert_array_equal(request.data.scores[:, 0], THREE.scores[rows, 0])


def test_a_missing_class_column_scores_zero_or_is_refused():
    whole = {"id": THREE.ids, "y": THREE.labels, **THREE.by_class(0)}
    found = read({"rf.csv": whole, "svm.csv": {"id": THREE.ids, "cat": SVM, "emu": 1 - SVM}})
    assert codes(found) == ["missing_class_column"]
    np.testing.assert_array_equal(found.fields["scores"]["svm"].T, [SVM, 0 * SVM, 1 - SVM])
    margins = {"id": THREE.ids, "cat": SVM - 0.5, "emu": 0.5 - SVM}
    assert refusal({"rf.csv": whole, "svm.csv": margins}).code == "missing_class_column"


@pytest.mark.parametrize("sample", [WORDS, THREE], ids=str)
def test_a_misspelt_label_is_named_with_its_row(sample):
    labels = sample.labels.astype(object)
    labels[16] = "Spma"
    error = refusal({"oof.csv": {"y": labels, **sample.wide()}})
    assert "'Spma' in data row 17" in error.message


def test_numbered_labels_beside_named_columns_need_the_classes():
    for sample in (WORDS, THREE):
        files = {"oof.csv": {"y": sample.codes, **sample.by_class(0, "rf_{}")}}
        assert "'classes'" in refusal(files).message
        request = request_of(files, classes=sample.classes)
        assert request.data.target.classes == sample.classes
        np.testing.assert_array_equal(request.data.labels, sample.codes)


def test_the_label_column_is_guessed_aloud_or_asked_for():
    columns = {"PassengerId": TWO.ids, "Survived": TWO.labels, "rf": RF}
    found = read({"oof.csv": columns})
    assert (roles(found)["Survived"], codes(found)) == ("label", ["label_column_guessed"])
    files = {"oof.csv": {**columns, "tree": TWO.predicted(1)}}
    assert "'label_column'" in refusal(files).message
    assert read(files, label_column="survived").fields["models"] == ["rf", "tree"]
    assert refusal({"oof.csv": {"id": TWO.ids, "rf": RF}}).code == "labels_not_found"


def test_competition_files_hold_predictions_under_the_name_of_the_label():
    train = shuffled(
        {"PassengerId": TWO.ids, "Survived": TWO.labels, "Fare": RF * 80, "weight": SVM}
    )
    files = {
        "oof_lgb.csv": {"PassengerId": TWO.ids, "Survived": RF},
        "oof_tree.csv": {"PassengerId": TWO.ids, "Survived": TWO.predicted(1)},
    }
    found = read(files, labels={"train.csv": train}, label_column="Survived")
    assert found.fields["models"] == ["lgb", "tree"]
    assert "sample_weight" not in found.fields
    np.testing.assert_array_equal(found.fields["labels"], TWO.labels)


def test_options_give_every_role():
    columns = {"a": TWO.ids, "b": TWO.labels, "c": TWO.folds, "d": TWO.ids % 12, "e": TWO.ids / 2}
    columns |= {"f": RF + 1, "weight": RF, "left": 1 - SVM, "right": SVM, "x1": RF, "x2": SVM}
    found = read(
        {"oof.csv": shuffled(columns)},
        id_column="a",
        label_column="b",
        fold_column="c",
        group_column="d",
        time_column="e",
        weight_column="f",
        ignore_columns=["x*"],
        score_columns=["weight=rf", "left=svm:0", "right=svm:1"],
    )
    assert " ".join(roles(found).values()) == (
        "id label fold group time weight score score score ignored ignored"
    )
    np.testing.assert_equal(found.fields["scores"], {"rf": RF, "svm": TWO.scores[:, 1]})
    np.testing.assert_array_equal(found.fields["time"], columns["e"])
    np.testing.assert_array_equal(found.fields["sample_weight"], columns["f"])
    for field, name in (("folds", "c"), ("groups", "d")):
        assert len(set(zip(found.fields[field], columns[name], strict=True))) == len(
            set(columns[name])
        )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"label_column": "traget"}, "Did you mean 'target'?"),
        ({"ignore_columns": "svn"}, "Did you mean 'svm'?"),
        ({"label_colum": "target"}, "Did you mean 'label_column'?"),
        ({"label_column": "rf", "problem": "classification"}, "Classes are words or whole numbers"),
        ({"score_columns": "rf=rf:2"}, "no class '2'"),
        ({"folds": [0, 1]}, "'fold_column'"),
        ({"decimal": ";"}, "'decimal' is ';'"),
        ({"encoding": "hex"}, "'encoding' is 'hex'"),
    ],
)
def test_wrong_options_name_the_fix(options, words):
    assert words in refusal({"oof.csv": BASE}, **options).message


@pytest.mark.parametrize("cell", ["", "NaN", "inf", "#DIV/0!", "about 0.4"])
def test_a_bad_score_is_named_by_its_place_in_the_file(cell):
    frame = shuffled(BASE).astype({"svm": object})
    frame.iloc[16, 3] = cell
    message = refusal({"oof.csv": frame}).message
    assert "Column 'svm' of 'oof.csv'" in message
    assert "data row 17" in message


def test_leading_rows_without_scores_are_skipped_whatever_their_ids():
    gaps = np.where(np.arange(N_ROWS) < 8, np.nan, 0)
    found = read({"oof.csv": {**BASE, "id": TWO.ids[::-1], "rf": RF + gaps, "svm": SVM + gaps}})
    assert codes(found) == ["rows_skipped"]
    np.testing.assert_array_equal(found.fields["scores"]["rf"], RF[8:][::-1])
    np.testing.assert_array_equal(found.fields["labels"], TWO.labels[8:][::-1])


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["oof_lgb.csv", "xgb-OOF.csv.gz"], ["lgb", "xgb"]),
        (["oof/lgb_v2_preds.csv", "oof/contest.csv"], ["lgb_v2", "contest"]),
        (["lgb/oof.csv", "xgb\\predictions.csv"], ["lgb", "xgb"]),
        (["run1/lgb.csv", "run2/lgb.csv"], ["run1_lgb", "run2_lgb"]),
        (["C=1/oof.csv", "=1+1=oof.csv"], ["C", "=1+1"]),
        (["./C=1/oof.csv", "./C=10.csv"], ["C=1", "C=10"]),
        (["oof_logit.csv", "preds.csv"], ["logit", "model"]),
    ],
)
def test_a_model_is_named_by_its_file_or_folder(paths, names):
    files = {path: {"id": TWO.ids, "target": TWO.labels, "prediction": RF} for path in paths}
    assert read(files).fields["models"] == names


def test_repeated_model_names_are_refused():
    assert refusal({"oof.csv": "y,rf,rf\n0,0.1,0.2\n1,0.8,0.9\n"}).code == "repeated_model"
    one = {"target": TWO.labels, "p": RF}
    assert refusal({"a=x.csv": one, "a=y.csv": one}).code == "repeated_model"


def test_a_lone_matrix_of_two_classes_may_hold_a_column_for_each_model():
    labels = {"y.npy": as_npy(np.eye(2)[TWO.labels])}
    data = request_of({"oof.npy": as_npy(TWO.scores[:, :, 1]), **labels}).data
    assert data.models == ("model_0", "model_1")
    np.testing.assert_array_equal(data.scores, TWO.scores)
    assert request_of({"oof_rf.npy": as_npy(TWO.scores[:, 0]), **labels}).data.models == ("rf",)
    swapped = {"oof.npy": as_npy(TWO.scores.transpose(1, 0, 2)), **labels}
    data = request_of(swapped, layout="model_sample_class", models=["a", "b"]).data
    np.testing.assert_array_equal(data.scores, TWO.scores)


def test_a_matrix_with_too_few_columns_is_refused():
    files = {"oof.npz": as_npz(rf=THREE.scores[:, 0], svm=TWO.scores[:, 1], y=THREE.codes)}
    assert "2 scores in each row" in refusal(files).message


def test_an_npz_may_give_the_order_of_its_classes():
    arrays = {
        "rf": THREE.scores[:, 0, ::-1],
        "labels": THREE.labels,
        "classes": THREE.classes[::-1],
    }
    data = request_of({"oof.npz": as_npz(**arrays)}, classes=THREE.classes).data
    np.testing.assert_array_equal(data.scores[:, 0], THREE.scores[:, 0])


def test_the_confidence_in_a_prediction_is_not_the_positive_class_score():
    columns = {"y": WORDS.labels, "prediction_label": WORDS.predicted(0)}
    found = read({"rf.csv": {**columns, "prediction_score": np.maximum(RF, 1 - RF)}})
    assert codes(found) == ["confidence_column"]
    np.testing.assert_array_equal(found.fields["scores"]["rf"], RF)
    high = 0.5 + RF / 2
    found = read({"rf.csv": {"y": TWO.labels, "pred": (high > 0.8) * 1, "prob": high}})
    np.testing.assert_array_equal(found.fields["scores"]["rf"], high)


def test_the_default_heading_of_a_series_is_no_label():
    found = read({"rf.csv": {0: RF}, "y.csv": {0: TWO.labels}})
    np.testing.assert_array_equal(found.fields["labels"], TWO.labels)
    np.testing.assert_array_equal(found.fields["scores"]["rf"], RF)


@pytest.mark.parametrize(
    ("classes", "headings"),
    [
        (("not sick", "sick"), ("not.sick", "sick")),
        ((-1, 1), ("X.1", "X1")),
        ((-1, 1), ("prob.-1", "prob.1")),
        ((0, 1), ("rf_p0", "rf_p1")),
        ((0, 1), ("No", "Yes")),
        ((False, True), ("FALSE.", "TRUE.")),
    ],
)
def test_headings_that_spell_the_classes_otherwise(classes, headings):
    labels = np.array(classes)[TWO.codes]
    data = request_of({"rf.csv": {headings[1]: RF, headings[0]: 1 - RF, "y": labels}}).data
    assert data.models == ("rf",)
    np.testing.assert_array_equal(data.scores[:, 0], TWO.scores[:, 0])


def test_a_competitions_training_set_brings_only_its_labels():
    train = {"id": TWO.ids, "fare": 80 * RF, "age": 50 * SVM, "target": TWO.labels}
    found = read({"oof_rf.csv": {"id": TWO.ids, "target": RF}, "train.csv": train})
    assert found.fields["models"] == ["rf"]


def test_labels_may_have_a_column_for_each_class():
    flags = {name: (THREE.labels == name) * 1 for name in THREE.classes}
    found = read({"rf.csv": THREE.by_class(0)}, labels={"answers.csv": flags})
    np.testing.assert_array_equal(found.fields["labels"], THREE.labels)


@pytest.mark.parametrize("sample", [WORDS, THREE], ids=str)
def test_the_headings_of_the_scores_tell_the_label_from_a_feature(sample):
    sexes = np.array(["f", "m"])[np.arange(N_ROWS) % 2]
    data = {"id": sample.ids, "Sex": sexes, "Kind": sample.labels}

    def scores(j):
        one_column = {"Kind": sample.scores[:, j, 1]}
        return {"id": sample.ids, **(one_column if sample is WORDS else sample.by_class(j))}

    found = read({"oof_rf.csv": scores(0), "oof_svm.csv": scores(1), "train.csv": data})
    assert found.fields["labels"].tolist() == list(sample.labels)


@pytest.mark.parametrize(
    "stray",
    [{"levels": ["ham", "spam"]}, {"missing": TWO.ids > 0}, {"problem": "churn"}, {"name": MODELS}],
)
def test_an_array_that_only_shares_a_later_fields_name_stays_ignored(stray):
    arrays = {"scores": TWO.scores, "labels": TWO.labels}
    assert set(read({"a.npz": as_npz(**arrays, **stray)}).fields) == set(arrays)
    assert read({"a.npz": as_npz(**arrays, missing="skip")}).fields["missing"] == "skip"


def test_classes_stay_classes_beside_a_column_whose_words_end_the_headings():
    found = read({"oof.csv": {"class": TWO.labels, "sex": ["f", "m"] * 24, "rf": RF, "svm": SVM}})
    assert [role.label for role in found.roles[2:]] == [1, 1]
