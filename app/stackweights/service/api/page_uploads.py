"""Two routes that only the pages' scripts call. They are no part of the public contract."""

from fastapi import APIRouter, Request, Response

from stackweights.core.limits import Limits
from stackweights.service.api.access import requires
from stackweights.service.api.context import CurrentService
from stackweights.service.api.receiving import RequestBody, while_connected
from stackweights.service.api.responses import json_response
from stackweights.service.bodies.body import Body
from stackweights.service.jobs import process
from stackweights.service.jobs.tasks import read_submission
from stackweights.service.operations import uploads
from stackweights.service.operations.documents import to_json
from stackweights.service.operations.loading import find_combiner
from stackweights.service.operations.predicting import combiner_asked_for
from stackweights.service.settings import Settings

router = APIRouter(include_in_schema=False)


@router.post("/pages/preview", dependencies=[requires("fit")])
async def preview_upload(request: Request, body: RequestBody, service: CurrentService) -> Response:
    reading = service.readers.run(_preview, body, service.limits)
    return json_response(await while_connected(request, reading))


@router.post("/pages/predictions", dependencies=[requires("read")])
async def predict_upload(request: Request, body: RequestBody, service: CurrentService) -> Response:
    predicting = service.readers.run(_predict, body, service.settings)
    return json_response(await while_connected(request, predicting))


def _preview(body: Body, limits: Limits) -> bytes:
    return to_json(uploads.preview(read_submission(body, limits), limits))


def _predict(body: Body, settings: Settings) -> bytes:
    submission = read_submission(body, settings.limits)
    loaded = find_combiner(process.database(settings.database_url), combiner_asked_for(submission))
    return to_json(uploads.predict_table(submission, loaded, settings.limits))
