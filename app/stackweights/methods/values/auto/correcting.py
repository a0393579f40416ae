"""The corrections that a weighted mean may need, each kept as far as the rows support it."""

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.formulas.values.arithmetic import weigh
from stackweights.formulas.values.correction import Correction
from stackweights.formulas.values.guard import Pack
from stackweights.methods.values.basics import levels_of, middle_of, quantile
from stackweights.solvers.values.evidence import Rows, average_over_scales, mean_size

_TERMS = ("signed", "curve", "intercept", "by_spread", "by_width")
_KNOT_LEVELS = (0.15, 0.5, 0.85)
_MOST_SIGNED = 24
# Prior standard deviations. Those of offsets are shares of the mean error.
_SIGNED = 0.35  # all weights together, as a Euclidean distance
_OFFSET, _SLOPE, _BEND, _SPREAD_OFFSET = 0.1, 0.05, 0.07, 0.05
_WIDTH, _TOWARD_USUAL_WIDTH, _SPREAD_WIDTH = 0.15, 0.1, 0.4

_Variant = dict[str, Floats | float]  # some of the `_TERMS`


def fit_correction(
    data: Dataset, pack: Pack[Floats], rows: Rows, unit: Floats, shares: Floats, skill: Floats
) -> Correction:
    """A model whose [M + 1] `skill` is 0 gets no signed weight."""
    pool, middle = pack.centre + weigh(pack.deviations, shares), middle_of(data)
    errors = data.labels[:, None] - pool
    size = mean_size(errors[:, middle], data.weights)
    spread = float(data.weights @ pack.spread[:, middle])
    knots = quantile(pool[:, middle], _KNOT_LEVELS, data.weights)
    above_first = float(data.weights @ pool[:, middle] - knots[0])
    blocks: list[list[_Variant]] = [
        _signed(shares, skill),
        [{"intercept": _OFFSET * size}],
        [{"curve": _SLOPE * np.eye(4)[0], "intercept": -_SLOPE * above_first}],
        [
            # The slopes below the first knot, from the second to the third, and above the third.
            *({"curve": _BEND * np.array(b)} for b in ([1, -1, 0, 0], [0, 0, 1, -1], [0, 0, 0, 1])),
            {"by_spread": _SPREAD_OFFSET * size / spread, "intercept": -_SPREAD_OFFSET * size},
        ],
    ]
    if pool.shape[1] > 1:
        blocks.append(_widths(levels_of(data), data.weights @ (pool - pool[:, [middle]])))
    variants, width = [variant for block in blocks for variant in block], pool.shape[1]
    lengths = dict(zip(_TERMS, (data.n_models, 1 + len(knots), width, width, width), strict=True))
    tables = {
        term: np.column_stack([np.zeros(length) + one.get(term, 0.0) for one in variants])
        for term, length in lengths.items()
    }
    basis = Correction(middle, knots, 4 * spread, **tables)
    features = basis.apply(pack, pool)
    features /= unit[:, None, None]
    block_of = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    found = average_over_scales(features, errors / unit[:, None], rows, block_of)[0]
    return Correction(middle, knots, basis.widest, *(t @ found[:, None] for t in tables.values()))


def _signed(shares: Floats, skill: Floats) -> list[_Variant]:
    """A move from the pool toward or away from each model and the median; more for good ones."""
    count = len(shares)
    sizes = _SIGNED * (np.sqrt(skill) + 1 / np.sqrt(len(skill))) / 2
    chosen = np.argsort(-skill - np.append(shares, 0), kind="stable")[:_MOST_SIGNED]
    return [{"signed": sizes[j] * ((np.arange(count) == j) - shares)} for j in chosen if skill[j]]


def _widths(levels: Floats, usual: Floats) -> list[_Variant]:
    """Wider or narrower: throughout, on a side, in a tail, toward the usual, with disagreement."""
    lean = levels - 0.5
    sides = [1.0 * (lean > 0), 1.0 * (lean < 0)]
    shapes = [np.ones(len(levels)), *(side / 2 for side in sides), *(s * lean for s in sides)]
    return [
        *({"by_width": _WIDTH * shape} for shape in shapes),
        {"by_width": -_TOWARD_USUAL_WIDTH, "intercept": _TOWARD_USUAL_WIDTH * usual},
        {"by_spread": _SPREAD_WIDTH * lean},
    ]
