"""Every tool's form, and every way of saving it, gives the combiner of the clean arrays."""

import json

import numpy as np
import pandas as pd
import pytest

import stackweights
from stackweights.core.limits import Limits
from stackweights.files import read_fit_files
from support.score_files import (
    MODELS,
    SAVED,
    Sample,
    as_csv,
    as_npy,
    as_npz,
    as_r_csv,
    read,
    request_of,
    shuffled,
    sources,
)

# λ is cross-validated, so the order of the rows and the folds have to be right too.
METHOD = {"name": "type2", "loss": "least_squares"}
CLASSES = [(0, 1), ("ham", "spam"), ("cat", "dog", "émeu"), (1, 2, 3)]


def per_model(build, name="oof_{}.csv"):
    return {name.format(model): build(j) for j, model in enumerate(MODELS)}


def wide(s):
    return {"oof.csv": shuffled({"id": s.ids, "target": s.labels, **s.wide()})}


def wide_with_unnamed_index(s):
    return {"oof.csv": as_csv(shuffled({"target": s.labels, **s.wide()}), index=True)}


def wide_with_index_and_id_last(s):
    frame = shuffled({**s.wide(), "y": s.labels, "ID": [f"r{i}" for i in s.rows]})
    return {"oof.csv": as_csv(frame.reset_index(drop=True), index=True)}


def wide_with_predicted_labels(s):
    columns = {"id": s.ids, "label": s.labels}
    for j, model in enumerate(MODELS):
        columns[f"{model}_pred"] = s.predicted(j)
        is_binary = len(s.classes) == 2
        lone = {f"{model}_proba": s.scores[:, j, 1]}
        columns |= lone if is_binary else s.by_class(j, model + "_proba_{}")
    return {"oof.csv": shuffled(columns)}


def wide_with_two_header_rows(s):
    headings = pd.MultiIndex.from_product([MODELS, s.classes])
    frame = pd.DataFrame(s.scores.reshape(len(s.ids), -1), pd.Index(s.ids, name="id"), headings)
    return {"oof.csv": as_csv(frame[::-1], index=True), "labels.csv": s.labels_file()}


def wide_with_numbered_classes(s):
    return {"oof.csv": {"y": s.labels, **s.by_number(0, "rf_{}"), **s.by_number(1, "svm_{}")}}


def per_model_with_labels_in_each(s):
    return per_model(lambda j: shuffled({"id": s.ids, "target": s.labels, **s.narrow(j)}, j))


def per_model_with_labels_apart(s):
    files = per_model(lambda j: shuffled({"id": s.ids, **s.narrow(j)}, j))
    return {**files, "answers.csv": s.labels_file()}


def per_model_in_folders(s):
    files = per_model(lambda j: shuffled({"id": s.ids, **s.by_class(j)}, j), "runs/{}/oof.csv")
    return {"runs/labels.csv": s.labels_file(), **files}


def per_model_by_given_name(s):
    files = per_model(lambda j: shuffled({"id": s.ids, **s.narrow(j)}, j), "{}=a/run-7.csv")
    return {**files, "y.csv": s.labels_file()}


def long(s):
    parts = [
        pd.DataFrame({"id": s.ids, "model": model, "y_true": s.labels, **s.narrow(j)})
        for j, model in enumerate(MODELS)
    ]
    return {"oof.csv": pd.concat([parts[0][::-1], parts[1]])}


def npy_per_model(s):
    return {**per_model(lambda j: as_npy(s.scores[:, j]), "oof_{}.npy"), "y.npy": as_npy(s.labels)}


def text_per_model(s):
    """As numpy.savetxt writes it."""
    lines = per_model(lambda j: [" ".join(f"{p:.18e}" for p in row) for row in s.scores[:, j]])
    files = {name: "\n".join(rows) for name, rows in lines.items()}
    return {**files, "labels.txt": "\n".join(map(str, s.labels))}


def npz_per_model(s):
    return {"oof.npz": as_npz(rf=s.scores[:, 0], svm=s.scores[:, 1], y=s.labels)}


def npz_request(s):
    options = json.dumps({"models": MODELS})
    return {"oof.npz": as_npz(scores=s.scores, labels=s.labels, options=options)}


def npz_with_other_arrays(s):
    arrays = {"oof": s.scores, "y": s.labels, "names": MODELS, "notes": np.arange(3)}
    return {"oof.npz": as_npz(**arrays)}


def mljar(s):
    """The target is the class's number, and the headings name the classes."""
    first, second, *more = s.classes
    heading = "prediction" + f"_0_for_{first}_1_for_{second}" * (first != 0)
    return per_model(
        lambda j: {
            "target": s.codes,
            **(s.by_class(j, "prediction_{}") if more else {heading: s.scores[:, j, 1]}),
        },
        "{}/predictions_out_of_folds.csv",
    )


def tidymodels(s):
    parts = [
        pd.DataFrame(
            {
                "id": [f"Fold{fold + 1}" for fold in s.folds],
                **s.by_class(j, ".pred_{}"),
                ".row": s.rows,
                "penalty": 0.01 * (j + 1),
                "trees": j + 1,
                ".pred_class": s.predicted(j),
                "Species": s.labels,
                ".config": model,
            }
        )
        for j, model in enumerate(MODELS)
    ]
    return {"predictions.csv": as_r_csv(pd.concat(parts).sort_values("id", kind="stable"))}


