"""Signs that valid scores are not what their sender thinks they are."""

from collections.abc import Iterator, Sequence

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Label
from stackweights.core.errors import InputError, Notice, show, show_all
from stackweights.core.probabilities import class_sum, to_probabilities
from stackweights.metrics.classification.roc_auc import RocAuc
from stackweights.metrics.confusion import confusion
from stackweights.metrics.ranking import Ranking

_SAMPLE_CELLS = 200_000
_GLANCE_ROWS = 256
# A row or two may sum to 1 by chance.
_FEWEST_TELLING_ROWS = 4
_FEW_EFFECTIVE_ROWS = 50
_FEWEST_PERFECT_ROWS = 15
_FAR_BELOW_CHANCE = 0.35
# How much better another reading of the axes must score before it is worth a warning.
_FAR_MORE_ACCURATE = 0.2

ALL_IN_SAMPLE = Notice(
    "in_sample_scores",
    "Every model is all but perfect. Unless the task is that easy, they scored rows that they "
    "were trained on, and the report means nothing: give out-of-fold scores.",
)


def find_constant_models(data: Dataset) -> list[int]:
    """A model that scores some rows and not others tells them apart."""
    first = data.scores[0]
    suspects = np.flatnonzero((data.scores[:_GLANCE_ROWS] == first).all(axis=(0, 2)))
    return [int(j) for j in suspects if (data.scores[:, j] == first[j]).all()]


def find_duplicate_models(data: Dataset) -> list[list[int]]:
    """The sets of two or more models with the same scores."""
    glance = data.scores[:: max(1, data.n_rows // _GLANCE_ROWS)] + 0.0
    by_glance: dict[bytes, list[list[int]]] = {}
    for j in range(data.n_models):
        sets = by_glance.setdefault(glance[:, j].tobytes(), [])
        twin = next(
            (s for s in sets if np.array_equal(data.scores[:, s[0]], data.scores[:, j])), None
        )
        if twin is None:
            sets.append([j])
        else:
            twin.append(j)
    return [twins for sets in by_glance.values() for twins in sets if len(twins) > 1]


def refuse_swapped_axes(scores: Floats) -> None:
    """With as many models as classes, probabilities show which axis is the classes."""
    glance = scores[:_GLANCE_ROWS]
    if scores.shape[1] != scores.shape[2] or len(scores) < _FEWEST_TELLING_ROWS or glance.min() < 0:
        return
    over_models = np.allclose(glance.sum(axis=1), 1, atol=0.01)
    if over_models and not np.allclose(class_sum(glance), 1, atol=0.05):
        raise InputError(
            "axes_swapped",
            "«scores» sums to 1 over the models and not over the classes, so those two axes look "
            "swapped. Set «layout» to sample_class_model, or to sample_model_class to insist.",
            "layout",
        )


def find_inverted_models(data: Dataset) -> dict[str, float]:
    """The ROC AUC of each model that, with two classes, ranks far worse than chance."""
    if data.n_classes != 2:
        return {}
    sample = data.thinned(_SAMPLE_CELLS)
    sizes = np.maximum(np.bincount(sample.labels, minlength=2), 1)
    chance_error = np.sqrt((sizes.sum() + 1) / (12 * sizes.prod()))
    limit = min(_FAR_BELOW_CHANCE, 0.5 - 3 * chance_error)
    margins = sample.scores[:, :, 1] - sample.scores[:, :, 0]
    is_positive, weights = sample.labels == 1, sample.weights
    # The area is at least the recall times the specificity at any cut, which spares most sorts.
    above, share = margins > weights @ margins, weights @ is_positive
    at_least = ((weights * is_positive) @ above) * ((weights * ~is_positive) @ ~above)
    areas = {
        data.models[j]: RocAuc().score_curve(Ranking(margins[:, j], is_positive), weights)
        for j in np.flatnonzero(at_least < limit * share * (1 - share))
    }
    return {name: area for name, area in areas.items() if area < limit}


def inspect_classes(data: Dataset, classes: Sequence[Label]) -> Iterator[Notice]:
    counts = np.bincount(data.labels, minlength=data.n_classes)
    for count, code, amount in ((0, "empty_class", "no row"), (1, "rare_class", "only one row")):
        if names := [classes[k] for k in np.flatnonzero(counts == count).tolist()]:
            message = f"Class {show_all(names)} has {amount}, so its weights rest on no evidence."
            yield Notice(code, f"{message} Add rows of that class if it matters.")


def inspect_weights(data: Dataset) -> Iterator[Notice]:
    if data.n_rows and data.effective_rows < min(_FEW_EFFECTIVE_ROWS, data.n_rows / 10):
        yield Notice(
            "uneven_weights",
            f"A few rows hold most of «sample_weight», so these {data.n_rows} rows count as "
            f"{data.effective_rows:.1f} of equal weight. Cap the largest weights.",
        )


def inspect_scores(data: Dataset, classes: Sequence[Label]) -> Iterator[Notice]:
    sample = data.thinned(_SAMPLE_CELLS)
    noise = 2 / np.sqrt(sample.effective_rows)
    # A gap counts as an error: a rule that seldom fires may well be perfect.
    is_wrong = sample.scores.argmax(axis=2) != sample.labels[:, None]
    errors = sample.weights @ (is_wrong if sample.present is None else is_wrong | ~sample.present)
    perfect = errors < 0.002 * (1 - sample.class_shares.max())
    behind = max(0.1 * (1 - sample.class_shares.max()), 5 / sample.effective_rows)
    minority_rows = sample.effective_rows * (1 - sample.class_shares.max())
    if perfect.all() and minority_rows >= _FEWEST_PERFECT_ROWS:
        yield ALL_IN_SAMPLE
    elif perfect.any() and not perfect.all() and errors[~perfect].min() >= behind:
        yield Notice(
            "in_sample_scores",
            f"Model {show_all(np.array(data.models)[perfect])} is all but perfect, and the others "
            f"err on {errors[~perfect].min():.1%} of rows or more. If it scored rows that it was "
            "trained on, it gets far too much weight: give out-of-fold scores.",
        )
    votes = to_probabilities(sample.scores, sample.score_types).sum(axis=1).argmax(axis=1)
    counts = confusion(sample, votes)
    suspicious = counts.trace() + max(_FAR_MORE_ACCURATE, noise)
    if data.n_models == data.n_classes:
        swapped = sample.scores.sum(axis=2).argmax(axis=1)
        if (accuracy := sample.weights @ (swapped == sample.labels)) > suspicious:
            yield Notice(
                "axes_swapped",
                f"The models' average has accuracy {counts.trace():.2f}, and {accuracy:.2f} with "
                "the model and class axes swapped. Check «layout».",
            )
            return
    order = counts.argmax(axis=0)
    if len(set(order)) == data.n_classes > 2 and counts.max(axis=0).sum() > suspicious:
        yield Notice(
            "class_order",
            "The score columns fit the labels far better in the order "
            f"{show_all((classes[k] for k in order), most=30)}. If that is their order, "
            "give it as «classes».",
        )


def inverted_notice(name: str, area: float, positive: Label) -> Notice:
    return Notice(
        "inverted_model",
        f"Model {show(name)} has ROC AUC {area:.2f}, far below chance. It probably gives the score "
        f"of the other class, not of {show(positive)}: flip it, or check «positive_class».",
    )
