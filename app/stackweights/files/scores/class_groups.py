"""Columns that are one model's scores for several classes, such as `rf_cat` and `rf_dog`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats, Label
from stackweights.files.names import says_score
from stackweights.files.tables.numbers import marks_that_fit
from stackweights.files.tables.table import Column

_GLANCE_ROWS = 2_000
# H2O writes `p0`, and R puts an `X` before a name that starts with a digit.
_JOINED_STEM = re.compile(r"(^|[\W_])(p|x|class|proba?|pred)$", re.IGNORECASE)
_OPENING_WORD = re.compile(r"^(p|probas?|probs?|preds?|scores?|oof)[_. ]", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*?)(0|[1-9]\d{0,3})", re.DOTALL | re.ASCII)
_WORDS_FOR_TWO = (("0", "false", "no", "neg", "negative"), ("1", "true", "yes", "pos", "positive"))
_CLEAR_CORRELATION = 0.5


@dataclass(frozen=True, eq=False)
class Group:
    stem: str  # what the columns' names share
    columns: dict[int, Column]  # by position in the classes
    is_by_position: bool = False  # the columns are numbered, and the classes are other numbers


class ClassNames:
    """Finds a class at the end, or else at the start, of a column's name."""

    def __init__(self, classes: Sequence[Label]) -> None:
        self.classes = classes
        self._exact = _unambiguous(
            [(text, k) for k, c in enumerate(classes) for text in _spellings(c)]
        )
        # Loosely, the `-1` of one class would be the `_1` of another.
        unsigned = ((text, k) for text, k in self._exact.items() if not re.match(r"[-+]\d", text))
        loose = [(_loosely(text), k) for text, k in unsigned]
        if list(classes) in ([0, 1], [-1, 1]):
            skipped = 1 if classes[0] == -1 else 0
            loose += [(word, k) for k in (0, 1) for word in _WORDS_FOR_TWO[k][skipped:]]
        self._loose = _unambiguous(loose)

    def split(self, name: str) -> tuple[str, int] | None:
        """The rest of the name, and the class's position. The longest class wins."""
        # R's make.names turns -1 into X.1.
        name = re.sub(r"^X\.(?=\d+$)", "X-", unicodedata.normalize("NFC", name))
        opened = name[:-1].rstrip("'\"") if name.endswith((")", "]", ".")) else name
        for text in dict.fromkeys((name, opened)):
            for cut in _word_starts(text):
                k = self._exact.get(text[cut:], self._loose.get(_loosely(text[cut:])))
                if k is not None:
                    return text[:cut], k
        return None

    def split_from_start(self, name: str) -> tuple[str, int] | None:
        for text in dict.fromkeys((_OPENING_WORD.sub("", name), name)):
            for cut in reversed(list(_word_starts(text))[1:]):
                if (k := self._loose.get(_loosely(text[: cut - 1]))) is not None:
                    return text[cut:], k
        return None


def _spellings(label: Label) -> Iterator[str]:
    if isinstance(label, bool | str):
        yield unicodedata.normalize("NFC", str(label))
    elif label % 1:
        yield str(label)
    else:
        yield from (f"{int(label)}", f"{int(label)}.0", f"{int(label):+}")


def _loosely(text: str) -> str:
    """R's make.names and spreadsheets change case and punctuation."""
    return re.sub(r"\W", "_", text.casefold())


def _unambiguous(pairs: Sequence[tuple[str, int]]) -> dict[str, int]:
    owners = defaultdict(set)
    for text, position in pairs:
        owners[text].add(position)
    return {text: min(positions) for text, positions in owners.items() if len(positions) == 1}


def _word_starts(name: str) -> Iterator[int]:
    for cut in range(max(0, len(name) - 200), len(name)):
        is_joined = not name[cut].isalpha() and _JOINED_STEM.search(name[:cut])
        if cut == 0 or not name[cut - 1].isalnum() or is_joined:
            yield cut


def find_groups(columns: Sequence[Column], names: ClassNames, trusts_names: bool) -> list[Group]:
    """Without `trusts_names`, the scores must look like one model's: `m_0`, `m_1` may be two."""
    n_classes = len(names.classes)
    columns = [c for c in columns if _may_be_scores(c)]
    families = numbered_families(columns)
    groups = [g for stem, family in families.items() if (g := _by_position(stem, family, names))]
    for split, fewest in ((names.split, 1), (names.split_from_start, n_classes)):
        taken = {column for group in groups for column in group.columns.values()}
        by_stem: dict[str, dict[int, Column]] = defaultdict(dict)
        for column in columns:
            if column not in taken and (found := split(column.name)):
                stem, k = found
                # A repeated heading starts a second group, which is then refused by its name.
                by_stem[stem + " " * (k in by_stem[stem])].setdefault(k, column)
        groups += [Group(stem, found) for stem, found in by_stem.items() if len(found) >= fewest]
    # Beside `0.1` and `10.0`, the heading `1.0` is a model's setting and not a class.
    if sum(bool(marks_that_fit(column.name)) for column in columns) > 1:
        groups = [g for g in groups if g.stem or not _is_lone_number(g)]
    return [
        g for g in groups if _is_one_model(g, names, len(families.get(g.stem, ())), trusts_names)
    ]


