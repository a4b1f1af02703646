"""A bundle: the folder with a policy's ONNX graphs, its manifest, and a stored input and output to check it by."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from ami_core.common import poses
from ami_core.common.errors import AmiError
from ami_core.common.names import Name
from ami_core.common.npz import read_npz
from ami_core.common.outputs import finish_publishing
from ami_core.common.settings_files import Strict, Versioned, read_yaml
from ami_core.policy.outcome import JudgeCalibration
from ami_core.policy.spaces import Spaces
from ami_core.robot.rig import Rig

MANIFEST, MODEL, ENCODER, CHECK = "bundle.yaml", "policy.onnx", "encoder.onnx", "check.npz"
FOR_CPU = {MODEL: "policy.cpu.onnx", ENCODER: "encoder.cpu.onnx"}
CPU_ACTIONS = "cpu_actions"
"""The key in `CHECK` of the actions that the CPU's own graphs give for the stored input."""
CONTRACT_KEY = "ami.contract"
"""The ONNX metadata entry that repeats the contract, so that an edited manifest is detected."""
MAX_FILE_BYTES, MAX_CHECK_BYTES = 2 << 30, 512 << 20
_LEROBOT_FOLDERS = ("", "pretrained_model", "last/pretrained_model", "checkpoints/last/pretrained_model")
_LATER_KEYS = ("cpu_sha256", "rewritten_sha256", "judge")

PoseRow = tuple[float, float, float, float, float, float, float]


class Provenance(Strict):
    """The data that a policy was trained on."""

    task: str
    rig: Rig | None
    episodes: int
    start_poses: tuple[PoseRow, ...]
    """A sample of the TCP poses that demonstrations began from, as position and quaternion."""
    start_width: float
    """The gripper's width at those starts, in metres."""
    held_out: tuple[str, ...] = ()
    """The keys of episodes that training only validated on."""
    tuned_steps: int | None = None
    """The steps of fine-tuning, with `ami train --from`."""

    def starts(self) -> np.ndarray:
        """`start_poses` as matrices (N, 4, 4), or the identity if there are none."""
        rows = np.array(self.start_poses or [(0, 0, 0, 0, 0, 0, 1)])
        return poses.from_quaternion(rows[:, :3], rows[:, 3:])


class Tensor(Strict):
    name: str
    role: Literal["image", "state", "noise", "prefix", "actions", "novelty", "judgement"]
    camera: Name | None = None
    dtype: Literal["uint8", "float32"]
    shape: tuple[int, ...]


class _Sparse(Strict):
    @model_serializer(mode="wrap")
    def _without_unused_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A robot with an earlier release refuses these keys, so they are left out when they are empty."""
        return {key: value for key, value in dump(self).items() if value or key not in _LATER_KEYS}


class Contract(_Sparse):
    """What a graph's tensors are and mean. The manifest and the graph's metadata both hold it."""

    spaces: Spaces
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    provenance: Provenance
    network: dict[str, Any]
    """The settings that training built the graph with. The robot never reads it."""
    encoder_sha256: str | None = None
    """With a history of images, a second graph takes one frame of each camera, and the first takes its features."""
    rounded: bool = False
    """Whether it is quantised: a CPU runs it in int8, whose last digits differ between processors."""
    cpu_sha256: dict[Literal["policy.cpu.onnx", "encoder.cpu.onnx"], str] = Field(default_factory=dict)
    """The files that a CPU runs in place of the exported ones. A rounded bundle with none holds no float graph."""
    judge: JudgeCalibration | None = None
    """Set if the graph has the output `judgement`."""

    def shape(self, role: str) -> tuple[int, ...] | None:
        """The shape of the tensor with this role, without the batch axis, or None if the graph has no such tensor."""
        return next((tensor.shape[1:] for tensor in self.inputs + self.outputs if tensor.role == role), None)


class Hashes(Versioned, _Sparse):
    """The SHA-256 of a bundle's files, in the manifests of policies and of depth models alike."""

    model_sha256: str
    """Of the graph as it was exported. Checkpoints, roll-outs and trial logs name the model by it."""
    rewritten_sha256: str | None = None
    """Of the graph's file, if that has since been rewritten to compute the same with other operators."""
    check_sha256: str

    @property
    def file_sha256(self) -> str:
        return self.rewritten_sha256 or self.model_sha256


