"""`auto`'s prediction of one row in the library: CPU time beside release 0.1.0's."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row
from benchmarks.speed._release import beside_release

_SETUP = """
profile = load_profile(Path({data!r}), {name!r})
models = profile["names"].tolist()
fit = stackweights.fit(profile["scores"], profile["labels"], models=models, evaluate=False)
array = profile["test_scores"][:1]
dictionary = {{name: array[:, j].tolist() for j, name in enumerate(models)}}
"""


def rows(data: Path) -> Iterator[Row]:
    for name in ("magic", "satimage"):
        setup = _SETUP.format(data=str(data.resolve()), name=name)
        for form in ("array", "dictionary"):
            call = f"fit.combiner.predict_proba({form})"
            job = f"one row, {form}, {name}"
            yield beside_release(job, setup, call, repeats=1_000, turns=5, target=5)
