"""Fitting a combiner, and the answer that is kept of it."""

import dataclasses
from collections.abc import Callable
from typing import cast

from stackweights.core.errors import InputError, word
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.evaluation.report import Report
from stackweights.fitting.request import FitRequest, parse_request
from stackweights.fitting.result import FitResult
from stackweights.fitting.run import run_fit
from stackweights.service.operations.documents import Submission, to_json
from stackweights.service.operations.history import find_past, lesson_of
from stackweights.service.storage.combiners import Answer, Learned, Summary
from stackweights.service.storage.corpus import load_prior
from stackweights.service.storage.database import Database
from stackweights.service.storage.tables import new_id


def read_fit(submission: Submission, limits: Limits) -> tuple[FitRequest, dict[str, object]]:
    """The checked request, and what the report should say of the files that it came in."""
    if not submission.files:
        return parse_request(submission.fields, limits), {}
    from stackweights.files import read_fit_files

    upload = read_fit_files(submission.files, submission.fields, limits)
    request = parse_request(upload.fields, limits)
    request = dataclasses.replace(request, warnings=tuple(upload.warnings_with(request.warnings)))
    columns = [role.to_dict() for role in upload.roles]
    # So that the report's page can name its controls where a role's reason names an option.
    templates = {word(role.reason): role.reason for role in upload.roles if "«" in role.reason}
    return request, {"columns": columns, "templates": templates}


def fit(
    request: FitRequest,
    extras: dict[str, object],
    database: Database,
    progress: Callable[[float, str], None],
    threads: Callable[[], int],
) -> Answer:
    """Stores nothing: the caller does, in one transaction with whatever else it must record."""
    result = run_fit(
        request,
        prior=lambda: load_prior(database),
        past=lambda request: find_past(database, request),
        progress=progress,
        threads=threads,
    )
    stored_id = new_id() if request.options.store else None
    result = dataclasses.replace(
        result, id=stored_id, report=cast(Report, {**result.report, **extras})
    )
    summary = summarise(result, stored_id) if stored_id else None
    if summary and (lesson := lesson_of(request, result)):
        summary = Learned(**vars(summary), lesson=lesson)
    document = result.to_dict()
    document["warnings"] = [warning.to_dict(with_template=True) for warning in result.warnings]
    rows = document.pop("held_out_predictions", None)
    return Answer(to_json(document), summary, rows and to_json({"held_out_predictions": rows}))


def check_for_queue(request: FitRequest) -> None:
    if request.options.return_held_out:
        raise InputError(
            "invalid_value",
            "A job's answer is stored, and held-out predictions never are. Remove "
            "«return_held_out», or wait for the fit instead of queueing it.",
            "return_held_out",
        )


def summarise(result: FitResult, stored_id: str) -> Summary:
    """Reads the report with care, since an uploaded one may hold anything."""
    combiner, report = result.combiner, Fields(result.report, "combiner.report")
    metric = report.text("metric", None)
    return Summary(
        id=stored_id,
        name=result.name,
        problem=combiner.problem,
        method=Fields(combiner.method, "combiner.method").text("name", combiner.kind),
        metric=metric,
        score=_finite(report.nested("held_out").nested("combiner").values.get(metric or "")),
        verdict=report.nested("verdict").text("code", "not_evaluated"),
        n_rows=report.integer("rows", None),
        n_models=len(combiner.models),
        n_classes=len(combiner.classes) or None,
    )


def _finite(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) < 1e300 else None
