"""Routes for probes and monitoring."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from stackweights.core.errors import UnavailableError
from stackweights.service.api.access import requires
from stackweights.service.api.context import CurrentService
from stackweights.service.api.openapi import error_responses
from stackweights.service.api.responses import json_response
from stackweights.service.storage.schema import RELEASE, check_usable

router = APIRouter(tags=["status"])

_READY_SECONDS = 2
# A probe that was given up may hold its thread for longer, so they have their own.
_PROBES = ThreadPoolExecutor(4, "probe")


class Status(BaseModel):
    status: Literal["ok"]
    release: str


@router.head("/health", include_in_schema=False)
@router.get("/health", response_model=Status, summary="Is the server alive?")
async def health() -> Response:
    """Answers even while every process is fitting, and while the database is down."""
    return json_response({"status": "ok", "release": RELEASE})


@router.head("/ready", include_in_schema=False)
@router.get(
    "/ready",
    response_model=Status,
    responses=error_responses(503),
    summary="Is the database usable?",
)
async def ready(service: CurrentService) -> Response:
    """503 while the database is down, silent or unwritable, or a newer release has migrated it."""
    try:
        async with asyncio.timeout(_READY_SECONDS):
            await asyncio.wrap_future(_PROBES.submit(check_usable, service.database))
    except TimeoutError:
        message = f"The database did not answer within {_READY_SECONDS} seconds."
        raise UnavailableError("database_unavailable", message) from None
    return json_response({"status": "ok", "release": RELEASE})


@router.get(
    "/metrics",
    response_class=PlainTextResponse,
    dependencies=[requires("read")],
    summary="Prometheus metrics",
)
def metrics(service: CurrentService) -> Response:
    return Response(service.metrics.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
