"""Signs that a column of a regression's scores is not a model of its own."""

from collections.abc import Container, Iterator

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.errors import Notice, show, show_all
from stackweights.inputs.guessed_types import feature_notice
from stackweights.inputs.level_columns import rising_levels

_SAMPLE_CELLS = 100_000
_FEWEST_ROWS = 20
# A model's typical error, as a share of a constant's.
_FAR = 2.0
# Of the best model's correlation with the labels.
_LEAST_AGREEMENT = 0.5


def inspect_value_columns(
    data: Dataset, confirmed: Container[str], is_problem_stated: bool
) -> Iterator[Notice]:
    sample = data.thinned(_SAMPLE_CELLS)
    if features := [name for name in _unlike_the_labels(sample) if name not in confirmed]:
        yield feature_notice(features, "the labels")
    columns = dict(zip(sample.models, sample.scores[:, :, 0].T, strict=True))
    if not is_problem_stated and (model := rising_levels(columns)):
        yield Notice(
            "problem_uncertain",
            f"Each column is taken for a model, but {show_all(model[1])} look like quantiles of "
            f"{show(model[0])}. Set «problem» to quantile, or to regression to confirm.",
        )


def _unlike_the_labels(data: Dataset) -> list[str]:
    agreement, far = {}, []
    for j, name in enumerate(data.models):
        rows = slice(None) if data.present is None else data.present[:, j]
        scores, labels = data.scores[rows, j, 0], data.labels[rows]
        if len(labels) >= _FEWEST_ROWS and scores.std() and labels.std():
            ranks = np.argsort(np.argsort([scores, labels]))
            agreement[name] = abs(np.asarray(np.corrcoef(ranks))[0, 1])
            spread = np.abs(labels - np.median(labels)).mean()
            far += [name] * bool(np.median(np.abs(scores - labels)) > _FAR * spread)
    best = max((own for name, own in agreement.items() if name not in far), default=0)
    return [name for name in far if agreement[name] < _LEAST_AGREEMENT * best]
