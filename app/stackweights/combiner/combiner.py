"""The fitted combiner: a small document that alone turns scores into predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Expected, Floats, Label
from stackweights.core.documents import read_document, write_document
from stackweights.core.errors import InputError, show_all
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.formulas.blend import BlendFormula
from stackweights.formulas.decision import Decision
from stackweights.formulas.formula import Formula, apply_in_blocks
from stackweights.formulas.linear import LinearFormula
from stackweights.formulas.rule import RuleFormula
from stackweights.inputs.checks import refuse_swapped_axes
from stackweights.inputs.classification import (
    check_indexes_agree,
    read_model_names,
    read_positive,
    read_score_types,
)
from stackweights.inputs.labels import read_classes
from stackweights.inputs.layouts import LAYOUTS, arrange
from stackweights.inputs.scores import assemble

FORMAT = 1
_KINDS: dict[str, type[Formula]] = {
    formula.kind: formula for formula in (LinearFormula, RuleFormula, BlendFormula)
}


@dataclass(frozen=True, eq=False, repr=False)
class Combiner:
    """A fitted combiner. Get one from `stackweights.fit`, `Combiner.load` or `from_dict`.

    Scores come in any form that `fit` takes. By model name they are matched by name, and
    models outside `required_models` may be left out; a bare array follows `models`.
    """

    method: dict[str, Any]
    models: tuple[str, ...]
    classes: tuple[Label, ...]
    score_types: tuple[str, ...]
    # For use inside the package; `to_dict` is their stable form.
    _positive: int
    _formula: Formula
    _decision: Decision

    @property
    def kind(self) -> str:
        return self._formula.kind

    @property
    def positive_class(self) -> Label:
        return self.classes[self._positive]

    @property
    def threshold(self) -> float | None:
        """The fitted threshold on the positive class's probability, if the rule has one."""
        return self._decision.threshold

    @property
    def required_models(self) -> tuple[str, ...]:
        """The models whose scores prediction needs."""
        return tuple(self.models[j] for j in np.flatnonzero(self._formula.used()))

    @property
    def weights(self) -> Floats | None:
        """[M], [M, N] or [N, M, N]. None for a blend: read the report's `importance`."""
        has_weights = isinstance(self._formula, LinearFormula | RuleFormula)
        return np.array(self._formula.to_dict()["weights"]) if has_weights else None

    def predict_proba(self, scores: Any, *, layout: str | None = None) -> Floats:
        """[n, N] probabilities, in the order of `classes`."""
        return self.predict_with_proba(scores, layout=layout)[1]

    def predict(
        self, scores: Any, *, threshold: float | None = None, layout: str | None = None
    ) -> NDArray[Any]:
        """[n] labels by the decision rule, or by `threshold` on the positive of two classes."""
        return self.predict_with_proba(scores, threshold=threshold, layout=layout)[0]

    def predict_with_proba(
        self, scores: Any, *, threshold: float | None = None, layout: str | None = None
    ) -> tuple[NDArray[Any], Floats]:
        """The labels and the probabilities, from one pass over the scores."""
        options = Fields({"scores": scores, "threshold": threshold, "layout": layout}, "")
        options.require("scores")
        decision = self._decision_for(options)
        values = self._read_scores(scores, options.choice("layout", LAYOUTS, None))
        with np.errstate(all="ignore"):
            class_scores, probabilities = apply_in_blocks(self._formula, values, self.score_types)
            positions = decision.decide(class_scores, probabilities, self._positive)
        if not np.isfinite(probabilities).all():
            message = "The combiner's weights overflow on these scores. Fit it again."
            raise InputError("invalid_combiner", message, "combiner")
        is_mixed = len(set(map(type, self.classes))) > 1
        return np.array(self.classes, dtype=object if is_mixed else None)[positions], probabilities

    def _decision_for(self, options: Fields) -> Decision:
        if "threshold" not in options:
            return self._decision
        if len(self.classes) != 2:
            options.refuse("threshold", f"It needs two classes, not {len(self.classes)}: omit it.")
        return Decision(threshold=options.number("threshold", None, minimum=0, maximum=1))

    def _read_scores(self, scores: Any, layout: str | None) -> Floats:
        check_indexes_agree({"scores": scores})
        needed = frozenset(self.required_models)
        expected = Expected(self.classes, self._positive, self.models, needed=needed)
        arranged = arrange(scores, layout, expected)
        n_rows = next(len(part) for part in arranged.parts if part is not None)
        cells = n_rows * len(self.models) * len(self.classes)
        Limits.from_environment().check("cells", cells, "scores", "Predict in batches.")
        if arranged.block is not None and layout is None:
            refuse_swapped_axes(arranged.block)
        types = dict(zip(self.models, self.score_types, strict=True))
        return assemble(arranged, expected, types).values

    def to_dict(self) -> dict[str, Any]:
        """The JSON document, which every later release reads."""
        return {
            "format": FORMAT,
            "kind": self.kind,
            "method": self.method,
            "models": list(self.models),
            "classes": list(self.classes),
            "positive_class": self.positive_class,
            "score_types": dict(zip(self.models, self.score_types, strict=True)),
            "required_models": list(self.required_models),
            **self._formula.to_dict(),
            "decision": self._decision.to_dict(),
        }

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> "Combiner":
        """Read and check a combiner's document, or the whole answer of a fit."""
        fields = Fields(document, "combiner")
        if "combiner" in fields and "format" not in fields:
            fields = Fields(fields.values["combiner"], "combiner")
        fields.require("format")
        if fields.integer("format", FORMAT, minimum=1) > FORMAT:
            fields.refuse("format", f"This release reads format {FORMAT}. Upgrade Stackweights.")
        fields.require("kind", "models", "classes")
        kind = fields.text("kind", "")
        if kind not in _KINDS:
            fields.refuse("kind", f"This release knows {show_all(_KINDS)}. Upgrade Stackweights.")
        models = read_model_names(fields)
        classes = read_classes(fields.values["classes"], "combiner.classes")
        limits = Limits.from_environment()
        limits.check("models", len(models), "combiner.models")
        limits.check("classes", len(classes), "combiner.classes")
        types = read_score_types(fields, models)
        formula = _KINDS[kind].from_fields(fields, len(models), len(classes))
        if not formula.used().any():
            message = "Every weight of the combiner is zero. Fit it again."
            raise InputError("invalid_combiner", message, "combiner")
        return cls(
            method=dict(fields.nested("method").values),
            models=models,
            classes=classes,
            score_types=tuple(types.get(name, "probability") for name in models),
            _positive=read_positive(fields, classes),
            _formula=formula,
            _decision=Decision.from_fields(fields.nested("decision"), len(classes)),
        )

    def save(self, path: str | PathLike[str]) -> None:
        write_document(path, self.to_dict())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Combiner":
        """Read a file that `Combiner.save` or `FitResult.save` wrote."""
        return cls.from_dict(read_document(path))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Combiner) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return (
            f"<Combiner {self.method.get('name', self.kind)}: uses {len(self.required_models)} of "
            f"{len(self.models)} models, for {len(self.classes)} classes>"
        )
