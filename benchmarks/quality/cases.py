"""The problems that quality is measured on, and a cache for whatever is slow to make."""

import csv
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.harness import load_profile, profile_names
from benchmarks.quality import kinds

Arrays = dict[str, np.ndarray]

SMALL_ROWS = 100
NOISY_ROWS = 400
FLIPPED_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Case:
    variant: str
    name: str
    family: str
    scores: np.ndarray
    labels: np.ndarray
    test_scores: np.ndarray
    test_labels: np.ndarray

    @property
    def is_check(self) -> bool:
        """Whether the family is in the third that no setting of `auto` was chosen on."""
        return zlib.crc32(self.family.encode()) % 3 == 0


def cached(path: Path, make: Callable[[], Arrays]) -> Arrays:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part.npz")
        np.savez(unfinished, **make())
        unfinished.rename(path)
    with np.load(path) as file:
        return dict(file)


def cases(data: Path, cache: Path, variant: str) -> Iterator[Case]:
    """`full`: the given profiles. `small`: 100 of their fitting rows. `noisy`: 400 rows, with 30%
    of the fitting and test labels changed at random. The others are described in `kinds`."""
    with (data / "sets" / "MANIFEST.csv").open(newline="") as file:
        families = {row["name"]: row["family"] for row in csv.DictReader(file)}
    for name in profile_names(data):
        profile = load_profile(data, name)
        if variant in kinds.TRAINERS:
            if not kinds.suits(variant, profile):
                continue
            path = cache / variant / f"{name}.npz"
            profile = cached(path, lambda name=name: kinds.build(variant, data, name))
        arrays = (profile[key] for key in ("scores", "labels", "test_scores", "test_labels"))
        yield _degrade(Case(variant, name, families[name], *arrays))


def _degrade(case: Case) -> Case:
    if case.variant not in ("small", "noisy"):
        return case
    rng = np.random.default_rng(zlib.crc32(case.name.encode()))
    rows = rng.permutation(len(case.labels))[
        : SMALL_ROWS if case.variant == "small" else NOISY_ROWS
    ]
    case = replace(case, scores=case.scores[rows], labels=case.labels[rows])
    if case.variant == "small":
        return case
    n_classes = case.scores.shape[2]

    def flip(labels: np.ndarray) -> np.ndarray:
        shift = rng.integers(1, n_classes, len(labels)) * (rng.random(len(labels)) < FLIPPED_SHARE)
        return (labels + shift) % n_classes

    return replace(case, labels=flip(case.labels), test_labels=flip(case.test_labels))
