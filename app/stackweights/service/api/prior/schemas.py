"""Schemas that the prior's routes share. They document; `prior/` does the checking."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from stackweights.prior import SIMILARITIES
from stackweights.prior.meta.names import META_FEATURES, META_VERSION, Problem

_Cell = float | str | bool | None

SimilarityName = Annotated[str, Field(json_schema_extra={"enum": [*SIMILARITIES]})]
MetaVector = Annotated[
    dict[str, float | None],
    Field(
        description="Any of the meta-features that `GET /meta-features` lists.",
        json_schema_extra={"propertyNames": {"enum": [*META_FEATURES]}},
    ),
]
MetaVersion = Annotated[
    int, Field(description=f"The extractor's version, which is {META_VERSION} in this release.")
]
Features = Annotated[
    list[list[_Cell]] | list[dict[str, _Cell]] | dict[str, list[_Cell]],
    Field(description="Raw features: `[sample][feature]`, records, or columns by name."),
]
Labels = Annotated[list[str | int | float | bool], Field(description="One per row of `features`.")]
ProblemName = Annotated[
    Problem | None, Field(description="Default: as the labels, `meta` or `metric` imply.")
]

SIZES = {"n_samples": 1000, "n_features": 24, "n_classes": 2}
RAW_TABLE = {
    "features": [
        [5.1, "red"],
        [4.9, "blue"],
        [None, "red"],
        [6.3, "green"],
        [5.8, "green"],
        [7.1, "blue"],
    ],
    "labels": ["ham", "ham", "ham", "spam", "spam", "spam"],
}
TABLE_FORM = {
    "file": {"type": "string", "format": "binary", "description": "A table: CSV, Parquet or ARFF."},
    "label_column": {"type": "string", "description": "Default: a usual name, or the last column."},
    "options": {"type": "string", "description": "The other fields, as JSON."},
}


class PriorRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
