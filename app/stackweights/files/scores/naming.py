"""What each model is called: by its column, its file or its folder."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from stackweights.errors import InputError, show, show_all
from stackweights.files.names import model_name, name_key, split_source_name
from stackweights.files.scores.blocks import Block
from stackweights.files.scores.joining import Part


@dataclass(frozen=True, eq=False)
class Model:
    part: Part
    block: Block
    names: Sequence[str]  # what it could be called, the likeliest first

    @property
    def shown(self) -> str:
        column = next(iter(self.block.columns.values()))
        return f"column {show(column.name)} of {self.part.shown}"


def describe_models(part: Part, blocks: Sequence[Block], is_one_of_several: bool) -> list[Model]:
    scores = [block for block in blocks if not block.is_vote]
    return [
        Model(
            part, block, _names(part, block, len(blocks) == 1, is_one_of_several, scores == [block])
        )
        for block in blocks
    ]


def _names(
    part: Part, block: Block, is_alone: bool, is_one_of_several: bool, is_main: bool
) -> list[str]:
    given, path = split_source_name(part.sheet.table.file)
    file = model_name(path.name)
    folders = [model_name(name) for name in reversed(path.parent.parts) if name.strip("./")]
    # The file, then the file with ever more of its path; words such as `oof` drop out.
    places = [
        _joined(*reversed(folders[:depth]), file) for depth in range(min(4, len(folders)) + 1)
    ]
    places = [given] if given else places
    if part.name:
        own = part.name if is_alone else _joined(part.name, block.stem or block.written)
        is_parameter = not model_name(part.name) or part.sheet.table.find("rowIndex") is not None
        qualified = [_joined(place, own) for place in places]
        return _distinct([*qualified, own] if given or is_parameter else [own, *qualified])
    if block.is_forced and block.stem == block.written and not given:
        return _distinct([block.stem, *(_joined(place, block.stem) for place in places)])
    if is_alone:
        listed = (column.cells[0].as_py() or "" for column in part.sheet.all_with("model"))
        own = next(
            (name for name in listed if "reprocessor" not in name and "_mod" not in name),
            block.stem,
        )
        first = [places[0], own] if given or is_one_of_several else [own, places[0]]
        further = [*places[1:], _joined(places[0], own), "model", path.name]
        return _distinct(first[:1] if given else [*first, *further])
    own_names = [block.stem, block.written]
    qualified = [_joined(place, name) for place in places for name in own_names if name]
    if not block.stem and (is_main or not block.written):
        return _distinct([*own_names, *places, "model"])
    return _distinct(qualified if given else [*own_names, *qualified])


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
    return InputError("repeated_model", f"{message} Rename one, or give it as NAME=FILE.", "files")


def match_names(
    models: Sequence[Model], known: Sequence[str], needed: Sequence[str]
) -> dict[str, Model]:
    """The `needed` of a combiner's `known` models. Case and punctuation may differ."""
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
    for name in needed:
        ranked = sorted(claims[name], key=lambda claim: claim[0])
        if not ranked:
            offered = show_all(model.names[0] for model in models) or "no scores"
            message = f"No file has scores of model {show(name)}; they have {offered}."
            raise InputError(
                "missing_model", f"{message} Add its file, or name it as NAME=FILE.", "files"
            )
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            raise _clash(name, [model for _, model in ranked])
        found[name] = ranked[0][1]
    return found
