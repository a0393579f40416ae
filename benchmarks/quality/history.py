"""What the ordering prior adds to `auto`, with each task's family left out of the history."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from benchmarks.quality.cases import Case
from benchmarks.quality.scoring import auto_loss
from stackweights.prior import advise, shipped_prior

_FAMILY_FOLDS = 5


def losses_with_history(cases: Sequence[Case], metric: str) -> Iterator[tuple[Case, float]]:
    families = sorted({case.family for case in cases})
    for fold in range(_FAMILY_FOLDS):
        left_out = families[fold::_FAMILY_FOLDS]
        prior = shipped_prior().without(left_out)
        for case in (case for case in cases if case.family in left_out):
            models = [f"model_{j}" for j in range(len(case.algorithms))]
            advice = advise(
                prior,
                models=models,
                algorithms=dict(zip(models, case.algorithms, strict=True)),
                labels=case.labels,
                n_classes=case.scores.shape[2],
            )
            yield case, auto_loss(case, metric, [asdict(each) for each in advice.orderings])
