"""What surrounds every request: its id, the gate, the last-resort error, one log line."""

import asyncio
import logging
import re
import time
import uuid

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stackweights.core.errors import StackweightsError, UnavailableError
from stackweights.service.api.access import check_host, check_origin
from stackweights.service.api.context import Service
from stackweights.service.api.responses import error_response
from stackweights.service.jobs import logs
from stackweights.service.jobs.process import explain_failure

logger = logging.getLogger(__name__)

_PROBES = ("/health", "/ready")
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)


class _Reply:
    """Sends a response with the common headers, and remembers its status."""

    def __init__(self, send: Send, request_id: str, root_path: str) -> None:
        self.status: int | None = None
        self._send = send
        self._request_id = request_id
        self._root_path = root_path

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            headers = MutableHeaders(scope=message)
            headers["x-request-id"] = self._request_id
            headers.setdefault("x-content-type-options", "nosniff")
            headers.setdefault("x-frame-options", "SAMEORIGIN")
            if headers.get("location", "").startswith("/"):
                headers["location"] = self._root_path + headers["location"]
        await self._send(message)


class RequestMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._open_requests = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else uuid.uuid4().hex
        logs.request_id.set(request_id)
        reply = _Reply(send, request_id, scope["root_path"])
        started = time.perf_counter()
        self._open_requests += 1
        try:
            self._admit(scope)
            await self._app(scope, receive, reply)
        except (Exception, asyncio.CancelledError) as raised:
            error = _as_error(raised)
            scope["state"]["error_code"] = error.code
            if reply.status is None:
                await error_response(error)(scope, receive, reply)
        finally:
            self._open_requests -= 1
            _record(scope, reply.status or 500, time.perf_counter() - started)

    def _admit(self, scope: Scope) -> None:
        if scope["path"].removeprefix(scope["root_path"]) in _PROBES:
            return
        settings = scope["state"]["service"].settings
        headers = Headers(scope=scope)
        check_host(headers, settings)
        check_origin(scope["method"], headers)
        if self._open_requests > settings.max_open_requests:
            raise UnavailableError(
                "too_many_requests",
                f"The server is at its limit of {settings.max_open_requests} open requests "
                "(STACKWEIGHTS_MAX_OPEN_REQUESTS). Try again shortly.",
            )


def _as_error(raised: Exception | asyncio.CancelledError) -> StackweightsError:
    if isinstance(raised, StackweightsError):
        return raised
    # The server cancels a request only when its time to shut down has run out.
    if isinstance(raised, asyncio.CancelledError):
        return UnavailableError("shutting_down", "The server is shutting down. Send this again.")
    return explain_failure(raised)


def _record(scope: Scope, status: int, seconds: float) -> None:
    """The route's template stands for the path, which can hold a user's names."""
    state = scope["state"]
    service: Service = state["service"]
    method = scope["method"] if scope["method"] in _METHODS else "other"
    route = getattr(scope.get("route"), "path", "other")
    service.metrics.count_request(method, route, status, seconds)
    line: dict[str, object] = {"method": method, "route": route, "status": status}
    line["seconds"] = round(seconds, 4)
    line |= {name: state[name] for name in ("error_code", "key_id", "job_id") if name in state}
    is_routine = route in (*_PROBES, "/metrics") and status == 200
    logger.log(logging.DEBUG if is_routine else logging.INFO, "request", extra=line)
