"""The examples of the interactive reference. A test sends each one."""

from typing import Any

_LABELS = ["ham", "spam"] * 10
_FOREST = [0.1, 0.9, 0.3, 0.6, 0.6, 0.8, 0.2, 0.4, 0.1, 0.7]
_FOREST += [0.4, 0.9, 0.2, 0.8, 0.3, 0.45, 0.55, 0.7, 0.15, 0.85]
_SVM = [-1.2, 0.4, 0.3, 1.5, -0.9, 0.8, -0.2, 1.1, -1.6, -0.3]
_SVM += [-0.7, 0.9, 0.2, 0.6, -1.1, 1.3, -0.8, -0.1, -0.5, 1.7]

FITS: dict[str, Any] = {
    "One column for each model": {
        "scores": {"rf": _FOREST, "svm": _SVM},
        "labels": _LABELS,
        "positive_class": "spam",
    },
    "Decision profiles and a linear combiner": {
        "scores": [[[0.9, 0.1], [0.6, 0.4]], [[0.2, 0.8], [0.5, 0.5]]],
        "labels": ["ham", "spam"],
        "models": ["rf", "svm"],
        "classes": ["ham", "spam"],
        "method": {"name": "linear", "type": 2, "loss": "hinge", "lambda": 0.001},
    },
}

_COMBINER = {
    "format": 1,
    "kind": "linear",
    "method": {"name": "linear", "type": 1},
    "models": ["rf", "svm"],
    "classes": ["ham", "spam"],
    "required_models": ["rf", "svm"],
    "weights": [0.7, 0.3],
}

UPLOADS: dict[str, Any] = {"Under a name": {"combiner": _COMBINER, "name": "spam"}}

EVALUATIONS: dict[str, Any] = {
    "Two combiners": {
        "combiners": [_COMBINER, _COMBINER | {"weights": [0.4, 0.6]}],
        "scores": {"rf": _FOREST, "svm": _FOREST[2:] + _FOREST[:2]},
        "labels": _LABELS,
    },
}

PREDICTIONS: dict[str, Any] = {
    "With the combiner itself": {
        "combiner": _COMBINER,
        "scores": {"rf": [[0.8, 0.2], [0.3, 0.7]], "svm": [[0.6, 0.4], [0.45, 0.55]]},
    },
}
