"""Aliases: where each points, and the log of its moves."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from stackweights.core.errors import ConflictError, NotFoundError, show
from stackweights.core.references import Reference, is_name, versioned
from stackweights.service.storage.combiners import ALIAS_LOCK, Page
from stackweights.service.storage.database import Database, current_time
from stackweights.service.storage.references import not_found, referred_to
from stackweights.service.storage.tables import alias_moves, aliases, combiners

Action = Literal["move", "rollback", "delete"]


@dataclass(frozen=True)
class Move:
    """`combiner` is the id that the alias went to, and `reference` its name and version, if any."""

    action: Action
    combiner: str | None
    reference: str | None
    time: datetime
    key_name: str | None


@dataclass(frozen=True)
class Alias:
    """`combiner` is the id that it points to. `history` has every move, the oldest first."""

    alias: str
    combiner: str
    reference: str | None
    history: list[Move]


@dataclass(frozen=True)
class Change:
    """Who changes which alias, and where they believe that it points."""

    alias: Reference
    expected: str | None = None
    key_name: str | None = None


def load_alias(database: Database, alias: Reference) -> Alias:
    with database.read() as connection:
        return _describe(alias, _history(connection, alias))


def list_aliases(database: Database, limit: int, offset: int, name: str | None) -> Page[Alias]:
    wanted = [aliases.c.name == name if is_name(name) else sa.false()] if name else []
    page = sa.select(*aliases.c["name", "tag"]).where(*wanted).order_by("name", "tag")
    count = sa.select(sa.func.count()).select_from(aliases).where(*wanted)
    with database.read() as connection:
        found = [Reference(*row) for row in connection.execute(page.limit(limit).offset(offset))]
        histories = {alias: _history(connection, alias) for alias in found}
        # One may have been deleted in between.
        items = [_describe(alias, moves) for alias, moves in histories.items() if _trail(moves)]
        return Page(items, connection.execute(count).scalar_one())


def move_alias(database: Database, change: Change, reference: str) -> Alias:
    """Create or move it. A move to where it points already is no move, so it may be repeated."""
    with database.write(lock=ALIAS_LOCK) as connection:
        target = _find(connection, reference)
        if target is None:
            raise not_found(connection, reference)
        history = _history(connection, change.alias)
        _check_expected(connection, change, history)
        if not history or history[-1].combiner != target[0]:
            _record(connection, change, history, "move", *target)
        return _describe(change.alias, history)


def roll_back(database: Database, change: Change) -> Alias:
    """Undo the last move that has not been undone."""
    with database.write(lock=ALIAS_LOCK) as connection:
        history = _history(connection, change.alias)
        shown = show(_describe(change.alias, history).alias)
        _check_expected(connection, change, history)
        *earlier, _ = _trail(history)
        if not earlier:
            message = f"{shown} has no earlier combiner to go back to. Move it to one instead."
            raise ConflictError("nothing_to_roll_back", message, "alias")
        target = _find(connection, str(earlier[-1].combiner))
        if target is None:
            raise ConflictError(
                "earlier_combiner_deleted",
                f"{shown} would go back to {_shown(earlier[-1])}, which was deleted. "
                "Move it to another combiner instead.",
                "alias",
            )
        _record(connection, change, history, "rollback", *target)
        return _describe(change.alias, history)


def delete_alias(database: Database, change: Change) -> Alias:
    """Returns where it pointed last. Its history stays, and goes on if it is made again."""
    with database.write(lock=ALIAS_LOCK) as connection:
        history = _history(connection, change.alias)
        last = _describe(change.alias, history)
        _record(connection, change, history, "delete", None, None)
        return Alias(last.alias, last.combiner, last.reference, history)


def _trail(history: list[Move]) -> list[Move]:
    """The moves that still stand. The last is where the alias points; empty if it is gone."""
    trail: list[Move] = []
    for move in history:
        if move.action == "move":
            trail.append(move)
        elif move.action == "rollback":
            trail.pop()
        else:
            trail.clear()
    return trail


def _describe(alias: Reference, history: list[Move]) -> Alias:
    if not history or history[-1].combiner is None:
        message = f"There is no alias {show(str(alias))}. GET /aliases lists those that exist."
        raise NotFoundError("alias_not_found", message, "alias")
    return Alias(str(alias), history[-1].combiner, history[-1].reference, history)


def _check_expected(connection: sa.Connection, change: Change, history: list[Move]) -> None:
    if change.expected is None:
        return
    expected = _find(connection, change.expected)
    current = history[-1] if history and history[-1].combiner else None
    if not (current and expected and expected[0] == current.combiner):
        raise ConflictError(
            "alias_moved",
            f"{show(str(change.alias))} points to {_shown(current) if current else 'nothing'}, "
            f"not to {show(change.expected)}, so it was left alone. Compare with that one first.",
            "expected",
        )


def _shown(move: Move) -> str:
    return show(move.reference or move.combiner)


def _find(connection: sa.Connection, reference: str) -> tuple[str, str | None] | None:
    query = sa.select(*combiners.c["id", "name", "version"]).where(referred_to(reference))
    row = connection.execute(query).first()
    return (row.id, versioned(row.name, row.version)) if row else None


def _rows_of(table: sa.Table, alias: Reference) -> sa.ColumnElement[bool]:
    return (table.c.name == alias.name) & (table.c.tag == alias.tag)


def _history(connection: sa.Connection, alias: Reference) -> list[Move]:
    columns = alias_moves.c["action", "combiner_id", "reference", "moved_at", "key_name"]
    query = sa.select(*columns).where(_rows_of(alias_moves, alias)).order_by(alias_moves.c.position)
    return [Move(*row) for row in connection.execute(query)]


def _record(
    connection: sa.Connection,
    change: Change,
    history: list[Move],
    action: Action,
    combiner_id: str | None,
    reference: str | None,
) -> None:
    """Repoint the alias, and add the move both to the log and to `history`."""
    place = {"name": change.alias.name, "tag": change.alias.tag, "combiner_id": combiner_id}
    connection.execute(aliases.delete().where(_rows_of(aliases, change.alias)))
    if combiner_id:
        connection.execute(aliases.insert(), place)
    move = Move(action, combiner_id, reference, current_time(connection), change.key_name)
    entry = {"position": len(history), "action": action, "reference": reference}
    by = {"moved_at": move.time, "key_name": move.key_name}
    connection.execute(alias_moves.insert(), place | entry | by)
    history.append(move)
