"""`ami export --optimise`: add to a bundle the fastest form that still gives the same chunks, for a CPU to run."""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

from ami_core.common import poses
from ami_core.common.outputs import publishing_folder
from ami_core.policy.bundle import CHECK, CPU_ACTIONS, ENCODER, MANIFEST, MODEL, Bundle
from ami_core.policy.depth_model import FOLDER, DepthBundle
from ami_core.policy.onnx_policy import OnnxPolicy, difference
from ami_core.policy.providers import Arrays
from ami_core.policy.spaces import Spaces
from ami_tools.common.timing import time_in_turn
from ami_tools.training.export.bundles import Graphs, graphs_of, save_bundle
from ami_tools.training.export.pointwise import as_convolutions

ALLOWED = {"mm": 2.0, "degrees": 1.0, "share": 0.01}
"""The largest difference from the float graph, in the first half of a chunk. The rest is never executed."""
WORTHWHILE = 1.1
"""A form must be this many times as fast as the exported graph to be kept."""
TIMED_RUNS = 20


@dataclass
class _Calibration(quantization.CalibrationDataReader):
    feeds: Iterator[Arrays]

    def get_next(self) -> Any:
        return next(self.feeds, None)


def optimise_bundle(bundle: Bundle, feeds: list[Arrays]) -> list[dict[str, Any]]:
    """Time each form and measure its error, and store the best. Half of the feeds calibrate, and half evaluate."""
    forms, judged = float_forms(bundle) | int8_forms(bundle, feeds[::2]), feeds[1::2]
    with tempfile.TemporaryDirectory(prefix="ami-optimise-") as scratch:
        networks = {"float": OnnxPolicy(bundle, "cpu", threads=1)}
        for index, (form, graphs) in enumerate(forms.items()):
            (folder := Path(scratch, str(index))).mkdir()
            networks[form] = OnnxPolicy(save_with_cpu_graphs(bundle, graphs, folder), "cpu", threads=1)
        chunks = {form: np.concatenate([network.run(feed) for feed in judged]) for form, network in networks.items()}
        calls = {form: StreamingInference(network, judged[0]) for form, network in networks.items()}
        times = time_in_turn(calls, TIMED_RUNS)
        rows: list[dict[str, Any]] = [
            {"form": f, "ms": times[f]["p50"], "errors": _errors(bundle.spaces, c, chunks["float"])}
            for f, c in chunks.items()
        ]
        faithful = [row for row in rows if all(error <= ALLOWED[unit] for unit, error in row["errors"].items())]
        kept = min(faithful, key=lambda row: row["ms"] * (1 if row["form"] == "float" else WORTHWHILE))
        if kept["form"] != "float":
            with publishing_folder(bundle.folder, MANIFEST) as folder:
                save_with_cpu_graphs(bundle, forms[kept["form"]], folder)
    return [row | {"kept": row is kept} for row in rows]


class StreamingInference:
    """Runs the policy as a live camera would: in each call only the newest frame is new. For timing."""

    def __init__(self, network: OnnxPolicy, feed: Arrays) -> None:
        self._network, self._feed, self._levels = network, dict(feed), cycle(range(256))

    def __call__(self) -> None:
        level = next(self._levels)
        for name in (name for name in self._feed if name.startswith("image_")):
            self._feed[name] = np.roll(self._feed[name], -1, axis=1)
            self._feed[name][0, -1, 0, 0, 0] = level
        self._network.run(self._feed)


def float_forms(bundle: Bundle) -> dict[str, Graphs]:
    """The faster forms that stay in float. Only a U-Net has one."""
    graph = as_convolutions(onnx.load(bundle.folder / MODEL))
    return {"float 1x1": {MODEL: graph}} if graph else {}


def int8_forms(bundle: Bundle, feeds: list[Arrays]) -> dict[str, Graphs]:
    """The int8 forms, each as the graphs that it replaces.

    Convolutions are quantised statically, with scales from `feeds`, and matrix products dynamically.
    """
    graphs = graphs_of(bundle)
    forms = {"int8 denoiser": {MODEL: _quantise_products(graphs[MODEL])}}
    if bundle.spaces.cameras:
        encoder = ENCODER if ENCODER in graphs else MODEL
        names = [tensor.name for tensor in graphs[encoder].graph.input]
        newest = ({name: feed[name][:, -1:] if encoder == ENCODER else feed[name] for name in names} for feed in feeds)
        forms["int8 encoder"] = rounded = {encoder: _quantise_convolutions(graphs[encoder], newest)}
        denoiser = forms["int8 denoiser"][MODEL] if ENCODER in graphs else _quantise_products(rounded[MODEL])
        forms["int8"] = rounded | {MODEL: denoiser}
    return forms


def save_with_cpu_graphs(original: Bundle, for_cpu: Graphs, folder: Path) -> Bundle:
    """Write the bundle again with these graphs added. Their own output is stored, as the check for a CPU."""
    with np.load(original.folder / CHECK) as stored:
        arrays = dict(stored)
    if depth := DepthBundle.inside(original.folder, original.spaces.depth):
        depth.copy_to(folder / FOLDER)
    graphs = graphs_of(original)
    unchecked = save_bundle(graphs, original.contract, arrays, folder, for_cpu)
    actions = OnnxPolicy(unchecked, "cpu", checked=False).run(arrays)
    return save_bundle(graphs, original.contract, arrays | {CPU_ACTIONS: actions}, folder, for_cpu)


def _errors(spaces: Spaces, chunks: np.ndarray, exact: np.ndarray) -> dict[str, float]:
    chunks, exact = (each[:, : spaces.horizon // 2] for each in (chunks, exact))
    if spaces.raw:
        return {"share": difference(chunks, exact)}
    metres, turn = np.abs(chunks - exact)[..., -1].max(), np.abs(chunks - exact)[..., :-1].max()
    if spaces.action_space == "relative_pose":
        ours, theirs = poses.decode(chunks[..., :-1].astype(float)), poses.decode(exact[..., :-1].astype(float))
        metres, turn = max(metres, poses.distance(ours, theirs).max()), poses.angle(ours, theirs).max()
    return {"mm": 1000 * float(metres), "degrees": float(np.degrees(turn))}


def _quantise_convolutions(graph: onnx.ModelProto, feeds: Iterator[Arrays]) -> onnx.ModelProto:
    """All but the convolution of each spatial softmax, which places the keypoints."""
    points = [node.name for node in graph.graph.node if node.op_type == "Conv" and "keypoints" in node.input[1]]
    options = {"op_types_to_quantize": ["Conv", "Relu", "MaxPool"], "nodes_to_exclude": points}
    unsigned = quantization.QuantType.QUInt8
    return _quantised(quantization.quantize_static, graph, _Calibration(feeds), activation_type=unsigned, **options)


def _quantise_products(graph: onnx.ModelProto) -> onnx.ModelProto:
    return _quantised(quantization.quantize_dynamic, graph, op_types_to_quantize=["MatMul", "Gemm"])


def _quantised(quantise: Any, graph: onnx.ModelProto, *data: Any, **options: Any) -> onnx.ModelProto:
    """Weights take seven bits: with eight, a processor without VNNI overflows."""
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory(prefix="ami-optimise-") as scratch:
            onnx.save(graph, before := Path(scratch, "float.onnx"))
            quantise(before, after := Path(scratch, "int8.onnx"), *data, per_channel=True, reduce_range=True, **options)
            return onnx.load(after)
    finally:
        logging.disable(logging.NOTSET)
