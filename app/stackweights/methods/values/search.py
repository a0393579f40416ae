"""Weights that minimise a loss plus a penalty, whose strength validation may choose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.fields import Fields
from stackweights.core.parallel import map_folds
from stackweights.core.splits import Split, make_splits
from stackweights.core.target import Truth
from stackweights.formulas.values.arithmetic import uncrossed, weigh
from stackweights.methods.method import FitContext
from stackweights.methods.values.basics import filled, levels_of, surrogate_of
from stackweights.solvers.status import SolverStatus
from stackweights.solvers.values.losses import Loss, PinballLoss, SquaredLoss, Terms, solve
from stackweights.solvers.values.program import Kinks

_LOSSES = {"squared": "squared", "least_squares": "squared", "absolute": "absolute"}
_SEARCHED_CELLS = 600_000


def read_loss(fields: Fields) -> str | None:
    name = fields.choice("loss", (*_LOSSES, "pinball"), None)
    return name and _LOSSES.get(name, name)


def settle_loss(asked: str | None, data: Dataset, context: FitContext) -> str:
    """The loss that was asked for, or else the one nearest the metric."""
    fields = Fields({"loss": asked}, "method")
    if data.target.levels:
        if asked not in (None, "pinball"):
            fields.refuse("loss", "Quantiles take the pinball loss: remove it.")
        return "pinball"
    if asked == "pinball":
        fields.refuse("loss", "It is for quantiles. Give «levels», or use absolute or squared.")
    is_absolute = surrogate_of(context.metric, data) in ("absolute", "relative", "symmetric")
    return asked or ("absolute" if is_absolute else "squared")


@dataclass(frozen=True)
class Design:
    """Which weights there are, and the loss that they minimise."""

    loss: str
    by_level: bool = False  # whether each level has its own weights
    is_coupled: bool = False  # whether the penalty then ties the levels together

    def losses(self, data: Dataset) -> list[Loss]:
        """One for each program. Their mean is the mean loss over rows and levels."""
        scores, levels = filled(data), levels_of(data)
        if self.loss == "squared":
            return [SquaredLoss(scores[:, :, 0], data.labels, data.weights)]
        sizes = data.weights * (2 if self.loss == "absolute" else 1)
        if self.by_level and not self.is_coupled:
            return [
                PinballLoss(Kinks(scores[:, :, k], data.labels, np.full(len(sizes), level), sizes))
                for k, level in enumerate(levels)
            ]
        count, rows = len(levels), scores.swapaxes(1, 2)
        if self.by_level:
            rows = rows[:, :, :, None] * np.eye(count)[:, None, :]
        rows = rows.reshape(len(scores) * count, -1)
        labels, sizes = np.repeat(data.labels, count), np.repeat(sizes / count, count)
        return [PinballLoss(Kinks(rows, labels, np.tile(levels, len(scores)), sizes))]

    def best_own_loss(self, data: Dataset) -> float:
        """The loss of the best model alone, which sets the scale of a penalty."""
        [loss] = replace(self, by_level=False).losses(data.thinned(_SEARCHED_CELLS))
        own = [loss.value(weights) for weights in np.eye(data.n_models)]
        return min((value for value in own if value > 1e-12 * np.median(own)), default=1.0)

    def path(self, data: Dataset, each: Sequence[Terms]) -> list[tuple[Floats, SolverStatus]]:
        """For each of the terms, [M] or [M, K] weights. Each solve starts from the last."""
        paths = []
        for loss in self.losses(data):
            path = [solve(loss, each[0])]
            for terms in each[1:]:
                path.append(solve(loss, terms, path[-1][0]))
            paths.append(path)
        shape = (data.n_models, -1) if self.by_level else (-1,)
        return [
            (np.column_stack([w for w, _ in found]).reshape(shape), _joined([s for _, s in found]))
            for found in zip(*paths, strict=True)
        ]


def search(
    design: Design,
    terms_at: Callable[[float], Terms],
    strengths: Sequence[float],
    data: Dataset,
    context: FitContext,
) -> dict[float, float]:
    """Each strength's held-out score, without those that leave no weight."""
    sample = data.thinned(_SEARCHED_CELLS, fewest_rows=5_000)
    splits, each = make_splits(sample, context.seed), [terms_at(x) for x in strengths]
    if not splits:
        return {}

    def follow(split: Split) -> list[Floats]:
        return [weights for weights, _ in design.path(sample.take(split.train), each)]

    paths = map_folds(follow, splits, cells=sample.scores.size)
    tests = [filled(sample.take(split.test)) for split in splits]
    truth = Truth.of(sample, np.concatenate([split.test for split in splits]))
    return {
        strength: context.metric.score(truth, uncrossed(np.vstack(list(map(weigh, tests, found)))))
        for strength, found in zip(strengths, zip(*paths, strict=True), strict=True)
        if any(weights.any() for weights in found)
    }


def _joined(parts: Sequence[SolverStatus]) -> SolverStatus:
    return SolverStatus(
        "optimal" if all(part.status == "optimal" for part in parts) else "not_converged",
        float(np.mean([part.objective or 0.0 for part in parts])),
        float(np.mean([part.gap or 0.0 for part in parts])),
        sum(part.iterations for part in parts),
        sum(part.seconds for part in parts),
    )
