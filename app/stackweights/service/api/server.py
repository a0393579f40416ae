"""`stackweights serve`: uvicorn, with our errors, logs and order of shutdown."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
from types import FrameType

import uvicorn

from stackweights.core.errors import InputError, show
from stackweights.service.api.access import needs_keys
from stackweights.service.api.app import create_app
from stackweights.service.api.protocol import Protocol
from stackweights.service.jobs.logs import configure_logging
from stackweights.service.settings import Settings
from stackweights.service.storage.database import Database
from stackweights.service.storage.keys import list_keys
from stackweights.service.storage.schema import open_database

logger = logging.getLogger(__name__)

# Longer than common load balancers keep an idle connection, so that they close it first.
_KEEP_ALIVE_SECONDS = 75


class _Server(uvicorn.Server):
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._stopping = asyncio.Event()
        config = uvicorn.Config(
            create_app(settings, database, self._stopping),
            http=Protocol,
            root_path=settings.root_path,
            # Lookups watch Postgres's sockets, which Windows' default loop cannot.
            loop="asyncio:SelectorEventLoop" if database.is_postgres else "auto",
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=max(1, round(settings.shutdown_seconds)),
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if sockets and not self.should_exit:
            host, port = sockets[0].getsockname()[:2]
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            keys = "required" if needs_keys(self._settings) else "off"
            logger.info("listening", extra={"url": url, "docs": f"{url}/docs", "keys": keys})

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Jobs and requests wind down side by side, within one shutdown time."""
        super().handle_exit(sig, frame)
        with contextlib.suppress(RuntimeError):  # The loop may have ended already.
            asyncio.get_running_loop().call_soon_threadsafe(self._stopping.set)


def serve(settings: Settings) -> None:
    """Migrate and seed, then accept connections until SIGTERM or Ctrl-C."""
    configure_logging(settings.log_level)
    with contextlib.closing(open_database(settings.database_url)) as database:
        _check_keys(settings, database)
        with _bind(settings) as listener:
            logger.info("starting", extra={"database": str(database)})
            # uvicorn raises the signal again once it has shut down; that is a clean exit.
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda *_: None)
            _Server(settings, database).run([listener])
    logger.info("stopped")


def _check_keys(settings: Settings, database: Database) -> None:
    if not needs_keys(settings) or any(key.revoked_at is None for key in list_keys(database)):
        return
    if settings.auth == "auto":
        raise InputError(
            "keys_required",
            f"Other machines could reach {show(settings.host)}, so the server needs an API key. "
            "Run `stackweights keys create NAME` first, or set STACKWEIGHTS_AUTH=off.",
            "STACKWEIGHTS_AUTH",
        )
    logger.warning("no_api_keys", extra={"fix": "stackweights keys create NAME"})


def _bind(settings: Settings) -> socket.socket:
    """Ours, since uvicorn would only log why it cannot listen."""
    try:
        found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        # Clients that ask for localhost all try IPv4; not all try IPv6.
        family, kind, protocol, _, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        listener = socket.socket(family, kind, protocol)
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise InputError(
            "cannot_listen",
            f"Cannot listen on {show(settings.host)}, port {settings.port}: "
            f"{getattr(error, 'strerror', 'not a host name')}. Choose another --host or --port.",
        ) from None
    return listener
