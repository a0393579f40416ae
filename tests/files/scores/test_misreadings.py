"""Files whose names mislead. Only their values may drop a row or a column, or choose the labels."""

import numpy as np
import pandas as pd
import pytest

import stackweights
from stackweights.core.errors import InputError
from stackweights.core.limits import Limits
from stackweights.files import preview_files, read_predict_files
from support.file_cases import FORMATS, NAMES, Study, as_workbook
from support.score_files import as_csv, read, sources

STUDY = Study()
N_ROWS = STUDY.n_rows


def assert_clean(found, names=NAMES, study=STUDY, classes=(0, 1), warnings=()):
    """The same rows in any order, under these names."""
    fields = found.fields
    assert fields["models"] == list(names)
    scores = [own if own.ndim == 1 else own[:, 1] for own in fields["scores"].values()]
    expected = zip(np.array(classes)[study.labels], *study.scores.T, strict=True)
    assert sorted(zip(fields["labels"], *scores, strict=True)) == sorted(expected)
    assert [warning.code for warning in found.warnings] == list(warnings)


def refusal(files, **options):
    with pytest.raises(InputError) as caught:
        read(files, **options)
    return caught.value.message


def combiner_of(names):
    options = {"models": names, "method": "equal", "evaluate": False}
    return stackweights.fit(STUDY.scores, STUDY.labels, **options).combiner


def predicted_scores(files, combiner):
    scores = read_predict_files(sources(files), combiner, {}, Limits()).fields["scores"]
    return np.column_stack([scores[name] for name in combiner.models])


@pytest.mark.parametrize("word", ["total", "Total", "sum", "mean", "average"])
def test_a_class_may_be_named_like_a_footer(word):
    frame = STUDY.frame(id=None, target=np.array(["a", word])[STUDY.labels], note=np.nan)
    found = read(
        {"oof.csv": frame.sort_values("target", ascending=word != "Total")}, ignore_columns="note"
    )
    assert_clean(found, classes=("a", word))


def test_the_last_id_may_be_named_like_a_footer():
    ids = [*(f"r{i}" for i in range(N_ROWS - 1)), "total"]
    assert_clean(read({"oof.csv": STUDY.frame(id=ids)}))


@pytest.mark.parametrize("spelling", ["{}", "r{}"])
def test_real_footers_are_counted(spelling):
    frame = STUDY.frame(id=list(map(spelling.format, STUDY.ids)))
    numbers = frame.drop(columns="id")
    footers = pd.DataFrame([numbers.sum(), numbers.mean()], index=["Total", "Mean"])
    found = read({"oof.csv": as_csv(frame) + as_csv(footers, index=True, header=False)})
    assert_clean(found, warnings=["rows_skipped"])
    assert found.warnings[0].message.startswith("2 lines")


@pytest.mark.parametrize("every", [1, 2, 7])
@pytest.mark.parametrize("spelling", ["# {}", "#{}", "## row {}"])
def test_ids_may_start_like_comments(spelling, every):
    ids = [(spelling if i % every == 0 else "r{}").format(i) for i in range(N_ROWS)]
    words = np.array(["ham", "spam"])[STUDY.labels]
    scores = as_csv(STUDY.frame(id=ids, target=None)).decode()
    files = {"oof.csv": f"# made by train.py\n{scores}# done, at last\n"}
    found = read(files, labels={"y.csv": {"id": ids, "target": words}})
    assert_clean(found, classes=("ham", "spam"))


@pytest.mark.parametrize("base_rate", [0.5, 0.1])
@pytest.mark.parametrize(
    "names",
    [["gini", "entropy", "xgb_error"], ["loss", "residual", "log_loss"], ["time", "a", "b"]],
)
def test_models_may_be_named_like_measures(names, base_rate):
    study = Study(base_rate=base_rate)
    assert_clean(read({"oof.csv": study.frame(names)}), names, study)


