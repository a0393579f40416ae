"""The controls of each form that takes files."""

from dataclasses import replace
from functools import cache

from stackweights.combiner.combiner import Combiner
from stackweights.report.controls import OTHER_OPTIONS, Choice, Control, Form, choices_of
from stackweights.report.method_controls import (
    METHOD_OPTIONS,
    OF_CLASSES,
    OF_LABELS,
    method_control,
    metric_controls,
    problem_control,
)

# The roles that a column can be given, by the option that gives it.
COLUMN_ROLES = {
    "score_columns": "Score",
    "label_column": "Label",
    "id_column": "Id",
    "fold_column": "Fold",
    "group_column": "Group",
    "time_column": "Time",
    "weight_column": "Weight",
    "model_column": "Model",
    "ignore_columns": "Ignored",
}
_BY_ROLE = {
    "folds": "fold_column",
    "groups": "group_column",
    "time": "time_column",
    "sample_weight": "weight_column",
}
_OF_FILES = {
    "NAME=FILE": "“Model name”",
    "models": "“Model name”",
    "labels": "the role “Labels”",
    "scores": "the files",
    "files": "the files",
}
# The root page gives roles to columns, and so has no use for the syntax of `score_columns`.
_SYNTAX = {
    "COLUMN=MODEL": "one column for each model",
    "COLUMN=MODEL:CLASS": "one column for each model and class",
    "COLUMN=MODEL:LEVEL": "one column for each model and level",
}
_GAPS = (
    Control(
        "missing",
        "Gaps",
        hint="default",
        choices=(Choice("error", "error: refuse them"), Choice("skip", "skip: use what is there")),
        affects_reading=True,
    ),
    Control("abstain", "Value for no score", "value", "such as -1", affects_reading=True),
)
_SAVING = (
    Control(
        "decimal",
        "Decimal mark",
        hint="automatic",
        choices=(Choice(".", "point"), Choice(",", "comma")),
        affects_reading=True,
    ),
    Control("encoding", "Text encoding", hint="automatic", affects_reading=True),
)
_JOINING = Control("by_position", "Pair rows by position", "flag", affects_reading=True)
_LABEL = Control("label_column", "Label column", hint="automatic")
_COLUMNS = (
    Control("id_column", "Id columns", "list", "automatic"),
    Control("score_columns", "Score columns", "list", "automatic"),
    Control("ignore_columns", "Columns to ignore", "list", "none"),
)
_READING = "How to read the files"


def _other_options(example: str) -> Control:
    return Control(OTHER_OPTIONS, "Other options, as JSON", "json", example, affects_reading=True)


@cache
def fit_form() -> Form:
    roles = {option: f"the column role “{title}”" for option, title in COLUMN_ROLES.items()}
    by_field = {field: roles[option] for field, option in _BY_ROLE.items()}
    score_types = choices_of(("probability", "percent", "margin", "vote"))
    described = (
        Control("classes", "Classes, in order", "list", "automatic", when={"problem": OF_LABELS}),
        Control("positive_class", "Positive class", hint="the last", when={"problem": OF_CLASSES}),
        Control("levels", "Levels", "numbers", "0.1, 0.5, 0.9", when={"problem": ["quantile"]}),
        Control(
            "score_types", "Scores are", "text", "automatic", score_types, {"problem": OF_LABELS}
        ),
    )
    return Form(
        (
            Control("name", "Name", hint="such as churn"),
            problem_control(),
            *metric_controls("default"),
            method_control(),
            *METHOD_OPTIONS,
        ),
        {
            "Gaps and budgets": (
                *_GAPS,
                Control("max_models", "Most models", "number", "no limit"),
                Control("max_cost", "Most cost", "number", "no limit"),
                Control("costs", "Each model's cost", "pairs", "rf=1, svm=5"),
            ),
            "More options": (
                *(replace(control, affects_reading=True) for control in described),
                Control("half_life", "Half-life of a row", "value", "chosen, given a time"),
                *_SAVING,
                _JOINING,
                _other_options('{"seed": 1}'),
            ),
        },
        _OF_FILES | _SYNTAX | roles | by_field,
    )


def prediction_form(combiner: Combiner) -> Form:
    target, extras = combiner._recipe.target, []
    if len(target.classes) == 2 and target.has_one_label:
        extras.append(Control("threshold", "Threshold", "number", "as fitted"))
    if combiner._conformal:
        extras.append(Control("coverage", "Coverage", "number", "such as 0.9"))
    reading = (*_COLUMNS, *_SAVING, _JOINING, _other_options('{"model_column": "learner"}'))
    return Form((), {"Options": (*_GAPS, *extras), _READING: reading}, _OF_FILES)


@cache
def comparison_form() -> Form:
    by_row = [
        Control(option, f"{COLUMN_ROLES[option]} column", hint="none")
        for option in ("weight_column", "group_column", "time_column")
    ]
    other = _other_options('{"model_column": "learner"}')
    return Form(
        metric_controls("as fitted"),
        {_READING: (_LABEL, *_COLUMNS, *by_row, *_GAPS, *_SAVING, _JOINING, other)},
        _OF_FILES | {"combiners": "the two versions"},
    )


@cache
def prior_form() -> Form:
    problems = choices_of(("classification", "regression"))
    return Form(
        (
            _LABEL,
            Control("problem", "Problem", hint="automatic", choices=problems),
            Control("algorithms", "Algorithms", "list", "the commonest"),
            Control("observed", "Scores so far", "pairs", "rf=0.81, lr=0.79"),
        ),
        {
            "More options": (
                Control("metric", "Metric of those scores", hint="accuracy"),
                Control("domain", "Only this domain", hint="any"),
                Control("family", "Only this family", hint="any"),
                *_SAVING,
                _other_options('{"learned": true}'),
            )
        },
        {"labels": "“Label column”", "features": "the table", "file": "the table"},
    )
