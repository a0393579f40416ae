"""Logs as JSON lines. They hold ids, codes, sizes and times, and never anything a user sent."""

import json
import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


@contextmanager
def known_as(name: str) -> Iterator[None]:
    """Give the lines that are logged meanwhile this `request_id`."""
    token = request_id.set(name)
    try:
        yield
    finally:
        request_id.reset(token)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            # A library's arguments may be a user's data, so only its template is kept.
            "event": str(record.msg).partition("\n")[0],
        }
        if current := request_id.get():
            line["request_id"] = current
        if record.name.startswith("stackweights"):
            line |= {k: v for k, v in vars(record).items() if k not in _STANDARD_ATTRIBUTES}
        else:
            line["logger"] = record.name
        if record.exc_info and record.exc_info[1]:
            line |= _describe(record.exc_info[1])
        return json.dumps(line, default=str)


def _describe(error: BaseException) -> dict[str, object]:
    """The type and the frames. The message is left out, since it may quote a value."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "exception": type(error).__qualname__,
        "frames": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


def configure_logging(level: str) -> None:
    """Send this process's logs to standard error; libraries are heard from warnings up."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("stackweights").setLevel(level.upper())
    logging.captureWarnings(True)
    # It warns of each malformed form, which we report ourselves.
    logging.getLogger("python_multipart").setLevel(logging.ERROR)
