"""Copying a depth model into a policy's bundle."""

from pathlib import Path

import onnx
import onnx_ir as ir

from ami_core.common.settings_files import write_yaml
from ami_core.policy.bundle import sha256
from ami_core.policy.depth_model import MANIFEST, MODEL, DepthBundle, DepthModel
from ami_tools.training.export.operators import gpu_obstacles
from ami_tools.training.export.tracing import fold


def copy_folded(bundle: DepthBundle, folder: Path) -> None:
    """Copy a depth bundle. A graph that an earlier release left unfolded is rewritten, and stays the same model."""
    bundle.copy_to(folder)
    if gpu_obstacles(graph := onnx.load(folder / MODEL)):
        onnx.save(fold(ir.from_proto(graph)), folder / MODEL)
        write_yaml(folder / MANIFEST, bundle.manifest.model_copy(update={"rewritten_sha256": sha256(folder / MODEL)}))
        DepthModel(DepthBundle.open(folder), "cpu")  # It must still pass its stored check.
