"""Type 3 with its defaults, report included, on 26 classes: CPU time beside release 0.1.0's."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row
from benchmarks.speed._release import beside_release

_SETUP = """
profile = load_profile(Path({data!r}), "letter")
scores, labels = profile["scores"], profile["labels"]
stackweights.fit(scores[:, :4], labels, method="type2", evaluate=False)
"""


def rows(data: Path) -> Iterator[Row]:
    setup = _SETUP.format(data=str(data.resolve()))
    call = 'stackweights.fit(scores, labels, method="type3")'
    job = "type 3 with its defaults, letter"
    yield beside_release(job, setup, call, repeats=1, turns=3, target=3)
