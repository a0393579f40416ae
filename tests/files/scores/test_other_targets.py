"""Files whose labels are numbers or sets, and long files of votes and of forecasts."""

import numpy as np
import pandas as pd
import pytest

from stackweights.core.errors import InputError
from support.file_cases import FORMATS
from support.other_targets import (
    FLAGS,
    IDS,
    LEVELS,
    PRICES,
    TOPICS,
    Hub,
    chances,
    crowd,
    estimates,
    quantiles,
)
from support.score_files import as_npy, read, shuffled


def assert_reads(found, labels, scores, **others):
    np.testing.assert_allclose(found.fields["labels"], labels)
    assert found.fields["models"] == list(scores)
    for name, values in scores.items():
        np.testing.assert_allclose(found.fields["scores"][name], values)
    assert {name: found.fields.get(name) for name in others} == others
    assert {warning.code for warning in found.warnings} <= {"labels_file_guessed"}


def per_model(scores, heading):
    return {f"oof_{n}.csv": shuffled({"Id": IDS, heading: own}) for n, own in scores.items()}


@pytest.mark.parametrize("digits", [2, 0])
@pytest.mark.parametrize("rounds_estimates", [False, True])
@pytest.mark.parametrize("form", ["wide", "long", "competition", "numpy"])
def test_numbers(form, digits, rounds_estimates):
    y = PRICES.round(digits) if digits else PRICES.astype(int)
    scores = {
        name: own.astype(int) if rounds_estimates else own for name, own in estimates().items()
    }
    train = {"Id": IDS, "Rooms": IDS % 5, "Area": PRICES / 7, "SalePrice": y}
    if form == "wide":
        found = read({"oof.csv": shuffled({"id": IDS, "target": y, **scores})})
    elif form == "long":
        parts = [
            pd.DataFrame({"id": IDS, "model": n, "y": y, "pred": s}) for n, s in scores.items()
        ]
        found = read({"oof.csv": pd.concat(parts)})
    elif form == "competition":
        found = read(per_model(scores, "SalePrice") | {"train.csv": train})
    else:
        found = read({f"{n}.npy": as_npy(s) for n, s in scores.items()} | {"y.npy": as_npy(y)})
    assert_reads(found, y, scores, levels=None, classes=None)


def test_residuals_and_features_beside_numbers():
    scores = estimates()
    extras = {"residual": PRICES - scores["ridge"], "rooms": IDS % 5, "area": PRICES / 700}
    found = read({"oof.csv": {"target": PRICES, **scores, **extras}})
    assert found.fields["models"] == [*scores, "area"]
    ignored, feature = (warning.message for warning in found.warnings)
    assert ("'rooms'" in ignored, feature.startswith("'area'")) == (True, True)


def test_models_named_by_their_penalty_are_no_quantiles():
    scores = dict(zip(["ridge_0.1", "ridge_0.5"], estimates().values(), strict=True))
    assert_reads(read({"oof.csv": {"y": PRICES, **scores}}), PRICES, scores, levels=None)


@pytest.mark.parametrize(
    "heading", ["{}_{}", "{}_q{}", "{}_q{percent}", "{}.p{percent}", "{} {percent}%"]
)
def test_wide_quantiles(heading):
    columns = {
        heading.format(name, level, percent=round(100 * level)): values[:, k]
        for name, values in quantiles().items()
        for k, level in reversed(list(enumerate(LEVELS)))
    }
    assert_reads(read({"oof.csv": {"y": PRICES, **columns}}), PRICES, quantiles(), levels=LEVELS)


def test_a_file_of_quantiles_for_each_model():
    files = {
        f"{n}.csv": {"id": IDS, **dict(zip(LEVELS, q.T, strict=True))}
        for n, q in quantiles().items()
    }
    found = read(files, labels={"truth.csv": {"id": IDS, "price": PRICES}})
    assert_reads(found, PRICES, quantiles(), levels=LEVELS)


