"""A torch module as an ONNX graph, and the folder that it goes into."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch

from ami_core.errors import AmiError
from ami_core.files import is_occupied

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
            optimize=False,  # ONNX Runtime folds the constants itself, and `eager_twin` needs the names.
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # These notes hold stack traces, with the paths of the machine that exported.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
    model.ir_version = IR_VERSION
    return model


def require_free(out: Path, overwrite: bool) -> None:
    if not (overwrite and out.is_dir()) and is_occupied(out):
        raise AmiError(f"{out} exists. Choose another --out, or add --overwrite to replace the bundle in it.")


@contextmanager
def staged(out: Path, manifest: str) -> Iterator[Path]:
    """Yield a folder whose files move to `out` once the block has succeeded, the manifest last."""
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=out.absolute().parent) as name:
        yield Path(name)
        files = [path.relative_to(name) for path in Path(name).rglob("*") if path.is_file()]
        for file in sorted(files, key=lambda file: file.name == manifest):
            (out / file).parent.mkdir(parents=True, exist_ok=True)
            (name / file).replace(out / file)
