"""What a column's values say where its name may mislead: measures, features and labels."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.errors import Notice, show, show_all
from stackweights.core.headings import rank_as
from stackweights.files.labels import typed_labels
from stackweights.files.names import says_measure
from stackweights.files.scores.setting import USE_IT, Block, Setting
from stackweights.files.scores.sheets import Sheet
from stackweights.inputs.labels import match_classes

_GLANCE_ROWS = 5_000
_MEASURE = f"a measure of the predictions; {USE_IT}"
# A correlation counts from this many standard errors.
_WEAK, _CLEAR, _CERTAIN = 2.0, 3.0, 5.0


def without_measures(sheet: Sheet, blocks: Sequence[Block], setting: Setting) -> list[Block]:
    """A loss or a residual gives the label away, but `entropy` may also be a forest's name."""
    suspects = [
        block
        for block in blocks
        if None in block.columns and not block.is_forced and says_measure(block.written)
        if not setting.expects(block.written)
    ]
    kept = [block for block in blocks if block not in suspects]
    if not suspects:
        return kept
    others = [_as_numbers(block, setting) for block in kept]
    for block in suspects:
        column, values = block.columns[None], _as_numbers(block, setting)
        if (others and setting.models is not None) or _is_measure(values, others, sheet, setting):
            is_sure = sheet.truth is not None or setting.models is not None
            (sheet.ignore if is_sure else sheet.ignore_aloud)(column, _MEASURE)
        else:
            kept.append(block)
    return kept


def _is_measure(values: Floats, others: Sequence[Floats], sheet: Sheet, setting: Setting) -> bool:
    n_classes, n_distinct = len(setting.target.classes), len(np.unique(values[~np.isnan(values)]))
    if n_distinct < 2 or n_classes > 2 >= n_distinct:
        return True
    if n_classes > 2 and n_distinct > n_classes and not setting.takes_lone_numbers:
        return True
    if not others:
        if sheet.truth is None:
            return False
        return _correlation(_ranks(values), _ranks(sheet.truth))[1] < _CLEAR
    if not n_classes:
        return not any(agrees(values, other) for other in others)
    if sheet.truth is None or n_classes > 2:
        return all(_correlation(_ranks(values), _ranks(other))[0] < 0.2 for other in others)
    for other in others:
        if abs(_correlation(_ranks(values), _ranks(abs(other - 0.5)))[0]) > 0.999:
            return True
        if (
            n_distinct == 2
            and abs(_correlation(values, 1.0 * ((other > 0.5) == sheet.truth))[0]) > 0.7
        ):
            return True
        # In one of the classes, a loss falls as the score rises. Another model's score does not.
        for rows in (sheet.truth == 0, sheet.truth == 1):
            r, z = _correlation(_ranks(values[rows]), _ranks(other[rows]))
            if r < -0.95 or (r < -0.3 and z < -_CLEAR):
                return True
    return False


def _as_numbers(block: Block, setting: Setting) -> Floats:
    """[rows] that rise with the last class, or with the number predicted."""
    place, column = max(block.columns.items(), key=lambda pair: pair[0] or 0)
    if (numbers := column.numbers_or_nan) is not None:
        return 1 - numbers if place == 0 else numbers
    votes = typed_labels(column)
    places = match_classes(votes.values, setting.target.classes)
    return np.array([*places, None], dtype=np.float64)[votes.codes]


def agrees(values: Floats, reference: Floats, least_correlation: float = 0.5) -> bool:
    """Whether two columns of numbers could be estimates of one quantity."""
    values, reference = _complete(values, reference)
    if len(values) < 3:
        return False
    is_near = np.median(abs(values - reference)) <= 2 * reference.std()
    return bool(is_near) and _correlation(_ranks(values), _ranks(reference))[0] > least_correlation


