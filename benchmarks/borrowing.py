"""What a fit gains from an earlier one, what a wrong one costs, and what a long history costs.

Each profile is split at the median of its features' first principal axis. The earlier fit has one
side. The new fit has 50 rows of the other, and is scored on the rest of that side.
"""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import stackweights
from benchmarks.combiner_prior.sources import fold_networks, fold_of, profile_families
from benchmarks.harness import (
    geometric_mean,
    load_profile,
    parser_with_data,
    print_table,
    profile_names,
    simulate,
)
from stackweights.core.limits import Limits
from stackweights.fitting.request import parse_request
from stackweights.prior.combiners import network
from stackweights.service.operations import fitting
from stackweights.service.storage.combiners import insert_combiner, save_answer
from stackweights.service.storage.database import Database
from stackweights.service.storage.schema import open_database
from stackweights.service.storage.tables import new_id

NEW_ROWS = 50
FEWEST_TEST_ROWS = 30
HISTORY = 10_000
MODELS = ["rf", "lgbm", "svm", "knn", "mlp", "lda", "nb", "tree"]


def segments(profile: dict[str, np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """The rows of the earlier fit, of the new fit and of the test."""
    centred = profile["features"].astype(float) - profile["features"].mean(axis=0)
    places = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    order = np.argsort(places, kind="stable")
    earlier, later = np.array_split(order[:: rng.choice([-1, 1])], 2)
    return [earlier, *np.split(rng.permutation(later), [NEW_ROWS])]


def loss_ratios(profile: dict[str, np.ndarray], seed: int) -> Iterator[tuple[str, float]]:
    """Over the new fit without `related`. Names are hidden, so that the corpus plays no part."""
    rng = np.random.default_rng(seed)
    scores, labels = profile["scores"], profile["labels"]
    earlier, new, test = segments(profile, rng)
    if len(test) < FEWEST_TEST_ROWS or min(np.ptp(labels[rows]) for rows in (earlier, new)) == 0:
        return
    is_regression, n_models = scores.ndim == 2, scores.shape[1]
    names = np.array([f"m{j}" for j in range(n_models)])
    target = {"problem": "regression"} if is_regression else {"classes": range(scores.shape[2])}

    def fit(rows: np.ndarray, columns: np.ndarray, called: np.ndarray, **fields: object):
        given = scores[rows][:, columns], labels[rows]
        return stackweights.fit(*given, models=called, evaluate=False, **target, **fields).combiner

    def loss(columns: np.ndarray, *related: stackweights.Combiner, prior: bool = True) -> float:
        combiner = fit(new, columns, names[columns], related=related, prior=prior)
        if is_regression:
            return np.sqrt(
                np.mean((combiner.predict(scores[test][:, columns]) - labels[test]) ** 2)
            )
        probabilities = combiner.predict_proba(scores[test][:, columns])
        return 0.01 - np.log(probabilities[np.arange(len(test)), labels[test]].clip(1e-15)).mean()

    every, shuffled = np.arange(n_models), rng.permutation(n_models)
    lender, alone = fit(earlier, every, names), loss(every)
    helped = loss(every, lender)
    yield "the same models, over prior: false", helped / loss(every, prior=False)
    yield "the same models", helped / alone
    mislabelled = lender.to_dict() | {"models": names[shuffled].tolist()}
    yield "the earlier fit's models shuffled", loss(every, mislabelled) / alone
    some = np.sort(shuffled[: 2 * n_models // 3])
    yield "a third of the earlier fit's models gone", loss(some, lender) / loss(some)
    yield "a third of the models new", loss(every, fit(earlier, some, names[some])) / alone


def optimism(profile: dict[str, np.ndarray], seed: int) -> float | None:
    """Points of held-out accuracy that an earlier fit on the same rows adds.

    Its scores differ a little, as after retraining, so that its rows cannot be recognised.
    """
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(profile["labels"]))[:NEW_ROWS]
    scores, labels = profile["scores"][rows], profile["labels"][rows]
    if np.ptp(labels) == 0:
        return None
    classes = range(scores.shape[2])
    retrained = scores * rng.uniform(0.99, 1, scores.shape)
    retrained /= retrained.sum(axis=2, keepdims=True)
    lender = stackweights.fit(retrained, labels, classes=classes, evaluate=False)
    alone, after = (
        stackweights.fit(scores, labels, classes=classes, related=related).report["held_out"]
        for related in ([], [lender])
    )
    return alone and 100 * (after["combiner"]["accuracy"] - alone["combiner"]["accuracy"])


def named_fit(database: Database, name: str, seed: int):
    scores, labels = simulate(500, len(MODELS), 3, seed)
    fields = {"scores": scores, "labels": labels, "models": MODELS, "name": name}
    request = parse_request(fields, Limits())
    answer = fitting.fit(request, {}, database, lambda share, stage: None, lambda: 1)
    save_answer(database, answer)
    return answer


def slowdowns(repeats: int = 15) -> Iterator[list[str]]:
    """CPU time of a named fit in the service, from its request to its being stored."""
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(open_database(f"sqlite:///{folder}/empty.db")) as empty,
        closing(open_database(f"sqlite:///{folder}/full.db")) as full,
    ):
        answer = named_fit(full, "family_0", 0)
        with full.write() as connection:
            for i in range(1, HISTORY):
                summary = replace(answer.summary, id=new_id(), name=f"family_{i % 1_000}")
                insert_combiner(connection, summary, answer.json)
        seconds = defaultdict(list)
        for seed in range(1, repeats + 1):
            for database in (empty, full):
                start = time.process_time()
                named_fit(database, f"family_{seed}", seed)
                seconds[database].append(time.process_time() - start)
            with empty.write() as connection:
                connection.exec_driver_sql("DELETE FROM combiners")
        short, long = (1e3 * np.median(seconds[database]) for database in (empty, full))
    yield [f"{short:.0f} ms", f"{long:.0f} ms", f"{long / short:.2f}"]


def load_regression(data: Path, name: str) -> dict[str, np.ndarray]:
    with np.load(data / "regression_profiles" / f"{name}.npz") as file:
        return {key: file[key].astype(float) for key in ("scores", "labels", "features")}


def main() -> None:
    parser = parser_with_data(__doc__)
    parts = ["classification", "regression", "leak", "speed"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--every", type=int, default=1, help="take every nth profile")
    parser.add_argument("--cache", type=Path, required=True, help="as for combiner_prior.measure")
    arguments = parser.parse_args()
    networks, families = fold_networks(arguments.cache), profile_families()
    data, step = arguments.data, arguments.every
    regressions = sorted(path.stem for path in (data / "regression_profiles").glob("*.npz"))
    for problem, load, names in (
        ("classification", load_profile, profile_names(data)),
        ("regression", load_regression, regressions),
    ):
        if problem in arguments.only:
            ratios = defaultdict(list)
            for seed, name in enumerate(names[::step]):
                unseen = networks[fold_of(families.get(name, name), len(networks))]
                with patch.object(network, "shipped_network", return_value=unseen):
                    for case, ratio in loss_ratios(load(data, name), seed):
                        ratios[case].append(ratio)
            rows = (
                [case, str(len(found)), f"{geometric_mean(found):.3f}", f"{max(found):.2f}"]
                for case, found in ratios.items()
            )
            print_table([problem, "sets", "loss over no related fit", "worst"], rows)
    if "leak" in arguments.only:
        each = (optimism(load_profile(data, name), 0) for name in profile_names(data)[::step])
        points = [one for one in each if one is not None]
        row = [str(len(points)), f"{np.mean(points):.2f}", f"{max(points):.2f}"]
        print_table(["sets", "optimism of held_out, in points", "worst"], [row])
    if "speed" in arguments.only:
        print_table(["no history", f"{HISTORY:,} fits with the same models", "ratio"], slowdowns())


if __name__ == "__main__":
    main()
