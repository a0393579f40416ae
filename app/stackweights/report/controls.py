"""What a page's form is made of, and what its messages call each option."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

# How the script reads what was typed: see scripts/controls.js.
Kind = Literal["text", "number", "value", "list", "numbers", "pairs", "json", "flag"]

OTHER_OPTIONS = "options"


@dataclass(frozen=True)
class Choice:
    value: str
    title: str
    problems: Sequence[str] = ()  # those that it suits; none for all


@dataclass(frozen=True)
class Control:
    """`option` is a field of the request, or a member of one, such as `method.loss`."""

    option: str
    label: str
    kind: Kind = "text"
    hint: str = ""  # shown while it is empty
    choices: Sequence[Choice] = ()
    # It is in sight only while each of these options has one of these values.
    when: Mapping[str, Sequence[str]] = field(default_factory=dict)
    affects_reading: bool = False  # whether the files must be read again when it changes


@dataclass(frozen=True)
class Form:
    main: Sequence[Control]
    folded: Mapping[str, Sequence[Control]]  # by heading
    # The options that something other than a `Control` sets, and what a message calls that.
    elsewhere: Mapping[str, str] = field(default_factory=dict)

    @property
    def controls(self) -> list[Control]:
        return [*self.main, *(control for group in self.folded.values() for control in group)]

    @property
    def wording(self) -> dict[str, str]:
        own = {control.option: f"“{control.label}”" for control in self.controls}
        by_name = {
            f"{option}.name": own[option] for option in ("method", "metric") if option in own
        }
        return {**self.elsewhere, **own, **by_name}


def choices_of(values: Sequence[str], problems: Sequence[str] = ()) -> list[Choice]:
    return [Choice(value, value.replace("_", " "), problems) for value in values]
