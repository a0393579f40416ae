"""What the pools' processes run: an operation on the body of a request."""

from collections.abc import Callable, Mapping

from stackweights.core.limits import Limits
from stackweights.service.bodies.body import Body
from stackweights.service.bodies.request_fields import read_fields, read_upload
from stackweights.service.jobs import process
from stackweights.service.operations import evaluating, fitting, predicting, registry
from stackweights.service.operations.documents import Submission
from stackweights.service.operations.loading import find_combiner
from stackweights.service.settings import Settings
from stackweights.service.storage.combiners import Answer


def read_submission(body: Body, limits: Limits) -> Submission:
    if body.kind != "multipart":
        return Submission(read_fields(body, limits))
    files, options = read_upload(body, limits)
    return Submission(options, files)


def check_fit(body: Body, limits: Limits) -> None:
    """Refuse a bad request now, rather than after its wait in the queue."""
    fitting.check_for_queue(fitting.read_fit(read_submission(body, limits), limits)[0])


def fit(body: Body, settings: Settings) -> Answer:
    process.report_progress(0.0, "reading")
    limits, database = settings.limits, process.database(settings.database_url)
    # The submission is not kept, since it may be as large again as the scores.
    request, extras = fitting.read_fit(read_submission(body, limits), limits)
    return fitting.fit(request, extras, database, process.report_progress, process.thread_share)


def predict(body: Body, settings: Settings) -> predicting.Prediction:
    limits, database = settings.limits, process.database(settings.database_url)
    submission = read_submission(body, limits)
    loaded = find_combiner(database, predicting.combiner_asked_for(submission))
    return predicting.predict(submission, loaded, limits)


def check_evaluation(body: Body, limits: Limits) -> None:
    evaluating.check_fields(read_submission(body, limits))


def evaluate(body: Body, settings: Settings) -> Answer:
    process.report_progress(0.0, "evaluating")
    limits, database = settings.limits, process.database(settings.database_url)
    return Answer(evaluating.evaluate(read_submission(body, limits), database, limits), None)


def read_fitted(body: Body, limits: Limits) -> Answer:
    return registry.read_fitted(read_fields(body, limits))


# What a job can run, by the name that is stored with it.
QUEUED: Mapping[str, Callable[[Body, Settings], Answer]] = {"fit": fit, "evaluate": evaluate}