class Manifest(Hashes):
    contract: Contract


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        """Read the manifest, and verify the files against it."""
        finish_publishing(folder)
        if not (folder / MANIFEST).is_file():
            raise AmiError(f"{folder} is not a bundle: it has no {MANIFEST}. {_advice_for(folder)}")
        manifest = read_yaml(folder / MANIFEST, Manifest)
        require_intact(folder / MODEL, manifest.file_sha256, MANIFEST)
        require_intact(folder / CHECK, manifest.check_sha256, MANIFEST)
        if manifest.contract.encoder_sha256:
            require_intact(folder / ENCODER, manifest.contract.encoder_sha256, MANIFEST)
        for name, expected in manifest.contract.cpu_sha256.items():
            require_intact(folder / name, expected, MANIFEST)
        return cls(folder, manifest)

    @property
    def contract(self) -> Contract:
        return self.manifest.contract

    @property
    def spaces(self) -> Spaces:
        return self.contract.spaces

    def cpu_form(self, graph: str) -> Path | None:
        """The file that a CPU runs in place of `MODEL` or `ENCODER`, if there is one."""
        return self.folder / FOR_CPU[graph] if FOR_CPU[graph] in self.contract.cpu_sha256 else None

    def check_pair(self) -> dict[str, np.ndarray]:
        """One real input and the output that torch gave for it, by tensor name."""
        return load_arrays(self.folder / CHECK, [t.name for t in self.contract.inputs + self.contract.outputs])


def is_policy_file(path: Path) -> bool:
    """Whether the path stands for a policy on a server."""
    return path.suffix.lower() in (".yaml", ".yml") and path.name != MANIFEST and not path.is_dir()


def _advice_for(path: Path) -> str:
    """What a path that is no bundle seems to be, by its file names alone, and what to do with that."""
    serve = "and give its policy file: see docs/remote-policies.md."
    if is_policy_file(path):
        return "A policy file runs in a launch, in trials and in load_policy with a robot, and not here."
    if any((path / inner / "config.json").is_file() for inner in _LEROBOT_FOLDERS):
        return f"It seems to be a LeRobot checkpoint. Serve it with scripts/serve_lerobot.py, {serve}"
    if (path / "params").is_dir():
        return f"It seems to be an openpi checkpoint. Serve it with openpi's serve_policy.py, {serve}"
    if path.suffix.lower() in (".ckpt", ".pt", ".pth", ".pkl"):
        return (
            "It is a pickle, as UMI's and Diffusion Policy's checkpoints are, and ami never loads one. Train on its "
            f"dataset with 'ami learn', or serve it yourself {serve}"
        )
    if (path / "meta" / "info.json").is_file():
        return "It is a LeRobot dataset. Make a bundle of it with 'ami learn'."
    return "Give a folder that 'ami export' wrote."


def load_arrays(path: Path, names: Sequence[str]) -> dict[str, np.ndarray]:
    if (arrays := read_npz(path, names, MAX_CHECK_BYTES)) is None:
        raise AmiError(f"{path} does not hold the declared tensors. Export again.")
    return arrays


def require_intact(path: Path, expected: str, manifest: str) -> None:
    if not path.is_file():
        raise AmiError(f"{path} is missing. Copy the whole bundle again.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise AmiError(f"{path} is over the limit of 2 GiB. Export a smaller model.")
    if sha256(path) != expected.lower():
        raise AmiError(
            f"{path} is truncated or altered: its SHA-256 is not the one in {manifest}. "
            "Copy or export the bundle again."
        )


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
