"""Whether scores may be missing, and which cells say so."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.fields import Fields, as_list, single
from stackweights.files.roles import RequestFields
from stackweights.files.scores.sheets import Sheet
from stackweights.files.tables.numbers import MISSING_WORDS


@dataclass(frozen=True)
class Gaps:
    are_allowed: bool
    abstain: object = None
    are_implied: bool = False  # by the form of a file, and by no option

    @classmethod
    def of(cls, fields: RequestFields, sheets: Sequence[Sheet]) -> "Gaps":
        missing = Fields(fields, "").choice("missing", ("error", "skip"), None)
        abstain = single(fields.get("abstain"))
        if missing is None and abstain is None and any(s.form != "plain" for s in sheets):
            return cls(True, are_implied=True)
        return cls(missing == "skip" or abstain is not None, abstain)

    def blank_scores(self, sheets: Sequence[Sheet], classes: object) -> None:
        """So that an abstention is taken neither for a class nor for a margin."""
        if not self.are_allowed:
            return
        words = self._words(classes) | ({str(self.abstain)} if self.abstain is not None else set())
        for sheet in sheets:
            for column in () if sheet.is_for_labels else (*sheet.free, *sheet.forced):
                column.blank(words, self._number)

    def blank_labels(self, sheets: Sequence[Sheet], classes: object) -> None:
        for sheet in sheets if self.are_allowed else ():
            for column in sheet.all_with("label"):
                column.blank(self._words(classes))

    def fields_for(self, arrays: Sequence[Floats]) -> RequestFields:
        """What the request must say beyond what it was given."""
        is_needed = self.are_implied and any(np.isnan(array).any() for array in arrays)
        return {"missing": "skip"} if is_needed else {}

    @staticmethod
    def _words(classes: object) -> frozenset[str]:
        return MISSING_WORDS - set(map(str, [] if classes is None else as_list(classes)))

    @property
    def _number(self) -> float | None:
        try:
            return float(str(self.abstain))
        except ValueError:
            return None
