"""Applying a combiner to new rows."""

from dataclasses import dataclass

from stackweights.core.fields import Fields, single
from stackweights.core.limits import Limits
from stackweights.service.operations.documents import Submission, to_json
from stackweights.service.operations.loading import Loaded

_OPTIONS = ("scores", "threshold", "layout")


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
    fields = Fields(submission.fields, "", None if submission.files else ("combiner", *_OPTIONS))
    fields.require("combiner")
    return single(fields.values["combiner"])


def predict(submission: Submission, loaded: Loaded, limits: Limits) -> Prediction:
    combiner, fields = loaded.combiner, submission.without("combiner")
    extras: dict[str, object] = {"warnings": []}
    if submission.files:
        from stackweights.files import read_predict_files

        upload = read_predict_files(submission.files, combiner, fields, limits)
        fields = dict(Fields(upload.fields, "", _OPTIONS).values)
        extras = {"ids": upload.ids, "warnings": [notice.to_dict() for notice in upload.warnings]}
    labels, probabilities = combiner.predict_with_proba(fields.pop("scores", None), **fields)
    answer = {"labels": labels, "probabilities": probabilities, "classes": combiner.classes}
    usage = Usage(loaded.name, loaded.version, len(labels), 0, False)
    return Prediction(to_json(answer | extras | loaded.identity), usage)
