"""What the names of columns and files say about them."""

import re
from pathlib import PurePosixPath

from stackweights.core.headings import ROLES, is_named, name_key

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
_MEASURES = re.compile(r"(log_?)?loss|residual|entropy|(.+_)?(correct|error)")
_EXTENSIONS = re.compile(
    r"(\.(csv|tsv|tab|txt|dat|data|psv|arff|parquet|pq|feather|arrow|jsonl?|ndjson|xls[xmb]?|ods"
    r"|npy|npz|gz|gzip|zip))+$",
    re.IGNORECASE,
)


def is_familiar(name: str) -> bool:
    """Whether this is a usual name for a column, and so evidence of a header."""
    has_role = any(is_named(role, name) for role in ROLES) or says_measure(name)
    return bool(name_key(name)) and (has_role or not model_name(name))


def says_prediction(name: str) -> bool:
    return bool(_PREDICTION_WORDS.search(name_key(name)))


def says_score(name: str) -> bool:
    return bool(_SCORE_WORDS.search(name_key(name)))


def says_measure(name: str) -> bool:
    return bool(_MEASURES.fullmatch(name_key(name)))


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