@pytest.mark.parametrize("base_rate", [0.5, 0.1])
def test_real_measures_are_no_models(base_rate):
    study = Study(base_rate=base_rate)
    p, y = study.scores.mean(axis=1), study.labels
    best = study.scores[:, 0]
    measures = {
        "loss": -np.log(np.where(y, p, 1 - p)),
        "residual": y - p,
        "abs_error": abs(y - best),
        "is_correct": ((best > 0.5) == y).astype(int),
        "entropy": -best * np.log(best) - (1 - best) * np.log(1 - best),
    }
    assert_clean(read({"oof.csv": study.frame(**measures)}), study=study)


@pytest.mark.parametrize("names", [["1", "2", "3"], ["17", "42", "2024"], ["0.1", "1", "10"]])
def test_numbered_models_keep_their_names(names):
    files = {"oof.csv": STUDY.frame(names)}
    assert_clean(read(files), names)
    released = [f"model_{name}" if name.isdigit() else name for name in names]
    for known in (names, released):
        np.testing.assert_array_equal(predicted_scores(files, combiner_of(known)), STUDY.scores)


def test_features_beside_scores_are_named():
    rng = np.random.default_rng(0)
    features = {
        "age": rng.uniform(18, 80, N_ROWS),
        "bmi": rng.normal(24 + 4 * STUDY.labels, 3),
        "temperature": rng.normal(0, 8, N_ROWS),
    }
    files = {"oof.csv": STUDY.frame(**features, net=STUDY.logits[:, 2])}
    (warning,) = read(files).warnings
    assert warning.message.startswith("'age', 'bmi', 'temperature':")
    assert "'ignore_columns'" in warning.message
    assert not read(files, ignore_columns=list(features)).warnings
    percentages = dict(zip(NAMES, 100 * STUDY.scores.T, strict=True))
    assert not read({"oof.csv": STUDY.frame(**percentages)}).warnings


@pytest.mark.parametrize("heading", ["weight", "Weights"])
def test_a_weight_that_may_be_a_feature_applies_aloud(heading):
    kilos = np.linspace(50, 100, N_ROWS)
    files = {"oof.csv": STUDY.frame(**{heading: kilos})}
    found = read(files)
    np.testing.assert_array_equal(found.fields["sample_weight"], kilos)
    assert f"'{heading}'" in found.warnings[0].message
    assert "'ignore_columns'" in found.warnings[0].message
    assert not read(files, weight_column=heading).warnings
    assert not read({"oof.csv": STUDY.frame(sample_weight=kilos)}).warnings


@pytest.mark.parametrize("heading", ["Class", "outcome", "label"])
@pytest.mark.parametrize("values", [["Eco", "Business"], ["Eco", "Plus", "Business"], [0, 1]])
def test_a_feature_may_be_named_like_the_labels(heading, values):
    feature = np.random.default_rng(0).choice(values, N_ROWS)
    train = {"train.csv": {"id": STUDY.ids, heading: feature, "happy": STUDY.labels}}
    files = {"oof.csv": STUDY.frame(target=None)}
    assert "'label_column'" in refusal(files, labels=dict(train))
    assert_clean(read(files, labels=dict(train), label_column="happy"))


def test_a_feature_named_class_may_follow_the_labels():
    feature = STUDY.labels ^ (np.random.default_rng(0).random(N_ROWS) < 0.25)
    train = {"id": STUDY.ids, "Class": feature, "happy": STUDY.labels}
    assert "'happy'" in refusal({"oof.csv": STUDY.frame(target=None)}, labels={"train.csv": train})


def test_labels_named_class_stay_beside_a_feature_that_the_scores_follow_closely():
    train = {"id": STUDY.ids, "Class": STUDY.labels, "is_large": STUDY.scores[:, 2] > 0.5}
    assert_clean(read({"oof.csv": STUDY.frame(target=None)}, labels={"train.csv": train}))


