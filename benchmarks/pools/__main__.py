"""Compare `auto` with its peers on pools of real predictions, and under troubles made on purpose.

A run that is stopped resumes where it was.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.harness import cpu_timed, parser_with_data, print_table
from benchmarks.pools import peers, scenarios
from benchmarks.pools.cases import Pool, pools
from benchmarks.pools.scoring import Scorer, auto, dawid_skene, fit

Measured = tuple[str, bool, float, float]  # a pool, whether it is a check, our loss and the peer's

# Added to both losses of a ratio, so that a nearly perfect pool does not decide the mean.
_CUSHION = 0.01
_FEW_LABELS = 50
_DRAWS = 5
_HEADER = ["measure", "over", "cases", "ratio", "check third", "worst"]


def real_pools(data: Path, scorer: Scorer) -> Iterator[list[str]]:
    def losses(pool: Pool, job: str) -> list[float]:
        theirs = (scorer.peer(job, pool, peer) for peer in (peers.stacking, peers.tempered_greedy))
        return [each.log_loss for each in (scorer.ours(job, pool, auto), *theirs)]

    def with_few(pool: Pool) -> np.ndarray:
        draws = (losses(pool.with_labels(_FEW_LABELS, d + 1), f"few-{d}") for d in range(_DRAWS))
        return np.mean(list(draws), axis=0)

    for rows, measure in (("all", lambda pool: losses(pool, "all")), (_FEW_LABELS, with_few)):
        found = [(pool.name, pool.is_check, *measure(pool)) for pool in pools(data)]
        title = f"log loss, {rows} rows"
        yield _row(title, "logistic stacking", (each[:4] for each in found))
        better = ((*each[:3], min(each[3:])) for each in found)
        yield _row(title, "the better of that and tempered greedy", better)


def vote_pools(data: Path, scorer: Scorer) -> Iterator[list[str]]:
    """Rows without a label stay in the fit, ours and Dawid and Skene's alike."""
    voted = [pool for pool in pools(data) if pool.kind == "vote"]

    def measure(pool: Pool, labels: int | str, method: Callable) -> Measured:
        draws, rivals = [pool], [peers.majority_vote, *([peers.dawid_skene] if labels else [])]
        if labels != "all":
            seeds = range(1, 1 + (_DRAWS if labels else 1))
            draws = [pool.with_labels(labels, seed, keep_others=True) for seed in seeds]

        def error(score: Callable, predict: Callable) -> float:
            found = (score(f"votes-{labels}-{d}", one, predict) for d, one in enumerate(draws))
            return float(np.mean([each.error for each in found]))

        theirs = min(error(scorer.peer, rival) for rival in rivals)
        return pool.name, pool.is_check, error(scorer.ours, method), theirs

    for labels in ("all", _FEW_LABELS, 0):
        over = "the better of majority vote and crowd-kit" if labels else "majority vote"
        for method in (auto, dawid_skene) if labels else (dawid_skene,):
            title = f"error of `{method.__name__}` on votes, {labels} labels"
            yield _row(title, over, (measure(pool, labels, method) for pool in voted))


def gaps(data: Path, scorer: Scorer) -> Iterator[list[str]]:
    def measure(pool: Pool) -> Measured:
        ours = scorer.ours("gaps", scenarios.with_gaps(pool), auto).log_loss
        return pool.name, pool.is_check, ours, scorer.ours("whole", pool, auto).log_loss

    yield _row(
        "a third of the scores removed", "all of them", map(measure, scenarios.profiles(data))
    )


def gap_time(data: Path, scorer: Scorer) -> Iterator[list[str]]:
    def measure(pool: Pool) -> Measured:
        both = (scenarios.with_gaps(pool), pool)
        milliseconds = (1_000 * cpu_timed(partial(fit, one), repeats=3)[0] for one in both)
        return pool.name, pool.is_check, *milliseconds

    tenth = islice(scenarios.profiles(data), 0, None, 10)
    yield _row("CPU time with a third removed", "all of them", map(measure, tenth))


def outage(data: Path, scorer: Scorer) -> Iterator[list[str]]:
    def measure(pool: Pool) -> Measured:
        result = fit(pool)
        is_up = np.ones(pool.scores.shape[1], dtype=bool)
        is_up[np.argmax(list(result.report["importance"].values()))] = False

        def down(pool: Pool) -> np.ndarray:
            sent = np.where(is_up[:, None], pool.test_scores, np.nan)
            return result.combiner.predict_proba(sent, missing="skip")

        refit = scorer.ours("refit", scenarios.only(pool, is_up), auto)
        return pool.name, pool.is_check, scorer.ours("outage", pool, down).log_loss, refit.log_loss

    title = "the most important model down"
    yield _row(title, "a refit without it", map(measure, scenarios.profiles(data)))


def drift(data: Path, scorer: Scorer) -> Iterator[list[str]]:
    def ratio(job: str, pool: Pool, rival: Pool) -> Measured:
        ours = scorer.ours(job, pool, auto)
        theirs = scorer.ours(f"{job}-rival", replace(rival, fields={}), auto)
        return pool.name, pool.is_check, ours.log_loss, theirs.log_loss

    fours, others = list(scenarios.timed_fours(data)), np.arange(1, 4)
    broken = (ratio("broken", scenarios.broken(p), scenarios.only(p, others)) for p in fours)
    yield _row("the best of four models breaks for the last fifth", "a fit without it", broken)
    yield _row("no break, with `time`", "no `time`", (ratio("steady", p, p) for p in fours))


def many_classes(data: Path, scorer: Scorer) -> Iterator[list[str]]:
    for pool in scenarios.many_classes():
        ours = scorer.ours("classes", pool, auto).log_loss
        theirs = scorer.peer("classes", pool, peers.tempered_logits).log_loss
        title = f"simulated, {pool.name.replace('x', ' × ')}"
        yield _row(title, "the tempered mean of logits", [("", False, ours, theirs)])


def _row(title: str, over: str, measured: Iterable[Measured]) -> list[str]:
    names, checks, ours, theirs = zip(*measured, strict=True)
    logs = np.log(np.add(ours, _CUSHION) / np.add(theirs, _CUSHION))
    check = f"{np.exp(logs[list(checks)].mean()):.3f}" if any(checks) else ""
    worst = f"{np.exp(logs.max()):.2f} `{names[logs.argmax()]}`" if len(logs) > 1 else ""
    return [title, over, str(len(logs)), f"{np.exp(logs.mean()):.3f}", check, worst]


_PARTS = {
    part.__name__: part
    for part in (real_pools, vote_pools, gaps, gap_time, outage, drift, many_classes)
}


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument(
        "--cache", type=Path, default=Path(".cache/pools"), help="where losses are kept"
    )
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=list(_PARTS))
    arguments = parser.parse_args()
    scorer = Scorer(arguments.cache)
    parts = (_PARTS[name](arguments.data, scorer) for name in arguments.only)
    print_table(_HEADER, (row for part in parts for row in part))


if __name__ == "__main__":
    main()
