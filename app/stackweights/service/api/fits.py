"""`/fit-weights`."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from stackweights.service.api import examples
from stackweights.service.api.access import requires
from stackweights.service.api.context import CurrentService, Service
from stackweights.service.api.jobs import JobState, job_document
from stackweights.service.api.openapi import FILE, FILES, OPTIONS, documented_body
from stackweights.service.api.receiving import RequestBody, read_with, while_connected
from stackweights.service.api.responses import json_response
from stackweights.service.api.schemas import FitAnswer, FitBody
from stackweights.service.bodies.body import Body
from stackweights.service.bodies.request_fields import fingerprint
from stackweights.service.api.queueing import Work
from stackweights.service.jobs import tasks

router = APIRouter(tags=["combiners"])



@router.post(
    "/fit-weights",
    summary="Fit a combiner",
    dependencies=[requires("fit")],
    response_model=FitAnswer,
    responses={202: {"model": JobState, "description": "Queued. `Location` names the job."}},
    openapi_extra=documented_body(
        FitBody,
        examples.FITS,
        npz=True,
        form={"files": FILES, "labels": FILE, "options": OPTIONS},
    ),
)
async def fit_weights(work: Work) -> Response:
    """Find the weights from out-of-fold scores and labels, and measure what they gain.

    Send large inputs as an `.npz` file whose arrays are named as the fields, with the other fields
    as JSON text in an array named `options`; or upload the files that `stackweights fit` reads.
    """
    return await work.run_or_queue("fit", tasks.check_fit)
