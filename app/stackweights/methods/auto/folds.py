"""The folds on which the blend's shares are chosen."""

from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.splits import Split, make_splits

# Four shares need no more held-out rows than this, so large data pays for fewer folds.
_ENOUGH_ROWS = 6_000
_ENOUGH_OF_RAREST = 100


@dataclass(frozen=True, eq=False)
class Folds:
    splits: list[Split]
    counts: Floats  # [n]
    are_plenty: bool  # whether the rows are so many that some splits were skipped

    @classmethod
    def of(cls, data: Dataset, counts: Floats, seed: int) -> "Folds":
        splits = make_splits(data, seed)
        # With two classes, the smaller one is what limits the evidence.
        others = data.effective_rows * (1 - data.class_shares.max())
        wanted = max(_ENOUGH_ROWS / data.effective_rows, _ENOUGH_OF_RAREST / max(others, 1))
        # The last splits of a time series train on the most rows.
        used = splits[-int(np.ceil(wanted * len(splits))) :]
        return cls(used, counts, len(used) < len(splits))

    @property
    def tested(self) -> Indices:
        """The held-out rows, split by split."""
        return np.concatenate([np.empty(0, np.intp), *(split.test for split in self.splits)])

    def training_counts(self, split: Split) -> Floats:
        counts = np.zeros(len(self.counts))
        counts[split.train] = self.counts[split.train]
        return counts
