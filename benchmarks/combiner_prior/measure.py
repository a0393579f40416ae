"""Loss with history over that with `prior: false`, on families that training never saw.

`--cache` has the networks that `train --folds` left there.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.combiner_prior.sources import fold_networks, fold_of, profile_families
from benchmarks.harness import (
    geometric_mean,
    load_profile,
    parser_with_data,
    print_table,
    profile_names,
)
from benchmarks.pools.cases import Pool, generator, pools
from stackweights.core.limits import Limits
from stackweights.fitting.request import parse_request
from stackweights.fitting.run import run_fit
from stackweights.prior import Prior, shipped_prior
from stackweights.prior.combiners import network

MOST_TEST_ROWS = 2_000
SIZES = (20, 50, 100, None)  # None is all rows


@dataclass(frozen=True)
class Case:
    group: str
    family: str
    pool: Pool
    models: list[str] | None = None


def cases(data: Path) -> Iterator[Case]:
    families = profile_families()
    for name in profile_names(data):
        arrays = load_profile(data, name)
        halves = (arrays[key] for key in ("scores", "labels", "test_scores", "test_labels"))
        pool = Pool(name, "probability", *halves)
        yield Case("profiles", families[name], pool, arrays["names"].tolist())
    yield from (Case("pools", pool.name, pool) for pool in pools(data))


def fields_of(case: Case, rows: Pool) -> dict[str, object]:
    return {
        "scores": rows.scores,
        "labels": rows.labels,
        "classes": list(range(rows.n_classes)),
        "models": case.models,
        "score_types": rows.kind,
        "missing": "skip" if np.isnan(case.pool.test_scores).any() else None,
        "evaluate": False,
        **rows.fields,
    }


def test_loss(case: Case, rows: Pool, prior: Prior | None) -> float:
    request = parse_request(fields_of(case, rows) | {"prior": prior is not None}, Limits())
    combiner = run_fit(request, prior=lambda: prior).combiner
    step = 1 + len(rows.test_labels) // (MOST_TEST_ROWS + 1)
    probabilities, labels = (
        combiner.predict_proba(rows.test_scores[::step]),
        rows.test_labels[::step],
    )
    return 0.01 - np.log(probabilities[np.arange(len(labels)), labels].clip(1e-15)).mean()


def regressions(data: Path) -> Iterator[tuple[str, str, list[np.ndarray], list[str]]]:
    """The group, the name, the scores and labels of each half, and the models' names."""
    for path in sorted((data / "regression_profiles").glob("*.npz")):
        with np.load(path) as file:
            halves = [file[key] for key in ("scores", "labels", "test_scores", "test_labels")]
            yield "regression profiles", path.stem, halves, file["names"].tolist()
    for path in sorted((data / "pools").glob("*.npz")):
        with np.load(path) as file:
            if file["task"] == "regression":
                complete = np.flatnonzero(~np.isnan(file["scores"]).any(axis=1))
                rows = np.array_split(generator(path.stem).permutation(complete), 2)
                halves = [file[key][half] for half in rows for key in ("scores", "labels")]
                yield "regression pools", path.stem, halves, file["names"].tolist()


def regression_prior_without(name: str) -> Prior:
    corpus = shipped_prior().about("regression")
    return corpus.without([task.family for task in corpus.tasks if task.name == name])


def rmse_ratio(
    halves: list[np.ndarray], models: list[str], rows: np.ndarray, prior: Prior
) -> float:
    scores, labels, test_scores, test_labels = (half.astype(float) for half in halves)
    if np.ptp(labels[rows]) == 0:
        return 1.0
    fields = {"scores": scores[rows], "labels": labels[rows], "models": models}
    fields |= {"problem": "regression", "evaluate": False}
    requests = (parse_request(fields | {"prior": asks}, Limits()) for asks in (True, False))
    fits = (run_fit(request, prior=lambda: prior) for request in requests)
    informed, plain = (np.mean((f.combiner.predict(test_scores) - test_labels) ** 2) for f in fits)
    return float(np.sqrt(informed / plain))


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument(
        "--draws", type=int, nargs=2, default=(3, 4), help="of profiles, of the rest"
    )
    problems = ["classification", "regression"]
    parser.add_argument("--only", nargs="+", choices=problems, default=problems)
    arguments = parser.parse_args()
    networks = fold_networks(arguments.cache)
    corpus, n_folds = shipped_prior().about("classification"), len(networks)
    priors = [
        corpus.without([t.family for t in corpus.tasks if fold_of(t.family, n_folds) == fold])
        for fold in range(n_folds)
    ]
    ratios = defaultdict(dict)
    for group, name, halves, models in (
        regressions(arguments.data) if "regression" in arguments.only else ()
    ):
        prior, n_rows = regression_prior_without(name), len(halves[1])
        for size in SIZES:
            ratios[group, size][name] = geometric_mean(
                rmse_ratio(halves, models, generator(name, d).permutation(n_rows)[:size], prior)
                for d in range(arguments.draws[1] if size else 1)
            )
    for case in cases(arguments.data) if "classification" in arguments.only else ():
        fold = fold_of(case.family, n_folds)
        with patch.object(network, "shipped_network", return_value=networks[fold]):
            for size in SIZES:
                draws = range(arguments.draws[case.group == "pools"])
                samples = (case.pool.with_labels(size, draw) for draw in draws)
                ratios[case.group, size][case.pool.name] = geometric_mean(
                    test_loss(case, rows, priors[fold]) / test_loss(case, rows, None)
                    for rows in (samples if size else [case.pool])
                )
    rows = (
        [
            f"{len(found)} {group}, {size or 'all'} rows",
            f"{geometric_mean(found.values()):.3f}",
            f"{max(found.values()):.3f} ({max(found, key=found.get)})",
        ]
        for (group, size), found in ratios.items()
    )
    print_table(["", "loss over prior: false", "worst"], rows)


if __name__ == "__main__":
    main()
