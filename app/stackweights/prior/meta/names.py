"""The meta-features, and the checking of values that users give."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from stackweights.core.errors import InputError, show, suggest
from stackweights.core.fields import Fields, single

# Raise it whenever a definition changes: vectors of different versions are never compared.
META_VERSION = 1

Meta = dict[str, float]
Problem = Literal["classification", "regression"]
PROBLEMS: tuple[Problem, ...] = ("classification", "regression")


@dataclass(frozen=True)
class MetaFeature:
    name: str
    family: str
    description: str
    minimum: float = 0.0
    maximum: float = 1.0
    # Counts and long-tailed values are compared as log(value + log_offset).
    log_offset: float | None = None


def _count(name: str, family: str, description: str) -> MetaFeature:
    return MetaFeature(name, family, description, 1.0, math.inf, 0.0)


def _ratio(name: str, family: str, description: str, offset: float = 0.01) -> MetaFeature:
    return MetaFeature(name, family, description, 0.0, math.inf, offset)


QUANTILES = {"min": 0.0, "q25": 0.25, "median": 0.5, "q75": 0.75, "max": 1.0}
COMPARED_LANDMARKS = ("naive_bayes", "nearest_neighbour", "tree")

_STATISTICAL = "statistical"
_MODEL = "model_structure"
_LANDMARK = "landmarking"
_COMPLEXITY = "complexity"

_LISTED = (
    _count("n_samples", _STATISTICAL, "Rows."),
    _count("n_features", _STATISTICAL, "Columns, without the label."),
    _count("n_classes", _STATISTICAL, "Distinct labels."),
    _ratio("samples_per_feature", _STATISTICAL, "Rows over columns."),
    MetaFeature("binary_share", _STATISTICAL, "Share of the columns that have two values."),
    MetaFeature("categorical_share", _STATISTICAL, "Share of the columns that hold categories."),
    MetaFeature("missing_share", _STATISTICAL, "Share of the cells that are empty."),
    _ratio("class_entropy", _STATISTICAL, "Entropy of the label, in bits.", 1.0),
    MetaFeature("majority_share", _STATISTICAL, "Share of the rows in the largest class."),
    MetaFeature(
        "mean_abs_correlation", _STATISTICAL, "Mean absolute correlation of numeric columns."
    ),
    _ratio("skewness", _STATISTICAL, "Mean absolute skewness of numeric columns.", 1.0),
    MetaFeature(
        "kurtosis", _STATISTICAL, "Mean excess kurtosis of numeric columns.", -2.0, math.inf, 3.0
    ),
    _ratio("feature_entropy", _STATISTICAL, "Mean entropy of a discretised column, in bits.", 1.0),
    _ratio("mutual_information", _STATISTICAL, "Mean bits that a column tells of the label."),
    _ratio("max_mutual_information", _STATISTICAL, "Bits that the best column tells of the label."),
    _ratio("noise_to_signal", _STATISTICAL, "feature_entropy / mutual_information − 1.", 1.0),
    _count("tree_nodes", _MODEL, "Nodes of a fully grown decision tree."),
    _count("tree_leaves", _MODEL, "Its leaves."),
    _ratio("tree_depth", _MODEL, "Its depth.", 1.0),
    _ratio("tree_nodes_per_feature", _MODEL, "Its nodes over the columns it could use."),
    _ratio("tree_nodes_per_sample", _MODEL, "Its nodes over the rows it was grown on."),
    MetaFeature("naive_bayes_accuracy", _LANDMARK, "Held-out accuracy of Gaussian naive Bayes."),
    MetaFeature("nearest_neighbour_accuracy", _LANDMARK, "Held-out accuracy of 1-NN."),
    MetaFeature("stump_accuracy", _LANDMARK, "Held-out accuracy of a tree with one split."),
    MetaFeature("tree_accuracy", _LANDMARK, "Held-out accuracy of a fully grown tree."),
    MetaFeature("linear_accuracy", _LANDMARK, "Held-out accuracy of a linear discriminant."),
    *(
        MetaFeature(f"{name}_lead", _LANDMARK, f"{name}_accuracy − linear_accuracy.", -1.0)
        for name in COMPARED_LANDMARKS
    ),
    _ratio("fisher_ratio", _COMPLEXITY, "Between- over within-class variance of the best column."),
    MetaFeature(
        "boundary_share",
        _COMPLEXITY,
        "Share of the rows that the minimum spanning tree joins to another class.",
    ),
    _ratio(
        "neighbour_distance_ratio",
        _COMPLEXITY,
        "Mean distance to the nearest row of the same class, over that to another class.",
        0.1,
    ),
    *(
        MetaFeature(
            f"{size}_itemset_{name}",
            "structural",
            f"Quantile {level:g} of the frequencies of {items} in the discretised table.",
            log_offset=1e-3,
        )
        for size, items in (("one", "single values"), ("two", "pairs of values"))
        for name, level in QUANTILES.items()
    ),
)
_OF_CLASSES = ("n_classes", "class_entropy", "majority_share")
_OF_NUMBERS = (
    _ratio("target_skewness", _STATISTICAL, "Absolute skewness of the target.", 1.0),
    MetaFeature("target_kurtosis", _STATISTICAL, "Its excess kurtosis.", -2.0, math.inf, 3.0),
    MetaFeature("target_distinct_share", _STATISTICAL, "Its distinct values over the rows."),
    MetaFeature("linear_r2", _LANDMARK, "Held-out R² of ridge regression, at least −1.", -1.0),
    MetaFeature("neighbours_r2", _LANDMARK, "Held-out R² of 5-NN, at least −1.", -1.0),
    MetaFeature("tree_r2", _LANDMARK, "Held-out R² of a tree with leaves of five rows.", -1.0),
    MetaFeature("neighbours_gain", _LANDMARK, "log(ridge's RMSE / that of 5-NN).", -3.0, 3.0),
    MetaFeature("tree_gain", _LANDMARK, "log(ridge's RMSE / the tree's).", -3.0, 3.0),
)
META_FEATURES = {feature.name: feature for feature in (*_LISTED, *_OF_NUMBERS)}
# In a regression, those that need classes take the quartiles of the target for them.
FEATURES_OF: dict[Problem, tuple[MetaFeature, ...]] = {
    "classification": _LISTED,
    "regression": (*(one for one in _LISTED if one.name not in _OF_CLASSES), *_OF_NUMBERS),
}


def problem_of(meta: Meta) -> Problem | None:
    """The problem that these meta-features give away, if any."""
    if any(feature.name in meta for feature in _OF_NUMBERS):
        return "regression"
    return "classification" if any(name in meta for name in _OF_CLASSES) else None


def read_problem(given: Fields) -> Problem | None:
    chosen = given.choice("problem", PROBLEMS, None)
    return next((problem for problem in PROBLEMS if problem == chosen), None)


def parse_meta(value: Any, field: str = "meta") -> Meta:
    """Check meta-features: an object, JSON text, or `name:value` pairs. Nulls are absent."""
    value = single(value)
    if value is None or (isinstance(value, list) and not value):  # R writes {} as []
        return {}
    if isinstance(value, str):
        value = pairs_from_text(value, field, "n_samples:1000,n_classes:2")
    given = Fields(value, field)
    meta = {}
    for name in given.values:
        feature = META_FEATURES.get(name)
        if feature is None:
            message = f"Unknown meta-feature {show(name)}. {suggest(name, META_FEATURES)}"
            raise InputError("unknown_meta_feature", message, given.path(name))
        number = given.number(name, None, minimum=feature.minimum, maximum=feature.maximum)
        if number is not None:
            meta[feature.name] = number
    return meta


def pairs_from_text(text: str, field: str, example: str) -> Mapping[str, Any]:
    try:
        if text.lstrip().startswith("{"):
            return dict(json.loads(text))
        pairs = [pair.replace("=", ":").split(":") for pair in text.split(",") if pair.strip()]
        return {name.strip(): _number_or_text(number) for name, number in pairs}
    except (ValueError, RecursionError):
        raise InputError(
            "invalid_value",
            f"«{field}» is {show(text)}. Give pairs such as {example}, or a JSON object.",
            field,
        ) from None


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def check_meta_version(given: Fields) -> None:
    """Refuse meta-features that another version of the extractor computed."""
    if given.integer("meta_version", META_VERSION) != META_VERSION:
        given.refuse(
            "meta_version",
            f"This release compares version {META_VERSION}. Compute the meta-features again.",
        )
