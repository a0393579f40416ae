"""One declaration gives every entrance its options."""

import inspect
import pydoc

import pytest

import stackweights
from stackweights.fitting.options import FitOptions, FromFiles


@pytest.mark.parametrize("function", [stackweights.fit, stackweights.Client.fit])
def test_help_lists_every_keyword(function):
    text = pydoc.render_doc(function, renderer=pydoc.plaintext)
    for name, field in FitOptions.model_fields.items():
        assert inspect.signature(function).parameters[name].default == field.default
        assert f"{name}: {field.description[:20]}" in text


def test_every_option_has_a_flag_or_comes_from_the_files(run):
    text = " ".join(run("fit --help").out.split())
    for field in FitOptions.model_fields.values():
        if FromFiles not in field.metadata:
            assert field.description.replace("`", "")[:25] in text


def test_openapi_has_every_option_with_its_bounds(server):
    body = server.client.get("/openapi.json").json()["paths"]["/fit-weights"]["post"]["requestBody"]
    properties = body["content"]["application/json"]["schema"]["properties"]
    assert set(properties) == {"scores", "labels", *FitOptions.model_fields}
    assert properties["seed"]["minimum"] == 0
