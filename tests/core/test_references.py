import pytest

from stackweights.core.errors import InputError
from stackweights.core.references import Reference, check_name


@pytest.mark.parametrize("name", ["churn", "Kündigung 2025", "7", "..", "<b>%_'", "x" * 200])
def test_a_name_may_be_any_ordinary_text(name):
    assert check_name(name) == name
    assert Reference.parse(f"{name}@3") == Reference(name, "3")


@pytest.mark.parametrize("name", ["", " churn", "a@b", "a/b", "a\nb", "\0", "\ud800", "x" * 201])
def test_a_name_that_could_not_be_referred_to_is_refused(name):
    with pytest.raises(InputError, match="'name' is"):
        check_name(name)


@pytest.mark.parametrize("tag", ["latest", "Latest", "3", "007", "-1", "1.5", "٣", "", "a@b"])
def test_what_reads_as_a_version_is_no_alias(tag):
    with pytest.raises(InputError, match="is not an alias"):
        Reference.of_alias(f"churn@{tag}")
