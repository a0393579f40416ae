"""What is known beyond one file, and one model's columns within it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from stackweights.core.headings import is_named, name_key
from stackweights.core.target import Target
from stackweights.files.names import model_name
from stackweights.files.scores.class_groups import ClassNames
from stackweights.files.tables.table import Column

_MLJAR_ENDING = re.compile(r"_0_for_.+_1_for_.+", re.IGNORECASE)
USE_IT = "«score_columns» would use it"


@dataclass(frozen=True)
class Setting:
    target: Target
    is_one_of_several: bool  # files of scores
    allows_gaps: bool
    label_names: Collection[str] = ()  # as `name_key` spells them
    models: Collection[str] | None = None  # the combiner's, when predicting

    @cached_property
    def names(self) -> ClassNames:
        return ClassNames(self.target.classes)

    @property
    def has_one_class_per_row(self) -> bool:
        return bool(self.target.classes) and self.target.problem != "multilabel"

    @property
    def takes_lone_numbers(self) -> bool:
        """Whether one number for each row is a whole model."""
        return len(self.target.classes) == 2 or self.target.problem == "ordinal"

    def stem_of(self, written: str) -> str:
        """Competition entries put their predictions under the label's name."""
        stem = model_name(_MLJAR_ENDING.sub("", written))
        if stem.isdigit():
            return written
        return "" if is_named("label", stem) or name_key(stem) in self.label_names else stem

    def expects(self, heading: str) -> bool:
        """Whether the combiner has a model of this name."""
        names = (heading, self.stem_of(heading), f"model_{heading}")
        return any(name in (self.models or ()) for name in names)


@dataclass(frozen=True, eq=False)
class Block:
    """One model's columns in one file."""

    written: str  # the model's name as the headings have it
    stem: str  # without words such as `oof` and `proba`; empty if that leaves nothing
    columns: dict[int | None, Column]  # by position in the classes or levels; None for a lone one
    is_vote: bool = False
    is_forced: bool = False
    predicted: Column | None = None  # set where the score is that of each row's predicted class
