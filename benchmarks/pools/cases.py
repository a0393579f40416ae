"""The pools of class scores, each split into a fitting half and a test half."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

# Every third pool by name. No setting of `auto` or `dawid_skene` is chosen on these.
CHECK_POOLS = frozenset(
    {
        "cifar10_networks",
        "crowd_rte",
        "event_forecasts",
        "gas_drift",
        "governor_races",
        "judge_news_framing",
        "pacs",
        "rules_trec",
    }
)


@dataclass(frozen=True, eq=False)
class Pool:
    """Scores are [n, M, N], with votes one-hot and NaN for a gap."""

    name: str
    kind: str
    scores: np.ndarray
    labels: np.ndarray
    test_scores: np.ndarray
    test_labels: np.ndarray
    fields: dict[str, np.ndarray] = field(default_factory=dict)  # what the split kept to
    unlabelled: np.ndarray | None = None

    @property
    def is_check(self) -> bool:
        return self.name in CHECK_POOLS

    @property
    def n_classes(self) -> int:
        return self.scores.shape[2]

    def with_labels(self, n_labels: int, draw: int, *, keep_others: bool = False) -> Self:
        """Labels on a random few fitting rows. The other rows go, or stay as unlabelled ones."""
        rng = generator(self.name, draw)
        order = rng.permutation(len(self.labels))
        while n_labels and np.ptp(self.labels[order[:n_labels]]) == 0:
            order = rng.permutation(order)
        rows, others = np.sort(order[:n_labels]), order[n_labels:]
        return replace(
            self,
            scores=self.scores[rows],
            labels=self.labels[rows],
            fields={} if keep_others else {key: own[rows] for key, own in self.fields.items()},
            unlabelled=self.scores[others] if keep_others else None,
        )


def generator(name: str, draw: int = 0) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(name.encode()), draw])


def pools(data: Path) -> Iterator[Pool]:
    for path in sorted((data / "pools").glob("*.npz")):
        with np.load(path) as file:
            if str(file["task"]) in ("classification", "ordinal"):
                yield _split(path.stem, dict(file))


def _split(name: str, arrays: dict[str, np.ndarray]) -> Pool:
    scores, labels = arrays["scores"].astype(float), arrays["labels"].astype(int)
    if arrays["kind"] == "vote":
        classes = np.arange(max(labels.max(), np.nanmax(scores)) + 1)
        scores = np.where(np.isnan(scores)[..., None], np.nan, scores[..., None] == classes)
    kept_to = [key for key in ("time", "groups") if key in arrays]
    if arrays["task"] == "classification" and "time" in kept_to:
        kept_to.remove("time")
    units = arrays[kept_to[0]] if kept_to else np.arange(len(labels))
    if kept_to[:1] == ["time"]:
        fits = units < np.median(units)
    else:
        distinct = generator(name).permutation(np.unique(units))
        fits = np.isin(units, distinct[: len(distinct) // 2])
    halves = scores[fits], labels[fits], scores[~fits], labels[~fits]
    return Pool(name, str(arrays["kind"]), *halves, dict.fromkeys(kept_to[:1], units[fits]))
