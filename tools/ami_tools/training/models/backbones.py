"""Image backbones: images (B, 3, H, W) in 0..1, with depth as a fourth channel, to feature maps (B, channels, h, w)."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from ami_core.common.errors import AmiError
from ami_tools.training.models.images import as_imagenet
from ami_tools.training.settings import DINOV2_PATCH

WEIGHTS_FILE = "model.safetensors"


class Backbone(nn.Module):
    channels: int
    hub_name = ""

    def load_pretrained(self, source: str) -> None:
        """`source` is a hub name, a folder with model.safetensors, `auto` for `hub_name`, or `none`."""
        source = self.hub_name if source == "auto" else source
        if source in ("", "none"):
            return
        try:
            self._load(source)
        except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
            raise AmiError(
                f"the pretrained weights '{source}' did not load into the {type(self).__name__} backbone "
                f"({' '.join(str(error).split())[:160]}). Check the network, or give a folder that holds "
                f"{WEIGHTS_FILE} with --set pretrained=FOLDER, or train without: --set pretrained=none."
            ) from None

    def _load(self, source: str) -> None:
        raise ValueError("it has no pretrained form")


class SmallCnn(Backbone):
    """Its GroupNorm has no learnt scale, so that the difference of two such nets still gives a usable signal."""

    channels = 64

    def __init__(self, inputs: int = 3) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for before, after, kernel, stride in ((inputs, 24, 4, 2), (24, 32, 3, 2), (32, 64, 3, 2), (64, 64, 3, 1)):
            self.layers.append(nn.Conv2d(before, after, kernel, stride, padding=1))
            self.layers.append(nn.GroupNorm(4, after, affine=False) if before > inputs else nn.Identity())
            self.layers.append(nn.ReLU(inplace=True))

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(_channels_last(4 * images - 2))


class ResNet18(Backbone):
    """With torchvision's and timm's names for its weights."""

    channels = 512
    hub_name = "timm/resnet18.a1_in1k"

    def __init__(self, inputs: int = 3) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, 64, 7, 2, 3, bias=False), _FrozenBatchNorm(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Residual(before, after), _Residual(after, after))
            for before, after in ((64, 64), (64, 128), (128, 256), (256, 512))
        )

    def forward(self, images: Tensor) -> Tensor:
        stem = nn.functional.max_pool2d(self.bn1(self.conv1, _channels_last(as_imagenet(images))).relu_(), 3, 2, 1)
        return self.layer4(self.layer3(self.layer2(self.layer1(stem))))

    def _load(self, source: str) -> None:
        _load_weights(_weights(source), self)


class ResNet8(Backbone):
    """ResNet-18's frozen stem and three of its first four blocks, which a CPU can train. Its stride is 8."""

    channels = 128
    hub_name = ResNet18.hub_name

    def __init__(self, inputs: int = 3) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), _FrozenBatchNorm(64)
        weight = self.conv1.weight.detach()
        del self.conv1.weight
        self.conv1.register_buffer("weight", weight)  # So no optimiser and no subtraction touches it.
        self.depth = nn.Conv2d(1, 64, 7, 4, 3, bias=False) if inputs == 4 else None
        self.layer1 = nn.Sequential(_Residual(64, 64))
        self.layer2 = nn.Sequential(_Residual(64, 128), _Residual(128, 128))

    def forward(self, images: Tensor) -> Tensor:
        images = as_imagenet(images)
        stem = nn.functional.max_pool2d(self.bn1(self.conv1, _channels_last(images[:, :3])), 3, 2, 1).relu_()
        return self.layer2(self.layer1(stem + self.depth(images[:, 3:]) if self.depth else stem))

    def _load(self, source: str) -> None:
        _load_weights(_weights(source) | {"depth.weight": torch.zeros(64, 1, 7, 7)}, self)


class Dinov2(Backbone):
    """DINOv2-S/14. Its position embeddings are resized once, on loading, and not in every run of the graph."""

    channels = 384
    hub_name = "facebook/dinov2-small"

    def __init__(self, image_size: int, inputs: int = 3) -> None:
        from transformers import Dinov2Config, Dinov2Model  # It takes seconds to import.

        super().__init__()
        self._size = image_size
        shape = {"hidden_size": self.channels, "num_attention_heads": 6, "image_size": image_size}
        self.model = Dinov2Model(Dinov2Config.from_dict(shape | {"use_mask_token": False, "num_channels": inputs}))

    def forward(self, images: Tensor) -> Tensor:
        patches = self.model(as_imagenet(images)).last_hidden_state[:, 1:]
        return patches.transpose(1, 2).unflatten(2, (self._size // DINOV2_PATCH, -1))

    def _load(self, source: str) -> None:
        loaded = type(self.model).from_pretrained(str(Path(source).expanduser()), use_safetensors=True)
        tokens = self.model.embeddings.position_embeddings
        resized = loaded.embeddings.interpolate_pos_encoding(tokens, self._size, self._size)
        weights = loaded.state_dict() | {"embeddings.position_embeddings": resized}
        _load_weights(weights, self.model)


class _FrozenBatchNorm(nn.Module):
    """BatchNorm with buffers only, so that AMI does not subtract them: variances would go negative."""

    weight: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        for name, value in (("weight", 1.0), ("bias", 0.0), ("running_mean", 0.0), ("running_var", 1.0)):
            self.register_buffer(name, torch.full((channels,), value))

    def forward(self, conv: nn.Conv2d, maps: Tensor) -> Tensor:
        """Apply `conv` with this normalisation folded into its weights, which is faster than scaling the maps."""
        scale = self.weight * (self.running_var + 1e-5).rsqrt()
        weight, bias = conv.weight * scale[:, None, None, None], self.bias - self.running_mean * scale
        return nn.functional.conv2d(maps, weight, bias, conv.stride, conv.padding)


class _Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), _FrozenBatchNorm(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), _FrozenBatchNorm(after)
        self.downsample = nn.ModuleList()
        if stride > 1:
            self.downsample.extend([nn.Conv2d(before, after, 1, stride, bias=False), _FrozenBatchNorm(after)])

    def forward(self, maps: Tensor) -> Tensor:
        skip = self.downsample[1](self.downsample[0], maps) if self.downsample else maps
        return (skip + self.bn2(self.conv2, self.bn1(self.conv1, maps).relu_())).relu_()


def _channels_last(images: Tensor) -> Tensor:
    """Convolutions are faster on this memory layout. Work on whole channels is faster before it."""
    return images.movedim(1, 3).contiguous().movedim(3, 1)


def _weights(source: str) -> dict[str, Tensor]:
    folder = Path(source).expanduser()
    return load_file(folder / WEIGHTS_FILE if folder.is_dir() else hf_hub_download(source, WEIGHTS_FILE))


def _load_weights(weights: dict[str, Tensor], module: nn.Module) -> None:
    """A depth channel's weights start at zero, so that the backbone begins as the pretrained one."""
    matched = {}
    for name, own in module.state_dict().items():
        takes_depth = own.ndim == 4 and own.shape[1] == 4
        matched[name] = nn.functional.pad(weights[name], (0, 0, 0, 0, 0, 1)) if takes_depth else weights[name]
    module.load_state_dict(matched)
