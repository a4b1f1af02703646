"""Matrix products of a few rows as 1×1 convolutions, which compute the same faster on an x86 CPU.

A U-Net's layer has 4 to 16 rows and megabytes of weights, so its time goes to reading them. ONNX Runtime's blocked
convolution reads them at the memory's full speed, and its matrix product does not.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

MOST_ROWS, LEAST_WEIGHTS = 32, 1 << 16
BLOCK = 16
"""Channels in a block of ONNX Runtime's layout with AVX-512. With AVX2 there are 8."""
_AXES = "pointwise.axes"


def as_convolutions(original: onnx.ModelProto) -> onnx.ModelProto | None:
    """A copy with each large product of (1, rows, channels) replaced, or None if the graph has none."""
    model = onnx.ModelProto()
    model.CopyFrom(original)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    shapes = {value.name: [side.dim_value for side in value.type.tensor_type.shape.dim] for value in graph.value_info}
    kernels: dict[str, str] = {}
    del graph.node[:]
    for node in original.graph.node:
        weight = weights.get(node.input[1]) if node.op_type == "MatMul" else None
        if weight is None or not _gains(shapes.get(node.input[0], []), list(weight.dims)):
            graph.node.append(node)
            continue
        if weight.name not in kernels:  # The denoising steps share their weights.
            kernels[weight.name] = f"{weight.name}.kernel"
            kernel = numpy_helper.to_array(weight).T[:, :, None, None]
            graph.initializer.append(numpy_helper.from_array(kernel, kernels[weight.name]))
        graph.node.extend(_convolution(node.input[0], kernels[weight.name], node.output[0]))
    if not kernels:
        return None
    graph.initializer.append(numpy_helper.from_array(np.array([1], np.int64), _AXES))
    read = {name for node in graph.node for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in read:
            del graph.initializer[index]
    return model


def _gains(rows: list[int], weight: list[int]) -> bool:
    if len(rows) != 3 or len(weight) != 2:
        return False
    return rows[1] <= MOST_ROWS and weight[0] * weight[1] >= LEAST_WEIGHTS and not any(side % BLOCK for side in weight)


def _convolution(rows: str, kernel: str, result: str) -> list[onnx.NodeProto]:
    """The rows become the pixels of an image that is one pixel high."""
    image, planes, convolved, pixels = (f"{result}.{part}" for part in ("image", "planes", "convolved", "pixels"))
    return [
        helper.make_node("Unsqueeze", [rows, _AXES], [image]),
        helper.make_node("Transpose", [image], [planes], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", [planes, kernel], [convolved]),
        helper.make_node("Transpose", [convolved], [pixels], perm=[0, 2, 3, 1]),
        helper.make_node("Squeeze", [pixels, _AXES], [result]),
    ]
