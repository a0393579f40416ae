"""The client's calls that put combiners to use."""

import warnings
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from stackweights.client.connection import Connection
from stackweights.client.encoding import (
    JSON,
    NPZ,
    document_of,
    encode_json,
    encode_npz,
    is_small,
    name_listed_models,
    refuse_code,
    starts_with_array,
)
from stackweights.client.resources import Combiners, Record
from stackweights.combiner.combiner import Combiner
from stackweights.core.dataset import Expected, Floats, Label
from stackweights.core.errors import InputError
from stackweights.core.fields import Fields
from stackweights.fitting.evaluating import Evaluation, listed_combiners
from stackweights.inputs.arrays import is_series, record_if_row
from stackweights.inputs.row_fields import check_indexes_agree


class Applying:
    _connection: Connection
    combiners: Combiners

    def predict(
        self,
        combiner: Combiner | str,
        scores: Any,
        *,
        threshold: float | None = None,
        layout: str | None = None,
        missing: str | None = None,
    ) -> NDArray[Any]:
        """The labels or numbers, from a combiner or the stored one with this id or reference."""
        answer = self._predict(
            combiner, scores, threshold=threshold, layout=layout, missing=missing
        )
        return _labels_of(answer) if "labels" in answer else _floats(answer["predictions"])

    def predict_proba(
        self,
        combiner: Combiner | str,
        scores: Any,
        *,
        layout: str | None = None,
        missing: str | None = None,
    ) -> Floats:
        """[n, N] probabilities, in the order of the combiner's classes."""
        answer = self._predict(combiner, scores, layout=layout, missing=missing)
        return _floats(_part_of(answer, "probabilities", "predict"))

    def predict_with_proba(
        self,
        combiner: Combiner | str,
        scores: Any,
        *,
        threshold: float | None = None,
        layout: str | None = None,
        missing: str | None = None,
    ) -> tuple[NDArray[Any], Floats]:
        """The labels and the probabilities, from one request."""
        answer = self._predict(
            combiner, scores, threshold=threshold, layout=layout, missing=missing
        )
        probabilities = _floats(_part_of(answer, "probabilities", "predict"))
        return _labels_of(answer), probabilities

    def predict_sets(
        self,
        combiner: Combiner | str,
        scores: Any,
        coverage: float,
        *,
        layout: str | None = None,
        missing: str | None = None,
    ) -> list[list[Label]]:
        """For each row the classes that, at the rate `coverage`, include the true one."""
        Fields({"coverage": coverage}, "").require("coverage")
        answer = self._predict(combiner, scores, coverage=coverage, layout=layout, missing=missing)
        return list(_part_of(answer, "sets", "predict_interval"))

    def predict_interval(
        self,
        combiner: Combiner | str,
        scores: Any,
        coverage: float,
        *,
        layout: str | None = None,
        missing: str | None = None,
    ) -> tuple[Floats, Floats]:
        """[n] lower and upper ends that, at the rate `coverage`, hold the true number."""
        Fields({"coverage": coverage}, "").require("coverage")
        answer = self._predict(combiner, scores, coverage=coverage, layout=layout, missing=missing)
        return _floats(_part_of(answer, "lower", "predict_sets")), _floats(answer["upper"])

    def evaluate(self, combiners: Any, scores: Any, labels: Any, **options: Any) -> Evaluation:
        """As `stackweights.evaluate`, where text is a stored combiner's id or reference."""
        listed = listed_combiners(combiners)
        fields = {"scores": scores, "labels": labels, **options}
        check_indexes_agree(fields)
        refuse_code(options.get("metric"))
        fields["scores"] = self._by_name_if_listed(scores, listed[0], options.get("layout"))
        fields["combiners"] = [document_of(one) for one in listed]
        return cast(Evaluation, self._compute("/evaluate", fields))

    def _predict(self, combiner: Combiner | str, scores: Any, **options: Any) -> Any:
        check_indexes_agree({"scores": scores})
        scores = self._by_name_if_listed(scores, combiner, options.get("layout"))
        fields = {"combiner": document_of(combiner), "scores": scores, **options}
        answer = self._compute("/predict", fields, binary=not is_small(scores))
        for notice in answer.get("warnings", ()):
            warnings.warn(f"{notice['message']} [{notice['code']}]", UserWarning, stacklevel=3)
        return answer

    def _by_name_if_listed(self, scores: Any, combiner: object, layout: str | None) -> Any:
        if not (starts_with_array(scores) or is_series(scores)):
            return scores
        if isinstance(combiner, str):
            known = self.combiners.get(combiner).combiner
        else:
            known = Combiner.from_dict(document_of(combiner))
        scores = record_if_row(scores, known.models)
        return name_listed_models(scores, layout, Expected((), 0, known.models))

    def _compute(self, path: str, fields: Mapping[str, Any], binary: bool = True) -> Any:
        """A POST that changes nothing, and so may be repeated."""
        headers, body = (NPZ, encode_npz(fields)) if binary else (JSON, encode_json(fields))
        return self._connection.ask("POST", path, repeatable=True, headers=headers, body=body)


def _labels_of(answer: Record) -> NDArray[Any]:
    is_mixed = len(set(map(type, answer["classes"]))) > 1 and np.ndim(answer["labels"][0]) == 0
    return np.array(answer["labels"], dtype=object if is_mixed else None)


def _part_of(answer: Record, name: str, instead: str) -> Any:
    if name not in answer:
        predicted = "classes" if "classes" in answer else "numbers"
        message = f"This combiner predicts {predicted}, and gives no {name!r}. Use {instead}."
        raise InputError("wrong_problem", message, "combiner")
    return answer[name]


def _floats(values: object) -> Floats:
    return np.array(values, dtype=np.float64)
