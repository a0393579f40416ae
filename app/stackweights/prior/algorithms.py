"""Algorithm names as people write them."""

import re
from functools import lru_cache

# Aliases are compared without case, punctuation or a closing "classifier" or "regressor".
ALIASES: dict[str, tuple[str, ...]] = {
    "adaboost": ("ada", "adaboostm1", "adab"),
    "bagging": ("bagged_trees", "treebag", "bag_tree"),
    "catboost": ("cat", "cb", "catb", "ctb", "cbt"),
    "decision_tree": ("dt", "dtc", "tree", "dtree", "cart", "rpart", "j48", "c4.5"),
    "elastic_net": ("enet",),
    "extra_trees": ("et", "etc", "xt", "extra", "ert", "xrt", "extremely_randomized_trees"),
    "gradient_boosting": (
        *("gb", "gbc", "gbm", "gbt", "gbdt", "hgb", "hgbc", "histgb", "histgbm"),
        *("hist_gradient_boosting", "gradient_boosted_trees", "boosted_trees", "boost_tree"),
    ),
    "knn": (
        *("k_neighbors", "nearest_neighbor", "nearest_neighbors", "nearest_neighbours"),
        *("k_nearest_neighbors", "k_nearest_neighbours", "kknn", "ibk"),
    ),
    "lasso": (),
    "lda": ("linear_discriminant", "linear_discriminant_analysis", "discrim_linear"),
    "lightgbm": ("lgb", "lgbm", "lightgbm_xt"),
    "linear_regression": ("ols", "linreg", "linear_reg"),
    "logistic_regression": (
        *("lr", "logreg", "logit", "logistic", "logistic_reg", "glm", "glmnet"),
        *("multinom", "linear_model"),
    ),
    "mlp": (
        *("nn", "ann", "nnet", "neural_net", "neural_network", "multilayer_perceptron"),
        "deep_learning",
    ),
    "naive_bayes": ("nb", "gnb", "gaussian_nb"),
    "qda": ("quadratic_discriminant", "quadratic_discriminant_analysis", "discrim_quad"),
    "random_forest": ("rf", "rfc", "drf", "ranger", "forest", "rforest", "rand_forest"),
    "realmlp": ("realmlp_td",),
    "ridge": (),
    "svm_linear": ("linear_svm", "linear_svc", "lsvm", "lsvc", "linsvm", "linear_svr"),
    "svm_rbf": (
        *("svm", "svc", "svr", "rbf_svm", "svm_radial", "libsvm", "ksvm"),
        "support_vector_machine",
    ),
    "tabm": (),
    "tabnet": (),
    "tabpfn": ("tabpfnv2",),
    "xgboost": ("xgb", "xgbm", "xgb_tree"),
}

# These are also everyday words or settings (`resnet_lr_0.1`), so they count only at the start.
_WEAK = frozenset(
    {"ada", "ann", "cat", "cb", "dt", "et", "etc", "forest", "gb", "lr", "nb", "nn", "tree", "xt"}
    | {"cart", "extra", "logit", "logistic", "ranger", "deeplearning", "enet"}
)
# Beside another algorithm, as in `logreg_lasso`, these name its penalty.
_PENALTIES = frozenset({"lasso", "elastic_net"})
_BOOSTERS = frozenset({"adaboost", "catboost", "gradient_boosting", "lightgbm", "xgboost"})
_FILLERS = frozenset(
    {"oof", "test", "pred", "preds", "model", "my", "best", "tuned", "classif", "sklearn"}
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_]+")
_LONGEST_ALIAS = 5  # in words


def _key(words: list[str]) -> str:
    return "".join(words).removesuffix("classifier").removesuffix("regressor")


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


_BY_KEY = {
    _key(_words(alias)): algorithm
    for algorithm, aliases in ALIASES.items()
    for alias in (algorithm, *aliases)
}


@lru_cache(maxsize=4096)
def canonical_name(name: str) -> str:
    """The algorithm that `name` is an alias of, or else `name` itself."""
    return _BY_KEY.get(_key(_words(name)), name)


@lru_cache(maxsize=4096)
def recognise_algorithm(name: str) -> str | None:
    """The algorithm in a model's name, such as `lgbm_v2`. None if it names none, or several."""
    words = _words(name)
    while words and (words[0] in _FILLERS or words[0].isdigit()):
        del words[0]
    keys = _aliases_in(words)
    keys = {at: key for at, key in keys.items() if _BY_KEY[key] not in _PENALTIES} or keys
    strong = {_BY_KEY[key] for key in keys.values() if key not in _WEAK}
    found = strong or ({_BY_KEY[key] for key in keys.values()} if 0 in keys else set())
    if len(found) != 1:
        return None
    algorithm = found.pop()
    if algorithm not in _BOOSTERS and {"boost", "boosted"}.intersection(words):
        return None  # as in LogitBoost: another algorithm, which boosts this one
    if algorithm == "svm_rbf" and {"poly", "polynomial", "sigmoid"}.intersection(words):
        return None
    return "svm_linear" if algorithm == "svm_rbf" and "linear" in words else algorithm


def _aliases_in(words: list[str]) -> dict[int, str]:
    """The longest aliases, left to right, by the position of their first word."""
    keys, start = {}, 0
    while start < len(words):
        stops = range(min(len(words), start + _LONGEST_ALIAS), start, -1)
        stop = next((stop for stop in stops if _key(words[start:stop]) in _BY_KEY), None)
        if stop is not None:
            keys[start] = _key(words[start:stop])
        start = stop or start + 1
    return keys
