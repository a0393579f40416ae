"""Receiving bodies within the limits, and noticing when the caller has gone."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from stackweights.core.errors import StackweightsError, show
from stackweights.service.api.context import CurrentService, Service
from stackweights.service.api.responses import http_error
from stackweights.service.bodies.body import Body, Spool
from stackweights.service.bodies.request_fields import read_fields

T = TypeVar("T")

_SIZE_ADVICE = "An .npz file is smaller than JSON; or send fewer rows, or raise the limit."


async def receive_body(request: Request, service: CurrentService) -> AsyncIterator[Body]:
    encoding = _content_encoding(request)
    limits = service.limits
    declared = int(request.headers.get("content-length", 0))
    limits.check("request_bytes", declared, advice=_SIZE_ADVICE)
    with Spool(service.spool_folder) as spool:
        has_more = True
        while has_more:
            piece, has_more = await _next_piece(request, service.settings.upload_idle_seconds)
            limits.check("request_bytes", spool.size + len(piece), advice=_SIZE_ADVICE)
            spool.write(piece)
        yield spool.finish(request.headers.get("content-type", ""), encoding)


RequestBody = Annotated[Body, Depends(receive_body)]


async def _receive_fields(
    request: Request, body: RequestBody, service: CurrentService
) -> Mapping[str, Any]:
    return await read_with(request, service, read_fields, body, service.limits)


JsonFields = Annotated[Mapping[str, Any], Depends(_receive_fields)]


async def read_with(
    request: Request, service: Service, function: Callable[..., T], body: Body, *arguments: Any
) -> T:
    """Call `function` on a body: in a thread if that is sure to be quick, else in a process."""
    if body.is_small_json:
        return await run_in_threadpool(function, body, *arguments)
    return await while_connected(request, service.readers.run(function, body, *arguments))


async def while_connected(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """Await `work`, but cancel it if the caller hangs up. Read the body first."""
    working = asyncio.create_task(work)
    watching = asyncio.create_task(_wait_for_hang_up(request))
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            return working.result()
        raise _hung_up()
    finally:
        working.cancel()
        watching.cancel()


async def _wait_for_hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def _next_piece(request: Request, idle_seconds: float) -> tuple[bytes, bool]:
    try:
        async with asyncio.timeout(idle_seconds):
            message = await request.receive()
    except TimeoutError:
        raise http_error(
            408,
            "upload_stalled",
            f"None of the body came for {idle_seconds:g} seconds "
            "(STACKWEIGHTS_UPLOAD_IDLE_SECONDS). Send it again.",
        ) from None
    if message["type"] == "http.disconnect":
        raise _hung_up()
    return message.get("body", b""), message.get("more_body", False)


def _content_encoding(request: Request) -> str:
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip"):
        message = f"Content-Encoding is {show(encoding)}. Use gzip, or none."
        raise http_error(415, "unsupported_encoding", message, "Content-Encoding")
    return "gzip" if encoding == "gzip" else ""


def _hung_up() -> StackweightsError:
    """Nobody receives this; 499 is the status by which logs and metrics know it."""
    return http_error(499, "client_gone", "The caller hung up.")
