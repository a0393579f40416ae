"""Nested validation: every prediction here comes from a fit that never saw its row."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Dataset, even_draws
from stackweights.core.parallel import map_folds
from stackweights.core.splits import Split, make_splits
from stackweights.core.target import Prediction
from stackweights.evaluation.learner import Learner
from stackweights.methods.method import Fitted, with_metrics_rule
from stackweights.methods.rules import best_model

BASELINES = ("best_single", "best_calibrated", "equal", "base_rate")

# With this many rows, and enough of every class, one split measures about as well as five.
_ROWS_FOR_ONE_SPLIT = 50_000
_CLASS_ROWS_FOR_ONE_SPLIT = 100
# A fit on part of so many rows scores the same, and the copy of them sets the peak memory.
_MANY_TRAINING_ROWS = 400_000
_SHARE_OF_MANY_ROWS = 0.75
_ROWS_FOR_NUMBERS = 200_000  # whose combiners have far fewer weights
# Larger data is validated one fold at a time, since each fold copies the scores.
_MOST_CELLS_IN_PARALLEL = 10_000_000


@dataclass(frozen=True, eq=False)
class Fold:
    split: Split
    fitted: Fitted
    predictions: dict[str, Prediction]  # of the combiner and each baseline, on `split.test`


def outer_splits(data: Dataset, seed: int, every_row: bool = False) -> list[Split]:
    splits = make_splits(data, seed)
    if splits and np.ptp(data.labels[np.concatenate([split.test for split in splits])]) == 0:
        return []
    if splits and not every_row and data.effective_rows >= _ROWS_FOR_ONE_SPLIT:
        last = splits[-1]
        tested = np.bincount(data.strata[last.test], minlength=data.strata.max() + 1)
        has_enough_groups = data.groups is None or len(np.unique(data.groups[last.test])) >= 1_000
        if (
            has_enough_groups
            and (tested[np.bincount(data.strata) > 0] >= _CLASS_ROWS_FOR_ONE_SPLIT).all()
        ):
            return [_lighten(last, bool(data.target.classes))]
    return splits


def _lighten(split: Split, has_classes: bool) -> Split:
    if len(split.train) < _MANY_TRAINING_ROWS:
        return split
    share = _SHARE_OF_MANY_ROWS if has_classes else _ROWS_FOR_NUMBERS / len(split.train)
    kept = even_draws(len(split.train)) < share
    return Split(split.train[kept], split.test)


def validate(
    data: Dataset,
    learner: Learner,
    varying: list[int],
    on_progress: Callable[[float], None],
    every_row: bool = False,
) -> list[Fold]:
    """Refit the learner and the baselines on each split. Baselines use the `varying` models."""
    splits = outer_splits(data, learner.context.seed, every_row)
    finished = iter(range(1, len(splits) + 1))
    lock = threading.Lock()

    def run(split: Split) -> Fold:
        fold = _validate_split(data, split, learner, varying)
        with lock:
            on_progress(next(finished) / len(splits))
        return fold

    cells = data.scores.size if data.scores.size <= _MOST_CELLS_IN_PARALLEL else 0
    return map_folds(run, splits, cells=cells)


def _validate_split(data: Dataset, split: Split, learner: Learner, varying: list[int]) -> Fold:
    fits = _fit_all(data.take(split.train), learner, varying)
    test = data.take(split.test)
    predictions = {name: fitted.predict(test) for name, fitted in fits.items()}
    return Fold(split, fits["combiner"], predictions)


def _fit_all(train: Dataset, learner: Learner, varying: list[int]) -> dict[str, Fitted]:
    metric = learner.context.metric
    baselines = learner.problem.baselines(train, metric)
    best = best_model(baselines.own_scores(metric), metric, learner.budget.affordable(varying))
    best_single = learner.finish(baselines.mean_of([best]), train)
    return {
        "combiner": learner.refit(train),
        "best_single": best_single,
        "best_calibrated": learner.refit_alone(train) if learner.calibrates else best_single,
        "equal": learner.finish(baselines.mean_of(varying), train),
        "base_rate": with_metrics_rule(baselines.base_rate(), train, metric),
    }
