"""How often the report's 95% interval holds the gain that the combiner has on new rows.

python -m benchmarks.regression.intervals [--runs 200]
"""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np

import stackweights
from benchmarks.harness import print_table
from benchmarks.regression.simulated import NOISES, simulate

_MODELS, _NEW_ROWS = 4, 100_000
_LOSSES = {"rmse": lambda e: np.sqrt(np.mean(e**2)), "mae": lambda e: np.abs(e).mean()}
_RIVALS = ("best_single", "equal")


def covered(metric: str, noise: str, n_rows: int, runs: int) -> Iterator[list[bool]]:
    new, truth = simulate(_NEW_ROWS, _MODELS, 10**6, noise)
    loss = _LOSSES[metric]
    own, of_equal = [loss(model - truth) for model in new.T], loss(new.mean(axis=1) - truth)
    for seed in range(runs):
        result = stackweights.fit(*simulate(n_rows, _MODELS, seed, noise), metric=metric)
        ours = loss(result.combiner.predict(new) - truth)
        theirs = own[result.combiner.models.index(result.report["best_model"])], of_equal
        intervals = (result.report["gain"][rival]["interval"] for rival in _RIVALS)
        yield [low <= x - ours <= high for x, (low, high) in zip(theirs, intervals, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 1_000])
    given = parser.parse_args()

    def row(metric: str, noise: str, n_rows: int) -> list[str]:
        shares = np.mean(list(covered(metric, noise, n_rows, given.runs)), axis=0)
        return [metric, noise, str(n_rows), *(f"{share:.1%}" for share in shares)]

    cases = product(_LOSSES, NOISES, given.rows)
    print_table(["metric", "noise", "rows", *_RIVALS], (row(*case) for case in cases))


if __name__ == "__main__":
    main()
