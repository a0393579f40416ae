"""The answer to a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, cast

from stackweights.combiner.combiner import Combiner
from stackweights.core.documents import read_document, write_bytes, write_document
from stackweights.core.errors import Notice
from stackweights.core.fields import Fields
from stackweights.evaluation.report import Report
from stackweights.fitting.held_out import HeldOutPredictions
from stackweights.fitting.summary import summarise


@dataclass(frozen=True, repr=False)
class FitResult:
    """A combiner, its report and the warnings. `id` and `version` are a service's."""

    id: str | None
    combiner: Combiner
    report: Report
    warnings: list[Notice]
    name: str | None = None
    version: int | None = None
    held_out_predictions: HeldOutPredictions | None = field(default=None, compare=False)
    _sends_held_out: bool = field(default=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """What `POST /fit-weights` answers."""
        held_out = self.held_out_predictions if self._sends_held_out else None
        return {
            "id": self.id,
            **({} if self.name is None else {"name": self.name, "version": self.version}),
            "combiner": self.combiner.to_dict(),
            "report": self.report,
            "warnings": [notice.to_dict() for notice in self.warnings],
            **({} if held_out is None else {"held_out_predictions": held_out.to_dict()}),
        }

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> "FitResult":
        fields = Fields(document, "")
        if "format" in fields:
            fields.refuse("format", "This is a combiner without its report: use Combiner.load.")
        fields.require("combiner", "report")
        held_out = None
        if "held_out_predictions" in fields:
            held_out = HeldOutPredictions.from_fields(fields.nested("held_out_predictions"))
        return cls(
            fields.text("id", None),
            Combiner.from_dict(fields.values["combiner"]),
            cast(Report, dict(fields.nested("report").values)),
            [Notice.from_dict(record.values) for record in fields.records("warnings")],
            fields.text("name", None),
            fields.integer("version", None),
            held_out,
            held_out is not None,
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the whole answer as JSON. `Combiner.load` reads the file too."""
        write_document(path, self.to_dict())

    def export(
        self, path: str | PathLike[str], format: str | None = None, *, missing: str | None = None
    ) -> None:
        """As `Combiner.export`."""
        self.combiner.export(path, format, missing=missing)

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """The report as one self-contained page, also written to `path` if one is given."""
        from stackweights.report import render_report

        page = render_report(self)
        if path is not None:
            write_bytes(path, [page.encode()])
        return page

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "FitResult":
        return cls.from_dict(read_document(path))

    def __repr__(self) -> str:
        return summarise(self.combiner, self.report, self.warnings).to_text()

    def _repr_html_(self) -> str:
        return summarise(self.combiner, self.report, self.warnings).to_html()
