"""A combiner as an ONNX model, in double precision and with standard operators only."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from stackweights.core.dataset import Indices
from stackweights.exports.program import write_program
from stackweights.formulas.graph import CLASSES, MODELS, Names, Node, count_uses
from stackweights.formulas.recipe import Recipe

# Left to itself, onnx stamps its own newest versions, which runtimes take months to read.
_OPSET, _IR_VERSION = 18, 8
_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "exp": "Exp",
    "log": "Log",
    "at_least": "GreaterOrEqual",
    "where": "Where",
    "sum": "ReduceSum",
    "max": "ReduceMax",
    "min": "ReduceMin",
}


def to_onnx(recipe: Recipe) -> bytes:
    program, writer = write_program(recipe), _Writer()
    outputs = [program.probabilities, program.position, program.complete]
    written: dict[Node, str] = {}
    for node in count_uses(outputs):
        written[node] = writer.translate(node, [written[o] for o in node.operands], program.used)
    probabilities, position, complete = (written[node] for node in outputs)

    checked = writer.apply("Where", complete, probabilities, writer.tensor(np.nan))
    writer.apply("Squeeze", checked, writer.tensor([MODELS]), output="probabilities")
    flat = writer.apply("Squeeze", position, writer.tensor([MODELS, CLASSES]))
    classes = _class_array(recipe)
    index = writer.apply("Cast", flat, to=TensorProto.INT64)
    writer.apply("Gather", writer.tensor(classes, "classes"), index, output="label")

    describe, n_classes = helper.make_tensor_value_info, len(classes)
    graph = helper.make_graph(
        writer.nodes,
        "combiner",
        [describe("scores", TensorProto.DOUBLE, ["rows", len(recipe.models), n_classes])],
        [
            describe("label", helper.np_dtype_to_tensor_dtype(classes.dtype), ["rows"]),
            describe("probabilities", TensorProto.DOUBLE, ["rows", n_classes]),
        ],
        writer.tensors,
    )
    model = helper.make_model(
        graph,
        producer_name="stackweights",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    about = {
        "models": recipe.models,
        "required_models": recipe.required_models,
        "classes": recipe.classes,
        "score_types": dict(zip(recipe.models, recipe.score_types, strict=True)),
    }
    helper.set_model_props(model, {key: json.dumps(value) for key, value in about.items()})
    return bytes(model.SerializeToString())


def _class_array(recipe: Recipe) -> NDArray[Any]:
    """A tensor has one type, so classes of mixed types become text."""
    kinds = set(map(type, recipe.classes))
    if len(kinds) == 1 and str not in kinds:
        return np.array(recipe.classes)
    texts = [name if isinstance(name, str) else json.dumps(name) for name in recipe.classes]
    return np.array(texts, dtype=object)


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.tensors: list[TensorProto] = []
        self._names = Names()

    def tensor(self, values: Any, name: str | None = None) -> str:
        unique = self._names.take(name or "constant")
        self.tensors.append(numpy_helper.from_array(np.asarray(values), unique))
        return unique

    def apply(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or self._names.take(operator)
        self.nodes.append(helper.make_node(operator, inputs, [output], output, **attributes))
        return output

    def translate(self, node: Node, operands: list[str], used: Indices) -> str:
        if node.operation == "scores":
            return self.apply("Gather", "scores", self.tensor(used, "required"), axis=MODELS)
        if node.operation == "constant":
            return self.tensor(node.value, node.name)
        if node.operation == "contract":
            product = self.apply("MatMul", self.apply("Flatten", operands[0]), operands[1])
            return self.apply("Unsqueeze", product, self.tensor([MODELS]))
        if node.operation == "median":
            return self._median(operands[0], node.operands[0].shape[0])
        axes = [] if node.axis is None else [self.tensor([node.axis])]
        return self.apply(_OPERATORS[node.operation], *operands, *axes)

    def _median(self, values: str, n_models: int) -> str:
        outputs = [self._names.take("TopK"), self._names.take("TopK")]
        inputs = [values, self.tensor([n_models])]
        self.nodes.append(helper.make_node("TopK", inputs, outputs, outputs[0], axis=MODELS))
        middle = self.tensor([(n_models - 1) // 2, n_models // 2])
        pair = self.apply("Gather", outputs[0], middle, axis=MODELS)
        return self.apply(
            "Mul", self.apply("ReduceSum", pair, self.tensor([MODELS])), self.tensor(0.5)
        )
