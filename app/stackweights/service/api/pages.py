"""What people open in a browser: the root page, and a stored combiner's report and exports."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from stackweights.core.errors import NotFoundError
from stackweights.exports import FORMATS, export_combiner
from stackweights.fitting.result import FitResult
from stackweights.report import Page, home_page, report_page
from stackweights.service.api.access import requires
from stackweights.service.api.combiners import CombinerId
from stackweights.service.api.context import CurrentService, Service
from stackweights.service.api.receiving import while_connected
from stackweights.service.operations.registry import has_report
from stackweights.service.storage.combiners import Stored, load_stored

T = TypeVar("T")

router = APIRouter(tags=["pages"])

# Writing a larger answer out would hold the interpreter, and so the event loop, for too long.
_MOST_BYTES_IN_THREAD = 64 * 1024


@router.get(
    "/", summary="The root page", dependencies=[requires("read")], response_class=HTMLResponse
)
def get_root_page() -> Response:
    """Lists the stored combiners, and fits one on files that are dropped on it."""
    return _html_response(home_page())


@router.get(
    "/combiners/{id}/report",
    summary="Get a fit's report as a page",
    dependencies=[requires("read")],
    response_class=HTMLResponse,
)
async def get_report(
    reference: CombinerId,
    request: Request,
    service: CurrentService,
    download: Annotated[
        bool, Query(description="As a file to keep, without links to this service.")
    ] = False,
) -> Response:
    """One HTML file that needs no script and no network."""
    stored = await run_in_threadpool(load_stored, service.database, reference)
    page = await _from_stored(request, service, stored, _write_report, not download)
    return _html_response(page, _attachment(f"report-{stored.id}.html") if download else {})


@router.get(
    "/combiners/{id}/export",
    summary="Export a combiner",
    dependencies=[requires("read")],
    response_class=Response,
    responses={200: {"content": {kind.media_type: {} for kind in FORMATS.values()}}},
)
async def get_export(
    reference: CombinerId,
    request: Request,
    service: CurrentService,
    format: Literal["json", "onnx", "python", "sql"] = "json",
) -> Response:
    """Its JSON document, an ONNX model, a Python module that needs only numpy, or a SQL query."""
    stored = await run_in_threadpool(load_stored, service.database, reference)
    content = await _from_stored(request, service, stored, _write_export, format)
    headers = _attachment(f"combiner_{stored.id}{FORMATS[format].suffix}")
    return Response(content, headers=headers, media_type=FORMATS[format].media_type)


async def _from_stored(
    request: Request, service: Service, stored: Stored, write: Callable[..., T], option: Any
) -> T:
    answer = stored.answer
    if len(answer) <= _MOST_BYTES_IN_THREAD:
        return await run_in_threadpool(write, answer, option)
    return await while_connected(request, service.readers.run(write, answer, option))


def _write_report(answer: bytes, served: bool) -> Page:
    result = FitResult.from_dict(msgspec.json.decode(answer))
    if not has_report(result):
        message = "This combiner was stored without its report. Store the fit's whole answer."
        raise NotFoundError("report_not_found", message, "combiner")
    return report_page(result, served=served)


def _write_export(answer: bytes, format: str) -> bytes:
    return export_combiner(FitResult.from_dict(msgspec.json.decode(answer)).combiner, format)


def _html_response(page: Page, headers: dict[str, str] | None = None) -> Response:
    # A page states its own policy too, but only a header can forbid framing it.
    policy = {"Content-Security-Policy": f"{page.policy}; frame-ancestors 'none'"}
    return HTMLResponse(page.html, headers=policy | (headers or {}))


def _attachment(filename: str) -> dict[str, str]:
    """The name holds only an id that was found in storage, which is never a user's text."""
    return {"Content-Disposition": f'attachment; filename="{filename}"'}
