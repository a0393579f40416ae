"""One HTTP connection: uvicorn's, with our errors, and a deadline where it has none."""

import asyncio
from http import HTTPStatus

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from stackweights.service.api.responses import error_response, http_error
from stackweights.service.settings import Settings

_HEADER_SECONDS = 10


class Protocol(H11Protocol):
    """uvicorn waits for ever for a request's headers, and for the rest of a refused body."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch()

    def data_received(self, data: bytes) -> None:
        # The headers have one deadline, however they trickle in. A body only has to keep coming.
        if self.conn.their_state is not h11.IDLE:
            self._unwatch()
        super().data_received(data)
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._unwatch()
        super().connection_lost(exc)

    def send_400_response(self, msg: str) -> None:
        """uvicorn answers malformed HTTP itself, and would do so in plain text."""
        message = "The request is not valid HTTP, or its address or headers are too long."
        self._refuse(400, "bad_request", message)

    def _watch(self) -> None:
        if self.cycle is not None and not self.cycle.response_complete:
            self._unwatch()
        elif self._deadline is None:
            settings: Settings = self.app_state["service"].settings
            seconds = settings.upload_idle_seconds
            if self.conn.their_state is h11.IDLE:
                seconds = min(seconds, _HEADER_SECONDS)
            self._deadline = self.loop.call_later(seconds, self._give_up, seconds)

    def _unwatch(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None

    def _give_up(self, seconds: float) -> None:
        if self.conn.their_state is h11.IDLE and self.conn.trailing_data[0]:
            message = f"The request's headers took more than {seconds:g} seconds. Send it again."
            self._refuse(408, "upload_stalled", message)
        self.transport.close()

    def _refuse(self, status: int, code: str, message: str) -> None:
        body = bytes(error_response(http_error(status, code, message)).body)
        if self.cycle is None or self.cycle.response_complete or not self.cycle.response_started:
            head = (
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\ncontent-type: application/json"
                f"\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
            )
            self.transport.write(head.encode() + body)
        self.transport.close()
