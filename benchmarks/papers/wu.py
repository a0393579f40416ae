"""Rerun the experiments of Wu's EnsemSP paper: python -m benchmarks.papers.wu --data FOLDER

Each cell is test accuracy in percent: our mean ± standard error over splits, then (the paper's).
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from benchmarks.papers.published import WU_TABLE_4, WU_TABLE_5, WU_TABLE_6
from benchmarks.papers.tables import cell, parse_arguments, section, standard_error, wins
from benchmarks.papers.wu_combiners import BOTH_NOISY, CLEAN, NOISE_LEVELS, Condition, Experiments

REPEATS = 8
COMPETITORS = ("RF", "Voting", "wVoting", "LPBoost", "EnsemSP")
VERSIONS = ("EnsemSP-D", "EnsemSP-C", "EnsemSP")
CURVE = ("wVoting", "LPBoost", "EnsemSP")
DIFFERENCES = ["difference", "mean", "standard error over sets", "sets +/=/−"]

Published = Mapping[str, Sequence[float]]


def print_papers_table(
    title: str, runs: Experiments, condition: Condition, columns: Sequence[str], paper: Published
) -> None:
    """The table as the paper has it, then EnsemSP's lead over each other column."""
    ours = np.array([runs.table(condition, paper, column) for column in columns])
    theirs = np.array(list(paper.values())).T
    rows = [[name, *map(cell, ours[:, i], theirs[:, i])] for i, name in enumerate(paper)]
    rows.append(["**mean**", *map(cell, ours.mean(axis=1), theirs.mean(axis=1))])
    section(title, ["set", *columns], rows)
    leads = (
        [
            *difference_row(f"EnsemSP − {column}", ours[-1] - ours[i]),
            f"{lead.mean():+.2f}",
            wins(lead),
        ]
        for i, (column, lead) in enumerate(zip(columns[:-1], theirs[-1] - theirs, strict=False))
    )
    section(f"{title}: differences", [*DIFFERENCES, "paper", "sets +/=/−"], leads)


def difference_row(title: str, gains: np.ndarray) -> list[str]:
    """`gains` is [set, repeat]."""
    by_set = gains.mean(axis=1)
    return [
        title,
        cell(gains.mean(axis=0), sign="+"),
        f"{standard_error(by_set):.2f}",
        wins(by_set),
    ]


def curve_rows(runs: Experiments) -> Iterator[list[str]]:
    """The paper leaves the same two sets out of this experiment as out of Table 6."""
    for level in NOISE_LEVELS:
        tables = [runs.table(Condition(0.0, level), WU_TABLE_6, column) for column in CURVE]
        cells = [cell(table.mean(axis=0)) for table in tables]
        yield [f"{level:.0%}", *cells, *difference_row("", tables[2] - tables[1])[1:]]


def curve_rows_by_set(runs: Experiments) -> Iterator[list[str]]:
    for name in WU_TABLE_6:
        for column in CURVE[1:]:
            points = (runs.table(Condition(0.0, level), [name], column) for level in NOISE_LEVELS)
            yield [name, column, *(cell(point[0]) for point in points)]


def reversal_rows(runs: Experiments) -> Iterator[list[str]]:
    for title, condition, sets in (
        ("clean labels", CLEAN, WU_TABLE_4),
        ("30% flipped", BOTH_NOISY, WU_TABLE_6),
    ):
        gains = runs.table(condition, sets, "reversed") - runs.table(condition, sets, "LPBoost")
        unused = (runs.table(condition, sets, f"{one} λ2") == 0 for one in ("reversed", "EnsemSP"))
        row = difference_row(f"reversed − LPBoost, {title}", gains)
        yield [
            *row,
            "+0.00" if condition == CLEAN else "",
            *(f"{one.mean():.0%}" for one in unused),
        ]


def main() -> None:
    arguments = parse_arguments(__doc__, "wu", REPEATS)
    runs = Experiments(arguments.data, arguments.cache, arguments.repeats)
    print(f"Test accuracy in percent: ours ± standard error of {arguments.repeats} splits (paper)")
    print_papers_table("Table 4, clean labels", runs, CLEAN, COMPETITORS, WU_TABLE_4)
    print_papers_table("Table 5, similarities", runs, CLEAN, VERSIONS, WU_TABLE_5)
    print_papers_table("Table 6, 30% of labels flipped", runs, BOTH_NOISY, COMPETITORS, WU_TABLE_6)
    header = ["flipped", *CURVE, "EnsemSP − LPBoost", *DIFFERENCES[2:]]
    section("Figure 2, validation labels flipped: mean of the sets", header, curve_rows(runs))
    header = ["set", "method", *(f"{level:.0%}" for level in NOISE_LEVELS)]
    section("Figure 2, by set", header, curve_rows_by_set(runs))
    header = [*DIFFERENCES, "paper", "fits with λ₂ = 0: reversed", "not reversed"]
    section("The reversed prior", header, reversal_rows(runs))


if __name__ == "__main__":
    main()
