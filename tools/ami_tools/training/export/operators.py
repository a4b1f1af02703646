"""What a graph may hold, so that TensorRT and ONNX Runtime's CUDA provider each run all of it as one CUDA graph.

`OPERATORS` lies within two lists, at opset 18: TensorRT 10.0's, in `docs/operators.md` of onnx/onnx-tensorrt, and the
CUDA provider's, in `docs/OperatorKernels.md` of microsoft/onnxruntime. Look a new operator up in both before adding it.
`Shape`, `Range` and their like are left out on purpose: the CUDA provider keeps their values on the CPU.
"""

from collections.abc import Iterator

import onnx
from onnx import TensorProto

_FLOAT = frozenset({TensorProto.FLOAT})
_NUMBERS = _FLOAT | {TensorProto.INT32, TensorProto.INT64}
_ANY = _NUMBERS | {TensorProto.BOOL}

OPERATORS = {
    **dict.fromkeys(("Conv", "ConvTranspose", "Gemm", "MatMul", "MaxPool", "Pad", "Resize"), _FLOAT),
    **dict.fromkeys(("InstanceNormalization", "LayerNormalization", "ReduceMean", "Softmax"), _FLOAT),
    **dict.fromkeys(
        ("Clip", "Cos", "Erf", "Exp", "IsNaN", "Pow", "Reciprocal", "Relu", "Sigmoid", "Sin", "Sqrt"), _FLOAT
    ),
    **dict.fromkeys(("Add", "Div", "Max", "Min", "Mul", "Neg", "ReduceMax", "ReduceSum", "Sub", "Where"), _NUMBERS),
    **dict.fromkeys(("Equal", "Greater", "Less"), _NUMBERS),
    **dict.fromkeys(("Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split"), _ANY),
    **dict.fromkeys(("Squeeze", "Transpose", "Unsqueeze"), _ANY),
    "Cast": _ANY | {TensorProto.UINT8},
}
"""Each operator, with the types of data that both take for it."""
_ONE_VARIABLE = {
    *("Clip", "Conv", "ConvTranspose", "Expand", "InstanceNormalization", "Pad", "ReduceMax", "ReduceMean"),
    *("ReduceSum", "Reshape", "Resize", "Slice", "Split", "Squeeze", "Unsqueeze"),
}
"""Their later inputs must be constants: TensorRT reads them as it builds, or the CUDA provider on the CPU."""


def gpu_obstacles(model: onnx.ModelProto) -> list[str]:
    """Each kind of thing in the graph that would send a node to another provider, or cost the CUDA graph."""
    graph = model.graph
    constants = {tensor.name: tensor.data_type for tensor in graph.initializer}
    tensors = {value.name: value.type.tensor_type for value in (*graph.input, *graph.value_info, *graph.output)}
    return sorted({obstacle for node in graph.node for obstacle in _obstacles(node, constants, tensors)})


def _obstacles(
    node: onnx.NodeProto, constants: dict[str, int], tensors: dict[str, onnx.TypeProto.Tensor]
) -> Iterator[str]:
    name = node.op_type
    if node.domain or name not in OPERATORS:
        yield f"the operator {name}"
        return
    variables = [each for each in node.input if each and each not in constants]
    if not variables:
        yield f"{name} of constants"
    elif name in _ONE_VARIABLE and variables != node.input[:1]:
        yield f"{name} with computed arguments"
    if not all(_is_fixed(tensors.get(each)) for each in (*variables, *filter(None, node.output))):
        yield f"{name} with a shape that is empty or not fixed"
        return
    data = node.input[1 if name == "Where" else 0]
    types = {constants[data] if data in constants else tensors[data].elem_type}
    for unsupported in (types - OPERATORS[name]) | ({tensors[node.output[0]].elem_type} - _ANY):
        yield f"{name} in {TensorProto.DataType.Name(unsupported).lower()}"
    if name == "Resize":
        options = {option.name: option for option in node.attribute}
        cubic = "mode" in options and options["mode"].s == b"cubic"
        if cubic or ("antialias" in options and options["antialias"].i):
            yield "Resize that is cubic or antialiased"


def _is_fixed(tensor: onnx.TypeProto.Tensor | None) -> bool:
    return tensor is not None and tensor.HasField("shape") and all(side.dim_value > 0 for side in tensor.shape.dim)
