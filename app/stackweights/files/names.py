"""What the names of columns and files say about them."""

import re
from pathlib import PurePosixPath

# Each role's names as `name_key` spells them, in groups from the surest to the least sure.
_ROLE_NAMES = {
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
    # These are computed from the true label, so as scores they would give it away.
    "measure": (r"(log_?)?loss|residual|entropy|(.+_)?(correct|error)",),
    "group": (r"groups?|group_id",),
    "time": (r"time|date|datetime|timestamp",),
}
_ROLE_PATTERNS = {role: list(map(re.compile, names)) for role, names in _ROLE_NAMES.items()}

# Words that say what a file or column holds, not which model wrote it.
_FILLER = (
    r"out[\W_]of[\W_]folds?|oofs?|test|testing|train|training|val|valid|validation|holdout|cv"
    r"|submissions?|sub|predict|predicted|predictions?|preds?|probas?|probs?|probability"
    r"|probabilities|scores?|confidence|logits|margins?|decision[\W_]function|class|labels?"
    r"|response|y(?=[\W_](?:pred|prob|score))|y_?hat|values?|arr_0|output|results?"
)
_SEPARATORS = "_-. :/"
_FILLER_WORDS = re.compile(rf"(?:^|[_\-. ]+)(?:{_FILLER})(?=$|[_\-. ])", re.IGNORECASE)
_PREDICTION_WORDS = re.compile(r"(^|_)(predict(ed|ions?)?|preds?|response|y_?hat|votes?)(_|$)")
_SCORE_WORDS = re.compile(
    r"(^|_)(probas?|probs?|probability|scores?|confidence|logits?|margins?|pct|percent)(_|$)"
)
_EXTENSIONS = re.compile(
    r"(\.(csv|tsv|tab|txt|dat|data|psv|arff|parquet|pq|npy|npz|gz|gzip|zip))+$", re.IGNORECASE
)


def name_key(name: str) -> str:
    """A name without its case and punctuation: `Row ID`, `rowId` and `row.id` are `row_id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced.casefold()).strip("_")


def rank_as(role: str, name: str) -> int | None:
    """How surely `name` means `role`, from 0 for the surest; None if it does not."""
    key = name_key(name)
    patterns = enumerate(_ROLE_PATTERNS[role])
    return next((rank for rank, pattern in patterns if pattern.fullmatch(key)), None)


def is_named(role: str, name: str) -> bool:
    return rank_as(role, name) is not None


def is_familiar(name: str) -> bool:
    """Whether this is a usual name for a column, and so evidence of a header."""
    has_role = any(is_named(role, name) for role in _ROLE_PATTERNS)
    return bool(name_key(name)) and (has_role or not model_name(name))


def says_prediction(name: str) -> bool:
    return bool(_PREDICTION_WORDS.search(name_key(name)))


def says_score(name: str) -> bool:
    return bool(_SCORE_WORDS.search(name_key(name)))


def model_name(name: str) -> str:
    """`lgb` for `oof_lgb`, `lgb_test` and `lgb.proba`; empty for `prediction`."""
    rest = _FILLER_WORDS.sub("", name)
    if rest != name:
        rest = rest.strip(_SEPARATORS)
    return "" if rest in ("p", "P") else rest


def split_source_name(name: str) -> tuple[str | None, PurePosixPath]:
    """The NAME of `NAME=file`, if there is one, and the path without its extensions."""
    # A `=` after the first slash is part of the path, as in `runs/depth=3/oof.csv`.
    given = re.split(r"[/\\]", name, maxsplit=1)[0].rpartition("=")[0]
    path = name[len(given) + 1 :] if given else name
    return given or None, PurePosixPath(_EXTENSIONS.sub("", path.replace("\\", "/")))
