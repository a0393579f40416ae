"""What the pages do with dropped files: show how a fit would read them, and predict as a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

from stackweights.combiner.predicting import PREDICT_FIELDS
from stackweights.core.errors import InputError, Notice
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.fitting.request import FitRequest, parse_request
from stackweights.service.operations.documents import Submission
from stackweights.service.operations.loading import Loaded

if TYPE_CHECKING:
    from stackweights.files import Preview

_SAMPLE_ROWS = 5
_SAMPLE_COLUMNS = 12


class Message(TypedDict):
    """In `template`, options are still marked, for the page to name its controls."""

    code: str
    template: str


@dataclass(frozen=True)
class ReadFile:
    name: str
    form: str
    columns: list[dict[str, object]]


@dataclass(frozen=True)
class Task:
    problem: str
    rows: int
    unlabelled: int
    models: int
    classes: int
    levels: int


@dataclass(frozen=True)
class Reading:
    """It has a `task` if a fit could start, and else an `error`."""

    files: list[ReadFile]
    task: Task | None
    warnings: list[Message]
    error: Message | None


@dataclass(frozen=True)
class PredictionTable:
    csv: str
    rows: int
    headings: list[str]  # of the `sample`, which is the table's top left corner
    sample: list[list[object]]
    warnings: list[Message]


def preview(submission: Submission, limits: Limits) -> Reading:
    from stackweights.files import FileInput, preview_files

    found = preview_files(submission.files, submission.fields, limits)
    task, warnings, error = None, found.warnings, found.error
    if error is None:
        try:
            request = parse_request(found.fields, limits)
            upload = FileInput(found.fields, found.roles, warnings, found.forms)
            task, warnings = _task_of(request), upload.warnings_with(request.warnings)
        except InputError as refusal:
            error = refusal
    why_not = None if error is None else _messages([error])[0]
    return Reading(_files_of(found), task, _messages(warnings), why_not)


def predict_table(submission: Submission, loaded: Loaded, limits: Limits) -> PredictionTable:
    from stackweights.files import read_predict_files
    from stackweights.files.predictions import CsvWriter, answer_frame

    combiner = loaded.combiner
    upload = read_predict_files(submission.files, combiner, submission.without("combiner"), limits)
    answer = combiner._answer(Fields(upload.fields, "", PREDICT_FIELDS).values, limits)
    n_rows = len(answer["labels"] if "labels" in answer else answer["predictions"])
    if any(len(ids) != n_rows for ids in upload.id_columns.values()):
        message = f"The ids are not one for each of the {n_rows:,} rows. Check «id_column»."
        raise InputError("length_mismatch", message, "id_column")
    frame, warnings = (
        answer_frame(answer, upload.id_columns),
        [*upload.warnings, *answer["warnings"]],
    )
    if unscored := len(answer.get("fallback_rows", ())):
        message = f"No model scored {unscored:,} of the rows. They get the base rate."
        warnings.append(Notice("fallback_rows", message))
    corner = [column[:_SAMPLE_ROWS].to_pylist() for column in frame.columns[:_SAMPLE_COLUMNS]]
    return PredictionTable(
        b"".join(CsvWriter(verbatim=False).chunks(iter([frame]))).decode(),
        n_rows,
        frame.column_names[:_SAMPLE_COLUMNS],
        list(map(list, zip(*corner, strict=True))),
        _messages(warnings),
    )


def _files_of(found: "Preview") -> list[ReadFile]:
    files = {name: ReadFile(name, form, []) for name, form in found.forms.items()}
    for role in found.roles:
        files[role.file].columns.append(role.to_dict() | {"reason": role.reason})
    return list(files.values())


def _task_of(request: FitRequest) -> Task:
    data, target = request.data, request.data.target
    unlabelled = 0 if data.unlabelled is None else len(data.unlabelled)
    sizes = (data.n_rows, unlabelled, data.n_models, len(target.classes), len(target.levels))
    return Task(target.problem, *sizes)


def _messages(notices: Iterable[Notice | InputError]) -> list[Message]:
    return [{"code": one.code, "template": one.worded("«{}»".format)} for one in notices]
