"""`/predict`, which works where that is quickest: on the event loop, in a thread or a process."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from stackweights.service.api import examples, schemas
from stackweights.service.api.access import requires
from stackweights.service.api.context import Service
from stackweights.service.api.openapi import FILES, OPTIONS, documented_body, error_responses
from stackweights.service.api.receiving import receive_body, while_connected
from stackweights.service.api.responses import as_asked, json_response
from stackweights.service.bodies.body import Body
from stackweights.service.jobs import tasks
from stackweights.service.operations import predicting
from stackweights.service.operations.loading import find_combiner, look_up_combiner

T = TypeVar("T")

# Up to these sizes the work takes about as long as handing it to a thread would.
_MOST_BYTES_ON_LOOP = 16 * 1024
_MOST_CELLS_ON_LOOP = 50_000
_MOST_CELLS_IN_THREAD = 1_000_000
# Not the common threads, which may all be waiting for a database that hangs.
_THREADS = ThreadPoolExecutor(8, "predict")
_GUARD = requires("read", despite_outage=True)
_received = asynccontextmanager(receive_body)


class _DirectRoute(APIRoute):
    """Calls the endpoint with the request alone, since resolving dependencies takes as long as
    predicting a row. Those that it declares only document it.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


router = APIRouter(tags=["combiners"], route_class=_DirectRoute)


@router.post(
    "/predict",
    summary="Apply a combiner",
    dependencies=[_GUARD],
    response_model=schemas.Prediction,
    responses=error_responses(404),
    openapi_extra=documented_body(
        schemas.PredictBody,
        examples.PREDICTIONS,
        npz=True,
        form={"files": FILES, "combiner": {"type": "string"}, "options": OPTIONS},
    ),
)
async def predict(request: Request) -> Response:
    """Turn the models' scores for new rows into the combiner's predictions."""
    service: Service = request.state.service
    await _GUARD.dependency.check(request, service)
    async with _received(request, service) as body:
        prediction = await predict_if_quick(service, body) or await while_connected(
            request, service.readers.run(tasks.predict, body, service.settings)
        )
    service.metrics.count_prediction(prediction.usage)
    return json_response(as_asked(request, prediction.json))


async def predict_if_quick(service: Service, body: Body) -> predicting.Prediction | None:
    """None unless the work is sure to be small: a few votes can stand for many scores."""
    if not body.is_small_json:
        return None
    limits, text = service.limits, body.read()
    is_short = len(text) <= _MOST_BYTES_ON_LOOP
    submission = await _call(is_short, tasks.read_submission, body, limits)
    given = predicting.combiner_asked_for(submission)
    if isinstance(given, str):
        loaded = await look_up_combiner(service.lookups, service.database, given)
    else:
        loaded = await _call(is_short, find_combiner, service.database, given)
    recipe = loaded.combiner._recipe
    most_cells = text.count(b",") * len(recipe.models) * recipe.target.width
    if most_cells > _MOST_CELLS_IN_THREAD:
        return None
    is_tiny = most_cells <= _MOST_CELLS_ON_LOOP
    return await _call(is_short and is_tiny, predicting.predict, submission, loaded, limits)


async def _call(on_loop: bool, function: Callable[..., T], *arguments: Any) -> T:
    if on_loop:
        return function(*arguments)
    return await asyncio.get_running_loop().run_in_executor(_THREADS, function, *arguments)
