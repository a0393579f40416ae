"""scikit-learn's conventions for an estimator that holds a list of named estimators."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from stackweights.core.errors import InputError, show, show_all, suggest
from stackweights.core.fields import Fields
from stackweights.estimator.members import weight_parameter
from stackweights.inputs.arrays import check_distinct

ROW_PARAMETERS = ("sample_weight", "groups", "time")


class Composition(BaseEstimator):  # type: ignore[misc]
    """Nested parameters, tags and metadata routing for `estimators`."""

    estimators: Any

    def get_params(self, deep: bool = True) -> dict[str, object]:
        params: dict[str, object] = super().get_params(deep=False)
        for name, estimator in self._pairs() if deep else ():
            params[name] = estimator
            if hasattr(estimator, "get_params") and not isinstance(estimator, type):
                inner = estimator.get_params().items()
                params |= {f"{name}__{key}": value for key, value in inner}
        return params

    def set_params(self, **params: Any) -> Self:
        """Also `rf=other` or `rf="drop"` to replace a model, and `rf__max_depth=3` to tune it."""
        self.estimators = params.pop("estimators", self.estimators)
        if any(name in params for name, _ in self._pairs()):
            self.estimators = [(name, params.pop(name, old)) for name, old in self._pairs()]
        super().set_params(**params)
        return self

    def get_metadata_routing(self) -> Any:
        router = MetadataRouter(owner=self).add_self_request(self)
        to_fit = MethodMapping().add(caller="fit", callee="fit")
        return router.add(method_mapping=to_fit, **self._kept())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = [
            get_tags(estimator).input_tags
            for estimator in self._kept().values()
            if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
        ]
        tags.input_tags.allow_nan = bool(inputs) and all(one.allow_nan for one in inputs)
        tags.input_tags.sparse = bool(inputs) and all(one.sparse for one in inputs)
        tags.input_tags.positive_only = any(one.positive_only for one in inputs)
        return tags

    def _pairs(self) -> list[tuple[str, BaseEstimator]]:
        """Empty when `estimators` is malformed: only `fit` may complain of that."""
        given = self.estimators if isinstance(self.estimators, list | tuple) else []
        are_pairs = all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in given)
        return list(given) if are_pairs and all(isinstance(n, str) for n, _ in given) else []

    def _kept(self) -> dict[str, BaseEstimator]:
        return {name: estimator for name, estimator in self._pairs() if estimator != "drop"}

    def _checked_estimators(self) -> dict[str, BaseEstimator]:
        kept = self._kept()
        if not kept:
            fix = "Give a list of named models, such as [('rf', forest), ('svm', svm)]."
            message = f"'estimators' is {show(self.estimators)}, with no named model. {fix}"
            raise InputError("invalid_value", message, "estimators")
        check_distinct((name for name, _ in self._pairs()), "estimators")
        for name, _ in self._pairs():
            if "__" in name or name in self.get_params(deep=False):
                message = f"The name {show(name)} has '__' in it, or is a parameter's. Rename it."
                raise InputError("invalid_value", message, "estimators")
        for name, estimator in kept.items():
            if isinstance(estimator, type) or not hasattr(estimator, "predict"):
                message = f"{show(name)} is {show(estimator)}. Give an instance of an estimator."
                raise InputError("invalid_estimator", message, "estimators")
        return kept

    def _route(self, params: Mapping[str, object], is_prefit: bool) -> dict[str, dict[str, object]]:
        """Each model's keywords for `fit`. Those addressed to it by name have the last word."""
        shared = {key: value for key, value in params.items() if "__" not in key}
        routed = self._share(shared, is_prefit)
        for key in params.keys() - shared.keys():
            name, option = key.split("__", 1)
            if is_prefit:
                message = f"{show(key)} is for a model's fit, but 'cv' is prefit. Remove it."
                raise InputError("invalid_value", message, "cv")
            if name not in dict(self._pairs()):
                fix = suggest(name, self._kept())
                message = f"{show(key)} is for {show(name)}, which is not a model. {fix}"
                raise InputError("unknown_field", message, "estimators")
            routed.get(name, {})[option] = params[key]
        return routed

    def _share(self, params: Mapping[str, object], is_prefit: bool) -> dict[str, dict[str, object]]:
        kept = self._kept()
        if get_config()["enable_metadata_routing"] and not is_prefit:
            routed = process_routing(self, "fit", **params)
            return {name: dict(routed[name]["fit"]) for name in kept}
        weights = Fields(params, "", ROW_PARAMETERS).values.get("sample_weight")
        keywords = {
            name: weight_parameter(estimator)
            for name, estimator in kept.items()
            if not (weights is None or is_prefit or isinstance(estimator, FrozenEstimator))
        }
        if unweighted := [name for name, keyword in keywords.items() if keyword is None]:
            message = f"{show_all(unweighted)} cannot take 'sample_weight', and learned without it."
            warnings.warn(f"{message} The combiner still uses it.", UserWarning, stacklevel=4)
        return {name: {key: weights} if (key := keywords.get(name)) else {} for name in kept}
