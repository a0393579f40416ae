"""What each model is called: by its column, its file or its folder."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from stackweights.core.errors import InputError, show, show_all
from stackweights.core.headings import name_key
from stackweights.files.names import model_name, split_source_name
from stackweights.files.scores.parts import Part
from stackweights.files.scores.setting import Block
from stackweights.files.scores.sheets import Sheet
from stackweights.files.scores.structure import is_caret

_MOST_FOLDERS = 4
# What pandas, R and tidymodels call a column or a model that nobody has named.
_DEFAULT_NAME = re.compile(r"\d+|x|V1|Preprocessor\d+_Model\d+|pre\d+_mod\d+_post\d+")


@dataclass(frozen=True, eq=False)
class Model:
    pieces: list[tuple[Part, Block]]  # several, from a file for each fold or rows for each level
    names: Sequence[str]  # what it could be called, the likeliest first

    @property
    def part(self) -> Part:
        return self.pieces[0][0]

    @property
    def block(self) -> Block:
        return self.pieces[0][1]

    @property
    def shown(self) -> str:
        column = next(iter(self.block.columns.values()))
        return f"column {show(column.name)} of {self.part.shown}"


def find_models(
    parts: Sequence[Part], blocks: Mapping[Sheet, Sequence[Block]], is_one_of_several: bool
) -> list[Model]:
    """In the order of the files, and of their columns."""
    blocks = {sheet: _in_order(sheet, own) for sheet, own in blocks.items()}
    models: list[Model] = []
    latest: dict[tuple[str, str, str], Model] = {}
    for part in parts:
        for model in _describe(part, blocks.get(part.sheet, ()), is_one_of_several):
            key = (part.sheet.name, part.name, model.block.written)
            earlier = latest.get(key)
            places = {(p.sheet.place, p.level) for p, _ in earlier.pieces} if earlier else set()
            if earlier is None or (part.sheet.place, part.level) in places:
                models.append(model)
                latest[key] = model
            else:
                earlier.pieces.extend(model.pieces)
    return models


def _in_order(sheet: Sheet, blocks: Sequence[Block]) -> list[Block]:
    places = {column: j for j, column in enumerate(sheet.table.columns)}
    return sorted(blocks, key=lambda block: min(map(places.__getitem__, block.columns.values())))


def _describe(part: Part, blocks: Sequence[Block], is_one_of_several: bool) -> list[Model]:
    given, path = split_source_name(part.sheet.name)
    places = [given] if given else _places(path)
    scores = [block for block in blocks if not block.is_vote]
    has_header = part.sheet.table.has_header

    def names(block: Block) -> list[str]:
        if part.name:
            own = part.name if len(blocks) == 1 else _joined(part.name, block.stem or block.written)
            return _qualified([own], places, is_enough=not (given or is_caret(part.sheet)))
        if block.is_forced and block.stem == block.written and not given:
            return _qualified([block.stem], places, is_enough=True)
        if len(blocks) == 1:
            return (
                places
                if given
                else [*_lone_names(part, block, places, is_one_of_several), path.name]
            )
        if not block.stem and (scores == [block] or not block.written):
            return [block.written, *places, "model"]
        both = [block.stem, block.written]
        if block.written.isdigit():
            # Unheaded columns get the second name, which combiners of 0.1.0 have for both kinds.
            both = [block.written, f"model_{block.written}"][:: 1 if has_header else -1]
        return _qualified(both, places, is_enough=not given)

    return [Model([(part, block)], _distinct(names(block))) for block in blocks]


def _places(path: PurePosixPath) -> list[str]:
    """The file's name, then with ever more of its path. Words such as `oof` drop out."""
    folders = [name for name in path.parent.parts if name.strip("./")]
    words = [model_name(name) for name in (*folders[-_MOST_FOLDERS:], path.name)]
    return [_joined(*words[start:]) for start in reversed(range(len(words)))]


