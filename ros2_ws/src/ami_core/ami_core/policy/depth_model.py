"""Monocular depth estimation: the folder that holds a depth model, and the class that runs it."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from ami_core.common.errors import AmiError
from ami_core.common.outputs import finish_publishing, replacing
from ami_core.common.settings_files import read_yaml
from ami_core.policy.bundle import CHECK, Bundle, Hashes, load_arrays, require_intact
from ami_core.policy.providers import Session, require_check
from ami_core.sensors.depth.channel import Depth

MANIFEST, MODEL = "depth.yaml", "depth.onnx"
FOLDER = "depth"
"""Where a policy's bundle or checkpoint keeps its depth bundle."""
INPUT, OUTPUT = "picture", "inverse_depth"
MAX_SIDE = 1036
CHECK_TOLERANCE = {"cpu": 1e-3, "cuda": 1e-2, "tensorrt": 3e-2}
"""As a share of the largest value. CUDA rounds to TF32 and TensorRT to fp16."""


class DepthManifest(Hashes):
    name: str
    licence: str
    size: Annotated[int, Field(ge=16, le=MAX_SIDE)]
    """The graph takes uint8 RGB (1, size, size, 3), and gives relative inverse depth (1, size, size)."""


@dataclass(frozen=True)
class DepthBundle:
    folder: Path
    manifest: DepthManifest

    @classmethod
    def open(cls, folder: Path) -> "DepthBundle":
        finish_publishing(folder)
        if not (folder / MANIFEST).is_file():
            raise AmiError(
                f"{folder} is not a depth bundle: it has no {MANIFEST}. Give a folder that 'ami depth export' or "
                "'ami depth fit' wrote, or copy the policy's whole bundle again."
            )
        manifest = read_yaml(folder / MANIFEST, DepthManifest)
        require_intact(folder / MODEL, manifest.file_sha256, MANIFEST)
        require_intact(folder / CHECK, manifest.check_sha256, MANIFEST)
        return cls(folder, manifest)

    @classmethod
    def inside(cls, folder: Path, depth: Depth | None, instead: Path | None = None) -> "DepthBundle | None":
        """The depth bundle in a policy's bundle or checkpoint, or None if the policy needs none.

        `instead` is another folder to read it from. A model with another hash than the policy names is refused.
        """
        if depth is None or depth.sha256 is None:
            return None
        found = cls.open(instead or folder / FOLDER)
        if found.manifest.model_sha256 != depth.sha256:
            raise AmiError(
                f"{folder} was trained on the depth of '{depth.model}' ({depth.sha256[:12]}), and {found.folder} is "
                f"another model ({found.manifest.model_sha256[:12]}). Restore that one, or train again on this one."
            )
        return found

    def copy_to(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in (MODEL, CHECK, MANIFEST):
            with replacing(folder / name) as temporary:
                shutil.copyfile(self.folder / name, temporary)


class DepthModel:
    def __init__(self, bundle: DepthBundle, provider: str = "auto", threads: int = 0) -> None:
        self.bundle, self._size = bundle, bundle.manifest.size
        self._session = Session(bundle.folder / MODEL, bundle.manifest.file_sha256, provider, threads)
        self.provider, self.placement = self._session.provider, self._session.placement
        stored = load_arrays(bundle.folder / CHECK, (INPUT, OUTPUT))
        self.example = stored[INPUT][0]

        def error() -> float:
            return relative_error(self.estimate(self.example), stored[OUTPUT][0])

        require_check(bundle.folder, self.provider, error, CHECK_TOLERANCE)

    @classmethod
    def of(cls, policy: Bundle, provider: str = "auto", threads: int = 0) -> "DepthModel | None":
        bundle = DepthBundle.inside(policy.folder, policy.spaces.depth)
        return cls(bundle, provider, threads) if bundle else None

    def estimate(self, image: np.ndarray) -> np.ndarray:
        """Relative inverse depth (H, W) of an RGB image of any size: larger is nearer."""
        height, width = image.shape[:2]
        inverse = self._session.run({INPUT: resized(image, self._size, self._size)[None]})[OUTPUT][0]
        return resized(inverse, width, height)


def resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    shrinking = height < image.shape[0]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def relative_error(depth: np.ndarray, expected: np.ndarray) -> float:
    return float(np.abs(depth - expected).max() / max(np.abs(expected).max(), 1e-12))
