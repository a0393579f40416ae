"""The warnings about the data of several labels."""

from collections.abc import Iterator

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.errors import Notice, show, show_all
from stackweights.formulas.multilabel.chances import Chances
from stackweights.inputs.checks import ALL_IN_SAMPLE
from stackweights.methods.multilabel.auto import signals_of
from stackweights.methods.multilabel.calibration import filled_chances

_SAMPLE_CELLS = 400_000
_FAR_BELOW_CHANCE = -5.0  # in standard errors
_FEWEST_TELLING_CELLS = 20
_FAR_BETTER = 0.2  # in correlation


def inspect(data: Dataset) -> Iterator[Notice]:
    if not data.n_rows:
        return
    positives = np.count_nonzero(data.labels, axis=0)
    for count, code, amount in (
        (0, "empty_class", "no positive row"),
        (1, "rare_class", "only one positive row"),
        (data.n_rows, "empty_class", "no negative row"),
    ):
        if names := [data.target.classes[k] for k in np.flatnonzero(positives == count).tolist()]:
            message = f"Label {show_all(names)} has {amount}, so it rests on the other labels."
            yield Notice(code, f"{message} Add such rows if it matters.")
    yield from _inspect_models(data.thinned(_SAMPLE_CELLS, fewest_rows=500))


def _inspect_models(data: Dataset) -> Iterator[Notice]:
    each, names = filled_chances(data, Chances.neutral(data.n_models)), np.array(data.models)
    if (is_inverted := signals_of(each, data) < _FAR_BELOW_CHANCE).any():
        yield Notice(
            "inverted_model",
            f"Model {show_all(names[is_inverted])} scores far below chance. It probably gives the "
            "score of a label's absence: flip it.",
        )
    errors = data.weights @ ((each >= 0.5) != data.labels[:, None]).mean(axis=2)
    is_perfect = errors < 0.002 * np.mean(data.weights @ data.labels)
    wrong_cells = errors * data.effective_rows * data.n_classes
    if is_perfect.all() and np.count_nonzero(data.labels) >= _FEWEST_TELLING_CELLS:
        yield ALL_IN_SAMPLE
    elif (
        is_perfect.any()
        and not is_perfect.all()
        and wrong_cells[~is_perfect].min() >= _FEWEST_TELLING_CELLS
    ):
        yield Notice(
            "in_sample_scores",
            f"Model {show_all(names[is_perfect])} is all but perfect, unlike the others. If it "
            "scored rows that it was trained on, it gets far too much weight: give out-of-fold "
            "scores.",
        )
    for j, name in enumerate(data.models[:50] if data.n_classes <= 200 else ()):
        if (order := _better_order(each[:, j], data)) is not None:
            yield Notice(
                "class_order",
                f"The columns of model {show(name)} fit the labels far better in the order "
                f"{show_all((data.target.classes[k] for k in order), most=30)}. Put them in the "
                "order of «classes», or name them.",
            )
            return


def _better_order(chances: Floats, data: Dataset) -> list[int] | None:
    """Each column's label, if matching them otherwise correlates far better than chance allows."""
    ours, theirs = (
        (part - data.weights @ part) * np.sqrt(data.weights)[:, None]
        for part in (chances, data.labels)
    )
    sizes = np.outer(np.linalg.norm(ours, axis=0), np.linalg.norm(theirs, axis=0))
    correlations = ours.T @ theirs / (sizes + 1e-300)
    gains = correlations.max(axis=1) - correlations.diagonal()
    is_moved = gains > _FAR_BETTER + 3 / np.sqrt(data.effective_rows)
    order = np.where(is_moved, correlations.argmax(axis=1), np.arange(data.n_classes)).tolist()
    return order if is_moved.any() and len(set(order)) == len(order) else None