def feature_notices(
    scores: Mapping[str, Floats], truth: Floats, is_class: bool
) -> Iterator[Notice]:
    """`scores` are the lone columns that only their fractions made models of."""
    step = 1 + len(truth) // _GLANCE_ROWS
    pairs = {name: _complete(values[::step], truth[::step]) for name, values in scores.items()}
    pairs = {name: pair for name, pair in pairs.items() if len(pair[0]) >= 20}
    has_shares = any(_spans(values, 0, 1) for values, _ in pairs.values())
    signals = {name: _correlation(*map(_ranks, pair))[1] for name, pair in pairs.items()}
    # Where nothing predicts the labels, a column that does not is no stranger.
    is_predictable = max(signals.values(), default=0) > _CERTAIN

    def is_odd(values: Floats, labels: Floats, z: float) -> bool:
        is_idle = is_predictable and abs(z) < _WEAK
        if not is_class:
            spread = abs(labels - np.median(labels)).mean()
            return is_idle or bool(np.median(abs(values - labels)) > 2 * spread)
        # A margin has both signs. Percentages are not mixed with probabilities.
        is_measured = values.min() >= 0 and (has_shares or not _spans(values, 0, 100))
        return not _spans(values, 0, 1) and (is_measured or is_idle)

    if odd := [name for name, pair in pairs.items() if is_odd(*pair, signals[name])]:
        yield Notice(
            "feature_like_columns",
            f"{show_all(odd, 24)}: taken for predictions, but more like features of the data. "
            "Leave features out with «ignore_columns», or confirm models with «score_columns».",
        )


def check_labels_are_predicted(
    sheet: Sheet, scores: Sequence[Floats], truth: Floats, rivals: Mapping[str, Floats]
) -> None:
    """A feature may be called `class`. Then the scores follow one of the `rivals` instead."""
    is_weak_name = rank_as("label", sheet.label_column.name) == 2
    step = 1 + len(truth) // _GLANCE_ROWS
    columns = [s[::step].reshape(len(truth[::step]), -1)[:, -1] for s in scores[:20]]
    ranks = [_ranks(column) for column in columns]

    def fit(codes: Floats) -> tuple[float, float]:
        codes = codes[::step]
        flags = [np.where(np.isnan(codes), np.nan, codes == k) for k in np.unique(codes)[:20]]
        found = (_correlation(own, flag) for own in ranks for flag in flags)
        return max((abs(r), abs(z)) for r, z in found)

    r, z = fit(truth)
    if z > _CLEAR and (not is_weak_name or not sheet.is_for_labels):
        return
    # Scores may follow a strong feature closely, but are the chances only of their own label.
    if z > _CLEAR and any(_is_calibrated(column, truth[::step]) for column in columns):
        return
    fits = {name: fit(codes) for name, codes in rivals.items()}
    name = max(fits, key=fits.__getitem__)
    if fits[name][0] <= 1.25 * r or fits[name][1] <= max(_CERTAIN, z + _WEAK):
        return
    problem = (
        f"has a column {show(sheet.label_column.name)}, but the scores follow {show(name)} "
        "more closely. Name the true labels with «label_column»."
    )
    if is_weak_name or sheet.is_for_labels:
        raise sheet.error("ambiguous_labels", problem, "label_column")
    sheet.warn("label_column_guessed", f"{sheet.shown} {problem}")


def _is_calibrated(scores: Floats, truth: Floats) -> bool:
    scores, truth = _complete(scores, truth)
    if not _spans(scores, 0, 1) or not scores.std():
        return False
    return bool(np.cov(scores, truth == truth.max())[0, 1] / scores.var() > 0.8)


def _spans(values: Floats, low: float, high: float) -> bool:
    """A few wild values do not count."""
    least, most = np.quantile(values, (0.02, 0.98))
    return bool(least >= low - 0.002 and most <= high * 1.002)


def _ranks(values: Floats) -> Floats:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.where(np.isnan(values), np.nan, (counts.cumsum() - counts / 2)[codes])


def _complete(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    rows = (abs(first) < 1e100) & (abs(second) < 1e100)
    return first[rows], second[rows]


def _correlation(first: Floats, second: Floats) -> tuple[float, float]:
    """The correlation, and the same in standard errors."""
    first, second = _complete(first, second)
    if len(first) < 5 or not (first.std() and second.std()):
        return 0.0, 0.0
    r = float(np.asarray(np.corrcoef(first, second))[0, 1])
    return r, r * len(first) ** 0.5
