"""`ami depth export`: a depth network as a bundle, checked against torch before it is kept."""

import hashlib
import math
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from torch import nn

from ami_core.common.caches import cached
from ami_core.common.errors import AmiError
from ami_core.common.outputs import claiming, is_occupied, publishing_folder
from ami_core.common.settings_files import write_yaml
from ami_core.policy.bundle import CHECK, sha256
from ami_core.policy.depth_model import (
    INPUT,
    MANIFEST,
    MAX_SIDE,
    MODEL,
    OUTPUT,
    DepthBundle,
    DepthManifest,
    DepthModel,
    relative_error,
)
from ami_tools.common.progress import say
from ami_tools.training.depth import pretrained
from ami_tools.training.depth.networks import Transformer
from ami_tools.training.export.tracing import trace
from ami_tools.training.settings import DINOV2_PATCH

TOLERANCE = 1e-3
EXAMPLES = 3


def find_depth_model(source: str, image_size: int) -> DepthBundle:
    """Open a depth bundle, or export a transformers checkpoint for images of this size and cache it."""
    if (Path(source).expanduser() / MANIFEST).is_file():
        return DepthBundle.open(Path(source).expanduser())
    size = DINOV2_PATCH * math.ceil(image_size / DINOV2_PATCH)
    folder = pretrained.fetch(source)
    files = (folder / pretrained.CONFIG, *sorted(folder.glob("*.safetensors")))
    key = hashlib.sha256(f"{[sha256(path) for path in files]} {size}".encode()).hexdigest()[:24]

    def build(out: Path) -> None:
        say(f"Exporting {source} at {size}×{size}")
        export_checkpoint(source, size, out)

    return cached("depth", key, build, DepthBundle.open, size=sum(path.stat().st_size for path in files))


def export_depth_model(source: str, size: int, out: Path, overwrite: bool) -> float:
    """`export_checkpoint`, into a folder that the user named."""
    with claiming(out):
        if not overwrite and is_occupied(out):
            raise AmiError(f"{out} exists. Choose another --out, or add --overwrite to replace the bundle in it.")
        return export_checkpoint(source, size, out)


def export_checkpoint(source: str, size: int, out: Path, name: str = "") -> float:
    """Write the bundle, and return its largest relative difference from transformers."""
    require_size(size, DINOV2_PATCH)
    network, licence = Transformer(pretrained.load(source)), pretrained.licence_of(pretrained.fetch(source))
    if "-nc" in licence.lower():
        say(f"warning: {source} is under {licence}, which forbids commercial use.")
    images = sample_images(size)
    expected = run(network, images)
    name = name or (Path(source).resolve().name if Path(source).expanduser().is_dir() else source)
    return write_bundle(network.fix_size(size), images, expected, name, licence, out)


def write_bundle(
    network: nn.Module, images: np.ndarray, expected: np.ndarray, name: str, licence: str, out: Path
) -> float:
    """Export the network, and return its largest relative difference from `expected` on `images`."""
    with publishing_folder(out, MANIFEST) as scratch:
        onnx.save(trace(network.eval(), {INPUT: images[:1]}, OUTPUT), scratch / MODEL)
        np.savez_compressed(scratch / CHECK, **{INPUT: images[:1], OUTPUT: expected[:1]})  # type: ignore[arg-type]
        hashes = {"model_sha256": sha256(scratch / MODEL), "check_sha256": sha256(scratch / CHECK)}
        write_yaml(scratch / MANIFEST, DepthManifest(name=name, licence=licence, size=images.shape[1], **hashes))
        model = DepthModel(DepthBundle.open(scratch), "cpu")
        error = relative_error(np.array([model.estimate(image) for image in images]), expected)
        if not error <= TOLERANCE:
            raise AmiError(
                f"the ONNX graph differs from torch by {error:.2g}, and {TOLERANCE:g} is allowed, so nothing was "
                "written. Check the weights for NaN, or try another size."
            )
    return error


@torch.no_grad()
def run(network: nn.Module, images: np.ndarray) -> np.ndarray:
    return np.concatenate([network.eval()(torch.from_numpy(image[None])).numpy() for image in images])


def require_size(size: int, unit: int) -> None:
    if size % unit or not 2 * unit <= size <= MAX_SIDE:
        near = min(max(round(size / unit), 2), MAX_SIDE // unit) * unit
        raise AmiError(f"--size must be a multiple of {unit} from {2 * unit} to {MAX_SIDE}, such as {near}.")


def sample_images(size: int) -> np.ndarray:
    """Synthetic test images, with edges and smooth parts: discs on a colour gradient."""
    rng, images = np.random.default_rng(0), []
    for _ in range(EXAMPLES):
        images.append(cv2.resize(rng.integers(0, 256, (3, 3, 3), np.uint8), (size, size)))
        for x, y, radius in rng.integers(0, (size, size, size // 4), (6, 3)).tolist():
            cv2.circle(images[-1], (x, y), radius, rng.integers(0, 256, 3).tolist(), -1)
    return np.array(images)