def _qualified(names: Sequence[str], places: Sequence[str], is_enough: bool) -> list[str]:
    """`is_enough` says whether the names may stand without the file's."""
    qualified = [_joined(place, name) for place in places for name in names if name]
    return [*names, *qualified] if is_enough else qualified


def _lone_names(
    part: Part, block: Block, places: Sequence[str], is_one_of_several: bool
) -> list[str]:
    """For the only model in a file. Among several files, the file's name comes first."""
    listed = [column.cells[0].as_py() or "" for column in part.sheet.all_with("model")]
    offered = [*listed, "" if _DEFAULT_NAME.fullmatch(block.written) else block.stem]
    own = next(name for name in offered if name == offered[-1] or not _DEFAULT_NAME.fullmatch(name))
    first = [places[0], own] if is_one_of_several else [own, places[0]]
    return [*first, *places[1:], _joined(places[0], own), "model"]


def _joined(*words: str) -> str:
    return "_".join(filter(None, words))


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, names))) or ["model"]


def choose_names(models: Sequence[Model]) -> dict[str, Model]:
    """Each model's likeliest name that no other model wants as much."""
    choices = [0] * len(models)
    _refuse_twins(models)
    while True:
        names = [model.names[choice] for model, choice in zip(models, choices, strict=True)]
        counts = Counter(names)
        clashing = [j for j, name in enumerate(names) if counts[name] > 1]
        if not clashing:
            return dict(zip(names, models, strict=True))
        # In one file, `lgb` keeps its name and `lgb_oof` gives way.
        yielding = [j for j in clashing if choices[j] + 1 < len(models[j].names)]
        reworded = [
            j for j in yielding if models[j].names[choices[j] + 1] == models[j].block.written
        ]
        if not yielding:
            rivals = [models[j] for j in clashing if names[j] == names[clashing[0]]]
            raise _clash(names[clashing[0]], rivals)
        for j in reworded or yielding:
            choices[j] += 1


def _refuse_twins(models: Sequence[Model]) -> None:
    seen: dict[tuple[str, str, str], Model] = {}
    for model in models:
        key = (model.part.sheet.table.file, model.part.name, model.block.written)
        if seen.setdefault(key, model) is not model:
            raise _clash(model.names[0], [seen[key], model])


def _clash(name: str, rivals: Sequence[Model]) -> InputError:
    message = f"Model {show(name)} is both {rivals[0].shown} and {rivals[1].shown}."
    return InputError(
        "repeated_model", f"{message} Rename one, or name its file with «NAME=FILE».", "files"
    )


def match_names(
    models: Sequence[Model], known: Sequence[str], wanted: Sequence[str], needed: Collection[str]
) -> dict[str, Model]:
    """The `wanted` of a combiner's `known` models. Case and punctuation may differ."""
    keys = Counter(map(name_key, known))
    by_key = {key: name for name in known if (key := name_key(name)) and keys[key] == 1}
    claims: dict[str, list[tuple[int, Model]]] = {name: [] for name in known}
    for model in models:
        is_literal = model.block.written in claims and model.block.written in model.names[:2]
        names = (
            [model.block.written]
            if is_literal and model.names[0] == model.block.stem
            else model.names
        )
        for rank, name in enumerate(names):
            if match := name if name in claims else by_key.get(name_key(name)):
                claims[match].append((2 * rank + (match != name), model))
                break
    found = {}
    for name in wanted:
        ranked = sorted(claims[name], key=lambda claim: claim[0])
        if not ranked and name not in needed and any(claims[other] for other in wanted):
            continue
        if not ranked:
            offered = show_all(model.names[0] for model in models) or "no scores"
            message = f"No file has scores of model {show(name)}; they have {offered}."
            fix = "Add its file, or name it with «NAME=FILE». " + (
                "If it is down, set «missing» to skip."
                if name in needed
                else "None of those can stand in for it."
            )
            raise InputError("missing_model", f"{message} {fix}", "files")
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            raise _clash(name, [model for _, model in ranked])
        found[name] = ranked[0][1]
    return found
