"""What every metric offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass
from typing import Any, Literal, TypeVar

from numpy.typing import NDArray

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.registry import Registry
from stackweights.core.target import Labelled, Prediction, Target, Truth
from stackweights.formulas.decision import Decision

Needs = Literal["probabilities", "labels", "values"]
Scorer = Callable[[Floats], float]  # from row weights that sum to 1

_Shared = TypeVar("_Shared")


@dataclass(frozen=True, eq=False)
class Trial:
    """A prediction beside the truth, to be scored by many metrics or under many weightings."""

    truth: Truth
    prediction: Prediction
    folds: Sequence[slice] = (slice(None),)  # the rows that one fit predicted
    is_blind: bool = False  # made without looking at any score
    _shared: dict[object, Any] = field(default_factory=dict)

    def once(self, derive: Callable[["Trial"], _Shared]) -> _Shared:
        """`derive(self)`, computed for the first metric that asks."""
        if derive not in self._shared:
            self._shared[derive] = derive(self)
        found: _Shared = self._shared[derive]
        return found

    def weighted(self, weights: Floats) -> Truth:
        return Truth(self.truth.labels, weights, self.truth.target)


class Metric(ABC):
    """A metric with parameters is a frozen dataclass, whose fields the request may set."""

    name: str
    title: str  # as a sentence calls it
    aliases: tuple[str, ...] = ()
    problem = "classification"
    higher_is_better: bool
    needs: Needs
    has_decision_rule = False  # whether `fit_decision` can improve the score
    decides_for_every_method = False  # whether that rule also replaces a method's own
    rewards_calibration = False
    is_for_positive_class = False  # whether it matters which of two classes that is
    has_long_tail = False  # whether a few rows can carry much of the loss
    is_always_reported = True  # if it needs no parameter

    @abstractmethod
    def score(self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None) -> float:
        """In its natural sign, from a `Prediction`. Undecided rows take the most probable class."""

    def loss(self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None) -> float:
        """The score, signed so that lower is better."""
        return self.as_loss(self.score(truth, values, decided))

    def as_loss(self, score: float) -> float:
        return -score if self.higher_is_better else score

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats | None:
        """[n] scores whose weighted mean is the metric, if it is such a mean."""
        return None

    def scorer(self, trial: Trial) -> Scorer:
        """The score as a function of the rows' weights, for resampling."""
        return lambda weights: self.score(trial.weighted(weights), *trial.prediction)

    def luck_of_guessing(self, n_rows: float) -> float:
        """How far above a constant prediction a random one scores on so many rows."""
        return 0.0

    def fit_decision(self, values: Floats, truth: Labelled) -> Decision:
        """The rule that suits this metric, from predictions that should be held-out ones."""
        return Decision()

    def for_target(self, target: Target) -> "Metric":
        """The metric that this one amounts to there."""
        return self

    def check(self, data: Dataset) -> None:
        """Raise an `InputError` if these rows cannot be scored."""
        return

    @property
    def needs_labels(self) -> bool:
        return self.needs == "labels"

    @property
    def parameters(self) -> dict[str, object]:
        return asdict(self) if is_dataclass(self) else {}


class MeanOfRows(Metric):
    """The weighted mean of a score for each row."""

    @abstractmethod
    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats: ...

    def score(self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None) -> float:
        return float(truth.weights @ self.row_scores(truth, values, decided))


METRICS = Registry[type[Metric]]("stackweights.metrics")
