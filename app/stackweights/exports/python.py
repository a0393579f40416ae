"""A combiner as a Python module that needs only numpy."""

from importlib.resources import files
from pprint import pformat
from string import Template

from stackweights.core.target import Target
from stackweights.exports.program import Program, write_program
from stackweights.formulas.graph import Names, Node, count_uses
from stackweights.formulas.recipe import Recipe

_INFIXES = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "at_least": ">="}
_OF_NUMBERS = '''\
def predict(scores):
    """[row] numbers, or [row][column] quantiles."""
    return _combine(_read(scores))'''
_OF_LABELS = '''\
def predict(scores):
    """[row][column] of 0 and 1."""
    return _combine(_read(scores))[1]


def predict_proba(scores):
    """[row][column] probabilities."""
    return _combine(_read(scores))[0]'''


def to_python(recipe: Recipe) -> bytes:
    """Names reach the module only as `repr` writes them, never in its comments or identifiers."""
    program, target = write_program(recipe), recipe.target
    source = "python_module.txt" if target.has_one_label else "python_values.txt"
    template = Template(_text_of(source))
    constants, statements = _write_lines(program)
    read = [recipe.models[j] for j in program.used]
    module = template.substitute(
        models=_literal(list(recipe.models)),
        score_types=_literal({name: recipe.given_types[name] for name in read}),
        classes=_literal(list(target.classes or target.levels)),
        positive=target.positive,
        skips=recipe.skips,
        abstain=repr(recipe.abstain),
        constants="\n".join(constants),
        statements="\n    ".join(statements),
        functions=_OF_LABELS if target.classes else _OF_NUMBERS,
        outputs=_outputs(target),
        reading=_text_of("python_reading.txt"),
    )
    return module.encode()


def _text_of(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _outputs(target: Target) -> str:
    if target.classes:
        return "probabilities[:, 0], predicted[:, 0].astype(int)"
    return "predictions[:, 0]" if target.levels else "predictions[:, 0, 0]"


def _write_lines(program: Program) -> tuple[list[str], list[str]]:
    """The module's constants, and the statements that end in its outputs."""
    names, constants, statements = Names(), [], []
    written: dict[Node, str] = {}
    for node, uses in count_uses(
        [node for node in (program.values, program.decided) if node]
    ).items():
        if node.operation == "scores":
            written[node] = "scores"
        elif node.value is not None and node.name is None:
            written[node] = repr(node.value.item())
        elif node.value is not None:
            written[node] = f"_{names.take(str(node.name)).upper()}"
            constants.append(f"{written[node]} = np.array({_literal(node.value.tolist())})")
        elif node.name or uses > 1:
            code = _expression(node, [written[operand] for operand in node.operands])
            written[node] = names.take(node.name or "value")
            statements.append(f"{written[node]} = {code}")
        else:
            written[node] = _expression(node, [written[operand] for operand in node.operands])
    return constants, statements


def _expression(node: Node, operands: list[str]) -> str:
    if node.operation in _INFIXES:
        left, right = map(_bracket, node.operands, operands)
        return f"{left} {_INFIXES[node.operation]} {right}"
    if node.operation == "contract":
        flat = f"np.reshape({operands[0]}, (-1, {node.operands[1].shape[0]}))"
        return f"({flat} @ {operands[1]})[:, None]"
    if node.operation == "take":
        return f"np.take({operands[0]}, {list(node.positions)}, axis=1)"
    if node.operation == "median" and len(operands) == 2:
        masked = f"np.ma.masked_invalid(np.where({operands[1]}, {operands[0]}, np.nan))"
        return f"np.ma.median({masked}, axis=1, keepdims=True).filled(0)"
    options = [] if node.axis is None else [f"axis={node.axis}", "keepdims=True"]
    return f"np.{node.operation}({', '.join([*operands, *options])})"


def _bracket(node: Node, code: str) -> str:
    return f"({code})" if node.operation in _INFIXES and not code.isidentifier() else code


def _literal(value: object) -> str:
    lines = pformat(value, width=92, compact=True, sort_dicts=False).split("\n")
    return lines[0] if len(lines) == 1 else "\n    ".join(["(", *lines]) + "\n)"
