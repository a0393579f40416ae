"""Comparing stored combiners, or documents, on fresh labelled rows."""

from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.fitting.evaluating import (
    EVALUATE_FIELDS,
    Entrant,
    check_comparable,
    label_of,
    listed_combiners,
    run_evaluation,
)
from stackweights.service.operations.documents import Submission, to_json
from stackweights.service.operations.loading import find_combiner
from stackweights.service.storage.database import Database


def check_fields(submission: Submission) -> None:
    """What can be refused without the combiners, whose references count when the work starts."""
    listed_combiners(submission.fields.get("combiners"))
    if not submission.files:
        Fields(submission.fields, "", EVALUATE_FIELDS).require("scores", "labels")


def evaluate(submission: Submission, database: Database, limits: Limits) -> bytes:
    entrants = []
    for position, given in enumerate(listed_combiners(submission.fields.get("combiners"))):
        loaded = find_combiner(database, given, "combiners")
        entrants.append(Entrant(label_of(given, position), loaded.combiner, loaded.id))
    fields = submission.without("combiners")
    if not submission.files:
        return to_json(run_evaluation(entrants, fields, limits))
    from stackweights.files import read_evaluation_files

    check_comparable(entrants)
    combiners = [entrant.combiner for entrant in entrants]
    upload = read_evaluation_files(submission.files, combiners, fields, limits)
    evaluation = run_evaluation(
        entrants, upload.fields, limits, upload.warnings, with_templates=True
    )
    return to_json({**evaluation, "columns": [role.to_dict() for role in upload.roles]})
