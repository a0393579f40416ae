"""What routes share."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Query, Request

from stackweights.core.limits import Limits
from stackweights.service.api.metrics import Metrics
from stackweights.service.jobs.pool import Pool
from stackweights.service.jobs.queue import Queue
from stackweights.service.operations.callers import Callers
from stackweights.service.settings import Settings
from stackweights.service.storage.database import Database
from stackweights.service.storage.lookups import Lookups, SqliteLookups


@dataclass(frozen=True)
class Service:
    """One running server."""

    settings: Settings
    database: Database
    metrics: Metrics
    queue: Queue
    spool_folder: Path
    fits: Pool
    # Large predictions and the checking of queued fits, which must not wait behind a fit.
    readers: Pool

    @cached_property
    def limits(self) -> Limits:
        return self.settings.limits

    @cached_property
    def lookups(self) -> Lookups:
        if not self.database.is_postgres:
            return SqliteLookups(self.database)
        from stackweights.service.storage.postgres_lookups import PostgresLookups

        return PostgresLookups(self.database)

    @cached_property
    def callers(self) -> Callers:
        return Callers(self.lookups)


async def _current_service(request: Request) -> Service:
    service: Service = request.state.service
    return service


CurrentService = Annotated[Service, Depends(_current_service)]

# The two parameters of a paged list.
PageSize = Annotated[int, Query(ge=1, le=1_000)]
PageOffset = Annotated[int, Query(ge=0, lt=2**31)]
