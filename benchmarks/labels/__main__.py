"""python -m benchmarks.labels --data DATA [COMPARISON ...]

Each set's figures are kept in the cache, so a run that was stopped goes on where it was.
"""

import json
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import geometric_mean, parser_with_data, print_table
from benchmarks.labels.comparisons import COMPARISONS, Comparison, Figures
from benchmarks.regression.cases import Case, is_set_aside

_HEADER = ["comparison", "figure", "sets", "ours", "peer", "ratio", "ours lower", "ours higher"]


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("comparisons", nargs="*", help=f"of {', '.join(COMPARISONS)}; default all")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "labels-cache"))
    parser.add_argument("--again", action="store_true", help="measure ours anew, but not the peer")
    parser.add_argument("--each", action="store_true", help="a line for every set")
    given = parser.parse_args()
    given.cache.mkdir(exist_ok=True)

    def lines(name: str) -> Iterator[list[str]]:
        comparison, results = COMPARISONS[name], {}
        for case in comparison.load(given.data, given.cache):
            stem = given.cache / f"{name}-{case.name}"
            results[case.name] = (
                _cached(Path(f"{stem}-ours.json"), comparison.ours, case, given.again),
                _cached(Path(f"{stem}-peer.json"), comparison.theirs, case, False),
            )
        pairs = list(results.values())
        yield from _summary(name, comparison, pairs)
        aside = [pair for position, pair in enumerate(pairs) if is_set_aside(position)]
        yield from _summary(f"{name}, set aside", comparison, aside)
        for title, pair in results.items() if given.each else ():
            yield from _summary(title, comparison, [pair])

    print_table(
        _HEADER, (line for name in given.comparisons or COMPARISONS for line in lines(name))
    )


def _cached(path: Path, measure: Callable[[Case], Figures], case: Case, again: bool) -> Figures:
    if again or not path.exists():
        with warnings.catch_warnings(action="ignore"):
            path.write_text(json.dumps(measure(case)))
    return json.loads(path.read_text())


def _summary(
    title: str, comparison: Comparison, pairs: list[tuple[Figures, Figures]]
) -> Iterator[list[str]]:
    for figure in pairs[0][0]:
        ours, theirs = np.array([[one[figure] for one in pair] for pair in pairs]).T
        if figure in comparison.by_ratio:
            cells = ["", "", f"{geometric_mean(ours / theirs):.3f}"]
        else:
            cells = [f"{ours.mean():.4f}", f"{theirs.mean():.4f}", ""]
        counts = np.sum(ours < theirs), np.sum(ours > theirs)
        yield [title, figure, str(len(pairs)), *cells, *map(str, counts)]


if __name__ == "__main__":
    main()
