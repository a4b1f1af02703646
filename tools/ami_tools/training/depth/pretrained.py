"""Depth Anything checkpoints, from the hub or a folder. Only JSON and safetensors are ever read."""

import re
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

from ami_core.common.errors import AmiError
from ami_core.common.settings_files import read_mapping, read_text

EXAMPLE = "depth-anything/Depth-Anything-V2-Small-hf"
CONFIG, CARD = "config.json", "README.md"
V2_LAYERS = [3, 6, 9, 12]


def fetch(source: str, kind: str = "depth_anything") -> Path:
    """The checkpoint's folder, once it is known to be of this kind and safe to load."""
    folder = Path(source).expanduser()
    if not folder.is_dir():
        try:
            folder = Path(snapshot_download(source, allow_patterns=[CONFIG, CARD, "*.safetensors", "*.index.json"]))
        except Exception as error:  # The hub's client passes on its HTTP library's errors too.
            raise AmiError(
                f"'{source}' is no folder here, and did not download from the Hugging Face hub "
                f"({type(error).__name__}). Check the name and the network, or run 'hf download {source} "
                "--local-dir FOLDER' on another machine, copy that folder here and give its path."
            ) from None
    if not (folder / CONFIG).is_file():
        raise AmiError(f"{source} has no {CONFIG}. Give a transformers checkpoint, such as {EXAMPLE}.")
    config = read_mapping(folder / CONFIG)
    backbone = config if kind == "dinov2" else config.get("backbone_config")
    if "auto_map" in config or (isinstance(backbone, dict) and "auto_map" in backbone):
        raise AmiError(f"{source} brings code of its own, which ami never runs. Give a plain one, such as {EXAMPLE}.")
    if config.get("model_type") != kind or not isinstance(backbone, dict) or backbone.get("model_type") != "dinov2":
        raise AmiError(f"{source} is not a {kind} model on DINOv2. Give one such as {EXAMPLE}.")
    if not any(folder.glob("*.safetensors")):
        raise AmiError(f"{source} has no safetensors, and pickled weights can run code. Convert them to safetensors.")
    return folder


def load(source: str, kind: str = "depth_anything", **changes: Any) -> Any:
    import transformers  # It takes seconds to import.

    folder = fetch(source, kind)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    architecture: Any = (
        transformers.Dinov2Backbone if kind == "dinov2" else transformers.DepthAnythingForDepthEstimation
    )
    try:
        model, loading = architecture.from_pretrained(folder, use_safetensors=True, output_loading_info=True, **changes)
    except Exception as error:  # Whatever safetensors, torch or the configuration raise.
        cause = " ".join(str(error).split())[:160]
        raise AmiError(f"{source} did not load ({cause}). Download or copy it again.") from None
    if loading["missing_keys"]:
        raise AmiError(f"{source} lacks weights, such as {min(loading['missing_keys'])}. Download or copy it again.")
    return model.float().eval()


def untrained(backbone: str) -> Any:
    """Depth Anything V2 Small's architecture: a pretrained DINOv2, under an untrained neck and head."""
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

    dinov2 = load(backbone, "dinov2", out_indices=V2_LAYERS, reshape_hidden_states=False)
    shape = {"backbone_config": dinov2.config.to_dict(), "reassemble_hidden_size": dinov2.config.hidden_size}
    model: Any = DepthAnythingForDepthEstimation(DepthAnythingConfig.from_dict(shape))
    model.backbone.load_state_dict(dinov2.state_dict())
    for part in (model.neck, model.head):  # transformers' own initialisation is too small to learn from quickly.
        for layer in part.modules():
            getattr(layer, "reset_parameters", lambda: None)()
    model.head.conv3.bias.data.fill_(1)  # Or the last ReLU starts with half the pixels dead.
    return model.eval()


def licence_of(folder: Path) -> str:
    card = read_text(folder / CARD) if (folder / CARD).is_file() else ""
    found = re.search(r"^license:\s*(\S+)", card, re.MULTILINE)
    return found[1] if found else "unknown"