def _is_lone_number(group: Group) -> bool:
    return [bool(marks_that_fit(column.name)) for column in group.columns.values()] == [True]


def _may_be_scores(column: Column) -> bool:
    return column.numbers is not None or column.holds_broken_fractions


def numbered_families(columns: Sequence[Column]) -> dict[str, dict[int, Column]]:
    families: dict[str, dict[int, Column]] = defaultdict(dict)
    for column in columns:
        if match := _NUMBERED.fullmatch(column.name):
            families[match[1]].setdefault(int(match[2]), column)
    return families


def _by_position(stem: str, family: dict[int, Column], names: ClassNames) -> Group | None:
    """As many numbered columns as classes, where the numbers are not the classes themselves."""
    first, n_classes = min(family), len(names.classes)
    if len(family) != n_classes or max(family) != first + n_classes - 1 or (first > 1 and stem):
        return None
    named = [names.split(column.name) is not None for column in family.values()]
    if all(named):
        return None
    return Group(stem, {number - first: c for number, c in family.items()}, any(named))


def _is_one_model(group: Group, names: ClassNames, n_numbered: int, trusts_names: bool) -> bool:
    columns = list(group.columns.values())
    # A digit or a letter after a name may just as well tell two runs of a model apart.
    is_weak = all(len(c.name) - len(group.stem) < 2 or c.name[-1].isdigit() for c in columns)
    if len(columns) == 1:
        says_class = says_score(group.stem) or group.stem.lower() in ("p", "p_")
        is_bare_word = not group.stem and not columns[0].name.isdigit()
        return not is_weak or is_bare_word or (says_class and n_numbered <= 1)
    if trusts_names or any(column.numbers is None for column in columns):
        return True
    if len(names.classes) > 2:
        return not is_weak or any(c.has_fractions for c in columns) or are_shares(columns)
    return is_class_pair(columns, is_weak and not says_score(group.stem)) and (
        n_numbered <= 2 or are_shares(columns)
    )


def is_class_pair(columns: Sequence[Column], is_doubtful: bool) -> bool:
    """Two classes' scores move against each other, and two models' scores move together."""
    scores = _glance(columns)
    if len(scores) < 3 or are_shares(columns) or not scores.std(axis=0).all():
        return are_shares(columns) or not is_doubtful
    correlation = np.asarray(np.corrcoef(scores.T))[0, 1]
    are_probabilities = scores.min() >= 0 and scores.max() <= 1
    if is_doubtful:
        return bool(correlation < -_CLEAR_CORRELATION)
    return bool(correlation < 0 or not are_probabilities)


def are_shares(columns: Sequence[Column]) -> bool:
    """Whether the rows sum to 1, or to 100."""
    scores = _glance(columns)
    totals = scores.sum(axis=1)
    is_whole = any(np.allclose(totals, whole, rtol=0.03) for whole in (1, 100))
    return len(scores) > 0 and is_whole and bool(scores.min() >= -0.01)


def _glance(columns: Sequence[Column]) -> Floats:
    """[rows, columns] of the last rows that have scores, since the first ones may have none."""
    if any(column.numbers is None for column in columns):
        return np.empty((0, len(columns)))
    scores = np.column_stack([c.numbers[-_GLANCE_ROWS:] for c in columns if c.numbers is not None])
    return np.asarray(scores[(np.abs(scores) < 1e100).all(axis=1)])


def unknown_class_columns(columns: Sequence[Column], names: ClassNames) -> dict[str, Column]:
    """By the class that they name, columns that complete a model's probabilities."""
    columns = [column for column in columns if column.numbers is not None]
    groups = find_groups(columns, names, trusts_names=True)
    taken = {column for group in groups for column in group.columns.values()}
    others = [column for column in columns if column not in taken]
    found: dict[str, Column] = {}
    for group in groups:
        members = list(group.columns.values())
        extra = [c for c in others if c.name.startswith(group.stem)]
        if not group.stem:
            extra = [] if are_shares(members) else [c for c in extra if _varies(c)]
        if extra and len(members) > 1 and are_shares([*members, *extra]):
            found |= {column.name.removeprefix(group.stem): column for column in extra}
    return found


def _varies(column: Column) -> bool:
    """As scores do, and a tuning parameter does not."""
    return column.has_fractions and len(np.unique(_glance([column]))) > 1
