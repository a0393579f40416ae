"""The inputs of the speed benchmarks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import stackweights
from benchmarks.harness import load_profile, simulate

Size = str | tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    scores: np.ndarray  # [n, M, N]
    labels: np.ndarray

    @classmethod
    def of(cls, data: Path, size: Size) -> "Case":
        """A real profile by name, or simulated rows × models × classes."""
        if isinstance(size, str):
            arrays = load_profile(data, size)
            return cls(size, arrays["scores"], arrays["labels"])
        return cls(" × ".join(f"{count:,}" for count in size), *simulate(*size))

    def fit(self, method: str | dict = "auto", evaluate: bool = False, **options):
        return stackweights.fit(
            self.scores, self.labels, method=method, evaluate=evaluate, **options
        )

    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Five pairs of training and test rows, for a peer's search."""
        from sklearn.model_selection import StratifiedKFold

        return [*StratifiedKFold(5, shuffle=True, random_state=0).split(self.scores, self.labels)]
