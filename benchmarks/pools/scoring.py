"""Test losses, each kept on disk so that a run can resume."""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import stackweights
from benchmarks.pools.cases import Pool


@dataclass(frozen=True)
class Losses:
    log_loss: float
    error: float

    @classmethod
    def of(cls, probabilities: np.ndarray, labels: np.ndarray) -> "Losses":
        """A tie for the highest probability counts as a draw among the tied classes."""
        own = np.arange(len(labels)), labels
        tied = probabilities >= probabilities.max(axis=1, keepdims=True) - 1e-12
        log_loss = -np.log(np.maximum(probabilities[own], 1e-15)).mean()
        return cls(float(log_loss), float(1 - (tied[own] / tied.sum(axis=1)).mean()))


class Scorer:
    """A peer's losses are kept for good, and ours until the package's source changes."""

    def __init__(self, folder: Path) -> None:
        sources = sorted(Path(stackweights.__file__).parent.rglob("*.py"))
        self._peers = folder / "peers"
        self._ours = folder / f"{zlib.crc32(b''.join(map(Path.read_bytes, sources))):08x}"

    def peer(self, job: str, pool: Pool, predict: Callable[[Pool], np.ndarray]) -> Losses:
        return _kept(self._peers / predict.__name__ / job, pool, predict)

    def ours(self, job: str, pool: Pool, predict: Callable[[Pool], np.ndarray]) -> Losses:
        return _kept(self._ours / predict.__name__ / job, pool, predict)


def _kept(folder: Path, pool: Pool, predict: Callable[[Pool], np.ndarray]) -> Losses:
    path = folder / f"{pool.name}.json"
    if not path.exists():
        losses = Losses.of(predict(pool), pool.test_labels)
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(vars(losses)))
    return Losses(**json.loads(path.read_text()))


def fit(pool: Pool, method: str = "auto") -> stackweights.FitResult:
    scores, labels = pool.scores, pool.labels.tolist()
    if pool.unlabelled is not None:
        scores = np.concatenate([scores, pool.unlabelled])
        labels += [None] * len(pool.unlabelled)
    has_gaps = None in labels or np.isnan(scores).any() or np.isnan(pool.test_scores).any()
    return stackweights.fit(
        scores,
        labels,
        method=method,
        classes=list(range(pool.n_classes)),
        score_types=pool.kind,
        evaluate=False,
        prior=False,
        **({"missing": "skip"} if has_gaps else {}),
        **pool.fields,
    )


def auto(pool: Pool) -> np.ndarray:
    return fit(pool).combiner.predict_proba(pool.test_scores)


def dawid_skene(pool: Pool) -> np.ndarray:
    return fit(pool, "dawid_skene").combiner.predict_proba(pool.test_scores)
