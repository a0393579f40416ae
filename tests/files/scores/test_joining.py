import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackweights.core.errors import InputError
from stackweights.core.limits import Limits
from stackweights.files import read_fit_files
from support.score_files import N_ROWS, Sample, as_csv, as_npy, read, shuffled, sources

SAMPLE = Sample((0, 1))
RF, SVM = SAMPLE.scores[:, 0, 1], SAMPLE.scores[:, 1, 1]
FIRST = {"id": SAMPLE.ids, "target": SAMPLE.labels, "prediction": RF}


def refusal(files, **options):
    with pytest.raises(InputError) as caught:
        read(files, **options)
    return caught.value


def assert_rows_stay_together(fields):
    found = zip(fields["labels"], fields["scores"]["rf"], fields["scores"]["svm"], strict=True)
    assert sorted(found) == sorted(zip(SAMPLE.labels, RF, SVM, strict=True))


IDS = st.one_of(
    st.lists(kind, min_size=N_ROWS, max_size=N_ROWS, unique=True)
    for kind in (
        st.integers(-(10**20), 10**20),
        st.integers(2**53, 2**53 + 200),
        st.text("0179", min_size=1, max_size=4),
        st.text('ab1.,;"é-', min_size=1, max_size=5).map("x{}".format),
    )
)


@given(IDS, st.integers(0, 99))
def test_rows_meet_by_id_in_any_order(ids, seed):
    def fields(first_seed):
        rf = shuffled({**FIRST, "id": ids}, first_seed)
        return read({"rf.csv": rf, "svm.csv": shuffled({"ID": ids, "p": SVM}, seed + 1)}).fields

    assert_rows_stay_together(fields(seed))
    np.testing.assert_equal(fields(seed), fields(seed + 2))


@pytest.mark.parametrize("spelling", ["{:07d}", "{}.0", "{:,}", " {} "])
def test_numbers_match_however_they_are_spelt(spelling):
    other = shuffled({"id": [spelling.format(i) for i in SAMPLE.ids], "p": SVM})
    assert_rows_stay_together(read({"rf.csv": FIRST, "svm.csv": other}).fields)


def test_ids_that_do_not_match_are_counted():
    other = {"id": [*SAMPLE.ids[:-3], 5, 6], "p": SVM[:-1]}
    message = refusal({"rf.csv": FIRST, "svm.csv": other}).message
    assert "3 in 'rf.csv' ('1316', '1323') not in 'svm.csv'" in message
    assert "2 in 'svm.csv' ('5', '6') not in 'rf.csv'" in message


def test_repeated_and_missing_ids_are_refused_in_a_join():
    ids = SAMPLE.ids.astype(object)
    ids[5] = ids[4]
    assert (
        "2 rows of 'svm.csv' share an id"
        in refusal({"rf.csv": FIRST, "svm.csv": {"id": ids, "p": SVM}}).message
    )
    ids[5] = ""
    assert "data row 6" in refusal({"rf.csv": FIRST, "svm.csv": {"id": ids, "p": SVM}}).message


def test_a_lone_file_may_repeat_its_ids():
    found = read({"rf.csv": {**FIRST, "id": SAMPLE.ids % 5}})
    assert [warning.code for warning in found.warnings] == ["repeated_id"]
    np.testing.assert_array_equal(found.fields["scores"]["rf"], RF)


def test_a_file_without_ids_joins_only_where_the_order_is_clear():
    found = read({"rf.csv": FIRST, "svm.npy": as_npy(SVM)})
    assert [warning.code for warning in found.warnings] == ["joined_by_position"]
    assert_rows_stay_together(found.fields)
    files = {"rf.csv": {**FIRST, "id": SAMPLE.ids[::-1]}, "svm.npy": as_npy(SVM)}
    assert "'by_position'" in refusal(files).message
    assert_rows_stay_together(read(files, by_position=True).fields)
    assert (
        "47 rows in 'svm.npy' and 48"
        in refusal({"rf.csv": FIRST, "svm.npy": as_npy(SVM[1:])}).message
    )


def test_a_renumbered_index_is_not_taken_for_the_other_files_ids():
    rf = shuffled({**FIRST, "id": np.arange(N_ROWS)})
    svm = as_csv(pd.DataFrame({"p": SVM[rf.index]}), index=True)
    assert "'by_position'" in refusal({"rf.csv": rf, "svm.csv": svm}).message


def test_an_unnamed_index_joins_with_its_like():
    rf = as_csv({"target": SAMPLE.labels, "p": RF}, index=True)
    svm = as_csv(shuffled({"p": SVM}), index=True)
    assert_rows_stay_together(read({"rf.csv": rf, "svm.csv": svm}).fields)


