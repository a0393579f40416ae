"""Scores as deviations from their row's median, with wild ones pulled in and gaps filled."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from stackweights.core.dataset import Floats, Mask
from stackweights.formulas.graph import MODELS, Node, constant, maximum, median, minimum, where
from stackweights.formulas.values.arithmetic import median_of

_Array = TypeVar("_Array", Floats, Node)
# So many times past its limit, a score does not even show a direction, and counts as the median.
_ABSURD = 20


@dataclass(frozen=True, eq=False)
class Pack(Generic[_Array]):
    """Where the models of each row stand."""

    centre: _Array  # [n, K] their median
    deviations: _Array  # [n, M, K] from it
    spread: _Array  # [n, K] the deviations' median size


def pack_of(values: Floats, present: Mask | None) -> Pack[Floats]:
    centre = median_of(values, present)
    deviations = values - centre[:, None]
    if present is not None:
        deviations *= present[:, :, None]
    return Pack(centre, deviations, median_of(np.abs(deviations), present))


def pulled_in(deviations: Floats, limits: Floats | float) -> Floats:
    pulled = deviations.copy()
    beyond = np.unravel_index(np.flatnonzero(np.abs(pulled) > limits), pulled.shape)
    far, own = pulled[beyond], np.broadcast_to(limits, pulled.shape)[beyond]
    pulled[beyond] = np.copysign(own, far) * (np.abs(far) <= _ABSURD * own)
    return pulled


@dataclass(frozen=True, eq=False)
class Guard:
    """A model may deviate by its `reach` times the row's spread, which is raised by `floor`.

    A gap takes the model's `usual` deviation, plus how far the others are from theirs, averaged
    by their `shares`. The share that is left under 1 is the median's.
    """

    floor: Floats  # [K]
    reach: Floats  # [M]
    usual: Floats  # [M, K]
    shares: Floats  # [M]

    def clip(self, pack: Pack[Floats]) -> Pack[Floats]:
        spread = pack.spread + self.floor
        limits = self.reach[:, None] * spread[:, None]
        return Pack(pack.centre, pulled_in(pack.deviations, limits), spread)

    def fill(self, pack: Pack[Floats], present: Mask | None) -> Pack[Floats]:
        if present is None:
            return pack
        total = 1 - ~present @ self.shares
        unusual = np.einsum("nj,njk->nk", present * self.shares, pack.deviations - self.usual)
        filling = self.usual + (unusual / total[:, None])[:, None]
        deviations = np.where(present[:, :, None], pack.deviations, filling)
        return Pack(pack.centre, deviations, pack.spread)

    def graph(self, values: Node, present: Node | None) -> Pack[Node]:
        """`pack_of`, `clip` and `fill`."""
        centre = median(values, present).named("centre")
        raw = (values - centre).named("raw")
        sizes = maximum(raw, centre - values).named("sizes")
        spread = (median(sizes, present) + constant(self.floor, "floor")).named("spread")
        reach = self.reach[:, None]
        capped = minimum(raw, spread * constant(reach, "reach"))
        clipped = maximum(capped, spread * constant(-reach, "reach_down"))
        is_sane = spread * constant(_ABSURD * reach, "absurd") >= sizes
        deviations = where(is_sane, clipped, 0).named("clipped")
        if present is not None:
            shares, usual = constant(self.shares[:, None], "shares"), constant(self.usual, "usual")
            is_there = present >= 1
            total = constant(1.0) - where(is_there, 0, shares).reduce("sum", MODELS)
            unusual = where(is_there, (deviations - usual) * shares, 0).reduce("sum", MODELS)
            filling = usual + (unusual / total).named("unusual")
            deviations = where(is_there, deviations, filling).named("filled")
        return Pack(centre, deviations, spread)
