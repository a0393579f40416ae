"""What people open in a browser, and a stored combiner's report and exports."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeVar

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from stackweights.core.errors import NotFoundError
from stackweights.exports import FORMATS, export_combiner
from stackweights.fitting.result import FitResult
from stackweights.report.fit_report import Reader, report_page
from stackweights.report.markup import Page
from stackweights.report.service_pages import home_page, missing_page, name_page, prior_page
from stackweights.service.api import page_uploads
from stackweights.service.api.access import requires
from stackweights.service.api.combiners import CombinerId
from stackweights.service.api.context import CurrentService, Service
from stackweights.service.api.receiving import while_connected
from stackweights.service.storage.aliases import list_aliases
from stackweights.service.storage.combiners import Stored, list_combiners, load_stored

T = TypeVar("T")

router = APIRouter(tags=["pages"])
router.include_router(page_uploads.router)

# Writing a larger answer out would hold the interpreter, and so the event loop, for too long.
_MOST_BYTES_IN_THREAD = 64 * 1024
_MOST_LISTED = 200


@router.get(
    "/", summary="The root page", dependencies=[requires("read")], response_class=HTMLResponse
)
def get_root_page() -> Response:
    """Lists the stored combiners, and fits one on files that are dropped on it."""
    return _html_response(home_page())


@router.get("/prior", dependencies=[requires("read")], include_in_schema=False)
def get_prior_page() -> Response:
    return _html_response(prior_page())


@router.get("/names/{name}", dependencies=[requires("read")], include_in_schema=False)
def get_name_page(name: str, service: CurrentService) -> Response:
    versions = list_combiners(service.database, _MOST_LISTED, 0, name)
    if not versions.items:
        return _html_response(missing_page("../", name), 404)
    aliases = list_aliases(service.database, _MOST_LISTED, 0, name).items
    page = name_page(name, versions.items, versions.total, aliases)
    return _html_response(page, headers={"Cache-Control": "no-store"})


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
    """One HTML file that needs no script and no network.

    A browser, whose `Accept` names `text/html`, also gets a form that scores new files.
    """
    is_browser, headers = "text/html" in request.headers.get("accept", ""), {"Vary": "Accept"}
    try:
        stored = await run_in_threadpool(load_stored, service.database, reference)
    except NotFoundError as error:
        if not is_browser:
            raise
        request.state.error_code = error.code
        return _html_response(missing_page("../../", reference), 404, headers)
    reader: Reader = "file" if download else "browser" if is_browser else "program"
    page = await _from_stored(request, service, stored, _write_report, reader)
    headers |= _attachment(f"report-{stored.id}.html") if download else {}
    return _html_response(page, headers=headers)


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
    missing: Annotated[
        Literal["error", "skip"] | None,
        Query(description="With `skip` it reads NaN and NULL as gaps. Default: as it was fitted."),
    ] = None,
) -> Response:
    """Its JSON document, an ONNX model, a Python module that needs only numpy, or a SQL query."""
    stored = await run_in_threadpool(load_stored, service.database, reference)
    content = await _from_stored(request, service, stored, _write_export, format, missing)
    headers = _attachment(f"combiner_{stored.id}{FORMATS[format].suffix}")
    return Response(content, headers=headers, media_type=FORMATS[format].media_type)


async def _from_stored(
    request: Request, service: Service, stored: Stored, write: Callable[..., T], *options: object
) -> T:
    answer = stored.answer
    if len(answer) <= _MOST_BYTES_IN_THREAD:
        return await run_in_threadpool(write, answer, *options)
    return await while_connected(request, service.readers.run(write, answer, *options))


def _write_report(answer: bytes, reader: Reader) -> Page:
    return report_page(FitResult.from_dict(msgspec.json.decode(answer)), reader)


def _write_export(answer: bytes, format: str, missing: str | None) -> bytes:
    combiner = FitResult.from_dict(msgspec.json.decode(answer)).combiner
    return export_combiner(combiner, format, missing)


def _html_response(
    page: Page, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    # A page states its own policy too, but only a header can forbid framing it.
    policy = {"Content-Security-Policy": f"{page.policy}; frame-ancestors 'none'"}
    return HTMLResponse(page.html, status, policy | (headers or {}))


def _attachment(filename: str) -> dict[str, str]:
    """The name holds only an id that was found in storage, which is never a user's text."""
    return {"Content-Disposition": f'attachment; filename="{filename}"'}
