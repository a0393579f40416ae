"""Which models are worth running at prediction."""

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Mask
from stackweights.formulas.values.arithmetic import weigh
from stackweights.formulas.values.guard import Pack
from stackweights.formulas.values.guarded import GuardedPool
from stackweights.solvers.values.evidence import Rows

# A model is dropped when its skill is below this share of the best one's, and it moves
# predictions by less than this share of their error, or than chance would.
_NEGLIGIBLE_SKILL, _NEGLIGIBLE_EFFECT = 1e-3, 0.02


def models_that_matter(
    formula: GuardedPool, data: Dataset, pack: Pack[Floats], rows: Rows, unit: Floats
) -> Mask:
    """[M] from the `pack` that the formula was fitted on."""
    shares, skill, correction = formula.shares, formula.guard.shares, formula.correction
    pool = pack.centre + weigh(pack.deviations, shares)
    errors = data.labels[:, None] - pool - correction.apply(pack, pool)[:, :, 0]
    apart = pack.deviations - (pool - pack.centre)[:, None]
    effects = np.abs(shares + correction.signed[:, 0]) * _mean_size(apart, rows, unit)
    noise = max(_NEGLIGIBLE_EFFECT, 1.5 / np.sqrt(data.effective_rows))
    # Beside an exact model, the errors are only rounding.
    sizes = np.abs(errors) + 1e-3 * np.abs(data.labels[:, None] - pack.centre)
    matters: Mask = effects > noise * _mean_size(sizes[:, None], rows, unit)
    matters |= (skill >= _NEGLIGIBLE_SKILL * skill.max()) | (shares > 0.05)
    if data.present is not None:  # A poor model is still better than none.
        matters |= data.present[~data.present[:, matters].any(axis=1)].any(axis=0)
    return matters


def models_that_guard(
    formula: GuardedPool, data: Dataset, pack: Pack[Floats], rows: Rows, unit: Floats
) -> Mask:
    """[M] a median needs three models to show a wild score. Any that beats a constant will do."""
    own = _mean_size((data.labels[:, None] - pack.centre)[:, None] - pack.deviations, rows, unit)
    of_constant = _mean_size((data.labels - data.weights @ data.labels)[:, None, None], rows, unit)
    best_three = np.argsort(-formula.guard.shares, kind="stable")[:3]
    return np.isin(np.arange(data.n_models), best_three) & (own < of_constant)


def _mean_size(values: Floats, rows: Rows, unit: Floats) -> Floats:
    """[M] of [n, M, K]."""
    return np.asarray((rows.weights / unit) @ np.abs(values).mean(axis=2))
