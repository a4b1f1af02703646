"""What `ami train` can be told: the presets, and the settings that `--set` changes."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

import yaml
from pydantic import Field, model_validator

from ami_core.depth.channel import Depth
from ami_core.errors import AmiError, UnknownName
from ami_core.files import Strict, validate
from ami_core.spaces import ActionSpace, Spaces, StateName
from ami_tools.data.episode import Episode

Method = Literal["dp", "invariant", "ami-soft", "ami-hard"]
Prediction = Literal["sample", "v", "epsilon"]
Steps = Annotated[int, Field(ge=1, le=10_000_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Width = Annotated[int, Field(ge=8, le=2048, multiple_of=8)]

DINOV2_PATCH = 14
AFTER_STAGE_ONE = {"method", "mixing_steps", "alpha", "mix_probability", "freeze_encoders", "cached_views"}
"""The settings that the warm start, the Normal Net and the Invariant Net do not depend on."""
TUNING = {
    *("seed", "learning_rate", "trunk_learning_rate", "ema_decay", "mixed_precision"),
    *("tune_steps", "tune_snapshots", "batch_size", "noise_draws", "validation_share", "shift", "jitter", "failures"),
    *("alpha", "mix_probability"),
}
"""Those that may change when a trained policy learns on."""
TUNING_DEFAULTS = {"learning_rate": 3e-4, "validation_share": 0}


class Descent(Strict):
    """What the training loop itself needs."""

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    learning_rate: Annotated[float, Field(gt=0, le=0.1)] = 1e-3
    trunk_learning_rate: Annotated[float, Field(gt=0, le=0.1)] = 1e-3
    ema_decay: Annotated[float, Field(ge=0, lt=1)] = 0.995
    mixed_precision: bool = True


class Settings(Descent):
    """The defaults are the `cpu` preset. docs/training.md explains each setting."""

    method: Method = "ami-soft"

    cameras: tuple[str, ...] | None = None
    image_size: Annotated[int, Field(ge=32, le=518)] = 96
    rate: Annotated[float, Field(ge=1, le=100)] = 10
    image_history: Annotated[int, Field(ge=1, le=8)] = 1
    state_history: Annotated[int, Field(ge=1, le=8)] = 2
    states: Annotated[tuple[StateName, ...], Field(min_length=1)] = ("gravity", "gripper_width")
    horizon: Annotated[int, Field(ge=4, le=128)] = 16
    action_space: ActionSpace = "relative_pose"
    angles: tuple[int, ...] = ()
    relative_to: tuple[int, ...] = ()
    failures: bool = False

    trunk: Literal["cnn", "resnet18", "dinov2"] = "cnn"
    pretrained: str = "auto"
    normalise: Literal["range", "deviation"] = "range"
    state_octaves: Annotated[int, Field(ge=0, le=8)] = 0
    keypoints: Width = 32
    latent: Width = 128
    denoiser: Literal["mlp", "unet"] = "mlp"
    denoiser_width: Width = 384
    denoiser_depth: Annotated[int, Field(ge=1, le=6)] = 3
    prediction: Prediction = "sample"
    denoising_steps: Annotated[int, Field(ge=1, le=32)] = 4

    warm_steps: Steps = 6000
    branch_steps: Steps = 3000
    mixing_steps: Steps = 8000
    batch_size: Annotated[int, Field(ge=2, le=4096)] = 64
    noise_draws: Annotated[int, Field(ge=1, le=16)] = 2
    validation_share: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    shift: Annotated[float, Field(ge=0, le=0.25)] = 0.02
    jitter: Share = 0.1

    beta: Annotated[float, Field(ge=0, le=100)] = 1e-3
    alpha: Annotated[float, Field(gt=0, le=100)] = 0.3
    mix_probability: Share = 0.7
    freeze_encoders: bool = True
    cached_views: Annotated[int, Field(ge=1, le=64)] = 4

    tune_steps: Steps = 800
    tune_snapshots: Annotated[int, Field(ge=1, le=50)] = 4

    @model_validator(mode="after")
    def _fits_the_network(self) -> "Settings":
        if self.denoiser == "unet":
            _require_multiple("horizon", self.horizon, 2 ** (self.denoiser_depth - 1), "this U-Net's halvings")
            if self.denoiser_width * 2 ** (self.denoiser_depth - 1) > 4096:
                raise ValueError("the U-Net would be over 4096 wide. Lower denoiser_width or denoiser_depth")
        if self.trunk == "dinov2":
            _require_multiple("image_size", self.image_size, DINOV2_PATCH, "DINOv2's patches")
        if self.states == ("tcp_motion",) and self.state_history == 1:
            raise ValueError("tcp_motion alone needs a state_history of 2 or more")
        return self

    @property
    def mixes(self) -> bool:
        return self.method in ("ami-soft", "ami-hard")

    def spaces(self, episode: Episode, depth: Depth | None = None) -> Spaces:
        """For the dataset that begins with this episode."""
        for camera in self.cameras or ():
            if camera not in episode.frames:
                raise UnknownName("camera", camera, episode.frames)
        names, size = episode.frames if self.cameras is None else self.cameras, self.image_size
        chosen = self.model_dump(include=set(Spaces.model_fields))
        chosen["cameras"] = {name: episode.frames[name].view.at_size(size, size) for name in names}
        if depth:  # A model serves every camera, and a sensor those that have one.
            served = tuple(name for name in names if depth.sha256 or episode.frames[name].depths)
            if not served:
                raise AmiError(f"{episode.name} has no {'camera' if depth.sha256 else 'measured depth'} for --depth.")
            chosen["depth"] = depth.model_copy(update={"cameras": served})
        if episode.has_arm:
            chosen["joints"] = episode.joint_names if "joints" in (self.action_space, *self.states) else ()
        else:
            sizes = {f"{name}_size": episode.signals[name].rows.shape[1] for name in ("state", "action")}
            chosen["raw"] = sizes | {"angles": self.angles, "relative_to": self.relative_to}
        return validate(Spaces, chosen, "--set")


def _require_multiple(name: str, value: int, unit: int, reason: str) -> None:
    if value % unit:
        lower = max(value // unit, 1) * unit
        raise ValueError(
            f"{name} {value} does not fit {reason}. Use a multiple of {unit}, such as {lower} or {lower + unit}"
        )


PRESETS: dict[str, dict[str, Any]] = {
    "debug": {
        "image_size": 32,
        "keypoints": 8,
        "latent": 32,
        "denoiser_width": 64,
        "denoiser_depth": 1,
        "denoising_steps": 2,
        "warm_steps": 40,
        "branch_steps": 20,
        "mixing_steps": 80,
        "batch_size": 16,
        "learning_rate": 3e-3,
        "mixed_precision": False,
        "cached_views": 1,
    },
    "cpu": {},
    "state": {
        "cameras": [],
        "state_history": 1,
        "horizon": 10,
        "normalise": "deviation",
        "state_octaves": 2,
        "denoiser_width": 256,
        "prediction": "v",
        "denoising_steps": 10,
        "warm_steps": 14_000,
        "branch_steps": 2000,
        "batch_size": 256,
        "noise_draws": 1,
        "learning_rate": 2e-3,
        "ema_decay": 0.999,
        "cached_views": 1,
    },
    "gpu": {
        "image_size": 224,
        "image_history": 2,
        "trunk": "resnet18",
        "keypoints": 64,
        "latent": 256,
        "denoiser": "unet",
        "denoiser_width": 256,
        "prediction": "v",
        "denoising_steps": 8,
        "warm_steps": 40_000,
        "branch_steps": 20_000,
        "mixing_steps": 40_000,
        "noise_draws": 1,
        "learning_rate": 3e-4,
        "trunk_learning_rate": 3e-5,
        "ema_decay": 0.999,
        "cached_views": 8,
    },
}


def resolve(preset: str, method: str, changes: Sequence[str] = ()) -> Settings:
    """A preset with `name=value` changes, whose values are YAML."""
    if preset.lower() not in PRESETS:
        raise UnknownName("preset", preset, PRESETS)
    if method.lower() not in get_args(Method):
        raise UnknownName("method", method, get_args(Method))
    return validate(Settings, PRESETS[preset.lower()] | {"method": method.lower()} | _parse(changes), "--set")


def resolve_tuning(trained: Settings, changes: Sequence[str] = ()) -> Settings:
    """A trained policy's own settings, for learning on from it."""
    changed = _parse(changes)
    if fixed := sorted(changed.keys() & Settings.model_fields.keys() - TUNING):
        raise AmiError(f"--from keeps the checkpoint's {fixed[0]}. It can set: {', '.join(sorted(TUNING))}.")
    gentle = {"trunk_learning_rate": min(trained.trunk_learning_rate, TUNING_DEFAULTS["learning_rate"])}
    return validate(Settings, trained.model_dump() | TUNING_DEFAULTS | gentle | changed, "--set")


def _parse(changes: Sequence[str]) -> dict[str, Any]:
    values = {}
    for change in changes:
        name, _, text = change.partition("=")
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError:
            value = None
        if value is None:
            raise AmiError(f"--set takes name=value, such as --set horizon=16; got '{change}'.")
        values[name.strip()] = value
    return values
