"""The calls of `Client.combiners` and `Client.aliases`, on a database with no server between."""

from typing import Any

import msgspec

from stackweights.client.resources import Record
from stackweights.fitting.result import FitResult
from stackweights.service.operations import registry
from stackweights.service.storage import aliases, combiners
from stackweights.service.storage.database import Database

_ALL = 2**31 - 1


def _as_json(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


class _Combiners:
    def __init__(self, database: Database) -> None:
        self._database = database

    def list(self, *, name: str | None, search: str | None) -> list[Record]:
        return list(_as_json(combiners.list_combiners(self._database, _ALL, 0, name, search).items))

    def get(self, reference: str) -> FitResult:
        stored = combiners.load_stored(self._database, reference)
        return FitResult.from_dict(msgspec.json.decode(stored.answer))

    def upload(self, document: Record, name: str | None) -> Record:
        answer = registry.read_fitted({"combiner": document, "name": name})
        return dict(_as_json(registry.store_fitted(self._database, answer)))

    def delete(self, reference: str) -> None:
        combiners.delete_combiner(self._database, reference)


class _Aliases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def list(self, *, name: str | None) -> list[Record]:
        return list(_as_json(aliases.list_aliases(self._database, _ALL, 0, name).items))

    def get(self, alias: str) -> Record:
        return dict(_as_json(registry.get_alias(self._database, alias)))

    def set(self, alias: str, combiner: str, *, expected: str | None) -> Record:
        fields = {"combiner": combiner, "expected": expected}
        return dict(_as_json(registry.move_alias(self._database, alias, fields)))

    def rollback(self, alias: str, *, expected: str | None) -> Record:
        return dict(_as_json(registry.roll_back(self._database, alias, {"expected": expected})))

    def delete(self, alias: str) -> None:
        registry.delete_alias(self._database, alias)


class LocalRegistry:
    def __init__(self, database: Database) -> None:
        self.combiners = _Combiners(database)
        self.aliases = _Aliases(database)
