"""Checks that the three exports of a combiner with classes answer as the library does."""

import numpy as np
import onnxruntime

from stackweights.exports import export_combiner
from support import runtimes


def assert_exports_agree(combiner, by_model, database, missing=None):
    """`by_model` has [n] numbers or [n, classes] scores, with NaN for gaps."""
    labels, probabilities = combiner.predict_with_proba(by_model, missing=missing)
    onnx, python, sql = (export_combiner(combiner, to, missing) for to in ("onnx", "python", "sql"))
    width = max(np.size(part[0]) for part in by_model.values())
    parts = [
        part if part.ndim == 2 else part.repeat(width).reshape(-1, width)
        for part in by_model.values()
    ]
    tensor = np.stack(parts, axis=1)
    session = onnxruntime.InferenceSession(onnx, providers=["CPUExecutionProvider"])
    found = [
        session.run(None, {"scores": tensor if width > 1 else tensor[:, :, 0]}),
        runtimes.run_python(python, by_model),
    ]
    columns = {}
    for model, part in by_model.items():
        names = [model] if part.ndim == 1 else [f"{model}_{name}" for name in combiner.classes]
        cells = np.where(np.isnan(part), None, part).reshape(len(part), -1)
        columns |= zip(names, cells.T.tolist(), strict=True)
    for _, rows in (
        runtimes.query_sqlite(sql, columns),
        runtimes.query_postgres(database, sql, columns),
    ):
        table, size = np.array(rows, dtype=object)[:, 1:], len(combiner.classes)
        found.append((table[:, :-size].reshape(labels.shape), table[:, -size:].astype(float)))
    for their_labels, theirs in found:
        np.testing.assert_allclose(theirs, probabilities, atol=1e-9)
        np.testing.assert_array_equal(their_labels, labels)
