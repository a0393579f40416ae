"""The headings that give a column its role, in a file and in a data frame alike."""

import re

# Each role's headings as `name_key` spells them, in groups from the surest to the least sure.
_HEADINGS = {
    "id": (
        r"rowindex|row_index|row_?ids?|row|row_?(num|number|no|nr|name|names)",
        r"ids?|uuid|uid|guid|key|identifier",
        r".+_id|id_.+|idx|index",
    ),
    "index": (r"|unnamed_\d+(_\d+)?|index_level_\d|level_0",),
    "label": (
        r"targets?|truth|obs|observed|actuals?|gt|gold|true|y_(true|obs|actual|train|test|val|valid)"
        r"|ytrue|ground_?truth|(true|actual|gold|target|real)_(labels?|class|y|target|value)",
        r"labels?|y",
        r"class|classes|class_label|outcome|correct",
    ),
    "fold": (
        r"((cv|oof|k|outer|test|val|valid)_?)?(folds?|splits?)(_?(id|no|num|number|index|idx))?",
        r"resample|cv|(cv_)?partition",
    ),
    "repeat": (r"repeats?|rep|repetition|iteration|iter|seed",),
    "model": (
        r"wflow_id|config|model(_name|_id)?|learner|learner_id|algorithm|classifier|variable",
    ),
    "weight": (r"(sample|case|row)_weights?", r"weights?"),
    "group": (r"groups?|group_id",),
    "time": (r"time|date|datetime|timestamp",),
}
_PATTERNS = {role: list(map(re.compile, groups)) for role, groups in _HEADINGS.items()}
ROLES = tuple(_HEADINGS)


def name_key(name: str) -> str:
    """A name without its case and punctuation: `Row ID`, `rowId` and `row.id` are `row_id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced.casefold()).strip("_")


def rank_as(role: str, name: str) -> int | None:
    """How surely `name` means one of the `ROLES`, from 0 for the surest; None if it does not."""
    key = name_key(name)
    patterns = enumerate(_PATTERNS[role])
    return next((rank for rank, pattern in patterns if pattern.fullmatch(key)), None)


def is_named(role: str, name: str) -> bool:
    return rank_as(role, name) is not None
