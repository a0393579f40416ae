import numpy as np
import pytest
from sklearn import metrics

import stackweights
from stackweights.core import dataset as profiles
from stackweights.core.errors import InputError
from stackweights.core.scaling import Scaling
from stackweights.methods.greedy import Greedy, select_models
from stackweights.methods.greedy_losses import start_ensemble
from stackweights.methods.method import FitContext
from support.registered import METRIC_NAMES, metric_named
from support.simulated import as_profiles, simulate

METRICS = [metric_named(name) for name in METRIC_NAMES]
each_metric = pytest.mark.parametrize("metric", METRICS, ids=METRIC_NAMES)


def plain_greedy(data, loss, rounds):
    """The textbook loop, with the documented order among ties."""
    briers = [metric_named("brier").loss(data, model) for model in data.scores.swapaxes(0, 1)]
    picks, history = [], []
    for _ in range(rounds):
        means = [data.scores[:, [*picks, j]].mean(axis=1) for j in range(data.n_models)]
        losses = [round(loss(mean), 11) for mean in means]
        picks.append(min(range(len(means)), key=lambda j: (losses[j], j not in picks, briers[j])))
        history.append(min(losses))
    best = picks[: np.argmin(history) + 1]
    return np.bincount(best, minlength=data.n_models) / len(best)


def make_data(n_classes, weighted, n_rows=150):
    weights = np.random.default_rng(0).uniform(0.2, 3, n_rows) if weighted else None
    return as_profiles(*simulate(n_rows, 5, n_classes), weights)


def select(data, metric, rounds=12):
    return select_models(data, metric, rounds, Scaling.neutral(data.n_models, data.n_classes))


@each_metric
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_it_picks_what_the_plain_loop_picks(metric, n_classes, weighted):
    data = make_data(n_classes, weighted)
    expected = plain_greedy(data, lambda mean: metric.loss(data, mean), 12)
    assert select(data, metric) == pytest.approx(expected)
    assert np.count_nonzero(expected) > 1


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("log_loss", lambda y, p, w: metrics.log_loss(y, p, sample_weight=w)),
        ("roc_auc", lambda y, p, w: -metrics.roc_auc_score(y, p[:, 1], sample_weight=w)),
        ("f1", lambda y, p, w: -metrics.f1_score(y, p.argmax(axis=1), sample_weight=w)),
    ],
)
def test_it_picks_what_scikit_learn_s_metrics_pick(name, loss):
    data = make_data(2, weighted=True)
    expected = plain_greedy(data, lambda mean: loss(data.labels, mean, data.weights), 6)
    assert select(data, metric_named(name), 6) == pytest.approx(expected)


@each_metric
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_loss_is_exact_on_hard_votes_in_many_blocks(metric, n_classes, weighted, monkeypatch):
    monkeypatch.setattr(profiles, "BLOCK_CELLS", 250)
    soft = make_data(n_classes, weighted)
    data = as_profiles(np.eye(n_classes)[soft.scores.argmax(axis=2)], soft.labels, soft.weights)
    ensemble, picks = start_ensemble(data, metric, Scaling.neutral(5, data.n_classes)), []
    for pick in (4, 4, 4, 0, 1, 1, 1, 1, 2, 0):
        means = [data.scores[:, [*picks, j]].mean(axis=1) for j in range(5)]
        assert ensemble.losses_with_each() == pytest.approx([metric.loss(data, m) for m in means])
        ensemble.add(pick)
        picks.append(pick)


@each_metric
def test_a_weight_of_two_is_a_repeated_row(metric):
    scores, labels = simulate(100, 5, 3)
    counts = np.random.default_rng(0).integers(1, 4, 100)
    repeated = as_profiles(scores.repeat(counts, axis=0), labels.repeat(counts))
    weighted = as_profiles(scores, labels, counts)
    assert select(weighted, metric) == pytest.approx(select(repeated, metric))


@each_metric
def test_the_order_of_rows_models_and_classes_does_not_matter(metric):
    scores, labels = simulate(100, 5, 3)
    rows, models, classes = map(np.random.default_rng(2).permutation, (100, 5, 3))
    shuffled = as_profiles(scores[np.ix_(rows, models, classes)], classes.argsort()[labels[rows]])
    plain = select(as_profiles(scores, labels), metric)
    assert select(shuffled, metric) == pytest.approx(plain[models])


def test_of_duplicates_only_the_first_is_used():
    scores, labels = simulate(100, 3)
    alone = select(as_profiles(scores, labels), metric_named("log_loss"))
    twice = select(as_profiles(np.tile(scores, (1, 2, 1)), labels), metric_named("log_loss"))
    assert twice.tolist() == [*alone, 0, 0, 0]


def test_percentages_and_margins_count_as_probabilities():
    scores, labels = simulate(400, 3, 3)
    mixed = np.stack([100 * scores[:, 0], 50 * np.log(scores[:, 1]), scores[:, 2]], axis=1)
    data = as_profiles(mixed, labels, score_types=["percent", "margin", "probability"])
    weights = select_models(
        data,
        metric_named("log_loss"),
        12,
        Scaling(np.array([1, 1 / 50, 1]), np.zeros((3, data.n_classes))),
    )
    assert weights == pytest.approx(select(as_profiles(scores, labels), metric_named("log_loss")))


def test_timid_models_come_out_calibrated():
    scores, labels = simulate(2_000, 4)
    timid = as_profiles(0.5 + 0.1 * (scores - 0.5), labels)
    train, test = timid.take(slice(1_000)), timid.take(slice(1_000, None))
    probabilities, predicted = (
        Greedy().fit(train, FitContext(metric_named("accuracy"))).predict(test)
    )
    accuracy = (predicted == test.labels).mean()
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)
    assert accuracy > 0.75


def test_one_round_is_the_best_single_model():
    scores, labels = simulate(200, 4)
    result = stackweights.fit(scores, labels, method={"name": "greedy", "rounds": 1})
    best = np.argmin([metrics.log_loss(labels, scores[:, j]) for j in range(4)])
    assert result.combiner.to_dict()["weights"] == np.eye(4)[best].tolist()
    assert result.combiner.method == {"name": "greedy", "rounds": 1}


@pytest.mark.parametrize("rounds", [0, 2.5, "many", 10**6])
def test_bad_rounds_are_refused(rounds):
    with pytest.raises(InputError, match="whole number from 1 to 10,000") as raised:
        stackweights.fit(*simulate(20), method={"name": "greedy", "rounds": rounds})
    assert raised.value.field == "method.rounds"
