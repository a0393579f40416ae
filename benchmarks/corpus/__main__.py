"""Rebuild the corpus and the similarity model that ship in the package.

Each set's scores and meta-features are cached in a file, so a stopped run resumes.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.corpus import regression, scoring
from benchmarks.corpus.catalog import Source, distinct_sets, regression_sets
from benchmarks.harness import parser_with_data
from stackweights.prior import Prior, Task, compute_meta, compute_meta_pca, shipped_prior
from stackweights.prior.corpus import SHIPPED_MODEL, SHIPPED_TASKS, SUPERSEDED
from stackweights.prior.meta.names import META_VERSION
from stackweights.prior.task_fields import parse_task

_SCORING = {"classification": scoring, "regression": regression}


def cached(folder: Path, source: Source, compute: Callable[[Source], Any]) -> Any:
    path = folder / f"{source.name}.json"
    if not path.exists():
        print(f"{folder.name}: {source.name}", flush=True)
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(compute(source)))
        partial.replace(path)
    return json.loads(path.read_text())


def describe(source: Source) -> dict[str, dict[str, float]]:
    sample, problem = _SCORING[source.problem].load_sample(source), source.problem
    return {
        "meta": compute_meta(*sample, problem=problem),
        "meta_pca": compute_meta_pca(*sample, problem=problem),
    }


def build_task(source: Source, cache: Path) -> Task:
    scores = cached(cache / "scores", source, _SCORING[source.problem].score)
    own, *others = (
        {"metric": metric, "results": {name: round(value, 5) for name, value in results.items()}}
        for metric, results in scores.items()
    )
    fields = {"name": source.name, "family": source.family, "domain": source.domain}
    fields |= {**own, "other_metrics": others}
    return parse_task(fields | cached(cache / f"meta-{META_VERSION}", source, describe))[0]


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for finished sets")
    arguments = parser.parse_args()
    sources = distinct_sets(arguments.data) + regression_sets(arguments.data)
    prior = Prior.train(build_task(source, arguments.cache) for source in sources)
    # An upgrade replaces a stored task only if it is still as some release shipped it.
    earlier = {task.digest for task in shipped_prior().tasks} | {*SUPERSEDED.read_text().split()}
    superseded = sorted(earlier - {task.digest for task in prior.tasks})
    SUPERSEDED.write_text("".join(f"{digest}\n" for digest in superseded))
    SHIPPED_TASKS.write_text("".join(f"{task.to_json()}\n" for task in prior.tasks))
    SHIPPED_MODEL.write_text(f"{prior.model.to_json()}\n")
    families = len({task.family for task in prior.tasks})
    print(
        f"{len(prior.tasks)} tasks, {families} families, {len(prior.history().counts)} algorithms"
    )


if __name__ == "__main__":
    main()
