"""Applying a combiner to new rows."""

from dataclasses import dataclass

from stackweights.combiner.predicting import PREDICT_FIELDS
from stackweights.core.errors import Notice
from stackweights.core.fields import Fields, single
from stackweights.core.limits import Limits
from stackweights.service.operations.documents import Submission, to_json
from stackweights.service.operations.loading import Loaded

_FIELDS = ("combiner", *PREDICT_FIELDS)


@dataclass(frozen=True)
class Usage:
    """What monitoring counts of one prediction."""

    name: str | None
    version: int | None
    rows: int
    rows_with_gaps: int
    has_shifted: bool


@dataclass(frozen=True)
class Prediction:
    json: bytes
    usage: Usage


def combiner_asked_for(submission: Submission) -> object:
    """A reference as text, or else what should be a document."""
    fields = Fields(submission.fields, "", None if submission.files else _FIELDS)
    fields.require("combiner")
    return single(fields.values["combiner"])


def predict(submission: Submission, loaded: Loaded, limits: Limits) -> Prediction:
    combiner, fields = loaded.combiner, submission.without("combiner")
    notices: list[Notice] = []
    extras: dict[str, object] = {}
    if submission.files:
        from stackweights.files import read_predict_files

        upload = read_predict_files(submission.files, combiner, fields, limits)
        fields = dict(Fields(upload.fields, "", PREDICT_FIELDS).values)
        notices, extras = upload.warnings, {"ids": upload.ids}
    answer = combiner._answer(fields, limits)
    rows = len(answer["labels"] if "labels" in answer else answer["predictions"])
    extras["warnings"] = [one.to_dict(with_template=True) for one in notices + answer["warnings"]]
    has_shifted = any(notice.code == "score_shift" for notice in answer["warnings"])
    usage = Usage(loaded.name, loaded.version, rows, answer.pop("rows_with_gaps", 0), has_shifted)
    return Prediction(to_json({**answer, **extras, **loaded.identity}), usage)
