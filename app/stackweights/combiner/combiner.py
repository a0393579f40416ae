"""The fitted combiner: a small document that alone turns scores into predictions."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.combiner.at_fit import AtFit
from stackweights.combiner.conformal import Conformal, require_coverage
from stackweights.combiner.document import read_recipe, write_recipe
from stackweights.combiner.one_row import RowReader
from stackweights.combiner.predicting import OPTIONS, answer_for, answer_for_row
from stackweights.combiner.shift import Summary
from stackweights.core.dataset import Floats
from stackweights.core.documents import read_document, write_bytes
from stackweights.core.errors import InputError
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.target import Label
from stackweights.exports import export_combiner, format_of
from stackweights.formulas.decision import Threshold
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.arrays import record_if_row
from stackweights.problems.problem import Answer


@dataclass(frozen=True, eq=False, repr=False)
class Combiner:
    """A fitted combiner. Get one from `stackweights.fit`, `Combiner.load` or `from_dict`.

    Scores come in any form that `fit` takes. By model name they are matched by name, and
    models outside `required_models` may be left out; a bare array follows `models`.
    """

    method: dict[str, Any]
    # For use inside the package; `to_dict` is their stable form.
    _recipe: Recipe
    _states_problem: bool = True  # a document of 0.1.0 does not, and is written back as it came
    _at_fit: AtFit | None = None
    _summaries: Mapping[str, Summary] = field(default_factory=dict)
    _conformal: Conformal | None = None

    @property
    def problem(self) -> str:
        return self._recipe.target.problem

    @property
    def kind(self) -> str:
        return self._recipe.formula.kind

    @property
    def models(self) -> tuple[str, ...]:
        return self._recipe.models

    @property
    def score_types(self) -> tuple[str, ...]:
        return tuple(self._recipe.given_types.values())

    @property
    def classes(self) -> tuple[Label, ...]:
        """Empty where numbers are predicted."""
        return self._recipe.classes

    @property
    def levels(self) -> tuple[float, ...]:
        """Empty unless quantiles are predicted."""
        return self._recipe.target.levels

    @property
    def positive_class(self) -> Label:
        self._require_classes()
        return self.classes[self._recipe.target.positive]

    @property
    def threshold(self) -> float | None:
        """The fitted threshold on the positive class's probability, if the rule has one."""
        decision = self._recipe.decision
        return decision.threshold if isinstance(decision, Threshold) else None

    @property
    def required_models(self) -> tuple[str, ...]:
        """The models whose scores prediction needs."""
        return self._recipe.required_models

    @property
    def weights(self) -> Floats | None:
        """[M], [M, N] or [N, M, N]. None for a blend: read the report's `importance`."""
        weights = self._recipe.formula.to_dict().get("weights")
        return None if weights is None else np.array(weights)

    def predict(
        self,
        scores: Any,
        *,
        threshold: float | None = None,
        layout: str | None = None,
        missing: str | None = None,
    ) -> NDArray[Any]:
        """The predicted numbers, or labels by the decision rule.

        With two classes, `threshold` on the positive one's probability overrides that rule. With
        `missing="skip"`, any model may be left out or have NaN, as when it is down.
        """
        answer = self._warning_answer(scores, threshold=threshold, layout=layout, missing=missing)
        return answer["labels"] if "labels" in answer else answer["predictions"]

    def predict_proba(
        self, scores: Any, *, layout: str | None = None, missing: str | None = None
    ) -> Floats:
        """[n, N] probabilities, in the order of `classes`."""
        self._require_classes()
        return self._warning_answer(scores, layout=layout, missing=missing)["probabilities"]

    def predict_with_proba(
        self,
        scores: Any,
        *,
        threshold: float | None = None,
        layout: str | None = None,
        missing: str | None = None,
    ) -> tuple[NDArray[Any], Floats]:
        """The labels and the probabilities, from one pass over the scores."""
        self._require_classes()
        answer = self._warning_answer(scores, threshold=threshold, layout=layout, missing=missing)
        return answer["labels"], answer["probabilities"]

    def predict_sets(
        self, scores: Any, coverage: float, *, layout: str | None = None, missing: str | None = None
    ) -> list[list[Label]]:
        """For each row the classes that, at the rate `coverage`, include the true one."""
        require_coverage(coverage, self._recipe.target, "sets")
        return self._warning_answer(scores, coverage=coverage, layout=layout, missing=missing)[
            "sets"
        ]

    def predict_interval(
        self, scores: Any, coverage: float, *, layout: str | None = None, missing: str | None = None
    ) -> tuple[Floats, Floats]:
        """[n] lower and upper ends that, at the rate `coverage`, hold the true number."""
        require_coverage(coverage, self._recipe.target, "intervals")
        answer = self._warning_answer(scores, coverage=coverage, layout=layout, missing=missing)
        return answer["lower"], answer["upper"]

    def _require_classes(self) -> None:
        if not self.classes:
            message = f"A {self.problem} combiner has no classes or probabilities. Use predict."
            raise InputError("wrong_problem", message, "combiner")

    def _warning_answer(self, scores: Any, **options: object) -> Answer:
        answer = self._answer({"scores": record_if_row(scores, self.models), **options})
        for notice in answer["warnings"]:
            warnings.warn(f"{notice.message} [{notice.code}]", UserWarning, stacklevel=3)
        return answer

    def _answer(self, fields: Mapping[str, object], limits: Limits | None = None) -> Answer:
        """What `POST /predict` answers to these fields."""
        limits = limits or Limits.from_environment(["cells"])
        reader = self._row_reader
        if reader and all(fields.get(name) is None for name in OPTIONS):
            row = reader.read(fields.get("scores"))
            if row is not None and row.values.size <= limits.cells:
                return answer_for_row(reader.recipe, row)
        return answer_for(
            self._recipe, self._summaries, self._conformal, Fields(fields, ""), limits
        )

    @cached_property
    def _row_reader(self) -> RowReader | None:
        return RowReader.of(self._recipe)

    def to_dict(self) -> dict[str, Any]:
        """The JSON document, which every later release reads."""
        recipe = write_recipe(self._recipe)
        if not self._states_problem:
            del recipe["problem"]
        if self._summaries:
            recipe["score_summaries"] = {m: one.to_dict() for m, one in self._summaries.items()}
        if self._conformal:
            recipe["conformal"] = self._conformal.to_dict()
        if self._at_fit:
            recipe["at_fit"] = self._at_fit.to_dict()
        return {"format": recipe["format"], "kind": self.kind, "method": self.method, **recipe}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> "Combiner":
        """Read and check a combiner's document, or the whole answer of a fit."""
        fields = Fields(document, "combiner")
        if "combiner" in fields and "format" not in fields:
            fields = Fields(fields.values["combiner"], "combiner")
        recipe = read_recipe(fields)
        at_fit = None
        if "at_fit" in fields:
            at_fit = AtFit.from_fields(fields.nested("at_fit"), len(recipe.models))
        given, width = fields.nested("score_summaries"), recipe.target.width
        summaries = {name: Summary.from_fields(given.nested(name), width) for name in given.values}
        method = dict(fields.nested("method").values)
        conformal = None
        if "conformal" in fields:
            conformal = Conformal.from_fields(fields.nested("conformal"), recipe.target)
        return cls(method, recipe, "problem" in fields, at_fit, summaries, conformal)

    def save(self, path: str | PathLike[str]) -> None:
        """As JSON, unless the file's ending names an export: .onnx, .py or .sql."""
        self.export(path)

    def export(
        self, path: str | PathLike[str], format: str | None = None, *, missing: str | None = None
    ) -> None:
        """Write it as onnx, python, sql or json; by default as the file's ending says.

        With `missing="skip"` the export takes gaps, even if the fit did not.
        """
        write_bytes(path, [export_combiner(self, format or format_of(path), missing)])

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Combiner":
        """Read a file that `Combiner.save` or `FitResult.save` wrote."""
        return cls.from_dict(read_document(path))

    def __reduce__(self) -> tuple[object, ...]:
        # As its document, so that a pickle does not depend on the package's inner classes.
        return type(self).from_dict, (self.to_dict(),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Combiner) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        target = f"{len(self.classes)} classes" if self.classes else self.problem
        return (
            f"<Combiner {self.method.get('name', self.kind)}: uses {len(self.required_models)} of "
            f"{len(self.models)} models, for {target}>"
        )
