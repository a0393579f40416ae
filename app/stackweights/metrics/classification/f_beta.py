"""F1, with recall counting `beta` times as much as precision."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from stackweights.core.validation import Number
from stackweights.metrics.classification.f1 import F1
from stackweights.metrics.metric import METRICS


@METRICS.add
@dataclass(frozen=True)
class FBeta(F1):
    beta: Annotated[Number, Field(gt=0, le=1e6, description="Recall's weight.", examples=[2])] = (
        field()
    )

    name = "f_beta"
    title = "F-beta"
    aliases = ("fbeta", "fbeta_score")
