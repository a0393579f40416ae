"""The losses that have a gradient, as functions of the flat margins."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from stackweights.core.dataset import Floats


class LossAt(ABC):
    """A weighted loss at some margins."""

    value: float

    @abstractmethod
    def slopes(self) -> Floats:
        """The derivative by each margin."""

    @abstractmethod
    def curvatures(self) -> Floats:
        """The second derivative by each margin."""

    def bending(self, precision: np.dtype[Any]) -> Callable[[Floats], Floats]:
        """The whole second derivative, as a function that overwrites a change of the margins."""
        curvatures = at_precision(self.curvatures(), precision)
        return lambda change: np.multiply(change, curvatures, out=change)


# From the margins' weights, the samples' weights and the margins.
SmoothLoss = Callable[[Floats, Floats, Floats], LossAt]


class SquaredHinge(LossAt):
    def __init__(self, weights: Floats, sample_weights: Floats, margins: Floats) -> None:
        self.weights, self.slack = weights, np.maximum(1 - margins, 0.0)
        self.value = float(weights @ self.slack**2)

    def slopes(self) -> Floats:
        return -2 * self.weights * self.slack

    def curvatures(self) -> Floats:
        return 2 * self.weights * (self.slack > 0)


class TwoClassLogistic(LossAt):
    def __init__(self, weights: Floats, sample_weights: Floats, margins: Floats) -> None:
        # Past this the loss is linear to the last digit, and the exponential stays finite.
        bounded = np.maximum(margins, -40.0)
        odds = np.exp(-bounded)
        bounded -= margins
        self.value = float(weights @ np.log1p(odds) + weights @ bounded)
        self.weights, self.wrong = weights, odds / (1 + odds)

    def slopes(self) -> Floats:
        return np.asarray(-self.weights * self.wrong)

    def curvatures(self) -> Floats:
        return np.asarray(self.weights * self.wrong * (1 - self.wrong))


class Logistic(LossAt):
    """`logsumexp(−margins)` over a sample's places, of which its own class's has the margin 0."""

    def __init__(self, weights: Floats, sample_weights: Floats, margins: Floats) -> None:
        by_rival = margins.reshape(-1, len(sample_weights))
        least = by_rival.min(axis=0)
        shares = least - by_rival
        np.exp(shares, out=shares)
        totals = shares.sum(axis=0)
        shares /= totals
        self.value = float(sample_weights @ (np.log(totals) - least))
        self.shares, self.weighted = shares, shares.ravel() * weights

    def slopes(self) -> Floats:
        return np.asarray(-self.weighted)

    def curvatures(self) -> Floats:
        return np.asarray(self.weighted * (1 - self.shares.ravel()))

    def bending(self, precision: np.dtype[Any]) -> Callable[[Floats], Floats]:
        shares = at_precision(self.shares, precision)
        weighted = at_precision(self.weighted, precision)

        def bend(change: Floats) -> Floats:
            by_rival = change.reshape(shares.shape)
            by_rival -= np.einsum("kn,kn->n", shares, by_rival)
            return np.multiply(change, weighted, out=change)

        return bend


def loss_named(name: str, is_binary: bool) -> SmoothLoss:
    if name == "squared_hinge":
        return SquaredHinge
    return TwoClassLogistic if is_binary else Logistic


def at_precision(values: Floats, precision: np.dtype[Any]) -> Floats:
    if values.dtype == precision:
        return values
    rounded: Floats = values.astype(precision)
    rounded *= np.abs(rounded) > 1e-25  # subnormal numbers are slow
    return rounded
