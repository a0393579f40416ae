"""What is predicted, the truth about it, and a prediction of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Label = str | int | float | bool
NUMBER = "value"  # the score type of one number for each row


@dataclass(frozen=True)
class Target:
    """The meaning of the last axis of scores and predictions: classes, levels, or one number."""

    problem: str = "classification"
    classes: tuple[Label, ...] = ()
    positive: int = 0  # a position in `classes`
    levels: tuple[float, ...] = ()
    # The models that give one number on the scale of ordered classes. It is held as margins.
    by_number: tuple[str, ...] = field(default=(), compare=False)

    def given_types(self, models: Sequence[str], held: Sequence[str]) -> dict[str, str]:
        """Each model's type of score as its user knows it."""
        numbers = set(self.by_number)
        return {m: NUMBER if m in numbers else kind for m, kind in zip(models, held, strict=True)}

    @classmethod
    def numbered(cls, n_classes: int) -> "Target":
        return cls(classes=tuple(range(n_classes)), positive=n_classes - 1)

    @property
    def has_one_label(self) -> bool:
        """Whether each row is of exactly one of the classes."""
        return bool(self.classes) and self.problem != "multilabel"

    @property
    def width(self) -> int:
        return len(self.classes) or len(self.levels) or 1


class Labelled(Protocol):
    """What a metric needs of the rows; `Dataset` is one."""

    @property
    def labels(self) -> NDArray[Any]: ...
    @property
    def weights(self) -> NDArray[np.float64]: ...
    @property
    def target(self) -> Target: ...


@dataclass(frozen=True, eq=False)
class Truth:
    """Labels with weights that sum to 1, without the scores."""

    labels: NDArray[Any]
    weights: NDArray[np.float64]
    target: Target

    @classmethod
    def of(cls, data: Labelled, rows: NDArray[np.intp]) -> "Truth":
        weights = data.weights[rows]
        return cls(data.labels[rows], weights / weights.sum(), data.target)


class Prediction(NamedTuple):
    values: NDArray[np.float64]  # [n, width] probabilities, quantiles or one number
    decided: NDArray[Any] | None = None  # by the decision rule, in the form of the labels

    @classmethod
    def join(cls, parts: Sequence["Prediction"]) -> "Prediction":
        decided = [part.decided for part in parts if part.decided is not None]
        values = np.concatenate([part.values for part in parts])
        return cls(values, np.concatenate(decided) if decided else None)

    def take(self, rows: NDArray[np.intp]) -> "Prediction":
        return Prediction(self.values[rows], None if self.decided is None else self.decided[rows])