LISTS = {
    "python": lambda pair: str(pair.tolist()),
    "tuple": lambda pair: str(tuple(pair.tolist())),
    "numpy": lambda pair: np.array2string(pair, max_line_width=12),
    "numpy scalars": lambda pair: str(list(pair)),
    "repr": repr,
    "postgres": lambda pair: "{{{},{}}}".format(*pair),
}


@pytest.mark.parametrize("spell", LISTS.values(), ids=LISTS)
def test_lists_in_cells(spell):
    pairs = np.stack([1 - STUDY.scores, STUDY.scores], axis=2)
    files = {
        "oof.csv": STUDY.frame(**{n: list(map(spell, pairs[:, j])) for j, n in enumerate(NAMES)})
    }
    assert_clean(read(files))
    np.testing.assert_array_equal(
        predicted_scores(files, combiner_of(NAMES))[:, 1::2], STUDY.scores
    )


@pytest.mark.parametrize("ending", FORMATS)
def test_lists_follow_the_order_of_any_classes(ending):
    rng = np.random.default_rng(0)
    logits, labels = rng.normal(size=(60, 3)).round(3), rng.integers(1, 4, 60)
    frame = pd.DataFrame({"y": labels, "net": logits.tolist()})
    found = read({f"oof.{ending}": FORMATS[ending](frame)})
    np.testing.assert_equal(found.fields["scores"], {"net": logits})
    assert not found.warnings


def test_classes_named_as_ranges_are_no_lists():
    classes = ("(0.5, 1.5]", "[2.5, 4.0]")
    frame = STUDY.frame(target=np.array(classes)[STUDY.labels])
    assert_clean(read({"oof.csv": frame}), classes=classes)


@pytest.mark.parametrize(
    "pattern",
    [
        "oof_{model}_fold{fold}.csv",
        "{model}/fold_{fold}/oof.csv",
        "f{fold}_{model}.csv",
        "{model}-{fold}.csv",
        "{model}=part{fold}.csv",
    ],
)
def test_a_file_for_each_fold(pattern):
    found = read(STUDY.fold_files(pattern))
    assert_clean(found)
    np.testing.assert_array_equal(found.fields["folds"], STUDY.folds)
    tests = {
        pattern.format(model=name, fold=fold): {"id": STUDY.ids, "pred": STUDY.scores[:, j] * share}
        for j, name in enumerate(NAMES)
        for fold, share in enumerate((0.25, 0.5, 0.75))
    }
    np.testing.assert_allclose(predicted_scores(tests, combiner_of(NAMES)), STUDY.scores / 2)


def test_the_files_of_folds_may_lack_ids_or_labels():
    pattern = "{model}_fold{fold}.csv"
    assert_clean(read(STUDY.fold_files(pattern, ["target"])))
    labels = {"y.csv": STUDY.frame()[["id", "target"]]}
    files = STUDY.fold_files(pattern, ["id"])
    assert_clean(read(files, labels=dict(labels)))
    del files["net_fold1.csv"]
    assert "120 in 'boost_fold1.csv'" in refusal(files, labels=labels)


def test_folds_that_score_the_same_rows_stay_models():
    names = [f"net_fold{k}" for k in range(3)]
    files = {f"{n}.csv": STUDY.frame(names)[["id", "target", n]] for n in names}
    assert_clean(read(files), names)
    np.testing.assert_array_equal(predicted_scores(files, combiner_of(names)), STUDY.scores)


@pytest.mark.parametrize("ending", FORMATS)
def test_every_format_reads_the_same(ending):
    frame = STUDY.frame(id=pd.date_range("2020-01-01", periods=N_ROWS).astype(str))
    files = {
        f"oof_{name}.{ending}": FORMATS[ending](frame[["id", name]].rename(columns={name: "pred"}))
        for name in NAMES
    }
    assert_clean(read(files, labels={"y.csv": frame[["id", "target"]]}))


def test_a_workbook_may_have_margins_and_other_sheets():
    book = as_workbook(
        pd.DataFrame({"Read me": ["Scores of May"]}), STUDY.frame(), startrow=2, startcol=1
    )
    found = read({"oof.xlsx": book})
    assert_clean(found, warnings=["sheets_skipped"])
    assert "'page 1'" in found.warnings[0].message


