"""Tracing a torch module into an ONNX graph, with all its constants folded."""

import logging
import sys
import warnings

import numpy as np
import onnx
import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from onnxscript import optimizer

from ami_core.common.errors import warn
from ami_tools.training.export.operators import gpu_obstacles

OPSET, IR_VERSION = 18, 10
"""The newest that ONNX Runtime 1.19 and TensorRT 10 load."""


def trace(network: torch.nn.Module, feed: dict[str, np.ndarray], *outputs: str) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch's notes on its own internals.
        program = torch.onnx.export(
            network,
            tuple(map(torch.from_numpy, feed.values())),
            input_names=list(feed),
            output_names=list(outputs),
            opset_version=OPSET,
            external_data=False,
            optimize=False,  # torch's optimiser leaves large constants unfolded.
            verbose=False,
        )
    assert program is not None
    model = fold(program.model)
    if obstacles := gpu_obstacles(model):
        warn(f"a GPU may not run all of this graph, which holds: {'; '.join(obstacles)}.")
    return model


def fold(model: ir.Model) -> onnx.ModelProto:
    """Compute all that does not depend on the inputs, and write down the shape of every tensor that is left."""
    _share(model)  # First, or each denoising step would get its own copy of the transposed weights.
    optimizer.fold_constants(
        model, onnx_shape_inference=True, output_size_limit=sys.maxsize, should_fold=lambda _: True
    )
    _share(model)
    folded = ir.to_proto(model)
    graph = folded.graph
    # These notes hold stack traces, with the paths of the machine that exported.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
    folded.ir_version = IR_VERSION
    return folded


def _share(model: ir.Model) -> None:
    """Keep one of each small constant and of each repeated computation, and drop what nothing reads."""
    ir.passes.Sequential(
        passes.RemoveUnusedNodesPass(),
        passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        passes.DeduplicateInitializersPass(size_limit=16),  # Rounding to int8 needs each layer to own its bias.
        passes.CommonSubexpressionEliminationPass(),
        passes.NameFixPass(),
    )(model)