def test_the_id_that_files_share_wins():
    rf = {"id": np.arange(N_ROWS), "customer": SAMPLE.ids, "target": SAMPLE.labels, "p": RF}
    svm = shuffled({"customer": SAMPLE.ids, "p": SVM})
    assert_rows_stay_together(read({"rf.csv": rf, "svm.csv": svm}).fields)


def test_labels_that_disagree_are_refused():
    other = {"target": np.roll(SAMPLE.labels, 1), "p": SVM}
    first = {"target": SAMPLE.labels, "p": RF}
    assert refusal({"rf.csv": first, "svm.csv": other}).code == "label_mismatch"


def test_frames_pasted_side_by_side_must_agree_on_their_ids():
    left, right = (
        pd.DataFrame({"id": SAMPLE.ids, "y": SAMPLE.labels, "rf": RF}),
        pd.DataFrame({"id": SAMPLE.ids, "svm": SVM}),
    )
    assert_rows_stay_together(read({"oof.csv": pd.concat([left, right], axis=1)}).fields)
    moved = right[::-1].reset_index(drop=True)
    assert refusal({"oof.csv": pd.concat([left, moved], axis=1)}).code == "id_mismatch"


def test_repeats_are_averaged():
    base = {"row_id": SAMPLE.rows, "fold": SAMPLE.folds, "truth": SAMPLE.labels}
    rounds = [
        shuffled({"repeat": r, **base, "confidence.0": 1 - p, "confidence.1": p}, r)
        for r, p in enumerate((RF, SVM))
    ]
    found = read({"rf.csv": pd.concat(rounds)})
    assert [warning.code for warning in found.warnings] == ["repeats_averaged"]
    assert "folds" not in found.fields
    np.testing.assert_array_equal(found.fields["scores"]["rf"], SAMPLE.scores.mean(axis=1))


def test_each_setting_of_carets_grid_is_a_model():
    base = {"pred": SAMPLE.predicted(0), "obs": SAMPLE.labels, "rowIndex": SAMPLE.rows}
    grid = [
        shuffled({**base, "X0": 1 - p, "X1": p, "cp": cp, "k": 1, "Resample": SAMPLE.folds})
        for cp, p in ((0.01, RF), (0.1, SVM))
    ]
    scores = read({"rpart.csv": pd.concat(grid)}).fields["scores"]
    np.testing.assert_equal(
        scores, {"rpart_cp_0.01": SAMPLE.scores[:, 0], "rpart_cp_0.1": SAMPLE.scores[:, 1]}
    )


def test_tidymodels_workflows_and_files_name_the_models():
    def frame(p, **names):
        columns = {"id": SAMPLE.folds, ".pred_0": 1 - p, ".pred_1": p, ".row": SAMPLE.rows}
        return pd.DataFrame(
            {**names, ".config": "Preprocessor1_Model1", **columns, "churn": SAMPLE.labels}
        )

    workflows = [
        frame(RF, wflow_id="base_rf", model="rand_forest"),
        frame(SVM, wflow_id="base_svm", model="svm_rbf"),
    ]
    assert read({"all.csv": pd.concat(workflows)}).fields["models"] == ["base_rf", "base_svm"]
    assert read({"rf.csv": frame(RF), "svm.csv": frame(SVM)}).fields["models"] == ["rf", "svm"]


def test_folds_that_differ_are_not_used():
    other = {"id": SAMPLE.ids, "fold": np.roll(SAMPLE.folds, 1), "p": SVM}
    found = read({"rf.csv": {**FIRST, "fold": SAMPLE.folds}, "svm.csv": other})
    assert [warning.code for warning in found.warnings] == ["folds_differ"]
    assert "folds" not in found.fields


def test_text_is_never_opened_as_a_labels_file(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_bytes(as_csv(SAMPLE.labels_file()))
    uploads = sources({"rf.csv": {"id": SAMPLE.ids, "p": RF}})
    assert read_fit_files(uploads, {"labels": path}, Limits()).fields["models"] == ["rf"]
    for labels in (str(path), ["labels.csv", str(path)]):
        with pytest.raises(InputError, match="as a file or a column"):
            read_fit_files(uploads, {"labels": labels}, Limits())


def test_an_id_in_two_columns_is_asked_for_and_then_joined_on():
    key = {"user": SAMPLE.rows % 8, "item": SAMPLE.rows // 8}
    files = {"rf.csv": {**key, "y": SAMPLE.labels, "p": RF}, "svm.csv": shuffled({**key, "p": SVM})}
    assert "Column 'user' has another order" in refusal(files).message
    assert_rows_stay_together(read(files, id_column=["user", "item"]).fields)
