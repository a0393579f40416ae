"""Rebuild the corpus and the similarity model that ship in the package.

Each set's scores and meta-features are cached in a file, so a stopped run resumes.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.corpus.catalog import Source, distinct_sets
from benchmarks.corpus.scoring import load_sample, score
from benchmarks.harness import parser_with_data
from stackweights.prior import Prior, Task, compute_meta, compute_meta_pca
from stackweights.prior.corpus import SHIPPED_MODEL, SHIPPED_TASKS
from stackweights.prior.meta.names import META_VERSION
from stackweights.prior.tasks import parse_task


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
    sample = load_sample(source)
    return {"meta": compute_meta(*sample), "meta_pca": compute_meta_pca(*sample)}


def build_task(source: Source, cache: Path) -> Task:
    scores = {
        metric: {name: round(value, 5) for name, value in results.items()}
        for metric, results in cached(cache / "scores", source, score).items()
    }
    fields = {
        "name": source.name,
        "family": source.family,
        "domain": source.domain,
        "metric": "accuracy",
        "results": scores["accuracy"],
        "other_metrics": [{"metric": "log_loss", "results": scores["log_loss"]}],
    }
    return parse_task(fields | cached(cache / f"meta-{META_VERSION}", source, describe))[0]


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for finished sets")
    arguments = parser.parse_args()
    prior = Prior.train(build_task(s, arguments.cache) for s in distinct_sets(arguments.data))
    SHIPPED_TASKS.parent.mkdir(exist_ok=True)
    SHIPPED_TASKS.write_text("".join(f"{task.to_json()}\n" for task in prior.tasks))
    SHIPPED_MODEL.write_text(f"{prior.model.to_json()}\n")
    families = len({task.family for task in prior.tasks})
    print(
        f"{len(prior.tasks)} tasks, {families} families, {len(prior.history().counts)} algorithms"
    )


if __name__ == "__main__":
    main()
