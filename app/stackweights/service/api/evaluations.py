"""`/evaluate`."""

from fastapi import APIRouter, Response

from stackweights.fitting.evaluating import Evaluation
from stackweights.service.api import examples
from stackweights.service.api.access import requires
from stackweights.service.api.jobs import JobState
from stackweights.service.api.openapi import FILE, FILES, OPTIONS, documented_body, error_responses
from stackweights.service.api.queueing import Work
from stackweights.service.api.schemas import EvaluateBody
from stackweights.service.jobs import tasks

router = APIRouter(tags=["combiners"])

_REFERENCES = {"type": "array", "items": {"type": "string"}}


@router.post(
    "/evaluate",
    summary="Compare combiners on fresh rows",
    dependencies=[requires("read")],
    response_model=Evaluation,
    responses={202: {"model": JobState, "description": "Queued. `Location` names the job."}}
    | error_responses(404),
    openapi_extra=documented_body(
        EvaluateBody,
        examples.EVALUATIONS,
        npz=True,
        form={"files": FILES, "labels": FILE, "combiners": _REFERENCES, "options": OPTIONS},
    ),
)
async def evaluate(work: Work) -> Response:
    """Score saved combiners, and measure each one's gain over the first. Nothing is fitted."""
    return await work.run_or_queue("evaluate", tasks.check_evaluation)
