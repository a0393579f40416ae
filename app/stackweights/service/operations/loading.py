"""From a reference or a document to a combiner that is ready to predict.

What an id holds never changes, so each process parses it once. What a reference means does
change, so the database is asked on every use, and the cache can give no stale answer.
"""

import asyncio
import threading
from collections import OrderedDict
from dataclasses import dataclass

import msgspec

from stackweights.combiner.combiner import Combiner
from stackweights.core.fields import single
from stackweights.service.storage.combiners import find_id, load_stored
from stackweights.service.storage.database import Database
from stackweights.service.storage.lookups import Lookups
from stackweights.service.storage.references import look_up_id

_CACHED_BYTES = 32 * 1024**2  # of the combiners' JSON


@dataclass(frozen=True)
class Loaded:
    """One that came as a document has no id, and so no name."""

    combiner: Combiner
    id: str | None = None
    name: str | None = None
    version: int | None = None

    @property
    def identity(self) -> dict[str, str | int | None]:
        """How an answer says which combiner served it."""
        named = {"name": self.name, "version": self.version} if self.name else {}
        return {"id": self.id, **named}


class _StoredAnswer(msgspec.Struct):
    combiner: msgspec.Raw


class _Cache:
    """Drops what was used longest ago."""

    def __init__(self) -> None:
        self._entries: OrderedDict[str | None, tuple[Loaded, int]] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, combiner_id: str | None) -> Loaded | None:
        with self._lock:
            if combiner_id not in self._entries:
                return None
            self._entries.move_to_end(combiner_id)
            return self._entries[combiner_id][0]

    def add(self, loaded: Loaded, size: int) -> None:
        with self._lock:
            if loaded.id not in self._entries:
                self._entries[loaded.id] = loaded, size
                self._size += size
            while self._size > _CACHED_BYTES and len(self._entries) > 1:
                self._size -= self._entries.popitem(last=False)[1][1]


_CACHE = _Cache()


def find_combiner(database: Database, given: object, field: str = "combiner") -> Loaded:
    """`given` is an id, a reference, a combiner's document or the answer of a fit."""
    given = single(given)
    if not isinstance(given, str):
        return Loaded(Combiner.from_dict(given))
    return _CACHE.get(find_id(database, given)) or _load(database, given, field)


async def look_up_combiner(lookups: Lookups, database: Database, reference: str) -> Loaded:
    """As `find_combiner`, for the event loop."""
    cached = _CACHE.get(await look_up_id(lookups, reference))
    return cached or await asyncio.to_thread(_load, database, reference, "combiner")


def _load(database: Database, reference: str, field: str) -> Loaded:
    """By the reference again: what it meant a moment ago may since have been deleted."""
    stored = load_stored(database, reference, field)
    document = msgspec.json.decode(stored.answer, type=_StoredAnswer).combiner
    combiner = Combiner.from_dict(msgspec.json.decode(document))
    loaded = Loaded(combiner, stored.id, stored.name, stored.version)
    _CACHE.add(loaded, len(document))
    return loaded
