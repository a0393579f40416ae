"""`demo`: the main job on real data, from training the models to the test accuracy."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stackweights.cli.console import print_table, print_warnings, progress_bar, say
from stackweights.cli.fit import print_result
from stackweights.core.errors import UnavailableError

if TYPE_CHECKING:
    from stackweights.core.dataset import Floats

_FOLDS = 5
_START_SECONDS = 120
_STOP_SECONDS = 10


def demo() -> None:
    """Train six models, and combine them through a temporary service."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    from stackweights.client import Client

    with _temporary_service() as wait_for_url:
        features, labels = load_digits(return_X_y=True)
        split = train_test_split(features, labels, test_size=0.5, stratify=labels, random_state=0)
        fit_features, test_features, fit_labels, test_labels = split
        say(f"Handwritten digits: {len(fit_labels)} rows to fit on, {len(test_labels)} to test on.")
        say(f"Training {len(_models())} scikit-learn models on {_FOLDS} folds each.")
        held_out, test = _out_of_fold_scores(fit_features, fit_labels, test_features)
        url = wait_for_url()
        say(f"Sending their out-of-fold probabilities to POST {url}/fit-weights.\n")
        with Client(url, api_key="") as client:
            result = client.fit(held_out, fit_labels)
            equal = client.fit(held_out, fit_labels, method="equal", evaluate=False)
            best = result.report["best_model"]
            probabilities = {
                "combiner": client.predict_proba(result.combiner, test),
                "equal weights": client.predict_proba(equal.combiner, test),
                f"best single model ({best})": test[best],
            }
    print_result(result)
    print_warnings(result.warnings)
    say()
    _print_test_scores(probabilities, test_labels)


def _models() -> dict[str, Any]:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    return {
        "logistic_regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
        "random_forest": RandomForestClassifier(random_state=0),
        "knn": KNeighborsClassifier(),
        "lda": LinearDiscriminantAnalysis(),
        "naive_bayes": GaussianNB(),
        "decision_tree": DecisionTreeClassifier(random_state=0),
    }


def _out_of_fold_scores(
    features: "Floats", labels: Any, test_features: "Floats"
) -> "tuple[dict[str, Floats], dict[str, Floats]]":
    """By model, [n, N] scores of rows that it never saw, and the folds' mean on the test rows."""
    import numpy as np
    from sklearn.model_selection import StratifiedKFold
    from threadpoolctl import threadpool_limits

    folds = list(StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(features, labels))
    models, n_classes = _models(), len(np.unique(labels))
    held_out = {name: np.zeros((len(features), n_classes)) for name in models}
    test = {name: np.zeros((len(test_features), n_classes)) for name in models}
    # On data this small, threads only get in the way of the service as it starts.
    with progress_bar() as progress, threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for done, (name, model) in enumerate(models.items()):
            progress(done / len(models), name)
            for train, rest in folds:
                model.fit(features[train], labels[train])
                held_out[name][rest] = model.predict_proba(features[rest])
                test[name] += model.predict_proba(test_features) / _FOLDS
    return held_out, test


def _print_test_scores(probabilities: "dict[str, Floats]", labels: Any) -> None:
    from sklearn.metrics import accuracy_score, log_loss

    rows = [
        [name, f"{accuracy_score(labels, p.argmax(axis=1)):.4f}", f"{log_loss(labels, p):.4f}"]
        for name, p in probabilities.items()
    ]
    print_table(["test rows", "accuracy", "log_loss"], rows)


@contextmanager
def _temporary_service() -> Iterator[Callable[[], str]]:
    """Start `serve` on a database of its own. Yields a function that waits for its address."""
    with tempfile.TemporaryDirectory(prefix="stackweights-demo-") as folder:
        log = Path(folder, "service.log")
        settings = {
            "STACKWEIGHTS_DATABASE_URL": f"sqlite:///{Path(folder, 'demo.db')}",
            "STACKWEIGHTS_FIT_PROCESSES": "1",
            "STACKWEIGHTS_WARM_UP": "false",
        }
        inherited = {
            k: v for k, v in os.environ.items() if not k.upper().startswith("STACKWEIGHTS_")
        }
        command = [sys.executable, "-m", "stackweights", "serve", "--port", "0"]
        with log.open("wb") as output:
            process = subprocess.Popen(
                command,
                env=inherited | settings,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        # Being terminated must unwind as Ctrl-C does, or the service would stay behind.
        handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            yield lambda: _wait_for_url(process, log)
        finally:
            signal.signal(signal.SIGTERM, handler)
            process.terminate()
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _wait_for_url(process: "subprocess.Popen[bytes]", log: Path) -> str:
    deadline = time.monotonic() + _START_SECONDS
    while True:
        has_ended = process.poll() is not None
        lines = log.read_text(errors="replace").split("\n")[:-1]
        for line in lines:
            if '"listening"' in line:
                return str(json.loads(line)["url"])
        if has_ended or time.monotonic() > deadline:
            last = lines[-1][:300] if lines else "it said nothing"
            raise UnavailableError("unavailable", f"The demo's service did not start: {last}")
        time.sleep(0.05)
