"""Terms as a chain of common table expressions, so that a shared value is computed once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from stackweights.exports.sql_terms import Binding, Expression, Term
from stackweights.formulas.graph import Names, count_uses


class Steps:
    """Step 1 reads `sources` from the user's table. A value that is used twice becomes a column of
    the first step that can compute it, and is handed on as long as a later step needs it.

    A `narrow` chain has no such column for each score, and repeats the formula instead.
    """

    def __init__(
        self, sources: Sequence[Expression], outputs: Sequence[Expression], *, narrow: bool
    ) -> None:
        self._names: dict[Expression, str] = {}
        self._step: dict[Expression, int] = {}
        self._last_read: dict[Expression, int] = {}
        names, from_table = Names(), set(sources)
        for value, uses in count_uses(outputs).items():
            is_shared = uses > 1 and not (narrow and value.per_score)
            if value in from_table or (is_shared and not self._is_cheap(value)):
                self._step[value] = self._schedule([value])
                self._names[value] = names.take(value.name or "term")
        self.count = self._schedule(outputs, least=max(self._step.values()) + 1) - 1
        self._columns: dict[int, list[Expression]] = defaultdict(list)
        for value, first in self._step.items():
            for step in range(first, self._last_read[value]):
                self._columns[step].append(value)

    @property
    def most_columns(self) -> int:
        return max(map(len, self._columns.values()))

    def columns(self, step: int) -> tuple[list[str], list[str]]:
        """The columns that a step hands on, and those that it computes."""
        handed_on = [self._names[v] for v in self._columns[step] if self._step[v] < step]
        computed = [v for v in self._columns[step] if self._step[v] == step]
        return handed_on, [f"{self.write(v)} AS {self._names[v]}" for v in computed]

    def write(self, value: Expression) -> str:
        return value.template.format(*(self._write_part(part, value) for part in value.parts))

    def _write_part(self, part: Term, whole: Expression) -> str:
        if not isinstance(part, Expression):
            return repr(part)
        if part in self._names:
            return self._names[part]
        return f"({self.write(part)})" if part.binding < whole.needs else self.write(part)

    def _is_cheap(self, value: Expression) -> bool:
        """One operator between columns costs less to repeat than a step does."""
        is_operator = value.binding < Binding.TIGHT and len(value.parts) == 2
        return is_operator and all(operand in self._names for operand in value.operands)

    def _schedule(self, values: Sequence[Expression], least: int = 1) -> int:
        """The first step that has all the columns that the values read."""
        read = {column for value in values for column in self._columns_read(value)}
        step = max([least, *(self._step[column] + 1 for column in read)])
        for column in read:
            self._last_read[column] = max(self._last_read.get(column, 0), step)
        return step

    def _columns_read(self, value: Expression) -> Iterator[Expression]:
        for operand in dict.fromkeys(value.operands):
            if operand in self._step:
                yield operand
            else:
                yield from self._columns_read(operand)
