"""Test loss of `auto` on regressions and quantiles, beside AutoGluon and the usual combiners.

    python -m benchmarks.regression.quality --data FOLDER

The trained quantile models and the peers' losses are kept in `--cache`.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

import stackweights
from benchmarks.harness import geometric_mean, parser_with_data, print_table
from benchmarks.regression.cases import KINDS, Case, is_set_aside, load_cases
from benchmarks.regression.peers import measure, predict_with_peers

Losses = dict[str, float]  # by combiner


def losses_of(case: Case, metric: str, method: str, saved: Path) -> Losses:
    if not saved.exists():
        peers = predict_with_peers(case, metric)
        saved.write_text(json.dumps({name: measure(case, metric, p) for name, p in peers.items()}))
    problem = "quantile" if metric == "pinball" else "regression"
    options = {"problem": problem, "metric": metric, "method": method, "evaluate": False}
    options |= case.fields
    combiner = stackweights.fit(case.scores, case.labels, **options).combiner
    gaps = {"missing": "skip"} if "missing" in case.fields else {}
    ours = measure(case, metric, combiner.predict(case.test_scores, **gaps))
    return {"ours": ours, **json.loads(saved.read_text())}


def summarise(found: list[Losses]) -> None:
    """Over AutoGluon's loss."""

    def row(name: str) -> list[str]:
        ratios = np.array([losses[name] / losses["autogluon"] for losses in found])
        aside = [ratio for position, ratio in enumerate(ratios) if is_set_aside(position)]
        means = (
            f"{x:.3f}" for x in (geometric_mean(ratios), geometric_mean(aside), np.median(ratios))
        )
        return [name, *means, f"{np.sum(ratios < 1)} of {len(ratios)}", f"{ratios.max():.3f}"]

    header = [
        "over AutoGluon",
        "geometric mean",
        "on the third set aside",
        "median",
        "lower on",
        "worst",
    ]
    print_table(header, (row(name) for name in found[0] if name != "autogluon"))


def list_each(cases: list[Case], found: list[Losses], kind: str) -> None:
    def row(case: Case, losses: Losses) -> list[str]:
        best_peer = min(loss for name, loss in losses.items() if name != "ours")
        base = losses["median"] if kind == "hubs" else best_peer
        return [case.name, *(f"{loss / base:.4g}" for loss in losses.values())]

    header = ["over the median" if kind == "hubs" else "over the best peer", *found[0]]
    print_table(header, map(row, cases, found))


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "regression"))
    given = parser.parse_args()
    given.cache.mkdir(parents=True, exist_ok=True)
    for kind in given.kinds:
        cases = load_cases(given.data, kind, given.cache)
        for metric in ("pinball",) if "levels" in cases[0].fields else ("rmse", "mae"):
            print(f"\n{kind}, {metric}\n")
            found = [
                losses_of(case, metric, given.method, given.cache / f"{case.name}_{metric}.json")
                for case in cases
            ]
            if kind in ("pools", "hubs"):
                list_each(cases, found, kind)
            else:
                summarise(found)


if __name__ == "__main__":
    main()
