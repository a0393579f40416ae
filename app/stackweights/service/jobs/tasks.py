"""The work that pools run: bodies in, JSON out."""

import dataclasses
from typing import Any

import msgspec

from stackweights.combiner.combiner import Combiner
from stackweights.core.fields import Fields, single
from stackweights.core.limits import Limits
from stackweights.fitting.request import FitRequest, parse_request
from stackweights.fitting.result import FitResult
from stackweights.fitting.run import run_fit
from stackweights.service.bodies.body import Body
from stackweights.service.bodies.request_fields import read_fields, read_upload
from stackweights.service.jobs import process
from stackweights.service.settings import Settings
from stackweights.service.storage.combiners import Answer, Summary, load_answer
from stackweights.service.storage.corpus import load_prior
from stackweights.service.storage.tables import new_id

_PREDICT_FIELDS = ("combiner", "scores", "threshold", "layout")
_MOST_QUICK_CELLS = 1_000_000


def check_fit(body: Body, limits: Limits) -> None:
    """Refuse a bad request now, rather than after its wait in the queue."""
    _read_fit(body, limits)


def fit(body: Body, settings: Settings) -> Answer:
    process.report_progress(0.0, "reading")
    request, extras = _read_fit(body, settings.limits)
    result = run_fit(
        request,
        prior=lambda: load_prior(process.database(settings.database_url)),
        progress=process.report_progress,
        threads=process.thread_share,
    )
    stored_id = new_id() if request.store else None
    result = dataclasses.replace(result, id=stored_id, report=result.report | extras)
    summary = _summarise(stored_id, result) if stored_id else None
    return Answer(msgspec.json.encode(result.to_dict(), enc_hook=_as_python), summary)


def predict_if_quick(body: Body, settings: Settings) -> bytes | None:
    """None unless the work is sure to be small: a few votes can stand for many scores."""
    fields = Fields(read_fields(body, settings.limits), "", _PREDICT_FIELDS)
    combiner = _find_combiner(fields, settings)
    most_rows = body.read().count(b",")
    if most_rows * len(combiner.models) * len(combiner.classes) > _MOST_QUICK_CELLS:
        return None
    return _prediction(combiner, fields, {})


def predict(body: Body, settings: Settings) -> bytes:
    limits = settings.limits
    extras: dict[str, Any] = {}
    if body.kind == "multipart":
        from stackweights.files import read_predict_files

        sources, options = read_upload(body, limits)
        combiner = _find_combiner(Fields(options, ""), settings)
        others = {name: value for name, value in options.items() if name != "combiner"}
        upload = read_predict_files(sources, combiner, others, limits)
        fields = Fields(upload.fields, "", _PREDICT_FIELDS)
        extras = {"ids": upload.ids, "warnings": [notice.to_dict() for notice in upload.warnings]}
    else:
        fields = Fields(read_fields(body, limits), "", _PREDICT_FIELDS)
        combiner = _find_combiner(fields, settings)
    return _prediction(combiner, fields, extras)


def _prediction(combiner: Combiner, fields: Fields, extras: dict[str, Any]) -> bytes:
    given = {name: fields.values.get(name) for name in ("scores", "threshold", "layout")}
    labels, probabilities = combiner.predict_with_proba(**given)
    answer = {"labels": labels, "probabilities": probabilities, "classes": combiner.classes}
    return msgspec.json.encode(answer | extras, enc_hook=_as_python)


def _read_fit(body: Body, limits: Limits) -> tuple[FitRequest, dict[str, Any]]:
    """The request, and what the report should say of the files that it came in."""
    if body.kind != "multipart":
        return parse_request(read_fields(body, limits), limits), {}
    from stackweights.files import read_fit_files

    sources, options = read_upload(body, limits)
    upload = read_fit_files(sources, options, limits)
    request = parse_request(upload.fields, limits)
    request = dataclasses.replace(request, warnings=(*upload.warnings, *request.warnings))
    return request, {"columns": [role.to_dict() for role in upload.roles]}


def _find_combiner(fields: Fields, settings: Settings) -> Combiner:
    fields.require("combiner")
    given = single(fields.values["combiner"])
    if isinstance(given, str):
        given = msgspec.json.decode(load_answer(process.database(settings.database_url), given))
    return Combiner.from_dict(given)


def _summarise(stored_id: str, result: FitResult) -> Summary:
    combiner, report = result.combiner, result.report
    held_out = report["held_out"]
    return Summary(
        id=stored_id,
        method=combiner.method["name"],
        metric=report["metric"],
        score=held_out["combiner"].get(report["metric"]) if held_out else None,
        verdict=report["verdict"]["code"],
        n_rows=report["rows"],
        n_models=len(combiner.models),
        n_classes=len(combiner.classes),
    )


def _as_python(value: Any) -> Any:
    """numpy's arrays and scalars, for the JSON encoder."""
    return value.tolist()
