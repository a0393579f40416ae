"""What the command line calls the options that messages name."""

from stackweights.core.errors import quoted

_ROLES = ("id", "label", "fold", "group", "time", "weight", "model")
_AS_NAMED = (
    *(f"{role}_column" for role in _ROLES),
    *("labels", "features", "by_position", "decimal", "encoding", "data"),
    *("threshold", "coverage", "like", "like_values", "format", "observed", "domain", "family"),
)
_FLAGS = {name: f"--{name.replace('_', '-')}" for name in _AS_NAMED} | {
    "score_columns": "--score-column",
    "ignore_columns": "--ignore-column",
    "sample_weight": "--weight-column",
    "folds": "--fold-column",
    "groups": "--group-column",
    "time": "--time-column",
    "NAME=FILE": "NAME=FILE",
    "metric.fpr": "--fpr",
    "method.name": "--method",
    "metric.name": "--metric",
}
_PARAMETER_FLAGS = {"method": "--set", "metric": "--metric-set"}


def as_flag(option: str) -> str:
    """`max_models` is `--max-models`, and `method.lambda` is `--set lambda`."""
    from stackweights.cli.fit_flags import option_flags

    if option in _FLAGS:
        return _FLAGS[option]
    name, _, member = option.partition(".")
    if name not in option_flags():
        return quoted(option)
    flag = str(option_flags()[name].name)
    return f"{_PARAMETER_FLAGS.get(name, flag)} {member}" if member else flag
