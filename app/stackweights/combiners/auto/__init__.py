"""`auto`: a blend of log and linear pools, weighted on their held-out predictions."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from stackweights.combiners.blend import BlendFormula, Component
from stackweights.combiners.calibration import fit_margin_scales
from stackweights.combiners.decision import Decision
from stackweights.combiners.method import FitContext, Fitted, Method, Shape
from stackweights.fields import Fields
from stackweights.limits import Limits
from stackweights.profiles.data import Floats, Profiles
from stackweights.profiles.probabilities import softmax, to_probabilities
from stackweights.profiles.splits import make_splits
from stackweights.solvers.pools import LinearPool, LogPool, mix
from stackweights.solvers.status import SolverStatus


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    Fields(options, "method", allowed=())
    return Auto()


class Auto:
    def fit(self, data: Profiles, context: FitContext) -> Fitted:
        started = time.perf_counter()
        size = data.effective_rows
        data = data.thinned(1_000_000)
        scales = fit_margin_scales(data)
        each = to_probabilities(data.scores, data.score_types, scales).transpose(1, 2, 0).copy()
        logs, centre = np.log(each + 0.01), np.full(data.n_models, 1 / data.n_models)
        pools: list[LogPool | LinearPool] = [
            LogPool(logs, data.labels, centre, 10),
            LogPool(logs, data.labels, centre, 0.3),
            LinearPool(each, data.labels, centre, 20, 2, 1e-4),
            LinearPool(each, data.labels, centre, 1, 0.1, 1e-4),
        ]
        counts = data.weights * size
        found = [pool.solve(counts, pool.start(), 1e-8) for pool in pools]
        likelihoods = np.ones((len(pools), data.n_rows))
        for split in make_splits(data, context.seed):
            training = np.zeros(data.n_rows)
            training[split.train] = counts[split.train]
            for c, (pool, best) in enumerate(zip(pools, found, strict=True)):
                logits = pool.logits(pool.solve(training, best.point, 1e-4).point).T
                likelihoods[c, split.test] = softmax(logits)[split.test, data.labels[split.test]]
        shares = mix(likelihoods, counts, 1.0)
        parts = zip(pools, found, shares, strict=True)
        components = tuple(_component(pool, best.point, share) for pool, best, share in parts)
        value, gap = sum(best.value for best in found), sum(best.decrement for best in found)
        status = SolverStatus(
            "optimal" if gap <= 1e-6 * value else "not_converged",
            value / size,
            gap / size,
            sum(best.steps for best in found),
            time.perf_counter() - started,
        )
        decision = Decision()
        if context.metric.name == "balanced_accuracy":
            decision = Decision(offsets=-np.log(data.class_shares + 1 / size))
        return Fitted(BlendFormula(components, scales), {"name": "auto"}, decision, status)


def _component(pool: LogPool | LinearPool, point: Floats, share: float) -> Component:
    m = len(pool.centre)
    if isinstance(pool, LogPool):
        weights = np.repeat(point[:m, None], len(point) - m, axis=1)
        return Component("log", share, weights, 0.01, 1.0, point[m:])
    weights = np.repeat(point[:m, None], len(point) - m - 1, axis=1)
    return Component("linear", share, weights, pool.floor, point[m], point[m + 1 :])
