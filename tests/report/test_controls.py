"""The form offers nothing that a fit refuses."""

import json
import re
from pathlib import Path

import pytest

import stackweights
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


def test_the_root_page_has_words_for_all_syntax_that_a_message_about_files_shows():
    sources = Path(stackweights.__file__).parent.glob("files/**/*.py")
    messages = re.findall(r'".*"', "\n".join(path.read_text("utf-8") for path in sources))
    code = "\n".join(message for message in messages if not message.startswith('"""'))
    syntax = set(re.findall(r"\b[A-Z]+=[A-Z][A-Z:]+", code))
    assert "COLUMN=MODEL:CLASS" in syntax
    assert syntax <= fit_form().wording.keys()
    assert re.findall(r" [A-Z]+=[A-Z]+", code) == []
