"""Are the warnings quiet on good data, and does `score_shift` catch what it is for?"""

from collections import Counter

import numpy as np

import stackweights
from benchmarks.harness import load_profile, parser_with_data, print_table, profile_names

BATCH_SIZES = (1, 3, 10, 30, 100, 1_000, 10_000)
BATCHES = 10
FLOOR = 1e-4


def shifts(combiner, scores) -> bool:
    return any(
        one.code == "score_shift" for one in combiner._answer({"scores": scores})["warnings"]
    )


def main() -> None:
    data, rng = parser_with_data(__doc__).parse_args().data, np.random.default_rng(0)
    names, warned, alarms, caught = profile_names(data), {}, Counter(), 0
    for name in names:
        profile = load_profile(data, name)
        scores, test = profile["scores"], profile["test_scores"]
        fields = {"labels": profile["labels"], "models": profile["names"], "evaluate": False}
        result = stackweights.fit(scores, **fields)
        for code in {notice.code for notice in result.warnings}:
            warned.setdefault(code, []).append(name)
        # The mean needs every model, so all of them are watched at once.
        mean = stackweights.fit(scores, method="equal", **fields).combiner
        for size in BATCH_SIZES:
            batches = rng.integers(len(test), size=(BATCHES, size))
            alarms[size] += sum(shifts(mean, test[rows]) for rows in batches)
        # One of the required models is fitted as logits, and then sends probabilities.
        logits, model = scores.copy(), np.argmax(list(result.report["importance"].values()))
        logits[:, model] = np.log(scores[:, model] + FLOOR)
        mean = stackweights.fit(logits, method="equal", **fields).combiner
        caught += sum(
            shifts(mean, test[rows]) for rows in rng.integers(len(test), size=(BATCHES, 100))
        )
    trials = BATCHES * len(names)
    rows = [
        [f"profiles with `{code}`", f"{len(own)}: {', '.join(own[:4])}"]
        for code, own in warned.items()
    ]
    rows += [
        [f"`score_shift` on good batches of {n:,}", f"{alarms[n] / trials:.1%}"]
        for n in BATCH_SIZES
    ]
    rows += [["`score_shift` on 100 rows of probabilities for logits", f"{caught / trials:.1%}"]]
    print_table(["measure", "measured"], rows)


if __name__ == "__main__":
    main()
