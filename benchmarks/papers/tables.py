"""The command line and the table cells that both reruns share."""

import argparse
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.harness import parser_with_data, print_table


def parse_arguments(description: str | None, paper: str, repeats: int) -> argparse.Namespace:
    parser = parser_with_data(description)
    parser.add_argument("--repeats", type=int, default=repeats, help=f"default: {repeats}")
    parser.add_argument(
        "--cache", type=Path, default=Path(".cache/papers"), help="where finished work is kept"
    )
    parser.add_argument(
        "--refit", action="store_true", help="fit the combiners again, on the cached base learners"
    )
    arguments = parser.parse_args()
    if arguments.repeats < 2:
        parser.error("a standard error needs at least 2 repeats")
    if arguments.refit:
        shutil.rmtree(arguments.cache / paper / "combiners", ignore_errors=True)
    return arguments


def standard_error(values: np.ndarray) -> float:
    return float(np.std(values, ddof=1) / np.sqrt(len(values)))


def cell(values: np.ndarray, published: float | None = None, sign: str = "") -> str:
    """The mean of one value per repeat, its standard error, and the paper's figure in brackets."""
    ours = f"{np.mean(values):{sign}.2f} ± {standard_error(values):.2f}"
    return ours if published is None else f"{ours} ({published:{sign}.2f})"


def wins(differences: np.ndarray) -> str:
    """How many differences are above, at and below zero."""
    signs = np.sign(np.round(differences, 9))
    return "/".join(str(np.count_nonzero(signs == sign)) for sign in (1, 0, -1))


def section(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    print_table(header, rows)
