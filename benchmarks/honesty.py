"""Can the report be trusted? Its estimates and claims, against rows that the fit never saw."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.model_selection import train_test_split

import stackweights
from benchmarks.harness import load_profile, parser_with_data, print_table, profile_names, simulate
from stackweights.core.target import Target, Truth
from stackweights.metrics.choosing import read_metric
from stackweights.metrics.classification.log_loss import log_losses
from stackweights.metrics.metric import Metric

FRESH_ROWS = 40_000
MOST_PROFILE_ROWS = 1_500
# Rows, models, classes and metric.
COVERAGE_CASES = [
    (100, 6, 2, "log_loss"),
    (1_000, 6, 2, "log_loss"),
    (300, 6, 4, "log_loss"),
    (300, 6, 2, "accuracy"),
    (300, 6, 2, "f1"),
    (300, 6, 2, "roc_auc"),
]


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def bias(data: Path, runs: int) -> Iterator[list[str]]:
    """Each half of a profile's out-of-fold rows is sent in turn, and the other half is kept."""
    differences = []
    for name in profile_names(data):
        profile = load_profile(data, name)
        scores, labels = profile["scores"], profile["labels"]
        half = min(len(labels), MOST_PROFILE_ROWS) // 2
        halves = train_test_split(
            np.arange(len(labels)), train_size=half, test_size=half, stratify=labels, random_state=0
        )
        pair = []
        for sent, kept in (halves, halves[::-1]):
            result = stackweights.fit(scores[sent], labels[sent], classes=range(scores.shape[2]))
            accuracy = np.mean(result.combiner.predict(scores[kept]) == labels[kept])
            pair.append(100 * (result.report["held_out"]["combiner"]["accuracy"] - accuracy))
        differences.append(np.mean(pair))
    mean, error = np.mean(differences), np.std(differences, ddof=1) / np.sqrt(len(differences))
    yield [
        f"`held_out` accuracy minus that on kept rows, {len(differences)} profiles",
        f"{mean:+.2f} ± {error:.2f} points",
        f"within 0.3: {verdict(abs(mean) <= 0.3)}",
    ]


def true_gains(result, metric: Metric, scores, labels, base_rate) -> dict[str, float]:
    """What the returned combiner gains on fresh rows."""
    truth = Truth(labels, np.full(len(labels), 1 / len(labels)), Target.numbered(scores.shape[2]))
    called, probabilities = result.combiner.predict_with_proba(scores)
    rivals = {
        "best_single": scores[:, result.combiner.models.index(result.report["best_model"])],
        "equal": scores.mean(axis=1),
        "base_rate": np.tile(base_rate, (len(labels), 1)),
    }
    ours = metric.loss(truth, probabilities, called)
    # In F1 the report's baseline is the best guess, which is always the positive class.
    guesses = {"base_rate": np.ones_like(labels)} if metric.name == "f1" else {}
    return {
        name: metric.loss(truth, rival, guesses.get(name)) - ours for name, rival in rivals.items()
    }


def coverage(data: Path, runs: int) -> Iterator[list[str]]:
    for n_rows, n_models, n_classes, metric in COVERAGE_CASES:
        covered = []
        for seed in range(runs):
            scores, labels = simulate(n_rows + FRESH_ROWS, n_models, n_classes, seed)
            result = stackweights.fit(scores[:n_rows], labels[:n_rows], metric=metric)
            rates = np.bincount(labels[:n_rows]) / n_rows
            gains = true_gains(result, read_metric(metric), scores[n_rows:], labels[n_rows:], rates)
            intervals = {name: result.report["gain"][name]["interval"] for name in gains}
            covered.append([low <= gains[name] <= high for name, (low, high) in intervals.items()])
        shares = np.mean(covered, axis=0)
        yield [
            f"coverage of the 95% interval, {metric}, {n_rows} × {n_models} × {n_classes}",
            "{:.1%} over the best model ({:.1%} equal, {:.1%} frequencies)".format(*shares),
            f"90% to 99%: {verdict(0.9 <= shares[0] <= 0.99)}",
        ]


def noise(data: Path, runs: int) -> Iterator[list[str]]:
    for metric in ("log_loss", "accuracy", "f1", "average_precision"):
        claims = []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            result = stackweights.fit(rng.random((50, 30)), rng.integers(2, size=50), metric=metric)
            claims.append(result.report["gain"]["base_rate"]["claimed"])
        yield [
            f"50 rows, 30 noise models: a gain in {metric} over the frequencies is claimed",
            f"{np.mean(claims):.1%}",
            f"at most 5%: {verdict(np.mean(claims) <= 0.05)}",
        ]


