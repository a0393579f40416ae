import json
import math

import pytest

from stackweights.core.errors import InputError
from stackweights.prior.task_fields import parse_task, parse_tasks
from stackweights.prior.tasks import Task, export_tasks
from support.corpus import task_fields


def orderings(*pairs):
    return [{"better": better, "worse": worse} for better, worse in pairs]


def test_a_task_survives_storage_and_export():
    other = {"metric": "brier", "results": {"a": 0.1, "b": None}}
    fields = task_fields("é/ '\"", orderings=orderings("xy"), other_metrics=[other], domain="text")
    task, warnings = parse_task(fields)
    assert (task.family, warnings, task.other_metrics[0].results) == (task.name, [], {"a": 0.1})
    assert Task.from_json(task.to_json()) == task
    [imported], _ = parse_tasks(json.loads(export_tasks([task])))
    assert imported.digest == task.digest


def test_json_from_r():
    boxed = {
        "name": ["r"],
        "meta": [],
        "results": {"a": [1], "b": [2]},
        "higher_is_better": [False],
    }
    task, _ = parse_task(boxed)
    assert (task.name, task.results, task.higher_is_better) == ("r", {"a": 1, "b": 2}, False)


@pytest.mark.parametrize(
    ("metric", "given", "higher", "warnings"),
    [
        ("ROC AUC", None, True, []),
        ("LogLoss", None, False, []),
        ("error_rate", None, False, []),
        ("neg_log_loss", True, True, []),
        ("profit", None, True, ["assumed_direction"]),
        ("cost", False, False, []),
        ("log_loss", True, True, ["unusual_direction"]),
    ],
)
def test_the_direction_of_a_metric(metric, given, higher, warnings):
    task, notices = parse_task(task_fields(metric=metric, higher_is_better=given))
    assert (task.higher_is_better, [notice.code for notice in notices]) == (higher, warnings)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"name": None}, "name"),
        ({"name": " "}, "name"),
        ({"name": "a\0"}, "name"),
        ({"name": "export"}, "name"),
        ({"name": "a/../b"}, "name"),
        ({"family": "\ud800"}, "family"),
        ({"domain": "x" * 201}, "domain"),
        ({"reslts": {}}, "reslts"),
        ({"results": {"a": 1, "b": math.nan}}, "results.b"),
        ({"results": {"a": 1, "b": 1e200}}, "results.b"),
        ({"results": {"a": 1, "a ": 2}}, "results.a "),
        ({"results": {"a": 1, "b": None}}, "results"),
        ({"results": {"rf": 1, "ranger": 2}}, "results"),
        ({"meta_pca": {"rows": 3}}, "meta_pca.rows"),
        ({"other_metrics": [{"metric": "accuracy"}]}, "other_metrics"),
        ({"orderings": orderings(("rf", "ranger"))}, "orderings[0].worse"),
        ({"orderings": orderings("ab", "bc", "ca")}, "orderings"),
        ({"orderings": orderings(("rf", "decision_tree"))}, "orderings"),
        ({"results": {"a": 1, "b": 1}, "orderings": orderings("ab")}, "orderings"),
    ],
)
def test_bad_tasks_are_refused(change, field):
    with pytest.raises(InputError) as caught:
        parse_task(task_fields() | change)
    assert caught.value.field == field


def test_an_import_names_the_task_at_fault():
    for second, field in ((task_fields(), "name"), (task_fields("b", meta=3), "meta")):
        with pytest.raises(InputError) as caught:
            parse_tasks([task_fields(), second])
        assert caught.value.field == f"tasks[1].{field}"
    with pytest.raises(InputError, match="Upgrade"):
        parse_tasks({"format": 2, "tasks": []})
