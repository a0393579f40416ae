"""Nested validation: every prediction here comes from a fit that never saw its row."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stackweights.combiners.budget import Learner
from stackweights.combiners.calibration import fit_margin_scales
from stackweights.combiners.formulas import RuleFormula
from stackweights.combiners.method import Fitted
from stackweights.combiners.rules import choose_best_model
from stackweights.errors import InputError
from stackweights.parallel import map_folds
from stackweights.profiles.data import Floats, Indices, Profiles
from stackweights.profiles.splits import Split, make_splits

BASELINES = ("best_single", "equal", "base_rate")

# With this many rows, and enough of every class, one split measures about as well as five.
_ROWS_FOR_ONE_SPLIT = 50_000
_CLASS_ROWS_FOR_ONE_SPLIT = 100
# Larger data is validated one fold at a time, since each fold copies the scores.
_MOST_CELLS_IN_PARALLEL = 10_000_000


@dataclass(frozen=True, eq=False)
class Predictions:
    probabilities: Floats  # [n, N]
    labels: Indices  # [n]

    @classmethod
    def join(cls, parts: list["Predictions"]) -> "Predictions":
        return cls(
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.labels for part in parts]),
        )


@dataclass(frozen=True, eq=False)
class Fold:
    split: Split
    fitted: Fitted
    predictions: dict[str, Predictions]  # of the combiner and each baseline, on `split.test`


def outer_splits(data: Profiles, seed: int) -> list[Split]:
    splits = make_splits(data, seed)
    if splits and data.effective_rows >= _ROWS_FOR_ONE_SPLIT:
        last = splits[-1]
        tested = np.bincount(data.labels[last.test], minlength=data.n_classes)
        has_enough_groups = data.groups is None or len(np.unique(data.groups[last.test])) >= 1_000
        if has_enough_groups and (tested[data.class_shares > 0] >= _CLASS_ROWS_FOR_ONE_SPLIT).all():
            return [last]
    return splits


def validate(
    data: Profiles, learner: Learner, varying: list[int], on_progress: Callable[[float], None]
) -> list[Fold]:
    """Refit the learner and the baselines on each split. Baselines use the `varying` models."""
    splits = outer_splits(data, learner.context.seed)
    finished = iter(range(1, len(splits) + 1))
    lock = threading.Lock()

    def run(split: Split) -> Fold:
        fold = _validate_split(data, split, learner, varying)
        with lock:
            on_progress(next(finished) / len(splits))
        return fold

    cells = data.scores.size if data.scores.size <= _MOST_CELLS_IN_PARALLEL else 0
    return map_folds(run, splits, cells=cells)


def _validate_split(data: Profiles, split: Split, learner: Learner, varying: list[int]) -> Fold:
    train = data.take(split.train)
    try:
        fitted = learner.fit(train)
    except InputError as error:
        message = f"On a validation fold: {error.message} Or set 'evaluate' to false."
        raise type(error)(error.code, message, error.field) from error
    own = train.select(varying)
    formulas = {
        "best_single": choose_best_model(own, learner.context.metric),
        "equal": RuleFormula("mean", np.ones(len(varying)), fit_margin_scales(own)),
    }
    # Half a row for each class keeps the loss of one unseen in training finite and fair.
    rows = train.effective_rows
    unseen = 0.5 * (train.class_shares == 0)
    rates = (train.class_shares * rows + unseen) / (rows + unseen.sum())
    del train, own

    test = data.take(split.test)
    predictions = {"combiner": Predictions(*fitted.predict(test))}
    for name, formula in formulas.items():
        baseline = Fitted(formula.widen(np.array(varying), data.n_models), {})
        predictions[name] = Predictions(*baseline.predict(test))
    constant = np.tile(rates, (test.n_rows, 1))
    predictions["base_rate"] = Predictions(constant, constant.argmax(axis=1))
    return Fold(split, fitted, predictions)
