"""Compare `auto` with its peers on test rows. The first run trains models and takes minutes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import parser_with_data, print_table
from benchmarks.quality.cases import Case, cases
from benchmarks.quality.scoring import auto_loss, peer_loss

# Added to both losses of a ratio, so that a nearly perfect set does not decide the mean.
_CUSHION = 0.01
_PEERS = {
    "autogluon": "AutoGluon",
    "temperature": "AutoGluon with temperature scaling",
    "stacking": "logistic stacking",
}
_LOSSES = {
    "log_loss": "log loss",
    "accuracy": "error",
    "balanced_accuracy": "balanced error",
    "roc_auc": "1 − ROC AUC",
    "average_precision": "1 − average precision",
}
_HEADER = [
    "profiles",
    "loss",
    "over",
    "sets",
    "ratio",
    "check third",
    "better on",
    "worst",
]


@dataclass(frozen=True)
class Comparison:
    variant: str
    metric: str
    peer: str


_COMPARISONS = (
    Comparison("full", "log_loss", "autogluon"),
    Comparison("full", "log_loss", "temperature"),
    Comparison("full", "log_loss", "stacking"),
    Comparison("full", "accuracy", "autogluon"),
    Comparison("full", "balanced_accuracy", "autogluon"),
    Comparison("full", "roc_auc", "autogluon"),
    Comparison("full", "average_precision", "autogluon"),
    Comparison("small", "log_loss", "autogluon"),
    Comparison("noisy", "log_loss", "autogluon"),
    *(Comparison(kind, "log_loss", peer) for kind in ("boosted", "experts") for peer in _PEERS),
)


class Benchmark:
    def __init__(self, data: Path, cache_folder: Path) -> None:
        self.cache_folder = cache_folder
        self.cases = cache(lambda variant: list(cases(data, cache_folder, variant)))
        self.auto_loss = cache(auto_loss)

    def against_peers(self) -> Iterator[list[str]]:
        for row in _COMPARISONS:
            chosen = self.cases(row.variant)
            if row.metric in ("roc_auc", "average_precision"):
                chosen = [case for case in chosen if case.scores.shape[2] == 2]
            ours = [self.auto_loss(case, row.metric) for case in chosen]
            theirs = [peer_loss(case, row.metric, row.peer, self.cache_folder) for case in chosen]
            names = [row.variant, _LOSSES[row.metric], _PEERS[row.peer]]
            yield names + _summarise(chosen, ours, theirs)


def _summarise(chosen: Sequence[Case], ours: Sequence[float], theirs: Sequence[float]) -> list[str]:
    """Ratios are geometric means, with a standard error over the sets."""
    logs = np.log(np.add(ours, _CUSHION) / np.add(theirs, _CUSHION))
    ratio = np.exp(logs.mean())
    return [
        str(len(logs)),
        f"{ratio:.4f} ± {ratio * logs.std(ddof=1) / np.sqrt(len(logs)):.4f}",
        f"{np.exp(logs[[case.is_check for case in chosen]].mean()):.3f}",
        f"{np.mean(logs < 0):.0%}",
        f"{np.exp(logs.max()):.2f}",
    ]


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path(".cache/quality"),
        help="where trained profiles and AutoGluon's weights are kept between runs",
    )
    arguments = parser.parse_args()
    benchmark = Benchmark(arguments.data, arguments.cache)
    print_table(_HEADER, benchmark.against_peers())


if __name__ == "__main__":
    main()