def power(data: Path, runs: int) -> Iterator[list[str]]:
    """Five models of accuracy 0.80 whose errors correlate so that their best blend has 0.84."""
    separation, shared = 0.8416, 0.645
    for metric in ("log_loss", "accuracy"):
        claims, gains = [], []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            labels = rng.integers(2, size=1_000 + FRESH_ROWS)
            errors = np.sqrt(shared) * rng.normal(size=(len(labels), 1))
            errors = errors + np.sqrt(1 - shared) * rng.normal(size=(len(labels), 5))
            positive = expit(2 * separation * (separation * (2 * labels[:, None] - 1) + errors))
            scores = np.stack([1 - positive, positive], axis=2)
            result = stackweights.fit(scores[:1_000], labels[:1_000], metric=metric)
            claims.append(result.report["gain"]["best_single"]["claimed"])
            fresh = true_gains(
                result, read_metric("accuracy"), scores[1_000:], labels[1_000:], [1, 0]
            )
            gains.append(fresh["best_single"])
        yield [
            f"1,000 rows, a true gain of {100 * np.mean(gains):.1f} accuracy points: "
            f"a gain in {metric} is claimed",
            f"{np.mean(claims):.1%}",
            f"at least 80%: {verdict(np.mean(claims) >= 0.8)}",
        ]


def recalibration(data: Path, runs: int) -> Iterator[list[str]]:
    """The verdict where only calibration gains, and where combining does."""
    cases = (
        (noisy_copies, "calibration_only", 0.9, "one underconfident model and 3 noisy copies"),
        (independent_models, "better", 0.95, "4 independent models"),
    )
    for draw, wanted, least, title in cases:
        codes, covered = [], []
        for seed in range(runs):
            scores, labels = draw(2_000 + FRESH_ROWS, seed)
            sent, fresh, truth = scores[:2_000], scores[2_000:], labels[2_000:]
            result = stackweights.fit(sent, labels[:2_000])
            alone = stackweights.fit(sent, labels[:2_000], max_models=1, evaluate=False)
            theirs, ours = (
                log_losses(truth, one.combiner.predict_proba(fresh)).mean()
                for one in (alone, result)
            )
            low, high = result.report["gain"]["best_calibrated"]["interval"]
            codes.append(result.report["verdict"]["code"])
            covered.append(low <= theirs - ours <= high)
        shares = {code: codes.count(code) / runs for code in ("better", "calibration_only")}
        yield [
            f"2,000 rows of {title}: the verdict",
            ", ".join(f"{code} {share:.1%}" for code, share in shares.items()),
            f"{wanted} at least {least:.0%}: {verdict(shares[wanted] >= least)}",
        ]
        yield [
            "the same: coverage of the interval over best_calibrated",
            f"{np.mean(covered):.1%}",
            f"90% to 99%: {verdict(0.9 <= np.mean(covered) <= 0.99)}",
        ]


def noisy_copies(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=n_rows)
    logit = 2 * (2 * labels - 1 + rng.normal(size=n_rows))
    noise = rng.normal(size=(n_rows, 4)) * [0, 0.3, 0.3, 0.3]
    return expit(0.4 * logit[:, None] + noise), labels


def independent_models(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    labels, skill = rng.integers(2, size=n_rows), np.array([0.7, 0.6, 0.5, 0.4])
    evidence = skill * (2 * labels[:, None] - 1) + rng.normal(size=(n_rows, 4))
    return expit(2 * skill * evidence), labels


def split(data: Path, runs: int) -> Iterator[list[str]]:
    """On test rows: the best model as it is, the same calibrated, and the combiner."""
    losses = []
    for name in profile_names(data):
        profile = load_profile(data, name)
        fields = {"scores": profile["scores"], "labels": profile["labels"], "evaluate": False}
        fits = [stackweights.fit(**fields, max_models=most) for most in (1, None)]
        best = fits[1].combiner.models.index(fits[1].report["best_model"])
        test = profile["test_scores"]
        rivals = [test[:, best], *(one.combiner.predict_proba(test) for one in fits)]
        losses.append([log_losses(profile["test_labels"], p).mean() + 0.01 for p in rivals])
    raw, calibrated, combined = np.exp(np.log(losses).mean(axis=0))
    yield [
        f"test log loss + 0.01 over the best model's, {len(losses)} profiles",
        f"{calibrated / raw:.3f} calibrated alone, {combined / raw:.3f} combined",
        "",
    ]


def main() -> None:
    checks = {
        check.__name__: check for check in (bias, coverage, noise, power, recalibration, split)
    }
    parser = parser_with_data(__doc__)
    parser.add_argument("--only", nargs="+", choices=checks, default=list(checks))
    parser.add_argument("--runs", type=int, default=200, help="simulations for each row")
    arguments = parser.parse_args()
    rows = (row for name in arguments.only for row in checks[name](arguments.data, arguments.runs))
    print_table(["measure", "measured", "target"], rows)


if __name__ == "__main__":
    main()
