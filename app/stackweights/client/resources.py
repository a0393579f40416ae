"""What a service stores: combiners, aliases, the corpus's tasks and similarity models."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from stackweights.client.connection import Connection, path_segment
from stackweights.client.encoding import JSON, encode_json
from stackweights.combiner.combiner import Combiner
from stackweights.fitting.result import FitResult

Record = dict[str, Any]

_PAGE = 500


class _Collection:
    _path: str

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _path_of(self, name: object, field: str) -> str:
        return f"{self._path}/{path_segment(name, field)}"

    def _items(self, **filters: str | None) -> Iterator[Record]:
        offset = 0
        while True:
            place = {"limit": _PAGE, "offset": offset, **filters}
            page = self._connection.ask("GET", self._path, query=place)
            yield from page["items"]
            offset += len(page["items"])
            if not page["items"] or offset >= page["total"]:
                return

    def _write(self, method: str, path: str, fields: Mapping[str, Any], **query: Any) -> Record:
        body = encode_json(fields)
        return dict(self._connection.ask(method, path, query=query, headers=JSON, body=body))


class Combiners(_Collection):
    """`client.combiners`: the stored fits. An `id` may be a reference, such as `churn@3`."""

    _path = "/combiners"

    def list(self, *, name: str | None = None, search: str | None = None) -> list[Record]:
        """A summary of each, newest first. `name` keeps to that name's versions."""
        return list(self._items(name=name, search=search))

    def upload(
        self, combiner: Combiner | FitResult | Mapping[str, Any], name: str | None = None
    ) -> Record:
        """Store one that was fitted elsewhere. Returns its `id`, `name` and `version`."""
        document = combiner if isinstance(combiner, Mapping) else combiner.to_dict()
        return self._write("POST", self._path, {"combiner": document, "name": name})

    def get(self, id: str) -> FitResult:
        return FitResult.from_dict(self._connection.ask("GET", self._path_of(id, "id")))

    def delete(self, id: str) -> None:
        self._connection.send("DELETE", self._path_of(id, "id"))

    def report(self, id: str) -> str:
        """The report as a self-contained HTML page."""
        return self._connection.send("GET", f"{self._path_of(id, 'id')}/report").text

    def export(self, id: str, format: str, *, missing: str | None = None) -> bytes:
        """The combiner as a `json`, `onnx`, `python` or `sql` file."""
        path = f"{self._path_of(id, 'id')}/export"
        query = {"format": format, "missing": missing}
        return self._connection.send("GET", path, query=query).content


class Aliases(_Collection):
    """`client.aliases`, such as `churn@production`. Each comes as its `combiner` and `history`."""

    _path = "/aliases"

    def list(self, *, name: str | None = None) -> list[Record]:
        return list(self._items(name=name))

    def get(self, alias: str) -> Record:
        return dict(self._connection.ask("GET", self._path_of(alias, "alias")))

    def set(self, alias: str, combiner: str, *, expected: str | None = None) -> Record:
        """Create or move it. Raises `ConflictError` if it no longer points to `expected`."""
        fields = {"combiner": combiner, "expected": expected}
        return self._write("PUT", self._path_of(alias, "alias"), fields)

    def rollback(self, alias: str, *, expected: str | None = None) -> Record:
        """Back to the combiner before; again, to the one before that."""
        path = f"{self._path_of(alias, 'alias')}/rollback"
        return self._write("POST", path, {"expected": expected})

    def delete(self, alias: str) -> None:
        self._connection.send("DELETE", self._path_of(alias, "alias"))


class Tasks(_Collection):
    """`client.tasks`: the corpus of past tasks. A task is a dict, as `POST /tasks` takes it."""

    _path = "/tasks"

    def list(self, *, family: str | None = None, domain: str | None = None) -> list[Record]:
        """The tasks, by name. The list is also an export: `add_all` takes it."""
        query = {"family": family, "domain": domain}
        return list(self._connection.ask("GET", f"{self._path}/export", query=query)["tasks"])

    def get(self, name: str) -> Record:
        return dict(self._connection.ask("GET", self._path_of(name, "name")))

    def add(self, task: Mapping[str, Any], *, replace: bool = False) -> Record:
        """The task as stored. Without `replace`, a name that is taken raises `ConflictError`."""
        if replace:
            return self._write("PUT", self._path_of(task.get("name"), "name"), task)
        return self._write("POST", self._path, task)

    def add_all(self, tasks: Iterable[Mapping[str, Any]], *, on_conflict: str = "error") -> Record:
        """Add all the tasks or none, and count them. `on_conflict` is error, replace or skip."""
        fields = {"tasks": [*tasks]}
        return self._write("POST", f"{self._path}/import", fields, on_conflict=on_conflict)

    def delete(self, name: str) -> None:
        self._connection.send("DELETE", self._path_of(name, "name"))


class SimilarityModels(_Collection):
    """`client.similarity_models`: the trained versions of the similarity between tasks."""

    _path = "/similarity-models"

    def list(self) -> list[Record]:
        """A description of each version, newest first."""
        return list(self._items())

    def get(self, version: int) -> Record:
        return dict(self._connection.ask("GET", self._path_of(str(version), "version")))

    def train(self, *, activate: bool = False, seed: int = 0) -> Record:
        """Train a new version on the stored tasks."""
        return self._write("POST", self._path, {"activate": activate, "seed": seed})

    def activate(self, version: int) -> Record:
        path = f"{self._path_of(str(version), 'version')}/activate"
        return dict(self._connection.ask("POST", path, repeatable=True))
