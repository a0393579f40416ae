"""`/fit-weights`."""

from fastapi import APIRouter, Response

from stackweights.service.api import examples
from stackweights.service.api.access import requires
from stackweights.service.api.jobs import JobState
from stackweights.service.api.openapi import FILE, FILES, OPTIONS, documented_body
from stackweights.service.api.queueing import Work
from stackweights.service.api.schemas import FitAnswer, FitBody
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
