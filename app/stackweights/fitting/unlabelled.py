"""A fit on rows without any label, and a report that says what cannot be known."""

from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.errors import InputError, show_all
from stackweights.evaluation.findings import not_assessed
from stackweights.evaluation.report import HeldOutFindings
from stackweights.fitting.request import FitRequest
from stackweights.formulas.gaps import Gaps
from stackweights.methods.method import FitContext, Fitted


def fit_without_labels(request: FitRequest) -> tuple[Fitted, Dataset]:
    """The fit, and the rows under the labels that it gives them."""
    data, scores = request.data, request.data.unlabelled
    if request.method.entry.needs_labels or request.budget.is_limited or scores is None:
        names = [name for name, entry in request.problem.methods.items() if not entry.needs_labels]
        fix = f"Give some, or use one of the methods {show_all(names, most=24)} with no budget."
        message = f"No row has a label. {fix if names else 'Give some.'}"
        raise InputError("missing_field", message, "labels")
    fitted = request.method.method.fit(data, FitContext(request.metric, request.options.seed))
    values, decided = fitted.recipe(data).predict(scores)
    assert decided is not None
    weights = np.full(len(scores), 1 / len(scores))
    guessed = Dataset(scores.values, decided, weights, data.models, scores.types, data.target)
    gaps = Gaps(weights @ values, fitted.filling)
    return replace(fitted, gaps=gaps), replace(guessed, present=scores.present)


def nothing_measured() -> HeldOutFindings:
    return not_assessed(
        "without labels, nobody can know how often the combiner or any model is right, or whether "
        "its probabilities are calibrated. Its weights show only which models agree, and models "
        "that share a mistake agree too. Fifty labelled rows would give a first estimate"
    )
