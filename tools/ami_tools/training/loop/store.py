"""A folder of safetensors files. Each is written under another name and then renamed, so none is ever half there."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from ami_core.common.errors import AmiError
from ami_core.common.outputs import replacing

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class TensorStore:
    """Named sets of tensors, each with JSON notes."""

    folder: Path

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"

    def write(self, name: str, tensors: Tensors, notes: Any = None) -> None:
        plain = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
        with replacing(self.path(name)) as temporary:
            temporary.write_bytes(save(plain, {"notes": json.dumps(notes)}))

    def read(self, name: str) -> tuple[Tensors, Any]:
        try:
            with safe_open(self.path(name), "pt") as file:
                names, notes = file.keys(), json.loads(file.metadata()["notes"])
                return {key: file.get_tensor(key) for key in names}, notes
        except (SafetensorError, OSError, KeyError, TypeError, ValueError, RecursionError):
            raise AmiError(
                f"{self.path(name)} is missing or damaged. Copy it again, or delete it and train with --resume."
            ) from None

    def restore(self, name: str, module: nn.Module) -> Any:
        """Load a file's weights into the module, and return its notes."""
        tensors, notes = self.read(name)
        try:
            module.load_state_dict(tensors)
        except RuntimeError:
            raise AmiError(
                f"{self.path(name)} does not fit the network in checkpoint.yaml. Undo any edit to it."
            ) from None
        return notes


def snapshot_name(stage: str, step: int) -> str:
    return f"{stage}.{step}"
