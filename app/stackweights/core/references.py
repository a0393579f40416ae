"""How a stored combiner is named: by its id, or as `churn@3`, `churn@latest` or `churn@live`."""

import re
from dataclasses import dataclass
from typing import Self

from stackweights.core.errors import InputError, show

LATEST = "latest"
# A name and an alias together must fit one entry of a Postgres index.
_LONGEST = 200
_RULE = (
    f"Use 1 to {_LONGEST} characters, with no @, / or control character, and no space at an end."
)
_FORBIDDEN = re.compile("[@/\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?")
_VERSION = re.compile("[0-9]{1,9}")


def is_name(text: str) -> bool:
    return 0 < len(text) <= _LONGEST and text == text.strip() and not _FORBIDDEN.search(text)


def check_name(text: str, field: str = "name") -> str:
    if not is_name(text):
        raise InputError("invalid_value", f"«{field}» is {show(text)}. {_RULE}", field)
    return text


@dataclass(frozen=True)
class Reference:
    """`name@tag`, where the tag is a version, `latest` or an alias."""

    name: str
    tag: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """None for any other text, such as an id."""
        name, _, tag = text.partition("@")
        return cls(name, tag) if is_name(name) and is_name(tag) else None

    @classmethod
    def of_alias(cls, text: str, field: str = "alias") -> Self:
        reference = cls.parse(text)
        if reference is None:
            fix = f"Write NAME@ALIAS, such as churn@production. For each part: {_RULE}"
        elif not reference.is_alias:
            fix = f"Numbers and {show(LATEST)} stand for versions. Use a word such as 'production'."
        else:
            return reference
        raise InputError("invalid_value", f"{show(text)} is not an alias. {fix}", field)

    @property
    def version(self) -> int | None:
        return int(self.tag) if _VERSION.fullmatch(self.tag) else None

    @property
    def is_alias(self) -> bool:
        return self.tag.lower() != LATEST and not _NUMBER.fullmatch(self.tag)

    def __str__(self) -> str:
        return f"{self.name}@{self.tag}"


def versioned(name: str | None, version: int | None) -> str | None:
    """The reference that will always mean this combiner, if it has a name."""
    return None if name is None else f"{name}@{version}"
