"""A combiner as an ONNX model, in double precision and with standard operators only."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from stackweights.core.dataset import Indices
from stackweights.exports.program import write_program
from stackweights.formulas.graph import CLASSES, MODELS, Names, Node, count_uses
from stackweights.formulas.recipe import Recipe

# Left to itself, onnx stamps its own newest versions, which runtimes take months to read.
_OPSET, _IR_VERSION = 18, 8
_describe = helper.make_tensor_value_info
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
    program, writer, target = write_program(recipe), _Writer(), recipe.target
    is_flat = not (target.classes or target.levels)
    takes_flat = is_flat or set(recipe.models) == set(target.by_number)
    if takes_flat:
        writer.source = writer.apply("Unsqueeze", "scores", writer.tensor([CLASSES]))
    written: dict[Node, str] = {}
    for node in count_uses(program.outputs):
        written[node] = writer.translate(node, [written[o] for o in node.operands], program.used)
    values, last_axis = written[program.values], [] if is_flat else [target.width]
    if program.complete is not None:
        values = writer.apply("Where", written[program.complete], values, writer.tensor(np.nan))
    name = "probabilities" if target.classes else "predictions"
    writer.apply("Squeeze", values, writer.tensor([MODELS, CLASSES][: 1 + is_flat]), output=name)
    outputs = [_describe(name, TensorProto.DOUBLE, ["rows", *last_axis])]
    if program.decided is not None:
        outputs.insert(0, _write_labels(writer, written[program.decided], recipe))
    shape: list[str | int] = ["rows", len(recipe.models), *([] if takes_flat else last_axis)]
    scores = _describe("scores", TensorProto.DOUBLE, shape)
    # ONNX Runtime warns of a tensor that no node reads.
    read = {name for node in writer.nodes for name in node.input}
    tensors = [tensor for tensor in writer.tensors if tensor.name in read]
    graph = helper.make_graph(writer.nodes, "combiner", [scores], outputs, tensors)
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
        "levels": target.levels,
        "score_types": recipe.given_types,
    }
    helper.set_model_props(model, {key: json.dumps(value) for key, value in about.items()})
    return bytes(model.SerializeToString())


def _write_labels(writer: "_Writer", decided: str, recipe: Recipe) -> ValueInfoProto:
    whole = writer.apply("Cast", decided, to=TensorProto.INT64)
    if not recipe.target.has_one_label:
        writer.apply("Squeeze", whole, writer.tensor([MODELS]), output="labels")
        return _describe("labels", TensorProto.INT64, ["rows", recipe.target.width])
    classes = _class_array(recipe)
    index = writer.apply("Squeeze", whole, writer.tensor([MODELS, CLASSES]))
    writer.apply("Gather", writer.tensor(classes, "classes"), index, output="label")
    return _describe("label", helper.np_dtype_to_tensor_dtype(classes.dtype), ["rows"])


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
        self.source = "scores"  # [row, model, class]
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
            return self.apply("Gather", self.source, self.tensor(used, "required"), axis=MODELS)
        if node.operation == "constant":
            return self.tensor(node.value, node.name)
        if node.operation == "contract":
            product = self.apply("MatMul", self.apply("Flatten", operands[0]), operands[1])
            return self.apply("Unsqueeze", product, self.tensor([MODELS]))
        if node.operation == "take":
            return self.apply("Gather", operands[0], self.tensor(node.positions), axis=MODELS)
        if node.operation == "sort":
            return self._sorted(operands[0], node.shape[1], CLASSES)
        if node.operation == "median":
            return self._median(*operands, n_models=node.operands[0].shape[0])
        axes = [] if node.axis is None else [self.tensor([node.axis])]
        return self.apply(_OPERATORS[node.operation], *operands, *axes)

    def _sorted(self, values: str, size: int, axis: int) -> str:
        outputs = [self._names.take("TopK"), self._names.take("TopK")]
        inputs = [values, self.tensor([size])]
        self.nodes.append(
            helper.make_node("TopK", inputs, outputs, outputs[0], axis=axis, largest=0)
        )
        return outputs[0]

    def _median(self, values: str, present: str | None = None, *, n_models: int) -> str:
        """The mean of the sorted values that are within half a place of the middle."""
        apply, tensor, count = self.apply, self.tensor, self.tensor(float(n_models))
        if present is not None:
            is_present = apply("Cast", present, to=TensorProto.BOOL)
            values = apply("Where", is_present, values, tensor(np.inf))
            count = apply("ReduceSum", present, tensor([MODELS]))
        places = tensor(2.0 * np.arange(n_models)[None, :, None] + 1)
        distance = apply("Abs", apply("Sub", places, count))
        is_middle = apply(
            "And", apply("Less", distance, tensor(1.5)), apply("Less", tensor(0.0), count)
        )
        middle = apply("Where", is_middle, self._sorted(values, n_models, MODELS), tensor(0.0))
        taken = apply(
            "ReduceSum", apply("Cast", is_middle, to=TensorProto.DOUBLE), tensor([MODELS])
        )
        total = apply("ReduceSum", middle, tensor([MODELS]))
        return apply("Div", total, apply("Max", taken, tensor(1.0)))