@pytest.mark.parametrize("form", ["observed beside", "observed apart", "submissions"])
def test_a_forecast_hub_is_read_as_it_is(form):
    hub = Hub()
    if form == "observed beside":
        found = read(
            {
                "all.csv": hub.forecasts.merge(
                    hub.observed.rename(columns={"date": "target_end_date"})
                )
            }
        )
    else:
        files = hub.submissions() if form == "submissions" else {"all.csv": hub.forecasts}
        found = read(files, labels={"target-data.csv": hub.observed})
    fields = found.fields
    order = np.lexsort((fields["scores"]["team-a"][:, 0], fields["labels"]))
    expected = np.lexsort((hub.scores["team-a"][:, 0], hub.labels))
    np.testing.assert_array_equal(fields["labels"][order], hub.labels[expected])
    assert sorted(fields["models"]) == list(hub.scores)
    for name, values in hub.scores.items():
        np.testing.assert_allclose(fields["scores"][name][order], values[expected])
    assert (fields["levels"], fields["missing"], "folds" in fields) == (LEVELS, "skip", False)


def test_observations_that_disagree_are_refused():
    hub = Hub()
    revised = pd.concat([hub.observed, hub.observed[:1].assign(observation=-1)])
    with pytest.raises(InputError, match="same 'location', 'target_end_date' has another value"):
        read({"all.csv": hub.forecasts}, labels={"target-data.csv": revised})


@pytest.mark.parametrize(
    "headings", [("task", "worker", "label"), ("item_id", "annotator_id", "answer")]
)
@pytest.mark.parametrize("is_apart", [False, True])
def test_votes_of_a_crowd(headings, is_apart):
    votes, truth, table = crowd()
    votes, task = votes.set_axis(headings, axis=1), headings[0]
    if is_apart:
        found = read(
            {"votes.csv": votes}, labels={"gold.csv": {task: IDS[:40], "label": truth[:40]}}
        )
    else:
        found = read(
            {
                "votes.csv": votes.merge(
                    pd.DataFrame({task: IDS[:40], "gold": truth[:40]}), how="left"
                )
            }
        )
    assert found.fields["labels"].tolist() == [*truth[:40], *[None] * (len(IDS) - 40)]
    assert sorted(found.fields["models"]) == list(table)
    for name, cast in table.items():
        one_hot = [
            [np.nan] * 3 if pd.isna(v) else [v == c for c in ("bird", "cat", "dog")] for v in cast
        ]
        np.testing.assert_array_equal(found.fields["scores"][name], np.array(one_hot, dtype=float))
    assert found.fields["missing"] == "skip"


@pytest.mark.parametrize("form", ["marked", "plain", "competition", "numpy", "csv", "parquet"])
def test_sets_of_labels(form):
    scores, classes = chances(), TOPICS
    flags = dict(zip(TOPICS, FLAGS.T, strict=True))
    wide = {
        f"{n}_{topic}": own[:, k] for n, own in scores.items() for k, topic in enumerate(TOPICS)
    }
    if form in ("marked", "plain"):
        marked = {
            f"label:{topic}" if form == "marked" else topic: own for topic, own in flags.items()
        }
        found = read({"oof.csv": {"id": IDS, **marked, **wide}})
    elif form == "competition":
        files = {
            f"{n}.csv": {"id": IDS, **dict(zip(TOPICS, own.T, strict=True))}
            for n, own in scores.items()
        }
        found = read(
            files | {"train.csv": shuffled({"id": IDS, "text": "a b", "is_long": IDS % 2, **flags})}
        )
    elif form == "numpy":
        classes = [0, 1, 2]
        found = read(
            {f"{n}.npy": as_npy(own) for n, own in scores.items()} | {"y.npy": as_npy(FLAGS)}
        )
    else:
        classes = [0, 1, 2]
        frame = pd.DataFrame(
            {"labels": FLAGS.tolist()} | {n: own.tolist() for n, own in scores.items()}
        )
        found = read({f"oof.{form}": FORMATS[form](frame)})
    assert_reads(found, FLAGS, scores, classes=classes, problem="multilabel")
