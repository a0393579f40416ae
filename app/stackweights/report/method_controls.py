"""The controls for the problem, the method and the metric, from what is registered."""

from collections import defaultdict

from stackweights.metrics.choosing import metrics_of, parameters_of
from stackweights.metrics.metric import METRICS
from stackweights.problems.choosing import method_names, problem_named, problem_names
from stackweights.report.controls import Choice, Control, Kind, choices_of
from stackweights.report.wording import METRIC_NAMES, capital
from stackweights.solvers.linear.objective import CONSTRAINTS, LOSSES, PENALTIES

OF_CLASSES = ("classification", "ordinal")
OF_LABELS = (*OF_CLASSES, "multilabel")
_SEARCHED = "cross-validated"
_LINEAR = {"method": ("linear", "type1", "type2", "type3")}
_TYPES = (
    Choice("1", "1: by model"),
    Choice("2", "2: by model and score"),
    Choice("3", "3: across classes", OF_CLASSES),
)
_LOSSES = (
    *choices_of(LOSSES, OF_LABELS),
    *choices_of(("squared", "absolute"), ("regression",)),
    *choices_of(("pinball",), ("quantile",)),
)
_YES_OR_NO = (Choice("true", "yes"), Choice("false", "no"))
_PARAMETERS: dict[str, tuple[str, Kind, str]] = {
    "fpr": ("False-positive rate", "number", "such as 0.1"),
    "recall": ("Least recall", "number", "such as 0.8"),
    "k": ("Guesses (k)", "number", ""),
    "matrix": ("Costs, true by predicted", "json", "[[0, 1], [5, 0]]"),
}

METHOD_OPTIONS = (
    Control("method.type", "Weights", "number", "default", _TYPES, {"method": ["linear"]}),
    Control("method.loss", "Loss", "text", "default", _LOSSES, _LINEAR),
    Control("method.penalty", "Penalty", "text", "default", choices_of(PENALTIES), _LINEAR),
    Control(
        "method.l1_ratio",
        "Share of L1",
        "number",
        "0.5",
        when=_LINEAR | {"method.penalty": ["elastic_net"]},
    ),
    Control("method.p", "Power (p)", "number", when=_LINEAR | {"method.penalty": ["lp"]}),
    Control("method.lambda", "Strength (lambda)", "number", _SEARCHED, when=_LINEAR),
    Control("method.constraint", "Constraint", "text", "default", choices_of(CONSTRAINTS), _LINEAR),
    Control(
        "method.lambda1",
        "Margin (lambda 1)",
        "number",
        _SEARCHED,
        when={"method": ["ensemsp", "lpboost"], "problem": OF_CLASSES},
    ),
    Control(
        "method.lambda2", "Orderings (lambda 2)", "number", _SEARCHED, when={"method": ["ensemsp"]}
    ),
    Control("method.rounds", "Rounds", "number", "default", when={"method": ["greedy"]}),
    Control(
        "method.calibrate",
        "Calibrate",
        "json",
        "default",
        _YES_OR_NO,
        {"method": ["greedy", "best_single", "weighted_vote"]},
    ),
)


def problem_control() -> Control:
    choices = choices_of(problem_names())
    return Control("problem", "Problem", hint="automatic", choices=choices, affects_reading=True)


def method_control() -> Control:
    problems = list(map(problem_named, problem_names()))
    choices = [
        Choice(name, name, [problem.name for problem in problems if name in problem.methods])
        for name in method_names()
    ]
    return Control("method", "Method", choices=choices)


def metric_controls(hint: str) -> list[Control]:
    """The metric, then every parameter that one takes."""
    suited, takers = defaultdict(list), defaultdict(list)
    for problem in problem_names():
        for name in metrics_of(problem_named(problem).metric_problems):
            suited[name].append(problem)
    for kind in METRICS:
        for parameter in parameters_of(kind):
            takers[parameter].append(kind.name)
    choices = [Choice(name, METRIC_NAMES[name], problems) for name, problems in suited.items()]
    controls = [Control("metric", "Metric", hint=hint, choices=choices)]
    for name, metrics in takers.items():
        label, form, example = _PARAMETERS.get(name, (capital(name), "json", ""))
        controls.append(Control(f"metric.{name}", label, form, example, when={"metric": metrics}))
    return controls
