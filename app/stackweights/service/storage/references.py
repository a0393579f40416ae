"""What an id or a reference means right now."""

import sqlalchemy as sa

from stackweights.core.errors import NotFoundError, nearest, show, show_all
from stackweights.core.references import LATEST, Reference, is_name
from stackweights.service.storage.lookups import Lookups, Query, Values
from stackweights.service.storage.tables import aliases, combiners, is_id, names

_ID = sa.select(combiners.c.id)
_NAMED = combiners.c.name == sa.bindparam("name")
_LAST = sa.select(sa.func.max(combiners.c.version)).where(_NAMED).correlate(None)

_BY_ID = _ID.where(combiners.c.id == sa.bindparam("id"))
_BY_VERSION = _ID.where(_NAMED, combiners.c.version == sa.bindparam("version"))
_BY_LATEST = _ID.where(_NAMED, combiners.c.version == _LAST.scalar_subquery())
_BY_ALIAS = sa.select(aliases.c.combiner_id).where(
    aliases.c.name == sa.bindparam("name"), aliases.c.tag == sa.bindparam("tag")
)


def referred_to(text: str) -> sa.ColumnElement[bool]:
    """The condition on `combiners` that finds it, so that one statement resolves and reads."""
    if (found := _query_for(text)) is None:
        return sa.false()
    query, values = found
    return combiners.c.id == query.params(values).correlate(None).scalar_subquery()


async def look_up_id(lookups: Lookups, text: str) -> str | None:
    found = _query_for(text)
    row = await lookups.first(*found) if found else None
    return row[0] if row else None


def not_found(connection: sa.Connection, text: str, field: str = "combiner") -> NotFoundError:
    """The error for a reference that means nothing, with what the caller may have meant."""
    reference = Reference.parse(text)
    name = reference.name if reference else text
    last = None
    if is_name(name):
        last = connection.scalar(_LAST, {"name": name})
    if reference is None:
        problem = f"No combiner has the id {show(text)}."
        fix = "GET /combiners lists those stored."
        if last:
            fix = f"It is a name: add a version or an alias, as in {show(f'{name}@{LATEST}')}."
    elif last is None:
        problem = f"No combiner has the name {show(name)}."
        similar = nearest(name, set(connection.scalars(sa.select(names.c.name))) - {name})
        fix = f"Did you mean {show(similar)}?" if similar else "GET /combiners lists those stored."
    elif reference.is_alias:
        problem = f"There is no alias {show(text)}."
        tags = list(connection.scalars(sa.select(aliases.c.tag).where(aliases.c.name == name)))
        fix = f"Use a version, or one of {show_all([LATEST, *sorted(tags)], most=5)}."
    else:
        problem = f"There is no version {show(text)}."
        fix = f"The latest is {last}; a number that is deleted is not given again."
    return NotFoundError("combiner_not_found", f"{problem} {fix}", field)


def _query_for(text: str) -> tuple[Query, Values] | None:
    """None for text that can mean nothing, and that a driver might refuse."""
    reference = Reference.parse(text)
    if reference is None:
        return (_BY_ID, {"id": text}) if is_id(text) else None
    if reference.tag == LATEST:
        return _BY_LATEST, {"name": reference.name}
    if reference.version is not None:
        return _BY_VERSION, {"name": reference.name, "version": reference.version}
    return _BY_ALIAS, {"name": reference.name, "tag": reference.tag}
