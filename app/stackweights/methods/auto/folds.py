"""The folds on which the blend's shares are chosen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask
from stackweights.core.parallel import map_folds
from stackweights.core.splits import Split, make_splits
from stackweights.solvers.projected_newton import Minimum, Objective, bounded_step, minimise

# Four shares need no more held-out rows than this, so large data pays for fewer folds.
_ENOUGH_ROWS = 6_000
_ENOUGH_OF_RAREST = 100
# A row of very many classes says more, and costs more.
_ENOUGH_CELLS = 200_000
_FEWEST_ROWS = 1_000
_FEW_WEIGHTS = 48
# These are in summed log loss, where half a unit is what one weight gains by chance.
_PLENTY = 15.0  # for each weight
_TOLERANCE = 0.2


@dataclass(frozen=True, eq=False)
class Folds:
    splits: list[Split]
    counts: Floats  # [n]
    are_plenty: bool  # whether the rows are so many that some splits were skipped
    is_forward: bool = False  # whether each split trains on the past

    @classmethod
    def of(cls, data: Dataset, counts: Floats, seed: int) -> "Folds":
        splits = make_splits(data, seed)
        # With two classes, the smaller one is what limits the evidence.
        others = data.effective_rows * (1 - data.class_shares.max())
        enough = np.clip(_ENOUGH_CELLS / data.n_classes, _FEWEST_ROWS, _ENOUGH_ROWS)
        wanted = max(enough / data.effective_rows, _ENOUGH_OF_RAREST / max(others, 1))
        # The last splits of a time series train on the most rows.
        used = splits[-int(np.ceil(wanted * len(splits))) :]
        return cls(used, counts, len(used) < len(splits), data.time is not None)

    @property
    def tested(self) -> Indices:
        """The held-out rows, split by split."""
        return np.concatenate([np.empty(0, np.intp), *(split.test for split in self.splits)])

    def training_counts(self, split: Split) -> Floats:
        counts = np.zeros(len(self.counts))
        counts[split.train] = self.counts[split.train]
        if self.is_forward:
            # Rows whose weight has faded since were fresh when that split's test began.
            counts *= _mean_weight(self.counts) / _mean_weight(counts)
        return counts

    def refit(
        self, objective_for: Callable[[Floats], Objective], best: Minimum, bounded: Mask, cells: int
    ) -> list[Floats]:
        """Each split's solution, from the one on all rows. `objective_for` takes the rows' counts.

        With plenty of evidence they are so near it that one Hessian serves for a step to each.
        """
        start, shared = best.point, None
        if (
            len(self.splits) > 2
            and len(start) <= _FEW_WEIGHTS
            and best.value > _PLENTY * len(start)
        ):
            _, hessian = objective_for(self.counts)(start)[1]()
            shared = hessian(np.arange(len(start))) / self.counts.sum()

        def solve(split: Split) -> Floats:
            counts = self.training_counts(split)
            objective = objective_for(counts)
            if shared is not None:
                gradient, _ = objective(start)[1]()
                step = bounded_step(counts.sum() * shared, gradient, start, bounded)
                # More than chance would give: the split differs, and needs a fit of its own.
                if -gradient @ step < len(start):
                    return np.asarray(start + step)
            return minimise(objective, start, bounded, _TOLERANCE).point

        return map_folds(solve, self.splits, cells=cells)


def _mean_weight(counts: Floats) -> float:
    """That of a row which is drawn by its weight."""
    return float(counts @ counts / counts.sum())