def caret(s):
    def frame(j):
        columns = {"pred": s.predicted(j), "obs": s.labels}
        columns |= s.by_class(j, "{}" if isinstance(s.classes[0], str) else "X{}")
        columns |= {"rowIndex": s.rows, "cp": 0.02, "Resample": [f"Fold{f}" for f in s.folds]}
        return as_r_csv(shuffled(columns, j).sort_values("Resample", kind="stable"))

    return per_model(frame, "{}.csv")


def mlr3(s):
    def frame(j):
        columns = {"row_ids": s.rows, "truth": s.labels, "response": s.predicted(j)}
        return shuffled(columns | dict(reversed(s.by_class(j, "prob.{}").items())), j)

    return per_model(frame)


def h2o(s):
    heading = "{}" if isinstance(s.classes[0], str) else "p{}"
    files = per_model(lambda j: {"predict": s.predicted(j), **s.by_class(j, heading)})
    return {**files, "labels.csv": {"response": s.labels}}


def _openml_frame(s, j):
    columns = {"repeat": 0, "fold": s.folds, "sample": 0, "row_id": s.rows - 1}
    columns |= {"prediction": s.predicted(j), "truth": s.labels}
    return shuffled(columns | s.by_class(j, "confidence.{}"), j)


def openml(s):
    return per_model(lambda j: _openml_frame(s, j))


def openml_arff(s):
    def text(j):
        frame = _openml_frame(s, j).rename(columns={"truth": "correct"})
        attributes = "".join(f"@ATTRIBUTE '{name}' NUMERIC\n" for name in frame)
        return f"% run 7\n@RELATION task\n\n{attributes}\n@DATA\n".encode() + as_csv(
            frame, header=False
        )

    return per_model(text, "{}.arff")


WITH_FOLDS = [tidymodels, caret, openml, openml_arff]
FORMS = [
    *(wide, wide_with_unnamed_index, wide_with_index_and_id_last, wide_with_predicted_labels),
    *(wide_with_two_header_rows, wide_with_numbered_classes, long),
    *(per_model_with_labels_in_each, per_model_with_labels_apart, per_model_in_folders),
    *(per_model_by_given_name, npy_per_model, text_per_model),
    *(npz_per_model, npz_request, npz_with_other_arrays, mljar, mlr3, h2o, *WITH_FOLDS),
]


@pytest.mark.parametrize("classes", CLASSES, ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_combiner_of_the_clean_arrays(form, classes):
    sample = Sample(classes)
    folds = sample.folds if form in WITH_FOLDS else None
    options = {"method": METHOD, "evaluate": False}
    clean = stackweights.fit(sample.scores, sample.labels, models=MODELS, folds=folds, **options)
    found = read(form(sample), **options)
    combiner = stackweights.fit(**found.fields).combiner
    assert combiner.models == MODELS
    assert repr(combiner.classes) == repr(classes)
    assert combiner.method == clean.combiner.method
    np.testing.assert_allclose(combiner.weights, clean.combiner.weights, rtol=1e-9)
    np.testing.assert_allclose(
        combiner.predict_proba(sample.scores),
        clean.combiner.predict_proba(sample.scores),
        atol=1e-7,
    )
    assert {warning.code for warning in found.warnings} <= {"classes_by_position"}


@pytest.mark.parametrize("classes", [(0, 1), ("café", "tea, green", "water")], ids=str)
@pytest.mark.parametrize("form", [wide, per_model_with_labels_apart])
@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_reads_the_same(way, form, classes):
    if way in ("spaces around cells", "spaces before quotes"):
        classes = tuple(
            name.replace(",", "") if isinstance(name, str) else name for name in classes
        )
    sample = Sample(classes)
    request = request_of({name: SAVED[way](frame) for name, frame in form(sample).items()})
    assert [name.lower() for name in request.data.models] == list(MODELS)
    assert request.data.target.classes == classes
    np.testing.assert_array_equal(request.data.labels, sample.codes)
    np.testing.assert_allclose(request.data.scores, sample.scores, atol=1e-12)


@pytest.mark.parametrize("form", [wide, per_model_in_folders, npy_per_model, npz_request])
def test_paths_read_as_uploads_do(form, tmp_path):
    sample = Sample(("cat", "dog", "emu"))
    paths = []
    for name, content in sources(form(sample)):
        paths.append(tmp_path / name)
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        paths[-1].write_bytes(content)
    np.testing.assert_equal(read_fit_files(paths, {}, Limits()).fields, read(form(sample)).fields)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_can_be_uploaded(form, server):
    files = form(Sample(("cat", "dog", "émeu")))
    options = {"method": METHOD, "evaluate": False, "store": False}
    parts = [("files", source) for source in sources(files)]
    answer = server.client.post("/fit-weights", files=parts, data={"options": json.dumps(options)})
    local = stackweights.fit(**read(files, **options).fields).combiner
    assert answer.json()["combiner"]["models"] == list(MODELS)
    np.testing.assert_allclose(answer.json()["combiner"]["weights"], local.weights, rtol=1e-9)
