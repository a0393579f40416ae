"""`auto` beside 25 rounds of AutoGluon's ensemble selection, both for log loss."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sklearn.metrics import log_loss

import stackweights
from benchmarks.harness import Row, geometric_mean, load_profile, simulate, timed
from benchmarks.peers import autogluon_weights

LARGE = ((100_000, 20, 2), (50_000, 20, 10))
PROFILES = ("sonar", "magic", "satimage", "optdigits", "letter")
PEER = "AutoGluon, 25 rounds"
NOTE = "objectives are log losses on new rows"


def rows(data: Path) -> Iterator[Row]:
    _compare("warm-up", *simulate(200, 3, 3), *simulate(200, 3, 3))
    large = []
    for n_rows, n_models, n_classes in LARGE:
        scores, labels = simulate(2 * n_rows, n_models, n_classes)
        halves = scores[:n_rows], labels[:n_rows], scores[n_rows:], labels[n_rows:]
        large.append(_compare(f"{n_rows:,} × {n_models} × {n_classes}", *halves))
        yield large[-1]
    ours, theirs = zip(*((row.ours, row.theirs) for row in large), strict=True)
    yield Row("auto, geometric mean of both", PEER, geometric_mean(ours), geometric_mean(theirs), 1)
    for name in PROFILES:
        profile = load_profile(data, name)
        keys = ("scores", "labels", "test_scores", "test_labels")
        yield _compare(name, *(profile[key] for key in keys))


def _compare(name, scores, labels, test_scores, test_labels) -> Row:
    ours, result = timed(partial(stackweights.fit, scores, labels, evaluate=False))
    theirs, weights = timed(partial(autogluon_weights, scores, labels))
    our_loss, their_loss = (
        log_loss(test_labels, probabilities / probabilities.sum(axis=1, keepdims=True))
        for probabilities in (result.combiner.predict_proba(test_scores), weights @ test_scores)
    )
    job = f"auto, {name}"
    return Row(
        job, PEER, ours, theirs, our_objective=our_loss, their_objective=their_loss, note=NOTE
    )
