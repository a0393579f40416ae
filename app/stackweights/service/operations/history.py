"""What a fit leaves to the service's history, and what a later one finds there."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from stackweights.core.errors import NotFoundError
from stackweights.core.references import versioned
from stackweights.fitting.borrowing.learning import as_task, is_learned
from stackweights.fitting.borrowing.lenders import Lender, Past, read_related
from stackweights.fitting.request import FitRequest
from stackweights.fitting.result import FitResult
from stackweights.prior.learned import without_generated_names
from stackweights.service.operations.loading import find_combiner
from stackweights.service.storage.database import Database
from stackweights.service.storage.learned import LearnedFit, Lesson, model_keys, recall

# A version that borrowed carries the ones before it along.
_MOST_OWN_LENDERS = 2
_MOST_LENDERS = 3


def lesson_of(request: FitRequest, result: FitResult) -> Lesson | None:
    return Lesson(as_task(request, result), _keys(request)) if is_learned(request) else None


def find_past(database: Database, request: FitRequest) -> Past:
    """A named fit draws on the history. `related` takes the place of its lenders."""
    name, related = request.options.name, request.options.related
    fits = recall(database, name, _keys(request)) if name else []
    own = [fit for fit in fits if fit.task.family == name]
    others = [fit for fit in fits if fit.task.family != name]
    tasks = [fit.task for fit in own] + [without_generated_names(fit.task) for fit in others]

    def find(reference: str, field: str) -> Lender:
        found = find_combiner(database, reference, field)
        return Lender(versioned(found.name, found.version) or reference, found.combiner)

    if related is not None:
        return Past(read_related(related, find), tasks)
    lenders = list(_lenders(database, (own[:_MOST_OWN_LENDERS] + others)[:_MOST_LENDERS], name))
    return Past(lenders, tasks)


def _lenders(database: Database, fits: Sequence[LearnedFit], name: str | None) -> Iterator[Lender]:
    for fit in fits:
        with suppress(NotFoundError):  # deleted a moment ago
            combiner = find_combiner(database, fit.combiner_id).combiner
            yield Lender(fit.task.name, combiner, is_kin=fit.task.family == name)


def _keys(request: FitRequest) -> list[str]:
    target = request.data.target
    return model_keys(request.data.models, repr((target.problem, target.classes, target.levels)))
