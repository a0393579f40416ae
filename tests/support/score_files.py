"""One set of predictions, as each tool writes it and as each program saves it."""

import csv
import gzip
import io
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from stackweights.core.limits import Limits
from stackweights.files import read_fit_files
from stackweights.fitting.request import parse_request
from support.simulated import simulate

MODELS = ("rf", "svm")
N_ROWS = 48


@dataclass
class Sample:
    """Clean arrays, and the frames that the tools' forms are built from."""

    classes: tuple
    scores: np.ndarray = field(init=False)
    labels: np.ndarray = field(init=False)

    def __post_init__(self):
        scores, self.codes = simulate(N_ROWS, len(MODELS), len(self.classes), seed=3)
        self.scores = np.round(scores * 4096) / 4096  # exact in binary and in short decimals
        self.scores[:, :, 0] = 1 - self.scores[:, :, 1:].sum(axis=2)
        self.labels = np.array(self.classes)[self.codes]
        self.ids = np.arange(N_ROWS) * 7 + 1001
        self.rows = np.arange(1, N_ROWS + 1)
        self.folds = np.random.default_rng(0).permutation(N_ROWS) % 4

    def by_class(self, j, heading="{}"):
        return {heading.format(name): self.scores[:, j, k] for k, name in enumerate(self.classes)}

    def by_number(self, j, heading="{}"):
        return {heading.format(k): self.scores[:, j, k] for k in range(len(self.classes))}

    def predicted(self, j):
        return np.array(self.classes)[self.scores[:, j].argmax(axis=1)]

    def wide(self):
        if len(self.classes) == 2:
            return {name: self.scores[:, j, 1] for j, name in enumerate(MODELS)}
        return self.by_class(0, "rf_{}") | self.by_class(1, "svm_{}")

    def narrow(self, j):
        return {"prediction": self.scores[:, j, 1]} if len(self.classes) == 2 else self.by_class(j)

    def labels_file(self):
        return shuffled({"id": self.ids, "target": self.labels}, 9)


def shuffled(columns, seed=0):
    return pd.DataFrame(columns).sample(frac=1, random_state=seed)


def as_csv(frame, **options):
    return pd.DataFrame(frame).to_csv(**{"index": False, **options}).encode()


def as_r_csv(frame):
    """R's write.csv: quoted text, and row names under an empty heading."""
    frame = pd.DataFrame(frame).set_axis([str(i + 1) for i in range(len(frame))])
    return frame.to_csv(quoting=csv.QUOTE_NONNUMERIC).encode()


def as_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def as_npz(**arrays):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def as_zip(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def sources(files):
    """Uploads from a dict of bytes, text, frames or dicts of columns."""
    return [
        (name, c if isinstance(c, bytes) else c.encode() if isinstance(c, str) else as_csv(c))
        for name, c in files.items()
    ]


def write(files):
    for name, content in sources(files):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def write_competition(sample):
    """`oof_rf.csv` and `oof_svm.csv` with labels, and `test_rf.csv` and `test_svm.csv` without."""
    for j, model in enumerate(MODELS):
        oof = shuffled({"id": sample.ids, "target": sample.labels, **sample.narrow(j)}, j)
        test = {"Id": [f"{i:06d}" for i in sample.ids], **sample.narrow(j)}
        write({f"oof_{model}.csv": oof, f"test_{model}.csv": shuffled(test) if j else test})


def read(files, **options):
    if "labels" in options:
        (options["labels"],) = sources(options["labels"])
    return read_fit_files(sources(files), options, Limits())


def request_of(files, **options):
    return parse_request(read(files, **options).fields, Limits())


def _text(frame, **options):
    return as_csv(frame, **options).decode()


def _excel(frame):
    return _text(frame, sep=";", decimal=",", lineterminator="\r\n")


def _with_empty_rows(frame):
    header, *rows = _text(frame).splitlines()
    commas = "," * (frame.shape[1] - 1)
    return "\n".join(["", header, "", *rows[:5], commas, "", *rows[5:], commas, commas, ""])


def _as_percentages(frame):
    fractions = frame.select_dtypes(float)
    return _text(frame.assign(**{name: [f"{100 * p}%" for p in frame[name]] for name in fractions}))


SAVED = {
    "plain": as_csv,
    "gzip": lambda f: gzip.compress(as_csv(f)),
    "zip": lambda f: as_zip(**{"scores.csv": as_csv(f)}),
    "parquet": lambda f: f.to_parquet(index=False),
    "parquet with the index": lambda f: f.to_parquet(),
    "semicolons": lambda f: as_csv(f, sep=";"),
    "semicolons and decimal commas": _excel,
    "quoted decimal commas": lambda f: as_csv(f, decimal=","),
    "tabs": lambda f: as_csv(f, sep="\t"),
    "tabs and decimal commas": lambda f: as_csv(f, sep="\t", decimal=","),
    "bars": lambda f: as_csv(f, sep="|"),
    "byte-order mark": lambda f: _text(f).encode("utf-8-sig"),
    "windows-1252": lambda f: _excel(f).encode("cp1252"),
    "utf-16": lambda f: _text(f, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda f: _text(f).encode("utf-16-be"),
    "crlf": lambda f: as_csv(f, lineterminator="\r\n"),
    "cr": lambda f: as_csv(f, lineterminator="\r"),
    "doubled line ends": lambda f: as_csv(f, lineterminator="\r\r\n"),
    "no last line end": lambda f: as_csv(f).rstrip(),
    "title": lambda f: f"Scores, by model, 3 March\n\n{_text(f)}",
    "padded title": lambda f: f"Scores{';' * (f.shape[1] - 1)}\r\n{_excel(f)}",
    "title in two cells": lambda f: f"Exported by,Finance\nRows,48\n\n{_text(f)}",
    "separator hint": lambda f: f"sep=;\r\n{_excel(f)}",
    "comments": lambda f: f"# written by train.py, run 3\n{_text(f)}# done\n",
    "empty rows": _with_empty_rows,
    "empty columns": lambda f: "".join(f",{line},,\n" for line in _text(f).splitlines()),
    "footer": lambda f: f"{_text(f)}\n48 rows selected\n",
    "spaces around cells": lambda f: _text(f).replace(",", " , "),
    "spaces before quotes": lambda f: _text(f, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "upper-case headings": lambda f: as_csv(f.rename(columns=lambda name: f" {name.upper()} ")),
    "all quoted": lambda f: as_csv(f, quoting=csv.QUOTE_ALL),
    "r write.csv": as_r_csv,
    "r write.table": lambda f: as_csv(
        f, sep=" ", index=True, index_label=False, quoting=csv.QUOTE_NONNUMERIC
    ),
    "joined end to end": lambda f: as_csv(f[:20]) + as_csv(f[20:]),
    "joined, the second with a mark": lambda f: as_csv(f[:20]) + _text(f[20:]).encode("utf-8-sig"),
    "percentages": _as_percentages,
    "exponents": lambda f: as_csv(f, float_format="%.12E"),
    "all at once": lambda f: gzip.compress(f"Résumé\r\n\r\n{_excel(f)};\r\n".encode("utf-16")),
}
