"""What a fit would take each file and column for, to be shown before it runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from stackweights.core.errors import InputError, Notice
from stackweights.core.limits import Limits
from stackweights.files.roles import RequestFields, Role
from stackweights.files.scores.fitting import read_loaded
from stackweights.files.scores.loading import load
from stackweights.files.scores.options import split_options
from stackweights.files.scores.sheets import Sheet
from stackweights.files.sources import Source


@dataclass(frozen=True)
class Preview:
    """With an `error`, the roles are those given until then, and the rest are `unknown`."""

    forms: dict[str, str] = field(default_factory=dict)  # by file, its size and how it was saved
    roles: list[Role] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    error: InputError | None = None
    fields: RequestFields = field(default_factory=dict)


def preview_files(
    sources: Sequence[Source], options: Mapping[str, object], limits: Limits
) -> Preview:
    """Takes what `read_fit_files` takes, and answers where that would raise."""
    sheets: list[Sheet] = []
    try:
        file_options, fields = split_options(options)
        sheets, found_bundles = load(sources, file_options, limits)
        found = read_loaded(sheets, found_bundles, file_options, fields, limits)
    except InputError as error:
        forms = {sheet.table.file: sheet.table.described for sheet in sheets}
        roles = [role for sheet in sheets for role in sheet.listed_roles("unknown")]
        return Preview(forms, roles, [], [w for sheet in sheets for w in sheet.warnings], error)
    models = found.fields.get("models", ())
    return Preview(
        found.forms, found.roles, list(map(str, models)), found.warnings, None, found.fields
    )
