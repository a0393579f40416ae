"""How often `evaluate` claims a gain between equally good combiners, and finds one that is real.

python -m benchmarks.comparison
"""

import argparse
from collections.abc import Iterator

import benchmarks.servers  # noqa: F401  It puts the tests' support on the path.
from benchmarks.harness import print_table
from support.comparisons import claims_between_equals

# Rows, challengers, metric, and what else is special.
CASES = (
    (50, 1, "log_loss", {}),
    (1_000, 1, "log_loss", {}),
    (1_000, 8, "log_loss", {}),
    (1_000, 1, "log_loss", {"positives": 0.02}),
    (1_000, 1, "log_loss", {"group_size": 50}),
    (1_000, 1, "brier", {}),
    (1_000, 8, "accuracy", {}),
    (300, 1, "roc_auc", {}),
    (300, 1, "f1", {"positives": 0.2}),
    (300, 1, "rmse", {"degrees": 3}),
    (300, 1, "mae", {"degrees": 3}),
)
LEAD = 0.25


def rows(runs: int) -> Iterator[list[str]]:
    for n_rows, challengers, metric, special in CASES:
        false = claims_between_equals(runs, n_rows, challengers, metric, **special)
        few = runs // 10
        found = claims_between_equals(few, n_rows, challengers, metric, lead=LEAD, **special)
        notes = ", ".join(f"{name} {value}" for name, value in special.items())
        case = [f"{n_rows:,}", str(challengers), metric, notes]
        yield [*case, f"{false / runs:.1%}", f"{found / few:.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000)
    header = ["rows", "challengers", "metric", "", "claimed between equals", "a real gain found"]
    print_table(header, rows(parser.parse_args().runs))


if __name__ == "__main__":
    main()
