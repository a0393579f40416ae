"""Signs that a column was taken for a kind of score that it is not."""

from collections.abc import Iterator, Sequence

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.errors import Notice, show, show_all
from stackweights.inputs.arrays import has_fractions

_FEWEST_ROWS = 20
_SAMPLE_CELLS = 100_000
# Of how well the models that give probabilities agree with each other.
_LEAST_AGREEMENT = 0.5


def inspect_guessed_types(
    data: Dataset, guessed: Sequence[int], columns: Sequence[int]
) -> Iterator[Notice]:
    """Of the `guessed` models, those taken for margins or percentages. `columns` gave one each."""
    doubtful = [j for j in guessed if data.score_types[j] in ("margin", "percent")]
    if data.n_rows < _FEWEST_ROWS or not doubtful:
        return
    unexplained = []
    for j in doubtful:
        notice = _explain(data.select([j]).scored(), j in columns)
        if notice is not None:
            yield notice
        elif j in columns:
            unexplained.append(j)
    if features := _unlike_the_probabilities(data.thinned(_SAMPLE_CELLS), unexplained):
        yield feature_notice([data.models[j] for j in features], "the probabilities")


def feature_notice(names: Sequence[str], others: str) -> Notice:
    return Notice(
        "feature_like_columns",
        f"Model {show_all(names, 24)} is on another scale than {others}, and hardly agrees with "
        "them, as a feature would. Remove it, or confirm it in «score_types».",
    )


def _explain(data: Dataset, is_column: bool) -> Notice | None:
    """For one model."""
    scores, name, kind = data.scores[:, 0], show(data.models[0]), data.score_types[0]
    # One column of margins was halved and mirrored.
    given = scores[:, [data.positive]] * (2 if kind == "margin" else 1) if is_column else scores
    outside = np.flatnonzero(((given < 0) | (given > 1)).any(axis=1))
    column = given[:, -1]
    if is_column and (mark := _mark_among_votes(column, data)) is not None:
        return Notice(
            "score_type_uncertain",
            f"Model {name} gives only classes and {show(mark)}, so it is read as {kind}. If "
            f"{show(mark)} stands for no vote, name it in «abstain»; else set «score_types».",
        )
    if 0 < len(outside) <= max(1, data.n_rows // 50):
        return Notice(
            "score_type_uncertain",
            f"Model {name} has probabilities but for {len(outside)} of its rows, such as "
            f"{show(given[outside[0], np.abs(given[outside[0]]).argmax()])}, so it is read as "
            f"{kind}. Correct those rows, or confirm it in «score_types».",
        )
    if not has_fractions(column) and len(np.unique(column)) == data.n_rows:
        return Notice(
            "score_type_uncertain",
            f"Model {name} has a different whole number in every row, as an id does. Remove "
            "it, or confirm that it is a score in «score_types».",
        )
    return None


def _mark_among_votes(column: Floats, data: Dataset) -> int | None:
    if has_fractions(column):
        return None
    distinct = set(np.unique(column).tolist())
    strays = distinct - set(data.target.classes)
    return int(strays.pop()) if len(strays) == 1 and len(distinct) > 1 else None


def _unlike_the_probabilities(data: Dataset, suspects: Sequence[int]) -> list[int]:
    sure = [j for j, kind in enumerate(data.score_types) if kind == "probability"]
    if not sure or not suspects:
        return []
    ranks = data.scores[:, [*sure, *suspects], data.positive].argsort(axis=0).argsort(axis=0)
    consensus = ranks[:, : len(sure)].mean(axis=1)
    with np.errstate(invalid="ignore"):
        agreement = np.corrcoef(np.column_stack([consensus, ranks]).T)[0, 1:]
    least = _LEAST_AGREEMENT * np.median(agreement[: len(sure)])
    return [j for j, own in zip(suspects, agreement[len(sure) :], strict=True) if abs(own) < least]


def inspect_flat_pairs(data: Dataset, columns: Sequence[int]) -> Iterator[Notice]:
    """Each model's two classes side by side look like twice as many models."""
    is_unnamed = data.models[0] == "model_0" and len(columns) == data.n_models
    if is_unnamed and data.n_models % 2 == 0 and data.n_rows >= 4:
        given = data.scores[:256, :, data.positive]
        if np.allclose(given[:, ::2] + given[:, 1::2], 1, atol=0.01):
            yield Notice(
                "layout_uncertain",
                f"The {data.n_models} columns of «scores» sum to 1 in pairs, but each is read as a "
                "model. If a pair is one model's two classes, set «layout» to sample_flat.",
            )
