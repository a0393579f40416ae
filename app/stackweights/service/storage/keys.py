"""API keys. Only a digest of each is stored."""

import hashlib
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from stackweights.core.errors import InputError, NotFoundError, show, suggest
from stackweights.core.fields import check_text
from stackweights.service.storage.database import Database, current_time
from stackweights.service.storage.lookups import Lookups
from stackweights.service.storage.tables import api_keys, has_id

SCOPES = ("read", "fit", "corpus", "promote")

_BY_DIGEST = sa.select(api_keys.c.id, api_keys.c.name, api_keys.c.scopes).where(
    api_keys.c.digest == sa.bindparam("digest"), api_keys.c.revoked_at.is_(None)
)


@dataclass(frozen=True)
class ApiKey:
    """What is known of a key; never the key itself."""

    id: str
    name: str
    scopes: tuple[str, ...]
    created_at: datetime
    revoked_at: datetime | None


@dataclass(frozen=True)
class Caller:
    """What a request's key says of its sender."""

    id: str
    name: str
    scopes: tuple[str, ...]


def create_key(database: Database, name: str, scopes: Collection[str]) -> tuple[ApiKey, str]:
    """Store a new key. Returns its record, and the secret that can never be read again."""
    for scope in scopes or [""]:
        if scope not in SCOPES:
            message = f"There is no scope {show(scope)}. {suggest(scope, SCOPES)}"
            raise InputError("invalid_value", message, "scope")
    key_id = secrets.token_hex(4)
    secret = f"sw_{key_id}_{secrets.token_hex(24)}"
    with database.write() as connection:
        insert = api_keys.insert().values(
            id=key_id,
            name=check_text(name, "name"),
            digest=digest_of(secret),
            scopes=",".join(scope for scope in SCOPES if scope in scopes),
            created_at=current_time(connection),
        )
        return _as_key(connection.execute(insert.returning(api_keys)).one()), secret


async def look_up_key(lookups: Lookups, digest: str, seconds: float) -> Caller | None:
    """The holder of the unrevoked key whose secret has this digest."""
    row = await lookups.first(_BY_DIGEST, {"digest": digest}, seconds)
    return Caller(row[0], row[1], tuple(row[2].split(","))) if row else None


def list_keys(database: Database) -> list[ApiKey]:
    with database.read() as connection:
        rows = connection.execute(api_keys.select().order_by(api_keys.c.created_at))
        return [_as_key(row) for row in rows]


def revoke_key(database: Database, key_id: str) -> ApiKey:
    with database.write() as connection:
        now = sa.literal(current_time(connection), api_keys.c.revoked_at.type)
        update = (
            api_keys.update()
            .where(has_id(api_keys, key_id))
            .values(revoked_at=sa.func.coalesce(api_keys.c.revoked_at, now))
        )
        row = connection.execute(update.returning(api_keys)).first()
    if row is None:
        # Not quoted: it might be a whole key, pasted by mistake.
        message = "No key has that id. `stackweights keys list` shows the ids."
        raise NotFoundError("key_not_found", message, "id")
    return _as_key(row)


def digest_of(secret: str) -> str:
    """A key has 192 random bits, so a slow password hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _as_key(row: sa.Row[Any]) -> ApiKey:
    return ApiKey(row.id, row.name, tuple(row.scopes.split(",")), row.created_at, row.revoked_at)
