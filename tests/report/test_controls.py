"""The form offers nothing that a fit refuses."""

import json

import pytest

from stackweights.core.limits import Limits
from stackweights.files import FILE_OPTIONS
from stackweights.fitting.options import FIELD_NAMES
from stackweights.fitting.request import parse_request
from stackweights.problems.choosing import problem_named
from stackweights.report.controls import OTHER_OPTIONS
from stackweights.report.forms import COLUMN_ROLES, fit_form
from stackweights.report.method_controls import METHOD_OPTIONS
from support.problems import PROBLEMS, example

NUMBERS = {"method.l1_ratio": 0.5, "method.p": 1.5}


def test_each_control_sets_an_option_of_a_fit():
    options = {control.option.partition(".")[0] for control in fit_form().controls}
    assert options | set(COLUMN_ROLES) <= {*FIELD_NAMES, *FILE_OPTIONS, OTHER_OPTIONS}


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("control", METHOD_OPTIONS, ids=lambda control: control.option)
def test_each_method_takes_the_options_that_are_shown_for_it(problem, control):
    is_shown = problem in control.when.get("problem", PROBLEMS)
    names = [name for name in control.when["method"] if name in problem_named(problem).methods]
    suited = [one.value for one in control.choices if problem in (one.problems or PROBLEMS)]
    values = suited if control.kind == "text" else list(map(json.loads, suited))
    for name in names * is_shown:
        for value in values or [NUMBERS.get(control.option, 2)]:
            method = {"name": name, control.option.removeprefix("method."): value}
            if "method.penalty" in control.when:
                method["penalty"] = control.when["method.penalty"][0]
            method |= {"p": 1.5} if value == "lp" else {}
            if value == "simplex":
                method |= {"name": "linear", "type": 1}
            request = parse_request(example(problem, n_rows=40) | {"method": method}, Limits())
            assert request.method.name == method["name"]
