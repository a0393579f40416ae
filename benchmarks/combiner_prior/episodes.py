"""Episodes: the evidence of a few rows and models of a source, and rows to score a proposal on."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from benchmarks.combiner_prior.sources import Source
from stackweights.prior import shipped_prior
from stackweights.prior.advice import Observation, Reviser
from stackweights.prior.combiners.evidence import Evidence, gather_evidence
from stackweights.prior.weighing import Selection, weigh

FEWEST_ROWS, MOST_ROWS = 10, 200
MODEL_SLOTS = (12, 64)
CLASS_SLOTS = (2, 5)
TEST_ROWS = 48


class Exam:
    """A source's test half, with each row cut down to a few classes, the true one first.

    The likeliest rivals follow, and the last slot stands for all the others. Hard rows are drawn
    more often at a lower weight, since on an easy task a few of them carry the loss.
    """

    def __init__(self, source: Source) -> None:
        scores, labels = source.halves[1], source.labels[1]
        scored = ~np.isnan(scores[:, :, 0]).all(axis=1)
        scores, labels = scores[scored], labels[scored]
        n_rows, _, self.n_classes = scores.shape
        self.present = ~np.isnan(scores[:, :, 0])
        scores = np.nan_to_num(scores, nan=1 / self.n_classes)
        pool = (scores * self.present[:, :, None]).sum(axis=1) / self.present.sum(axis=1)[:, None]
        order = np.argsort(-pool - 2 * np.eye(self.n_classes)[labels], axis=1)
        scores = np.take_along_axis(scores, order[:, None], axis=2)
        slots = CLASS_SLOTS[self.n_classes > 2]
        kept = min(slots, self.n_classes)
        self.scores = np.zeros((n_rows, scores.shape[1], slots), np.float32)
        self.scores[:, :, :kept] = scores[:, :, :kept]
        self.scores[:, :, kept - 1] = scores[:, :, kept - 1 :].mean(axis=2)
        self.classes = order[:, np.minimum(np.arange(slots), kept - 1)]
        self.multiples = 1.0 * (np.arange(slots) < kept)
        self.multiples[kept - 1] = self.n_classes - kept + 1
        hardness = -np.log(pool[np.arange(n_rows), labels] + 0.01).clip(max=0)
        chances = hardness + hardness.mean() + 1e-9
        self.weights, self.cumulative = chances.mean() / chances, np.cumsum(chances / chances.sum())
        logs = np.log(scores[:300] + 0.02 / self.n_classes)
        each = [(logsumexp(a * logs, 2) - a * logs[:, :, 0]).mean(axis=0) for a in (0.4, 1, 2.5)]
        self.losses = np.min(each, axis=0)
        self.pool_loss = hardness.mean()


@dataclass(frozen=True, eq=False)
class Episode:
    family: str
    exam: Exam
    models: np.ndarray
    evidence: Evidence

    @property
    def shape(self) -> tuple[int, int]:
        return MODEL_SLOTS[len(self.models) > MODEL_SLOTS[0]], len(self.exam.multiples)

    def arrays(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """With fresh test rows, and without padding."""
        exam = self.exam
        rows = np.searchsorted(exam.cumulative, rng.random(TEST_ROWS) * exam.cumulative[-1])
        # A share of the loss counts the same on an easy task as on a hard one.
        usual_loss = min(exam.losses[self.models].min(), exam.pool_loss * 1.2) + 0.015
        return {
            "features": self.evidence.features,
            "kinship": self.evidence.kinship,
            "is_model": np.ones(len(self.models)),
            "scores": exam.scores[rows][:, self.models],
            "present": exam.present[rows][:, self.models],
            "offsets": self.evidence.offsets.T[exam.classes[rows]],
            "multiples": exam.multiples,
            "weights": exam.weights[rows] / usual_loss,
        }


def episodes(source: Source, count: int, rng: np.random.Generator) -> list[Episode]:
    exam, reviser, found = Exam(source), _reviser(source), []
    scores, labels = source.halves[0], source.labels[0]
    for _ in range(count):
        n_rows = int(np.exp(rng.uniform(np.log(FEWEST_ROWS), np.log(MOST_ROWS))))
        most = min(scores.shape[1], MODEL_SLOTS[-1])
        n_models = most if rng.random() < 0.4 else rng.integers(1, most + 1)
        models = rng.permutation(scores.shape[1])[:n_models]
        rows = rng.permutation(len(labels))[:n_rows]
        present = ~np.isnan(scores[rows][:, models, 0])
        # As in a fit, rows and models without any score are left out.
        rows, models = rows[present.any(axis=1)], models[present.any(axis=0)]
        if len(rows) < FEWEST_ROWS // 2 or np.ptp(labels[rows]) == 0:
            continue
        each, truth = scores[rows][:, models], labels[rows]
        present, each = ~np.isnan(each[:, :, 0]), np.nan_to_num(each, nan=1 / exam.n_classes)
        strengths = np.zeros(len(models))
        if reviser and len(models) > 1 and rng.random() < 0.6:
            names = [source.names[j] for j in models]
            accuracies = (each.argmax(axis=2) == truth[:, None]).mean(axis=0)
            seen = Observation("accuracy", dict(zip(names, accuracies, strict=True)), len(rows))
            strengths = np.array(list(map(reviser.strengths(seen).get, names)))
        evidence = gather_evidence(each, present, truth, np.ones(len(rows)), strengths)
        evidence = Evidence(*(array.astype(np.float32) for array in evidence))
        found.append(Episode(source.family, exam, models, evidence))
    return found


def _reviser(source: Source) -> Reviser | None:
    """The corpus's advice, without the source's own family."""
    if not source.names:
        return None
    prior = shipped_prior().about("classification")
    meta = {"n_samples": 50, "n_classes": source.halves[0].shape[2]}
    algorithms = {name: prior.history().resolve(name) for name in source.names}
    return Reviser(
        prior, weigh(prior, meta, "mlpu", Selection([source.family])), algorithms, "accuracy"
    )


def by_shape(found: list[Episode]) -> dict[tuple[int, int], list[Episode]]:
    groups = defaultdict(list)
    for episode in found:
        groups[episode.shape].append(episode)
    return groups


def batch(chosen: list[Episode], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Episodes of one shape, stacked, with zeros for the models that they lack."""
    slots, stacked = chosen[0].shape[0], {}
    model_axes = {
        "features": [0],
        "kinship": [0, 1],
        "is_model": [0],
        "scores": [1],
        "present": [1],
    }
    for i, episode in enumerate(chosen):
        for name, array in episode.arrays(rng).items():
            if i == 0:
                axes = model_axes.get(name, [])
                shape = [slots if axis in axes else size for axis, size in enumerate(array.shape)]
                stacked[name] = np.zeros((len(chosen), *shape), np.float32)
            stacked[name][(i, *map(slice, array.shape))] = array
    return stacked
