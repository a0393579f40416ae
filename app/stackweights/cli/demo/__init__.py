"""`demo`: the main job on real data, from training the models to their scores on test rows."""

from typing import TYPE_CHECKING

from stackweights.cli.console import print_table, print_warnings, say
from stackweights.cli.demo.service import temporary_service
from stackweights.cli.fit import print_result

if TYPE_CHECKING:
    from stackweights.cli.demo.tasks import Trained
    from stackweights.client import Client


def demo() -> None:
    """Train regressors and classifiers, and combine each through a temporary service."""
    from stackweights.cli.demo.tasks import FOLDS, classification, regression, train
    from stackweights.client import Client

    with temporary_service() as wait_for_url:
        for index, task in enumerate((regression(), classification())):
            say("\n" * index + f"{task.title}: {len(task.models)} models on {FOLDS} folds each.")
            trained, url = train(task), wait_for_url()
            say(f"Sending their out-of-fold predictions to POST {url}/fit-weights.\n")
            with Client(url, api_key="") as client:
                _combine(trained, client)


def _combine(trained: "Trained", client: "Client") -> None:
    task, test = trained.task, trained.test_scores
    result = client.fit(trained.scores, trained.labels, problem=task.problem)
    equal = client.fit(trained.scores, trained.labels, problem=task.problem, method="equal")
    predict = client.predict_proba if result.combiner.classes else client.predict
    best = result.report["best_model"]
    predictions = {
        "combiner": predict(result.combiner, test),
        "equal weights": predict(equal.combiner, test),
        f"best single model ({best})": test[best],
    }
    print_result(result)
    print_warnings(result.warnings)
    say()
    rows = [
        [name, *(f"{metric(trained.test_labels, found):.4f}" for metric in task.metrics.values())]
        for name, found in predictions.items()
    ]
    print_table(["test rows", *task.metrics], rows)
