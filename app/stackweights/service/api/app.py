"""The application: its routers, and what runs for as long as it does."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import cache, partial

from anyio import to_thread
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from stackweights.service.api import (
    aliases,
    combiners,
    evaluations,
    fits,
    jobs,
    pages,
    predictions,
    prior,
    status,
)
from stackweights.service.api.context import Service
from stackweights.service.api.metrics import Metrics
from stackweights.service.api.middleware import RequestMiddleware
from stackweights.service.api.openapi import complete_openapi
from stackweights.service.api.queries import UnknownQueries
from stackweights.service.api.responses import install_error_handlers
from stackweights.service.jobs.pool import Pool
from stackweights.service.jobs.queue import Queue
from stackweights.service.jobs.warm_up import load_readers
from stackweights.service.jobs.worker import open_runner
from stackweights.service.settings import Settings
from stackweights.service.storage.database import Database
from stackweights.service.storage.schema import RELEASE

_ROUTERS = (
    predictions.router,
    fits.router,
    evaluations.router,
    combiners.router,
    aliases.router,
    jobs.router,
    pages.router,
    prior.router,
    status.router,
)
# A low limit on fits must not cut short a prediction, or the reading that finds a body's fault.
_LEAST_READING_SECONDS = 60.0
_DESCRIPTION = """\
Post models' out-of-fold scores and the labels to `/fit-weights`. The answer holds the best
combiner and an honest estimate of its gain; `/predict` applies it. `/evaluate` compares stored
combiners on fresh rows, and `/aliases` says which one is in service.

Every error has the shape `{"error": {"code", "message", "field"}}`. Bodies may be sent with
`Content-Encoding: gzip`.
"""


def create_app(settings: Settings, database: Database, stopping: asyncio.Event) -> FastAPI:
    """`database` is migrated already. Setting `stopping` ends the taking of queued jobs."""
    app = FastAPIOffline(
        title="Stackweights",
        version=RELEASE,
        description=_DESCRIPTION,
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        lifespan=partial(_lifespan, settings, database, stopping),
    )
    app.add_middleware(UnknownQueries, _ROUTERS)
    app.add_middleware(RequestMiddleware)
    install_error_handlers(app)
    for router in _ROUTERS:
        app.include_router(router)
    # On first use, since writing it would take a fifth of every start.
    app.openapi = cache(partial(complete_openapi, app))  # type: ignore[method-assign]
    return app


@contextlib.asynccontextmanager
async def _lifespan(
    settings: Settings, database: Database, stopping: asyncio.Event, _app: FastAPI
) -> AsyncIterator[dict[str, Service]]:
    # Requests that wait for a frozen database must leave threads for those that need none.
    to_thread.current_default_thread_limiter().total_tokens = settings.max_open_requests
    async with open_runner(settings, database) as runner:
        fit_pool, folder, queue = runner.pool, runner.spool_folder, Queue(runner)
        readers = Pool(
            settings,
            folder,
            size=fit_pool.size,
            max_waiting=settings.max_open_requests,
            least_seconds=_LEAST_READING_SECONDS,
        )
        service = Service(
            settings, database, Metrics(database, fit_pool), queue, folder, fit_pool, readers
        )
        warming = asyncio.create_task(readers.warm(load_readers, 1)) if settings.warm_up else None
        # On Postgres, queued jobs are for `stackweights worker`.
        consuming = None if database.is_postgres else asyncio.create_task(queue.consume(stopping))
        try:
            yield {"service": service}
        finally:
            stopping.set()
            if warming:
                warming.cancel()
            if consuming:
                await consuming
            await readers.aclose()
            service.lookups.close()
