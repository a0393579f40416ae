"""Out-of-fold files as people bring them, around one table of clean predictions."""

import io
from dataclasses import dataclass

import numpy as np
import pandas as pd

from support.score_files import as_csv

NAMES = ["boost", "forest", "net"]


@dataclass
class Study:
    """Three calibrated models of two classes, the first the best."""

    n_rows: int = 360
    base_rate: float = 0.5
    seed: int = 5

    def __post_init__(self):
        self.rng = np.random.default_rng(self.seed)
        self.labels = (self.rng.random(self.n_rows) < self.base_rate).astype(int)
        gaps = np.array([2.0, 1.5, 1.1])
        noise = self.rng.normal(size=(self.n_rows, 3))
        prior = np.log(self.base_rate / (1 - self.base_rate))
        self.logits = (prior + gaps * (gaps * (self.labels[:, None] - 0.5) + noise)).round(4)
        self.scores = (1 / (1 + np.exp(-self.logits))).round(6)
        self.ids = np.arange(self.n_rows) + 100
        self.folds = self.rng.permutation(self.n_rows) % 3

    def frame(self, names=NAMES, **changes):
        """A change to None takes the column out."""
        columns = {"id": self.ids, "target": self.labels}
        columns |= dict(zip(names, self.scores.T, strict=True)) | changes
        return pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None})

    def votes(self, abstention):
        """Of which a third are `abstention`."""
        cast = (self.scores > 0.5).astype(int).astype(object)
        cast[np.random.default_rng(1).random(cast.shape) < 1 / 3] = abstention
        return dict(zip(NAMES, cast.T, strict=True))

    def fold_files(self, pattern, columns=("id", "target")):
        """`pattern` has places for `model` and `fold`."""
        return {
            pattern.format(model=name, fold=fold): rows[list(columns)].assign(pred=rows[name])
            for name in NAMES
            for fold, rows in self.frame().groupby(self.folds)
        }


def as_workbook(*sheets, **options):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as book:
        for number, frame in enumerate(sheets):
            frame.to_excel(book, sheet_name=f"page {number}", **{"index": False, **options})
    return buffer.getvalue()


def as_feather(frame):
    buffer = io.BytesIO()
    frame.to_feather(buffer)
    return buffer.getvalue()


def as_json_lines(frame):
    return frame.to_json(orient="records", lines=True).encode()


FORMATS = {
    "csv": as_csv,
    "xlsx": as_workbook,
    "feather": as_feather,
    "jsonl": as_json_lines,
    "parquet": lambda frame: frame.to_parquet(index=False),
}
