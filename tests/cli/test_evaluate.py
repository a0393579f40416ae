from pathlib import Path

import pandas as pd
import pytest

import stackweights
from support.simulated import simulate

SCORES, LABELS = simulate(1_500, 3, 2, seed=0)
FRAME = pd.DataFrame(SCORES[:, :, 1], columns=["rf", "svm", "knn"])


@pytest.fixture
def fits(run):
    """Two saved fits, and the rows after theirs in one file and in two."""
    given = {"labels": LABELS[:500], "evaluate": False}
    old = stackweights.fit(FRAME[["knn"]][:500], method="equal", **given)
    new = stackweights.fit(FRAME[:500], method="greedy", **given)
    old.combiner.save("old.json")
    new.save("new.json")
    fresh = FRAME.assign(target=LABELS)[500:].rename_axis("id")
    fresh.to_csv("fresh.csv")
    fresh.drop(columns="target").to_csv("scores@week3.csv")
    fresh[["target"]][::-1].to_csv("truth.csv")
    return old, new


def test_files_give_the_librarys_figures(run, fits):
    expected = stackweights.evaluate(fits, FRAME[500:], LABELS[500:], metric="brier")
    Path("new").write_text(Path("new.json").read_text())
    for given in (
        "old.json new.json fresh.csv",
        "scores@week3.csv --combiner old.json --combiner new --labels truth.csv",
    ):
        found = run(f"evaluate {given} --metric brier --json").json
        assert found["results"][0]["combiner"] == "old.json"
        for ours, theirs in zip(found["results"], expected["results"], strict=True):
            assert ours["metrics"] == pytest.approx(theirs["metrics"])
        assert set(found["models"]) == set(FRAME)


def test_the_gate_passes_only_a_claimed_gain(run, fits):
    passed = run("evaluate old.json new.json fresh.csv --require-better")
    assert passed.status == 0
    assert passed.out.startswith("'new.json' beats 'old.json' by")
    for pair in ("new.json old.json", "new.json new.json"):
        assert run(f"evaluate {pair} fresh.csv").status == 0
        stopped = run(f"evaluate {pair} fresh.csv --require-better --json")
        assert stopped.status == 3
        assert '"claimed": false' in stopped.out


def test_stored_combiners_are_found_by_reference(run, fits, server):
    for name in ("old", "new"):
        assert run(f"combiners upload {name}.json --name gated --url {server.url}").status == 0
    found = run(f"evaluate gated@1 gated@latest fresh.csv --json --url {server.url}").json
    files = {"files": Path("fresh.csv").read_bytes()}
    form = {"combiners": ["gated@1", "gated@latest"]}
    uploaded = server.client.post("/evaluate", files=files, data=form).json()
    assert {role["role"] for role in uploaded.pop("columns")} == {"id", "score", "label"}
    assert uploaded == found


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("fresh.csv", "No combiner is given"),
        ("old.json new.json", "No scores are given"),
        ("old.json fresh.csv --require-better", "needs two combiners"),
        ("old.json fresh.csv --metric logg_loss", "--metric is 'logg_loss'"),
    ],
)
def test_a_wrong_call_says_what_to_change(run, fits, given, advice):
    assert advice in run(f"evaluate {given}").error
