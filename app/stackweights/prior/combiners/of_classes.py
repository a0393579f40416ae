"""The network's proposal, as one more component of a blend."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Scores
from stackweights.core.probabilities import normalise, to_probabilities
from stackweights.formulas.blend import BlendFormula, Component
from stackweights.formulas.filling import Filling
from stackweights.formulas.terms import LinearTerm, LogTerm
from stackweights.prior.combiners import network
from stackweights.prior.combiners.evidence import gather_evidence
from stackweights.prior.combiners.share import SHARES, posterior_share

# Its usual share by effective rows. Most of its training had algorithms that the corpus knows.
_ROWS = (20, 50, 100)
_SHARE_IF_KNOWN, _SHARE_IF_UNKNOWN = (0.95, 0.9, 0.85), (0.65, 0.6, 0.6)
_WEIGHT_OF_ROWS = 2.0
# A model with less than this part of an equal weight is not worth running.
_SMALLEST_WEIGHT = 0.1


def inform_blend(
    own: BlendFormula,
    filling: Filling | None,
    data: Dataset,
    strengths: Mapping[str, float],
    most: float,
) -> tuple[BlendFormula, float]:
    """The blend with the proposal, and the proposal's share, which is at most `most`."""
    scores = filling.fill(data.given) if filling else data.given
    each = to_probabilities(scores.values, scores.types, own.scaling)
    counts = data.weights * data.effective_rows
    favour = np.array([strengths.get(model, 0.0) for model in data.models])
    proposed = _propose(each, scores, data, counts, favour)

    truth = np.arange(data.n_rows), data.labels
    fitted = sum(part.share * part.apply(each, scores)[truth] for part in own.components)
    mixed = fitted + np.outer(SHARES, proposed.apply(each, scores)[truth] - fitted)
    usual = np.interp(
        data.effective_rows, _ROWS, _SHARE_IF_KNOWN if strengths else _SHARE_IF_UNKNOWN
    )
    share = most * posterior_share(float(usual), _WEIGHT_OF_ROWS * np.log(mixed + 1e-12) @ counts)
    parts = (replace(part, share=(1 - share) * part.share) for part in own.components)
    return BlendFormula((*parts, replace(proposed, share=share)), own.scaling), share


def _propose(
    each: Floats, scores: Scores, data: Dataset, counts: Floats, strengths: Floats
) -> Component:
    present = np.ones(each.shape[:2], dtype=bool) if scores.usable is None else scores.usable
    features, kinship, offsets = gather_evidence(each, present, data.labels, counts, strengths)
    found = network.propose(network.shipped_network(), features, kinship, 1.0 * present.any(axis=0))
    importance = normalise(found.power * found.weights + found.log_weights)
    kept = importance >= _SMALLEST_WEIGHT / data.n_models
    weights = normalise(found.weights * kept)
    log_weights = found.log_weights.sum() * normalise(found.log_weights * kept)
    return Component(
        1.0,
        found.offset_shares @ offsets,
        LinearTerm(weights, found.exponents, float(found.floor), float(found.power)),
        LogTerm(np.outer(log_weights, np.ones(data.n_classes)), float(found.log_floor)),
    )
