"""A combiner as a Python module that needs only numpy."""

from importlib.resources import files
from pprint import pformat
from string import Template

from stackweights.exports.program import Program, write_program
from stackweights.formulas.graph import Names, Node, count_uses
from stackweights.formulas.recipe import Recipe

_INFIXES = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "at_least": ">="}


def to_python(recipe: Recipe) -> bytes:
    """Names reach the module only as `repr` writes them, never in its comments or identifiers."""
    template = Template((files(__package__) / "python_module.txt").read_text(encoding="utf-8"))
    constants, statements = _write_lines(write_program(recipe))
    needed = set(recipe.required_models)
    types = zip(recipe.models, recipe.score_types, strict=True)
    module = template.substitute(
        models=_literal(list(recipe.models)),
        score_types=_literal({name: kind for name, kind in types if name in needed}),
        classes=_literal(list(recipe.classes)),
        positive=recipe.target.positive,
        constants="\n".join(constants),
        statements="\n    ".join(statements),
    )
    return module.encode()


def _write_lines(program: Program) -> tuple[list[str], list[str]]:
    """The module's constants, and the statements that end in `probabilities` and `predicted`."""
    names, constants, statements = Names(), [], []
    written: dict[Node, str] = {}
    for node, uses in count_uses([program.probabilities, program.position]).items():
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
    options = [] if node.axis is None else [f"axis={node.axis}", "keepdims=True"]
    return f"np.{node.operation}({', '.join([*operands, *options])})"


def _bracket(node: Node, code: str) -> str:
    return f"({code})" if node.operation in _INFIXES and not code.isidentifier() else code


def _literal(value: object) -> str:
    lines = pformat(value, width=92, compact=True, sort_dicts=False).split("\n")
    return lines[0] if len(lines) == 1 else "\n    ".join(["(", *lines]) + "\n)"
