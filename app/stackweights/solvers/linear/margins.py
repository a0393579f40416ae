"""The margins `r_y − r_k` as a linear map of the free weights, and chosen rows of that map."""

from functools import cached_property

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.solvers.linear.rows import DenseRows, PairedRows, Rows
from stackweights.solvers.linear.smooth_losses import at_precision
from stackweights.solvers.linear.tying import Opposed, PerClass, PerModel, Tying, Untied, flatten

# A problem whose rows have no more cells than this is solved without compiled code.
_SMALL_CELLS = 30_000
_COPIED_CELLS = 1 << 20


class Margins:
    """A flat vector of margins: `n` for two classes, else `N·n`, rival by rival.

    With more than two classes a sample's own class has a place too. Its margin is always 0, and
    `spread` gives it no weight.
    """

    def __init__(self, scores: Floats, labels: Indices, tying: Tying) -> None:
        self.n_samples, n_models, n_classes = scores.shape
        self.scores, self.labels = np.ascontiguousarray(scores), labels
        self.is_binary = n_classes == 2
        self.tying = Opposed(n_models, 2) if self.is_binary and isinstance(tying, Untied) else tying
        self.n_free = self.tying.n_free
        self.n_places = 1 if self.is_binary else n_classes
        self.is_small = self.n_places * self.n_samples * self.n_free <= _SMALL_CELLS
        self.is_dense = self.is_small or self.is_binary or not isinstance(tying, PerClass | Untied)
        if self.is_binary:
            self._signs = 2.0 * labels - 1
        else:
            self._own = labels * self.n_samples + np.arange(self.n_samples)
        # The margins of the fixed part of the weights.
        self.fixed = None if tying.offset is None else self._of_full(tying.offset)

    @cached_property
    def row_norm(self) -> float:
        """The typical squared length of a row."""
        size = self.n_places * self.n_samples
        samples, own, rival = self.locate(np.arange(0, size, size // 32 | 1))
        rows = self.tying.differences(self.scores, samples, own, rival)
        return float(np.vdot(rows, rows)) / len(rows)

    @cached_property
    def rough(self) -> "Margins | None":
        """This map in single precision, where that is quicker and its rounding is harmless."""
        if self.is_dense or not isinstance(self.tying, Untied):
            return None
        if not 1e-2 < max(self.scores.max(), -self.scores.min()) <= 10:
            return None
        return Margins(at_precision(self.scores, np.dtype(np.float32)), self.labels, self.tying)

    @cached_property
    def consensus_energy(self) -> Floats:
        """[2, n, N] the squared scores along the models' mean, and along each other direction."""
        n_models = self.tying.n_models
        scores = (self.rough or self).scores
        along = (np.ones(n_models, scores.dtype) @ scores) ** 2 / n_models
        across = np.maximum(np.einsum("njk,njk->nk", scores, scores) - along, 0)
        return np.array([along, across / max(1, n_models - 1)])

    @cached_property
    def for_many_passes(self) -> "Margins":
        """This map with its own copy of the scores, where that is small and repays the copying."""
        if isinstance(self.tying, PerModel | PerClass) and self.scores.size <= _COPIED_CELLS:
            return _ClassByClass(self.scores, self.labels, self.tying)
        return self

    def take(self, samples: Indices) -> "Margins":
        return Margins(self.scores.take(samples, axis=0), self.labels[samples], self.tying)

    def spread(self, sample_weights: Floats) -> Floats:
        """The weight of each margin, as a new array."""
        weights = np.tile(sample_weights, self.n_places)
        if not self.is_binary:
            weights[self._own] = 0.0
        return weights

    def apply(self, point: Floats) -> Floats:
        """The margins of `Q u`, without those of the fixed part."""
        if self.is_binary:
            return self._of_full(self.tying.expand(point))
        return self._from_class_scores(self.tying.forward(self.scores, point))

    def at(self, point: Floats) -> Floats:
        margins = self.apply(point)
        if self.fixed is not None:
            margins += self.fixed
        return margins

    def combine(self, coefficients: Floats) -> Floats:
        """[d] the transpose of `apply`. A sample's own class must have the coefficient 0."""
        if self.is_binary:
            half = (coefficients * self._signs) @ flatten(self.scores)
            return self.tying.collapse(np.array([-half, half]))
        slopes = -coefficients.reshape(self.n_places, -1)
        slopes.ravel()[self._own] = -slopes.sum(axis=0)
        return self.tying.backward(self.scores, slopes)

    def locate(self, places: Indices) -> tuple[Indices, Indices, Indices]:
        """The sample, its class and the rival class of each place."""
        if self.is_binary:
            own = self.labels[places]
            return places, own, 1 - own
        rival = places // self.n_samples
        samples = places - rival * self.n_samples
        return samples, self.labels[samples], rival

    def rows(self, places: Indices) -> Rows:
        samples, own, rival = self.locate(places)
        if self.is_dense:
            return DenseRows(self.tying.differences(self.scores, samples, own, rival))
        if isinstance(self.tying, Untied):
            table, plus, minus = flatten(self.scores), samples, samples
        else:
            table = self.scores[np.concatenate([samples, samples]), :, np.concatenate([own, rival])]
            plus, minus = np.arange(2 * len(places)).reshape(2, -1)
        return PairedRows(table, np.stack([plus, minus, own, rival], axis=1), self.n_places)

    def _of_full(self, full: Floats) -> Floats:
        if not self.is_binary:
            return self._from_class_scores(full @ flatten(self.scores).T)
        margins = flatten(self.scores) @ (full[1] - full[0])
        margins *= self._signs
        return np.asarray(margins)

    def _from_class_scores(self, class_scores: Floats) -> Floats:
        return np.asarray(
            np.subtract(class_scores.take(self._own), class_scores, out=class_scores).ravel()
        )


class _ClassByClass(Margins):
    """Types 1 and 2 on a table in which the `M` scores that a class reads lie side by side."""

    def __init__(self, scores: Floats, labels: Indices, tying: Tying) -> None:
        super().__init__(scores, labels, tying)
        if self.is_binary:
            self._table = tying.differences(self.scores, *self.locate(np.arange(self.n_samples)))
        else:
            self._table = np.ascontiguousarray(scores.transpose(2, 0, 1)).reshape(
                -1, tying.n_models
            )

    def apply(self, point: Floats) -> Floats:
        if self.is_binary:
            return self._table @ point
        by_class = self._table.reshape(self.n_places, self.n_samples, -1)
        weights = self.tying.weights(point).T[..., None]
        return self._from_class_scores((by_class @ np.ascontiguousarray(weights))[..., 0])

    def rows(self, places: Indices) -> Rows:
        if self.is_binary:
            return DenseRows(self._table.take(places, axis=0))
        samples, own, rival = self.locate(places)
        if not self.is_dense:
            index = np.stack([self._own[samples], places, own, rival], axis=1)
            return PairedRows(self._table, index, self.n_places)
        if isinstance(self.tying, PerClass):
            return super().rows(places)
        rows = self._table.take(self._own[samples], axis=0)
        rows -= self._table.take(places, axis=0)
        rows *= 1 / np.sqrt(self.n_places)
        return DenseRows(rows)
