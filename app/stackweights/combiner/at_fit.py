"""What a combiner remembers of its fit, to compare with fresh rows. It changes no prediction."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from stackweights.combiner.digest import RowDigest
from stackweights.core.dataset import Dataset, Floats, Mask
from stackweights.core.fields import Fields, as_list
from stackweights.metrics.metric import METRICS, Metric


@dataclass(frozen=True)
class ModelScores:
    metric: Mapping[str, object]  # as a request names it
    values: Sequence[float | None]  # in the order of the combiner's models


@dataclass(frozen=True, eq=False)
class AtFit:
    effective_rows: float
    scores: Sequence[ModelScores]  # first in the metric that it was fitted for
    digest: RowDigest

    @classmethod
    def of(cls, data: Dataset, used: Mask, scores: Sequence[tuple[Metric, Floats]]) -> Self:
        """A user's own metric is left out, since no document could name it."""
        kept = [
            ModelScores(_named(metric), [x if math.isfinite(x) else None for x in values.tolist()])
            for metric, values in scores
            if type(metric) in METRICS
        ]
        digest = RowDigest.of(data.scores, data.present, used)
        return cls(round(data.effective_rows, 3), kept, digest)

    def scores_in(self, metric: Metric) -> Sequence[float | None] | None:
        return next((one.values for one in self.scores if one.metric == _named(metric)), None)

    def to_dict(self) -> dict[str, object]:
        return {
            "effective_rows": self.effective_rows,
            "scores": [{"metric": one.metric, "values": one.values} for one in self.scores],
            "digest": self.digest.to_dict(),
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int) -> Self:
        fields.require("effective_rows", "digest")
        return cls(
            fields.number("effective_rows", 1.0, above=0),
            [_read_scores(record, n_models) for record in fields.records("scores")],
            RowDigest.from_fields(fields.nested("digest")),
        )


def _named(metric: Metric) -> dict[str, object]:
    return {"name": metric.name, **{key: _plain(x) for key, x in metric.parameters.items()}}


def _plain(value: object) -> object:
    """Tuples as the lists that JSON gives back."""
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _read_scores(record: Fields, n_models: int) -> ModelScores:
    record.require("metric", "values")
    values = as_list(record.values["values"])
    is_readable = all(x is None or (type(x) in (int, float) and abs(x) < math.inf) for x in values)
    if len(values) != n_models or not is_readable:
        record.refuse("values", f"Give a number or null for each of the {n_models} models.")
    return ModelScores(dict(record.nested("metric").values), values)