@pytest.mark.parametrize("abstention", [-1, 9, "abstain"])
def test_abstentions_ask_for_their_option(abstention):
    assert "'abstain'" in refusal({"oof.csv": STUDY.frame(**STUDY.votes(abstention))})


def test_a_preview_gives_the_roles_as_far_as_they_are_known():
    def preview(files):
        return preview_files(sources(files), {}, Limits())

    whole = preview({"oof.csv": STUDY.frame()})
    assert (whole.error, whole.models, whole.forms) == (
        None,
        NAMES,
        {"oof.csv": "360 rows; commas"},
    )
    unlabelled = preview({"oof.csv": STUDY.frame(target=None)})
    assert unlabelled.error.code == "labels_not_found"
    assert [role.role for role in unlabelled.roles] == ["id", "unknown", "unknown", "unknown"]
    picture = preview({"oof.csv": b"\xff\xd8\xff\xe0\0\x10JFIF"})
    assert "'oof.csv' is a picture, not a table" in picture.error.message


@pytest.mark.parametrize("n_values", [2, 3])
def test_a_feature_in_the_labels_place_is_noticed_beside_the_scores(n_values):
    study = Study()
    frame = study.frame().rename(columns={"target": "survived"})
    feature = np.random.default_rng(1).integers(n_values, size=study.n_rows)
    with pytest.raises(InputError, match="follow 'survived' more closely"):
        read({"oof.csv": frame.assign(Class=feature)})
    found = read({"oof.csv": frame.assign(label=feature)})
    assert any("follow 'survived' more closely" in one.message for one in found.warnings)


def test_models_named_by_a_setting_keep_their_names():
    names = ["0.1", "1.0", "10.0"]
    frame = Study().frame().rename(columns=dict(zip(NAMES, names, strict=True)))
    assert read({"oof.csv": frame}).fields["models"] == names


def test_margins_named_as_a_time_are_not_dropped_in_silence():
    study = Study()
    (warning,) = read({"oof.csv": study.frame(time=study.logits[:, 0])}).warnings
    assert "'score_columns' would use it" in warning.message


def test_one_of_several_labels_may_be_named_as_a_label_column():
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(60, 3))
    files = {
        f"{model}.csv": dict(zip("xyz", (flags + rng.random((60, 3))).T / 2, strict=True))
        for model in ("rf", "gbm")
    }
    found = read(files, labels={"truth.csv": dict(zip("xyz", flags.T, strict=True))}).fields
    assert (found["problem"], found["classes"]) == ("multilabel", ["x", "y", "z"])
    np.testing.assert_array_equal(found["labels"], flags)


def test_a_crowd_needs_no_labels():
    votes = {"task": np.arange(60) // 3, "worker": [*"abc"] * 20, "label": [*"xxyy"] * 15}
    found = read({"votes.csv": votes}).fields
    assert (found["classes"], found["models"], "labels" in found) == ([*"xy"], [*"abc"], False)


def test_several_labels_may_be_true_and_false():
    flags = np.random.default_rng(0).random((60, 2))
    columns = {"label:a": flags[:, 0] > 0.5, "label:b": flags[:, 1] > 0.5}
    found = read({"oof.csv": columns | {"rf_a": flags[:, 0], "rf_b": flags[:, 1]}}).fields
    np.testing.assert_array_equal(found["labels"], flags > 0.5)


def test_rounded_estimates_of_a_grade_may_leave_its_range():
    grades = np.arange(60) % 4 + 1
    columns = {"target": grades, "rf": grades + np.arange(60) % 3 - 1}
    found = read({"oof.csv": columns | {"age": np.arange(60) % 7 + 30}}, problem="ordinal")
    assert found.fields["models"] == ["rf"]
    np.testing.assert_array_equal(found.fields["scores"]["rf"], columns["rf"])
