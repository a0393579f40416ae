"""What is registered, so that a test covers each new metric and method without being changed."""

from stackweights.metrics.choosing import metrics_of, read_metric, required_parameters
from stackweights.problems.choosing import problem_named

METHOD_NAMES = tuple(problem_named("classification").methods)
# Those that need no parameter, and one that does.
METRIC_NAMES = (
    *(
        name
        for name, kind in metrics_of(["classification"]).items()
        if kind.is_always_reported and not required_parameters(kind)
    ),
    "recall_at_fpr",
)


def metric_named(name, fpr=0.1):
    return read_metric({"name": name, "fpr": fpr} if name == "recall_at_fpr" else name)
